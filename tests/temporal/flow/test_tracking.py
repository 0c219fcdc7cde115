import numpy as np
import pytest

from evsr.events import Events
from evsr.temporal.flow.tracking import tracked_blocks
from evsr.temporal.settings import Settings
from tests.streams import array_of, stream_of
from tests.temporal.scenes import SIZE, VELOCITY, mixed, texture


def test_windows_hold_every_event_once_with_its_motion_and_hot_pixels():
    events = mixed(texture(), array_of(np.arange(0, 100_000, 20), 40, 30, 1))
    settings = Settings(2, "global", "hawkes", 25_000, None, 2, False, 0)
    blocks = tracked_blocks(stream_of(events, SIZE, 999), settings)
    windows = [block.window(k) for block in blocks for k in range(len(block.flows))]
    assert np.array_equal(Events.join(window.events for window in windows).to_array(), events)
    for given, hot, flow in windows:
        assert flow.start_us <= given.t[0] and given.t[-1] < flow.stop_us
        assert np.array_equal(hot, (given.x == 40) & (given.y == 30))
        assert flow.whole * 1e6 == pytest.approx(complex(*VELOCITY), rel=0.05)
