"""Take out the bands that mains lighting rolls through a rolling shutter's rows.

They are one wave down the picture, whose phase moves on by the same angle in every frame. The
scene's own rows have no such rhythm.
"""

import cv2
import numpy as np

# The frames over which the rhythm is averaged, and the waves down the picture that are tried.
MEMORY, WAVES = 16, np.arange(0.5, 12, 0.1)
# Bands are believed when this share of a wave's change from frame to frame keeps the rhythm, and
# it is at least this deep.
STEADY, DEEP = 0.9, 0.02
# Radians. A slower roll than this could be the scene going by.
MIN_ROLL = 0.9


class Deflicker:
    def __init__(self, height: int) -> None:
        self._rows = (np.arange(height) + 0.5) / height
        self._step = max(height // 120, 1)
        rows = self._rows[:: self._step]
        taper = np.sin(np.pi * rows) ** 2
        probes = 2 * taper / taper.sum() * np.exp(-2j * np.pi * WAVES[:, None] * rows)
        self._probes = np.ascontiguousarray(probes.T, np.complex64).view(np.float32)
        self._profile: np.ndarray | None = None
        self._change, self._rhythm, self._bands = np.zeros((3, len(WAVES)), complex)
        self._power, self._count = np.zeros(len(WAVES)), 0

    def even(self, picture: np.ndarray) -> np.ndarray:
        """The next uint8 picture, without its bands if it has any."""
        means = cv2.reduce(picture[:: self._step], 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)
        profile = np.log1p(means.ravel())
        last, self._profile = self._profile, profile
        if last is None:
            return picture
        moved = profile - last
        # A product by BLAS would leave its threads spinning after every frame.
        change = np.einsum("r,rw->w", moved - moved.mean(), self._probes).view(np.complex64)
        self._count += 1
        rate = 1 / min(self._count, MEMORY)
        self._rhythm += rate * (change * self._change.conj() - self._rhythm)
        self._power += rate * (np.abs(change) ** 2 - self._power)
        roll = np.exp(1j * np.angle(self._rhythm))
        self._change, self._bands = change, roll * self._bands * (1 - rate) + rate * change
        wave = int(np.abs(self._rhythm).argmax())
        steady = abs(self._rhythm[wave]) > STEADY * (1 - rate) * self._power[wave] > DEEP**2
        if not (steady and self._count > 4 and abs(np.angle(roll[wave])) > MIN_ROLL):
            return picture
        bands = self._bands[wave] / (1 - 1 / roll[wave])
        gain = 1 / (
            1 + (bands * np.exp(2j * np.pi * WAVES[wave] * self._rows)).real.clip(-0.8, 0.8)
        )
        return cv2.convertScaleAbs(picture * gain.astype(np.float32)[:, None], alpha=1 - abs(bands))
