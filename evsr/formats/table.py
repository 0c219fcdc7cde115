"""The table of formats, and how one is chosen. Format modules are imported only when used."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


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

    def load(self) -> ModuleType:
        return import_module(f"evsr.formats.{self.module}")


_HDF5 = rb"\x89HDF\r\n\x1a\n"
_COMMENTS = rb"(?:%[^\n]*\n)*?"

FORMATS = (
    Format(
        "aedat4",
        "aedat4",
        "AEDAT 4.0 (DV)",
        (".aedat4",),
        rb"#!AER-DAT4",
        compressions=("lz4", "zstd", "none"),
    ),
    Format("aedat2", "aedat2", "AEDAT 2.0 (jAER)", (".aedat", ".aedat2"), rb"#!AER-DAT2"),
    Format("aedat3", "aedat3", "AEDAT 3.1 (cAER)", (".aedat3",), rb"#!AER-DAT3", writes=False),
    Format(
        "dsec", "hdf5", "HDF5: reads any layout, writes DSEC's", (".h5", ".hdf5", ".hdf"), _HDF5, pipes=False
    ),
    Format("monash", "hdf5", "HDF5 for E2VID+ and event_utils", (".h5",), pipes=False),
    Format("npy", "npy", "NumPy array, structured or N×4", (".npy",), rb"\x93NUMPY", pipes=False),
    Format("npz", "npy", "NumPy archive of columns or arrays", (".npz",), rb"PK\x03\x04", pipes=False),
    Format("csv", "text", "Text with a header, in microseconds", (".csv", ".tsv")),
    Format("txt", "text", "Event-Camera Dataset text, in seconds", (".txt",)),
    Format("e2vid", "text", "The same after a line with the size", (".txt",)),
    Format(
        "evt3", "prophesee_raw", "Prophesee RAW, EVT 3.0", (".raw",), _COMMENTS + rb"% *(evt 3|format EVT3)"
    ),
    Format(
        "evt21",
        "prophesee_raw",
        "Prophesee RAW, EVT 2.1",
        (".raw",),
        _COMMENTS + rb"% *(evt 2\.1|format EVT21)",
        writes=False,
    ),
    Format(
        "evt2", "prophesee_raw", "Prophesee RAW, EVT 2.0", (".raw",), _COMMENTS + rb"% *(evt 2|format EVT2)"
    ),
    Format("dat", "prophesee_dat", "Prophesee DAT", (".dat",), rb"(?:%[^\n]*\n)+[\x00\x0c]\x08"),
    Format("aedat1", "aedat2", "AEDAT 1.0 (jAER)", (".dat",), rb"#!AER-DAT1", writes=False),
    Format("es", "event_stream", "Event Stream 2 (DVS)", (".es",), rb"Event Stream"),
    Format("nmnist", "nmnist", "N-MNIST and N-Caltech101", (".bin", ".bs2")),
)
