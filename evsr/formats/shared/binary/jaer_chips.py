"""How each jAER chip packs a pixel event into an AEDAT 1.0 or 2.0 address."""

import re
from dataclasses import dataclass, replace

import numpy as np

from evsr.events import Events


@dataclass(frozen=True)
class Field:
    shift: int
    bits: int

    def take(self, addresses: np.ndarray) -> np.ndarray:
        values = (addresses >> self.shift).astype(np.uint16)
        values &= (1 << self.bits) - 1
        return values

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1 << self.shift

    def put(self, values: np.ndarray) -> np.ndarray:
        return np.left_shift(values, self.shift, dtype=np.uint32)


@dataclass(frozen=True)
class Chip:
    name: str
    size: tuple[int, int]
    x: Field
    y: Field
    p: Field
    other_bits: int = 0
    """A record with any of these set is not a pixel event."""
    on: int = 1
    flipped: str = "xy"
    """The axes along which addresses count from the right or the bottom."""

    @property
    def spare_bits(self) -> int:
        return 0xFFFF_FFFF & ~(self.x.mask | self.y.mask | self.p.mask | self.other_bits)

    def is_foreign(self, addresses: np.ndarray) -> np.ndarray:
        """Which have a bit set that this chip never sets. A DAVIS's other records use them all."""
        foreign: np.ndarray = addresses & self.spare_bits != 0
        return (
            foreign & (addresses & self.other_bits == 0)
            if self.other_bits == DAVIS240.other_bits
            else foreign
        )

    def decode(self, addresses: np.ndarray, t: np.ndarray) -> Events:
        x, y, p = (field.take(addresses) for field in (self.x, self.y, self.p))
        # An address past the chip's edge comes out above 60,000, so it stays outside every sensor.
        x, y = self._flip(x, y)
        return Events(t, x, y, (p == self.on).view(np.uint8))

    def encode(self, events: Events) -> np.ndarray:
        x, y = self._flip(events.x, events.y)
        addresses = self.x.put(x)
        addresses |= self.y.put(y)
        addresses |= self.p.put(events.p if self.on else events.p ^ 1)
        return addresses

    def _flip(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            self.size[0] - 1 - x if "x" in self.flipped else x,
            self.size[1] - 1 - y if "y" in self.flipped else y,
        )


def _davis(name: str, size: tuple[int, int]) -> Chip:
    name = f"eu.seebetter.ini.chips.davis.{name}"
    return Chip(name, size, Field(12, 10), Field(22, 9), Field(11, 1), 1 << 31 | 1 << 10)


_RETINA = "ch.unizh.ini.jaer.chip.retina."
DVS128 = Chip(_RETINA + "DVS128", (128, 128), Field(1, 7), Field(8, 7), Field(0, 1), 1 << 31 | 1 << 15, on=0)
DVS640 = Chip(_RETINA + "DVS640", (640, 480), Field(1, 10), Field(11, 10), Field(0, 1))
DVS1280 = Chip(_RETINA + "DVS1280x720SD", (1280, 720), Field(1, 11), Field(12, 10), Field(0, 1))
IMX636 = Chip("PropheseeIMX636HD", (1280, 720), Field(0, 11), Field(11, 11), Field(22, 1), flipped="y")
DAVIS240 = _davis("DAVIS240C", (240, 180))
DAVIS346 = _davis("Davis346red", (346, 260))
DAVIS640 = _davis("Davis640", (640, 480))

_BY_CLASS = {
    r"dvs128|tmpdiff128": DVS128,
    r"dvs640": DVS640,
    r"dvs1280x720": DVS1280,
    r"propheseeimx636": IMX636,
    r"davis128": _davis("Davis128", (128, 128)),
    r"davis208": _davis("Davis208PixelParade", (208, 192)),
    r"davis240|dvs240|sbret[12]0": DAVIS240,
    r"davis346": DAVIS346,
    r"davis640": DAVIS640,
    r"dvxplorerlite": replace(_davis("DVXplorerLite", (320, 240)), flipped=""),
    r"dvxplorer": replace(_davis("DVXplorer", (640, 480)), flipped=""),
}


def chip_named(java_class: str) -> Chip | None:
    """The chip of a jAER class or of its kin, such as `Davis346blue`."""
    name = java_class.rpartition(".")[2].lower()
    for start, chip in _BY_CLASS.items():
        if re.match(rf"(?:{start})(?!\d|.*stereo)", name):
            return replace(chip, name=java_class) if re.fullmatch(r"[\w.$]+", java_class, re.ASCII) else chip
    return None


def chip_holding(size: tuple[int, int], wanted: str | None) -> Chip:
    """The wanted chip or a DAVIS, if it has exactly this size, or else the smallest DVS that holds it."""
    choices = chip_named(wanted or ""), DAVIS240, DAVIS346, DAVIS640
    exact = [chip for chip in choices if chip and chip.size == size]
    roomy = [chip for chip in (DVS128, DVS640) if size[0] <= chip.size[0] and size[1] <= chip.size[1]]
    return (*exact, *roomy, DVS1280)[0]


def chip_behind(addresses: np.ndarray, size: tuple[int, int] | None) -> Chip | None:
    """The chip that explains these addresses. Beyond the DVS128, it takes the sensor's size to tell.

    Chips of that size come first: a few events in one corner fit the layouts of others too.
    """
    sized = [chip for chip in (DVS640, DVS1280, IMX636) if chip.size == size]
    larger = [_davis("DAVIS", size)] if size and max(size) > max(DVS128.size) else []
    smaller = [_davis("DAVIS", size)] if size and not larger else []
    for chip in (*sized, *larger, DVS128, *smaller):
        # A few foreign addresses are damage, which decoding reports.
        if np.count_nonzero(chip.is_foreign(addresses)) <= (len(addresses) // 100 if size else 0):
            return chip
    return None
