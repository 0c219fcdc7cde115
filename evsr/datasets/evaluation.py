"""Degrade a recording, restore it with a method, and compare the result with what was taken away."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from evsr import spatial, temporal
from evsr.checks import checked_seed, either
from evsr.choices import EVALUATED_METHODS, METHODS, PROCESSES, TESTS, Motion, Test
from evsr.errors import UsageError, collect_notices, notice
from evsr.events import Events, Stream
from evsr.metrics.comparison import compare
from evsr.metrics.pixels import PixelCounts, pixel_index
from evsr.metrics.results import Evaluation, mean
from evsr.runtime.spool import rereadable
from evsr.spatial import copying

BASELINE = "copy"

_RATE = 4

Restore = Callable[..., Stream]
"""Takes the degraded stream, and the scale and gain or else the rate."""


class _Recording(NamedTuple):
    stream: Stream
    seed: int
    without_hot_pixels: Callable[[Stream], Stream]
    """Predicting those is no merit."""


def _changed(
    stream: Stream, change: Callable[[Events], Events], size: tuple[int, int] | None = None
) -> Stream:
    """What a test makes of a recording has no use for its frames, or for a line on what was removed."""
    width, height = size or (stream.width, stream.height)
    return Stream(width, height, lambda: map(change, stream), stream.name, absolute_time=stream.absolute_time)


def _restore(recording: _Recording, restore: Restore) -> float | None:
    """Section 3.3 of Li, Li and Shi (2019): halve, and enlarge at gain 1."""
    truth = recording.stream
    return compare(truth, restore(spatial.downscale(truth, 2), scale=2, gain=1))["van_rossum_error"]


def _finer(recording: _Recording, restore: Restore) -> float | None:
    """The middle pixels of 3×3 blocks are a real, coarser sensor. The other eight are the truth."""
    stream = recording.stream
    width, height = stream.width // 3, stream.height // 3
    if not width or not height:
        return None

    def blocks(events: Events, middle: bool) -> Events:
        x, y = events.x, events.y
        return events[(x < 3 * width) & (y < 3 * height) & (((x % 3 == 1) & (y % 3 == 1)) == middle)]

    def coarse(events: Events) -> Events:
        t, x, y, p = blocks(events, True).columns
        return Events(t, x // 3, y // 3, p)

    unseen = partial(blocks, middle=False)
    result = restore(_changed(stream, coarse, (width, height)), scale=3, gain=9)
    truth = _changed(recording.without_hot_pixels(stream), unseen)
    return compare(truth, _changed(result, unseen))["van_rossum_cosine"]


def _refill(recording: _Recording, restore: Restore) -> float | None:
    """Keep a random quarter. The events that a method adds should be those that were withheld."""
    stream = recording.stream

    def share(kept: bool) -> Stream:
        def chunks() -> Iterator[Events]:
            random = np.random.default_rng(recording.seed)
            return (chunk[(random.random(len(chunk)) < 1 / _RATE) == kept] for chunk in stream)

        return replace(_changed(stream, lambda chunk: chunk), chunks=chunks)

    withheld, added = map(recording.without_hot_pixels, (share(False), restore(share(True), rate=_RATE)))
    return compare(withheld, added)["van_rossum_cosine"]


def _copied(stream: Stream, scale: int, gain: float) -> Stream:
    size = stream.width * scale, stream.height * scale
    return stream.derive(lambda: copying.upscale(stream, size, gain, 0), {"step": BASELINE}, size=size)


def _jittered(stream: Stream, rate: int, seed: int) -> Stream:
    """The baseline of `refill`: copies of each event, each at a random one of the 3×3 pixels around it."""

    def chunks() -> Iterator[Events]:
        random = np.random.default_rng([seed, 1])
        for chunk in stream:
            t, x, y, p = (column.repeat(rate - 1) for column in chunk.columns)
            down, across = np.divmod((9 * random.random(len(t))).astype(np.int32), 3)
            x, y = (x + across - 1).clip(0, stream.width - 1), (y + down - 1).clip(0, stream.height - 1)
            yield Events(t, x, y, p)

    return stream.derive(chunks, {"step": BASELINE})


class _Test(NamedTuple):
    score: Callable[[_Recording, Restore], float | None]
    metric: str
    higher_is_better: bool
    options: dict[str, int]
    """What it asks of a method."""


_TESTS = {
    "restore": _Test(_restore, "van_rossum_error", False, {"scale": 2, "gain": 1}),
    "finer": _Test(_finer, "van_rossum_cosine", True, {"scale": 3, "gain": 9}),
    "refill": _Test(_refill, "van_rossum_cosine", True, {"rate": _RATE}),
}


class Trials:
    """Which methods take which tests, checked before any recording is read, and their scores so far."""

    def __init__(
        self,
        tests: Sequence[Test],
        methods: Sequence[str],
        models: Sequence[str | os.PathLike[str]],
        motion: Motion | None,
        seed: int,
    ) -> None:
        self._seed = checked_seed(seed)
        for what, names, known in (("test", tests, TESTS), ("method", methods, EVALUATED_METHODS)):
            if unknown := [name for name in names if name not in known]:
                raise UsageError(f"{what} must be {either(known)}, not {unknown[0]!r}")
        self._contenders: dict[str, dict[str, Restore]] = {}
        misfits: dict[str, UsageError] = {}
        for test in tests or TESTS:
            found = (
                self._temporal(methods, models, motion, test in tests)
                if test == "refill"
                else self._spatial(methods, models)
            )
            for name, restore in list(found.items()):
                try:
                    restore(Stream(1, 1, list), **_TESTS[test].options)
                except UsageError as error:
                    misfits[name] = error
                    del found[name]
            if len(found) > 1 or {*methods, *models} == {BASELINE}:
                self._contenders[test] = found
        for name in (*methods, *map(str, models)):
            taken = [found for found in self._contenders.values() if name in found]
            if not taken and not (name == METHODS[0] and "refill" in self._contenders):
                raise misfits.get(name) or UsageError(
                    f"{name} takes none of these tests; refill is for {either(PROCESSES)}, "
                    "and restore and finer are for the other methods"
                )
        if idle := [test for test in tests if test not in self._contenders]:
            raise UsageError(
                f"none of these methods takes the test {idle[0]}; add one, or leave the test out"
            )
        for misfit in misfits.values():
            notice(f"{misfit}; left it out of that test")
        self._rows: dict[str, list[Any]] = {test: [] for test in self._contenders}

    def _spatial(self, methods: Sequence[str], models: Sequence[Any]) -> dict[str, Restore]:
        upscale = partial(spatial.upscale_spatial, seed=self._seed)
        names = [name for name in methods if name in METHODS] if methods or models else METHODS[:1]
        found: dict[str, Restore] = {name: partial(upscale, method=name) for name in names}
        return found | {str(model): partial(upscale, model=model) for model in models} | {BASELINE: _copied}

    def _temporal(
        self, methods: Sequence[str], models: Sequence[Any], motion: Motion | None, asked: bool
    ) -> dict[str, Restore]:
        """`learned` names the default of either kind."""
        options: dict[str, Any] = {"added_only": True, "seed": self._seed} | (
            {"motion": motion} if motion else {}
        )
        names: list[Any] = [name for name in methods if name in PROCESSES]
        if not (methods or models) or (asked and not names and METHODS[0] in methods):
            names = [PROCESSES[0]]
        found: dict[str, Restore] = {
            n: partial(temporal.upsample_temporal, process=n, **options) for n in names
        }
        return found | {BASELINE: partial(_jittered, seed=self._seed)}

    def add(self, stream: Stream) -> None:
        """Score one recording, which is read twice for each figure."""
        stream = rereadable(stream)
        hot = cache(lambda: PixelCounts.of(stream).hot_alone())

        def without_hot_pixels(other: Stream) -> Stream:
            return _changed(other, lambda chunk: chunk[~hot()[pixel_index(chunk, stream.width)]])

        recording = _Recording(stream, self._seed, without_hot_pixels)
        with collect_notices() as lines:
            scores = {
                test: {name: _TESTS[test].score(recording, restore) for name, restore in found.items()}
                for test, found in self._contenders.items()
            }
        for line in dict.fromkeys(lines):
            notice(line)
        for test, figures in scores.items():
            self._rows[test].append({"file": stream.name, "scores": figures})

    def results(self) -> dict[str, Evaluation]:
        return {
            test: {
                "metric": _TESTS[test].metric,
                "higher_is_better": _TESTS[test].higher_is_better,
                "mean": {name: mean(row["scores"][name] for row in rows) for name in self._contenders[test]},
                "recordings": rows,
            }
            for test, rows in self._rows.items()
        }
