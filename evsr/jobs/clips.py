"""The output of `split`: numbered files, which replace all that the last run made of that recording."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import evsr
from evsr.errors import DataError, UsageError, collect_notices, notice
from evsr.jobs.job import Job, Output, Written
from evsr.jobs.outputs import SameEvents

if TYPE_CHECKING:
    from evsr.datasets.splitting import Clips
    from evsr.jobs.meter import Meter

_UNFIT_FOR_A_FOLDER = re.compile(r'^\.|[\x00-\x1f/\\:*?"<>|]')


class ClipFiles(Output["Clips"]):
    """The target is a pattern, such as `walk_*.h5`, and is never written."""

    in_parts = True
    takes_over = ("zero_time",)

    def other_inputs(self, job: Job) -> list[str]:
        from evsr.datasets.splitting import labels_file

        return [] if "every_us" in job.options else [str(labels_file(job.source, job.options.get("labels")))]

    def check(self, job: Job, to_folder: bool) -> None:
        SameEvents().check(job, to_folder)

    def example_options(self, job: Job) -> dict[str, Any]:
        """Where each recording has its own labels, none stand in for them."""
        own = (
            os.path.isdir(job.options["labels"]) if "labels" in job.options else "every_us" not in job.options
        )
        return job.options | {"labels": []} if own else job.options

    def in_folder(self, job: Job) -> Job:
        from evsr.datasets.finding import name_parts

        job, (stem, _) = SameEvents().in_folder(job), name_parts(os.path.abspath(job.source))
        folder, name = os.path.split(job.target)
        return replace(job, target=os.path.join(folder, f"{stem}_*{name[len(stem) :]}"))

    def write(self, job: Job, result: Clips, meter: Meter) -> Written:
        from evsr.jobs import journal

        assert job.folder is not None
        for label in result.labels or ():
            if _UNFIT_FOR_A_FOLDER.search(label.name):
                raise DataError(f"{job.source}: the class {label.name!r} cannot name a folder; rename it")
        stem, _, ending = os.path.basename(job.target).rpartition("*")
        earlier = {os.path.normpath(os.path.join(job.folder, name)) for name in job.earlier_parts}
        journal.note(job.folder, job.source, job.target)  # From here on the last run is not finished.
        rows: list[dict[str, Any]] = []
        with collect_notices() as lines:
            for clip in result:
                place = os.path.join(os.path.dirname(job.target), clip.label or "")
                name = os.path.normpath(os.path.join(place, f"{stem}{clip.number:06}{ending}"))
                if job.claim_in and name not in earlier and os.path.exists(name):
                    raise UsageError(
                        f"{name}: lies among the inputs, and a clip would replace it; give -o another folder"
                    )
                evsr.write(meter.outputs(clip.events), name, format=job.format, compression=job.compression)
                journal.note(job.folder, job.source, name, job.target)
                earlier.discard(name)
                span = {"start_us": clip.start_us, "stop_us": clip.stop_us, "events": meter.events_out}
                rows.append({"output": os.path.relpath(name, job.folder), "label": clip.label, **span})
        for line in dict.fromkeys(lines):
            notice(line)
        if earlier:
            remove(earlier, job.folder)
            notice(f"{job.source}: removed {len(earlier):,} clips that an earlier split made of it")
        report = {**result.stream.report, "clips": rows}
        return Written(result.steps[-1], report, sum(row["events"] for row in rows))


def remove(parts: set[str], folder: str) -> None:
    """A class's folder goes with its last file, since loaders take an empty one for an error."""
    for name in parts:
        (shutil.rmtree if os.path.isdir(name) else os.unlink)(name)
        if not os.path.samefile(place := os.path.dirname(name) or ".", folder):
            with suppress(OSError):
                os.rmdir(place)
