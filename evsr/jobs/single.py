"""Checking and running one job."""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from evsr import api
from evsr.errors import collect_notices, notice
from evsr.events import MAX_TIME_US, Events, Lag, Stream
from evsr.formats import table
from evsr.formats.writing import is_pipe
from evsr.jobs.job import Job
from evsr.jobs.meter import Meter
from evsr.version import __version__

_REHEARSED_EVENTS = 4096


def check(job: Job, to_folder: bool) -> None:
    """Refuse bad options without touching the input, by applying them to a recording of no events."""
    job.output.check(job, to_folder)
    lag = Lag(job.reading["lag_us"]) if "lag_us" in job.reading else None
    if lag:
        check_reading(job)
    job.function(Stream(*job.output.example_size(job), list, lag=lag), **job.output.example_options(job))


def check_reading(job: Job) -> None:
    """The same for the reading options that do not depend on the file, which a data set shares."""
    shared: dict[str, Any] = {"sensor": (1, 1), **job.reading, "stream": None, "columns": None, "crop": None}
    api.read(Events.empty().to_array(), **shared)


def _rehearse(job: Job) -> None:
    """Load the job's kernels before a live input is opened, so that its first events need not wait."""
    from evsr.formats.codecs.text import numbers, writer

    numbers.load_parser()
    writer.load_formatter()
    count = np.arange(_REHEARSED_EVENTS)
    edge = Events(count * 25, count // 128, count % 32, count // 2048)
    stream = Stream(32, 32, lambda: [edge], lag=Lag(job.reading["lag_us"]))
    options = {name: value for name, value in job.options.items() if name != "size"}
    with collect_notices():
        job.function(stream, **options).to_array()


def run(job: Job, watch: Callable[[Stream], Stream] = lambda stream: stream) -> dict[str, Any]:
    """Write the job's output and return its metrics. `watch` may wrap the input, to show progress."""
    if "lag_us" in job.reading and is_pipe(job.source):
        _rehearse(job)
    return run_on(job, lambda: watch(api.read(job.source, **job.reading)))


def run_on(job: Job, read: Callable[[], Stream]) -> dict[str, Any]:
    """The same, for an input that is opened in another way."""
    began = time.perf_counter()
    source = read()
    meter = Meter(rates=job.measure and job.output.changes_events)
    with job.output.hooks(job) as hooks:
        result = job.function(meter.inputs(source), **job.options, **hooks)
        written = job.output.write(job, result, meter)
    if job.remark:
        notice(job.remark)
    events_in = meter.events_in + sum(source.report.get("removed_events", {}).values())
    if not events_in and source.absolute_time and {"start_us", "stop_us"} & set(job.reading):
        notice(f"{source.name}: has no events in that range; 'evsr info' shows the times on its clock")
    elif not events_in and job.reading.get("start_us"):
        notice(
            f"{source.name}: has no events in that range; --start counts from the first event, "
            "unless you give --absolute-time"
        )
    return {
        "command": job.command,
        "version": __version__,
        "input": job.source,
        "output": job.target,
        "width_in": source.width,
        "height_in": source.height,
        "width_out": result.width,
        "height_out": result.height,
        "pixel_matrix": result.pixel_map.matrix().tolist(),
        "time_map": _times(source),
        "bytes_in": _bytes(*source.report.get("inputs", [job.source])),
        "bytes_out": _bytes(job.target),
        "parameters": written.parameters,
        "steps": list(result.steps),
        **written.report,
        "events_in": events_in,
        "events_out": written.events,
        **({"dfrf_percent": meter.rates.percent()} if meter.rates else {}),
        "seconds": round(time.perf_counter() - began, 3),
    }


def _times(stream: Stream) -> dict[str, int | None] | None:
    """The input's times that were kept, with None for an open end, and what was added to them."""
    if stream.time_map is None:
        return None
    return {name: us if abs(us) < MAX_TIME_US else None for name, us in stream.time_map()._asdict().items()}


def _bytes(*names: str) -> int | None:
    files = [file for name in names if name != "-" for file in table.files_of(name) if file.is_file()]
    return sum(map(os.path.getsize, files)) if files else None
