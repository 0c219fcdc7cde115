"""Prophesee RAW: `%` lines, then the camera's words in EVT 2.0, 2.1 or 3.0."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from evsr.events import Events, Stream
from evsr.formats.base import ReadOptions, Recording, Source, Target, WriteOptions, provenance
from evsr.formats.codecs.prophesee import evt2, evt3
from evsr.formats.codecs.prophesee.words import MOST_WRAPS, WordDecoder
from evsr.formats.shared.binary.headers import Header, read_header
from evsr.formats.shared.binary.limits import USE_ANOTHER, fit_to_clock, refuse_size
from evsr.formats.shared.room import Room
from evsr.layouts import FileLayout

_VERSIONS = {"evt2": "2.0", "evt21": "2.1", "evt3": "3.0"}
_BYTES_PER_EVENT = {"2.0": 4, "2.1": 6, "3.0": 5}
_MAX_SIDE = 2048
_MOST_BLOCK_BYTES = 1 << 18

# Older headers give no size, only the camera's `system_ID` or words that name its sensor.
_SENSORS = (
    ((320, 320), r"genx320|generation 320", (0x3B, 0x40)),
    (
        (1280, 720),
        r"imx6[34]6|gen4|generation 4",
        (0x1A, 0x1E, 0x1F, 0x20, 0x27, 0x2E, 0x30, 0x31, 0x32, 0x35),
    ),
    ((640, 480), r"gen3|generation 3", (0x15, 0x17, 0x19, 0x1C, 0x1D, 0x21, 0x22, 0x23, 0x28, 0x29)),
)
_FIRST_LITTLE_ENDIAN_SYSTEM = 0x37


def read(source: Source, options: ReadOptions) -> Recording:
    header = read_header(source, b"%", b"% end")
    version = _version(header, options)
    decoder: Callable[[], WordDecoder] = evt3.decoder
    if version != "3.0":
        decoder = partial(evt2.decoder, _header_word(header) if version == "2.1" else None)
    offset_us = header.number("t0 +") or 0
    return Recording(
        f"Prophesee RAW EVT {version}",
        lambda _: _decode(header, decoder(), offset_us, options.chunk_size),
        _stated_size(header) or options.sensor or _sensor_size(header),
        header.total(_BYTES_PER_EVENT[version]),
        steps=header.steps(),
        layout={"2.0": FileLayout("evt2"), "3.0": FileLayout("evt3")}.get(version),
    )


def _version(header: Header, options: ReadOptions) -> str:
    stated = header.find(r"format +([^;\s]{1,40})") or header.find(r"(evt +\S{1,40})")
    if stated is None:
        if options.sensor is None or options.format not in _VERSIONS:
            raise header.source.error(
                "names no encoding; give both --from evt2, evt21 or evt3, and --sensor WxH"
            )
        header.source.notice(f"names no encoding; read as EVT {_VERSIONS[options.format]}")
        return _VERSIONS[options.format]
    version = _VERSIONS.get(re.sub(r" +|\.0$|\.", "", stated.lower()))
    if version is None:
        raise header.source.error(
            f"is encoded as {stated!r}, not EVT 2.0, 2.1 or 3.0; export it with Metavision"
        )
    return version


def _header_word(header: Header) -> int:
    """Gen4.1 and IMX636 cameras send the upper half of an EVT 2.1 word first, which is called `legacy`."""
    if order := header.find(r"(?:format .{0,200};)?endianness[= ]+(\w+)"):
        return 0 if order == "legacy" else 1
    return 0 if 0 < (header.number("system_ID +") or 0) < _FIRST_LITTLE_ENDIAN_SYSTEM else 1


def _stated_size(header: Header) -> tuple[int, int] | None:
    in_format = header.size("format .{0,200};width=", "format .{0,200};height=")
    return in_format or header.size("geometry +", "geometry +[0-9]+x")


def _sensor_size(header: Header) -> tuple[int, int] | None:
    system = header.number("system_ID +")
    by_name = (size for size, words, _ in _SENSORS if header.find(rf"(?:plugin|sensor)_.{{0,80}}?({words})"))
    size = next((size for size, _, systems in _SENSORS if system in systems), None) or next(by_name, None)
    if size:
        header.source.notice(f"gives no size; assumed {size[0]}x{size[1]} from the camera it names")
    return size


def _decode(header: Header, decoder: WordDecoder, offset_us: int, count: int) -> Iterator[Events]:
    room = Room.for_pass()
    words = max(1, room.block_size(min(4 * count, _MOST_BLOCK_BYTES)) // decoder.word_bytes)
    header.source.left_out = decoder.left_out
    yield from decoder.decode(header.records(decoder.word_bytes, words), room, offset_us)


def write(stream: Stream, target: Target, options: WriteOptions) -> None:
    version = _VERSIONS[options.layout.format]
    codec = evt3 if version == "3.0" else evt2
    refuse_size(stream, target, f"EVT {version}", _MAX_SIDE, _MAX_SIDE)
    clock_bits = codec.LOW_BITS + codec.HIGH_BITS
    offset_us, blocks = fit_to_clock(stream, clock_bits)
    lines = [
        f"evt {version}",
        f"format {options.layout.format.upper()};height={stream.height};width={stream.width}",
        f"geometry {stream.width}x{stream.height}",
        f"t0 {offset_us}",
        f"evsr {provenance(stream)}",
        "end",
    ]
    target.file.write("".join(f"% {line}\n" for line in lines).encode())
    previous_us = None
    for block in blocks:
        if block.t[-1] >> clock_bits >= MOST_WRAPS:
            days = (MOST_WRAPS << clock_bits) // 86_400_000_000
            raise target.error(f"EVT {version} is written for up to {days:,} days of time; {USE_ANOTHER}")
        target.file.write(codec.encode(block, previous_us, stream.width).data)
        previous_us = int(block.t[-1])
