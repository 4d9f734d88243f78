"""Whether the hand-written instruction and numba's private options earn their places.

Each variant is compiled from nothing, in a process of its own.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

VARIANTS = ("as shipped", "a plain loop for the dot products", "helpers with public options only")


def measure(variant: str, quick: bool) -> list[float]:
    """CPU seconds to compile, to calibrate an ordinary camera, and to find a layout's dyads.
    The package is imported only here, since its kernels take their options as they are defined."""
    import numba

    from jigsaw_node.numerics import kernels

    if variant == VARIANTS[2]:
        kernels.helper = numba.njit(**kernels.OPTIONS)

    import numpy as np

    from jigsaw_node.numerics import products

    if variant == VARIANTS[1]:
        products._four = products._four_by_loop

    from jigsaw_node.calibrator import Calibrator, warm_up
    from jigsaw_node.layout.selection import discover
    from jigsaw_node.numerics.rows import gather_plain
    from jigsaw_node.simulate import record

    from .harness import feed

    frames = record(*((96, 72), 64) if quick else ((256, 192), 512), handheld=True).cameras[0]
    grey = np.ascontiguousarray(frames[..., 1]).reshape(len(frames), -1)
    order = np.random.default_rng(0).permutation(grey.shape[1])

    def search() -> None:
        discover(gather_plain(grey, np.arange(len(grey)), order), 2, np.random.default_rng(0))

    seconds = []
    for work in (warm_up, lambda: feed(Calibrator(), frames, len(frames)), search, search):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return [*seconds[:2], seconds[3]]


def main(arguments: Sequence[str] = ()) -> None:
    from .harness import new_parser, show

    quick, results = new_parser(__doc__).parse_args(arguments).quick, []
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    spawn = multiprocessing.get_context("spawn")
    for variant in VARIANTS:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
            os.environ["NUMBA_CACHE_DIR"] = folder
            results.append(pool.submit(measure, variant, quick).result())
    rows = [
        [
            variant,
            *(f"{s:.2f} ({s / first:.2f}x)" for s, first in zip(own, results[0], strict=True)),
        ]
        for variant, own in zip(VARIANTS, results, strict=True)
    ]
    show("CPU seconds.", ["Kernels", "Compiling", "An ordinary camera", "Finding dyads"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
