"""From inputs and an output folder to jobs, with every clash refused before any work."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evsr.datasets.finding import find_files
from evsr.errors import EvsrError, NotARecordingError, UsageError, collect_notices, notice
from evsr.formats import table
from evsr.formats.opening import is_recognised
from evsr.formats.writing import is_pipe
from evsr.jobs.job import Job
from evsr.jobs.journal import Journal
from evsr.jobs.reading import opened
from evsr.runtime.atomic import refuse_overlap


def check_folder(inputs: Sequence[str], folder: str) -> None:
    if any(map(is_pipe, (*inputs, folder))):
        raise UsageError(
            "several inputs, or a folder, go from files to a folder; a pipe serves one recording"
        )
    like_a_file = os.path.exists(folder) or table.by_extension(folder) is not None
    if like_a_file and not table.is_dataset(folder):
        raise UsageError(f"{folder}: several inputs, or a folder, go to a folder; give -o one, such as out/")


class Plan:
    """The jobs for some inputs. `found` gives every file, recording or not, its place among the outputs."""

    def __init__(self, template: Job, inputs: Sequence[str], journal: Journal, metrics: str | None) -> None:
        self.journal, self._metrics = journal, metrics
        files = dict(find_files(inputs, outside=journal.folder))
        self._territory = _Territory(inputs, files)
        real = set(map(os.path.realpath, files))
        # Leave out what an earlier run wrote beside its input.
        self.found = {
            name: str(journal.folder / path)
            for name, path in files.items()
            if journal.source_of(name) not in real
        }
        jobs = (
            replace(template, source=name, target=target, folder=journal.folder)
            for name, target in self.found.items()
        )
        self.jobs = self.checked([job.output.in_folder(job) for job in jobs if _recognised(job)])
        if self._territory.encloses(journal.folder):
            _tell_of_unread(journal, real)

    def checked(self, jobs: list[Job]) -> list[Job]:
        """Refuse targets that clash or would destroy a file, unless their inputs are not recordings."""
        jobs = _one_for_each_target(jobs)
        jobs = [
            replace(job, claim_in=self.journal.folder) if job.target in self._territory else job
            for job in jobs
        ]
        jobs = [replace(job, earlier_parts=self.journal.parts_of(job.target)) for job in jobs]
        jobs = [job for job in jobs if not self.would_destroy(job.source, job.target) or _opens(job)]
        refuse_overlap([job.source for job in jobs], [*(job.target for job in jobs), self._metrics])
        for job in jobs:
            if self.would_destroy(job.source, job.target):
                raise UsageError(
                    f"{job.target}: lies among the inputs, and the result for {job.source} would replace it; "
                    "give -o another folder, or move that file"
                )
        return jobs

    def would_destroy(self, source: str, target: str) -> bool:
        """Whether a file of the user's is in the way of what is made from `source`."""
        ours = self.journal.source_of(target) == os.path.realpath(source)
        return os.path.exists(target) and target in self._territory and not ours


def _one_for_each_target(jobs: list[Job]) -> list[Job]:
    claims: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        claims[job.target].append(job)
    kept = []
    for target, rivals in claims.items():
        recordings = rivals if len(rivals) == 1 else [job for job in rivals if _opens(job)]
        if len(recordings) > 1:
            first, second = (job.source for job in recordings[:2])
            raise UsageError(f"{first} and {second} would both be written to {target}; run them separately")
        kept += recordings
    return kept


class _Territory:
    """Where the user's own files are: under an input folder or beside an input, by its name or by a link."""

    def __init__(self, inputs: Iterable[str], files: Iterable[str]) -> None:
        self._trees = {path for name in inputs if table.is_dataset(name) for path in _aliases(name)}
        self._folders = {path.parent for name in files for path in _aliases(name)}
        self._folders |= {folder.resolve() for folder in self._folders}

    def __contains__(self, name: str) -> bool:
        return self.encloses(name) or any(path.parent in self._folders for path in _aliases(name))

    def encloses(self, name: str) -> bool:
        return any(not self._trees.isdisjoint(path.parents) for path in _aliases(name))


def _aliases(name: str) -> set[Path]:
    return {Path(os.path.abspath(name)), Path(os.path.realpath(name))}


def _tell_of_unread(journal: Journal, read: set[str]) -> None:
    """An output folder inside an input folder is not searched, though it may hold recordings of its own."""
    names = (name for name, _ in find_files([journal.folder]) if os.path.exists(name))
    if count := sum(not journal.source_of(name) and os.path.realpath(name) not in read for name in names):
        notice(f"{journal.folder}: is the output folder, so {count:,} files already in it are not read")


def _recognised(job: Job) -> bool:
    """By signature or extension or, failing those, by opening as the format that `--from` names."""
    return is_recognised(job.source) or ("format" in job.reading and _opens(job, EvsrError))


def _opens(job: Job, refusal: type[EvsrError] = NotARecordingError) -> bool:
    try:
        with collect_notices():
            opened(job.source, job.reading)
    except refusal:
        return False
    except EvsrError, OSError:
        pass
    return True
