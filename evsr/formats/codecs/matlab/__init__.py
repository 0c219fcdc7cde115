"""MATLAB files: version 5 through `scipy.io`, and version 7.3, which is HDF5."""

from evsr.formats.codecs.matlab.reader import read
from evsr.formats.codecs.matlab.writer import write

__all__ = ["read", "write"]
