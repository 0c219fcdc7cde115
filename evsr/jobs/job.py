"""One input to one output, as a value. It can be pickled, and loads nothing heavy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from evsr.choices import Compression
from evsr.jobs.reading import Reading, Size

if TYPE_CHECKING:
    from evsr.datasets.splitting import Clips
    from evsr.events import Stream
    from evsr.jobs.meter import Meter
    from evsr.layouts import FileLayout
    from evsr.maps.counting import CountMaps


@dataclass(frozen=True)
class Job:
    """Read `source`, apply `function` with `options`, and write the result to `target` as `output` says."""

    command: str
    """The name that metrics and the journal record."""
    function: Callable[..., Any]
    options: dict[str, Any]
    output: Output[Any]
    source: str
    reading: Reading
    target: str
    format: str | FileLayout | None
    compression: Compression | None
    side_files: dict[str, str]
    measure: bool
    """Whether to spend time on the figures that only `--metrics` shows."""
    claim_in: str | None = None
    """For a target among the inputs, the folder whose journal must know it before it appears."""
    stored_size: Size | None = None
    """What the input's header says, if it was read to choose the output's layout."""
    remark: str | None = None
    """A notice to give once the output is written."""
    folder: str | None = None
    """The output folder, if there is one."""
    earlier_parts: tuple[str, ...] = ()
    """What the last run made for a target that stands for several files, counted from that folder."""


@dataclass(frozen=True)
class Execution:
    """How the jobs of a data set are run. None of this changes an output."""

    resume: bool
    processes: int | None
    threads: int | None
    scheduler: str | None
    companions: bool = False
    """Whether the files that are not recordings are carried over too."""


class Written(NamedTuple):
    """What `--metrics` takes from a finished output."""

    parameters: dict[str, Any]
    report: Mapping[str, Any]
    events: int


class Output[Result: (Stream, CountMaps, Clips)](ABC):
    """A kind of output. `Result` is what the command's function returns."""

    changes_events = False
    """Whether `--metrics` compares the rate curves of input and output."""
    side_files: tuple[str, ...] = ()
    """The options that name further files to write. The function does not receive them."""

    takes_over: tuple[str, ...] = ()
    """The reading options that go to the function instead."""
    in_parts = False
    """Whether the target only stands for the files that are written. They always go to a folder."""

    def other_inputs(self, job: Job) -> list[str]:
        """The files besides the recording that decide the output."""
        return [job.options["model"]] if "model" in job.options else []

    @abstractmethod
    def check(self, job: Job, to_folder: bool) -> None:
        """Refuse a target, format or compression that no input could make right."""

    @abstractmethod
    def in_folder(self, job: Job) -> Job:
        """Settle the extension and format of a job whose target still has its input's extension."""

    @abstractmethod
    def write(self, job: Job, result: Result, meter: Meter) -> Written: ...

    def example_options(self, job: Job) -> dict[str, Any]:
        """The options to try before the input is opened."""
        return job.options

    def example_size(self, job: Job) -> tuple[int, int]:
        """A sensor on which to try the options, before the input is opened."""
        return job.reading.get("sensor", (1, 1))

    @contextmanager
    def hooks(self, job: Job) -> Iterator[dict[str, Any]]:
        """Further keywords for the function, which serve until the output is written."""
        yield {}
