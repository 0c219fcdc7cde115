"""Files put together word by word from the formats' descriptions, without evsr's writers."""

import struct

DVS128 = "ch.unizh.ini.jaer.chip.retina.DVS128"
DAVIS346 = "eu.seebetter.ini.chips.davis.Davis346red"


def aedat2(records, chip=None, *, lines=(), end=True, version="2.0", newline="\r\n"):
    """`records` are (address, time)."""
    lines = [f"#!AER-DAT{version}", *([f"# AEChip: {chip}"] if chip else []), *lines]
    text = "".join(line + newline for line in lines + ["#End Of ASCII Header"] * end)
    layout = ">HI" if version == "1.0" else ">II"
    return text.encode("latin-1") + b"".join(struct.pack(layout, *record) for record in records)


def davis_address(raw_x, raw_y, on):
    return raw_y << 22 | raw_x << 12 | on << 11


def aedat3(packets, sources=("#Source 1: DAVIS346B",)):
    lines = ["#!AER-DAT3.1", "#Format: RAW", *sources, "#Start-Time: 2016-08-16 10:00:00", "#!END-HEADER"]
    return "".join(f"{line}\r\n" for line in lines).encode() + b"".join(packets)


def polarity_packet(events, *, source=1, overflow=0, spare=0, invalid=()):
    """`events` are (t, x, y, p). `spare` slots of capacity follow, filled with what looks like events."""
    words = [(x << 17 | y << 2 | p << 1 | (i not in invalid), t) for i, (t, x, y, p) in enumerate(events)]
    count = len(events)
    head = struct.pack("<2h6i", 1, source, 8, 4, overflow, count + spare, count, count - len(invalid))
    return head + b"".join(struct.pack("<Ii", *pair) for pair in words + [(1, 1)] * spare)


def other_packet(kind, size, count):
    return struct.pack("<2h6i", kind, 1, size, 4, 0, count, count, count) + b"\x01" * (size * count)


def percent_lines(lines):
    return "".join(f"% {line}\n" for line in lines).encode()


def raw(lines, code, words):
    return percent_lines(lines) + struct.pack(f"<{len(words)}{code}", *words)


def evt2_event(t, x, y, p):
    return p << 28 | (t & 63) << 22 | x << 11 | y


def evt2_time(t):
    return 0x8 << 28 | t >> 6 & 0xFFFFFFF


def dat(events, lines=("Version 2", "Width 304", "Height 240"), kind=12, shifts=(14, 28)):
    words = (struct.pack("<II", t, x | y << shifts[0] | p << shifts[1]) for t, x, y, p in events)
    return percent_lines(["Data file containing CD events", *lines]) + bytes([kind, 8]) + b"".join(words)


def event_stream(body, size=(600, 300), kind=1, major=2):
    return b"Event Stream" + bytes([major, 0, 0, kind]) + struct.pack("<HH", *size) + body


def es_event(step_us, x, stored_y, p):
    return struct.pack("<BHH", step_us << 1 | p, x, stored_y)


def nmnist(events):
    return b"".join(bytes([x, y]) + (p << 23 | t).to_bytes(3, "big") for t, x, y, p in events)
