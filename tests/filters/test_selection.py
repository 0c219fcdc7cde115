import numpy as np
import pytest

from evsr.errors import UsageError
from evsr.filters.selection import crop, keep_polarity
from tests.streams import random_events, stream_of

EVENTS = random_events(3000)


@pytest.mark.parametrize("chunk_size", [1, 7, 5000])
@pytest.mark.parametrize("region", [(10, 5, 20, 8), (0, 0, 61, 37), (60, 36, 1, 1)])
def test_the_crop_becomes_the_sensor(region, chunk_size):
    left, top, width, height = region
    cropped = crop(stream_of(EVENTS, (61, 37), chunk_size), *region)
    moved = [(t, x - left, y - top, p) for t, x, y, p in EVENTS.tolist()]
    assert cropped.to_array().tolist() == [e for e in moved if 0 <= e[1] < width and 0 <= e[2] < height]
    assert (cropped.width, cropped.height) == (width, height)


@pytest.mark.parametrize(
    "region", [(-1, 0, 5, 5), (0, 0, 0, 5), (57, 0, 5, 5), (0, 33, 5, 5), (0.5, 0, 5, 5), (0, np.nan, 5, 5)]
)
def test_a_bad_crop_is_refused_at_once(region):
    with pytest.raises(UsageError):
        crop(stream_of(EVENTS, (61, 37)), *region)


@pytest.mark.parametrize("on", [True, False])
def test_one_polarity_is_kept(on):
    kept = keep_polarity(stream_of(EVENTS, (61, 37), 100), on).to_array()
    assert kept.tolist() == [event for event in EVENTS.tolist() if event[3] == on]


def test_the_word_off_is_not_taken_for_true():
    with pytest.raises(UsageError):
        keep_polarity(stream_of(EVENTS, (61, 37)), "off")


def test_each_filter_reports_once_however_many_passes_are_made(caplog):
    stream = keep_polarity(crop(stream_of(EVENTS, (61, 37), 100), 0, 0, 30, 37), True)
    next(iter(stream))
    stream.to_array()
    stream.to_array()
    inside = EVENTS[EVENTS["x"] < 30]
    outside, off = 3000 - len(inside), int((inside["p"] == 0).sum())
    assert stream.report == {"removed_events": {"crop": outside, "polarity": off}}
    assert caplog.messages == [
        f"events: removed {outside:,} of 3,000 events outside the crop 30x37+0+0",
        f"events: removed {off:,} of {len(inside):,} events of OFF polarity",
    ]
    assert [step["step"] for step in stream.steps] == ["crop", "polarity"]
