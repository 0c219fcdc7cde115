"""Getting a topic's messages out of a bag or a folder of them, in bounded memory."""

import errno
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import quote

from evsr.errors import DamageError, DataError, EvsrError, NotARecordingError
from evsr.formats.base import MAX_HEADER_BYTES, Source
from evsr.formats.codecs.ros.unindexed import MAX_CHUNK_BYTES, Unindexed, chunk_of
from evsr.formats.shared.compressors import UnpackingError, unpacked_whole, unpacked_within
from evsr.runtime.atomic import scratch

_KINDS = {"sqlite3": "db3", "mcap": "mcap"}
_MOST_RATIO = 100  # Events pack to about a quarter.


class Topic(NamedTuple):
    name: str
    type: str
    messages: int


class Stored(NamedTuple):
    data: bytes
    definition: str


class Bag:
    """One file, or the files that a folder's `metadata.yaml` lists. Use it in a `with` block at first."""

    def __init__(self, source: Source, format: str, salvage: bool) -> None:
        self.source, self.salvage, self.kind = source, salvage, format
        self.topics: list[Topic] = []
        self._parts, self._packing = [Path(str(source.path))], ""
        self._held: Any = None
        self._stack = ExitStack()
        if format == "rosbag2":
            self._read_metadata()
        self.cdr = self.kind != "bag"

    def __enter__(self) -> Bag:
        """Keeps the first file open for the block, because opening reads its whole index."""
        self._held = self._stack.enter_context(self._opened(self._parts[0]))
        if not self.topics:
            counts = Counter[tuple[str, str]]()
            for connection in self._held.connections:
                counts[connection.topic, connection.msgtype] += connection.msgcount
            self.topics = [Topic(str(name), str(kind), count) for (name, kind), count in counts.items()]
        return self

    def __exit__(self, *_: object) -> None:
        self._held = None
        self._stack.close()

    def messages(self, topic: Topic) -> Iterator[Stored]:
        count = 0
        for part in self._parts:
            with ExitStack() as stack:
                reader = (part == self._parts[0] and self._held) or stack.enter_context(self._opened(part))
                wanted = [c for c in reader.connections if (c.topic, c.msgtype) == topic[:2]]
                found = reader.messages(wanted) if wanted else iter(())
                while stored := self._next(part, found):
                    count += 1
                    yield stored
        if count < topic.messages:
            raise self.source.error(
                f"declares {topic.messages:,} messages on {topic.name[:100]} but holds {count:,}", DamageError
            )

    def _next(self, part: Path, found: Iterator[Any]) -> Stored | None:
        with self._failures(part, DamageError):
            for connection, _, data in found:
                data = unpacked_whole("zst", data, MAX_CHUNK_BYTES) if self._packing == "message" else data
                return Stored(b"" + data, str(connection.msgdef.data))  # SQLite's columns can hold anything.
        return None

    def _read_metadata(self) -> None:
        from ruamel.yaml import YAML

        folder = self._parts[0]
        with (folder / "metadata.yaml").open("rb") as file:
            text = file.read(MAX_HEADER_BYTES)
        try:
            facts = YAML(typ="safe").load(text)["rosbag2_bagfile_information"]
            storage, self._packing = (
                facts["storage_identifier"],
                (facts.get("compression_mode") or "").lower(),
            )
            self._parts = [folder / PureWindowsPath(name).name for name in facts["relative_file_paths"]]
            self.topics = [
                Topic(str(topic["name"]), str(topic["type"]), int(entry["message_count"]))
                for entry in facts["topics_with_message_count"]
                for topic in [entry["topic_metadata"]]
            ]
            self.kind = _KINDS[storage]
            missing = [part.name for part in self._parts if not part.is_file()]
            if not self._parts:
                raise ValueError
        except Exception as error:  # YAML can hold anything.
            raise self.source.error(
                "its metadata.yaml does not describe .db3 or .mcap files; rebuild it with ros2 bag reindex"
            ) from error
        if missing:
            self._parts = [part for part in self._parts if part.name not in missing]
            problem = f"lacks {missing[0][:100]}, which its metadata.yaml lists"
            if not (self.salvage and self._parts):
                raise self.source.error(problem, DamageError if self._parts else DataError)
            self.source.salvaged(f"{problem}; left out {len(missing):,} such files")

    @contextmanager
    def _opened(self, part: Path) -> Iterator[Any]:
        self.source.check_unchanged()
        if (log := part.with_name(f"{part.name}-wal")).is_file() and log.stat().st_size:
            problem = f"its last messages are still in {log.name}"
            if not self.salvage:
                step = "merge the two with sqlite3's VACUUM"
                raise self.source.error(f"{problem}; when its recorder has stopped, {step}", DamageError)
            self.source.salvaged(f"{problem}; left them out")
        with ExitStack() as stack:
            path = part
            if self._packing == "file":
                path = stack.enter_context(scratch())
                with part.open("rb") as packed, path.open("wb") as plain, self._failures(part, DataError):
                    most_bytes = MAX_CHUNK_BYTES + _MOST_RATIO * part.stat().st_size
                    plain.writelines(unpacked_within("zst", packed, most_bytes))
            try:
                with self._failures(part, DataError if self.kind == "db3" else DamageError):
                    reader = _indexed(self.kind, path)
                stack.callback(reader.close)
            except DamageError as error:
                if not self.salvage:
                    raise
                reader = Unindexed(self.kind, path)
                problem = str(error).removeprefix(f"{self.source.name}: ")
                if not reader.connections:
                    raise self.source.error(f"{problem}, and holds no whole chunk to salvage") from None
                self.source.salvaged(f"{problem}; read its chunks in turn, up to any damage")
            yield reader

    @contextmanager
    def _failures(self, part: Path, kind: type[DataError]) -> Iterator[None]:
        """`rosbags` meets bad bytes with assertions, and with the errors of every library below it."""
        try:
            with _bounded_mcap(self.kind):
                yield
        except EvsrError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # A seek to nowhere.
                raise
            text = " ".join(str(error).split())
            if "missing tables" in text:
                raise self.source.error("is an SQLite database, but no ROS bag", NotARecordingError) from None
            if "Profile is not" in text or "is not supported" in text:
                raise self.source.error(f"cannot be read ({text[:100]}); rewrite it with ROS") from None
            problem = "is cut short or corrupt"
            if isinstance(error, UnpackingError):
                problem = f"has compressed data that {text}"
            elif "not indexed" in text:
                problem = "has no index, as when its recorder was killed"
            where = "" if part == self.source.path else f"{part.name} "
            raise self.source.error(
                where + problem + "; copy it again" * (kind is DataError), kind
            ) from error


def _indexed(kind: str, path: Path) -> Any:
    reader: Any
    if kind == "bag":
        from rosbags.rosbag1 import reader as rosbag1

        reader = rosbag1.Reader(path)
        reader.open()
        bounded = {unbounded: partial(chunk_of, name) for name, unbounded in rosbag1.decompressors.items()}
        for at, chunk in reader.chunks.items():
            reader.chunks[at] = chunk._replace(decompressor=bounded[chunk.decompressor])
    elif kind == "mcap":
        from rosbags.rosbag2.storage_mcap import McapReader

        reader = McapReader(path)
        reader.open()
        if not any(chunk.channel_count for chunk in reader.chunks):
            reader.chunks.clear()  # Without the optional message indexes, it must scan or finds nothing.
    else:
        from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

        reader = Sqlite3Reader(Path(quote(bytes(path), safe="/\\:")))  # It goes into a URI as it is.
        reader.open()
    return reader


@contextmanager
def _bounded_mcap(kind: str) -> Iterator[None]:
    """`rosbags` unpacks chunks without a limit, through a table that it shares with its other users."""
    if kind != "mcap":
        yield
        return
    from rosbags.rosbag2.storage_mcap import DECOMPRESSORS

    before = DECOMPRESSORS.copy()
    DECOMPRESSORS.update(
        lz4=lambda data, _: chunk_of("lz4", data), zstd=lambda data, _: chunk_of("zstd", data)
    )
    try:
        yield
    finally:
        DECOMPRESSORS.update(before)
