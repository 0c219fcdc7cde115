"""From inputs and an output folder to jobs, with every clash refused before any work."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evsr import api
from evsr.errors import EvsrError, NotARecordingError, UsageError, collect_notices
from evsr.formats import table
from evsr.formats.base import Source
from evsr.formats.writing import is_pipe
from evsr.jobs.job import Job
from evsr.runtime.atomic import refuse_overlap


def find_files(inputs: Sequence[str], outside: str | None = None) -> Iterator[tuple[str, Path]]:
    """Yield each file with its path below the folder it was found in. Hidden names are passed over.

    Of several folders the path keeps the name, which in a data set is often the class.
    """
    several = sum(map(os.path.isdir, inputs)) > 1
    for name in inputs:
        if not os.path.isdir(name):
            yield name, Path(Path(name).name)
            continue
        top = Path(os.path.abspath(name)).name if several else ""
        visited = {os.path.realpath(outside or name), os.path.realpath(name)}
        for folder, folders, files in os.walk(name, onerror=_raise, followlinks=True):
            places = {child: os.path.realpath(os.path.join(folder, child)) for child in folders}
            here = Path(folder).resolve()
            folders[:] = [
                child
                for child, place in sorted(places.items())
                if not child.startswith(".") and place not in visited and not here.is_relative_to(place)
            ]
            for path in sorted(Path(folder, file) for file in files if not file.startswith(".")):
                if path.is_file() or not path.exists():
                    yield str(path), top / path.relative_to(name)


def plan(template: Job, inputs: Sequence[str], folder: str) -> tuple[list[Job], list[str]]:
    """Return a job for each recording, and the files that are plainly not recordings."""
    if any(map(is_pipe, (*inputs, folder))):
        raise UsageError(
            "several inputs, or a folder, go from files to a folder; a pipe serves one recording"
        )
    like_a_file = os.path.exists(folder) or table.by_extension(folder) is not None
    if like_a_file and not os.path.isdir(folder):
        raise UsageError(f"{folder}: several inputs, or a folder, go to a folder; give -o one, such as out/")
    claims: dict[str, list[Job]] = defaultdict(list)
    skipped = []
    for source, relative in dict(find_files(inputs, outside=folder)).items():
        if _recognised(source, template):
            target = str(folder / relative.with_suffix(template.output.extension(template, relative.suffix)))
            claims[target].append(replace(template, source=source, target=target))
        else:
            skipped.append(source)
    jobs = []
    for target, rivals in claims.items():
        recordings = rivals if len(rivals) == 1 else [job for job in rivals if _opens(job)]
        if len(recordings) > 1:
            first, second = (job.source for job in recordings[:2])
            raise UsageError(f"{first} and {second} would both be written to {target}; run them separately")
        skipped += [job.source for job in rivals if job not in recordings]
        jobs += recordings
    refuse_overlap([job.source for job in jobs], [job.target for job in jobs])
    return jobs, skipped


def _raise(error: OSError) -> None:
    raise error


def _recognised(source: str, template: Job) -> bool:
    """By signature or extension or, failing those, by opening as the format that `--from` names."""
    given = template.reading.get("format")
    try:
        table.for_input(source, Source(source).head)
    except NotARecordingError:
        return given is not None and _opens(replace(template, source=source), EvsrError)
    except OSError:
        pass  # Its job will fail, and say why.
    return True


def _opens(job: Job, refusal: type[EvsrError] = NotARecordingError) -> bool:
    try:
        with collect_notices():
            api.read(job.source, **job.reading)
    except refusal:
        return False
    except (EvsrError, OSError):
        pass
    return True
