"""Which columns of a table hold t, x, y and p, in what unit, and how its rows become events.

Text, NumPy and HDF5 all decide here: by options, then names, then the values in a fixed sample of rows.
"""

from evsr.formats.shared.columns.conversion import POWERS, Layout, complaint, convert
from evsr.formats.shared.columns.inference import Clues, decide
from evsr.formats.shared.columns.names import Choice, choice_of, positions_of, unit_of

__all__ = [
    "POWERS",
    "Choice",
    "Clues",
    "Layout",
    "choice_of",
    "complaint",
    "convert",
    "decide",
    "positions_of",
    "unit_of",
]
