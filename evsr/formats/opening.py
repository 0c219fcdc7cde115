"""From a name to the recording behind it: a file, a pipe, a folder, or what a compressed file holds."""

import os
import re
from dataclasses import replace
from os.path import basename, dirname, splitext

from evsr.errors import DataError, EvsrError, NotARecordingError, UsageError, collect_notices
from evsr.formats import table, wrappers
from evsr.formats.base import ReadOptions, Recording, Source
from evsr.formats.table import Format

_MOST_TRIED = 16
_MOST_LISTED = 6


def open_recording(name: str, options: ReadOptions) -> tuple[Source, Recording]:
    source, row, options, others = _identified(name, options)
    recording = _read(source, row, options)
    return source, replace(recording, others=(*recording.others, *others))


def is_recognised(name: str) -> bool:
    """Whether its signature or extension is that of a recording. One that cannot be opened counts."""
    try:
        with collect_notices():
            _identified(name, ReadOptions())
    except NotARecordingError:
        return False
    except EvsrError, OSError:
        pass
    return True


def _identified(name: str, options: ReadOptions) -> tuple[Source, Format, ReadOptions, tuple[str, ...]]:
    """The source, its format, the options that are left for its reader, and what else an archive holds."""
    if name != "-" and os.path.isdir(name):
        if (row := table.for_folder(name)) is None:
            raise NotARecordingError(f"{name}: is a folder, and not one recording; name a file in it")
        return Source(name, table.files_of(name)), row, options, ()
    source = Source(name, live=options.live)
    if source.is_pipe and not source.head:
        raise source.error("the pipe is empty; see whether the command before it failed")
    wrapper = _wrapper(source)
    if wrapper and source.is_live:
        raise UsageError(f"{source.name}: a compressed pipe cannot keep a --lag; send it uncompressed")
    if wrapper == ".zip":
        return _in_archive(source, options)
    inner = None
    if wrapper:
        source, inner = wrappers.Unwrapped(source, wrapper, None, options.salvage), table.unwrapped(name)
    elif (whole := table.for_folder(dirname(name))) and basename(name) in whole.members:
        raise source.error(f"is one part of a recording ({whole.name}); name its folder", NotARecordingError)
    return source, table.for_input(source.name, source.head, options.format, inner), options, ()


def _wrapper(source: Source) -> str:
    """Goes by content, except that N-MNIST can begin with any bytes, and an .npz is itself a zip archive."""
    if splitext(source.name)[1].lower() in (*table.named("nmnist").extensions, ".npz"):
        return ""
    return next((name for name, start in table.WRAPPERS.items() if re.match(start, source.head)), "")


def _in_archive(outer: Source, options: ReadOptions) -> tuple[Source, Format, ReadOptions, tuple[str, ...]]:
    entries = {entry.filename: entry for entry in wrappers.zipped(outer)}
    if entries and all(name.endswith(".npy") for name in entries):
        return outer, table.named("npz"), options, ()
    table.refuse_foreign(outer.name, splitext(outer.name)[1].lower(), b"")

    def member(name: str) -> tuple[Source, Format]:
        wrappers.check_zipped(outer, entries[name])
        source = wrappers.Unwrapped(outer, ".zip", name, options.salvage)
        return source, table.for_input(source.name, source.head, options.format, name)

    def may_hold_events(name: str) -> bool:
        try:
            with collect_notices():
                _read(*member(name), options)
        except DataError as error:
            return not isinstance(error, NotARecordingError)
        return True

    names = [name for name in entries if f"/{name}".endswith(f"/{options.stream}")]
    if names:
        options = replace(options, stream=None)
    else:
        names = [name for name in entries if len(entries) == 1 or table.by_extension(name)]
        if 1 < len(names) <= _MOST_TRIED:
            names = [name for name in names if entries[name].file_size and may_hold_events(name)]
    if not names:
        raise outer.error(
            f"is a zip archive with no recording among {_listed([*entries])}", NotARecordingError
        )
    if len(names) > 1:
        raise outer.error(f"holds several recordings: {_listed(names)}; unpack it, or choose with --stream")
    others = [name for name in entries if name != names[0]]
    return *member(names[0]), options, (_listed(others),) if others else ()


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more files" if len(names) > _MOST_LISTED else ""
    return (", ".join(name[:100] for name in names[:_MOST_LISTED]) or "its 0 files") + more


def _read(source: Source, row: Format, options: ReadOptions) -> Recording:
    is_folder = source.path is not None and source.path.is_dir()
    if is_folder and options.format and table.named(options.format) is not row:
        source.notice(f"ignored --from, as the folder is {row.name}")
    if row.members and not is_folder:
        raise source.error(f"is a file, and {row.name} is a folder; name the folder")
    if source.path is None and not row.pipes:
        place, step = ("pipe", "save it to a file") if source.is_pipe else ("compressed file", "unpack it")
        raise source.error(f"{row.name} cannot be read from a {place}; {step} first")
    if source.is_live and not row.live:
        raise UsageError(f"{source.name}: {row.name} on a pipe cannot keep a --lag; send aedat4 or csv")
    # N-MNIST has no header, so no events make no bytes.
    if not source.head and not is_folder and row.name != "nmnist":
        raise source.error("the file is empty (0 bytes); record or copy it again")
    for option in table.SPECIAL_OPTIONS:
        if getattr(options, option) not in (None, False) and option not in row.takes:
            source.notice(f"ignored --{option.replace('_', '-')}, which does not apply to {row.name}")
    try:
        recording: Recording = row.load().read(
            source, replace(options, format=row.name, detected=not options.format)
        )
    except DataError:
        if (own := table.by_signature(source.head)) and own.module.split(".")[0] != row.module.split(".")[0]:
            raise source.error(f"begins as {own.name} does, not as {row.name}; leave out --from") from None
        raise
    return recording
