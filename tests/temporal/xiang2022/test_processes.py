import numpy as np
import pytest
from scipy import stats

from evsr.runtime.random import generator, uniform
from evsr.temporal.xiang2022.processes import DECAY, hawkes, self_correcting


def drawn(process, history, *parameters, seed):
    out = np.empty(100_000)
    return out[: process(history, *parameters, out, generator(seed))]


def hawkes_intervals(times, history, base, branching):
    """Intervals of the integral of eq. 5, summed afresh over the whole history for each event."""
    ages = np.maximum(times[:, None] - np.r_[history, times], 0)
    inherited = branching * (base + len(history)) / (1 - branching) * -np.expm1(-DECAY * times) / DECAY
    return np.diff(base * times + inherited - branching * np.expm1(-DECAY * ages).sum(axis=1), prepend=0)


def pooled(intervals_of):
    """The first intervals of many runs; the last of a run are cut short by the end of time."""
    return np.concatenate([intervals_of(seed)[:20] for seed in range(150)])


@pytest.mark.parametrize("branching", [0.0, 0.5])
def test_time_rescaled_hawkes_intervals_are_exponential(branching):
    history = np.array([0.02, 0.05, 0.05, 0.05, 0.11, 0.4, 0.9])

    def intervals_under(assumed):
        return pooled(
            lambda seed: hawkes_intervals(
                drawn(hawkes, history, 45.0, branching, seed=seed), history, 45.0, assumed
            )
        )

    assert stats.kstest(intervals_under(branching), "expon").pvalue > 0.01
    assert stats.kstest(intervals_under(0.25), "expon").pvalue < 1e-6


def test_time_rescaled_self_correcting_intervals_are_exponential():
    history, level, growth = np.array([0.1, 0.1, 0.25]), 2.0, 40.0

    def intervals(seed):
        times = drawn(self_correcting, history, level, growth, seed=seed)
        steps = np.sort(np.r_[0, history, times])
        integrals = level / growth * np.diff(np.exp(growth * steps)) * np.exp(-np.arange(len(steps) - 1))
        return np.diff(np.cumsum(integrals)[steps.searchsorted(times) - 1], prepend=0)

    assert stats.kstest(pooled(intervals), "expon").pvalue > 0.01


def test_new_events_excite_later_ones():
    """The authors' program never updates its Hawkes state, which would leave counts Poisson."""
    counts = [len(drawn(hawkes, np.empty(0), 10.0, 0.5, seed=seed)) for seed in range(2000)]
    assert np.mean(counts) == pytest.approx(10 / (1 - 0.5), rel=0.03)
    assert np.var(counts) / np.mean(counts) > 2.5


def test_the_hawkes_rate_does_not_dip_at_the_start_of_a_window():
    times = np.concatenate([drawn(hawkes, np.empty(0), 20.0, 0.5, seed=seed) for seed in range(1000)])
    assert np.histogram(times, 10, (0, 1))[0] == pytest.approx(np.full(10, 4000), rel=0.08)


def test_a_process_stops_when_its_output_is_full():
    assert hawkes(np.empty(0), 1e6, 0.5, np.empty(7), generator(0)) == 7
    assert self_correcting(np.empty(0), 1.0, 1e3, np.empty(7), generator(0)) == 7


def test_random_numbers_are_uniform():
    state = generator(3)
    assert stats.kstest([uniform(state) for _ in range(5000)], "uniform").pvalue > 0.01
