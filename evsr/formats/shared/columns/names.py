"""What column names say, and what `--columns` says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evsr.errors import UsageError

ROLES = "txyp"
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

_SPELLINGS = {
    "t": "t ts time times timestamp timestamps stamp",
    "x": "x xs xaddr xpos col column",
    "y": "y ys yaddr ypos row",
    "p": "p ps pol pols polarity polarities on sign",
    "s": "s sec secs second seconds",
    "ms": "ms msec millisecond milliseconds",
    "us": "us μs \ufffds usec μsec microsecond microseconds",
    "ns": "ns nsec nanosecond nanoseconds",
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}
_FILLER = re.compile(r"events?|evs?|dvs|cd|in|px|pixels?|pos|positions?|coords?|coordinates?|addr(ess)?")
_WORD = re.compile(r"\ufffd?[^\W\d_]+")  # µ in a legacy code page arrives as U+FFFD.
_CAMEL_UNIT = re.compile(r"(?<=[a-z])(?=[MUN]s$)")
_LOOSE_PREFIX = re.compile(r"(milli|micro|nano)[\W_]+")
_REMARK = re.compile(r"[(\[@].*")


def _meanings(text: str) -> list[str | None]:
    text = _LOOSE_PREFIX.sub(r"\1", _CAMEL_UNIT.sub(" ", text).casefold())
    return [_MEANINGS.get(word) for word in _WORD.findall(text) if not _FILLER.fullmatch(word)]


def unit_of(name: str) -> str | None:
    """The time unit in a name such as `t_us` or `Time (s)`."""
    return next((meaning for meaning in _meanings(name) if meaning in UNIT_NAMES), None)


def role_of(name: str) -> str | None:
    """Which of t, x, y and p a name stands for. `x@346` and `event_x` are x; `x_rectified` is not."""
    meanings = {"t" if meaning in UNIT_NAMES else meaning for meaning in _meanings(_REMARK.sub("", name))}
    return meanings.pop() if len(meanings) == 1 else None


def positions_of(names: Sequence[str]) -> dict[str, int]:
    """Where each role is that exactly one name claims. The bare letter wins over other spellings."""
    roles = [role_of(name) for name in names]
    found = {}
    for role in ROLES:
        claims = [at for at, claimed in enumerate(roles) if claimed == role]
        claims = [at for at in claims if _REMARK.sub("", names[at]).strip().lower() == role] or claims
        if len(claims) == 1:
            found[role] = claims[0]
    return found


@dataclass(frozen=True)
class Choice:
    """`--columns`, parsed: either a position or a name for each of t, x, y and p, or neither."""

    positions: tuple[int, ...] = ()
    names: tuple[str, ...] = ()


def choice_of(columns: str | None) -> Choice:
    if columns is None:
        return Choice()
    parts = [part.strip() for part in (columns.split(",") if "," in columns else columns)]
    keys, _, names = zip(*(part.partition("=") for part in parts or [""]), strict=True)
    roles = ["_" if key in ("", "_") else role_of(key) or "?" for key in keys]
    if sorted(role for role in roles if role != "_") != sorted(ROLES) or (any(names) and not all(names)):
        raise UsageError(
            f"--columns must name t, x, y and p once each, not {columns!r}; "
            "try x,y,p,t, or _,t,x,y,p to skip a column, or t=NAME,x=NAME,y=NAME,p=NAME"
        )
    positions = tuple(roles.index(role) for role in ROLES)
    return Choice(names=tuple(names[at].strip() for at in positions)) if any(names) else Choice(positions)
