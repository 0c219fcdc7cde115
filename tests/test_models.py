import time

import numpy as np
import pytest

from evsr.errors import DataError
from evsr.models import load_model, save_model

ARRAYS = {"weights": np.arange(6.0).reshape(2, 3), "bias": np.array([1, 2], np.int8)}


def test_a_model_reads_back_here_and_in_numpy(tmp_path):
    save_model(tmp_path / "m.npz", "ssr", ARRAYS)
    model = load_model(tmp_path / "m.npz")
    assert model.method == "ssr"
    np.testing.assert_equal(dict(model.arrays), ARRAYS)
    np.testing.assert_equal(dict(np.load(tmp_path / "m.npz")), {**ARRAYS, "evsr_model": 2, "method": "ssr"})


def test_the_bytes_depend_on_neither_the_clock_nor_the_order(tmp_path, monkeypatch):
    save_model(tmp_path / "a.npz", "ssr", ARRAYS)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    save_model(tmp_path / "b.npz", "ssr", dict(reversed(ARRAYS.items())))
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


def test_damage_anywhere_is_an_error_or_harmless(tmp_path):
    path = tmp_path / "m.npz"
    save_model(path, "ssr", ARRAYS)
    whole = path.read_bytes()
    refused = 0
    for at in range(len(whole)):
        for content in (
            whole[:at],
            *(whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :] for bit in (4, 128)),
        ):
            path.unlink()  # Truncating instead would wait for the disk.
            path.write_bytes(content)
            try:
                model = load_model(path)
                found = {key: model.array(key, *array.shape) for key, array in ARRAYS.items()}
            except DataError:
                refused += 1
            else:
                np.testing.assert_equal(found, ARRAYS)
    assert refused > 1.5 * len(whole)


@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"t": np.arange(3)}, "not an evsr model"),
        ({"evsr_model": 1, "method": "ssr", "patches": np.array([{}])}, "not an evsr model"),
        ({"evsr_model": 3, "method": "ssr"}, "format 3.*upgrade"),
    ],
)
def test_other_pickled_and_newer_files_are_refused(tmp_path, members, problem):
    np.savez(tmp_path / "m.npz", **members)
    with pytest.raises(DataError, match=problem):
        load_model(tmp_path / "m.npz")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"gone\.npz: no such file"):
        load_model(tmp_path / "gone.npz")


@pytest.mark.parametrize(
    ("key", "shape"), [("weights", (3, 2)), ("weights", (None,)), ("nan", (1,)), ("gone", ())]
)
def test_an_array_of_the_wrong_shape_or_not_finite_is_refused(tmp_path, key, shape):
    save_model(tmp_path / "m.npz", "ssr", {**ARRAYS, "nan": np.array([np.nan])})
    with pytest.raises(DataError, match=key):
        load_model(tmp_path / "m.npz").array(key, *shape)
