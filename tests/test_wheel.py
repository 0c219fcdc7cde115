import subprocess
import sys
import zipfile

import evsr
from tests.shell import ROOT, SAMPLES


def test_a_wheel_holds_all_that_the_main_job_needs(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    models = {path.name for path in (ROOT / "evsr/models").iterdir()}
    assert models and {path.name for path in (tmp_path / "evsr/models").iterdir()} == models
    # `-m` finds the unpacked wheel in the working folder before the checkout.
    words = ["-m", "evsr", "upscale-spatial", SAMPLES / "shapes.aedat", "--stop", "50ms", "-o", "up.h5"]
    subprocess.run([sys.executable, *words], cwd=tmp_path, check=True)
    assert evsr.read(tmp_path / "up.h5").width == 256
