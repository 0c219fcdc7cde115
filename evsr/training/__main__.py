"""Rebuild every shipped model from the simulator: `python -m evsr.training`."""

from evsr.spatial.model_file import SHIPPED_FOLDER
from evsr.training import dictionary, learned

if __name__ == "__main__":
    dictionary.build_shipped(SHIPPED_FOLDER)
    learned.build_shipped(SHIPPED_FOLDER)
