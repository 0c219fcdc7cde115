import pickle
import subprocess
import sys

import numpy as np
import pytest
import tonic

import evsr
from evsr.transforms import UpsampleTemporal, UpscaleSpatial
from tests.shell import SAMPLES

SENSOR = (128, 128, 2)
DTYPES = [tonic.datasets.NMNIST.dtype, tonic.datasets.DVSGesture.dtype, tonic.io.events_struct]
BOTH = pytest.mark.parametrize("kind", [UpscaleSpatial, UpsampleTemporal])


def columns():
    return evsr.read(SAMPLES / "shapes.h5", stop_us=60_000).to_columns()


def sample(dtype=DTYPES[0]):
    found = columns()
    return tonic.io.make_structured_array(*(found[name] for name in dtype.names), dtype=dtype)


@BOTH
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_sample_keeps_its_dtype_and_goes_on_through_tonic(kind, dtype):
    transform, given = pickle.loads(pickle.dumps(kind(SENSOR, fresh=False))), sample(dtype)
    result = transform(given)
    assert result.dtype == dtype and len(result) > 1.5 * len(given)
    assert np.array_equal(given, sample(dtype))
    frame = tonic.transforms.Compose([transform, tonic.transforms.ToImage(transform.output_size)])(given)
    expected = evsr.count_map(evsr.read(result, sensor=transform.output_size[:2])).to_array()[0]
    assert np.array_equal(frame, expected)


def test_tonics_voxel_grid_gets_signed_polarities():
    transform = UpscaleSpatial(SENSOR, scale=3)
    grid = tonic.transforms.Compose([transform, tonic.transforms.ToVoxelGrid(transform.output_size, 5)])(
        sample()
    )
    assert grid.shape == (5, 1, 384, 384) and grid.min() < 0 < grid.max()


@BOTH
def test_seeds_are_fresh_and_reproducible(kind):
    def results(**options):
        transform = kind(SENSOR, **options)
        return [transform(sample()).tobytes() for _ in range(3)]

    assert results() == results() and len({*results(), *results(seed=1)}) == 6
    assert len(set(results(fresh=False))) == 1


def test_other_kinds_of_sample_come_back_as_they_were_given():
    given = columns()
    expected = UpscaleSpatial(SENSOR, fresh=False)(given | {"label": 7})
    assert expected.pop("label") == 7
    assert [column.dtype for column in expected.values()] == [column.dtype for column in given.values()]

    def plain(found):
        return np.stack([found["x"], found["y"], found["t"] / 1e6, 2 * found["p"] - 1], axis=1)

    transform = UpscaleSpatial(SENSOR, fresh=False, columns="xytp", time_unit="s")
    assert np.array_equal(transform(plain(given)), plain(expected))
    with pytest.raises(evsr.DataError, match="time_unit"):
        UpscaleSpatial(SENSOR, columns="xytp")(plain(given))


@BOTH
def test_empty_and_jittered_samples_are_taken(kind):
    assert kind(SENSOR)(sample()[:0]).dtype == DTYPES[0]
    assert (np.diff(kind(SENSOR)(sample()[::-1])["t"]) >= 0).all()


def test_what_would_go_wrong_silently_is_refused():
    narrow = np.dtype([("x", "u1"), ("y", "u1"), ("t", "i8"), ("p", "i1")])
    with pytest.raises(evsr.DataError, match="does not fit uint8"):
        UpscaleSpatial(SENSOR, scale=4)(sample(narrow))
    with pytest.raises(evsr.DataError, match="sensor_size"):
        UpscaleSpatial((34, 34, 2))(sample())
    with pytest.raises(evsr.UsageError, match="rate"):
        UpsampleTemporal(SENSOR, rate=0.5)


def test_neither_library_is_imported():
    program = "import sys, evsr.transforms; sys.exit('torch' in sys.modules or 'tonic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers_differ_by_epoch_and_repeat_by_seed(start):
    torch = pytest.importorskip("torch")
    transform = UpscaleSpatial(SENSOR)

    def epochs():
        torch.manual_seed(5)
        options = {"num_workers": 2, "multiprocessing_context": start, "batch_size": None}
        loader = torch.utils.data.DataLoader([columns()] * 3, collate_fn=transform, **options)
        return [events["x"].tobytes() for _ in range(2) for events in loader]

    first = epochs()
    assert len(set(first)) == 6 and first == epochs()
    tensors = transform({name: torch.from_numpy(column) for name, column in columns().items()})
    assert tensors["x"].dtype == torch.int16
