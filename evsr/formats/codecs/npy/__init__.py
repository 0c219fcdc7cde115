"""NumPy's .npy and .npz, streamed in both directions and never unpickled."""

from evsr.formats.codecs.npy.reader import read
from evsr.formats.codecs.npy.writer import write

__all__ = ["read", "write"]
