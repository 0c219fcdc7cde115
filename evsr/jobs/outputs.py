"""The kinds of output that a command can have: how each is checked, named, written and measured.

Commands name their kind as they are declared, so this module loads nothing heavy until a job runs.
"""

# Or `inspect.signature` would fail on the names that are imported only for type checking.
from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import evsr
from evsr.errors import EvsrError, UsageError, collect_notices
from evsr.jobs.job import Job, Output, Written
from evsr.jobs.reading import opened

if TYPE_CHECKING:
    import numpy as np

    from evsr.events import Stream
    from evsr.jobs.meter import Meter
    from evsr.maps.counting import CountMaps


_MOTION_ROW = "{},{},{},{},{},{},{},{:.3f},{:.3f}\n"


def unchanged(events: Stream) -> Stream:
    """The function of a command that only reads and writes."""
    return events


class SameEvents(Output["Stream"]):
    """A recording, in any format that evsr writes."""

    def check(self, job: Job, to_folder: bool) -> None:
        from evsr.formats.writing import check_output

        check_output(
            "output.aedat4" if to_folder else job.target, job.format, job.compression, "lag_us" in job.reading
        )

    def in_folder(self, job: Job) -> Job:
        """As `--to` says, or else in the input's own layout: a name must not promise another."""
        from evsr.formats import table

        if isinstance(job.format, str):
            return _ending(job, table.ending_for(job.format))
        try:
            with collect_notices():
                header = opened(job.source, {**job.reading, "extent": (1, 1)})
        except EvsrError, OSError:
            return job  # It will fail in the same way, and say why.
        if header.layout is None:
            return in_other_format(job, f"evsr cannot write this file's layout ({header.report['format']})")
        size = None if header.size_assumed else (header.width, header.height)
        return replace(job, format=header.layout, stored_size=size)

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

        name = f"output{_dotted(job.format or 'npy')}" if to_folder else job.target
        if job.compression or (job.format and not name.lower().endswith(_dotted(job.format))):
            raise UsageError("a count map's format is its extension; --to serves folders only")
        check_name(name)

    def in_folder(self, job: Job) -> Job:
        return _ending(job, _dotted(job.format or "npy"))

    def write(self, job: Job, result: CountMaps, meter: Meter) -> Written:
        evsr.write_count_maps(result, job.target)
        source = result.stream
        counts_per_event = result.width * result.height // (source.width * source.height)
        return Written(result.steps[-1], source.report, meter.events_in * counts_per_event)


def in_other_format(job: Job, reason: str) -> Job:
    """For a recording that cannot keep its layout: a format that holds any, under another extension."""
    from evsr.formats import table

    extension = ".aedat4" if table.by_extension(job.target) is table.named("h5") else ".h5"
    remark = f"{job.source}: {reason}, so its output is {extension}; --to chooses another format"
    return replace(_ending(job, extension), format=None, remark=remark)


def _dotted(format: object) -> str:
    return f".{str(format).lower().removeprefix('.')}"


def _ending(job: Job, extension: str) -> Job:
    """The target still ends as its input does."""
    from evsr.formats import table

    return replace(job, target=job.target.removesuffix(table.ending_of(job.source)) + extension)
