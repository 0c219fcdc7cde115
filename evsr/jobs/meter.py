"""Counting the events that enter and leave a job, and comparing their rate curves on the way."""

from collections.abc import Iterator
from dataclasses import replace

from evsr.events import Events, Stream
from evsr.metrics.rates import RateDifference


class Meter:
    """The counts are those of the latest pass."""

    def __init__(self, *, rates: bool) -> None:
        self.events_in = self.events_out = 0
        self.rates = RateDifference() if rates else None

    def inputs(self, stream: Stream) -> Stream:
        def chunks() -> Iterator[Events]:
            self.events_in = 0
            for chunk in stream.chunks():
                self.events_in += len(chunk)
                if self.rates:
                    self.rates.add_reference(chunk.t)
                yield chunk

        return replace(stream, chunks=chunks)

    def outputs(self, stream: Stream) -> Stream:
        def chunks() -> Iterator[Events]:
            self.events_out = 0
            for chunk in stream.chunks():
                self.events_out += len(chunk)
                if self.rates:
                    self.rates.add_candidate(chunk.t)
                yield chunk

        return replace(stream, chunks=chunks)
