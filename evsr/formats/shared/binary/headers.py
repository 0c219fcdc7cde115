"""Headers made of comment lines, as AEDAT 1 to 3 and Prophesee's formats have them."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from evsr.events import MAX_TIME_US
from evsr.formats.base import MAX_HEADER_BYTES, Replay, Source, records, steps_of

_SAMPLE_BYTES = 24 << 10
_TEXT = rb"[^\x00-\x08\x0a-\x1f\x7f]*+\r?"
_LINE = _TEXT + rb"\n"
_EVIDENT_TEXT = re.compile(rb"[ -~]{8,}\r?\n")


@dataclass(frozen=True)
class Header:
    """A file's comment lines, and the way to the records after them."""

    source: Source
    text: str
    sample: bytes
    """The first bytes after the header, to judge what the header leaves unsaid."""
    reopen: Callable[[], io.BufferedReader]

    def find(self, pattern: str) -> str | None:
        """The first group of the first line that starts with `pattern` after its marker, in any case."""
        match = re.search(rf"^.[ \t]*{pattern}", self.text, re.MULTILINE | re.IGNORECASE)
        return match[1] if match else None

    def number(self, pattern: str) -> int | None:
        """The integer that follows `pattern`."""
        digits = self.find(rf"{pattern}(-?[0-9]+)")
        if digits is not None and (len(digits) > 20 or abs(int(digits)) > MAX_TIME_US):
            raise self.source.error("a number in the header is out of range; the file is corrupt")
        return None if digits is None else int(digits)

    def size(self, width: str, height: str) -> tuple[int, int] | None:
        """The sensor size, if both patterns are followed by a number."""
        columns, rows = self.number(width), self.number(height)
        return None if columns is None or rows is None else (columns, rows)

    def steps(self) -> tuple[dict[str, Any], ...]:
        return steps_of(self.find(r"evsr:? (\{.*)"))

    def total(self, bytes_per_event: float) -> int | None:
        size = self.source.size
        return None if size is None else int((size - len(self.text)) / bytes_per_event)

    def records(self, size: int, count: int) -> Iterator[bytes]:
        return records(self.source, self.reopen(), size, count)


def read_header(source: Source, marker: bytes, end: bytes) -> Header:
    """Read lines of `marker` and text, up to the line `end` or the first bytes that are not such a line."""
    file = source.open()
    try:
        data = _read_enough(source, file, marker)
        length = _header_length(data, marker, end, source.size)
        if re.compile(rb"%b[ -~]*\r?" % marker).fullmatch(data, length):
            raise source.error("is cut short inside its header; copy it again")
    except BaseException:
        file.close()
        raise
    if source.is_pipe:
        file = io.BufferedReader(Replay(data[length:], file))
    else:
        file.seek(length)
    sample = data[length : length + _SAMPLE_BYTES]
    return Header(source, data[:length].decode("latin-1"), sample, source.passes(file))


def _read_enough(source: Source, file: io.BufferedReader, marker: bytes) -> bytes:
    """Read until a sample's worth of bytes follows whatever may be header."""
    header_like = re.compile(rb"(?:%b%b)*+(%b%b)?" % (marker, _LINE, marker, _TEXT))
    data, whole_lines = file.read(2 * _SAMPLE_BYTES), 0
    while match := header_like.match(data, whole_lines):
        if match.end() > MAX_HEADER_BYTES:
            raise source.error("the header is longer than the limit of 16 MiB; is this a recording?")
        if match.end() + _SAMPLE_BYTES <= len(data) or not (more := file.read(len(data))):
            break
        data, whole_lines = data + more, match.end() - len(match[1] or b"")
    return data


def _header_length(data: bytes, marker: bytes, end: bytes, file_size: int | None) -> int:
    match = re.match(rb"(?:%b%b)*+" % (marker, _LINE), data)
    text = match[0] if match else b""
    if closing := re.search(rb"^%b *\r?\n" % re.escape(end), text, re.MULTILINE | re.IGNORECASE):
        return closing.end()
    # A record can begin with the marker and hold a line feed. Such a "line" is short or not ASCII. It lacks
    # the carriage return of a real one or, where those have none, leaves part of a record over.
    last = text.rfind(b"\n", 0, -1) + 1
    if last == 0 or text[: text.find(b"\n")].endswith(b"\r"):
        genuine = text.endswith(b"\r\n")
    else:
        genuine = len(text) - last > 4 or (file_size is not None and (file_size - len(text)) % 8 == 0)
    return len(text) if genuine or _EVIDENT_TEXT.fullmatch(text, last) else last
