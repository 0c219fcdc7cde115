import subprocess
import sys
import tracemalloc
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from evsr.errors import DataError, UsageError
from evsr.events import Events, Stream
from evsr.pictures.render import render
from evsr.pictures.style import OFF, ON
from tests.streams import array_of, random_events, stream_of

EPOCH_US = 1_700_000_000_000_000


def pixels_of(path):
    with Image.open(path) as image:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


def where(picture, colour):
    """Rows and columns of a colour, above the legend."""
    return np.nonzero((picture[:-30] == colour).all(axis=2))


def sweep(scale=1, start_us=EPOCH_US, chunk_size=1 << 16):
    """An ON bar that crosses the top half of a 16x16 view at 1 pixel a millisecond, above an OFF one."""
    x, y = np.divmod(np.arange((16 * scale) ** 2), 16 * scale)
    events = array_of(start_us + 1000 * (x // scale), x, y, y < 8 * scale)
    return stream_of(events, (16 * scale, 16 * scale), chunk_size)


def unreadable():
    def fail():
        raise DataError("broken")

    return Stream(8, 8, fail)


def test_each_frame_shows_its_window_the_right_way_up(tmp_path):
    render(sweep(), tmp_path / "a.gif", window_us=1000, fps=20)
    frames = pixels_of(tmp_path / "a.gif")
    lefts = [where(frame, ON)[1].min() for frame in frames]
    assert np.array_equal(np.diff(lefts), [32] * 15)
    assert where(frames[0], ON)[0].max() + 1 == where(frames[0], OFF)[0].min()
    with Image.open(tmp_path / "a.gif") as image:
        assert (image.info["duration"], image.info["loop"]) == (50, 0)


@pytest.mark.parametrize("start_us", [EPOCH_US, -4000], ids=["one clock", "two clocks"])
def test_recordings_stand_side_by_side_at_the_same_size_and_time(tmp_path, caplog, start_us):
    render([sweep(), sweep(4, start_us)], tmp_path / "a.png", window_us=2000)
    (picture,) = pixels_of(tmp_path / "a.png")
    lit = (picture[:-30, 6:-6] == ON).all(axis=2)
    left, right = np.hsplit(lit, 2)
    assert left.sum() == 2 * 32 * 256
    assert np.array_equal(left, right)
    assert ("share no moment" in caplog.text) == (start_us != EPOCH_US)


def test_a_recording_that_starts_later_is_drawn_later(tmp_path):
    render([sweep(), sweep(start_us=EPOCH_US + 3000)], tmp_path / "a.gif", window_us=1000)
    frames = pixels_of(tmp_path / "a.gif")
    shown = [[(half[:-30] == ON).all(axis=2).any() for half in np.hsplit(frame, 2)] for frame in frames]
    assert shown == [[True, False]] * 3 + [[True, True]] * 13 + [[False, True]] * 3


def test_hot_pixels_do_not_wash_out_the_scene(tmp_path):
    scene = sweep().to_array()
    hot = array_of(EPOCH_US + np.arange(60_000) // 4, np.arange(60_000) % 2, 15, 0)
    both = np.sort(np.concatenate([scene, hot]), order="t")
    for name, events in (("clean.png", scene), ("hot.png", both)):
        render(stream_of(events, (16, 16)), tmp_path / name)
    clean, spoilt = (where(pixels_of(tmp_path / name)[0], ON) for name in ("clean.png", "hot.png"))
    assert len(spoilt[0]) == len(clean[0]) > 0


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.mp4", "xyt.png"])
def test_the_bytes_depend_on_neither_the_chunks_nor_a_pipe(tmp_path, name):
    view = "xyt" if "xyt" in name else "frames"
    render(sweep(), tmp_path / name, view=view)
    first = (tmp_path / name).read_bytes()
    chunks = iter(sweep(chunk_size=3))
    render(replace(sweep(), chunks=lambda: chunks, once=True), tmp_path / name, view=view)
    assert (tmp_path / name).read_bytes() == first


def test_an_mp4_decodes_to_the_frames_and_colours(tmp_path):
    path = tmp_path / "-odd: namé.MP4"
    render(sweep(), path, window_us=1000, fps=10)
    header, *frames = imageio_ffmpeg.read_frames(str(path))
    assert (len(frames), header["fps"]) == (16, 10)
    picture = np.frombuffer(frames[5], np.uint8).reshape(*header["size"][::-1], 3)
    assert picture[150, 12 + 5 * 32 + 16] == pytest.approx(ON, abs=8)


def test_the_scatter_view_turns_and_takes_labels_as_text(tmp_path):
    render(sweep(), tmp_path / "a.gif", view="xyt", labels=["$\\nope{$ 名\n\udcff"])
    frames = pixels_of(tmp_path / "a.gif")
    assert len(frames) == 40
    assert not np.array_equal(frames[0], frames[10])
    assert len(where(frames[0], ON)[0]) > 128 < len(where(frames[0], OFF)[0])


@pytest.mark.parametrize("name", ["a.png", "a.gif", "xyt.png"])
@pytest.mark.parametrize(("count", "size"), [(0, (1, 1)), (1, (1, 1)), (50, (32767, 1)), (50, (3, 5000))])
def test_any_recording_can_be_drawn(tmp_path, name, count, size):
    stream = stream_of(random_events(count, size, 10), size)
    render(stream, tmp_path / name, view="xyt" if "xyt" in name else "frames", labels=["long\0" * 999])
    assert max(pixels_of(tmp_path / name)[0].shape) < 2000


def test_a_lone_event_on_a_huge_sensor_stays_visible(tmp_path):
    render(stream_of(array_of([0], 2501, 1001, 1), (5120, 2880)), tmp_path / "a.png")
    assert len(where(pixels_of(tmp_path / "a.png")[0], ON)[0]) == 1


def test_an_animation_holds_neither_the_events_nor_the_frames(tmp_path):
    chunk = Events(*(random_events(20_000, (128, 128), 10_000)[name] for name in "txyp"))
    stream = Stream(128, 128, lambda: (Events(chunk.t + 10_000 * i, *chunk.columns[1:]) for i in range(150)))
    tracemalloc.start()
    render(stream, tmp_path / "a.gif", window_us=10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000_000  # The times alone take 24 MB.


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jpg", {}),
        ("-", {}),
        ("a.png", {"view": "side"}),
        ("a.png", {"window_us": 0}),
        ("a.png", {"window_us": float("nan")}),
        ("a.png", {"labels": ["one", "two"]}),
        ("a.gif", {"fps": 60}),
        ("a.mp4", {"fps": float("nan")}),
    ],
)
def test_bad_options_are_refused_before_reading(tmp_path, name, options):
    with pytest.raises(UsageError):
        render(unreadable(), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_an_endless_animation_is_refused(tmp_path):
    with pytest.raises(UsageError, match="3,600,001 frames"):
        render(stream_of(array_of([0, 3_600_000_000], 0, 0, 1), (4, 4)), tmp_path / "a.mp4", window_us=1000)


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
def test_a_failure_among_the_frames_leaves_the_old_picture(tmp_path, name):
    passes = []

    def chunks():
        passes.append(None)
        for index, chunk in enumerate(sweep(chunk_size=16)):
            if len(passes) == 3 and index == 8:
                raise DataError("broken")
            yield chunk

    (tmp_path / name).write_text("old")
    with pytest.raises(DataError, match="broken"):
        render(Stream(16, 16, chunks), tmp_path / name, window_us=1000)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.mp4"])
def test_a_full_disk_is_an_error(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises((DataError, OSError), match="space"):
        render(sweep(), tmp_path / name)


def test_measuring_and_cleaning_load_no_plotting_library_or_compiler():
    code = (
        "import sys, evsr.pictures, evsr.metrics.rates, evsr.metrics.summary, evsr.filters.hot_pixels,"
        "evsr.filters.selection; print({'matplotlib', 'PIL', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
