"""The header: compression, the table's position, and XML that describes each stream."""

import re
import struct
from dataclasses import dataclass, field
from typing import Any, BinaryIO
from xml.etree import ElementTree

import flatbuffers

from evsr.formats.base import MAX_HEADER_BYTES, Source, steps_of
from evsr.formats.codecs.aedat4 import flat

MAGIC = b"#!AER-DAT4.0\r\n"
NO_TABLE = -1

_COMPRESSIONS = ("none", "lz4", "lz4", "zstd", "zstd")

Attributes = dict[str, tuple[str, str]]
"""Each key's type and value."""


@dataclass(frozen=True)
class Channel:
    """One stream of the file."""

    number: int
    kind: str
    """The FlatBuffer identifier, such as EVTS or FRME."""
    name: str
    info: Attributes = field(default_factory=dict)
    module: str = "evsr"

    def get(self, key: str) -> str:
        return self.info.get(key, ("", ""))[1]

    @property
    def camera(self) -> str:
        return self.get("source")

    @property
    def size(self) -> tuple[int, int] | None:
        sides = self.get("sizeX"), self.get("sizeY")
        known = all(re.fullmatch(r"[1-9][0-9]{0,9}", side) for side in sides)
        return (int(sides[0]), int(sides[1])) if known else None

    @property
    def sealed(self) -> bool:
        """Whether its packets end in a seal, as `packets.py` describes."""
        return self.get("evsrSealed") == "true"

    @property
    def steps(self) -> tuple[dict[str, Any], ...]:
        return steps_of(self.get("evsr"))


@dataclass(frozen=True)
class Header:
    compression: str
    table_position: int
    channels: tuple[Channel, ...]


def read_header(source: Source, file: BinaryIO) -> tuple[Header, int]:
    """Return the header, and its length in bytes."""
    if file.read(len(MAGIC)) != MAGIC:
        raise source.error("does not begin as AEDAT 4.0 does; check that it is a whole recording")
    prefix = file.read(4)
    size = int.from_bytes(prefix, "little")
    if size > MAX_HEADER_BYTES:
        raise source.error(f"the header claims {size:,} bytes, over the limit of 16 MiB; copy the file again")
    buffer = prefix + file.read(size)
    try:
        table = flat.root(buffer, "IOHE")
        position, length = flat.vector(table, 2, 1)
        compression = _COMPRESSIONS[flat.scalar(table, 0, "<I")]
        channels = _channels(buffer[position : position + length])
        return Header(compression, flat.scalar(table, 1, "<q", NO_TABLE), channels), len(MAGIC) + len(buffer)
    except (*flat.CORRUPT, LookupError, ElementTree.ParseError):
        raise source.error("the AEDAT 4 header is cut short or corrupt; copy the file again") from None


def _channels(xml: bytes) -> tuple[Channel, ...]:
    channels = []
    for node in ElementTree.fromstring(xml).iterfind("node[@name='outInfo']/node"):
        own = {attr.get("key"): attr.text or "" for attr in node.iterfind("attr")}
        info = {
            attr.get("key", ""): (attr.get("type", "string"), attr.text or "")
            for attr in node.iterfind("node[@name='info']/attr")
        }
        names = own.get("originalOutputName", ""), own.get("originalModuleName", "")
        channels.append(Channel(int(node.attrib["name"]), own["typeIdentifier"], names[0], info, names[1]))
    return tuple(channels)


def header_bytes(header: Header) -> bytes:
    """Its length does not depend on the table's position, so it can be rewritten in place."""
    builder = flatbuffers.Builder()
    builder.ForceDefaults(True)
    xml = builder.CreateString(_xml(header))
    builder.StartObject(3)
    builder.PrependInt64Slot(1, header.table_position, NO_TABLE)
    builder.PrependUOffsetTRelativeSlot(2, xml, 0)
    builder.PrependInt32Slot(0, _COMPRESSIONS.index(header.compression), 0)
    builder.Finish(builder.EndObject(), b"IOHE")
    body = builder.Output()
    return MAGIC + struct.pack("<I", len(body)) + body


def _xml(header: Header) -> str:
    def node(parent: ElementTree.Element, name: str, attributes: Attributes) -> ElementTree.Element:
        child = ElementTree.SubElement(parent, "node", name=name, path=f"{parent.get('path', '/')}{name}/")
        for key, (kind, value) in sorted(attributes.items()):
            ElementTree.SubElement(child, "attr", key=key, type=kind).text = value
        return child

    document = ElementTree.Element("dv", version="2.0")
    streams = node(document, "outInfo", {})
    for channel in header.channels:
        own = {
            "compression": header.compression.upper(),
            "originalModuleName": channel.module or "evsr",
            "originalOutputName": channel.name,
            "typeDescription": channel.name,
            "typeIdentifier": channel.kind,
        }
        stream = node(streams, str(channel.number), {key: ("string", value) for key, value in own.items()})
        node(stream, "info", channel.info)
    ElementTree.indent(document, "    ")
    return ElementTree.tostring(document, encoding="unicode")
