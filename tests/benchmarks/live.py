"""Feed commands in real time through a pipe, and time each output event from its own timestamp."""

import argparse
import logging
import subprocess
import time
from threading import Thread

import numpy as np

import evsr
from evsr.events import Events
from tests.benchmarks.speed_inputs import real, tiled
from tests.live.feeds import header_of, piece_of, times_in
from tests.shell import EVSR

COMMANDS = "convert", "upscale-spatial", "upsample-temporal"
PACKET_US = 5000
START_UP_S = 3
MEDIAN_MS, TAIL_MS = 100, 250


def feed(rate, seconds):
    """A DVS128 recording at its own pace or, for a `rate`, a busier one played as fast as that takes."""
    if rate is None:
        stream = evsr.read(real("dvs128_pendulum.aedat"), zero_time=True, stop_us=int(seconds * 1e6))
        return stream.to_array(), (stream.width, stream.height)
    stream = tiled(real("dvs128_gesture_b.aedat4"), int(rate * seconds))
    array = Events.join(stream).to_array()
    array["t"] = array["t"] * (seconds * 1e6 / array["t"][-1])
    return array, (stream.width, stream.height)


def lags_ms(command, format, array, size):
    due_us = np.arange(PACKET_US, array["t"][-1] + PACKET_US + 1, PACKET_US)
    parts = np.split(array, array["t"].searchsorted(due_us[:-1]))
    pieces = [(us, piece_of(format, part)) for us, part in zip(due_us, parts, strict=True) if len(part)]
    words = [EVSR, *command.split(), "-", "-o", "-", "--to", format, "--lag", "50ms"]
    opening = header_of(format, size) + b"".join(piece for _, piece in pieces[:100])
    subprocess.run(words, input=opening, capture_output=True, check=True)  # A first run compiles.
    blocks, arrivals = [], []
    with subprocess.Popen(words, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL) as child:

        def listen():
            while block := child.stdout.read1(1 << 16):
                arrivals.append(time.perf_counter())
                blocks.append(block)

        listener = Thread(target=listen)
        listener.start()
        time.sleep(START_UP_S)
        child.stdin.write(header_of(format, size))
        began = time.perf_counter()
        for us, piece in pieces:
            time.sleep(max(0, began + us / 1e6 - time.perf_counter()))
            child.stdin.write(piece)
            child.stdin.flush()
        time.sleep(1)  # The last events must come out of their own accord.
        child.stdin.close()
        listener.join()
    assert child.returncode == 0, words
    times_us, ends = times_in(format, b"".join(blocks))
    arrived = np.array(arrivals)[np.cumsum([*map(len, blocks)]).searchsorted(ends)]
    return 1000 * (arrived - began) - times_us / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", nargs="+", default=COMMANDS)
    parser.add_argument("--formats", nargs="+", default=["csv", "aedat4"])
    parser.add_argument("--rates", nargs="+", type=int, default=[0, 150_000, 1_000_000], help="0 is sparse")
    parser.add_argument("--seconds", type=float, default=4)
    arguments = parser.parse_args()
    logging.getLogger("evsr").setLevel(logging.ERROR)
    print(f"Wall-clock lag at --lag 50ms; the targets are {MEDIAN_MS} ms and {TAIL_MS} ms.\n")
    print("| Command | Format | Events/s | Median, ms | 99th percentile, ms | |\n|---|---|---|---|---|---|")
    for rate in arguments.rates:
        array, size = feed(rate or None, arguments.seconds)
        for command in arguments.commands:
            for format in arguments.formats:
                median, tail = np.percentile(lags_ms(command, format, array, size), [50, 99])
                verdict = "" if median <= MEDIAN_MS and tail <= TAIL_MS else "missed"
                cells = (
                    command,
                    format,
                    f"{len(array) * 1e6 / array['t'][-1]:,.0f}",
                    f"{median:.0f}",
                    f"{tail:.0f}",
                )
                print(f"| {' | '.join(cells)} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
