"""Events as text: reads tables as people save them, and writes CSV, Event-Camera Dataset and E2VID text."""

from evsr.formats.text.reader import read
from evsr.formats.text.writer import write

__all__ = ["read", "write"]
