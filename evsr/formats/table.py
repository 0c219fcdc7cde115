"""The table of formats, and how one is chosen. Format modules are imported only when used."""

import re
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os.path import splitext
from types import ModuleType

from evsr.errors import DataError, NotARecordingError, UsageError


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    description: str
    extensions: tuple[str, ...] = ()
    """The first is given to outputs. Where rows share one, the earlier row wins."""
    signature: bytes | None = None
    """A regular expression for the start of a file. The first row that matches wins."""
    writes: bool = True
    pipes: bool = True
    """Whether it can be read from and written to a pipe."""
    compressions: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    """Which of `SPECIAL_OPTIONS` its reader uses."""

    def load(self) -> ModuleType:
        return import_module(f"evsr.formats.codecs.{self.module}")


SPECIAL_OPTIONS = ("columns", "time_unit", "stream")

_arrays = partial(Format, pipes=False, takes=SPECIAL_OPTIONS)
_text = partial(Format, takes=("columns", "time_unit"))
_streams = partial(Format, takes=("stream",))

_LINES = rb"(?:%[^\n]*\n)"
_RAW = _LINES + rb"*?% *"
_PACKING = ("lz4", "zstd", "none")

# fmt: off
FORMATS = (
    _streams("aedat4", "aedat4", "AEDAT 4.0 (DV)", (".aedat4",), rb"#!AER-DAT4", compressions=_PACKING),
    Format("aedat2", "aedat2", "AEDAT 2.0 (jAER)", (".aedat", ".aedat2"), rb"#!AER-DAT2"),
    _streams("aedat3", "aedat3", "AEDAT 3.1 (cAER)", (".aedat3",), rb"#!AER-DAT3", writes=False),
    _arrays("dsec", "hdf5", "HDF5: reads any layout, writes DSEC's", (".h5", ".hdf5", ".hdf"), rb"\x89HDF"),
    _arrays("monash", "hdf5", "HDF5 for E2VID+ and event_utils", (".h5",)),
    _arrays("npy", "npy", "NumPy array, structured or N×4", (".npy",), rb"\x93NUMPY"),
    _arrays("npz", "npy", "NumPy archive of columns or arrays", (".npz",), rb"PK\x03\x04"),
    _text("csv", "text", "Text with a header, in microseconds", (".csv",)),
    _text("tsv", "text", "The same with tabs", (".tsv",)),
    _text("txt", "text", "Event-Camera Dataset text, in seconds", (".txt",)),
    _text("e2vid", "text", "The same after a line with the size", (".txt",)),
    Format("evt3", "prophesee.raw", "Prophesee RAW, EVT 3.0", (".raw",), _RAW + rb"(evt 3|format EVT3)"),
    Format("evt21", "prophesee.raw", "Prophesee RAW, EVT 2.1", (".raw",), _RAW + rb"(evt 2\.1|format EVT21)",
           writes=False),
    Format("evt2", "prophesee.raw", "Prophesee RAW, EVT 2.0", (".raw",), _RAW + rb"(evt 2|format EVT2)"),
    Format("dat", "prophesee.dat", "Prophesee DAT", (".dat",), _LINES + rb"+[\x00\x0c]\x08"),
    Format("aedat1", "aedat2", "AEDAT 1.0 (jAER)", (".dat",), rb"#!AER-DAT1", writes=False),
    Format("es", "event_stream", "Event Stream 2 (DVS)", (".es",), rb"Event Stream"),
    Format("nmnist", "nmnist", "N-MNIST and N-Caltech101", (".bin", ".bs2")),
)
# fmt: on


def named(name: str) -> Format:
    """The row for a `--from` or `--to` value: a format's name or an extension."""
    word = name.lower().removeprefix(".")
    row = next((row for row in FORMATS if row.name == word), None) or by_extension(f"a.{word}")
    if row is None:
        raise UsageError(f"no format is called {name!r}; choose from {', '.join(r.name for r in FORMATS)}")
    return row


def for_input(name: str, head: bytes, given: str | None = None) -> Format:
    """Go by `given`, then by content, then by extension. A pipe with no signature holds text."""
    if given is not None:
        return named(given)
    for row in FORMATS:
        if row.signature and re.match(row.signature, head):
            return row
    extension = splitext(name)[1].lower()
    if extension in (".dat", ".aedat") and not re.match(rb"%[ -~]{7}", head):
        return named("aedat1")  # The one version whose first line is optional.
    if found := by_extension(name):
        return found
    if name == "stdin" or name.startswith("/dev/"):
        if b"\0" in head:
            raise DataError(f"{name}: the format has no signature; name it with --from")
        return named("csv")
    raise NotARecordingError(f"{name}: not a recording that evsr recognises; name its format with --from")


def for_output(name: str, given: str | None = None) -> Format:
    """Go by `given`, then by extension. A pipe carries AEDAT 4."""
    row = named(given or "aedat4") if given or name == "-" else by_extension(name)
    if row is None or not row.writes:
        cause = "the extension names no format" if row is None else f"evsr only reads {row.name}"
        writers = ", ".join(row.name for row in FORMATS if row.writes)
        raise UsageError(f"{name}: {cause}; use --to with one of {writers}")
    return row


def by_extension(name: str) -> Format | None:
    extension = splitext(name)[1].lower()
    return next((row for row in FORMATS if extension in row.extensions), None)
