"""MATLAB 5 against `scipy.io`, and 7.3 built as MATLAB lays it out."""

import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import evsr
from evsr.errors import DamageError, DataError, NotARecordingError
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EVENTS = random_events(300)
T, X, Y, P = (EVENTS[name].astype(float)[:, None] for name in "txyp")

TREES = {
    "ASL-DVS": {"x": X.astype("u1"), "y": Y.astype("u1"), "ts": T.astype("i4"), "pol": P.astype("u1")},
    "rows with a prefix": {"left_time": T.T / 1e6, "left_x": X.T, "left_y": Y.T, "left_sign": 2 * P.T - 1},
    "Nx4": {"events": np.hstack([X, Y, 2 * P - 1, T]), "K": np.eye(3)},
    "4xN": {"data": np.hstack([T, X, Y, P]).T},
    "TD": {"TD": {"x": X + 1, "y": Y + 1, "ts": T, "p": P}, "EM": {"x": X + 1, "y": X + 1, "ts": T, "p": P}},
    "TD of N-MNIST": {"TD": {"x": (X + 1).astype("u1"), "y": Y + 1, "p": P + 1, "ts": T}},
    "AedatTools": {
        "aedat": {
            "data": {
                "polarity": {
                    "timeStamp": T,
                    "x": X,
                    "y": Y,
                    "polarity": P > 0,
                    "numEvents": np.array([[300.0]]),
                }
            }
        }
    },
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.mat"


def save_73(path, tree):
    def fill(group, variables):
        for name, value in variables.items():
            if isinstance(value, dict):
                fill(group.create_group(name), value)
            elif value.size:
                group.create_dataset(
                    name, data=value.T.astype("u1") if value.dtype == bool else value.T, compression="gzip"
                )
            else:
                group.create_dataset(name, data=np.array(value.shape, "u8")).attrs["MATLAB_empty"] = np.uint8(
                    1
                )

    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file, tree)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_packed(path, tree):
    scipy.io.savemat(path, tree, do_compression=True)


@pytest.mark.parametrize("tree", TREES)
@pytest.mark.parametrize("save", [scipy.io.savemat, save_packed, save_73])
def test_each_usual_tree_is_read(tree, save, path):
    save(path, TREES[tree])
    assert np.array_equal(evsr.read(path).to_array(), EVENTS)


@pytest.mark.parametrize("save", [scipy.io.savemat, save_73])
def test_empty_vectors_are_no_events(save, path):
    save(path, {name: np.zeros((0, 0)) for name in "txyp"})
    assert len(evsr.read(path).to_array()) == 0


def test_other_kinds_of_variable_are_passed_over_and_listed(path):
    others = {
        "cells": np.array([1, "a"], object),
        "z": np.array([1j]),
        "sparse": scipy.sparse.eye(3),
        "name": "é",
    }
    save_packed(path, {"info": others, "video": np.zeros((2, 3, 5)), **TREES["ASL-DVS"]})
    stream = evsr.read(path)
    assert np.array_equal(stream.to_array(), EVENTS) and "video (2x3x5)" in stream.report["other_streams"][0]
    save_packed(path, others)
    with pytest.raises(NotARecordingError, match="not searched: cells"):
        evsr.read(path)


def test_a_td_that_counts_from_zero_names_the_option_that_reads_it(path):
    scipy.io.savemat(path, {"TD": {"x": X, "y": Y, "ts": T, "p": P}})
    with pytest.raises(DataError, match="count pixels from 1") as error:
        evsr.read(path)
    columns = str(error.value).split("--columns ")[1].split()[0]
    assert np.array_equal(evsr.read(path, columns=columns).to_array(), EVENTS)


def test_scipy_reads_what_we_write(path):
    events = random_events(300, start_us=1_700_000_000_000_000)
    evsr.write(stream_of(events, SIZE), path)
    found = scipy.io.loadmat(path)
    assert all(np.array_equal(found[name], events[name][:, None]) for name in "txyp")
    assert (found["width"], found["height"], found["time_unit"]) == (*SIZE, "us")


@pytest.mark.parametrize("tree", TREES)
def test_a_kept_layout_has_the_inputs_names_shapes_and_classes(tree, path):
    def assert_alike(ours, theirs):
        for name in set(theirs) - {"K", "EM", "numEvents"}:
            if isinstance(theirs[name], dict):
                assert_alike(
                    {field: ours[name][field].item() for field in ours[name].dtype.names}, theirs[name]
                )
            else:
                assert np.array_equal(ours[name], theirs[name]) and ours[name].dtype == theirs[name].dtype

    scipy.io.savemat(path, TREES[tree])
    stream = evsr.read(path)
    evsr.write(stream, path.with_stem("b"), format=stream.layout)
    assert_alike(scipy.io.loadmat(path.with_stem("b"), mat_dtype=True), TREES[tree])


def test_damage_after_the_events_is_an_error_that_salvage_passes(path):
    save_packed(path, {**TREES["ASL-DVS"], "rest": np.arange(999)})
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DamageError, match="--salvage"):
        evsr.read(path)
    assert np.array_equal(evsr.read(path, salvage=True).to_array(), EVENTS)


@pytest.mark.parametrize(("declared", "words"), [(1 << 31, r"2\.0 GiB.*-v7\.3"), (64, "corrupt")])
def test_unpacking_is_bounded_whatever_a_variable_declares(declared, words, path):
    packed = zlib.compress(struct.pack("<II", 14, declared) + bytes(1 << 24))
    path.write_bytes(b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed)
    with pytest.raises(DataError, match=words):
        evsr.read(path)


def test_the_writer_refuses_what_could_not_be_read_back(path, monkeypatch):
    monkeypatch.setattr("evsr.formats.codecs.matlab.writer.MAX_BYTES", (1 << 20) + 13 * 299)
    with pytest.raises(DataError, match=r"299 events; write \.h5"):
        evsr.write(stream_of(EVENTS, SIZE), path)
    assert not path.exists()
