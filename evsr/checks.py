"""Checks on options that several methods share. They load neither numpy nor numba."""

from collections.abc import Sequence
from numbers import Integral

from evsr.errors import UsageError

MAX_SEED = (1 << 63) - 1


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and least <= int(value) and (most is None or int(value) <= most):
        return int(value)
    allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise UsageError(f"{name} must be a whole number {allowed}, not {value!r}")


def checked_seed(seed: int) -> int:
    return whole_number("seed", seed, 0, MAX_SEED)


def either(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
