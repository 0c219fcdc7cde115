"""Given its own layout, a writer makes a file that the input's loader reads as it read the input."""

import pickle

import h5py
import numpy as np
import pytest

import evsr
from evsr.errors import DataError, collect_notices
from evsr.formats.base import ReadOptions
from evsr.formats.reading import Timing, open_stream
from tests.formats import layouts
from tests.streams import array_of, random_events

EVENTS = random_events(300, span_us=3_000_000, start_us=1000)
T, X, Y, P = (EVENTS[name].astype(np.int64) for name in "txyp")


def rewritten(path, step=lambda stream: stream, **options):
    stream = evsr.read(path, **options)
    target = path.with_stem("out")
    evsr.write(step(stream), target, format=pickle.loads(pickle.dumps(stream.layout)))
    return target


@pytest.mark.parametrize(
    "name",
    [
        "aedat4",
        "aedat2",
        "dsec",
        "monash",
        "npy",
        "npz",
        "csv",
        "tsv",
        "txt",
        "e2vid",
        "evt2",
        "evt3",
        "dat",
        "es",
        "nmnist",
    ],
)
def test_each_format_is_kept_byte_for_byte(tmp_path, name):
    path = tmp_path / f"in.{evsr.formats.table.named(name).extensions[0][1:]}"
    evsr.write(EVENTS, path, format=name)
    assert evsr.read(path).layout.format == name
    assert rewritten(path).read_bytes() == path.read_bytes()


ARRAYS = {
    "tonic": (np.column_stack([X, Y, P, T / 1e3]), "ms"),
    "seconds": (np.column_stack([T / 1e6, X, Y, 2 * P - 1]).astype("f4"), None),
    "wide": (np.stack([X, Y, T * 1000, P]), "ns"),
    "fields": (
        np.rec.fromarrays([X, Y, P, T], [("x", "i2"), ("y", ">i2"), (("p", "on"), "?"), ("ts", "u4")]),
        None,
    ),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_keep_order_type_and_unit(tmp_path, name):
    array, unit = ARRAYS[name]
    np.save(tmp_path / "in.npy", array)
    np.savez(tmp_path / "in.npz", mine=array)
    alone = np.load(rewritten(tmp_path / "in.npy", time_unit=unit))
    for found in alone, np.load(rewritten(tmp_path / "in.npz", time_unit=unit))["mine"]:
        assert found.dtype.descr == array.dtype.descr and np.array_equal(found, array)
    assert np.array_equal(evsr.read(tmp_path / "out.npz").to_array(), EVENTS)


def test_an_archive_keeps_its_names(tmp_path):
    columns = {"xs": X.astype("u1"), "ys": Y.astype("u1"), "ts": T * 1000, "ps": (2 * P - 1).astype("i1")}
    np.savez(tmp_path / "in.npz", **columns)
    found = np.load(rewritten(tmp_path / "in.npz", time_unit="ns"))
    assert all(found[k].dtype == v.dtype and np.array_equal(found[k], v) for k, v in columns.items())


def test_a_type_that_cannot_hold_the_result_is_widened(tmp_path):
    np.save(tmp_path / "in.npy", np.array([[1, 2, 1, 7]], "u1"))
    layout = evsr.read(tmp_path / "in.npy", columns="x,y,p,t", time_unit="ms").layout
    with collect_notices() as lines:
        evsr.write(array_of([1500], [300], [2], [0]), tmp_path / "out.npy", format=layout)
    assert np.load(tmp_path / "out.npy").tolist() == [[300, 2, 0, 1.5]] and "float64" in lines[-1]


@pytest.mark.parametrize("count", [300, 30_000], ids=["interpreted", "compiled"])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("%geometry:{w},{h}\n", "{x},{y},{p},{t}"),
        ("My {{run}}\nx;y;Time (s);pol\n", "{x};{y};{comma};{signed}"),
        ("{w} {h}\n", "{s:.6f} {x} {y} {p}"),
        ("t_ns|x@{w}|y@{h}|p\n", "{ns}|{x}|{y}|{p}"),
        ("# p t_ms x y\n", "{signed}\t{ms:.3f}\t{x}\t{y}"),
    ],
)
def test_text_keeps_its_dialect_and_follows_the_size(tmp_path, header, row, count):
    events = random_events(count, (62, 38), span_us=9_000_000, start_us=-5000).tolist()

    def text(scale):
        rows = (
            row.format(
                t=t,
                ns=t * 1000,
                ms=t / 1e3,
                s=t / 1e6,
                comma=f"{t / 1e6:.6f}".replace(".", ","),
                x=x // scale,
                y=y // scale,
                p=p,
                signed=2 * p - 1,
            )
            for t, x, y, p in events
        )
        return header.format(w=62 // scale, h=38 // scale) + "\n".join(rows) + "\n"

    (tmp_path / "in.txt").write_text(text(1))
    assert rewritten(tmp_path / "in.txt", evsr.downscale).read_text() == text(2)


def test_whole_milliseconds_get_decimals_only_where_needed(tmp_path):
    (tmp_path / "in.csv").write_text("t_ms,x,y,p\n5,1,2,0\n")
    layout = evsr.read(tmp_path / "in.csv").layout
    evsr.write(array_of([5000, 5020], [1, 1], [2, 2], [0, 1]), tmp_path / "out.csv", format=layout)
    assert (tmp_path / "out.csv").read_text() == "t_ms,x,y,p\n5,1,2,0\n5.02,1,2,1\n"


@pytest.mark.parametrize("chip", ["a.DVXplorer", "a.DVS640"])
def test_a_jaer_chip_is_kept(tmp_path, chip):
    data = layouts.aedat2([(5 << 12 | 1 << 11, 9)], chip)
    (tmp_path / "in.aedat").write_bytes(data)
    found = rewritten(tmp_path / "in.aedat").read_bytes()
    assert found[-8:] == data[-8:] and f"AEChip: {chip}\r".encode() in found


def test_what_evsr_cannot_write_has_no_layout(tmp_path):
    (tmp_path / "1.dat").write_bytes(layouts.aedat2([(2, 9)], version="1.0"))
    (tmp_path / "2.aedat").write_bytes(layouts.aedat3([]))
    (tmp_path / "3.csv").write_text("t,x,y,p,label\n1,2,3,0,7\n")
    with h5py.File(tmp_path / "4.h5", "w") as file:
        file["davis/right/events"] = np.column_stack([X, Y, T / 1e6, 2 * P - 1])
    assert [evsr.read(path).layout for path in tmp_path.iterdir()] == [None] * 4


def test_a_flip_needs_the_true_size(tmp_path):
    path = tmp_path / "a.bin"
    path.write_bytes(layouts.nmnist([(5, 1, 2, 1)]))
    with pytest.raises(DataError, match="--sensor"):
        evsr.read(path, flip_x=True)
    assert evsr.read(path, flip_x=True, sensor=(34, 30)).to_array().tolist() == [(5, 32, 2, 1)]
    shared = open_stream(path, ReadOptions(extent=(20, 10)), Timing())
    assert (shared.width, shared.height, shared.size_assumed) == (20, 10, True)


def test_dsec_keeps_its_offset_and_the_span_of_its_index(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.update({f"events/{name}": EVENTS[name] for name in "xyp"})
        file.update(
            {"events/t": T, "t_offset": 5 * 10**10, "ms_to_idx": T.searchsorted(np.arange(3500) * 1000)}
        )
    for options, entries in (
        ({"denoise_us": 100_000}, 3500),
        ({"polarity": "on"}, 3500),
        ({"crop": (0, 0, 1, 1)}, 3500),
    ):
        with h5py.File(rewritten(tmp_path / "in.h5", **options)) as file:
            t = file["events/t"][()]
            assert file["t_offset"][()] == 5 * 10**10 and len(t) < 300 and np.isin(t, T).all()
            assert np.array_equal(file["ms_to_idx"], t.searchsorted(np.arange(entries) * 1000))
    with h5py.File(rewritten(tmp_path / "in.h5", start_us=10**6, stop_us=2 * 10**6, zero_time=True)) as file:
        assert file["t_offset"][()] == 0 and len(file["ms_to_idx"]) == 1001
