"""One sensor size for all the recordings of a run that store none: the extent of their events together."""

from collections.abc import Sequence
from typing import Any

from evsr.errors import notice
from evsr.jobs.job import Job
from evsr.jobs.reading import Size, opened
from evsr.jobs.workers import Runner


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
    while len(found) > 1 and (doubtful := sorted(set(_largest(found, sound)) - sound)):
        for position, outcome in runner(_read_through, [jobs[number] for number in doubtful]):
            if outcome.result is None:
                del found[doubtful[position]]
        sound.update(doubtful)
    return found


def shared_size(jobs: Sequence[Job], found: dict[int, Size]) -> Size | None:
    """None if every file stores its own."""
    if not found:
        return None
    widest, tallest = _largest(found, set())
    width, height = found[widest][0], found[tallest][1]
    names = " and ".join(dict.fromkeys(jobs[number].source for number in (widest, tallest)))
    notice(
        f"no sensor size is stored in {len(found):,} of the files; assumed {width}x{height} "
        f"from the events of {names} (--sensor sets it)"
    )
    return width, height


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
