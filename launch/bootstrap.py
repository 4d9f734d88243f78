"""Make an environment in .venv, install the project into it, and run something there.

python launch/bootstrap.py demo [OPTION...]    the demo
python launch/bootstrap.py test [OPTION...]    the tests; options go to pytest
python launch/bootstrap.py install [EXTRA...]  nothing; extras are test, lint and peers
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras):
    """Quick when there is nothing to do: pip runs again only if the requirements have changed."""
    target = f".[{','.join(extras)}]" if extras else "."
    wanted = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT} {target}".encode()
    done = VENV / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if done.exists() and PYTHON.exists():
        return
    print(f"installing into {VENV}", flush=True)
    if not PYTHON.exists() or not any(VENV.glob("installed-*")):
        require([sys.executable, "-m", "venv", VENV], "cannot make an environment")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    require([*pip, "--editable", target], "the installation failed")
    done.touch()


def require(command, complaint):
    if subprocess.call(command, cwd=ROOT) != 0:
        sys.exit(f"{complaint}: see above")


def main(task=None, *options):
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything checks the version
        sys.exit("Python 3.11 or newer is needed")
    if task == "install":
        return install(options)
    if task == "demo":
        install([])
        return subprocess.call([PYTHON, "-m", "jigsaw_node", "demo", *options])
    if task == "test":
        install(["test"])
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "2", *options], cwd=ROOT)
    print(__doc__)
    return 0 if task in ("-h", "--help") else 2


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
