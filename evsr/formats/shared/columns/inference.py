"""Deciding a table's layout, and refusing to where the evidence allows two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from evsr.errors import DataError, NotARecordingError
from evsr.events import MAX_SIDE
from evsr.formats.base import ReadOptions, Source
from evsr.formats.shared.columns.conversion import POWERS, ROUNDING_ADVICE, WRAPPED, Layout
from evsr.formats.shared.columns.names import ROLES, UNIT_NAMES, Choice, choice_of, positions_of, unit_of

_FEW = 100
"""A value that another outnumbers by this much is damage."""
_COMMON_ORDERS = ("txyp", "xytp", "xypt")
# A Unix time reaches 1e11 seconds in the year 5138, so anything larger has a finer unit.
_EPOCH_LIMITS = (("s", 1e11), ("ms", 1e14), ("us", 1e17), ("ns", np.inf))


@dataclass(frozen=True)
class Clues:
    """What a reader knows about a table before it converts any of it."""

    names: Sequence[str]
    """One per column; empty strings where there are none."""
    sample: Sequence[np.ndarray]
    """The same early rows of each column, whatever the chunk size. NaN marks what is not a number."""
    integers: Sequence[bool]
    """Whether each column is stored as integers."""
    units: Mapping[int, str] = field(default_factory=dict)
    """Time units that the file states, by column."""
    usual_unit: str | None = None
    """The unit that this kind of file has unless its values say otherwise."""
    stride: int = 1
    """The sample is one row in this many."""
    unit: str | None = None
    """The time unit that the file states, whichever column holds t."""
    precisions: Mapping[int, float] = field(default_factory=dict)
    """By column, the step between the values that can be stored, if it is a short float or rounded text."""


def decide(source: Source, options: ReadOptions, clues: Clues) -> Layout:
    """Options decide first, then names, then values; what only the values say is reported."""
    with np.errstate(invalid="ignore", over="ignore"):
        # Adding 0 quiets a signalling NaN, which would warn in each later step.
        sample = [np.asarray(column, np.float64) + 0.0 for column in clues.sample]
    assumed = []
    order = _chosen_order(source, choice_of(options.columns), clues.names)
    if order is None:
        known = dict(zip("t", clues.units, strict=False)) | positions_of(clues.names)
        order = _order_by_values(source, known, clues.names, sample, options)
        is_standard = order == (0, 1, 2, 3) and 0 in clues.units and not any(clues.names)
        if len(known) < len(ROLES) and not is_standard:
            assumed.append(f"the columns as {','.join(_spelled(order, len(sample)))} (--columns)")
    t, p = sample[order[0]], sample[order[3]]
    unit = options.time_unit or unit_of(clues.names[order[0]]) or clues.units.get(order[0]) or clues.unit
    whole, is_stated = False, unit is not None
    if unit is None:
        unit, whole = _unit_by_values(source, t[np.isfinite(t)], clues.integers[order[0]], clues)
        if unit != clues.usual_unit:
            assumed.append(f"times as {UNIT_NAMES[unit]} (--time-unit)")
    _refuse_lost_precision(
        source, t, clues.precisions.get(order[0], 0), unit if is_stated or not whole else None
    )
    if assumed and len(t):
        source.notice(f"going by the values, took {' and '.join(assumed)}")
    return Layout(order, unit, whole, _off_values(p), None if is_stated else unit, options.round_coordinates)


def _refuse_lost_precision(source: Source, t: np.ndarray, precision: float, unit: str | None) -> None:
    """Steps of over a millisecond that merge events, or of a second, are no camera's clock."""
    size = float(np.abs(t[np.isfinite(t)]).max(initial=0))
    if unit is None:
        # A float this large has no room for a fraction, so its wholeness says nothing about the unit.
        unit = "us" if size < 1e9 or precision < 1 else next(u for u, most in _EPOCH_LIMITS if size < most)
    step_s = precision * 10.0 ** (POWERS[unit] - 6)
    if step_s >= 1 or (step_s > 1e-3 and (t[1:] == t[:-1]).any()):
        raise source.error(
            f"the precision of its times was lost: values such as {size:.6g} are stored in steps of "
            f"{precision:.3g}; export them again as 64-bit numbers, or as text with every digit"
        )


def _chosen_order(source: Source, choice: Choice, names: Sequence[str]) -> tuple[int, ...] | None:
    if choice.positions and max(choice.positions) >= len(names):
        raise source.error(f"has {len(names)} columns, fewer than --columns lists")
    folded = [name.casefold() for name in names]
    for name in choice.names:
        if name.casefold() not in folded:
            raise source.error(f"has no column {name!r} for --columns; it has {_listed(names)}")
    return choice.positions or tuple(folded.index(name.casefold()) for name in choice.names) or None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12]))[:200] if any(names) else f"{len(names)} unnamed columns"


def _spelled(order: Sequence[int], width: int) -> str:
    return "".join(ROLES[order.index(at)] if at in order else "_" for at in range(width))


def _order_by_values(
    source: Source,
    known: Mapping[str, int],
    names: Sequence[str],
    sample: Sequence[np.ndarray],
    options: ReadOptions,
) -> tuple[int, ...]:
    missing = [role for role in ROLES if role not in known]
    free = [at for at, column in enumerate(sample) if at not in known.values() and _is_numeric(column)]
    if missing and (len(free) != len(missing) or len(set(known.values())) < len(known)):
        advice = "give --columns, such as _,t,x,y,p to skip the first"
        raise source.error(
            f"cannot tell which column holds {', '.join(missing)} among {_listed(names)}; "
            + (advice if len(names) >= len(ROLES) else "events need all of t, x, y and p"),
            _kind_of_failure(names, known, [sample[at] for at in free]),
        )
    places = [{**known, **dict(zip(missing, at, strict=True))} for at in permutations(free, len(missing))]
    orders = [tuple(place[role] for role in ROLES) for place in places]
    if "x" in missing and "y" in missing:
        orders = [order for order in orders if order[1] < order[2]]
    if not missing or not len(sample[0]):
        return orders[0]
    whole, rounded = (_plausible(orders, sample, rounds) for rounds in (False, True))
    kind = _kind_of_failure(names, known, [sample[at] for at in free])
    if rounded and not whole and not options.round_coordinates and kind is DataError:
        raise source.error(f"its x and y seem to have fractions; {ROUNDING_ADVICE}")
    orders = whole or (rounded if options.round_coordinates else [])
    if (sensor := options.sensor) is not None:
        orders = _narrowed(orders, lambda o: max(np.nanmax(sample[at]) for at in o[1:3]) < max(sensor))
    orders = _narrowed(orders, lambda o: _spelled(o, len(sample)).replace("_", "") in _COMMON_ORDERS)
    if len(orders) == 1:
        return orders[0]
    if not orders:
        raise source.error(
            "the values fit no order of a time, two pixel coordinates and a polarity; "
            "give --columns, such as t,x,y,p, to have the first bad one named",
            kind,
        )
    readings = " or ".join(",".join(_spelled(order, len(sample))) for order in orders[:4])
    raise source.error(f"the columns could be {readings}; say which with --columns")


def _kind_of_failure(
    names: Sequence[str], known: Mapping[str, int], free: Sequence[np.ndarray]
) -> type[DataError]:
    """Tell events in a muddle from labels, poses and the like, which a run over a dataset skips."""
    spare = len(free) + len(known) - len(ROLES)
    if "p" in known or (len(known) == 3 and not free):
        return DataError
    if {"w", "h"} <= set(names) or {"width", "height"} <= set(names):  # Boxes, whose class looks like p.
        return NotARecordingError
    has_polarity = any(_polarity_share(column) > 0.6 for column in free)
    pixels = sum(_pixel_share(column) > 0.6 for column in free) + ("x" in known) + ("y" in known)
    return (
        DataError if has_polarity and (spare == 0 or (0 < spare < 3 and pixels >= 3)) else NotARecordingError
    )


def _pixel_share(column: np.ndarray, rounds: bool = False) -> float:
    column = np.rint(column) if rounds else column
    return np.count_nonzero((column >= 0) & (column < MAX_SIDE) & (column == np.floor(column))) / (
        len(column) or 1
    )


def _polarity_share(column: np.ndarray) -> float:
    return np.count_nonzero(np.isin(column, (1.0, 0.0, -1.0, *map(float, WRAPPED)))) / (len(column) or 1)


def _is_numeric(column: np.ndarray) -> bool:
    return not len(column) or bool(np.isfinite(column).mean() >= 0.5)


def _narrowed(
    orders: list[tuple[int, ...]], test: Callable[[tuple[int, ...]], bool]
) -> list[tuple[int, ...]]:
    return [order for order in orders if test(order)] or orders


def _plausible(
    orders: list[tuple[int, ...]], sample: Sequence[np.ndarray], rounds: bool
) -> list[tuple[int, ...]]:
    """The orders that most rows fit. A few bad or late rows must not change the answer."""
    pixel, polarity = [_pixel_share(column, rounds) for column in sample], list(map(_polarity_share, sample))
    rising = [np.count_nonzero(c[1:] < c[:-1]) <= len(c) // 10 for c in sample]
    fit = {order: min(pixel[order[1]], pixel[order[2]], polarity[order[3]]) for order in orders}
    return (
        [order for order in orders if rising[order[0]] and fit[order] >= 0.9]
        or [order for order in orders if rising[order[0]] and fit[order] > 0.6]
        or [order for order in orders if fit[order] >= 0.9]
    )


def _unit_by_values(source: Source, t: np.ndarray, integers: bool, clues: Clues) -> tuple[str, bool]:
    """The unit, and whether it rests on times being whole."""
    usual, t = clues.usual_unit, np.sort(t)
    t = t[np.append(True, t[1:] > t[:-1])[: len(t)]]
    size = abs(float(t[len(t) // 2])) if len(t) else 0.0
    by_size = next(unit for unit, limit in _EPOCH_LIMITS if size < limit)
    if np.count_nonzero(t != np.floor(t)) > len(t) / 5:
        if by_size == "s" and usual != "s" and len(t) >= 100 and np.mean(np.diff(t) >= clues.stride) > 0.5:
            raise source.error(
                f"times such as {t[len(t) // 2]:.15g} have fractions, as seconds do, but are too far apart "
                "for seconds; give --time-unit s, ms or us"
            )
        return by_size, False
    if by_size == "ns" and usual != "us":
        return "ns", False
    # So few floats may all be whole by chance.
    if not integers and len(t) < 8 and by_size == "s":
        if usual is not None:
            return usual, usual != "s"
        if t.any() and np.abs(t).max() < 1000:
            raise source.error(
                f"times such as {t[-1]:.1f} could be seconds or microseconds; give --time-unit s or us"
            )
    return "us", True


def _off_values(p: np.ndarray) -> tuple[int, ...]:
    """Beside zeros, 255 is not a wrapped -1: it may be ON, or damage."""
    zeros, wrapped = np.count_nonzero(p == 0), np.count_nonzero(np.isin(p, tuple(map(float, WRAPPED))))
    if np.count_nonzero(p == -1) > zeros // _FEW:
        return (-1,)  # Zeros beside them are a third state, as CeleX has: no change in brightness.
    if zeros and zeros >= wrapped:
        return (0,)
    return (*WRAPPED, -1) if wrapped else (0, -1, *WRAPPED)
