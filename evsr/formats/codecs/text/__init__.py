"""Events as text: reads tables as people save them, and writes CSV, Event-Camera Dataset and E2VID text."""

from evsr.formats.codecs.text.reader import read
from evsr.formats.codecs.text.writer import write

__all__ = ["read", "write"]
