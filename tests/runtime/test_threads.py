import subprocess
import sys
import threading
import time

import pytest

from evsr.errors import collect_notices, notice
from evsr.runtime.threads import ordered_map, set_threads


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request):
    set_threads(request.param)
    yield request.param
    set_threads(None)


def test_results_before_a_failing_source_are_delivered_in_order():
    def source():
        yield from range(20)
        raise KeyError

    found = []
    with pytest.raises(KeyError):
        for value in ordered_map(lambda n: n * n, source()):
            found.append(value)
    assert found == [n * n for n in range(20)]


def test_work_in_flight_is_bounded(threads):
    source = iter(range(1000))
    next(ordered_map(str, source))
    assert next(source) <= threads + 1


def test_notices_from_threads_reach_their_collector():
    with collect_notices() as lines:
        list(ordered_map(notice, "abc"))
    assert sorted(lines) == ["a", "b", "c"]


def test_stages_share_no_more_threads_than_asked_for(threads):
    seen = set()

    def work(number):
        seen.add(threading.get_ident())
        time.sleep(0.001)
        return number + 1

    assert list(ordered_map(work, ordered_map(work, range(50)))) == list(range(2, 52))
    assert len(seen) <= threads


def test_a_forked_child_and_an_abandoned_pipeline_both_end():
    program = """
import os, time
from evsr.runtime.threads import ordered_map, set_threads
set_threads(2)
abandoned = ordered_map(time.sleep, [0.01] * 99)
next(abandoned)
if os.fork() == 0:
    print(sum(ordered_map(abs, range(-4, 0))))
else:
    os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"10\n"
