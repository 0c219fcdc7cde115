"""Promises that hold for text, NumPy and HDF5 alike."""

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import evsr
from evsr.errors import DataError
from tests.streams import array_of, random_events, stream_of

FORMATS = ["dsec", "monash", "npy", "npz", "csv", "txt", "e2vid"]
WITHOUT_SIZE = ["npy", "txt"]
REAL = [
    "driving_structured.npy",
    "faery_dvs.csv",
    "ijrr_boxes_translation.txt",
    "ijrr_shapes_rotation.txt",
    "nx4_xytp_tiny.hdf5",
    "prophesee_layout_ecoli.hdf5",
    "raw_events_tiny.hdf5",
    "street_cars_monash.h5",
]


@pytest.mark.parametrize("name", REAL)
def test_real_files_match_their_published_figures(name, recordings, expected):
    events, figures = evsr.read(recordings / name).to_array(), expected[name]
    assert list(events[0].tolist()) == figures["first_txyp"]
    found = [len(events), events["t"][-1], *(events[role].sum() for role in "xyp")]
    assert found == [figures[key] for key in ("events", "t_last_us", "sum_x", "sum_y", "on_events")]


@st.composite
def recordings_in_memory(draw):
    size = draw(st.sampled_from([(1, 1), (2, 3), (346, 260), (32_767, 5)]))
    start_us = draw(st.sampled_from([0, -1, -(10**12), 10**6, 1_589_163_147_368_868]))
    steps = st.sampled_from([0, 1, 999, 10**6, 4 * 10**9, 10**13])
    rows = draw(st.lists(st.tuples(steps, *(st.integers(0, side - 1) for side in (*size, 2))), max_size=12))
    gaps, x, y, p = np.array(rows, np.int64).reshape(-1, 4).T
    return array_of(start_us + gaps.cumsum(), x, y, p), size


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(recordings_in_memory())
@example((array_of([], [], [], []), (5, 3)))
@example((array_of(np.arange(200) * 10**6, 0, np.arange(200) % 2, 1), (5, 3)))
def test_round_trips_are_exact(tmp_path, format, recording):
    events, size = recording
    evsr.write(stream_of(events, size), tmp_path / "a", format=format)
    stream = evsr.read(tmp_path / "a", format=format)
    assert np.array_equal(stream.to_array(), events)
    assert format in WITHOUT_SIZE or (stream.width, stream.height) == size


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "monash"])
def test_the_farthest_times_survive(format, tmp_path):
    events = array_of([1 - 2**62, 0, 2**62 - 1], [1, 0, 2], [2, 0, 1], [1, 0, 1])
    evsr.write(stream_of(events, (5, 3)), tmp_path / "a", format=format)
    assert np.array_equal(evsr.read(tmp_path / "a", format=format).to_array(), events)


@pytest.mark.parametrize("format", FORMATS)
def test_bytes_do_not_depend_on_chunks_or_threads(format, tmp_path):
    events, written = random_events(200_000, span_us=200_000_000), set()
    try:
        for threads, chunk_size in [(1, 1 << 16), (2, 999), (5, 200_000)]:
            evsr.set_threads(threads)
            evsr.write(stream_of(events, (61, 37), chunk_size), tmp_path / "a", format=format)
            written.add((tmp_path / "a").read_bytes())
            found = evsr.read(tmp_path / "a", format=format, chunk_size=chunk_size)
            assert np.array_equal(found.to_array(), events)
    finally:
        evsr.set_threads(None)
    assert len(written) == 1


@pytest.mark.parametrize("format", ["dsec", "monash", "npz"])
def test_the_steps_that_made_a_file_are_kept(format, tmp_path):
    plain = stream_of(random_events(5), (61, 37))
    stream = plain.derive(plain.chunks, {"step": "test", "note": "é\n\0"})
    evsr.write(stream, tmp_path / "a", format=format)
    assert evsr.read(tmp_path / "a").steps == stream.steps


@pytest.mark.parametrize("format", FORMATS)
def test_mutated_files_give_events_or_one_line(format, tmp_path):
    evsr.write(stream_of(random_events(30), (61, 37)), tmp_path / "a", format=format)
    sound, rng, refused = (tmp_path / "a").read_bytes(), np.random.default_rng(0), 0
    for trial in range(100):
        data = np.frombuffer(sound, np.uint8).copy()
        data[rng.integers(0, len(data), 3)] = rng.integers(0, 256, 3)
        (tmp_path / "b").write_bytes(data[: rng.integers(1, len(data)) if trial % 4 == 0 else None])
        try:
            evsr.read(tmp_path / "b", format=format, salvage=trial % 3 == 0).to_array()
        except DataError as error:
            assert len(str(error).splitlines()) == 1
            refused += 1
    assert refused
