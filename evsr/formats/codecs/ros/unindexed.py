"""Reading a bag from its start, for `--salvage`. `rosbags` needs the index, which a recorder writes last."""

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple
from zlib import crc32

from evsr.formats.shared.compressors import UnpackingError, unpacked_whole

MAX_CHUNK_BYTES = 1 << 28

_PACKINGS = {"bz2": "bz2", "lz4": "lz4", "zstd": "zst"}
_BAG_MESSAGE, _BAG_CHUNK, _BAG_CONNECTION = b"\x02", b"\x05", b"\x07"
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = b"\x03", b"\x04", b"\x05", b"\x06"
_DAMAGE = (EOFError, KeyError, ValueError, struct.error, UnpackingError)


class _Definition(NamedTuple):
    data: str


class _Connection(NamedTuple):
    topic: str
    msgtype: str
    msgdef: _Definition
    msgcount: int = 0


def chunk_of(compression: str, data: bytes) -> bytes:
    return (
        data if compression in ("", "none") else unpacked_whole(_PACKINGS[compression], data, MAX_CHUNK_BYTES)
    )


class Unindexed:
    """Stands in for one of `rosbags`' readers. It ends at the first damage."""

    def __init__(self, kind: str, path: Path) -> None:
        self._path = path
        self._start, self._walk = (13, _walk_bag) if kind == "bag" else (8, _walk_mcap)
        counts = Counter(connection for connection, _ in self._all())
        self.connections = [connection._replace(msgcount=count) for connection, count in counts.items()]

    def messages(self, connections: Collection[_Connection]) -> Iterator[tuple[_Connection, None, bytes]]:
        wanted = {connection._replace(msgcount=0) for connection in connections}
        return ((connection, None, data) for connection, data in self._all() if connection in wanted)

    def _all(self) -> Iterator[tuple[_Connection, bytes]]:
        with self._path.open("rb") as file, suppress(*_DAMAGE):
            file.seek(self._start)
            yield from self._walk(file, {}, is_chunk=False)


def _sized(file: IO[bytes], length_bytes: int = 4, start: bytes = b"") -> bytes:
    length = start + file.read(length_bytes - len(start))
    size = int.from_bytes(length, "little")
    if len(length) < length_bytes or size > MAX_CHUNK_BYTES or len(data := file.read(size)) < size:
        raise EOFError
    return data


def _bag_fields(header: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(header), {}
    while file.tell() < len(header):
        name, _, fields[name] = _sized(file).partition(b"=")
    return fields


def _walk_bag(file: IO[bytes], known: dict[Any, Any], is_chunk: bool) -> Iterator[tuple[_Connection, bytes]]:
    """An unfinished chunk has a length of 0, so if it is not compressed its records are met as the file's."""
    while start := file.read(1):
        header, data = _bag_fields(_sized(file, 4, start)), _sized(file)
        if header[b"op"] == _BAG_MESSAGE:
            yield known[header[b"conn"]], data
        elif header[b"op"] == _BAG_CONNECTION:
            fields = _bag_fields(data)
            kind, definition = fields[b"type"].decode(), _Definition(fields[b"message_definition"].decode())
            known[header[b"conn"]] = _Connection(
                header[b"topic"].decode(), kind.replace("/", "/msg/"), definition
            )
        elif header[b"op"] == _BAG_CHUNK and data and not is_chunk:
            yield from _walk_bag(io.BytesIO(chunk_of(header[b"compression"].decode(), data)), known, True)


def _walk_mcap(file: IO[bytes], known: dict[Any, Any], is_chunk: bool) -> Iterator[tuple[_Connection, bytes]]:
    while code := file.read(1):
        record = io.BytesIO(_sized(file, 8))
        if code == _MCAP_MESSAGE:
            yield known[_MCAP_CHANNEL, record.read(22)[:2]], record.read()
        elif code == _MCAP_SCHEMA:
            number, kind, _, definition = record.read(2), *(_sized(record).decode() for _ in range(3))
            known[code, number] = kind, _Definition(definition)
        elif code == _MCAP_CHANNEL:
            number, schema = record.read(2), known.get((_MCAP_SCHEMA, record.read(2)), ("", _Definition("")))
            known[code, number] = _Connection(_sized(record).decode(), *schema)
        elif code == _MCAP_CHUNK and not is_chunk:
            (checksum,) = struct.unpack("<24xI", record.read(28))
            chunk = chunk_of(_sized(record).decode(), _sized(record, 8))
            if checksum not in (0, crc32(chunk)):
                raise ValueError
            yield from _walk_mcap(io.BytesIO(chunk), known, True)
