"""`--companions`: the files of a data set that are not recordings, carried to the output folder."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evsr.datasets import annotations
from evsr.datasets.annotations import Change, Kind
from evsr.datasets.finding import name_parts
from evsr.errors import DataError, EvsrError, UsageError, describe, log, notice
from evsr.jobs import clips, journal
from evsr.jobs.plan import Plan
from evsr.sides.mapping import PixelMap, TimeMap

Row = dict[str, Any]

_KINDS_SHOWN = 12


def check(plan: Plan) -> None:
    """Refuse before any work to put a companion in the place of a file of the user's."""
    for source, target in plan.found.items():
        if plan.would_destroy(source, target):
            raise UsageError(
                f"{target}: lies among the inputs, and --companions could replace it; give -o another folder"
            )


def carry(plan: Plan, sources: list[str], rows: dict[str, Row]) -> list[Row]:
    """Write each of `sources`, given the metrics of the recordings. Return a row for each that failed."""
    carrier = _Carrier(plan, rows)
    failures = []
    for source in sources:
        try:
            carrier.carry(source)
        except (EvsrError, OSError) as error:
            log.error(line := describe(error))
            failures.append({"input": source, "error": line})
    notice(f"companions: mapped {_listed(carrier.mapped)}; copied unchanged {_listed(carrier.copied)}")
    return failures


def _listed(kinds: Counter[str]) -> str:
    shown = [f"{count:,} {kind}" for kind, count in kinds.most_common(_KINDS_SHOWN)]
    rest = sum(count for _, count in kinds.most_common()[_KINDS_SHOWN:])
    return ", ".join(shown) + f" and {rest:,} more" * (rest > 0) or "none"


class _Carrier:
    def __init__(self, plan: Plan, rows: dict[str, Row]) -> None:
        self._plan, self._folder = plan, plan.journal.folder
        self._label_unit = plan.jobs[0].options.get("label_unit")
        self._taken = {os.path.abspath(row["output"]) for row in rows.values() if "output" in row}
        self._named: dict[Path, list[Row]] = defaultdict(list)
        self._under: dict[Path, list[Row]] = defaultdict(list)
        for source, row in rows.items():
            place = Path(plan.found[source])
            self._named[place.parent / name_parts(source)[0]].append(row)
            for folder in place.parents:
                self._under[folder].append(row)
        self.mapped: Counter[str] = Counter()
        self.copied: Counter[str] = Counter()

    def carry(self, source: str) -> None:
        target, kind = Path(self._plan.found[source]), annotations.kind_of(source)
        if kind is None:
            self._write(source, target, Change())
            return
        stem = target.name[: -len(kind.ending)]
        own = self._named.get(target.parent / stem.rstrip("_-."), []) if stem else []
        # One without a recording of its name goes with all those in the nearest folder that has any.
        rows = own or next(self._under[folder] for folder in target.parents if folder in self._under)
        if not (done := [row for row in rows if "error" not in row]):
            raise DataError(f"{source}: is left out, because its recording failed")
        changes = {kind.concerning(_change(row)) for row in done}
        if len(changes) > 1:
            raise DataError(
                f"{source}: could go with {len(done):,} recordings that were changed differently; "
                f"name it after its own, or put it in a folder with that one"
            )
        (change,) = changes
        if own and "clips" in done[0] and kind is not annotations.CALIBRATION:
            self._write_parts(source, target, kind, done[0])
        else:
            self._write(source, target, change)

    def _write_parts(self, source: str, target: Path, kind: Kind, row: Row) -> None:
        """One beside each clip. Labels that made the clips are their folders already."""
        earlier = {os.path.join(self._folder, name) for name in self._plan.journal.parts_of(str(target))}
        for name, change in _parts(row):
            part = Path(self._folder, name).with_name(
                name_parts(os.path.join(self._folder, name))[0] + kind.ending
            )
            if kind is not annotations.LABELS or row["parameters"]["every_us"]:
                self._write(source, part, change, str(target))
                earlier.discard(os.path.join(self._folder, os.path.relpath(part, self._folder)))
        clips.remove(earlier, self._folder)

    def _write(self, source: str, target: Path, change: Change, part_of: str | None = None) -> None:
        if os.path.abspath(target) in self._taken or self._plan.would_destroy(source, str(target)):
            raise DataError(f"{source}: is left out, because another file has its place, {target}; rename it")
        self._taken.add(os.path.abspath(target))
        mapped = annotations.carry(Path(source), target, change, self._label_unit)
        journal.note(self._folder, source, str(target), part_of)
        kind = annotations.kind_of(source)
        name = kind.ending if kind else target.suffix.lower() or "without an extension"
        (self.mapped if mapped else self.copied)[name] += 1


def _change(row: Row) -> Change:
    times = row["time_map"] and TimeMap(**{key: us for key, us in row["time_map"].items() if us is not None})
    size = row["width_out"], row["height_out"]
    return Change(PixelMap.of_matrix(row["pixel_matrix"]), times, annotations.cropped_to(row["steps"], size))


def _parts(row: Row) -> Iterator[tuple[str, Change]]:
    change = _change(row)
    for clip in row["clips"]:
        span = TimeMap(clip["start_us"], clip["stop_us"], -clip["start_us"] * row["parameters"]["zero_time"])
        yield clip["output"], change._replace(times=change.times and change.times.then(span))
