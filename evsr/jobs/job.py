"""The per-file job. It is plain data, so that any process can run it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from evsr import api
from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.formats.writing import check_output
from evsr.runtime.atomic import atomic
from evsr.temporal import MOTION_DTYPE
from evsr.version import __version__

_MOTION_ROW = "{},{},{},{},{},{},{},{:.3f},{:.3f}\n"


@dataclass(frozen=True)
class Job:
    command: str
    source: str
    target: str
    options: dict[str, Any] = field(default_factory=dict)
    """Keywords for the API function that is named like the command."""
    reading: dict[str, Any] = field(default_factory=dict)
    format: str | None = None
    compression: str | None = None
    measure: bool = False
    """Whether to spend time on the figures that only `--metrics` shows."""
    motion_csv: str | None = None


def check(job: Job) -> None:
    """Refuse bad options without touching the input, by applying them to a recording of no events."""
    if job.command == "count-map":
        from evsr.maps.writing import check_name

        check_name(job.target)
    else:
        check_output(job.target, job.format, job.compression)
    width, height = job.reading.get("sensor", (1, 1))
    _apply(job, Stream(width, height, chunks=list))


def check_reading(job: Job) -> None:
    """The same for the reading options that do not depend on the file, which a data set shares."""
    shared: dict[str, Any] = {"sensor": (1, 1), **job.reading, "stream": None, "columns": None, "crop": None}
    api.read(Events.empty().to_array(), **shared)


def run(job: Job, watch: Callable[[Stream], Stream] = lambda stream: stream) -> dict[str, Any]:
    """Write the job's output and return its metrics. `watch` may wrap the input, to show progress."""
    began = time.perf_counter()
    source = watch(api.read(job.source, **job.reading))
    meter = _Meter(rates=job.measure and job.command not in ("convert", "count-map"))
    with ExitStack() as stack:
        extra: dict[str, Any] = {}
        if job.command == "upsample-temporal":
            extra = {"measure": job.measure, "on_motion": _motion_writer(stack, job.motion_csv)}
        result = _apply(job, meter.inputs(source), **extra)
        if isinstance(result, Stream):
            api.write(meter.outputs(result), job.target, format=job.format, compression=job.compression)
        else:
            api.write_count_maps(result, job.target)
    figures = meter.figures()
    # Count maps hold counts, not events: scale² for each event.
    area_gain = result.width * result.height // (source.width * source.height)
    figures.setdefault("events_out", figures["events_in"] * area_gain)
    figures["events_in"] += sum(source.report.get("removed_events", {}).values())
    if not figures["events_in"] and job.reading.get("start_us"):
        notice(f"{source.name}: has no events in that range; --start counts from the first event")
    return {
        "command": job.command,
        "version": __version__,
        "input": job.source,
        "output": job.target,
        "width_in": source.width,
        "height_in": source.height,
        "width_out": result.width,
        "height_out": result.height,
        "bytes_in": _bytes(job.source),
        "bytes_out": _bytes(job.target),
        "parameters": {} if job.command == "convert" else result.steps[-1],
        "steps": list(result.steps),
        **(result if isinstance(result, Stream) else source).report,
        **figures,
        "seconds": round(time.perf_counter() - began, 3),
    }


def _apply(job: Job, stream: Stream, **extra: Any) -> Any:
    if job.command == "convert":
        return stream
    return getattr(api, job.command.replace("-", "_"))(stream, **job.options, **extra)


def _bytes(name: str) -> int | None:
    return os.path.getsize(name) if name != "-" and os.path.isfile(name) else None


def _motion_writer(stack: ExitStack, name: str | None) -> Callable[[np.ndarray], None] | None:
    if name is None:
        return None
    file = stack.enter_context(stack.enter_context(atomic(name)).open("w", newline=""))
    file.write(",".join(MOTION_DTYPE.names or ()) + "\n")

    def write(rows: np.ndarray) -> None:
        file.writelines(_MOTION_ROW.format(*row) for row in rows.tolist())
        file.flush()  # A full disk must show before the recording is put in place.

    return write


class _Meter:
    """Counts the events that enter and leave a step, and compares their rate curves on the way."""

    def __init__(self, *, rates: bool) -> None:
        self._counts: dict[str, int] = {}
        self._rates: Any = None
        if rates:
            from evsr.metrics.rates import RateDifference

            self._rates = RateDifference()

    def inputs(self, stream: Stream) -> Stream:
        return self._tapped(stream, "events_in", self._rates and self._rates.add_reference)

    def outputs(self, stream: Stream) -> Stream:
        return self._tapped(stream, "events_out", self._rates and self._rates.add_candidate)

    def figures(self) -> dict[str, Any]:
        return self._counts | ({"dfrf_percent": self._rates.percent()} if self._rates else {})

    def _tapped(self, stream: Stream, key: str, add: Callable[[np.ndarray], None] | None) -> Stream:
        return replace(stream, chunks=partial(self._chunks, stream, key, add))

    def _chunks(self, stream: Stream, key: str, add: Callable[[np.ndarray], None] | None) -> Iterator[Events]:
        self._counts[key] = 0
        for chunk in stream:
            self._counts[key] += len(chunk)
            if add:
                add(chunk.t)
            yield chunk
