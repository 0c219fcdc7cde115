"""The kinds of output that a command can have: how each is checked, named, written and measured.

Commands name their kind as they are declared, so this module loads nothing heavy until a job runs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import evsr
from evsr.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

    from evsr.events import Stream
    from evsr.jobs.job import Job
    from evsr.jobs.meter import Meter
    from evsr.maps.counting import CountMaps

Result = TypeVar("Result", "Stream", "CountMaps")

_MOTION_ROW = "{},{},{},{},{},{},{},{:.3f},{:.3f}\n"


class Written(NamedTuple):
    """What `--metrics` takes from a finished output."""

    parameters: dict[str, Any]
    report: Mapping[str, Any]
    events: int


class Output(ABC, Generic[Result]):
    """`Result` is what the command's function returns."""

    changes_events = False
    """Whether `--metrics` compares the rate curves of input and output."""
    side_files: tuple[str, ...] = ()
    """The options that name further files to write. The function does not receive them."""

    @abstractmethod
    def check(self, job: Job, to_folder: bool) -> None:
        """Refuse a target, format or compression that no input could make right."""

    @abstractmethod
    def extension(self, job: Job, suffix: str) -> str:
        """For the output, in a folder, of an input whose extension is `suffix`."""

    @abstractmethod
    def write(self, job: Job, result: Result, meter: Meter) -> Written: ...

    def example_size(self, job: Job) -> tuple[int, int]:
        """A sensor on which to try the options, before the input is opened."""
        return job.reading.get("sensor", (1, 1))

    @contextmanager
    def hooks(self, job: Job) -> Iterator[dict[str, Any]]:
        """Further keywords for the function, which serve until the output is written."""
        yield {}


def unchanged(events: Stream) -> Stream:
    """The function of a command that only reads and writes."""
    return events


class SameEvents(Output["Stream"]):
    """A recording, in any format that evsr writes."""

    def check(self, job: Job, to_folder: bool) -> None:
        from evsr.formats.writing import check_output

        check_output("output.aedat4" if to_folder else job.target, job.format, job.compression)

    def extension(self, job: Job, suffix: str) -> str:
        """As `--to` says, or else the input's own if evsr writes that."""
        from evsr.formats import table

        if job.format is not None:
            extensions = table.named(job.format).extensions
            return _dotted(job.format) if _dotted(job.format) in extensions else extensions[0]
        with suppress(UsageError):
            table.for_output(f"output{suffix}")
            return suffix
        return ".h5"

    def write(self, job: Job, result: Stream, meter: Meter) -> Written:
        evsr.write(meter.outputs(result), job.target, format=job.format, compression=job.compression)
        return Written(result.steps[-1] if self.changes_events else {}, result.report, meter.events_out)


class ChangedEvents(SameEvents):
    changes_events = True


class ResizedEvents(ChangedEvents):
    """On a larger sensor or a smaller one, which the option `size` may give."""

    def __init__(self, *, larger: bool) -> None:
        self._step = -1 if larger else 1

    def example_size(self, job: Job) -> tuple[int, int]:
        if "size" not in job.options:
            return super().example_size(job)
        width, height = job.options["size"]
        return max(1, width + self._step), max(1, height + self._step)


class EventsAndMotion(ChangedEvents):
    """With the velocities that were found on the way, if the option `motion_csv` names a file for them."""

    side_files = ("motion_csv",)

    @contextmanager
    def hooks(self, job: Job) -> Iterator[dict[str, Any]]:
        from evsr.runtime.atomic import atomic
        from evsr.temporal import MOTION_DTYPE

        if "motion_csv" not in job.side_files:
            yield {"measure": job.measure}
            return
        with atomic(job.side_files["motion_csv"]) as path, path.open("w", newline="") as file:
            file.write(",".join(MOTION_DTYPE.names or ()) + "\n")

            def write(rows: np.ndarray) -> None:
                file.writelines(_MOTION_ROW.format(*row) for row in rows.tolist())
                file.flush()  # A full disk must show before the recording is put in place.

            yield {"measure": job.measure, "on_motion": write}


class Maps(Output["CountMaps"]):
    """Count maps, whose format is their extension."""

    def check(self, job: Job, to_folder: bool) -> None:
        from evsr.maps.writing import check_name

        name = f"output{self.extension(job, '')}" if to_folder else job.target
        if job.compression or (job.format and not name.lower().endswith(_dotted(job.format))):
            raise UsageError("a count map's format is its extension; --to serves folders only")
        check_name(name)

    def extension(self, job: Job, suffix: str) -> str:
        return _dotted(job.format or "npy")

    def write(self, job: Job, result: CountMaps, meter: Meter) -> Written:
        evsr.write_count_maps(result, job.target)
        source = result.stream
        counts_per_event = result.width * result.height // (source.width * source.height)
        return Written(result.steps[-1], source.report, meter.events_in * counts_per_event)


def _dotted(word: str) -> str:
    return f".{word.lower().removeprefix('.')}"
