"""The notices of many files."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from evsr.errors import collect_notices, notice

_REPEATS_SHOWN = 3


class Notices:
    """Ten thousand files that each say the same would bury the failures, so repeats are counted instead."""

    def __init__(self) -> None:
        self._kinds: Counter[str] = Counter()

    def tell(self, lines: list[str]) -> None:
        for line in lines:
            kind = re.sub(r"\d[\d,.]*", "N", line.partition(": ")[2] or line)
            self._kinds[kind] += 1
            if self._kinds[kind] <= _REPEATS_SHOWN:
                notice(line)

    def finish(self, remark: str = "") -> None:
        for kind, count in self._kinds.items():
            if count > _REPEATS_SHOWN:
                notice(f"{count - _REPEATS_SHOWN:,} more files: {kind}{remark}")


@contextmanager
def counted_notices() -> Iterator[None]:
    """Tell the block's notices once it has succeeded, with repeats counted."""
    with collect_notices() as lines:
        yield
    notices = Notices()
    notices.tell(lines)
    notices.finish()
