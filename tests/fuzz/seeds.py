"""Small, valid files for each parser to be mutated from."""

import bz2
import gzip
import io
import lzma
from compression import zstd
from dataclasses import replace

import h5py
import hdf5plugin
import numpy as np
import scipy.io

import evsr
from evsr.sides.items import Frame
from evsr.sides.streams import Sides, SideStream
from tests.formats import bags, layouts, metavision
from tests.streams import random_events, stream_of

SIZE = (61, 37)
EVENTS = random_events(40, SIZE, span_us=30_000, start_us=1000)
ROWS = EVENTS.tolist()
EPOCH_US = 1_600_000_000_000_000


def _written(folder, format, *, start_us=0, **options):
    events = EVENTS.copy()
    events["t"] += start_us
    evsr.write(stream_of(events, SIZE), folder / "seed", format=format, **options)
    return (folder / "seed").read_bytes()


def _members(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def _aedat1(folder):
    whole = layouts.aedat2([(y << 8 | x << 1 | p, t) for t, x, y, p in ROWS], version="1.0", end=False)
    return [whole, whole[whole.index(b"\n") + 1 :]]


def _aedat2(folder):
    davis = [(layouts.davis_address(x, y, p), (t - 9000) % 2**32) for t, x, y, p in ROWS]
    others = [(address, davis[-1][1]) for address in (0x8002AC00, 0x80000400, 0x400)]
    return [
        layouts.aedat2(davis + others, layouts.DAVIS346),
        layouts.aedat2([(y << 8 | x << 1 | p, t) for t, x, y, p in ROWS], end=False),
        _written(folder, "aedat2", start_us=EPOCH_US),
    ]


def _aedat3(folder):
    packets = [
        layouts.polarity_packet(ROWS[:9], spare=2, invalid=[3]),
        layouts.other_packet(3, 36, 2),
        layouts.polarity_packet(ROWS[9:20], overflow=1),
    ]
    return [layouts.aedat3(packets), layouts.aedat3(packets, ["#Source 1: File", "#-Source 0: DVS128"])]


def _aedat4(folder):
    import dv_processing as dv

    seeds = [_written(folder, "aedat4", compression=name) for name in ("none", "lz4", "zstd")]
    for compression in (dv.CompressionType.NONE, dv.CompressionType.LZ4):
        config = dv.io.MonoCameraWriter.EventOnlyConfig("camera", SIZE, compression)
        config.addTriggerStream()
        writer = dv.io.MonoCameraWriter(str(folder / "seed.aedat4"), config)
        for rows in (ROWS[:20], ROWS[20:]):
            store = dv.EventStore()
            for t, x, y, p in rows:
                store.push_back(t, x, y, bool(p))
            writer.writeEvents(store)
        writer.writeTrigger(dv.Trigger(2000, dv.TriggerType.EXTERNAL_SIGNAL_RISING_EDGE))
        del writer
        seeds.append((folder / "seed.aedat4").read_bytes())
    return seeds


def _evt2_words():
    return [word for row in ROWS for word in (layouts.evt2_time(row[0]), layouts.evt2_event(*row))]


def _evt2(folder):
    camera = layouts.raw(["system_ID 21", "evt 2.0"], "I", [*_evt2_words(), 0xA0000001, 0xE0000000])
    return [camera, _written(folder, "evt2", start_us=EPOCH_US)]


def _evt21(folder):
    line = "format EVT21;endianness={};height=320;width=320"
    return [
        layouts.raw([line.format("little"), "end"], "Q", [word << 32 | 0x8005 for word in _evt2_words()]),
        layouts.raw([line.format("legacy")], "Q", [0x8005 << 32 | word for word in _evt2_words()]),
    ]


def _evt3(folder):
    period = [0x6001, 5, 0x2803, 0x3820, 0x4F0F, 0x4001, 0x5081, 0xA001, 0xE014, 0xF00D, 0x7000, 0x6FFF]
    words = [word for high in (0x8FFE, 0x8FFF, 0x8000, 0x8001) for word in (high, *period)]
    camera = layouts.raw(["evt 3.0", "plugin_name hal_plugin_gen41_evk3"], "H", words)
    return [camera, _written(folder, "evt3", start_us=EPOCH_US)]


def _dat(folder):
    old = layouts.dat(ROWS, ["Version 1"], kind=0, shifts=(9, 17))
    return [layouts.dat(ROWS), old, _written(folder, "dat", start_us=EPOCH_US)]


def _es(folder):
    edges = layouts.es_event(1, 255, 254, 1) + b"\xff\xfe\xff" + layouts.es_event(126, 510, 255, 0)
    return [layouts.event_stream(edges * 5), _written(folder, "es")]


def _nmnist(folder):
    return [layouts.nmnist([*ROWS[:20], (0, 0, 240, 0), *ROWS[20:]])]


def _text(folder):
    spreadsheet = "".join(f"{x};{y};{2 * p - 1};{t / 1e6:.5e}\r\n".replace(".", ",") for t, x, y, p in ROWS)
    return [
        *(_written(folder, format) for format in ("csv", "txt", "e2vid")),
        f"\ufeffA title\r\n# note\r\nX;Y;Polarity;Time\r\n\r\n{spreadsheet}".encode(),
        "".join(f"{x}\t{y}\t{p}\t{t + EPOCH_US}\n" for t, x, y, p in ROWS).encode(),
    ]


def _table():
    return np.column_stack([EVENTS["x"], EVENTS["y"], EVENTS["t"] / 1e6, EVENTS["p"] * 2.0 - 1])


def _saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def _npy(folder):
    arrays = (EVENTS, _table(), np.asfortranarray(_table()))
    return [_written(folder, "npy"), *(_saved(np.save, array) for array in arrays)]


def _npz(folder):
    columns = {name: EVENTS[name] for name in "txyp"}
    return [
        _written(folder, "npz"),
        _saved(np.savez, **columns),
        _saved(np.savez_compressed, events=_table()),
    ]


def _tree(file, datasets, attributes, **storage):
    with h5py.File(file, "w") as root:
        for path, values in datasets.items():
            root.create_dataset(path, data=values, **storage)
        root.attrs.update(attributes)


def _hdf5(folder):
    columns = {f"events/{name}": EVENTS[name] for name in "txyp"}
    return [
        _written(folder, "dsec"),
        _written(folder, "monash"),
        _saved(_tree, {"CD/events": EVENTS}, {"geometry": "61x37"}, compression="gzip"),
        _saved(_tree, columns, {}, **hdf5plugin.Blosc()),
        _saved(_tree, columns, {}, compression="lzf"),
        *(_saved(metavision.write, EVENTS, SIZE, mode, 16) for mode in range(3)),
    ]


def _filmed():
    frames = SideStream("frames", lambda *_: [Frame(9000, np.ones(SIZE[::-1], np.uint8))], "1 frames", SIZE)
    return replace(stream_of(EVENTS, SIZE), sides=Sides("camera", (frames,)))


def _with_frames(folder):
    """MVSEC's frames and Monash's, with checksums and without."""
    for format in "mvsec", "monash":
        evsr.write(_filmed(), folder / "seed", format=format)
        yield (folder / "seed").read_bytes()
    left = {"events": _table(), "image_raw": np.ones((2, 37, 61), np.uint8), "image_raw_ts": [0.01, 0.02]}
    yield _saved(_tree, {f"davis/left/{name}": values for name, values in left.items()}, {})


def _evreal(folder):
    evsr.write(_filmed(), folder / "a", format="evreal")
    return [_members(folder / "a")]


def _mat(folder):
    td = {"x": EVENTS["x"] + 1, "y": EVENTS["y"] + 1, "ts": EVENTS["t"], "p": EVENTS["p"] + 1}
    others = {"note": "text", "cell": np.array([1, "a"], object), "z": 1j}
    return [
        _written(folder, "mat"),
        _saved(scipy.io.savemat, {"TD": td, **others}),
        _saved(scipy.io.savemat, {"data": {"events": _table(), **others}}, do_compression=True),
    ]


def _bags(folder, kind):
    """One with events, a frame and an IMU sample, and one for each encoding of packets."""
    ros1 = kind == "bag"
    sides = [
        bags.image("/dvs/image_raw", 9000, np.ones((3, 5), np.uint8), "mono8", ros1),
        bags.imu(9000, ros1),
    ]
    small = [(t, x % 5, y % 3, p) for t, x, y, p in ROWS]
    contents = [[*bags.arrays(small, (5, 3), ros1), *sides]]
    contents += [bags.packets(encoding, ROWS, SIZE, ros1) for encoding in bags.ENCODINGS]
    for number, messages in enumerate(contents):
        yield bags.write(folder / f"{kind}{number}", kind, messages, "storage" if number == 1 else None)


def _bag(folder):
    return [*(path.read_bytes() for path in _bags(folder, "bag")), _written(folder, "bag")]


def _mcap(folder):
    return [next(path.glob("*.mcap")).read_bytes() for path in _bags(folder, "mcap")]


def _db3(folder):
    return [next(path.glob("*.db3")).read_bytes() for path in _bags(folder, "db3")]


def _rosbag2(folder):
    messages = bags.arrays(ROWS, SIZE, False)
    return [_members(bags.write(folder / mode, "mcap", messages, mode)) for mode in ("file", "message")]


def _wrapped(folder):
    text = _written(folder, "csv")
    return [pack(text) for pack in (gzip.compress, bz2.compress, lzma.compress, zstd.compress)]


def _zip(folder):
    return [_written(folder, "txt.zip")]


PARSERS = {
    "aedat1": _aedat1,
    "aedat2": _aedat2,
    "aedat3": _aedat3,
    "aedat4": _aedat4,
    "evt2": _evt2,
    "evt21": _evt21,
    "evt3": _evt3,
    "dat": _dat,
    "es": _es,
    "nmnist": _nmnist,
    "csv": _text,
    "npy": _npy,
    "npz": _npz,
    "dsec": _hdf5,
    "mvsec": _with_frames,
    "evreal": _evreal,
    "mat": _mat,
    "bag": _bag,
    "mcap": _mcap,
    "db3": _db3,
    "rosbag2": _rosbag2,
    "csv.gz": _wrapped,
    "txt.zip": _zip,
}
"""By format name. `csv` stands for all text and `dsec` for all HDF5, since each kind has one reader."""
