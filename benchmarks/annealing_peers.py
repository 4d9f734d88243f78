"""The annealer against SciPy's `quadratic_assignment` and simanneal, on the paper's problems.

    python -m benchmarks annealing_peers

Everything runs on one thread and is timed in CPU seconds, after compiling.
"""

import argparse
import itertools
import random
import time

import numpy as np
from scipy.optimize import quadratic_assignment
from threadpoolctl import threadpool_limits

from annealing import Measure, Search, anneal, measure, score
from annealing.paper import LINE, MEASURES, SQUARE
from annealing.tables import number, table

TIME_SHARE = 0.5


def scipy_best(f: np.ndarray, g: np.ndarray, starts: int, seed: int) -> np.ndarray:
    """The best order from `starts` randomised runs of the FAQ method."""
    options = {"P0": "randomized", "rng": np.random.default_rng(seed)}
    runs = (quadratic_assignment(g, f, method="faq", options=options) for _ in range(starts))
    return min(runs, key=lambda run: run.fun).col_ind


def annealed_within(f: np.ndarray, g: np.ndarray, seconds: float, seed: int) -> np.ndarray:
    """The best order from single fast runs, for as long as another is likely to end in time."""
    start, runs = time.process_time(), []
    for index in itertools.count():
        runs.append(anneal(f, g, Search(seed=1000 * seed + index, restarts=1, threads=1)))
        if (time.process_time() - start) * (len(runs) + 1.2) / len(runs) > seconds:
            break
    return min(runs, key=lambda run: run.cost).order


def against_scipy(measures: tuple[Measure, ...], starts: int, seed: int) -> str:
    rows, totals, as_good = [], np.zeros(2), 0
    for chosen in measures:
        f, g = chosen.matrices(SQUARE, LINE)
        start = time.process_time()
        their_order = scipy_best(f, g, starts, seed)
        middle = time.process_time()
        our_order = annealed_within(f, g, TIME_SHARE * (middle - start), seed)
        seconds = np.array([middle - start, time.process_time() - middle])
        theirs, ours = (score([chosen], order, SQUARE)[0] for order in (their_order, our_order))
        won = (
            bool(np.isclose(ours, theirs, rtol=1e-12, atol=0)) or (ours > theirs) == chosen.maximise
        )
        verdict, share = "yes" if won else "no", f"{seconds[1] / seconds[0]:.2f}"
        rows.append([chosen.label, number(theirs), number(ours), verdict, share])
        totals += seconds
        as_good += won
    rows.append(["all", "", "", f"{as_good} of {len(measures)}", f"{totals[1] / totals[0]:.2f}"])
    header = ["Measure", f"SciPy, best of {starts}", "annealing", "As good", "Share of its time"]
    return table(header, rows)


def simanneal_rate(f: np.ndarray, g: np.ndarray, steps: int, seed: int) -> float:
    """Moves a second of simanneal at its best: a NumPy delta, an array copy and no printing."""
    from simanneal import Annealer

    draw = random.Random(seed).randrange

    class Assignment(Annealer):
        copy_strategy = "method"
        updates = 0

        def move(self) -> float:
            order, p, q = self.state, draw(len(f)), draw(len(f) - 1)
            q += q >= p
            a, b = order[p], order[q]
            delta = (f[b] - f[a])[order] @ (g[p] - g[q]) + 2 * f[a, b] * g[p, q]
            order[p], order[q] = b, a
            return delta

        def energy(self) -> float:
            return np.sum(f[np.ix_(self.state, self.state)] * g) / 2

    peer = Assignment(np.random.default_rng(seed).permutation(len(f)))
    typical = np.mean([abs(peer.move()) for _ in range(1000)])
    peer.Tmax, peer.Tmin, peer.steps = 3 * typical, 1e-4 * typical, steps
    start = time.process_time()
    peer.anneal()
    return steps / (time.process_time() - start)


def against_simanneal(steps: int, seed: int) -> str:
    """Both make random swaps, on one problem with a dense G and one with a short-ranged G."""
    rows = []
    for chosen in (measure("mds"), measure("distortion", 2)):
        f, g = chosen.matrices(SQUARE, LINE)
        theirs = simanneal_rate(f, g, steps, seed)
        start = time.process_time()
        ours = anneal(f, g, Search("paper", seed, threads=1)).moves / (time.process_time() - start)
        rows.append([chosen.label, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.0f}"])
    return table(["Measure", "simanneal, moves/s", "annealing, moves/s", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--starts", type=int, default=50, help="SciPy's runs for each problem")
    parser.add_argument("--steps", type=int, default=200_000, help="simanneal's moves")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    anneal(*MEASURES[0].matrices(SQUARE, LINE), Search(restarts=1))  # Compiles.
    with threadpool_limits(1):
        print(against_scipy(MEASURES, args.starts, args.seed), end="\n\n")
        try:
            print(against_simanneal(args.steps, args.seed))
        except ModuleNotFoundError:
            print("simanneal is not installed, so its speed was not measured.")


if __name__ == "__main__":
    main()
