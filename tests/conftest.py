"""Fixtures for every test: the real recordings, when they lie beside the checkout."""

import json
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real recordings are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def recordings(shared):
    return shared / "recordings"


@pytest.fixture(scope="session")
def expected(recordings):
    return json.loads((recordings / "expected.json").read_text())
