"""Rebuild every shipped model from the simulator: `python -m evsr.training`."""

from evsr.models import SHIPPED_FOLDER
from evsr.training import dictionary, shipped

if __name__ == "__main__":
    dictionary.build_shipped(SHIPPED_FOLDER)
    shipped.build(SHIPPED_FOLDER)
