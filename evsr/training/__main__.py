"""Rebuild every shipped model from the simulator: `python -m evsr.training`."""

from evsr.models import SHIPPED_FOLDER
from evsr.training import dictionary, learned, temporal

if __name__ == "__main__":
    for trainer in (dictionary, learned, temporal):
        trainer.build_shipped(SHIPPED_FOLDER)
