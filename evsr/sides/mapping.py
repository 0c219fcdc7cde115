"""Where a step moves pixels, and which times it keeps."""

from typing import NamedTuple

import numpy as np

MAX_TIME_US = 1 << 62  # Any two timestamps within ± this can be subtracted in int64.


class AxisMap(NamedTuple):
    """`scale * u + shift`, where pixel 0 spans u from 0 to 1."""

    scale: float = 1.0
    shift: float = 0.0

    def then(self, later: AxisMap) -> AxisMap:
        return AxisMap(later.scale * self.scale, later.scale * self.shift + later.shift)


class PixelMap(NamedTuple):
    """An affine map that keeps rectangles upright: it moves x and y apart, then perhaps swaps them."""

    x: AxisMap = AxisMap()
    y: AxisMap = AxisMap()
    swap: bool = False

    @classmethod
    def scaling(cls, x: float, y: float) -> PixelMap:
        """About the sensor's top left corner."""
        return cls(AxisMap(x), AxisMap(y))

    @classmethod
    def of_matrix(cls, rows: list[list[float]]) -> PixelMap:
        """The inverse of `matrix()`."""
        swap = rows[0][0] == 0
        for_x, for_y = rows[1::-1] if swap else rows[:2]
        axes = AxisMap(for_x[0], for_x[2]), AxisMap(for_y[1], for_y[2])
        x, y = (AxisMap(1, -0.5).then(axis).then(AxisMap(1, 0.5)) for axis in axes)
        return cls(x, y, swap)

    def then(self, later: PixelMap) -> PixelMap:
        for_x, for_y = (later.y, later.x) if self.swap else (later.x, later.y)
        return PixelMap(self.x.then(for_x), self.y.then(for_y), self.swap != later.swap)

    @property
    def reorients(self) -> bool:
        return self.swap or self.x.scale < 0 or self.y.scale < 0

    def matrix(self, *, centres: bool = True) -> np.ndarray:
        """The 3×3 matrix for columns (x, y, 1).

        Whole numbers are pixel centres, as in a calibration, or else pixel corners, as in a box.
        """
        half = 0.5 * centres
        x, y = (AxisMap(1, half).then(axis).then(AxisMap(1, -half)) for axis in (self.x, self.y))
        rows = [[x.scale, 0.0, x.shift], [0.0, y.scale, y.shift]]
        return np.array([*(reversed(rows) if self.swap else rows), [0.0, 0.0, 1.0]])


class TimeMap(NamedTuple):
    """Keep the times from `start_us` to before `stop_us`, then add `shift_us` to them."""

    start_us: int = -MAX_TIME_US
    stop_us: int = MAX_TIME_US
    shift_us: int = 0

    def then(self, later: TimeMap) -> TimeMap:
        return TimeMap(
            max(self.start_us, later.start_us - self.shift_us),
            min(self.stop_us, later.stop_us - self.shift_us),
            self.shift_us + later.shift_us,
        )
