import pytest

from evsr.errors import collect_notices, notice
from evsr.parallel import ordered_map, set_threads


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
