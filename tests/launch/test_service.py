import shutil
import subprocess
import sys
from pathlib import Path

import pytest

UNIT = (Path(__file__).parents[2] / "launch" / "jigsaw.service").read_text()


def test_the_video_driver_is_loaded_before_devices_are_allowed():
    settings = dict(line.split("=", 1) for line in UNIT.splitlines() if "=" in line)
    assert all("modprobe@videodev.service" in settings[key].split() for key in ("Wants", "After"))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd here")
def test_systemd_finds_no_fault(tmp_path):
    unit = tmp_path / "jigsaw.service"
    unit.write_text(UNIT.replace("/opt/jigsaw/bin/jigsaw", sys.executable))
    command = ["systemd-analyze", "verify", "--recursive-errors=no", unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
