"""Every command that the README, the docs and `--help` show is run."""

import re
import shutil
import subprocess
import sys

import pytest

from evsr.cli import evsr as group
from tests.shell import ROOT, SAMPLES, bash, evsr

RECIPE = ROOT / "docs" / "recipe.md"
"""Its steps build on each other, so it has a test of its own."""
PAGES = [ROOT / "README.md", SAMPLES / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(text):
    return [
        line.strip() for line in text.replace("\\\n", " ").splitlines() if line.strip().startswith("evsr ")
    ]


def pages_with(find):
    return [pytest.param(found, id=page.name) for page in PAGES if page != RECIPE and (found := find(page))]


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    return tmp_path


def run_all(lines, folder):
    for line in lines:
        result = bash(line, folder)
        assert result.returncode == 0 or (result.returncode == 141 and "| head" in line), (
            line,
            result.stderr,
        )


@pytest.mark.parametrize("lines", pages_with(lambda page: commands("\n".join(blocks(page, "sh")))))
def test_the_commands_on_a_page_run(lines, folder):
    run_all(lines, folder)


@pytest.mark.parametrize("programs", pages_with(lambda page: blocks(page, "python")))
def test_the_python_on_a_page_runs(programs, folder):
    result = subprocess.run(
        [sys.executable, "-c", "\n".join(programs)], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("with_torch", [False, True])
def test_the_recipe_runs_from_top_to_bottom(folder, with_torch):
    if with_torch:
        pytest.importorskip("torch")
    run_all(blocks(RECIPE, "sh"), folder)
    programs = [program for program in blocks(RECIPE, "python") if with_torch or "torch" not in program]
    (folder / "recipe.py").write_text("\n".join(programs))
    result = subprocess.run([sys.executable, "recipe.py"], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["", *group.commands])
def test_every_help_has_an_example_that_runs(name, folder):
    lines = commands(evsr(*name.split(), "--help").stdout.decode())
    assert lines and all(line.startswith(f"evsr {name}") for line in lines)
    run_all(lines, folder)


def test_the_reference_names_every_option():
    text = "".join(page.read_text() for page in PAGES)
    options = {word for command in group.commands.values() for p in command.params for word in p.opts}
    assert [word for word in options if word.startswith("--") and word not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_completion_offers_commands(tmp_path):
    result = bash("_EVSR_COMPLETE=bash_complete COMP_WORDS='evsr ups' COMP_CWORD=1 evsr", tmp_path)
    assert result.stdout.split() == ["plain,upsample-temporal", "plain,upscale-spatial"]
