"""Which events belong to the scene, which is what `--rate` multiplies, and which to the background.

The paper's threshold φ cannot say: given a long enough window, pure noise fills every trajectory.
"""

from typing import NamedTuple

import numpy as np

from evsr.metrics.support import scene_shown, squares_of
from evsr.runtime.jit import kernel
from evsr.temporal.flow.tracking import Block


class Scene(NamedTuple):
    shown: np.ndarray
    """Whether each of a block's events is in a place and time that shows a scene, and is not hot."""
    counts: np.ndarray
    """How many such events each window has, less the background expected among them."""


def find_scene(block: Block, width: int, height: int) -> Scene:
    shown = scene_shown(block.events, block.hot, width, height)
    squares, count = squares_of(block.events, width, height)
    return Scene(shown, _scene_counts(squares, shown, block.hot, np.array(block.edges), np.full(count, -1)))


@kernel
def _scene_counts(
    squares: np.ndarray, shown: np.ndarray, hot: np.ndarray, edges: np.ndarray, last_shown: np.ndarray
) -> np.ndarray:
    """The background under the scene is taken as the visible background, spread over all squares.

    That errs low, so that a faint scene which was partly taken for background is not cancelled by it.
    """
    counts = np.zeros(len(edges) - 1)
    for window in range(len(counts)):
        scene = background = covered = 0
        for i in range(edges[window], edges[window + 1]):
            if shown[i]:
                scene += 1
                covered += last_shown[squares[i]] != window
                last_shown[squares[i]] = window
            else:
                background += not hot[i]
        counts[window] = max(scene - background * covered / len(last_shown), 0)
    return counts
