"""Process 2: gradient-descent MDS (equation 5)."""

import numpy as np

from .kernels import kernel, over_rows

# The share of its last move that a locator repeats. It carries slow, wide corrections along.
MOMENTUM = 0.6


def descend(
    positions: np.ndarray,
    partner: np.ndarray,
    a: np.ndarray,
    weight: np.ndarray,
    steps: int,
    momentum: float = MOMENTUM,
) -> np.ndarray:
    """Move every locator `steps` times by the weighted mean of h over its (N, K) dyads."""
    k = weight / np.maximum(weight.sum(1, keepdims=True), 1e-30)
    dyads = (
        np.ascontiguousarray(partner, np.int32),
        np.ascontiguousarray(a, np.float32),
        np.ascontiguousarray(k, np.float32),
    )
    now = np.array(positions.T, np.float32, order="C")
    other = now.copy()
    for _ in range(steps):
        over_rows(_step, len(partner), now, *dyads, np.float32(momentum), other)
        now, other = other, now
    return now.T.copy()


def lengths(positions: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """(N, K) g: each dyad's length on the map, NaN where an end has no place."""
    squares = np.zeros(partner.shape, np.float32)
    for x in np.ascontiguousarray(positions.T, np.float32):
        apart = np.take(x, partner)
        apart -= x[:, None]
        squares += np.square(apart, out=apart)
    return np.sqrt(squares, out=squares)


@kernel
def _step(
    start: int,
    stop: int,
    x: np.ndarray,
    partner: np.ndarray,
    a: np.ndarray,
    k: np.ndarray,
    momentum: float,
    moved: np.ndarray,
) -> None:
    """`moved` (D, N) holds the positions before `x`, and receives those after it. All float32."""
    dims, width = x.shape[0], partner.shape[1]
    apart = np.empty((dims, width), np.float32)
    pull = np.empty(width, np.float32)
    for i in range(start, stop):
        for n in range(width):
            pull[n] = 1e-12
        for d in range(dims):
            for n in range(width):
                apart[d, n] = x[d, i] - x[d, np.uint32(partner[i, n])]
            for n in range(width):
                pull[n] += apart[d, n] * apart[d, n]
        for n in range(width):
            pull[n] = k[i, n] * (np.float32(1) - a[i, n] / np.sqrt(pull[n]))
        for d in range(dims):
            h = np.float32(0)
            for n in range(width):
                h -= pull[n] * apart[d, n]
            moved[d, i] = x[d, i] + h + momentum * (x[d, i] - moved[d, i])
