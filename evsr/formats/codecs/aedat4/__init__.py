"""AEDAT 4.0: a header, compressed FlatBuffer packets from several streams, and a table of those packets."""

from evsr.formats.codecs.aedat4.reader import read
from evsr.formats.codecs.aedat4.writer import write

__all__ = ["read", "write"]
