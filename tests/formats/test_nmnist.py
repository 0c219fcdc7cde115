"""N-MNIST, against the dataset's layout."""

import evsr
from tests.formats.layouts import nmnist
from tests.formats.reads import read_in_any_chunks
from tests.streams import array_of, stream_of

ROWS = [(1, 255, 2, 1), (0x010203, 0, 239, 0), (2**23 - 1, 33, 7, 1)]


def test_five_bytes_make_an_event(tmp_path):
    assert read_in_any_chunks(tmp_path / "a.bin", nmnist(ROWS)) == (ROWS, (256, 240))


def test_row_240_moves_the_clock_on(tmp_path):
    data = nmnist([(8000, 1, 2, 1), (0, 0, 240, 0), (5, 1, 2, 0), (0, 0, 240, 0), (6, 3, 1, 1)])
    rows = [(8000, 1, 2, 1), (8192 + 5, 1, 2, 0), (2 * 8192 + 6, 3, 1, 1)]
    assert read_in_any_chunks(tmp_path / "a.bs2", data) == (rows, (4, 3))


def test_what_is_written_is_the_layout(tmp_path):
    evsr.write(stream_of(array_of(*zip(*ROWS, strict=True)), (256, 240)), tmp_path / "a.bin")
    assert (tmp_path / "a.bin").read_bytes() == nmnist(ROWS)
