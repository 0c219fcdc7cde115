"""Gathering small packets until they are worth decoding together."""

from collections.abc import Callable, Iterable, Iterator

from evsr.errors import DamageError


def gathered[Item](items: Iterable[Item], size: int, size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Runs that just reach `size`. Those before any damage come first, and then the error."""
    group: list[Item] = []
    held = 0
    try:
        for item in items:
            group.append(item)
            held += size_of(item)
            if held >= size:
                yield group
                group, held = [], 0
    except DamageError:
        yield from filter(None, [group])
        raise
    yield from filter(None, [group])
