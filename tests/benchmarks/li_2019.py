"""The tables of docs/li-2019.md. Run `python -m tests.benchmarks.li_2019`."""

from pathlib import Path

import evsr
from evsr.training.scenes import rotating_disc
from evsr.training.simulator import TYPICAL, record

SAMPLE = Path(__file__).parents[2] / "sample_data" / "shapes.aedat"
SCALES = (2, 3, 4)
DURATION_US = 20_000


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells, *(f"×{scale}" for scale in SCALES))
    row(*["---"] * (len(cells) + len(SCALES)))


def by_scale(stream, bin_us):
    results = (evsr.upscale_spatial(stream, scale, method="ssr", bin_us=bin_us) for scale in SCALES)
    return [f"{evsr.dfrf(stream, result, bin_us=bin_us):.2f}%" for result in results]


def main():
    heading("Speed (Hz)", "Events per bin")
    for speed_hz in (5, 50, 100, 150, 200, 250, 300):
        stream = record(rotating_disc((64, 64), speed_hz), DURATION_US, TYPICAL)
        row(speed_hz, f"{stream.total * 500 // DURATION_US:,}", *by_scale(stream, 500))
    heading("Bin")
    for name, bin_us in (("100 µs", 100), ("500 µs", 500), ("5 ms", 5000), ("500 ms", 500_000)):
        row(name, *by_scale(evsr.read(SAMPLE), bin_us))


if __name__ == "__main__":
    main()
