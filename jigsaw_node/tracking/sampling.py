"""Read a frame between its pixels.

Only the reads are made one at a time. Each fetches all four pixels of a square, and the
arithmetic before and after them is vectorised.
"""

import numpy as np

from ..numerics.kernels import helper, kernel


@helper
def pack(frame: np.ndarray, inside: np.ndarray, squares: np.ndarray) -> None:
    """Write each 2x2 of the uint8 `frame` to the uint32 `squares`, or 0 unless it is `inside`.

    All three have one shape. The last row and column of `squares` must be 0 already.
    """
    for y in range(len(frame) - 1):
        upper, lower, above, below = frame[y], frame[y + 1], inside[y], inside[y + 1]
        for x in range(len(upper) - 1):
            word = np.uint32(upper[x] | upper[x + 1] << 8 | lower[x] << 16 | lower[x + 1] << 24)
            squares[y, x] = max(word, np.uint32(1)) * np.uint32(above[x] & below[x + 1])


@kernel
def packed(frame: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """As `pack`, into a new image."""
    squares = np.zeros(frame.shape, np.uint32)
    pack(frame, inside, squares)
    return squares


@helper
def sample(squares: np.ndarray, place: np.ndarray, words: np.ndarray, values: np.ndarray) -> None:
    """Write the bilinear `values` at the (2, n) x and y of `place`, or -1 where there is none.

    Both are float32. `place` and the (n,) uint32 `words` are overwritten.
    """
    height, width = squares.shape
    zero, right, bottom = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for n in range(len(values)):
        x, y = place[0, n], place[1, n]
        within = (x >= zero) & (x < right) & (y >= zero) & (y < bottom)
        left, top = np.int32(x if within else right), np.int32(y if within else zero)
        words[n] = top * np.int32(width) + left
        place[0, n], place[1, n] = x - np.float32(left), y - np.float32(top)
    for n in range(len(values)):
        words[n] = squares.flat[words[n]]
    for n in range(len(values)):
        word = np.int32(words[n])
        a, b = _byte(word, 0), _byte(word, 2)
        a += place[0, n] * (_byte(word, 1) - a)
        b += place[0, n] * (_byte(word, 3) - b)
        values[n] = a + place[1, n] * (b - a) if word else np.float32(-1)


@helper
def _byte(word: np.int32, which: int) -> np.float32:
    return np.float32(np.int32(word >> 8 * which & 255))
