import sys
import tempfile
from dataclasses import replace

import numpy as np
import pytest

from evsr.errors import DataError
from evsr.runtime.spool import rereadable
from tests.streams import random_events, stream_of

EVENTS = random_events(1000)


def pipe():
    chunks = iter(stream_of(EVENTS, (61, 37), 300))
    return replace(stream_of(EVENTS, (61, 37)), chunks=lambda: chunks, once=True)


def test_passes_over_a_pipe_can_be_repeated_and_interleaved():
    stream = rereadable(pipe())
    assert [(len(a), len(b)) for a, b in zip(stream, stream, strict=True)] == [(300, 300)] * 3 + [(100, 100)]
    assert np.array_equal(stream.to_array(), EVENTS)


def test_a_file_is_not_copied():
    stream = stream_of(EVENTS, (61, 37))
    assert rereadable(stream) is stream


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "r+b"))  # noqa: SIM115
    with pytest.raises(DataError, match="TMPDIR"):
        rereadable(pipe()).to_array()
