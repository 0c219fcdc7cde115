"""What an output folder has finished, so that a run can be resumed."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from evsr.jobs.job import Job
from evsr.runtime.atomic import atomic
from evsr.version import __version__

NAME = ".evsr-journal"


class Journal:
    """One JSON line per finished output. It counts only while the input, options and output are unchanged."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = Path(folder, NAME)
        self._entries: dict[str, dict[str, Any]] = {}
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # A killed run may leave half a line.
                    entry = json.loads(line)
                    self._entries[entry["output"]] = entry
        with atomic(self._path) as fresh:
            fresh.write_text("".join(json.dumps(entry) + "\n" for entry in self._entries.values()))

    def recipe(self, job: Job) -> str:
        """A digest of all that decides the output. Take it before the job runs: the input may change."""
        reading = {name: value for name, value in job.reading.items() if name != "chunk_size"}
        names = filter(None, (job.source, job.options.get("model")))
        files = [(os.path.abspath(name), _stamp(name)) for name in names]
        facts = [__version__, job.command, job.options, reading, job.format, job.compression, files]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    def finished(self, job: Job, recipe: str) -> dict[str, Any] | None:
        """The job's metrics, if it need not run again."""
        entry = self._entries.get(os.path.relpath(job.target, self._folder), {})
        same = entry.get("recipe") == recipe and entry.get("stamp") == _stamp(job.target)
        return entry["metrics"] if same and (entry["measured"] or not job.measure) else None

    def record(self, job: Job, recipe: str, metrics: dict[str, Any]) -> None:
        output = os.path.relpath(job.target, self._folder)
        entry = {"output": output, "recipe": recipe, "stamp": _stamp(job.target), "measured": job.measure}
        with self._path.open("a") as file:
            file.write(json.dumps({**entry, "metrics": metrics}) + "\n")


def _stamp(name: str) -> list[int]:
    with suppress(OSError):
        status = os.stat(name)
        return [status.st_size, status.st_mtime_ns]
    return []
