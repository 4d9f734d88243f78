"""What is compiled afresh, as one process after another finds it on disk."""

import os
import subprocess
import sys

FILES = {
    "limits.py": "GAIN, OFFSET = 2, 1\n",
    "parts.py": """
from jigsaw_node.numerics.kernels import helper
from limits import OFFSET

@helper
def shifted(x):
    return x + OFFSET
""",
    "main.py": """
from jigsaw_node.numerics.kernels import UNCACHED, kernel
from limits import GAIN
from parts import shifted

@kernel
def scaled(x):
    return GAIN * shifted(x)

print(scaled(10), "compiled" if UNCACHED else "kept")
""",
}


def test_a_kernel_is_kept_until_a_constant_or_the_processor_changes(tmp_path):
    def run(**settings):
        command = [sys.executable, "-B", tmp_path / "main.py"]
        return subprocess.check_output(command, env=os.environ | settings, text=True).strip()

    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert (run(), run()) == ("22 compiled", "22 kept")
    assert run(NUMBA_CPU_NAME="generic") == "22 compiled"
    (tmp_path / "limits.py").write_text("GAIN, OFFSET = 3, 1\n")
    assert run() == "33 compiled"
    (tmp_path / "limits.py").write_text("GAIN, OFFSET = 3, 2\n")
    assert run() == "36 compiled"
