"""The files under some folders, and which of them belong together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from evsr.errors import DataError, EvsrError, NotARecordingError, collect_notices, notice
from evsr.formats import table
from evsr.formats.base import ReadOptions
from evsr.formats.opening import is_recognised
from evsr.formats.reading import Timing, open_stream

_EVENTS_MARK = "_td"  # Prophesee's NAME_td.dat goes with NAME_bbox.npy.


def find_files(inputs: Sequence[str], outside: str | None = None) -> Iterator[tuple[str, Path]]:
    """Yield each file with its path below the folder it was found in. Hidden names are passed over.

    Of several folders the path keeps the name, which in a data set is often the class. A folder that is
    one recording counts as a file.
    """
    several = sum(map(table.is_dataset, inputs)) > 1
    for name in inputs:
        own = Path(os.path.abspath(name)).name
        if not table.is_dataset(name):
            yield name, Path(own)
            continue
        visited = {os.path.realpath(outside or name), os.path.realpath(name)}
        for folder, folders, files in os.walk(name, onerror=_raise, followlinks=True):
            places = {child: os.path.realpath(os.path.join(folder, child)) for child in folders}
            here = Path(folder).resolve()
            children = [
                child
                for child, place in sorted(places.items())
                if not child.startswith(".") and place not in visited and not here.is_relative_to(place)
            ]
            whole = {child for child in children if not table.is_dataset(places[child])}
            folders[:] = [child for child in children if child not in whole]
            for path in sorted(Path(folder, file) for file in (*files, *whole) if not file.startswith(".")):
                if path.is_file() or path.name in whole or not path.exists():
                    yield str(path), (own if several else "") / path.relative_to(name)


def _raise(error: OSError) -> None:
    raise error


def find_recordings(inputs: Sequence[str], format: str | None = None) -> list[str]:
    """The named files, and each folder's recordings in natural order: 2 comes before 10.

    `format` is what `--from` says. One line counts the files that are not recordings.
    """
    recordings, skipped = [], 0
    for name in inputs:
        if not table.is_dataset(name):
            recordings.append(name)
            continue
        files = sorted((file for file, _ in find_files([name])), key=_natural)
        if not (found := [file for file in files if _holds_events(file, format)]):
            raise none_found(name)
        recordings += found
        skipped += len(files) - len(found)
    if skipped:
        notice(f"{skipped:,} skipped as not recordings")
    return recordings


def none_found(folder: str) -> DataError:
    return DataError(
        f"{folder}: found no recordings; check the path, "
        "or give --from if they have no header and an unusual extension"
    )


def _natural(name: str) -> list[str | int]:
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"(\d+)", name))]


def _holds_events(name: str, format: str | None) -> bool:
    """A damaged recording counts, so that it fails where it is read."""
    known = is_recognised(name)
    try:
        with collect_notices():
            open_stream(name, ReadOptions(format, extent=(1, 1)), Timing())
    except NotARecordingError:
        return False
    except EvsrError, OSError:
        return known
    return True


def find_pairs(first: str, second: str, format: str | None = None) -> dict[str, tuple[str, str]]:
    """The recordings of two folders, by their common path without the extension. Each needs a partner."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for side, folder in enumerate((first, second)):
        for name in find_recordings([folder], format):
            key = Path(os.path.relpath(name, folder)).as_posix().removesuffix(table.ending_of(name))
            if (rival := found[key].setdefault(side, name)) != name:
                raise DataError(f"{rival} and {name} differ only in their extension; move one of them away")
    if lone := [pair for pair in found.values() if len(pair) < 2]:
        ((side, name),) = lone[0].items()
        more = f" ({len(lone):,} recordings lack one)" * (len(lone) > 1)
        raise DataError(
            f"{name}: has no partner in {(second, first)[side]}{more}; the folders must hold the same names"
        )
    return {key: (pair[0], pair[1]) for key, pair in found.items()}


def name_parts(path: str | os.PathLike[str]) -> tuple[str, str]:
    """What a recording's name shares with its annotations' names, and the rest: `a` and `_td.dat`."""
    name = Path(path).name
    stem = name.removesuffix(table.ending_of(os.fspath(path))).removesuffix(_EVENTS_MARK)
    return stem, name[len(stem) :]
