"""What `compare` and `dfrf` do with two folders."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import click

from evsr.cli import progress
from evsr.cli.tables import aligned
from evsr.datasets.finding import find_pairs
from evsr.errors import DataError, UsageError, describe, log
from evsr.formats import table
from evsr.jobs.notices import counted_notices
from evsr.jobs.reading import Reading
from evsr.metrics.results import mean


class Row(NamedTuple):
    name: str
    files: tuple[str, str]
    figures: Mapping[str, Any] | None
    """None if the pair failed."""


def are_folders(first: str, second: str) -> bool:
    if table.is_dataset(first) != table.is_dataset(second):
        raise UsageError(f"only one of {first} and {second} is a folder; give two recordings or two folders")
    return table.is_dataset(first)


def measure(
    first: str, second: str, reading: Reading, function: Callable[[tuple[str, str]], Mapping[str, Any]]
) -> list[Row]:
    """A pair that fails is named, and the rest go on."""
    pairs, rows = find_pairs(first, second, reading.get("format")), []
    with counted_notices(), progress.bar(len(pairs), "pairs") as advance:
        for name, files in pairs.items():
            try:
                rows.append(Row(name, files, function(files)))
            except (DataError, OSError) as error:
                log.error(describe(error))
                rows.append(Row(name, files, None))
            advance(1)
    return rows


def show(rows: list[Row], roles: tuple[str, str], as_json: bool, **settings: object) -> None:
    """In JSON the means have the keys that one pair's figures have."""
    done = [(name, files, figures) for name, files, figures in rows if figures is not None]
    if not done:
        return
    means = {key: mean(figures[key] for *_, figures in done) for key in done[0][2]}
    if as_json:
        pairs = [{**dict(zip(roles, files, strict=True)), **figures} for _, files, figures in done]
        click.echo(json.dumps({**means, **settings, "pairs": pairs}))
    else:
        lines = [(name, *figures.values()) for name, _, figures in done]
        click.echo(aligned([("recording", *means), *lines, ("mean", *means.values())], 4))
