"""The decisions that all tables share, made here on arrays in memory."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

import evsr
from evsr.errors import DataError, NotARecordingError, UsageError
from tests.streams import random_events

SIZE = (61, 37)
EVENTS = random_events(500, SIZE, span_us=3_000_000)
EPOCH_US = 1_589_163_147_368_868


def read(array, **options):
    return evsr.read(array, **{"sensor": SIZE, **options}).to_array()


def table(order="txyp", dtype=np.float64, **changed):
    return np.stack([changed.get(name, EVENTS[name]) for name in order], axis=1).astype(dtype)


def named(**columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


@pytest.mark.parametrize("order", ["".join(o) for o in permutations("txyp") if o.index("x") < o.index("y")])
@pytest.mark.parametrize("scale", [1, 1e-6])
def test_values_decide_the_order_and_unit(order, scale):
    assert np.array_equal(read(table(order, t=EVENTS["t"] * scale)), EVENTS)


def test_what_the_values_decided_is_reported_once(caplog):
    stream = evsr.read(table("xytp", t=EVENTS["t"] / 1e6), sensor=SIZE)
    stream.to_array(), stream.to_array()
    assert caplog.messages == [
        "array: going by the values, took the columns as x,y,t,p (--columns) "
        "and times as seconds (--time-unit)"
    ]


def test_a_structured_integer_t_is_microseconds_without_comment(caplog):
    late = EVENTS.copy()
    late["t"] += 10**18
    assert np.array_equal(read(late), late)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "per_us"), [("t_ns", 1000), ("Time (ms)", 1e-3), ("timestamp[µs]", 1.0), ("seconds", 1e-6)]
)
def test_names_decide_the_columns_and_unit(name, per_us):
    array = named(
        Polarity=EVENTS["p"],
        y_pos=EVENTS["y"],
        x_rectified=EVENTS["y"],
        event_x=EVENTS["x"],
        **{name: EVENTS["t"] * per_us},
    )
    assert np.array_equal(read(array), EVENTS)


@pytest.mark.parametrize("per_us", [1e-6, 1e-3, 1.0, 1000])
def test_epoch_times_keep_every_microsecond(per_us):
    t = EVENTS["t"] + EPOCH_US
    stored = t * per_us if per_us >= 1 else t / round(1 / per_us)
    assert np.array_equal(read(table(t=stored, dtype=stored.dtype))["t"], t)


def test_seconds_are_rounded_as_exact_arithmetic_rounds_them():
    seconds = np.sort(np.append(np.random.default_rng(0).uniform(-5, 5, 499), 0.04499999))
    assert read(table(t=seconds))["t"].tolist() == [round(Fraction(s) * 10**6) for s in seconds]


def test_nanoseconds_round_to_the_nearest_and_ties_to_even():
    ns = np.arange(-250, 250) * 250
    found = read(table(t=ns, dtype=np.int64), time_unit="ns", columns="txyp")
    assert found["t"].tolist() == [round(Fraction(int(value), 1000)) for value in ns]


@pytest.mark.parametrize("dtype", ["i1", "u1", ">u2", "u4", "u8", "f2", "f4"])
def test_minus_one_is_off_however_it_is_stored(dtype):
    p = (EVENTS["p"].astype(np.int64) * 2 - 1).astype(dtype)
    assert np.array_equal(read(named(t=EVENTS["t"], x=EVENTS["x"], y=EVENTS["y"], p=p)), EVENTS)


def test_0_and_255_are_not_read_as_all_off():
    with pytest.raises(DataError, match=r"p is (0|255), not 1 for ON"):
        read(named(t=EVENTS["t"], x=EVENTS["x"], y=EVENTS["y"], p=EVENTS["p"] * 255))


@pytest.mark.parametrize(
    ("role", "value"),
    [
        ("t", np.nan),
        ("t", np.inf),
        ("t", 1e19),
        ("t", 1.5),
        ("x", -1),
        ("x", 2.5),
        ("x", 65_539),
        ("y", np.nan),
        ("p", 2),
        ("p", 255),
        ("p", 0.5),
    ],
)
def test_a_bad_value_is_named_or_dropped_and_counted(role, value, caplog):
    array = table()
    array[321, "txyp".index(role)] = value
    with pytest.raises(DataError, match=rf"^array: row 321: {role} is .*--salvage"):
        read(array)
    assert np.array_equal(read(array, salvage=True), np.delete(EVENTS, 321))
    assert "array: dropped 1 bad rows" in caplog.messages


@pytest.mark.filterwarnings("error")
def test_a_long_double_too_large_for_a_float_is_a_bad_value_and_no_warning():
    array = table(dtype=np.longdouble)
    array[7, 1] = np.finfo(np.longdouble).max
    assert np.array_equal(read(array, salvage=True), np.delete(EVENTS, 7))


def test_a_fraction_past_the_sample_is_not_rounded_away():
    array = np.zeros((300_000, 4))
    array[-1, 0] = 0.001
    with pytest.raises(DataError, match=r"row 299,999: t is 0\.001.*--time-unit"):
        read(array, columns="txyp")


def test_two_readings_of_the_columns_are_an_error_that_the_option_settles():
    array = np.array([[1, 5, 10, 1], [2, 3, 20, 0], [3, 4, 30, 1]])
    with pytest.raises(DataError, match="could be t,x,y,p or x,y,t,p; say which with --columns"):
        read(array)
    assert read(array, columns="x,y,t,p").tolist() == [(10, 1, 5, 1), (20, 2, 3, 0), (30, 3, 4, 1)]


@pytest.mark.parametrize("t", [np.repeat([1.0, 2.0], 250), EVENTS["t"] + 0.25])
def test_two_readings_of_the_unit_are_an_error_that_the_option_settles(t):
    with pytest.raises(DataError, match="--time-unit"):
        read(table(t=t), columns="txyp")
    assert np.array_equal(read(table(t=t), columns="txyp", time_unit="ms")["t"], t * 1000)


def test_late_rows_do_not_change_the_reading():
    events = random_events(500, SIZE, span_us=30_000)
    events["t"][50::50] -= 200
    array = np.stack([events[name] for name in "xytp"], axis=1)
    assert np.array_equal(read(array, sensor=None), events[np.argsort(events["t"], kind="stable")])


def test_columns_can_be_skipped_or_picked_by_name():
    wide = np.column_stack([np.arange(500), table("yxtp")])
    with pytest.raises(DataError, match="--columns"):
        read(wide)
    assert np.array_equal(read(wide, columns="_,y,x,t,p"), EVENTS)
    odd = named(d=EVENTS["p"], c=EVENTS["y"], b=EVENTS["x"], a=EVENTS["t"])
    assert np.array_equal(read(odd, columns="t=a,x=b,y=c,p=d"), EVENTS)
    with pytest.raises(DataError, match="no column 'e'"):
        read(odd, columns="t=a,x=b,y=c,p=e")


@pytest.mark.parametrize("columns", ["", "t,x,y", "t,x,x,p", "t,x,y,p,q", "t=a,x,y,p"])
def test_wrong_columns_are_a_usage_error(columns):
    with pytest.raises(UsageError, match="--columns must name"):
        read(table(), columns=columns)


@pytest.mark.parametrize(
    "array", [np.arange(10), np.ones((5, 5, 4)), np.random.default_rng(0).random((50, 4))]
)
def test_other_arrays_are_not_recordings(array):
    with pytest.raises(NotARecordingError, match=r"^array: "):
        read(array)
