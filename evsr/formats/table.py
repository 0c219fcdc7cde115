"""The table of formats, and how one is chosen. Format modules are imported only when used."""

import os
import re
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os.path import splitext
from pathlib import Path
from types import ModuleType

from evsr.errors import DataError, NotARecordingError, UsageError
from evsr.formats.network import is_address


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
    members: tuple[str, ...] = ()
    """For a format that is a folder, the files that make it one."""
    reorders: bool = False
    """Whether its writer takes a column order."""
    live: bool = False
    """Whether its reader and writer keep a lag on a pipe."""

    def load(self) -> ModuleType:
        return import_module(f"evsr.formats.codecs.{self.module}")


SPECIAL_OPTIONS = ("columns", "time_unit", "round_coordinates", "stream")

_arrays = partial(Format, pipes=False, takes=SPECIAL_OPTIONS)
_text = partial(Format, takes=SPECIAL_OPTIONS[:3], live=True)
_streams = partial(Format, takes=("stream",))
_bags = partial(_streams, module="ros", pipes=False)
_trios = partial(Format, module="npy.folders", pipes=False, takes=("time_unit", "round_coordinates"))

_LINES = rb"(?:%[^\n]*\n)"
_RAW = _LINES + rb"*?% *"
_PACKING, _LZ4, _ZSTD = ("lz4", "zstd", "none"), ("none", "lz4"), ("none", "zstd")

# fmt: off
FORMATS = (
    _streams("aedat4", "aedat4", "AEDAT 4.0 (DV)", (".aedat4",), rb"#!AER-DAT4", compressions=_PACKING,
             live=True),
    Format("aedat2", "aedat2", "AEDAT 2.0 (jAER)", (".aedat", ".aedat2"), rb"#!AER-DAT2"),
    _streams("aedat3", "aedat3", "AEDAT 3.1 (cAER)", (".aedat3",), rb"#!AER-DAT3", writes=False),
    _arrays("dsec", "hdf5", "HDF5: reads any layout, writes DSEC's", (".h5", ".hdf5", ".hdf"), rb"\x89HDF"),
    _arrays("monash", "hdf5", "HDF5 for E2VID+ and event_utils", (".h5",)),
    _arrays("mvsec", "hdf5.mvsec", "HDF5 for MVSEC's loaders", (".hdf5", ".h5")),
    _arrays("npy", "npy", "NumPy array, structured or N×4", (".npy",), rb"\x93NUMPY", reorders=True),
    _arrays("npz", "npy", "NumPy archive of columns or arrays", (".npz",), rb"PK\x03\x04"),
    _trios("evreal", description="EVREAL's folder of .npy files",
           members=("events_ts.npy", "events_xy.npy", "events_p.npy")),
    _trios("evimo2", description="EVIMO2's folder of .npy files", writes=False,
           members=("dataset_events_t.npy", "dataset_events_xy.npy", "dataset_events_p.npy")),
    _arrays("mat", "matlab", "MATLAB: reads 5 to 7.3, writes 5", (".mat",), rb"MATLAB [57]", reorders=True),
    _bags("bag", description="ROS 1 bag", extensions=(".bag",), signature=rb"#ROSBAG V", compressions=_LZ4),
    _bags("mcap", description="ROS 2 bag, MCAP", extensions=(".mcap",), signature=rb"\x89MCAP",
          compressions=_ZSTD),
    _bags("db3", description="ROS 2 bag, SQLite", extensions=(".db3",), signature=rb"SQLite format 3",
          writes=False),
    _bags("rosbag2", description="ROS 2 bag folder", signature=rb"(#.*\n|---|\s)*rosbag2_bagfile_information",
          members=("metadata.yaml",), writes=False),
    _text("csv", "text", "Text with a header, in microseconds", (".csv",), reorders=True),
    _text("tsv", "text", "The same with tabs", (".tsv",), reorders=True),
    _text("txt", "text", "Event-Camera Dataset text, in seconds", (".txt",), reorders=True),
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

WRAPPERS = {
    ".gz": rb"\x1f\x8b\x08",
    ".zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    ".bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    ".xz": rb"\xfd7zXZ\0",
    ".zip": rb"PK\x03\x04|PK\x05\x06",
}
"""What may be wrapped round any format that can be piped, by extension, with its signature."""

_EXPORT = "export the events as .npy or .csv"
_UNPACK = "unpack it first"
_FOREIGN = (
    # The start of the file, what it is, and what to do.
    (rb"PAR1\x15", "a Parquet file", _EXPORT),
    (rb"ARROW1|FEA1", "an Arrow or Feather file", _EXPORT),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1", "an old Office file", "save the events as .csv"),
    (rb"CDF[\x01\x02\x05]\0", "a classic NetCDF file", _EXPORT),
    (rb"# (Created by Octave|name: .*\n# type: )", "Octave's own format", "save it with save -v7"),
    (rb"(?s).{257}ustar(\x0000|  \0)", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a\x07", "a RAR archive", _UNPACK),
    (rb"\x89PNG\r\n|\xff\xd8\xff...(JFIF|Exif)|GIF8[79]a", "a picture", "give a recording of events"),
    (rb"(?s)....ftyp|RIFF....AVI |\x1a\x45\xdf\xa3", "a video", "a simulator can make events from it"),
    (rb"%PDF-\d", "a PDF document", "give a recording of events"),
)
_FOREIGN_EXTENSIONS = {
    # These have no signature that tells them from a recording.
    (".pkl", ".pickle"): ("a Python pickle", _EXPORT),
    (".pt", ".pth"): ("a PyTorch file", _EXPORT),
    (".xlsx", ".ods"): ("a spreadsheet", "save the events as .csv"),
    (".lz4",): ("compressed with LZ4", _UNPACK),
}


def named(name: str) -> Format:
    """The row for a `--from` or `--to` value: a format's name or an extension, perhaps with `.gz`."""
    word = _bare(name)
    row = next((row for row in FORMATS if row.name == unwrapped(word)), None) or by_extension(f"a.{word}")
    if row is None:
        raise UsageError(f"no format is called {name!r}; choose from {', '.join(r.name for r in FORMATS)}")
    return row


def _bare(given: str) -> str:
    """Without the column order that may follow a colon."""
    return given.partition(":")[0].lower().removeprefix(".")


def for_input(name: str, head: bytes, given: str | None = None, inner: str | None = None) -> Format:
    """Go by `given`, then by content, then by extension. A pipe with no signature holds text.

    `inner` is the name of what `name` holds, if it is wrapped.
    """
    if given is not None:
        return named(given)
    if found := by_signature(head):
        return found
    extension = splitext(inner or name)[1].lower()
    refuse_foreign(name, extension, head)
    if extension in (".dat", ".aedat") and not re.match(rb"%[ -~]{7}", head):
        return named("aedat1")  # The one version whose first line is optional.
    if found := _having(extension):
        return found
    is_pipe, is_text = name == "stdin" or name.startswith("/dev/"), b"\0" not in head
    if is_pipe and is_text:
        return named("csv")
    if is_text:
        advice = "if it is a table of events, give --from csv" if re.search(rb"\d\s*\n", head) else None
    else:
        advice = "if it is a capture with no header, give --from evt2, evt21, evt3, aedat1 or nmnist"
    raise (DataError if is_pipe else NotARecordingError)(
        f"{name}: not a recording that evsr recognises; {advice or 'evsr formats lists what it reads'}"
    )


def by_signature(head: bytes) -> Format | None:
    files = (row for row in FORMATS if not row.members)
    return next((row for row in files if row.signature and re.match(row.signature, head)), None)


def refuse_foreign(name: str, extension: str, head: bytes) -> None:
    """Name a well-known format that evsr does not read."""
    by_content = ((kind, step) for signature, kind, step in _FOREIGN if re.match(signature, head))
    by_name = (found for extensions, found in _FOREIGN_EXTENSIONS.items() if extension in extensions)
    for kind, step in (*by_content, *by_name):
        raise NotARecordingError(f"{name}: is {kind}, which evsr does not read; {step}")


def for_folder(name: str | os.PathLike[str]) -> Format | None:
    """The format of a folder that is one recording."""
    for row in FORMATS:
        if row.members and all(os.path.isfile(Path(name, member)) for member in row.members):
            if row.signature is None:
                return row
            with Path(name, row.members[0]).open("rb") as file:
                if re.match(row.signature, file.read(4096)):
                    return row
    return None


def is_dataset(name: str | os.PathLike[str]) -> bool:
    """Whether this is a folder to search or to fill, and not one recording."""
    return name != "-" and os.path.isdir(name) and for_folder(name) is None


def files_of(name: str | os.PathLike[str]) -> list[Path]:
    """The files that a recording consists of: itself, or those in its folder."""
    path = Path(name)
    return sorted(filter(Path.is_file, path.glob("[!.]*"))) if path.is_dir() else [path]


def for_output(name: str, given: str | None = None) -> Format:
    """Go by `given`, then by extension. A pipe carries AEDAT 4."""
    row = named(given or "aedat4") if given or name == "-" or is_address(name) else by_extension(name)
    if row is None or not row.writes:
        cause = "the extension names no format" if row is None else f"evsr only reads {row.name}"
        writers = ", ".join(row.name for row in FORMATS if row.writes)
        raise UsageError(f"{name}: {cause}; use --to with one of {writers}")
    return row


def by_extension(name: str) -> Format | None:
    """A wrapper's extension is passed over. A bare `.zip` is E2VID's."""
    found = _having(splitext(unwrapped(name))[1].lower())
    return found or (named("e2vid") if wrapper_of(name) == ".zip" else None)


def _having(extension: str) -> Format | None:
    return next((row for row in FORMATS if extension in row.extensions), None)


def wrapper_of(name: str) -> str:
    """The extension, if it is one of `WRAPPERS`, and otherwise nothing."""
    extension = splitext(name)[1].lower()
    return extension if extension in WRAPPERS else ""


def wrapper_for(name: str, given: str | None) -> str:
    """What to wrap round an output: as `--to` says, or else as its name does."""
    asked, own = wrapper_of(f"a.{_bare(given or '')}"), wrapper_of(name)
    if asked and own and asked != own:
        raise UsageError(f"{name}: --to {given} would not be a {own} file; make the two agree")
    return asked or own


def unwrapped(name: str) -> str:
    return name[: len(name) - len(wrapper_of(name))]


def ending_of(name: str) -> str:
    """What a recording's name has after its stem, such as `.txt.gz`. A folder's has nothing."""
    inner = unwrapped(name)
    stem = splitext(inner)[0] if inner == name or by_extension(inner) else inner
    return "" if os.path.isdir(name) else name[len(stem) :]


def ending_for(given: str) -> str:
    """The ending of an output in the format that `--to` gives."""
    word = f"a.{_bare(given)}"
    extension, extensions = splitext(unwrapped(word))[1], named(given).extensions
    if not extension:
        return wrapper_of(word)
    return (extension if extension in extensions else "".join(extensions[:1])) + wrapper_of(word)
