import numpy as np
from scipy.spatial import cKDTree

import evsr
from tests.shell import SAMPLES


def test_shapes_that_pass_through_one_region_are_not_smeared():
    """Added events lie within 2 px and 30 ms of a measured one. One motion per region leaves 0.7% astray."""

    def places(events):
        return np.column_stack([events["x"], events["y"], events["t"] / 15_000, events["p"] * 99.0])

    measured = evsr.read(SAMPLES / "shapes.aedat")
    added = evsr.upsample_temporal(measured, 4, added_only=True).to_array()
    distances, _ = cKDTree(places(measured.to_array())).query(places(added), p=np.inf)
    assert (distances > 2).mean() < 0.003
