from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from evsr.errors import DataError, UsageError
from evsr.metrics.rates import RateDifference, dfrf
from evsr.pictures.rates import Curves, plot_dfrf
from tests.streams import random_events, stream_of

SIZE = (61, 37)
A, B = random_events(9000, span_us=2_000_000), random_events(5000, span_us=2_100_000, seed=1)


def pipe(events, chunk_size):
    chunks = iter(stream_of(events, SIZE, chunk_size))
    return replace(stream_of(events, SIZE), chunks=lambda: chunks, name="_$\\nope{$.h5")


def test_one_pass_gives_the_dfrf_and_the_same_picture_every_time(tmp_path):
    for name, chunk_size in (("a.png", 50), ("b.png", 9000)):
        found = plot_dfrf(pipe(A, chunk_size), pipe(B, chunk_size), tmp_path / name, 500)
        assert found == dfrf(stream_of(A, SIZE), stream_of(B, SIZE))
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
    with Image.open(tmp_path / "a.png") as image:
        assert image.format == "PNG"


@pytest.mark.parametrize("bin_us", [1, 500, 10_000, 10**9])
def test_the_curves_are_the_histograms_and_their_difference_is_the_dfrf(bin_us):
    curves = Curves()
    rates = RateDifference(bin_us, curves.add)
    percent = rates.measure(pipe(A, 100), pipe(B, 70))
    edges, (reference, candidate, difference) = curves.percent_of_mean(rates)
    widths = np.diff(edges)
    assert len(widths) <= 512
    for curve, events in ((reference, A), (candidate, B)):
        t = events["t"][events["t"] <= A["t"][-1]]
        counts = np.histogram(t, A["t"][0] + edges * bin_us - 0.5)[0]
        assert curve == pytest.approx(100 * counts / widths * edges[-1] / len(events))
    assert np.sqrt(np.average(difference**2, weights=widths)) == pytest.approx(percent)


def test_nothing_is_written_for_a_bad_name_or_an_empty_stream(tmp_path):
    with pytest.raises(UsageError, match=r"\.png"):
        plot_dfrf(pipe(A, 100), pipe(B, 100), tmp_path / "a.gif")
    with pytest.raises(DataError, match="no events"):
        plot_dfrf(pipe(A, 100), pipe(B[:0], 100), tmp_path / "a.png")
    assert not list(tmp_path.iterdir())
