"""One window's motion: none, one velocity for the whole picture, or one for each region."""

from dataclasses import dataclass

import numpy as np

from evsr.events import Events
from evsr.jit import kernel
from evsr.temporal import MOTION_DTYPE
from evsr.temporal.chance import uniform
from evsr.temporal.contrast import canvas_for, contrast, nelder_mead

P = np.array([32, 24, 1.0, 0.5, 1.5, 400, 0, 0, 0, 0.0])
_MAX_REGIONS = 4096
_COARSE_EVENTS = 1024


@dataclass(frozen=True)
class Flow:
    """A window's motion. Velocities are complex, x + iy, in px/µs."""

    start_us: int
    stop_us: int
    velocity: np.ndarray
    """Of each region, in row order."""
    region: np.ndarray
    """Of each event."""
    whole: complex
    """The one velocity that best fits the whole picture."""
    side: int
    grid: tuple[int, int]

    def regions(self, events: Events) -> np.ndarray:
        """The region of any event in the window."""
        duration_us = self.stop_us - self.start_us
        return _regions(*events.columns[:3], self.start_us, duration_us, self.whole, self.side, self.grid)


class Tracker:
    """Estimates the motion of consecutive windows, each starting from the one before."""

    def __init__(self, motion: str, width: int, height: int, random: np.ndarray) -> None:
        self._motion, self._width, self._height, self._random = motion, width, height, random
        self._side = int(P[0]) if motion == "local" else max(width, height)
        while -(-width // self._side) * -(-height // self._side) > _MAX_REGIONS:
            self._side *= 2
        self._grid = (-(-height // self._side), -(-width // self._side))
        self._canvas = canvas_for(max(width, height))
        self._coarse_canvas = canvas_for(max(width, height) // 4 + 16)
        self._region_canvas = canvas_for(self._side + 16)
        self._whole, self._velocity = 0j, np.zeros(self._grid, complex)

    def follow(self, events: Events, hot: np.ndarray, start_us: int, stop_us: int) -> Flow:
        duration_us = stop_us - start_us
        moving = self._motion != "none" and events.t[0] < events.t[-1]
        points = _points(*events.columns, hot, start_us, duration_us, self._random)
        whole = self._global(points, self._whole * duration_us) if moving else 0j
        motions = np.full(self._grid, whole)
        self._whole = whole / duration_us
        region = _regions(*events.columns[:3], start_us, duration_us, self._whole, self._side, self._grid)
        if moving and self._motion == "local":
            _refine(
                points, region[~hot], whole, self._velocity * duration_us, motions, self._region_canvas, P
            )
        self._velocity = motions / duration_us
        return Flow(start_us, stop_us, self._velocity.ravel(), region, self._whole, self._side, self._grid)

    def _global(self, points: np.ndarray, earlier: complex) -> complex:
        """Search coarsely, where the peak is wide, then finely from there or from the earlier motion."""
        few = points[:: 1 + len(points) // _COARSE_EVENTS].copy()
        coarse, _ = nelder_mead(few, 0j, 6.0, 1.0, 4.0, self._coarse_canvas)
        if self._motion == "local":
            points = points[:: 1 + len(points) // 8192].copy()
        starts = [0j, earlier, coarse]
        start = max(starts, key=lambda motion: contrast(points, motion, 1.0, self._canvas))
        tolerance = 0.15 if self._motion == "local" else 0.03
        return nelder_mead(points, start, 1.0, tolerance, 1.0, self._canvas)[0]

    def rows(self, flow: Flow) -> np.ndarray:
        """The regions that hold events, as `MOTION_DTYPE`."""
        counts = np.bincount(flow.region)
        used = np.flatnonzero(counts)
        rows = np.zeros(len(used), MOTION_DTYPE)
        rows["t_start_us"], rows["t_stop_us"], rows["events"] = flow.start_us, flow.stop_us, counts[used]
        rows["x"], rows["y"] = used % self._grid[1] * self._side, used // self._grid[1] * self._side
        rows["width"] = np.minimum(self._side, self._width - rows["x"])
        rows["height"] = np.minimum(self._side, self._height - rows["y"])
        rows["vx"], rows["vy"] = flow.velocity[used].real * 1e6, flow.velocity[used].imag * 1e6
        return rows


@kernel
def _points(
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    hot: np.ndarray,
    start_us: int,
    duration_us: int,
    random: np.ndarray,
) -> np.ndarray:
    """Events as `contrast` takes them. Without the dither, whole pixels pull every estimate to zero."""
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
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    start_us: int,
    duration_us: int,
    whole: complex,
    side: int,
    grid: tuple[int, int],
) -> np.ndarray:
    """An event's region is where the whole picture's motion puts it in the middle of the window.

    Regions fixed to the sensor would cut trajectories short, which favours slow motion along an edge.
    """
    rows, columns = grid
    region = np.empty(len(t), np.int32)
    for i in range(len(t)):
        phase = t[i] - start_us - duration_us / 2
        column = min(max(int((x[i] - whole.real * phase) / side), 0), columns - 1)
        row = min(max(int((y[i] - whole.imag * phase) / side), 0), rows - 1)
        region[i] = row * columns + column
    return region


@kernel
def _refine(points, region, whole, earlier, motions, canvas, P):
    rows, columns = motions.shape
    edges = np.zeros(motions.size + 2, np.int64)
    for at in region:
        edges[at + 2] += 1
    for at in range(2, len(edges)):
        edges[at] += edges[at - 1]
    grouped = np.empty_like(points)
    for i, at in enumerate(region):
        for field in range(4):
            grouped[edges[at + 1], field] = points[i, field]
        edges[at + 1] += 1
    for row in range(rows):
        for column in range(columns):
            at = row * columns + column
            own = grouped[edges[at] : edges[at + 1]]
            if len(own) < P[1]:
                continue
            cell = P[4]
            base = contrast(own, whole, cell, canvas)
            start, best = whole, base
            for guess in (
                earlier[row, column],
                motions[max(row - 1, 0), column],
                motions[row, max(column - 1, 0)],
                0j,
            ):
                if guess != whole:
                    score = contrast(own, guess, cell, canvas)
                    if score > best:
                        start, best = guess, score
            found, best = nelder_mead(own, start, 2.0, P[3], cell, canvas)
            if best - base > P[2] * np.sqrt(abs(best)):
                motions[row, column] = found
