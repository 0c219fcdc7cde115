"""The methods under a lag: the bound in recording time, one result from any source, and the quality."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

import evsr
from evsr.errors import UsageError, collect_notices
from evsr.events import Events, Lag, Stream, Tick
from tests import shell
from tests.live.feeds import Running, header_of, piece_of
from tests.streams import array_of, random_events

SIZE, LAG_US = (128, 128), 50_000
METHODS = {
    "finer": evsr.upscale_spatial,
    "restoring": partial(evsr.upscale_spatial, gain=1),
    "copy": partial(evsr.upscale_spatial, method="copy"),
    "downscale": evsr.downscale,
    "denser": partial(evsr.upsample_temporal, rate=3),
    "denser in fixed windows": partial(evsr.upsample_temporal, window_us=30_000, motion="global"),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


@cache
def scene():
    """The sample, broken by silences that are shorter and longer than each stage's wait."""
    array = evsr.read(shell.SAMPLES / "shapes.aedat4", zero_time=True).to_array()[:24_000]
    for at, gap_us in enumerate([8000, 17_000, 26_000, 33_000, 44_000, 3_000_000], 1):
        array["t"][at * 3000 :] += gap_us
    return array


def read(source, **options):
    return evsr.read(source, sensor=SIZE, lag_us=LAG_US, **options)


def ticked(*chunks):
    return Stream(*SIZE, lambda: chunks, lag=Lag(LAG_US))


def events_of(array):
    return Events(*(array[name] for name in "txyp"))


@every_method
def test_no_event_is_held_for_longer_than_the_lag(method):
    stream, arrived, known_us = read(scene(), chunk_size=20), [], []
    lag = stream.lag

    def watched():
        for chunk in stream.chunks():
            arrived.append(chunk.until_us if isinstance(chunk, Tick) else chunk.t[-1])
            yield chunk

    for chunk in method(replace(stream, chunks=watched)):
        # What was known just before the chunk that released it must not yet have made it overdue.
        known_us.append(max(arrived[:-1], default=0) + lag.late_us - chunk.t[0])
    assert len(known_us) > 10 and max(known_us) <= LAG_US


@every_method
def test_the_result_does_not_depend_on_chunks_or_on_a_pause_in_a_silence(method):
    expected = method(read(scene())).to_array()
    assert (np.diff(expected["t"]) >= 0).all()
    for chunk_size in 13, 1000:
        assert np.array_equal(method(read(scene(), chunk_size=chunk_size)).to_array(), expected)
    events = events_of(scene())
    with collect_notices() as lines:
        assert np.array_equal(method(ticked(events[:18_000], Tick(), events[18_000:])).to_array(), expected)
    assert not [line for line in lines if "paused" in line]


def test_a_pause_in_mid_scene_is_reported_and_loses_nothing():
    events = events_of(scene())
    with collect_notices() as lines:
        result = evsr.upsample_temporal(ticked(events[:4321], Tick(), events[4321:])).to_array()
    assert sum("paused while its clock did not" in line for line in lines) == 1
    assert (np.diff(result["t"]) >= 0).all() and set(scene().tolist()) <= set(result.tolist())


@pytest.mark.parametrize(
    ("name", "baseline"), [("finer", METHODS["copy"]), ("denser", lambda stream: stream)]
)
def test_a_lag_keeps_the_count_and_comes_closer_than_repetition(name, baseline):
    plain = evsr.read(scene(), sensor=SIZE)
    whole, live, repeated = (
        np.asarray(evsr.count_map(stream, window_us=40_000))[:12].ravel().astype(float)
        for stream in (METHODS[name](plain), METHODS[name](read(scene())), baseline(plain))
    )
    assert live.sum() == pytest.approx(whole.sum(), rel=0.03)
    _, with_lag, without_method = 1 - np.corrcoef([whole, live, repeated])[0]
    assert with_lag < without_method


def test_the_motion_of_an_edge_is_found():
    x, y = np.divmod(np.arange(128 * 128), 128)
    tilted = array_of(2000 * x + 2000 * np.abs(y % 16 - 8), x, y, 1)
    rows = []
    dense = evsr.upsample_temporal(read(np.sort(tilted, order="t")), motion="global", on_motion=rows.append)
    dense.to_array()
    assert np.median(np.concatenate(rows[len(rows) // 2 :])["vx"]) == pytest.approx(500, rel=0.1)


@every_method
@pytest.mark.parametrize("span_us", [1, 10**7])
@pytest.mark.parametrize("count", [0, 1, 200])
def test_bursts_and_lone_events_stay_in_order(method, count, span_us):
    array = random_events(count, SIZE, span_us, start_us=-5000)
    result = method(read(array, time_unit="us")).to_array()
    assert len(result) >= count and (np.diff(result["t"]) >= 0).all()


def test_a_burst_on_one_timestamp_is_let_go_before_it_ends():
    given = []

    def endless():
        while len(given) < 40:
            given.append(None)
            yield events_of(random_events(1 << 15, SIZE, 1, seed=len(given)))

    next(iter(evsr.upscale_spatial(Stream(*SIZE, endless, lag=Lag(LAG_US)))))
    assert len(given) < 40


@pytest.mark.parametrize(("command", "format"), [("upscale-spatial", "aedat4"), ("upsample-temporal", "csv")])
def test_a_quiet_pipe_gives_all_that_a_file_does(command, format, tmp_path):
    header, array = header_of(format, SIZE), scene()[17_000:19_000]
    pieces = [piece_of(format, part) for part in np.split(array, 2)]
    (tmp_path / f"a.{format}").write_bytes(header + b"".join(pieces))
    words = command, tmp_path / f"a.{format}", "--lag", "50ms", "--to", format, "-o"
    shell.evsr(*words, tmp_path / f"b.{format}")
    t = evsr.read(tmp_path / f"b.{format}").to_array()["t"]
    with Running(format, command) as running:
        running.send(header + pieces[0])
        running.wait_for(np.count_nonzero(t < array["t"][1000]))
        running.send(pieces[1])
        running.wait_for(len(t))
    assert running.output == shell.evsr(*words, "-").stdout


@pytest.mark.parametrize(
    "words", [["upscale-spatial", "--method", "ssr"], ["upsample-temporal", "--process", "hawkes"]]
)
def test_the_papers_methods_are_refused(words):
    result = shell.evsr(*words, "-", "-o", "-", "--lag", "50ms", input=b"", status=2)
    assert f"{words[1]} {words[2]} cannot keep a --lag" in result.lines[0]


def test_two_learned_methods_cannot_share_a_lag():
    with pytest.raises(UsageError, match="one learned method"):
        evsr.upsample_temporal(evsr.upscale_spatial(read(scene())))
