"""The rows of `--motion-csv`."""

import numpy as np

MOTION_DTYPE = np.dtype(
    [(name, "<i8") for name in ("t_start_us", "t_stop_us", "x", "y", "width", "height", "events")]
    + [("vx", "<f8"), ("vy", "<f8")]
)
"""One region in one window. Velocities are px/s, positive right and down."""
