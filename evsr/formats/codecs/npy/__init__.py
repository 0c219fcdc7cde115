"""NumPy's .npy and .npz, streamed in both directions and never unpickled, and arrays in memory."""

from evsr.formats.codecs.npy.reader import read, recording_of
from evsr.formats.codecs.npy.writer import write

__all__ = ["read", "recording_of", "write"]
