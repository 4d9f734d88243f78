"""The paper's formulas in plain NumPy, and the best costs known for its problem."""

import numpy as np
from scipy.stats import spearmanr

BEST_KNOWN = {
    ("path", None): "99.000",
    ("wiring", None): "914.000",
    ("mds", None): "6352324.392",
    ("sammon", None): "38.31887",
    ("spearman", None): "0.708178",
    ("distortion", 1): "40.3426",
    ("distortion", 2): "195.691",
    ("distortion", 4): "822.369",
    ("distortion", 20): "18467.131",
    ("inverted", 1): "6250.160",
    ("inverted", 2): "86469.148",
    ("inverted", 3): "349926.511",
    ("inverted", 4): "851763.348",
}


def formula(name, sigma, order, width):
    """The cost of laying the cells of a grid `width` wide along a line in this order."""
    rows, columns = np.divmod(np.asarray(order), width)
    i, j = np.tril_indices(len(order), -1)
    f2, g2 = (rows[i] - rows[j]) ** 2 + (columns[i] - columns[j]) ** 2, (i - j) ** 2
    f, g = np.sqrt(f2), np.sqrt(g2)
    return {
        "mds": lambda: np.sum((f - g) ** 2),
        "sammon": lambda: np.sum((f - g) ** 2 / f) / np.sum(f),
        "spearman": lambda: spearmanr(f2, g2).statistic,
        "path": lambda: np.sum(f[g2 == 1]),
        "wiring": lambda: np.sum(g[f2 == 1]),
        "distortion": lambda: np.sum(f2 * np.exp(-g2 / sigma**2)),
        "inverted": lambda: np.sum(g2 * np.exp(-f2 / sigma**2)),
    }[name]()


def product(f, g, order):
    """The sum over pairs of F times G."""
    return np.sum(np.triu(f[np.ix_(order, order)] * g, 1))


def symmetric(count, rng):
    upper = np.triu(rng.normal(size=(count, count)), 1)
    return upper + upper.T
