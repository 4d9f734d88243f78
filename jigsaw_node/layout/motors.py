"""Motor commands as locators.

A command's signal is the fovea's value after the move. It is compared with every signal just
before the move, and the command belongs among those that it matches best.
"""

import numpy as np

from .dyads import STRONGEST
from .history import NO_COMMAND, Window

# Fewer moves than the first match anything, and more than the second add only time.
MIN_MOVES, MAX_MOVES = 8, 96
# The best match must beat, by this factor in b, the one that is this far down the ranking.
DISTINCT, RIVAL_SHARE = 2.0, 0.02


def pair_commands(
    fovea_window: Window, fovea: int, window: Window
) -> dict[int, tuple[float, np.ndarray, np.ndarray]]:
    """For each command made often enough: its best r, its partners in `window`, their weights."""
    commands = fovea_window.history.commands[fovea_window.slots]
    after = fovea_window.history.brightness[fovea_window.slots, fovea].astype(np.float32)
    # Frames that did not change were not stored, so the last one stored stands for them.
    before = np.searchsorted(window.ticks, fovea_window.ticks) - 1
    usable = (commands != NO_COMMAND) & (before >= 0) & np.isfinite(after)
    paired = {}
    for command in np.unique(commands[usable]):
        moves = np.flatnonzero(usable & (commands == command))[-MAX_MOVES:]
        if len(moves) < MIN_MOVES:
            continue
        seen = window.history.brightness[window.slots[before[moves]]].astype(np.float32)
        b = 1 - _pearson(after[moves], seen)
        rival = max(int(RIVAL_SHARE * len(b)), min(STRONGEST, len(b) - 1))
        ranked = np.argpartition(b, rival)[: rival + 1]
        ranked = ranked[np.argsort(b[ranked])]
        # Among many signals and few moves, one always matches by chance.
        chance_b = 1 - np.sqrt(1 - (100.0 * len(b)) ** (-2 / (len(moves) - 2)))
        if b[ranked[0]] < min(chance_b, b[ranked[-1]] / DISTINCT):
            best = ranked[:STRONGEST]
            paired[int(command)] = (1 - float(b[best[0]]), best, 1 / (b[best] + 1e-4) ** 2)
    return paired


def place_command(partners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of (STRONGEST, D) partner positions, leaving out any far from the best."""
    weights = weights * np.isfinite(partners[:, 0])
    if not weights.any():
        return partners[0]
    gaps = np.nan_to_num(np.linalg.norm(partners - partners[weights.argmax()], axis=1))
    weights = weights * (gaps <= 3 * np.median(gaps))
    return weights @ np.nan_to_num(partners) / weights.sum()


def _pearson(one: np.ndarray, many: np.ndarray) -> np.ndarray:
    one = one - one.mean()
    known = np.isfinite(many)
    if not known.all():
        many = np.where(known, many, np.where(known, many, 0).sum(0) / np.maximum(known.sum(0), 1))
    many = many - many.mean(0)
    return one @ many / (np.sqrt((one @ one) * np.einsum("ti,ti->i", many, many)) + 1e-30)
