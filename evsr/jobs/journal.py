"""What evsr wrote in an output folder, so that a run can be resumed and replaces no one else's file."""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from evsr.formats import table
from evsr.jobs.job import Job
from evsr.jobs.reading import Size
from evsr.runtime.atomic import atomic
from evsr.version import __version__

NAME = ".evsr-journal"


class _Entry(TypedDict):
    """Paths count from the folder. A claim, made just before an output appears, has no recipe."""

    output: str
    source: NotRequired[str]
    stamp: list[int]
    part_of: NotRequired[str]
    """For a clip, the target that stands for all of its recording's clips."""
    recipe: NotRequired[str]
    measured: NotRequired[bool]
    extent: NotRequired[Size | None]
    """The input's own, if it stores no size."""
    shared_extent: NotRequired[Size | None]
    metrics: NotRequired[dict[str, Any]]


class Journal:
    """One JSON line per output. It counts only while that output is as evsr left it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._path = Path(folder, NAME)
        self._entries: dict[str, _Entry] = {}
        self._lines = self._bytes = 0
        self._torn = False
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                self._lines, self._bytes = self._lines + 1, self._bytes + len(line)
                self._torn = not line.endswith(b"\n")
                with suppress(ValueError, KeyError, TypeError):  # A killed run may leave half a line.
                    entry = json.loads(line)
                    if entry["stamp"] == _stamp(os.path.join(folder, entry["output"])):
                        self._entries[entry["output"]] = entry
        self._parts: dict[str, list[str]] = defaultdict(list)
        for output, entry in self._entries.items():
            self._parts[entry.get("part_of", "")].append(output)

    def open(self) -> None:
        """Make sure that lines can be added. Rewrite rarely: another run may be adding its own."""
        if not self._path.exists() or self._lines > 3 * len(self._entries):
            with atomic(self._path) as fresh, fresh.open("wb") as file:
                file.writelines(map(_line, self._entries.values()))
                with suppress(FileNotFoundError), self._path.open("rb") as old:
                    old.seek(self._bytes)
                    file.write(old.read())
        else:
            with self._path.open("ab") as file:
                file.write(b"\n" * self._torn)

    def source_of(self, output: str) -> str | None:
        """The real path of the input that evsr made this file from, or None if it is someone else's."""
        source = self._entry(output).get("source")
        return source and os.path.realpath(os.path.join(os.path.realpath(self.folder), source))

    def parts_of(self, target: str) -> tuple[str, ...]:
        """The files that were written for this target before this run, counted from the folder."""
        return tuple(self._parts.get(_relative(target, self.folder), ()))

    def extents(self, recipes: Sequence[str]) -> dict[int, Size | None]:
        """By the recipe's number, what an earlier run found of the inputs that have not changed."""
        known = {entry.get("recipe"): entry.get("extent") for entry in self._entries.values()}
        return {number: _size(known[recipe]) for number, recipe in enumerate(recipes) if recipe in known}

    def finished(self, job: Job, recipe: str) -> dict[str, Any] | None:
        """The job's metrics, if it need not run again."""
        entry = self._entry(job.target)
        same = entry.get("recipe") == recipe and (entry["measured"] or not job.measure)
        same = same and _size(entry["shared_extent"]) == job.reading.get("extent")
        same = same and len(entry["metrics"].get("clips", ())) == len(self.parts_of(job.target))
        return entry["metrics"] if same else None

    def record(self, job: Job, recipe: str, extent: Size | None, metrics: dict[str, Any]) -> None:
        entry = _claim(self.folder, job.source, job.target, job.target)
        entry.update({"recipe": recipe, "extent": extent, "shared_extent": job.reading.get("extent")})
        _append(self.folder, {**entry, "measured": job.measure, "metrics": metrics})

    def _entry(self, output: str) -> Any:
        return self._entries.get(_relative(output, self.folder), {})


def claim(folder: str, job: Job, partial: Path) -> None:
    """Note that `partial` is about to become the job's output, which is ours even if the run then dies."""
    _append(folder, _claim(folder, job.source, job.target, str(partial)))


def note(folder: str, source: str, output: str, part_of: str | None = None) -> None:
    """Note a finished file that has no job of its own."""
    entry = _claim(folder, source, output, output)
    _append(folder, entry if part_of is None else {**entry, "part_of": _relative(part_of, folder)})


def recipe_of(job: Job) -> str:
    """A digest of all that decides the output. Take it before the job runs: the input may change."""
    reading = {name: value for name, value in job.reading.items() if name != "chunk_size"}
    files = {
        os.path.abspath(name): [_stamp(name), [_revision(file) for file in table.files_of(name)]]
        for name in (job.source, *job.output.other_inputs(job))
    }
    facts = [__version__, job.command, job.options, reading, job.format, job.compression, files]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=repr).encode()).hexdigest()


def _claim(folder: str, source: str, output: str, file: str) -> _Entry:
    source = _relative(os.path.realpath(source), os.path.realpath(folder))
    return {"output": _relative(output, folder), "source": source, "stamp": _stamp(file)}


def _relative(name: str, folder: str) -> str:
    try:
        return os.path.relpath(name, folder)
    except ValueError:  # On another Windows drive.
        return os.path.abspath(name)


def _size(pair: Sequence[int] | None) -> Size | None:
    return None if pair is None else (pair[0], pair[1])


def _line(entry: _Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _append(folder: str, entry: _Entry) -> None:
    with open(os.path.join(folder, NAME), "ab") as file:
        file.write(_line(entry))


def _stamp(name: str) -> list[int]:
    with suppress(OSError):
        found = [file.stat() for file in table.files_of(name)]
        return [sum(status.st_size for status in found), max((s.st_mtime_ns for s in found), default=0)]
    return []


def _revision(name: Path) -> int | None:
    """Changes whenever the file does. Unlike the modification time, no archive or copy can set it back."""
    with suppress(OSError):
        if sys.platform != "win32":
            return os.stat(name).st_ctime_ns
        with open(name, "rb") as file:  # There st_ctime is the time of creation.
            return int(hashlib.file_digest(file, "sha256").hexdigest(), 16)
    return None
