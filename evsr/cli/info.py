import json
from typing import Any

import click

from evsr.cli import options
from evsr.cli.command import Reader
from evsr.errors import DataError, NotARecordingError, describe, log, notice, printable
from evsr.jobs.reading import Reading
from evsr.metrics.results import Info


@click.command(cls=Reader, params=[options.INPUTS, options.JSON])
@click.pass_context
def info(context: click.Context, inputs: tuple[str, ...], as_json: bool, reading: Reading) -> None:
    """Describe recordings: size, counts, rates and faults.

    Every event is read, so exit status 0 also means that the files are sound.

    \b
    Example:
      evsr info sample_data/shapes.aedat
    """
    from evsr import api
    from evsr.cli.inputs import read_all
    from evsr.datasets.finding import find_files, none_found

    shown = failed = skipped = 0
    for name, _ in find_files(inputs):
        try:
            facts = api.info(*read_all((name,), reading))
        except (DataError, OSError) as error:
            if isinstance(error, NotARecordingError) and name not in inputs:
                skipped += 1
            else:
                failed += 1
                log.error(describe(error))
            continue
        click.echo(
            json.dumps({"file": name, **facts}) if as_json else "\n" * (shown > 0) + _plain(name, facts)
        )
        shown += 1
    if skipped:
        notice(f"{skipped:,} skipped as not recordings")
    if not shown and not failed:
        raise none_found(inputs[0])
    context.exit(int(failed > 0))


def _plain(name: str, facts: Info) -> str:
    events, on_events = facts["events"], facts["on_events"]
    rows = {
        "format": str(facts["format"]),
        "sensor": f"{facts['width']}x{facts['height']}, {facts['active_pixels']:,} pixels active",
        "events": f"{events:,} ({on_events:,} ON, {events - on_events:,} OFF)",
    }
    if events:
        rows["time"] = f"{facts['duration_us'] / 1e6:.6f} s, {facts['t_first_us']} to {facts['t_last_us']} us"
    if facts["mean_rate_hz"]:
        rows["rate"] = f"{facts['mean_rate_hz']:,.0f} events/s, {facts['peak_rate_hz']:,.0f} at the peak"
    rows["disorder"] = f"{facts['late_events']:,} late events"
    rows["hot pixels"] = f"{facts['hot_pixels']:,}, with {facts['hot_pixel_events']:,} events"
    rows["other streams"] = ", ".join(facts["other_streams"]) or "none"
    if facts["steps"]:
        rows["made by"] = "; ".join(map(_step, facts["steps"]))
    lines = [name, *(f"  {label:15}{text}" for label, text in rows.items())]
    return "\n".join(map(printable, lines))


def _step(step: dict[str, Any]) -> str:
    return " ".join(
        [str(step.get("step")), *(f"{key}={value}" for key, value in step.items() if key != "step")]
    )
