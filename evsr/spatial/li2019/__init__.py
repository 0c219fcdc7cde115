"""Li, Li and Shi (2019), "Super-resolution of spatiotemporal event-stream image".

| Paper                     | Step                                            | Module                    |
|---------------------------|-------------------------------------------------|---------------------------|
| Section 2.2.4, Algorithm  | Both stages in order; start here                | `algorithm`               |
| Section 2.2.4             | Time windows, and how many events each gives    | `windowing`               |
| Stage 1, step 1           | Count maps and time bins of the input           | `counting`                |
| Stage 1, step 2           | Enlarged count maps, in whole numbers           | `enlarge`, `bicubic`      |
| Eq. 2                     | The sparse code of each patch                   | `sparse_coding`, `lasso`  |
| Eq. 2's F, Dl and Dh      | Features and coupled dictionaries               | `dictionary`              |
| Eqs. 3 and 4, matrix W    | Each new pixel's rate function                  | `rate_function`           |
| Section 2.2.3             | Event Sampling Algorithm (stage 2)              | `thinning`                |
| Section 3                 | Window, bin and W as defaults                   | `parameters`              |
| Section 3, DFRF           | The paper's second "eq. 4"                      | `evsr.metrics.rates`      |

Eq. 1 describes the sensor. `sparse_maps` and `sorting` serve speed alone, and
`evsr.training.dictionary` samples the patches. docs/li-2019.md lists every departure from the paper.

Importing this package and checking its parameters loads no numba.
"""

from collections.abc import Iterator

import numpy as np

from evsr.events import Events, Stream
from evsr.spatial.li2019.parameters import MapMethod, Parameters

__all__ = ["MapMethod", "Parameters", "enlarge_counts", "upscale"]


def upscale(stream: Stream, parameters: Parameters, gain: float, seed: int) -> Iterator[Events]:
    """The chunks of the enlarged stream, with `gain` events for each one read."""
    from evsr.spatial.li2019.algorithm import super_resolve

    return super_resolve(stream, parameters, gain, seed)


def enlarge_counts(counts: np.ndarray, method: MapMethod) -> np.ndarray:
    """Whole numbers at the new size, with `scale²` times the sum of each of the (maps, height, width)."""
    from evsr.spatial.li2019.enlarge import enlarge_dense

    return enlarge_dense(counts, method)
