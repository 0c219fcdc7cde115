"""Small data sets for tests."""

import evsr as api
from tests.streams import random_events, stream_of

JOURNAL = ".evsr-journal"


def make_recordings(folder, files, events=300):
    for seed, name in enumerate(files):
        api.write(stream_of(random_events(events, seed=seed), (61, 37)), folder / name)


def partials(folder):
    return [path for path in folder.rglob("*.part") if JOURNAL not in path.name]
