"""AEDAT 1.0 and 2.0, against jAER's layouts."""

import numpy as np
import pytest

import evsr
from evsr.events import EVENT_DTYPE
from tests.formats.layouts import DAVIS346, DVS128, aedat2, davis_address
from tests.formats.reads import read_in_any_chunks
from tests.streams import array_of, random_events, stream_of

DAVIS, RETINA = "eu.seebetter.ini.chips.davis.", "ch.unizh.ini.jaer.chip.retina."
WRAP = 2**32
# The raw address of x = 3, y = 20, ON.
CHIPS = {
    DVS128: (20 << 8 | 3 << 1, (128, 128)),
    RETINA + "Tmpdiff128": (20 << 8 | 3 << 1, (128, 128)),
    RETINA + "DVS640": (20 << 11 | 3 << 1 | 1, (640, 480)),
    RETINA + "DVS1280x720SD": (20 << 12 | 3 << 1 | 1, (1280, 720)),
    DAVIS + "DAVIS240C": (davis_address(3, 20, 1), (240, 180)),
    DAVIS + "Davis346red": (davis_address(3, 20, 1), (346, 260)),
    DAVIS + "Davis346blue": (davis_address(3, 20, 1), (346, 260)),
    DAVIS + "Davis640": (davis_address(3, 20, 1), (640, 480)),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.aedat"


def times(path, ticks, **options):
    return [row[0] for row in read_in_any_chunks(path, aedat2([(0, t) for t in ticks], DVS128), **options)[0]]


@pytest.mark.parametrize("chip", CHIPS)
def test_each_chip_counts_from_the_bottom_right(path, chip):
    address, (width, height) = CHIPS[chip]
    rows, size = read_in_any_chunks(path, aedat2([(address, 7)], chip))
    assert (rows, size) == ([(7, width - 4, height - 21, 1)], (width, height))


def test_a_dvxplorer_is_not_flipped(path):
    data = aedat2([(davis_address(600, 20, 0), 7)], "ch.unizh.ini.jaer.chip.retina.DVXplorer")
    assert read_in_any_chunks(path, data) == ([(7, 600, 20, 0)], (640, 480))


def test_frames_imu_and_triggers_are_left_out_and_counted(path, caplog):
    others = [0x8000_0000 | davis_address(1, 2, 0)] * 5 + [0x8002_AC00] * 14 + [0x400] * 3
    path.write_bytes(aedat2([(address, 5) for address in [*others, davis_address(0, 0, 1)]], DAVIS346))
    evsr.write(evsr.read(path), path.with_name("b.aedat"))
    assert caplog.messages == [f"{path}: left out 5 frame pixels, 2 IMU samples, 3 triggers"]
    assert evsr.read(path.with_name("b.aedat")).to_array().tolist() == [(5, 345, 259, 1)]


def test_a_range_also_says_what_was_left_out(path, caplog):
    path.write_bytes(aedat2([(0x400, 0), *((0, t * 1_000_000) for t in range(9))], DAVIS346))
    evsr.write(evsr.read(path, stop_us=1, chunk_size=1), path.with_name("b.aedat"))
    assert caplog.messages == [f"{path}: left out 1 triggers"]


def test_a_dvs128_sync_pulse_is_not_a_pixel(path):
    rows, _ = read_in_any_chunks(path, aedat2([(0x8000, 1), (1 << 31, 2), (1, 3)], DVS128))
    assert rows == [(3, 127, 127, 0)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("second_byte", [0x0A, 0x0D, 0x00, 0x09])
def test_a_record_that_begins_with_a_hash_is_not_header(path, second_byte, newline):
    address = 0x23 << 24 | second_byte << 16 | 0x4800
    data = aedat2([(address, 0x41414141), (address, 0x4141420A)], DAVIS346, end=False, newline=newline)
    assert [row[0] for row in read_in_any_chunks(path, data)[0]] == [0x41414141, 0x4141420A]


def test_version_1_records_that_look_like_a_line_are_events(path):
    data = aedat2([(0x2341, 0x4142430A), (0x2341, 0x41424400)], version="1.0", end=False)
    assert read_in_any_chunks(path, data)[0] == [(0x4142430A, 95, 92, 0), (0x41424400, 95, 92, 0)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("last", ["#", "# créé le 1er août", "#" + "long " * 40_000])
def test_the_header_may_end_with_any_comment(path, newline, last):
    data = aedat2([(2, 9)], DVS128, lines=["#", last], end=False, newline=newline)
    assert read_in_any_chunks(path, data)[0] == [(9, 126, 127, 1)]


def test_a_header_cut_in_a_line_is_not_read_as_events(path):
    whole = aedat2([], DVS128, lines=["# Timestamps tick is 1 us"], end=False)
    with pytest.raises(evsr.DataError, match="inside its header"):
        read_in_any_chunks(path, whole[:-3])
    assert read_in_any_chunks(path, whole) == ([], (128, 128))


@pytest.mark.parametrize(("length", "count"), [(1000, 17_000), (30_000_000, 1)])
def test_a_header_past_the_limit_is_refused(path, length, count):
    path.write_bytes(aedat2([(2, 9)], DVS128, lines=["#" + "x" * length] * count))
    with pytest.raises(evsr.DataError, match="16 MiB"):
        evsr.read(path)


def test_without_a_first_line_it_is_version_1_if_it_keeps_time(tmp_path):
    data = aedat2([(0x0102, t) for t in range(5)], version="1.0", end=False).partition(b"\n")[2]
    assert read_in_any_chunks(tmp_path / "a.dat", data)[0] == [(t, 126, 126, 1) for t in range(5)]
    with pytest.raises(evsr.DataError, match="no AEDAT header"):
        read_in_any_chunks(tmp_path / "a.dat", b"These words are not a recording at all.")


def test_wide_addresses_with_no_chip_need_the_sensor(path):
    data = aedat2([(davis_address(3, 20, 1), 7)])
    with pytest.raises(evsr.DataError, match="--sensor"):
        read_in_any_chunks(path, data)
    assert read_in_any_chunks(path, data, sensor=(346, 260))[0] == [(7, 342, 239, 1)]


@pytest.mark.parametrize("name", ["CochleaAMS1c", "DVS128StereoPair"])
@pytest.mark.parametrize("sensor", [None, (128, 128), (1280, 720)])
def test_an_unknown_chip_is_never_guessed(path, name, sensor):
    with pytest.raises(evsr.DataError, match=name):
        read_in_any_chunks(path, aedat2([(2, 9)], f"ch.unizh.ini.jaer.chip.{name}"), sensor=sensor)


def test_a_late_wide_address_is_damage_only_once_the_size_is_known(path):
    path.write_bytes(aedat2([(2, 9)] * 5000 + [(1 << 20, 9)]))
    with pytest.raises(evsr.DataError, match=r"too wide.*--sensor WxH$"):
        evsr.read(path, salvage=True).to_array()
    assert len(evsr.read(path, sensor=(128, 128), salvage=True).to_array()) == 5000


@pytest.mark.parametrize(("x", "y"), [(5, 100), (300, 470), (127, 479), (639, 0)])
def test_v2e_at_640x480_is_a_dvs640_wherever_its_first_events_lie(path, x, y):
    events = [(t, x, y, t & 1) for t in range(4000)] + [(4000, 600, 3, 1)]
    path.write_bytes(aedat2([((479 - y) << 11 | (639 - x) << 1 | p, t) for t, x, y, p in events]))
    assert evsr.read(path, sensor=(640, 480)).to_array().tolist() == events


def test_a_davis_whose_first_events_lie_in_its_bottom_row_is_no_dvs128(path):
    data = aedat2([(davis_address(3, 0, 1), 7)])
    assert read_in_any_chunks(path, data, sensor=(240, 180))[0] == [(7, 236, 179, 1)]


def test_the_imx636_counts_only_y_backwards(path):
    data = aedat2([(1 << 22 | 700 << 11 | 1200, 7), (3 << 11 | 2, 8)], "prophesee.chip.PropheseeIMX636HD")
    assert read_in_any_chunks(path, data) == ([(7, 1200, 19, 1), (8, 2, 716, 0)], (1280, 720))


@pytest.mark.parametrize("y", range(115, 121))
def test_the_first_record_never_looks_like_a_comment(path, y):
    events = [(50, 9, y, 1), (60, 1, 2, 0)]
    evsr.write(evsr.read(np.array(events, EVENT_DTYPE), sensor=(346, 260)), path)
    data = path.read_bytes()
    body = data.partition(b"#End Of ASCII Header\r\n")[2]
    records = np.frombuffer(body, ">u4").reshape(-1, 2)
    assert body[:1] != b"#" and len(records) == 2 + (116 <= y <= 119)
    pixels = records[records[:, 0] & 1 << 10 == 0].tolist()
    assert pixels == [[davis_address(345 - x, 259 - y, p), t] for t, x, y, p in events]
    assert read_in_any_chunks(path, data)[0] == events and evsr.info(path)["other_streams"] == []


def test_an_address_past_the_edge_does_not_come_round(path):
    with pytest.raises(evsr.DataError, match="outside"):
        read_in_any_chunks(path, aedat2([(davis_address(346, 0, 1), 7)], DAVIS346), sensor=(2000, 2000))


def test_wrap_is_undone_wherever_the_chunks_are_cut(path):
    true = [2**31 - 1, 2**31, WRAP - 5, WRAP + 3, 2 * WRAP - 30_000_000, 2 * WRAP + 29_000_000]
    assert times(path, [t % WRAP for t in true]) == true


def test_a_stray_from_before_the_wrap_is_late_and_not_an_hour_ahead(path):
    assert times(path, [WRAP - 5, 3, WRAP - 2, 6]) == [WRAP - 5, WRAP - 2, WRAP + 3, WRAP + 6]


def test_a_rise_over_the_whole_clock_is_kept(path):
    assert times(path, [0, WRAP - 1]) == [0, WRAP - 1]


def test_a_fall_that_leaves_a_minute_is_a_restart(path):
    with pytest.raises(evsr.DataError, match="--disorder"):
        times(path, [WRAP - 60_000_000, 0])


@pytest.mark.parametrize(
    ("size", "chip"),
    [
        ((61, 37), DVS128),
        ((129, 5), RETINA + "DVS640"),
        ((346, 260), DAVIS346),
        ((692, 520), RETINA + "DVS1280x720SD"),
    ],
)
def test_jaer_finds_the_chip_and_the_picture_at_its_top_left(path, size, chip):
    address, (width, height) = CHIPS[chip]
    array = array_of([7], [0], [0], [1])
    evsr.write(stream_of(array, size), path)
    header, _, records = path.read_bytes().partition(b"#End Of ASCII Header\r\n")
    lines = header.decode("ascii").split("\r\n")
    assert lines[0] == "#!AER-DAT2.0" and f"# AEChip: {chip}" in lines[:64] and "\n" not in "".join(lines)
    x_shift, y_shift = {128: (1, 8), 640: (1, 11), 346: (12, 22), 1280: (1, 12)}[width]
    corner = address + (width - 1 - 3 << x_shift) + (height - 1 - 20 << y_shift)
    assert np.frombuffer(records, ">u4").tolist() == [corner, 7]


def test_a_real_recording_keeps_its_records(path, recordings):
    original = recordings / "dvs128_scissors.aedat"
    evsr.write(evsr.read(original), path)
    end = b"#End Of ASCII Header\r\n"
    assert path.read_bytes().partition(end)[2] == original.read_bytes().partition(end)[2]


def test_steps_are_recorded_as_text_and_read_back(path):
    step = {"step": "x", "model": "é\r\n#End Of ASCII Header\r\n# AEChip: Davis640"}
    stream = stream_of(random_events(9), (61, 37))
    evsr.write(stream.derive(stream.chunks, step), path)
    assert evsr.read(path).steps == (step,)
    assert np.array_equal(evsr.read(path).to_array(), stream.to_array())


def test_a_bare_file_may_begin_with_prophesees_marker(tmp_path):
    data = b"%\x06\0\0\0\x05" + b"\x01\x03\0\0\0\x09"
    assert read_in_any_chunks(tmp_path / "a.dat", data)[0] == [(5, 124, 90, 1), (9, 126, 126, 0)]
