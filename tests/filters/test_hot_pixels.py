from dataclasses import replace

import numpy as np
import pytest

from evsr.filters.hot_pixels import drop_hot_pixels
from evsr.metrics.summary import summarise
from evsr.training.scenes import moving_edge, moving_texture, rotating_disc
from evsr.training.simulator import TYPICAL, record
from tests.streams import random_events, stream_of


@pytest.mark.parametrize("chunk_size", [3, 5000])
def test_one_mask_serves_the_whole_recording(chunk_size, caplog):
    events = random_events(4000)
    events["x"][-200:], events["y"][-200:] = 5, 6  # Hot only at the very end.
    events["x"][0], events["y"][0] = 5, 6
    at_hot = (events["x"] == 5) & (events["y"] == 6)
    stream = stream_of(events, (61, 37), chunk_size)
    cleaned = drop_hot_pixels(stream)
    assert np.array_equal(cleaned.to_array(), events[~at_hot])
    assert cleaned.report["removed_events"]["drop_hot_pixels"] == summarise(stream)["hot_pixel_events"]
    assert caplog.messages == [f"events: removed {at_hot.sum()} of 4,000 events at 1 hot pixel"]


def test_a_pipe_is_cleaned_like_a_file():
    events = random_events(4000)
    events["x"][::20], events["y"][::20] = 5, 6
    chunks = iter(stream_of(events, (61, 37), 500))
    pipe = replace(stream_of(events, (61, 37)), chunks=lambda: chunks, once=True)
    assert np.array_equal(drop_hot_pixels(pipe).to_array(), events[(events["x"] != 5) | (events["y"] != 6)])


def test_the_mask_is_found_once():
    passes = []
    stream = stream_of(random_events(100), (61, 37))
    cleaned = drop_hot_pixels(replace(stream, chunks=lambda: passes.append(1) or stream))
    assert not passes
    cleaned.to_array()
    cleaned.to_array()
    assert len(passes) == 3


@pytest.mark.parametrize(
    "scene",
    [
        moving_texture((48, 48), (300, 0)),
        rotating_disc((48, 48), 4),
        moving_edge((48, 48), (2, 0), (24, 0), 8),
    ],
    ids=["texture", "disc", "creeping edge"],
)
def test_a_scene_without_hot_pixels_loses_nothing(scene):
    stream = record(scene, 400_000, TYPICAL)
    events = stream.to_array()
    assert np.unique(events[["x", "y"]], return_counts=True)[1].max() >= 30
    assert np.array_equal(drop_hot_pixels(stream).to_array(), events)
