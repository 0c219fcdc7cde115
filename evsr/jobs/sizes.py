"""One sensor size for the recordings of a run that store none: the extent of their events together.

Each extension has its own, because a mixed folder comes from several cameras.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from os.path import join
from tempfile import TemporaryDirectory
from typing import Any

from evsr import api
from evsr.errors import EvsrError, collect_notices, notice
from evsr.events import Stream
from evsr.formats import table
from evsr.jobs.job import Job
from evsr.jobs.outputs import in_other_format
from evsr.jobs.reading import Size, opened
from evsr.jobs.workers import Runner
from evsr.layouts import FileLayout


def extents(jobs: Sequence[Job], known: dict[int, Size | None], runner: Runner) -> dict[int, Size]:
    """By job number, the extent of each input that stores no size. `known` has those of finished jobs.

    An input that would set the shared size is first read through, so that a damaged one cannot inflate it.
    """
    unknown = [number for number in range(len(jobs)) if number not in known]
    found = {number: size for number, size in known.items() if size}
    for position, outcome in runner(_extent, [jobs[number] for number in unknown]):
        if outcome.result and outcome.result["assumed"]:
            found[unknown[position]] = outcome.result["size"]
    sound = set(known)
    for group in _by_extension(jobs, found):
        while len(group) > 1 and (doubtful := sorted(set(_largest(group, sound)) - sound)):
            for position, outcome in runner(_read_through, [jobs[number] for number in doubtful]):
                if outcome.result is None:
                    del found[doubtful[position]], group[doubtful[position]]
            sound.update(doubtful)
    return found


def with_shared_sizes(jobs: Sequence[Job], found: dict[int, Size]) -> list[Job]:
    sized = list(jobs)
    for group in _by_extension(jobs, found):
        widest, tallest = _largest(group, set())
        width, height = group[widest][0], group[tallest][1]
        names = " and ".join(dict.fromkeys(jobs[number].source for number in (widest, tallest)))
        others = f", for all {len(group):,} such files" * (len(group) > 1)
        notice(
            f"{names}: no sensor size is stored; assumed {width}x{height} from the events{others} "
            "(--sensor sets it)"
        )
        for number in group:
            sized[number] = replace(jobs[number], reading={**jobs[number].reading, "extent": (width, height)})
    return sized


def in_layouts_that_fit(jobs: Sequence[Job]) -> list[Job]:
    """Give another format to each output whose sensor has outgrown its input's layout."""
    misfits: dict[tuple[FileLayout, Size], str | None] = {}
    fitted = []
    for job in jobs:
        size = job.reading.get("extent", job.stored_size)
        if isinstance(job.format, FileLayout) and size:
            key = job.format, size
            if key not in misfits:
                misfits[key] = _misfit(job, *key)
            if reason := misfits[key]:
                job = in_other_format(job, reason)
        fitted.append(job)
    return fitted


def _misfit(job: Job, layout: FileLayout, size: Size) -> str | None:
    """Try the job on no events, since only a format's writer knows its limits."""
    nothing = api.orient(Stream(*size, chunks=list), transpose=job.reading.get("transpose", False))
    with collect_notices():
        try:
            cropped = api.crop(nothing, *job.reading["crop"]) if "crop" in job.reading else nothing
            result = job.function(cropped, **job.output.example_options(job))
        except EvsrError:
            return None  # The job will fail in the same way.
        if (result.width, result.height) == size:
            return None
        try:
            with TemporaryDirectory() as folder:
                api.write(
                    Stream(result.width, result.height, chunks=list), join(folder, "trial"), format=layout
                )
        except EvsrError:
            return f"{layout.format} cannot hold {result.width}x{result.height} pixels"
    return None


def _by_extension(jobs: Sequence[Job], found: dict[int, Size]) -> list[dict[int, Size]]:
    groups: dict[str, dict[int, Size]] = defaultdict(dict)
    for number, size in sorted(found.items()):
        groups[table.ending_of(jobs[number].source).lower()][number] = size
    return list(groups.values())


def _largest(found: dict[int, Size], preferred: set[int]) -> tuple[int, int]:
    """The numbers of the widest and of the tallest."""
    widest, tallest = (
        max(found, key=lambda number: (found[number][axis], number in preferred, -number)) for axis in (0, 1)
    )
    return widest, tallest


def _extent(job: Job) -> dict[str, Any]:
    stream = opened(job.source, job.reading)
    return {"size": (stream.width, stream.height), "assumed": stream.size_assumed}


def _read_through(job: Job) -> dict[str, Any]:
    return {"events": sum(map(len, opened(job.source, job.reading)))}
