"""The shipped models, and their format: one `.npz` of plain arrays, with its version and method."""

import hashlib
import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from evsr.errors import DataError
from evsr.runtime.atomic import atomic

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 64 << 20
SHIPPED_FOLDER = Path(__file__).parent

_NOT_A_MODEL = "is not an evsr model, or is damaged; make one with `evsr train`"


@dataclass(frozen=True)
class Model:
    name: str
    """The file's name, for messages. It is never written to an output."""
    method: str
    digest: str
    """SHA-256 of the file, which stands for the model in an output's record."""
    arrays: Mapping[str, np.ndarray] = field(repr=False)

    def array(self, key: str, *shape: int | None) -> np.ndarray:
        """One array of finite numbers, checked against `shape`, in which None is any length above 0."""
        found = self.arrays.get(key)
        if (
            found is None
            or found.dtype.kind not in "iuf"
            or found.ndim != len(shape)
            or any(
                not got or wanted not in (None, got) for got, wanted in zip(found.shape, shape, strict=True)
            )
            or not np.isfinite(found).all()
        ):
            raise DataError(f"{self.name}: its array `{key}` does not fit {self.method}; train it again")
        return found


def model_bytes(method: str, arrays: Mapping[str, np.ndarray]) -> bytes:
    """The same arrays give the same bytes: members are sorted and carry no date."""
    members = {**arrays, "evsr_model": np.array(FORMAT_VERSION), "method": np.array(method)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for key in sorted(members):
            content = io.BytesIO()
            np.save(content, members[key], allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{key}.npy"), content.getvalue(), zipfile.ZIP_DEFLATED)
    return file.getvalue()


def save_model(path: str | os.PathLike[str], method: str, arrays: Mapping[str, np.ndarray]) -> None:
    with atomic(path) as partial:
        partial.write_bytes(model_bytes(method, arrays))


def load_model(path: str | os.PathLike[str]) -> Model:
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise DataError(f"{name}: {str(error.strerror).lower()}; name a file from `evsr train`") from error
    try:
        arrays = _unpack(content)
        version, method = int(arrays.pop("evsr_model").item()), str(arrays.pop("method").item())
    except Exception as error:  # zipfile, its codecs and numpy raise a dozen kinds between them.
        raise DataError(f"{name}: {_NOT_A_MODEL}") from error
    if version > FORMAT_VERSION:
        raise DataError(f"{name}: is a model of format {version}, newer than this evsr reads; upgrade evsr")
    if version == 1 and method == "learned":
        arrays = _from_format_1(arrays)
    return Model(name, method, hashlib.sha256(content).hexdigest(), arrays)


@cache
def shipped_model(stem: str) -> Model:
    """The model `evsr/models/STEM.npz`, which `make models` builds."""
    return load_model(SHIPPED_FOLDER / f"{stem}.npz")


def _from_format_1(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Its networks for gains up to 1 carry over. Above that it had one for a method that is gone."""
    finer = {key: array for key, array in shipped_model("learned").arrays.items() if key.startswith("finer-")}
    return {key: array for key, array in arrays.items() if not key.startswith("spread-")} | finer


def _unpack(content: bytes) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if max(len(content), sum(member.file_size for member in archive.infolist())) > MAX_MODEL_BYTES:
            raise ValueError("too large")
        # Reading a member whole checks its CRC before numpy parses it.
        return {
            member.removesuffix(".npy"): np.lib.format.read_array(
                io.BytesIO(archive.read(member)), allow_pickle=False
            )
            for member in archive.namelist()
        }
