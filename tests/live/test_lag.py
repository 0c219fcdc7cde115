"""`--lag`: what is held back and for how long, the same result from files and pipes, and the refusals."""

import gzip
from threading import Event

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evsr
from evsr.errors import DataError, UsageError
from evsr.events import Events, Tick
from evsr.windows import Padded, slices
from tests import shell
from tests.live.feeds import Running, header_of, piece_of
from tests.streams import array_of, random_events, stream_of

SIZE, LAG_US = (61, 37), 50_000
EVENTS = random_events(6000, SIZE, 400_000, start_us=1234)


def with_strays(late_us):
    array = EVENTS.copy()
    array["t"][100::50] -= late_us
    return array


@pytest.mark.parametrize("format", ["csv", "aedat4"])
def test_a_quiet_input_lets_everything_out_and_changes_no_event(format, tmp_path):
    with Running(format, "convert", "--flip-x", "--crop", "61x37+0+0") as running:
        running.send(header_of(format, SIZE))
        for first, last in (0, 1), (1, 3), (3, len(EVENTS)):
            running.send(piece_of(format, EVENTS[first:last]))
            running.wait_for(last)
    (tmp_path / f"out.{format}").write_bytes(running.output)
    assert np.array_equal(evsr.read(tmp_path / f"out.{format}", flip_x=True).to_array(), EVENTS)


@pytest.mark.parametrize("header", ["", "61 37\n", "# by a camera\nRecorded on 2021-03-04\nt x y p\n"])
def test_text_is_understood_from_its_first_row(header):
    with Running("csv", "convert", "--sensor", "61x37") as running:
        running.send(f"{header}0.001500000 5 7 1\n".encode())
        running.wait_for(1)
    assert running.output == b"t,x@61,y@37,on\n1500,5,7,1\n"


def test_an_iterator_that_waits_lets_everything_out():
    seen = Event()

    def camera():
        yield EVENTS[:10]
        assert seen.wait(60)
        yield EVENTS[10:]

    count = 0
    for chunk in evsr.read(camera(), sensor=SIZE, lag_us=LAG_US):
        if (count := count + len(chunk)) == 10:
            seen.set()
    assert count == len(EVENTS)


@pytest.mark.parametrize("format", ["csv", "aedat4"])
def test_the_bytes_are_the_same_from_a_file_or_a_pipe_in_any_chunks(format, tmp_path):
    data = header_of(format, SIZE) + b"".join(piece_of(format, p) for p in np.split(with_strays(4000), 60))
    (tmp_path / f"in.{format}").write_bytes(data)
    words = "-o", "-", "--to", format, "--lag", "50ms", "--denoise", "20ms"
    expected = shell.evsr("convert", tmp_path / f"in.{format}", *words).stdout
    assert shell.evsr("convert", "-", *words, input=data).stdout == expected
    assert shell.evsr("convert", "-", *words, "--chunk-size", 7, input=data).stdout == expected


@pytest.mark.parametrize("chunk_size", [1, 7, 10_000])
def test_strays_within_the_lag_are_put_in_order_and_later_ones_refused(chunk_size):
    def read(array, **options):
        return evsr.read(array, sensor=SIZE, lag_us=LAG_US, chunk_size=chunk_size, **options).to_array()

    mild, worse = with_strays(5000), with_strays(6000)
    assert np.array_equal(read(mild), mild[np.argsort(mild["t"], kind="stable")])
    with pytest.raises(DataError, match=r"event 100 is [56][\d.]* ms late, and --lag waits 5 ms.*--salvage"):
        read(worse)
    assert np.array_equal(read(worse, salvage=True), worse[worse["t"] == EVENTS["t"]])


def test_ranges_and_shifts_are_as_without_a_lag():
    options = {"sensor": SIZE, "start_us": 100_000, "stop_us": 300_000, "zero_time": True, "chunk_size": 50}
    chunks = list(evsr.read(EVENTS, lag_us=LAG_US, **options).chunks())
    assert np.array_equal(Events.join(chunks).to_array(), evsr.read(EVENTS, **options).to_array())
    promised_us = -np.inf
    for chunk in chunks:
        promised_us = chunk.until_us if isinstance(chunk, Tick) else promised_us
        assert (chunk.t >= promised_us).all()
    assert promised_us > 180_000


def test_ticks_pass_a_filter_that_leaves_nothing():
    off = array_of(np.arange(100) * 1000, 0, 0, 0)
    chunks = evsr.read(off, sensor=SIZE, lag_us=LAG_US, polarity="on", transpose=True).chunks()
    assert 94_000 in [chunk.until_us for chunk in chunks if isinstance(chunk, Tick)]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.integers(-40, 60), max_size=60), st.integers(1, 9), st.integers(0, 6), st.integers(0, 2))
def test_slices_lie_on_the_grid_wherever_the_chunks_are_cut(times, chunk_size, margin, ahead):
    t = np.sort(np.array(times, np.int64))

    def cut(chunk_size):
        parts = slices(stream_of(array_of(t, 0, 0, 0), SIZE, chunk_size), 4, margin, 10, 10 * ahead)
        return [(p.events.t.tolist(), p.first, p.last) for p in parts if isinstance(p, Padded)]

    done = 0
    assert cut(chunk_size) == cut(100)
    for seen, first, last in cut(chunk_size):
        cell, end = seen[first] // 10, done + last - first
        assert last - first <= 4 and seen[last - 1] // 10 == cell
        assert seen == [us for us in t[max(done - margin, 0) : end + margin] if us // 10 <= cell + ahead]
        done = end
    assert done == len(t)


@pytest.mark.parametrize(
    ("words", "data", "cause"),
    [
        (["--drop-hot-pixels"], b"", "--drop-hot-pixels takes two passes"),
        (["--disorder", "sort"], b"", "--disorder sort"),
        (["--disorder", "join"], b"", "--disorder join"),
        (["--to", "evt3"], b"", "evt3 on a pipe"),
        (["--to", "csv.gz"], b"", "csv.gz on a pipe"),
        ([], b"#!AER-DAT2.0\r\n", "aedat2 on a pipe"),
        ([], gzip.compress(b"t,x,y,p\n", mtime=0), "compressed pipe"),
        (["--lag", "10us"], b"", "from 1ms to 10s"),
    ],
)
def test_what_cannot_keep_the_bound_is_refused(words, data, cause):
    result = shell.evsr("convert", "-", "-o", "-", "--lag", "50ms", *words, input=data, status=2)
    assert len(result.lines) == 1 and cause in result.lines[0] and not result.stdout


def test_a_lag_must_be_whole_microseconds():
    with pytest.raises(UsageError, match="whole number"):
        evsr.read(EVENTS, sensor=SIZE, lag_us=0.05)
