"""AEDAT 1.0 and 2.0, as jAER writes them: comment lines, then big-endian pairs of address and time."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from evsr.errors import DamageError, DataError
from evsr.events import Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions, provenance
from evsr.formats.ordering import LATE_US
from evsr.formats.shared.binary.clock import MINUTE_US, Clock
from evsr.formats.shared.binary.headers import Header, read_header
from evsr.formats.shared.binary.jaer_chips import (
    DVS128,
    DVS1280,
    Chip,
    chip_behind,
    chip_holding,
    chip_named,
)
from evsr.formats.shared.binary.limits import fit_to_clock, refuse_misread_gaps, refuse_size
from evsr.layouts import FileLayout

_RECORDS = {
    "1.0": np.dtype([("address", ">u2"), ("t", ">u4")]),
    "2.0": np.dtype([("address", ">u4"), ("t", ">u4")]),
}
_END = "#End Of ASCII Header"
_IMU_RECORDS = 7
_PADDING = "evsr padding records: "
_TRIGGER = 1 << 10


def _clock() -> Clock:
    return Clock(32, MINUTE_US, MINUTE_US, LATE_US)


def read(source: Source, options: ReadOptions) -> Recording:
    header = read_header(source, b"#", _END.encode())
    version = header.find(r"!AER-DAT(\S{0,8})")
    record = _RECORDS.get("1.0" if version is None else version)
    if record is None:
        raise source.error(f"is AEDAT {version!r}, not 1.0 or 2.0; check the file")
    sample = np.frombuffer(header.sample, record, len(header.sample) // record.itemsize)
    if version is None and not _keeps_time(sample["t"]):
        raise source.error(
            "has no AEDAT header, and no AEDAT 1.0 records; "
            "if it is a Prophesee capture with no header, give --from evt2, evt21 or evt3"
        )
    java_class = header.find(r"AEChip:[ \t]*(\S{1,200})")
    named = chip_named(java_class or "")
    chip = named or _guess_chip(source, java_class, sample["address"].astype(np.uint32), options.sensor)
    offset_us = header.number("evsr time offset us: ") or 0
    misfit = None if named else _misfit(source, chip, options.sensor)
    return Recording(
        f"AEDAT {version or '1.0'}",
        lambda _: _decode(header, record, chip, offset_us, misfit, options.chunk_size),
        header.size("evsr size: ", "evsr size: [0-9]+x") or chip.size,
        header.total(record.itemsize),
        steps=header.steps(),
        layout=FileLayout("aedat2", chip=chip.name) if version == "2.0" else None,
    )


def _keeps_time(t_us: np.ndarray) -> bool:
    """Whether a file with no signature looks like a recording: most steps of its clock are short."""
    steps = np.diff(t_us.astype(np.int64))
    return bool(np.count_nonzero((steps >= 0) & (steps < 1_000_000)) > len(steps) // 2)


def _guess_chip(
    source: Source, java_class: str | None, addresses: np.ndarray, sensor: tuple[int, int] | None
) -> Chip:
    if java_class is not None:
        raise source.error(
            f"names the chip {java_class!r}, whose addresses evsr does not know; if it "
            "is laid out as a known chip is, such as DVS128 or Davis346, name that in its AEChip line"
        )
    names, chip = "names no chip", chip_behind(addresses, sensor)
    if chip is None and sensor:
        raise source.error(f"{names}, and its addresses fit no {sensor[0]}x{sensor[1]} chip; check --sensor")
    if chip is None:
        raise source.error(f"{names}, so its addresses cannot be decoded; give its size with --sensor WxH")
    source.notice(f"{names}; its addresses are read as a {chip.name.rpartition('.')[2]}'s")
    return chip


def _misfit(source: Source, chip: Chip, sensor: tuple[int, int] | None) -> DataError:
    """The error for a later address that a guessed chip cannot have. With no size, the guess is in doubt."""
    problem = f"began as a {chip.name.rpartition('.')[2]} recording, but an address is too wide"
    if sensor is None:
        return source.error(f"{problem}; give its size with --sensor WxH")
    return source.error(problem, DamageError)


def _decode(
    header: Header, record: np.dtype, chip: Chip, offset_us: int, misfit: DataError | None, count: int
) -> Iterator[Events]:
    clock, others = _clock(), Counter[str]()
    padding = int(header.number(_PADDING) == 1)
    for block in header.records(record.itemsize, count):
        pairs, padding = np.frombuffer(block, record)[padding:], 0
        addresses = pairs["address"].astype(np.uint32)
        t = clock.unwrap(pairs["t"].astype(np.uint32), offset_us)
        bits_used = np.bitwise_or.reduce(addresses)
        too_wide = misfit and bits_used & chip.spare_bits and chip.is_foreign(addresses).any()
        if too_wide:
            good = int(chip.is_foreign(addresses).argmax())
            addresses, t = addresses[:good], t[:good]
        if bits_used & chip.other_bits:
            pixels = addresses & chip.other_bits == 0
            others.update(_count_others(addresses[~pixels], chip))
            header.source.left_out = {**others, "IMU samples": -(-others["IMU samples"] // _IMU_RECORDS)}
            addresses, t = addresses[pixels], t[pixels]
        yield chip.decode(addresses, t)
        if misfit and too_wide:
            raise misfit


def _count_others(addresses: np.ndarray, chip: Chip) -> dict[str, int]:
    if chip.other_bits == DVS128.other_bits:
        return {"triggers": len(addresses)}
    samples = addresses[addresses >> 31 == 1]
    imu = int(np.count_nonzero(samples >> 10 & 3 == 3))
    return {"frame pixels": len(samples) - imu, "IMU samples": imu, "triggers": len(addresses) - len(samples)}


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    refuse_size(stream, target, "AEDAT 2.0", *DVS1280.size)
    chip = chip_holding((stream.width, stream.height), options.layout.chip)
    offset_us, blocks = fit_to_clock(stream, 32)
    blocks = refuse_misread_gaps(blocks, _clock(), offset_us, target, "AEDAT 2.0")
    first = next(blocks, Events.empty())
    # Readers such as tonic's take a first byte of "#" for one more comment, so a trigger goes before it.
    padding = [
        (_TRIGGER, first.t[0] & 0xFFFF_FFFF) for byte in chip.encode(first[:1]) >> 24 if byte == ord("#")
    ]
    lines = [
        "#!AER-DAT2.0",
        "# This is a raw AE data file - do not edit",
        "# Data format is int32 address, int32 timestamp (8 bytes total), repeated for each event",
        "# Timestamps tick is 1 us",
        f"# AEChip: {chip.name}",
        f"# evsr size: {stream.width}x{stream.height}",
        f"# evsr time offset us: {offset_us}",
        f"# evsr: {provenance(stream)}",
        *(f"# {_PADDING}1" for _ in padding),
        _END,
    ]
    target.file.write("".join(f"{line}\r\n" for line in lines).encode())
    target.file.write(np.array(padding, _RECORDS["2.0"]).tobytes())
    for block in chain([first], blocks):
        pairs = np.empty(len(block), _RECORDS["2.0"])
        pairs["address"], pairs["t"] = chip.encode(block), block.t.astype(np.uint32)
        target.file.write(pairs.data)
