"""Prophesee RAW and DAT, against the vendor's layouts and faery."""

import numpy as np
import pytest

import evsr
from evsr.events import Events
from evsr.formats.base import ReadOptions
from evsr.formats.codecs.prophesee import evt2, evt3
from evsr.formats.opening import open_recording
from tests.formats.layouts import dat, evt2_event, evt2_time, raw
from tests.formats.reads import read_in_any_chunks, read_with_faery, write_with_faery
from tests.streams import array_of, random_events, stream_of

EVT2, EVT3 = ["evt 2.0", "geometry 640x480"], ["format EVT3;height=720;width=1280", "end"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.raw"


def scanned_rows(size, density, seed=0):
    """Events as a sensor scans them out, which suits masks: by time, row, polarity and column."""
    t, y, p, x = np.nonzero(np.random.default_rng(seed).random((3, size[1], 2, size[0])) < density)
    return array_of(t * 3000, x, y, p)


def test_evt2_words_make_events_across_a_wrap(path):
    rows = [(2**34 - 3, 639, 2, 1), (2**34 + 70, 1, 479, 0)]
    words = [evt2_time(rows[0][0]), evt2_event(*rows[0]), 0xA000_0001, 0xE000_0000, 0xF000_0005]
    words += [evt2_time(2**34), evt2_time(rows[1][0]), evt2_event(*rows[1])]
    assert read_in_any_chunks(path, raw(EVT2, "I", words)) == (rows, (640, 480))


@pytest.mark.parametrize(
    ("lines", "legacy"),
    [
        (["format EVT21;height=320;width=320"], False),
        (["format EVT21;endianness=legacy;height=320;width=320"], True),
        (["endianness legacy", "format EVT21;height=320;width=320"], True),
        (["endianness little", "evt 2.1", "geometry 320x320", "system_ID 49"], False),
        (["evt 2.1", "geometry 320x320", "system_ID 49"], True),
    ],
)
def test_evt21_masks_spread_along_the_row_in_either_word_order(path, lines, legacy):
    halves = [(evt2_time(1000), 0), (evt2_event(1000, 64, 5, 1), 0x8000_0005), (0xA000_0000, 0xFFFF)]
    halves += [(evt2_event(1001, 0, 6, 0), 0), (evt2_event(1002, 288, 319, 0), 2)]
    words = [mask << 32 | head if legacy else head << 32 | mask for head, mask in halves]
    rows = [(1000, 64, 5, 1), (1000, 66, 5, 1), (1000, 95, 5, 1), (1002, 289, 319, 0)]
    assert read_in_any_chunks(path, raw(lines, "Q", words)) == (rows, (320, 320))


def test_evt3_state_carries_from_word_to_word(path):
    words = [0x8FFF, 0x6005, 0x0807, 0x2803]  # Bit 11 of a row marks a second camera, not a place.
    words += [0x8FFF, 0x3820, 0x4801, 0x2001, 0x4002, 0x5F80, 0x4001]  # A mask of 8 ignores bits above.
    words += [0xE014, 0xF00D, 0x7000, 0x8000, 0x2004, 0x6009, 0x02CF, 0x24FF]
    t = 0xFFF005
    rows = [(t, 3, 7, 1), (t, 32, 7, 1), (t, 43, 7, 1), (t, 1, 7, 0), (t, 45, 7, 1), (t, 63, 7, 1)]
    rows += [(t, 64, 7, 1), (2**24, 4, 7, 0), (2**24 + 9, 1279, 719, 0)]
    assert read_in_any_chunks(path, raw(EVT3, "H", words)) == (rows, (1280, 720))


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (
            raw(EVT2, "I", [evt2_event(0, 1, 1, 1), evt2_time(64), 0xA000_0001, evt2_event(64, 2, 3, 1)]),
            "1 events before the first timestamp",
        ),
        (
            raw(EVT3, "H", [0x0001, 0x2001, 0x8000, 0x6040, 0x4003, 0xA001, 0x1003, 0x2009, 0x0003, 0x2802]),
            "3 events with no time, row or column",
        ),
    ],
)
def test_triggers_and_events_with_no_place_are_left_out_and_counted(path, caplog, data, said):
    assert read_in_any_chunks(path, data)[0] == [(64, 2, 3, 1)]
    caplog.clear()
    evsr.write(evsr.read(path), path.with_name("b.raw"))
    (line,) = caplog.messages
    assert "1 triggers" in line and said in line


def test_a_first_word_that_looks_like_a_comment_is_data(path):
    data = raw(["evt 3.0", "geometry 64x48"], "H", [0x8025, 0x600A, 0x0001, 0x2002])
    assert read_in_any_chunks(path, data)[0] == [(0x2500A, 2, 1, 0)]


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("system_ID 21", (640, 480)),
        ("system_ID 48", (1280, 720)),
        ("sensor_generation 4.1", (1280, 720)),
        ("sensor_generation 320.0", (320, 320)),
        ("plugin_name hal_plugin_gen31_fx3", (640, 480)),
        ("serial_number 1", (3, 4)),
    ],
)
def test_an_old_header_gives_the_size_by_its_camera(path, line, size):
    data = raw([line, "evt 2.0"], "I", [evt2_time(0), evt2_event(0, 2, 3, 1)])
    assert read_in_any_chunks(path, data)[1] == size


def test_an_encoding_is_never_guessed(path):
    words = [evt2_time(0), evt2_event(5, 2, 3, 1)]
    with pytest.raises(evsr.DataError, match="EVT4"):
        read_in_any_chunks(path, raw(["format EVT4;height=720;width=1280"], "I", words))
    with pytest.raises(evsr.DataError, match="--from"):
        read_in_any_chunks(path, raw([], "I", words))
    assert read_in_any_chunks(path, raw([], "I", words), format="evt2", sensor=(9, 9))[0] == [(5, 2, 3, 1)]


@pytest.mark.parametrize("size", [(31, 5), (32, 5), (77, 9), (2048, 2)])
@pytest.mark.parametrize("density", [0.05, 0.3, 1])
def test_masks_pass_both_ways_with_faery_in_the_form_metavision_reads(path, size, density):
    array = scanned_rows(size, density)
    evsr.write(stream_of(array, size), path)
    assert np.array_equal(read_with_faery(path)[0], array)
    assert np.array_equal(evsr.read(path).to_array(), array)
    words = np.frombuffer(path.read_bytes().partition(b"% end\n")[2], "<u2").tolist()
    assert "445" * sum(word >> 12 == 5 for word in words) == "".join(
        str(word >> 12) for word in words if word >> 12 in (4, 5)
    )
    for word in words:
        if word >> 12 == 3:
            base = word & 0x7FF
        elif word >> 12 == 5:
            base += 32
            assert base <= size[0]
    assert density < 1 or size[0] < 32 or len(words) < len(array) / 3
    write_with_faery(array, size, path)
    assert np.array_equal(evsr.read(path).to_array(), array)


@pytest.mark.parametrize("version", ["evt2", "evt3", "dat2"])
def test_faery_files_keep_their_offset_and_long_gaps(tmp_path, version):
    path = tmp_path / ("a.dat" if version == "dat2" else "a.raw")
    array = random_events(300, span_us=2**35, start_us=1_600_000_000_000_000)
    write_with_faery(array, (61, 37), path, version=version)
    assert np.array_equal(evsr.read(path).to_array(), array)


@pytest.mark.parametrize(
    ("kind", "version", "shifts"), [(12, 2, (14, 28)), (0, 2, (14, 28)), (0, 1, (9, 17))]
)
def test_dat_fields_follow_the_version_and_the_clock_wraps(tmp_path, kind, version, shifts):
    data = dat([(2**32 - 1, 303, 2, 1), (5, 1, 239, 0)], [f"Version {version}"], kind, shifts)
    rows = [(2**32 - 1, 303, 2, 1), (2**32 + 5, 1, 239, 0)]
    assert read_in_any_chunks(tmp_path / "a.dat", data) == (rows, (304, 240))


def test_dat_polarity_is_0_1_or_minus_1(tmp_path):
    path, data = tmp_path / "a.dat", dat([(1, 2, 3, 15), (2, 2, 3, 1), (3, 2, 3, 2)])
    with pytest.raises(evsr.DataError, match="polarity 2"):
        read_in_any_chunks(path, data)
    assert read_in_any_chunks(path, data, salvage=True)[0] == [(1, 2, 3, 0), (2, 2, 3, 1)]


def test_a_dat_file_of_triggers_is_not_read_as_pixels(tmp_path):
    with pytest.raises(evsr.DataError, match="triggers"):
        read_in_any_chunks(tmp_path / "a.dat", dat([(1, 0, 0, 1)], kind=14))


def random_words(rng, version):
    """Words of every kind, among times that creep, jump, fall and wrap."""
    bits, common = (12, [0, 2, 6, 8]) if version == "3.0" else (28, [0, 1, 8])
    odds = rng.random(16) * rng.choice([0.001, 1])
    odds[common] += 1
    kinds, values = rng.choice(16, 3000, p=odds / odds.sum()), rng.integers(0, 1 << bits, 3000)
    steps = np.where(rng.random(3000) < 0.002, values, values % 3)
    words = kinds << bits | np.where(kinds == 8, np.cumsum(steps) - 500 & (1 << bits) - 1, values)
    if version == "2.1":
        return "Q", [word << 32 | int(rng.integers(1 << 32)) for word in words.tolist()]
    return "H" if version == "3.0" else "I", words.tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("version", ["2.0", "2.1", "3.0"])
def test_any_words_decode_alike_interpreted_or_compiled_in_any_blocks(path, monkeypatch, version, seed):
    path.write_bytes(raw([f"evt {version}", "end"], *random_words(np.random.default_rng(seed), version)))
    results = []
    for chunk_size, interpreted in (1 << 16, True), (1 << 16, False), (5, False):
        for loop in evt2._decode, evt2._skim, evt3._decode:
            monkeypatch.setattr(loop, "_items_left", 10**9 * interpreted)
        source, recording = open_recording(str(path), ReadOptions(chunk_size=chunk_size))
        chunks = list(recording.chunks(None))
        assert all(chunk.is_ordered == (np.diff(chunk.t) >= 0).all() for chunk in chunks)
        results.append((Events.join(chunks).to_array().tolist(), source.left_out))
    assert results[0][0] and results[0] == results[1] == results[2]
