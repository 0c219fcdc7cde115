"""HDF5: reads any tree with one evident set of events, and writes the DSEC and Monash layouts."""

from evsr.formats.codecs.hdf5.reader import read
from evsr.formats.codecs.hdf5.writer import write

__all__ = ["read", "write"]
