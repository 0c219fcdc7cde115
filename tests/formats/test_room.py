"""Loading a whole file decodes into the final columns, and gives what iterating gives."""

import tracemalloc

import numpy as np
import pytest

import evsr
from evsr.events import Events, Stream
from evsr.formats.shared import room
from evsr.runtime.threads import set_threads

COUNT, SIZE = 200_000, (640, 480)
FORMATS = "aedat4", "dat", "evt2", "evt3", "npy"


@pytest.fixture(autouse=True, params=[1, 3])
def small_files_count_as_large(request, monkeypatch):
    monkeypatch.setattr(room, "_MAPPED_EVENTS", 1000)
    set_threads(request.param)
    yield
    set_threads(None)


def scene():
    rng = np.random.default_rng(0)
    t = 1000 + np.cumsum(rng.integers(0, 200, COUNT))
    return Events(t, *(rng.integers(0, most, COUNT) for most in (*SIZE, 2)))


def written(path, events, format):
    evsr.write(Stream(*SIZE, lambda: [events]), path, format=format)
    return path


def same(columns, events):
    return all(map(np.array_equal, columns.values(), events.columns, strict=True))


@pytest.mark.parametrize("format", FORMATS)
def test_each_load_gives_every_event_in_columns_of_its_own(tmp_path, format):
    stream = evsr.read(written(tmp_path / "a", events := scene(), format), sensor=SIZE, chunk_size=2000)
    first, second = stream.to_columns(), stream.to_columns()
    assert same(first, events)
    for column in first.values():
        column[:] = 0
    assert same(second, events) and same(stream.to_columns(), events)


@pytest.mark.parametrize("format", FORMATS)
def test_events_that_a_later_stage_drops_or_shifts_are_put_back_together(tmp_path, format):
    path = written(tmp_path / "a", events := scene(), format)
    kept = events[events.x < 630]
    stream = evsr.read(path, sensor=(630, 480), salvage=True, zero_time=True, chunk_size=2000)
    assert same(stream.to_columns(), Events(kept.t - kept.t[0], kept.x, kept.y, kept.p))


@pytest.mark.parametrize(("format", "bits"), [("dat", 32), ("evt2", 34), ("evt3", 24)])
def test_blocks_that_threads_decode_ahead_of_a_wrap_get_its_offset(tmp_path, format, bits):
    events = scene()
    events.t = events.t * (1 << bits >> 23)
    stream = evsr.read(written(tmp_path / "a", events, format), chunk_size=500)
    assert events.t[-1] > 2 << bits and same(stream.to_columns(), events)


def chunks_in_a_room(events, step):
    own = room.Room.for_pass()
    for at in range(0, len(events), step):
        chunk = own.take(len(part := events[at : at + step]))
        for column, values in zip(chunk.columns, part.columns, strict=True):
            column[:] = values
        yield chunk


def test_a_load_holds_the_events_once():
    events = scene()
    tracemalloc.start()
    room.Room(COUNT).load(lambda: chunks_in_a_room(events, 5000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.3 * sum(column.nbytes for column in events.columns)


@pytest.mark.parametrize("total", [1000, COUNT // 5, COUNT, 1 << 50, 1 << 70])
def test_a_wrong_total_changes_nothing(total):
    events = scene()
    loaded = room.FileChunks(lambda: chunks_in_a_room(events, 777), total).load()
    assert np.array_equal(loaded.to_array(), events.to_array())


def test_chunks_that_come_out_in_another_order_do_not_overwrite_each_other():
    events = scene()
    loaded = room.Room(COUNT).load(lambda: list(chunks_in_a_room(events, COUNT // 2))[::-1])
    assert np.array_equal(loaded.t, np.roll(events.t, COUNT // 2))
