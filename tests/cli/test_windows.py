"""What Windows does differently, as far as another system can show it."""

import os
import shutil
import sys

import pytest

from evsr.cli import evsr as group
from evsr.cli.values import expanded
from tests.shell import SAMPLES, evsr


@pytest.mark.parametrize("name", group.commands)
def test_help_fits_every_code_page(name):
    assert evsr(name, "--help").stdout.isascii()


def test_a_name_that_the_code_page_lacks_is_escaped(tmp_path):
    shutil.copy(SAMPLES / "shapes.aedat", tmp_path / "x².aedat")
    result = evsr("info", "x².aedat", cwd=tmp_path, env={**os.environ, "PYTHONIOENCODING": "cp932"})
    assert result.stdout.startswith(b"x\\xb2.aedat")


def test_wildcards_are_expanded_and_brackets_are_not(tmp_path, monkeypatch):
    for name in ("b.h5", "a.h5", "a[1].raw", "a1.raw"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    words = "*.h5", "a[1].ra?", "*.dat", "-"
    monkeypatch.setattr(sys, "platform", "linux")
    assert expanded(None, None, words) == words
    monkeypatch.setattr(sys, "platform", "win32")
    assert expanded(None, None, words) == ("a.h5", "b.h5", "a[1].raw", "*.dat", "-")
