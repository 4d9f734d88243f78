"""Run the benchmarks one after another, each in a process of its own, and print their tables.

Any other option goes to the one benchmark named before it: see python -m benchmarks.NAME --help.
Linux only, since memory and CPU time are read from /proc.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

# These share a cache of films, and know --quick.
FILMED = ("speed", "live", "length", "scaling", "paper", "compilation")
QUICK = {
    "accuracy": "--size 96x72 --frames 40",
    "honesty": "--runs 2 --size 96x72 --frames 150",
    "rig": "--cameras 2 --size 96x72 --frames 150",
    "unchanged": "--size 96x72 --frames 500",
    "outputs": "64x48",
    "annealing_peers": "--starts 1 --steps 1000",
    "bag": "--gigabytes 0.02",
    "soak": "--size 32x24 --frames 400",
}
UNAIDED = (*FILMED, *QUICK)
NAMES = (*UNAIDED, "recordings")  # This one needs files, so it runs only by name.


def run(name: str, options: Sequence[str], write: Callable[[str], None]) -> bool:
    """Whether it ran to its end."""
    write(f"## {name}\n\n")
    command = [sys.executable, "-u", "-m", f"benchmarks.{name}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            write(line)
    write(f"\nFailed with exit status {process.returncode}.\n\n" if process.returncode else "\n")
    return process.returncode == 0


def main(arguments: Sequence[str] = ()) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, allow_abbrev=False
    )
    add = parser.add_argument
    add("names", metavar="NAME", nargs="*", help=f"of {', '.join(NAMES)} (default: all)")
    add("--out", metavar="FILE", type=Path, help="also write the tables here")
    add("--cache", metavar="DIR", help="keep the generated films here for the next run")
    add("--quick", action="store_true", help="tiny sizes, only to see that everything runs")
    # The files that follow `recordings` are its own, and would be taken for names.
    own = arguments.index("recordings") + 1 if "recordings" in arguments else len(arguments)
    args, passed_on = parser.parse_known_args(arguments[:own])
    passed_on += arguments[own:]
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]}: choose from {', '.join(NAMES)}")
    if passed_on and len(args.names) != 1:
        parser.error(f"name one benchmark before {passed_on[0]}")
    with ExitStack() as cleanup:
        cache = args.cache or cleanup.enter_context(tempfile.TemporaryDirectory())
        files = [sys.stdout]
        if args.out:
            try:
                files.append(cleanup.enter_context(args.out.open("w")))
            except OSError as error:
                parser.error(f"cannot write {args.out}: {error.strerror}")

        def write(text: str) -> None:
            for file in files:
                print(text, end="", file=file, flush=True)

        failures = 0
        for name in args.names or UNAIDED:
            options = ["--cache", cache] if name in FILMED else []
            if args.quick and name in UNAIDED:
                options += QUICK.get(name, "--quick").split()
            failures += not run(name, [*options, *passed_on], write)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
