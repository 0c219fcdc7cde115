"""The two rate curves behind a DFRF, as in the 2019 paper's figures."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from evsr.events import Stream
from evsr.metrics.histogram import Histogram
from evsr.metrics.rates import BIN_US, RateDifference
from evsr.pictures import style
from evsr.pictures.figure import ink, new_figure
from evsr.pictures.output import STILLS, Destination, picture_kind, save

_COLUMNS = 512


def plot_dfrf(reference: Stream, candidate: Stream, path: Destination, bin_us: int = BIN_US) -> float:
    """Draw both rate curves and their difference, and return the DFRF, all from one pass."""
    picture_kind(path, STILLS)
    curves = Curves()
    rates = RateDifference(bin_us, curves.add)

    def images() -> Iterator[Figure]:
        percent = rates.measure(reference, candidate)
        yield from _draw(curves, rates, percent, (reference.name, candidate.name))

    save(images(), path)
    return rates.percent() or 0.0


class Curves:
    """Sums over at most `_COLUMNS` columns of `width` bins each. The width doubles as the recording grows."""

    def __init__(self) -> None:
        self.width = 1
        self._sums = np.zeros((5, _COLUMNS))  # Of r, c, r², rc and c², for bin counts r and c.

    def add(self, reference: Histogram, candidate: Histogram) -> None:
        r, c = reference.values.astype(float), candidate.values.astype(float)
        last = max(int(bins.index[-1]) for bins in (reference, candidate) if len(bins))
        while last >= self.width * _COLUMNS:
            self._sums = np.hstack([self._sums[:, ::2] + self._sums[:, 1::2], np.zeros((5, _COLUMNS // 2))])
            self.width *= 2
        products = r * candidate.at(reference.index)
        terms = (reference, r), (candidate, c), (reference, r * r), (reference, products), (candidate, c * c)
        for sums, (bins, values) in zip(self._sums, terms, strict=True):
            sums += np.bincount(bins.index // self.width, values, _COLUMNS)

    def percent_of_mean(self, rates: RateDifference) -> tuple[np.ndarray, np.ndarray]:
        """Column edges in bins; and rows of each side's mean rate and of their RMS difference."""
        edges = np.append(np.arange(0, rates.bins, self.width), rates.bins)
        r, c, rr, rc, cc = self._sums[:, : len(edges) - 1] / np.diff(edges)
        a, b = 100 * rates.bins / rates.reference_events, 100 * rates.bins / rates.candidate_events
        difference = np.sqrt((a * a * rr - 2 * a * b * rc + b * b * cc).clip(0))
        return edges, np.array([a * r, b * c, difference])


def _draw(curves: Curves, rates: RateDifference, percent: float, names: tuple[str, str]) -> Iterator[Figure]:
    edges, (reference, candidate, difference) = curves.percent_of_mean(rates)
    unit, unit_us = style.time_unit(rates.bins * rates.bin_us)
    times = edges * (rates.bin_us / unit_us)
    title = f"DFRF {percent:.2f}% in bins of {style.duration(rates.bin_us)}"
    if curves.width > 1:
        title += f", drawn in steps of {style.duration(curves.width * rates.bin_us)}"
    keys = [
        f"reference: {style.caption(names[0], 36)}, {rates.reference_events:,} events",
        f"candidate: {style.caption(names[1], 36)}, {rates.candidate_events:,} events",
    ]
    with new_figure(1100, 600) as figure:
        figure.set_layout_engine("constrained")
        above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        above.stairs(reference, times, fill=True, color=ink(style.OFF), alpha=0.35, label=keys[0])
        above.stairs(candidate, times, baseline=None, color=ink(style.ON), label=keys[1])
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        above.set(title=title, ylabel="event rate (% of its mean)", ylim=0, xlim=(0, times[-1]))
        below.stairs(difference, times, fill=True, color="0.45")
        below.set(ylabel="RMS difference (%)", ylim=(0, max(1, 1.05 * difference.max())))
        below.set_xlabel(f"time from the reference's first event ({unit})")
        yield figure
