"""Contrast maximisation (Xiang et al., eqs. 2 to 4).

`points` has a float32 row per event: x, y, time from -0.5 to 0.5 across the window, and polarity as ±1.
A motion is a complex number: the pixels travelled during the window, x + iy.
"""

import numpy as np

from evsr.runtime.jit import kernel

CELL_PX = 1.5
"""The warped image's pixel size. Pixels that line up with the sensor's bend slow motion towards an axis."""

SMALL_PX = 2.0
"""Motions that differ by less are too alike for `to_beat` to tell apart."""

_MAX_STEPS = 40


def canvas_for(side: int) -> np.ndarray:
    """A blank image for `contrast`. It wraps around, so that no motion gains by pushing events off it."""
    side = min(1 << (side - 1).bit_length(), 1024)
    return np.zeros((side, side), np.float32)


@kernel(fastmath=True)
def contrast(points: np.ndarray, motion: complex, cell: float, canvas: np.ndarray) -> float:
    """The part of the signed warped image's variance that motion changes: the sum over pairs of events.

    Votes are bilinear, on pixels `cell` wide. The canvas is left blank.
    """
    side = np.uint32(len(canvas))
    image = canvas.reshape(canvas.size)
    mask, one = np.uint32(side - 1), np.uint32(1)
    zoom, dx, dy = np.float32(1 / cell), np.float32(motion.real), np.float32(motion.imag)
    total = np.float32(0)
    for i in range(len(points)):
        x = (points[i, 0] - dx * points[i, 2]) * zoom
        y = (points[i, 1] - dy * points[i, 2]) * zoom
        left, top = np.floor(x), np.floor(y)
        column, row = np.uint32(np.int32(left)), np.uint32(np.int32(top))
        x0, x1 = column & mask, (column + one) & mask
        y0, y1 = (row & mask) * side, ((row + one) & mask) * side
        lower = points[i, 3] * (y - top)
        upper = points[i, 3] - lower
        b, d = upper * (x - left), lower * (x - left)
        a, c = upper - b, lower - d
        ha, hb, hc, hd = image[y0 + x0], image[y0 + x1], image[y1 + x0], image[y1 + x1]
        total += a * ha + b * hb + c * hc + d * hd
        image[y0 + x0], image[y0 + x1], image[y1 + x0], image[y1 + x1] = ha + a, hb + b, hc + c, hd + d
    if image.size < 64 * len(points):
        for at in range(image.size):
            image[at] = 0
    else:
        for i in range(len(points)):
            # One pixel more all round, in case this loop rounds differently from the one above.
            column = np.uint32(np.int32(np.floor((points[i, 0] - dx * points[i, 2]) * zoom - 0.5)))
            row = np.uint32(np.int32(np.floor((points[i, 1] - dy * points[i, 2]) * zoom - 0.5)))
            for down in range(3):
                for right in range(3):
                    image[np.uint32(((row + down) & mask) * side + ((column + right) & mask))] = 0
    return float(total)


@kernel
def nelder_mead(
    points: np.ndarray, start: complex, step: float, tolerance: float, cell: float, canvas: np.ndarray
) -> tuple[complex, float]:
    """Climb from a triangle of size `step` until it is smaller than `tolerance`; give motion and contrast."""
    a, b, c = start, start + step * (0.966 + 0.259j), start + step * (0.259 + 0.966j)
    fa, fb, fc = (
        contrast(points, a, cell, canvas),
        contrast(points, b, cell, canvas),
        contrast(points, c, cell, canvas),
    )
    for steps in range(_MAX_STEPS + 1):
        if fc > fb:
            b, fb, c, fc = c, fc, b, fb
        if fb > fa:
            a, fa, b, fb = b, fb, a, fa
        if fc > fb:
            b, fb, c, fc = c, fc, b, fb
        if steps == _MAX_STEPS or fa == fc or max(abs(b - a), abs(c - a)) < tolerance:
            break
        middle = (a + b) * 0.5
        reflected = 2 * middle - c
        fr = contrast(points, reflected, cell, canvas)
        if fr > fa:
            expanded = 2 * reflected - middle
            fe = contrast(points, expanded, cell, canvas)
            c, fc = (expanded, fe) if fe > fr else (reflected, fr)
        elif fr > fb:
            c, fc = reflected, fr
        else:
            contracted = (middle + (reflected if fr > fc else c)) * 0.5
            fk = contrast(points, contracted, cell, canvas)
            if fk > max(fr, fc):
                c, fc = contracted, fk
            else:
                b, c = (a + b) * 0.5, (a + c) * 0.5
                fb, fc = contrast(points, b, cell, canvas), contrast(points, c, cell, canvas)
    return a, fa


@kernel
def to_beat(score: float, count: int) -> float:
    """The contrast that this `score` of `count` points is clearly above.

    Under flicker any large motion raises the contrast, by parting ON from OFF and by bringing together
    pixels that each fired once. So a motion is believed only if it clearly beats other directions.
    """
    return score - 2 * np.sqrt(abs(score) + count / 2)
