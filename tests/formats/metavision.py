"""Metavision's HDF5 tree, with chunks packed as ECF lays them out."""

import struct
from itertools import groupby

import h5py
import numpy as np

CHUNK_EVENTS = 16384
RECORD = np.dtype({"names": [*"xypt"], "formats": ["<u2", "<u2", "<i2", "<i8"], "offsets": [0, 2, 4, 8]})


def _runs(values):
    return [(value, len(list(run))) for value, run in groupby(values)]


def _counted(code, high, bits, count):
    """A value above a count. All ones in the count mean that 16 bits of it follow."""
    full = (1 << bits) - 1
    return struct.pack(f"<{code}", high << bits | min(count, full)) + struct.pack("<H", count) * (
        count >= full
    )


def _times(t):
    data, now = [struct.pack("<q", t[0])], t[0]
    for time, count in _runs(t):
        step, now = time - now, time
        if step >= 15:
            data.append(bytes(0xF0 | int(digit, 16) for digit in reversed(f"{step:x}")))
        data.append(_counted("B", step if step < 15 else 0, 4, count))
    return b"".join(data)


def _masks(x):
    words = []
    for before, column in zip([None, *x], x, strict=False):
        if words and before < column <= (words[-1] >> 5) + 5:
            words[-1] |= 32 >> column - (words[-1] >> 5)
        else:
            words.append(column << 5)
    return np.array(words, "<u2").tobytes()


def _four_in_three(values, bits):
    a, b, c, d = np.append(values, [0] * (-len(values) % 4)).astype(np.int64).reshape(-1, 4).T
    unit = 1 << bits // 4
    words = [a * unit + b % unit, b // unit * unit**2 + c % unit**2, c // unit**2 * unit**3 + d]
    return np.column_stack(words).astype(f"<u{bits // 8}").tobytes()


def chunk(events, mode):
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    data = struct.pack("<I", 4 * len(t) + mode) + _times(t.tolist())
    if mode == 2:
        return data + _four_in_three(y << 12 | x << 1 | p, 32)
    data += b"".join(_counted("H", row, 5, count) for row, count in _runs(y.tolist()))
    if mode == 1:
        return data + _four_in_three(x << 1 | p, 16)
    return (
        data + _masks(x.tolist()) + b"".join(_counted("B", on, 7, count) for on, count in _runs(p.tolist()))
    )


def write(path, events, size, mode, length=CHUNK_EVENTS):
    with h5py.File(path, "w") as file:
        file.attrs["geometry"] = "{}x{}".format(*size)
        file["CD/indexes"] = np.array([(0, -1), (0, 0)], [("id", "<u8"), ("ts", "<i8")])
        storage = {
            "chunks": (length,),
            "maxshape": (None,),
            "compression": 36559,
            "allow_unknown_filter": True,
        }
        dataset = file.create_dataset("CD/events", (len(events),), RECORD, **storage)
        for at in range(0, len(events), length):
            dataset.id.write_direct_chunk((at,), chunk(events[at : at + length], mode))
