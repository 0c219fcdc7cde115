"""Vector files, numbered frames and the zoom."""

import base64
import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import evsr
from evsr.pictures import style
from evsr.pictures.timeline import Timeline
from tests.streams import array_of, random_events, stream_of

SIZE = (64, 48)
SVG = "{http://www.w3.org/2000/svg}"


def lit(image):
    return (np.asarray(image.convert("RGB")) == style.ON).all(axis=2)


def dot():
    return stream_of(array_of([5], 21, 13, 1), SIZE)


def test_an_svg_holds_the_label_as_text_and_the_sensors_own_pixels(tmp_path):
    evsr.render(dot(), tmp_path / "a.svg", labels=["<b> & $x$"], zoom=(20, 10, 8, 6))
    root = ElementTree.parse(tmp_path / "a.svg")
    assert "<b> & $x$" in [text.text for text in root.iter(f"{SVG}text")]
    links = [image.get("{http://www.w3.org/1999/xlink}href") for image in root.iter(f"{SVG}image")]
    whole, detail = (Image.open(io.BytesIO(base64.b64decode(link.partition(",")[2]))) for link in links[:2])
    assert (whole.size, detail.size) == (SIZE, (8, 6))
    assert np.argwhere(lit(detail)).tolist() == [[3, 1]]


@pytest.mark.parametrize("name", ["a.pdf", "a.svg"])
@pytest.mark.parametrize("view", ["frames", "xyt"])
def test_vector_files_are_the_same_bytes_each_time(tmp_path, name, view):
    contents = []
    for _ in range(2):
        evsr.render(stream_of(random_events(300, SIZE), SIZE), tmp_path / name, view=view)
        contents.append((tmp_path / name).read_bytes())
    assert contents[0] == contents[1] and not re.search(rb"CreationDate|dc:date|/Type3", contents[0])
    assert contents[0].startswith(b"%PDF" if name == "a.pdf" else b"<?xml")


def test_the_zoom_shows_the_same_region_of_each_recording(tmp_path):
    fine = stream_of(array_of([5] * 4, [42, 43, 42, 43], [26, 26, 27, 27], 1), (128, 96))
    evsr.render([dot(), fine], tmp_path / "a.png", zoom=(20, 10, 8, 6))
    with Image.open(tmp_path / "a.png") as image:
        left, right = (half.sum() for half in np.array_split(lit(image)[image.height // 2 : -40], 2, axis=1))
    assert left == right == (512 // 8) ** 2
    with pytest.raises(evsr.UsageError, match="outside"):
        evsr.render(dot(), tmp_path / "a.png", zoom=(60, 0, 8, 6))


@pytest.mark.parametrize(("absolute_time", "expected"), [(False, [1, 0, 1]), (True, [1, 1, 1])])
def test_numbered_frames_are_the_windows_of_the_grid(tmp_path, caplog, absolute_time, expected):
    stream = replace(
        stream_of(array_of([1090, 1110, 1295], [1, 5, 9], 9, 1), SIZE), absolute_time=absolute_time
    )
    (tmp_path / "f03.png").touch()
    evsr.render(stream, tmp_path / "f%02d.png", window_us=100)
    assert [lit(Image.open(tmp_path / f"f0{n}.png"))[:-40].any() for n in range(3)] == expected
    assert "f03.png and any later" in caplog.text
    timeline = Timeline([stream], ["a"])
    assert timeline.caption(timeline.every_window(100)[0], 100) == (
        "1.00 to 1.10 ms" if absolute_time else "0 to 100 µs"
    )
