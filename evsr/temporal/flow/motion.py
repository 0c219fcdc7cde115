"""One window's motion: none, one velocity for the whole picture, or a rigid motion for each region.

Points and velocities are complex numbers, x + iy, with velocities in px/µs.
"""

from dataclasses import dataclass

import numpy as np

from evsr.choices import Motion
from evsr.events import Events
from evsr.runtime.jit import kernel
from evsr.runtime.random import uniform
from evsr.temporal.flow.contrast import CELL_PX, SMALL_PX, canvas_for, contrast, nelder_mead, to_beat
from evsr.temporal.flow.regions import fit_regions, group_by_region
from evsr.temporal.flow.table import MOTION_DTYPE

_REGION_PX = 32
_MAX_REGIONS = 4096
_COARSE_PX = 4
_COARSE_EVENTS = 1024
_GUIDE_EVENTS = 8192  # Enough for a global motion that regions go on to refine.


class Grid:
    """Square regions in row order. Only local motion has more than one."""

    def __init__(self, motion: Motion, width: int, height: int) -> None:
        self.side = _REGION_PX if motion == "local" else max(width, height)
        while -(-width // self.side) * -(-height // self.side) > _MAX_REGIONS:
            self.side *= 2
        top, left = np.mgrid[0 : height : self.side, 0 : width : self.side]
        self.shape = left.shape
        self.boxes = np.zeros(left.size, MOTION_DTYPE)
        self.boxes["x"], self.boxes["y"] = left.ravel(), top.ravel()
        self.boxes["width"] = widths = np.minimum(self.side, width - left.ravel())
        self.boxes["height"] = heights = np.minimum(self.side, height - top.ravel())
        self.centres = left.ravel() + widths / 2 + 1j * (top.ravel() + heights / 2)

    def regions(self, events: Events, middle_us: int, whole: complex) -> np.ndarray:
        """An event's region is where the whole picture's velocity puts it in the middle of the window.

        Regions fixed to the sensor would cut trajectories short, which favours slow motion along an edge.
        """
        return _regions(events.columns, middle_us, whole, self.side, *self.shape)


@dataclass(frozen=True)
class Flow:
    """The motion from `start_us` up to `stop_us`."""

    start_us: int
    stop_us: int
    grid: Grid
    whole: complex
    """The one velocity that best fits the whole picture."""
    velocity: np.ndarray
    """At each region's centre."""
    spin: np.ndarray
    """Of each region, in radians per µs."""
    region: np.ndarray
    """Of each of the window's events."""

    @property
    def middle_us(self) -> int:
        return (self.start_us + self.stop_us) // 2

    def velocities(self, events: Events) -> np.ndarray:
        """Of each of the window's events, as complex64."""
        at_origin = (self.velocity + 1j * self.spin * (0.5 + 0.5j - self.grid.centres)).astype(np.complex64)
        turned = np.empty(len(events), np.complex64)
        spins = self.spin.astype(np.float32).take(self.region)
        turned.real, turned.imag = -spins * events.y, spins * events.x
        return at_origin.take(self.region) + turned

    def rows(self) -> np.ndarray:
        """The regions that hold events, as `MOTION_DTYPE`."""
        counts = np.bincount(self.region)
        used = np.flatnonzero(counts)
        rows = self.grid.boxes[used]
        rows["t_start_us"], rows["t_stop_us"], rows["events"] = self.start_us, self.stop_us, counts[used]
        rows["vx"], rows["vy"] = self.velocity[used].real * 1e6, self.velocity[used].imag * 1e6
        return rows


class Tracker:
    """Estimates the motion of consecutive windows, each starting from the one before."""

    def __init__(self, motion: Motion, width: int, height: int, random: np.ndarray) -> None:
        self._motion, self._random = motion, random
        self._grid = Grid(motion, width, height)
        self._canvas = canvas_for(max(width, height))
        self._coarse_canvas = canvas_for(max(width, height) // _COARSE_PX + 16)
        self._region_canvas = canvas_for(self._grid.side + 16)
        self._whole, self._velocity = 0j, np.zeros(len(self._grid.centres), complex)

    def follow(self, events: Events, hot: np.ndarray, start_us: int, stop_us: int) -> Flow:
        grid, duration_us = self._grid, stop_us - start_us
        moving = self._motion != "none" and events.t[0] < events.t[-1]
        points = _points(events.columns, hot, start_us, duration_us, self._random)
        whole = self._global(points, self._whole * duration_us) if moving else 0j
        self._whole = whole / duration_us
        region = grid.regions(events, (start_us + stop_us) // 2, self._whole)
        motions, turns = np.full(len(grid.centres), whole), np.zeros(len(grid.centres))
        if moving and self._motion == "local":
            regions = group_by_region(points, region[~hot], grid.centres, grid.shape[1])
            motions, turns = fit_regions(regions, whole, self._velocity * duration_us, self._region_canvas)
        self._velocity = motions / duration_us
        return Flow(start_us, stop_us, grid, self._whole, self._velocity, turns / duration_us, region)

    def _global(self, points: np.ndarray, earlier: complex) -> complex:
        """Search coarsely, where the peak is wide, then finely from there or from the earlier motion."""
        few = points[:: 1 + len(points) // _COARSE_EVENTS].copy()
        coarse, _ = nelder_mead(few, 0j, 6.0, 1.0, float(_COARSE_PX), self._coarse_canvas)
        tolerance_px = 0.03
        if self._motion == "local":
            points, tolerance_px = points[:: 1 + len(points) // _GUIDE_EVENTS].copy(), 0.15
        scores = {motion: contrast(points, motion, CELL_PX, self._canvas) for motion in (0j, earlier)}
        start = max(scores, key=scores.__getitem__)
        if contrast(points, coarse, CELL_PX, self._canvas) > scores[start] + abs(scores[start]) ** 0.5:
            start = coarse
        found, score = nelder_mead(points, start, 1.0, tolerance_px, CELL_PX, self._canvas)
        bar = to_beat(score, len(points))
        if abs(found) < SMALL_PX or contrast(points, -found, CELL_PX, self._canvas) < bar:
            return found
        # The reverse motion also does well if two objects move in opposite directions; sideways does not.
        return found if 1.3 * max(contrast(points, 1j * found, CELL_PX, self._canvas), 0) < bar else 0j


@kernel
def _points(
    events: tuple[np.ndarray, ...], hot: np.ndarray, start_us: int, duration_us: int, random: np.ndarray
) -> np.ndarray:
    """Events as `contrast` takes them. Without the dither, whole pixels pull every estimate to zero."""
    t, x, y, p = events
    points = np.empty((len(t), 4), np.float32)
    count = 0
    for i in range(len(t)):
        points[count, 0] = x[i] + uniform(random)
        points[count, 1] = y[i] + uniform(random)
        points[count, 2] = (t[i] - start_us) / duration_us - 0.5
        points[count, 3] = 2.0 * p[i] - 1
        count += not hot[i]
    return points[:count]


@kernel
def _regions(
    events: tuple[np.ndarray, ...], middle_us: int, whole: complex, side: int, rows: int, columns: int
) -> np.ndarray:
    t, x, y, _ = events
    region = np.empty(len(t), np.int32)
    for i in range(len(t)):
        column = min(max(int((x[i] + 0.5 + whole.real * (middle_us - t[i])) / side), 0), columns - 1)
        row = min(max(int((y[i] + 0.5 + whole.imag * (middle_us - t[i])) / side), 0), rows - 1)
        region[i] = row * columns + column
    return region
