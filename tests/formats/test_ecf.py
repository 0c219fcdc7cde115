"""Metavision's compressed HDF5."""

import h5py
import numpy as np
import pytest

import evsr
from evsr.errors import DamageError
from evsr.formats.codecs.hdf5 import ecf
from tests.formats import metavision
from tests.streams import array_of, random_events

SIZE = (2048, 2047)


def awkward(count, seed):
    """Runs on both sides of each count's limit, long silences, and neighbours for the masks."""
    rng = np.random.default_rng(seed)

    def runs(values):
        return np.repeat(values, rng.choice([1, 1, 1, 2, 14, 15, 30, 31, 126, 127, 300], count))[:count]

    t = runs(np.cumsum(rng.choice([1, 14, 15, 16, 255, 256, 10**6, 2**33], count)))
    x = np.cumsum(rng.choice([0, 1, 1, 2, 5, 6, 700], count)) % SIZE[0]
    return array_of(t, x, runs(rng.integers(0, SIZE[1], count)), runs(np.arange(count) % 2))


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("interpreted", [True, False])
def test_every_mode_is_exact(mode, interpreted, tmp_path, monkeypatch):
    for loop in ecf._times, ecf._rows, ecf._columns, ecf._polarities:
        monkeypatch.setattr(loop, "_items_left", 10**9 * interpreted)
    for seed, count in enumerate([0, 1, 2, 3, 1000, 5003]):
        metavision.write(tmp_path / "a.hdf5", events := awkward(count, seed), SIZE, mode, 1000)
        stream = evsr.read(tmp_path / "a.hdf5", time_unit="us")
        assert np.array_equal(stream.to_array(), events) and (stream.width, stream.height) == SIZE


def test_a_late_start_decodes_few_chunks(tmp_path, monkeypatch):
    events, calls, decode = random_events(1_000_000, span_us=10**9), [], ecf.decode
    metavision.write(tmp_path / "a.hdf5", events, SIZE, 2)
    monkeypatch.setattr(ecf, "decode", lambda chunk: calls.append(1) or decode(chunk))
    monkeypatch.setattr("evsr.runtime.threads._chosen", 1)
    found = evsr.read(tmp_path / "a.hdf5", start_us=990 * 10**6, time_unit="us").to_array()
    assert np.array_equal(found, events[events["t"] - events["t"][0] >= 990 * 10**6])
    assert len(calls) < 31  # Of 62 chunks.


@pytest.mark.parametrize(
    "damage", [lambda chunk: chunk[:-9], lambda _: metavision.chunk(random_events(7), 1)]
)
def test_a_damaged_chunk_is_an_error_and_salvage_drops_only_it(damage, tmp_path):
    events, path = random_events(3000), tmp_path / "a.hdf5"
    metavision.write(path, events, SIZE, 0, 1000)
    with h5py.File(path, "r+") as file:
        dataset = file["CD/events"].id
        dataset.write_direct_chunk((1000,), damage(dataset.read_direct_chunk((1000,))[1]))
    with pytest.raises(DamageError, match="events 1,000 to 1,999 cannot be read"):
        evsr.read(path).to_array()
    assert np.array_equal(evsr.read(path, salvage=True).to_array(), np.delete(events, slice(1000, 2000)))
