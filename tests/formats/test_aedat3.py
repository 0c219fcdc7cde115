"""AEDAT 3.1, against iniVation's layout."""

import struct

import pytest

import evsr
from tests.formats.layouts import aedat3, other_packet, polarity_packet
from tests.formats.reads import read_in_any_chunks, read_piped

EVENTS = [(10, 345, 2, 1), (11, 0, 259, 0), (2**31 - 1, 7, 9, 1)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.aedat"


def test_only_valid_pixel_events_are_read_with_their_overflow(path):
    data = aedat3(
        [
            other_packet(0, 8, 1),
            polarity_packet(EVENTS, spare=2, invalid=[1]),
            other_packet(2, 1_500_000, 1),
            polarity_packet([]),
            polarity_packet(EVENTS[:1], overflow=3),
        ]
    )
    rows = [EVENTS[0], EVENTS[2], (3 * 2**31 + 10, 345, 2, 1)]
    assert read_in_any_chunks(path, data) == (rows, (346, 260))
    assert read_piped(data).tolist() == rows


def test_what_is_left_out_is_counted(path, caplog):
    path.write_bytes(aedat3([other_packet(2, 99, 2), other_packet(3, 36, 5), polarity_packet(EVENTS)]))
    evsr.write(evsr.read(path), path.with_name("b.aedat"))
    assert caplog.messages == [f"{path}: left out 2 frames, 5 IMU samples"]


@pytest.mark.parametrize(
    ("sources", "size"),
    [
        (["#Source 1: DVS128"], (128, 128)),
        (["#Source 1: File", "#-Source 0: DAVIS240C"], (240, 180)),
        (["#Source 1: Unheard"], (8, 10)),
    ],
)
def test_the_device_gives_the_size(path, sources, size):
    assert read_in_any_chunks(path, aedat3([polarity_packet([(1, 7, 9, 1)])], sources))[1] == size


def test_two_cameras_are_never_mixed(path):
    packets = [polarity_packet(EVENTS[:1]), polarity_packet([(12, 1, 2, 0)], source=2)]
    data = aedat3(packets, ["#Source 1: DAVIS346B", "#Source 2: DVS128"])
    for ambiguous in data, aedat3(packets):
        with pytest.raises(evsr.DataError, match=r"cameras.*1.*2.*--stream"):
            read_in_any_chunks(path, ambiguous)
    assert read_in_any_chunks(path, data, stream="2") == ([(12, 1, 2, 0)], (128, 128))
    assert read_in_any_chunks(path, data, stream="DAVIS346B")[0] == EVENTS[:1]


@pytest.mark.parametrize(
    ("tail", "kept"),
    [
        (polarity_packet(EVENTS[1:])[:-3], 2),
        (polarity_packet(EVENTS[1:])[:20], 1),
        (struct.pack("<2h6i", 2, 1, 2**31 - 1, 4, 0, 2**31 - 1, 1, 1), 1),
        (struct.pack("<2h6i", 1, 1, 8, 4, 0, -1, 0, 0), 1),
        (struct.pack("<2h6i", 1, 1, 12, 4, 0, 1, 1, 1) + bytes(12), 1),
    ],
)
def test_less_than_is_declared_is_an_error_and_can_be_salvaged(path, tail, kept):
    data = aedat3([polarity_packet(EVENTS[:1]), tail])
    with pytest.raises(evsr.DataError, match="--salvage"):
        read_in_any_chunks(path, data)
    assert read_in_any_chunks(path, data, salvage=True)[0] == EVENTS[:kept]


@pytest.mark.parametrize(("old", "new"), [(b"RAW", b"SerializedTS"), (b"3.1", b"3.0"), (b"#!END", b"#")])
def test_other_variants_are_refused_rather_than_misread(path, old, new):
    with pytest.raises(evsr.DataError):
        read_in_any_chunks(path, aedat3([polarity_packet(EVENTS)]).replace(old, new))
