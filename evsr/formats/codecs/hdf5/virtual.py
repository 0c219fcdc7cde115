"""Virtual datasets, which map rows of other files. The library gives zeros for any that it cannot find."""

import os
from contextlib import ExitStack
from pathlib import Path

import h5py

from evsr.formats.base import Source

_MOST_NESTING = 8


def check_sources(source: Source, dataset: h5py.Dataset, path: Path | None = None, depth: int = 0) -> None:
    """Refuse a virtual dataset, in the file at `path`, unless every value has a source that is there."""
    if not dataset.is_virtual:
        return
    path, mapped = path or Path(str(source.path)), 0
    for mapping in dataset.virtual_sources():
        if _is_unlimited(mapping.vspace):
            return  # Its length follows the sources that are found.
        count, name = mapping.vspace.get_select_npoints(), mapping.file_name.replace("%%", "%")
        mapped += count
        found = path if name == "." else _find(Path(name), path.parent)
        with ExitStack() as stack:
            file = dataset.file if name == "." else found and stack.enter_context(h5py.File(found))
            inner = file and file.get(mapping.dset_name.replace("%%", "%"))
            if (
                depth == _MOST_NESTING
                or not isinstance(inner, h5py.Dataset)
                or not _covers(inner, mapping.src_space, count)
            ):
                raise source.error(
                    f"{dataset.name} is virtual, and its source {mapping.dset_name[:100]} in {name[:200]} "
                    "is missing or too short; put that file beside this one"
                )
            check_sources(source, inner, found, depth + 1)
    if mapped < dataset.size:
        raise source.error(f"{dataset.name} is virtual, and some of its rows have no source; map them all")


def _is_unlimited(space: h5py.h5s.SpaceID) -> bool:
    is_regular = space.get_select_type() == h5py.h5s.SEL_HYPERSLABS and space.is_regular_hyperslab()
    return is_regular and any(h5py.h5s.UNLIMITED in part for part in space.get_regular_hyperslab())


def _covers(dataset: h5py.Dataset, space: h5py.h5s.SpaceID, count: int) -> bool:
    is_part = count and space.get_select_type() == h5py.h5s.SEL_HYPERSLABS
    corner = space.get_select_bounds()[1] if is_part else ()
    return (dataset.size or 0) >= count and all(
        at < side for at, side in zip(corner, dataset.shape, strict=False)
    )


def _find(name: Path, folder: Path) -> Path | None:
    """Look as the library does: at an absolute name, under its prefixes, beside the file, and here."""
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(folder)).split(os.pathsep)
    relative = name.name if name.is_absolute() else name
    places = [Path(prefix, relative) for prefix in (*filter(None, prefixes), str(folder), ".")]
    return next((place for place in [name] * name.is_absolute() + places if place.is_file()), None)
