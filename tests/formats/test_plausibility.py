"""Times come out right or are refused: wrong units, lost precision, and restarts that look like wraps."""

import h5py
import numpy as np
import pytest

import evsr
from evsr.events import Events
from evsr.formats.plausibility import objection
from tests.formats import layouts
from tests.streams import array_of, random_events

EPOCH_US = 1_589_163_147_000_000


def edge():
    """An edge that crosses a pixel every 4 ms, and fires it three times."""
    rng = np.random.default_rng(0)
    x, y = (np.tile(side.ravel(), 3) for side in np.mgrid[:64, :48])
    t = 4000 * x + rng.integers(0, 8000, len(x))
    return np.sort(array_of(t, x, y, y & 1), order="t")


def columns(events, t):
    return np.column_stack([events["x"], events["y"], events["p"], t])


WRONG = {
    "whole ms": ("ms", lambda t: t // 1000),
    "Unix ms": ("ms", lambda t: (t + EPOCH_US) // 1000),
    "fractional ms": ("ms", lambda t: t / 1000),
    "ns": ("ns", lambda t: t * 1000),
    "finer ns": ("ns", lambda t: t * 1000 + np.arange(len(t)) % 400),
}


@pytest.mark.parametrize("case", WRONG)
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.txt"])
def test_a_wrong_unit_is_refused_and_the_right_one_is_read(tmp_path, case, name):
    events, (unit, stored), path = edge(), WRONG[case], tmp_path / name
    table = columns(events, stored(events["t"]))
    if name == "a.npz":
        np.savez(path, **dict(zip("xypt", table.T, strict=True)))
    else:
        np.save(path, table) if name == "a.npy" else np.savetxt(path, table, "%.15g")
    for chunk_size in 500, 1 << 16:
        with pytest.raises(evsr.DataError, match="--time-unit"):
            evsr.read(path, sensor=(64, 48), chunk_size=chunk_size).to_array()
    assert abs(np.ptp(evsr.read(path, time_unit=unit).to_array()["t"]) - np.ptp(events["t"])) < 1000


@pytest.mark.parametrize("stored", [lambda t: t, lambda t: t / 1e6, lambda t: t + EPOCH_US])
def test_a_usual_unit_needs_no_option(stored):
    for events in edge(), random_events(5000, (346, 260), 10**9), random_events(100_000):
        found = evsr.read(columns(events, stored(events["t"]))).to_array()
        assert np.array_equal(np.diff(found["t"]), np.diff(events["t"]))


def test_real_recordings_are_plausible_whole_or_cut_and_not_in_another_unit(recordings, expected):
    missed = set()
    for name in expected:
        events = Events.join(evsr.read(recordings / name, stop_us=5_000_000))
        for count in 300, 1000, 5000, 20_000, 65_536:
            for start in 0, len(events) // 2:
                assert objection(events[start : start + count]) is None, (name, start, count)
        for t in (events.t - events.t[0]) // 1000, (events.t - events.t[0]) * 1000:
            try:
                evsr.read(np.column_stack([t, *events.columns[1:]])[:200_000], columns="t,x,y,p")
                missed.add(name)
            except evsr.DataError as error:
                assert "--time-unit" in str(error)
    # These are too short to tell, or as fast or slow as another scene would be in the other unit.
    assert len(missed) <= 4, missed


@pytest.mark.parametrize("attribute", ["unit", "units"])
@pytest.mark.parametrize("value", ["ns", np.bytes_("nanoseconds")])
@pytest.mark.parametrize("plain", [True, False])
def test_a_stated_unit_wins(tmp_path, attribute, value, plain):
    events = random_events(50)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if plain:
            file["events"] = columns(events, events["t"] * 1000)
        else:
            file.update({f"events/{name}": events[name] for name in "xyp"} | {"events/t": events["t"] * 1000})
        file["events" if plain else "events/t"].attrs[attribute] = value
    assert np.array_equal(evsr.read(tmp_path / "a.h5").to_array(), events)
    assert evsr.read(tmp_path / "a.h5", time_unit="us").to_array()["t"][0] == events["t"][0] * 1000


@pytest.mark.parametrize(
    "text",
    ["t,x@9,y@9,on\n1.58916E+15,1,2,1\n", "t;x;y;p\n" + "1,58916E+15;1;2;1\n" * 3, "1.58916e+09 3 2 0\n" * 3],
)
def test_times_that_a_spreadsheet_rounded_are_refused(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(evsr.DataError, match="precision of its times was lost"):
        evsr.read(tmp_path / "a.csv")


def test_exponents_with_every_digit_are_read(tmp_path):
    events = random_events(50, start_us=EPOCH_US)
    np.savetxt(tmp_path / "a.txt", columns(events, events["t"]))
    assert np.array_equal(evsr.read(tmp_path / "a.txt").to_array(), events)


@pytest.mark.parametrize(("unit", "per_us"), [(None, 1e-6), ("s", 1e-6), (None, 1), ("ms", 1e-3)])
def test_unix_times_in_float32_are_refused(unit, per_us):
    events = random_events(50, start_us=EPOCH_US)
    with pytest.raises(evsr.DataError, match="precision of its times was lost"):
        evsr.read(columns(events, events["t"] * per_us).astype("f4"), time_unit=unit)


def evt3(times):
    words = [word for t in times for word in (0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, 2, 0x2001)]
    return layouts.raw(["evt 3.0", "geometry 9x9"], "H", words)


def evt2(times):
    words = [word for t in times for word in (layouts.evt2_time(t), layouts.evt2_event(t, 1, 2, 0))]
    return layouts.raw(["evt 2.0", "geometry 9x9"], "I", words)


def dat(times):
    return layouts.dat([(t % 2**32, 1, 2, 0) for t in times])


@pytest.mark.parametrize(("file_of", "take_us"), [(evt3, 10**7), (dat, 2400 * 10**6), (evt2, 17_000 * 10**6)])
def test_two_takes_are_a_restart_and_one_long_take_is_a_wrap(tmp_path, file_of, take_us):
    take, path = np.arange(0, take_us, take_us // 1000), tmp_path / "a"
    for chunk_size in 7, 1 << 16:
        path.write_bytes(file_of([*take.tolist(), *take.tolist()]))
        with pytest.raises(evsr.DataError, match="--disorder join"):
            evsr.read(path, chunk_size=chunk_size).to_array()
        joined = evsr.read(path, disorder="join", chunk_size=chunk_size).to_array()
        assert joined["t"].tolist() == [*take, *(take + take[-1] + 1)]
        sparse = np.arange(0, 3 * take_us, take_us // 80).tolist()
        path.write_bytes(file_of(sparse))
        assert evsr.read(path, chunk_size=chunk_size).to_array()["t"].tolist() == sparse


def test_our_dat_says_whether_a_silence_crosses_a_wrap(tmp_path):
    path = tmp_path / "a.dat"
    events = array_of([2**32 - 10**9, 2**32 + 5], [2, 1], [4, 3], [0, 1])
    evsr.write(events, path)
    data = path.read_bytes()
    for kept in data, data.replace(b"% evsr silent wraps 1\n", b""):  # Version 0.1.0 has no such line.
        path.write_bytes(kept)
        assert np.array_equal(evsr.read(path).to_array(), events)
    evsr.write(events[:1], path)
    path.write_bytes(path.read_bytes() + data[-8:])
    with pytest.raises(evsr.DataError, match="--disorder join"):
        evsr.read(path).to_array()
