"""Find the simplest lens that explains a camera's rays."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..numerics.geometry import angles_deg, from_equidistant, procrustes, unit
from .camera import Camera
from .lens import Lens, Model

Candidate = tuple[Model, tuple[int, ...]]  # A model, and which of its coefficients are free.

# Simplest first. Spare coefficients follow the map's errors, and p1 and p2 trade against the
# principal point, so they are freed only when they explain something.
CANDIDATES: tuple[Candidate, ...] = (
    ("pinhole", (0, 1)),
    ("pinhole", (0, 1, 4)),
    ("fisheye", (0, 1)),
    ("pinhole", (0, 1, 2, 3)),
    ("pinhole", (0, 1, 2, 3, 4)),
    ("fisheye", (0, 1, 2, 3)),
)
WITHOUT_K3 = tuple(c for c in CANDIDATES if 4 not in c[1])

SAMPLES = 2000  # Average the rays' own noise down to a tenth of itself, for 12 unknowns.
MIN_SAMPLES = 50  # Several for each unknown.
PINHOLE_LIMIT_DEG = 78  # Farther from the axis, a pinhole's plane runs away.
ORDINARY_DEG = 50  # From the axis to a corner.
SPARE_ERROR = 0.2  # A simpler lens may stray from the best by this share of the map's error.
CENTRE_SPREAD = 0.03  # Principal points lie about this share of the frame from its middle.
PATCHES = 20  # A map's errors are smooth, so its rays count as about this many independent ones.
KEPT = 0.98  # A few misplaced signals say nothing about the lens.


def fit_lens(
    camera: Camera,
    rays: np.ndarray,
    error_deg: float,
    candidates: tuple[Candidate, ...] = CANDIDATES,
) -> Lens:
    """Fit (signals, 3) rays, NaN where unknown. Raises `InputError` with the reason if none fits.

    A lens fits if it is within half a working pixel of the rays, or twice their own error.
    """
    pixels = camera.source_pixels()
    known = np.flatnonzero(np.isfinite(rays[:, 0]))
    if len(known) < MIN_SAMPLES:
        raise InputError(
            f"only {len(known)} pixels of {camera.name} are placed: too few for a lens"
        )
    chosen = np.random.default_rng(0).choice(known, min(SAMPLES, len(known)), replace=False)
    samples = _Samples(pixels[chosen], unit(rays[chosen].astype(float)), error_deg)

    rough, weights = samples.robust_fit(samples.first_guess(camera))
    widest_deg = np.degrees(np.arccos((samples.rays @ rough.rotation)[weights > 0.3, 2].min()))
    lenses = [
        samples.fit(_undistorted(rough, model), free, weights)
        for model, free in candidates
        if model == "fisheye" or widest_deg < PINHOLE_LIMIT_DEG
    ]
    assert camera.working_size
    pixel_deg = np.degrees(rough.size[0] / camera.working_size[0] / rough.focal[0])
    allowed_deg = min(max(pixel_deg / 2, 2 * error_deg), samples.spread_deg / 4)
    fitting = [lens for lens in lenses if lens.residual_deg < allowed_deg]
    if not fitting:
        raise InputError(
            f"no pinhole or fisheye lens fits {camera.name}: the best misses its rays by"
            f" {min(lens.residual_deg for lens in lenses):.2g} degrees, and {allowed_deg:.2g} is"
            " allowed (its pixels may be out of order or mirrored); the remap and csv formats"
            " need no lens"
        )
    fitting = [lens for lens in fitting if lens.reaches_corners()] or fitting
    # More tools take a pinhole, so an ordinary lens is called a fisheye only for a clear gain.
    if widest_deg < ORDINARY_DEG:
        rivals = _nearly_best(fitting, max(error_deg / 2, 0.1 * pixel_deg))
        fitting = [lens for lens in rivals if lens.model == "pinhole"] or fitting
    return _nearly_best(fitting, max(SPARE_ERROR * error_deg, 0.01 * pixel_deg))[0]


def _nearly_best(lenses: list[Lens], spare_deg: float) -> list[Lens]:
    """Those within `spare_deg` of the best. Independent misses add as squares."""
    enough_deg = np.hypot(min(lens.residual_deg for lens in lenses), spare_deg)
    return [lens for lens in lenses if lens.residual_deg <= enough_deg]


@dataclass(frozen=True)
class _Samples:
    """(n, 2) pixels of the full frame, their (n, 3) rays, and the rays' expected error."""

    pixels: np.ndarray
    rays: np.ndarray
    error_deg: float

    @property
    def spread_deg(self) -> float:
        """The median angle from the middle. A lens that misses by as much explains nothing."""
        return float(np.median(angles_deg(self.rays, unit(self.rays.mean(0) + 1e-12))))

    def first_guess(self, camera: Camera) -> Lens:
        """A centred, equidistant lens that spreads the pixels as widely as the rays are spread."""
        assert camera.source_size
        spread = np.median(np.linalg.norm(self.pixels - self.pixels.mean(0), axis=1))
        focal = np.full(2, spread / max(np.radians(self.spread_deg), 1e-6))
        centre = (np.array(camera.source_size) - 1) / 2
        rotation = procrustes(from_equidistant((self.pixels - centre) / focal), self.rays)
        return Lens("fisheye", camera.source_size, focal, centre, np.zeros(4), rotation)

    def robust_fit(self, lens: Lens) -> tuple[Lens, np.ndarray]:
        """A lens flexible enough to tell stray rays from the rest, and each ray's weight."""
        for _ in range(3):
            lens = self.fit(lens, (0, 1), self._weights(lens), steps=4)
        return lens, self._weights(lens)

    def fit(self, start: Lens, free: tuple[int, ...], weights: np.ndarray, steps: int = 12) -> Lens:
        """Weighted least squares over rotation, focal lengths, centre and `free` coefficients."""
        # Through a narrow lens, a shift of the centre looks just like a turn of the camera.
        error = np.radians(self.error_deg) * start.focal * np.sqrt(len(weights) / PATCHES)
        pull, middle = error / (CENTRE_SPREAD * max(start.size)), (np.array(start.size) - 1) / 2

        def changed(by: np.ndarray) -> Lens:
            distortion = start.distortion.copy()
            distortion[list(free)] += by[7:]
            return replace(
                start,
                rotation=start.rotation @ Rotation.from_rotvec(by[:3]).as_matrix(),
                focal=start.focal * np.exp(by[3:5].clip(-5, 5)),
                centre=start.centre + start.focal * by[5:7],
                distortion=distortion,
            )

        def misses(by: np.ndarray) -> np.ndarray:
            lens = changed(by)
            return np.append(weights[:, None] * self._misses(lens), pull * (lens.centre - middle))

        found = least_squares(
            misses,
            np.zeros(7 + len(free)),
            lambda by: approx_fprime(by, misses, 1e-7),
            method="lm",
            x_scale="jac",
            ftol=1e-4,
            max_nfev=steps,
        )
        lens = changed(found.x)
        miss_deg = np.sort(angles_deg(lens.unproject(self.pixels), self.rays @ lens.rotation))
        return replace(lens, residual_deg=float(miss_deg[: int(KEPT * len(miss_deg))].mean()))

    def _misses(self, lens: Lens) -> np.ndarray:
        return lens.project(self.rays @ lens.rotation) - self.pixels

    def _weights(self, lens: Lens) -> np.ndarray:
        """Cauchy's. The floor keeps the corners, which a rough lens misses most, in the fit."""
        miss = np.linalg.norm(self._misses(lens), axis=1)
        return 1 / np.hypot(1, miss / max(3 * np.median(miss), 0.002 * lens.size[0]))


def _undistorted(lens: Lens, model: Model) -> Lens:
    return replace(lens, model=model, distortion=np.zeros(4 if model == "fisheye" else 5))
