"""What every filter shares: counting the events it removes, and saying so once."""

from collections.abc import Callable, Iterator
from typing import Any

from evsr.errors import notice
from evsr.events import Events, Stream
from evsr.sides.mapping import PixelMap


def filtered(
    stream: Stream,
    step: dict[str, Any],
    start_pass: Callable[[], Callable[[Events], Events]],
    describe: Callable[[], str],
    size: tuple[int, int] | None = None,
    mapping: PixelMap | None = None,
) -> Stream:
    """Apply to each chunk the function that `start_pass` returns, which may keep state for one pass.

    The first complete pass reports what was removed, in a line that ends with `describe()` and under the
    step's name in `report["removed_events"]`.
    """
    reported = False

    def chunks() -> Iterator[Events]:
        nonlocal reported
        keep = start_pass()
        seen = removed = 0

        def counted(chunk: Events) -> Events:
            nonlocal seen, removed
            kept = keep(chunk)
            seen, removed = seen + len(chunk), removed + len(chunk) - len(kept)
            return kept

        yield from stream.each(counted)
        if not reported:
            reported = True
            counts = result.report["removed_events"] = dict(stream.report.get("removed_events", {}))
            counts[step["step"]] = counts.get(step["step"], 0) + removed
            notice(f"{stream.name}: removed {removed:,} of {seen:,} events {describe()}")

    result = stream.derive(chunks, step, size=size, mapping=mapping)
    return result
