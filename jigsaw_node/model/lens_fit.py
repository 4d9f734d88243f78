"""Find the simplest lens that explains a camera's rays.

Points of the image plane are complex numbers here, x + iy, which keeps the Jacobians short.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..numerics.geometry import angles_deg, from_equidistant, procrustes, unit
from .camera import Camera
from .lens import RADIAL_TERMS, Lens, LensModel

Candidate = tuple[LensModel, tuple[int, ...]]  # A model, and which of its coefficients are free.

CANDIDATES: tuple[Candidate, ...] = (
    ("pinhole", (0, 1)),
    ("pinhole", (0, 1, 4)),
    ("fisheye", (0, 1)),
    ("pinhole", (0, 1, 2, 3)),
    ("fisheye", (0, 1, 2, 3)),
    ("pinhole", (0, 1, 2, 3, 4)),
)

SAMPLES = 800  # Average the rays' own noise down to a tenth of itself, for 12 unknowns.
MIN_SAMPLES = 50  # Several for each unknown.
PINHOLE_LIMIT_DEG = 80  # Farther from the axis, a pinhole's plane runs away.
CENTRE_SIGMA = 0.03  # Principal points lie about this share of the frame from its middle.
PATCHES = 20  # A map's errors are smooth, so its rays count as about this many independent ones.


def fit_lens(
    camera: Camera,
    rays: np.ndarray,
    error_deg: float,
    candidates: tuple[Candidate, ...] = CANDIDATES,
) -> Lens:
    """Fit (signals, 3) rays, NaN where unknown. Raises `InputError` with the reason if none fits.

    A lens fits if it is within half a working pixel of the rays, or twice their own error.
    """
    samples = _Correspondences(*sample_rays(camera, rays))
    assert camera.source_size and camera.working_size
    rough = samples.robust_fit(camera.source_size)
    pixel_deg = np.degrees(rough.size[0] / camera.working_size[0] / rough.focal[0])
    allowed_deg = min(max(pixel_deg / 2, 2 * error_deg), samples.spread_deg / 4)
    weights = samples.weights(rough)
    inliers = samples.rays[weights > 0.3]
    widest_deg = angles_deg(inliers, rough.rotation[:, 2]).max()

    # A more complex lens must explain something. p1 and p2 trade against the principal point, so
    # they must explain a fifth of the error, and a fisheye, which fewer tools take, a twentieth
    # of it. A radial term need only stand out from the residual: without it fx and fy are biased.
    floor_deg = np.degrees(0.02 / rough.focal[0])
    tangential_cost = max(error_deg / 5, floor_deg) ** 2
    term_cost = max(min(error_deg / 5, rough.residual_deg), floor_deg) ** 2
    fisheye_cost = max(tangential_cost / 16, 2 * term_cost)
    best, least_cost, least_deg = None, np.inf, np.inf
    for model, free in candidates:
        radial = len(set(free) & set(RADIAL_TERMS[model]))
        cost = term_cost * (radial > 2) + tangential_cost * (radial < len(free))
        cost += fisheye_cost * (model == "fisheye")
        if cost >= least_cost or (model == "pinhole" and widest_deg > PINHOLE_LIMIT_DEG):
            continue
        lens = samples.fit(rough, model, free, weights)
        least_deg = min(least_deg, lens.residual_deg)
        cost += lens.residual_deg**2 + (0 if lens.reaches_corners() else allowed_deg**2)
        if lens.residual_deg < allowed_deg and cost < least_cost:
            best, least_cost = lens, cost
    if best is None:
        models = " or ".join(dict.fromkeys(model for model, _ in candidates))
        why = (
            f"the best misses its rays by {least_deg:.2g} degrees, and {allowed_deg:.2g} is allowed"
            " (its pixels may be out of order or mirrored)"
            if least_deg < np.inf
            else f"it sees {widest_deg:.0f} degrees off its axis"
        )
        raise InputError(
            f"no {models} lens fits {camera.name}: {why}; the remap and csv formats need no lens"
        )
    return best


def sample_rays(camera: Camera, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) pixels of the full frame and their (n, 3) rays: always the same ones of a camera."""
    known = np.flatnonzero(np.isfinite(rays[:, 0]))
    chosen = np.random.default_rng(0).choice(known, min(SAMPLES, len(known)), replace=False)
    pixels = camera.source_pixels(chosen)
    if len(known) < MIN_SAMPLES:
        raise InputError(
            f"only {len(known)} pixels of {camera.name} are placed: too few for a lens"
        )
    return pixels, unit(rays[chosen].astype(float))


@dataclass(frozen=True)
class _Correspondences:
    """(n, 2) pixels of the full frame and their (n, 3) rays."""

    pixels: np.ndarray
    rays: np.ndarray

    @property
    def spread_deg(self) -> float:
        """The median angle from the middle. A lens that misses by as much explains nothing."""
        return float(np.median(angles_deg(self.rays, unit(self.rays.mean(0) + 1e-12))))

    def robust_fit(self, size: tuple[int, int]) -> Lens:
        """A lens flexible enough to tell stray rays from the rest, from a centred, ideal start."""
        spread = np.median(np.linalg.norm(self.pixels - self.pixels.mean(0), axis=1))
        focal = np.full(2, spread / max(np.radians(self.spread_deg), 1e-6))
        centre = (np.array(size) - 1) / 2
        rotation = procrustes(from_equidistant((self.pixels - centre) / focal), self.rays)
        lens = Lens("fisheye", size, focal, centre, np.zeros(4), rotation)
        for terms in (0, 1, 2, 2, 3, 3):
            lens = self._step(lens, tuple(range(terms)), self.weights(lens))[0]
        return self._scored(lens)

    def weights(self, lens: Lens) -> np.ndarray:
        """Cauchy's. The floor keeps the corners, which a rough lens misses most, in the fit."""
        residuals = np.hypot(*(lens.project(self.rays @ lens.rotation) - self.pixels).T)
        return 1 / np.hypot(1, residuals / max(3 * np.median(residuals), 0.002 * lens.size[0]))

    def fit(
        self, start: Lens, model: LensModel, free: tuple[int, ...], weights: np.ndarray
    ) -> Lens:
        """Weighted least squares over rotation, focal lengths, centre and `free` coefficients."""
        lens = replace(start, model=model, distortion=np.zeros(4 if model == "fisheye" else 5))
        lens = self._step(lens, free, weights, only_distortion=True)[0]
        for _ in range(8):
            lens, converged = self._step(lens, free, weights)
            if converged:
                break
        return self._scored(lens)

    def _scored(self, lens: Lens) -> Lens:
        residuals = angles_deg(lens.unproject(self.pixels), self.rays @ lens.rotation)
        # Without the worst 2%: a few misplaced signals say nothing about the lens.
        kept = np.sort(residuals)[: len(residuals) * 49 // 50]
        return replace(lens, residual_deg=float(kept.mean()))

    def _step(
        self, lens: Lens, free: tuple[int, ...], weights: np.ndarray, only_distortion: bool = False
    ) -> tuple[Lens, bool]:
        """One step of Gauss-Newton, and whether there was next to nothing left to gain."""
        residuals, jacobian = _linearise(lens, free, self.rays @ lens.rotation, self.pixels)
        residuals, jacobian = (residuals * weights).view(float), (jacobian * weights).view(float)
        if only_distortion:
            jacobian[:7] = 0
        normal, gradient, cost = jacobian @ jacobian.T, jacobian @ residuals, residuals @ residuals

        # Through a narrow lens, a shift of the centre looks just like a rotation. The prior is as
        # strong as the residuals are large, so it leaves the centre of exact rays where it is.
        if not only_distortion:
            prior = cost / (2 * PATCHES) * (lens.focal / (CENTRE_SIGMA * max(lens.size))) ** 2
            normal[[5, 6], [5, 6]] += prior
            gradient[5:7] += prior * (lens.centre - (np.array(lens.size) - 1) / 2) / lens.focal
        damping = np.diag(1e-12 * normal.diagonal() + 1e-100)
        step = -np.linalg.solve(normal + damping, gradient)
        converged = -step @ gradient < 0.01 * cost + 1e-12
        step /= max(1, 2 * abs(step[:7]).max())

        distortion = lens.distortion.copy()
        distortion[list(free)] += step[7:]
        skew = np.cross(np.eye(3), step[:3] / 2)  # Cayley's rotation.
        stepped = replace(
            lens,
            rotation=lens.rotation @ np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew),
            focal=lens.focal * np.exp(step[3:5]),
            centre=lens.centre + lens.focal * step[5:7],
            distortion=distortion,
        )
        return stepped, converged


def _linearise(
    lens: Lens, free: tuple[int, ...], rays: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(n,) complex residuals in focal lengths, and their (7 + free, n) derivatives.

    The unknowns are a rotation of the camera, the logarithms of fx and fy, the centre in focal
    lengths, and the `free` coefficients. `rays` are in the camera's axes.
    """
    across, cosine = rays[:, 0] + 1j * rays[:, 1] + 1e-12, rays[:, 2]
    sine = abs(across)
    outward = across / sine
    if lens.model == "fisheye":
        radius, slope = np.arctan2(sine, cosine), np.ones_like(sine)
    else:
        depth = np.maximum(cosine, 0.01)
        radius, slope = sine / depth, 1 / depth**2
    ideal, squared = radius * outward, radius**2
    polar = np.array([outward.imag, -outward.real, 0 * sine])
    azimuthal = np.array([cosine * outward.real, cosine * outward.imag, -sine])
    d_ideal = outward * (slope * polar + 1j * radius / sine * azimuthal)
    d_squared = 2 * radius * slope * polar

    by_term, gain, d_gain, power = {}, 1.0, 0.0, 1.0
    for order, term in enumerate(RADIAL_TERMS[lens.model][: len(free) + 1], 1):
        d_gain = d_gain + order * lens.distortion[term] * power
        power = power * squared
        gain, by_term[term] = gain + lens.distortion[term] * power, ideal * power
    distorted, d_distorted = ideal * gain, d_ideal * gain + ideal * d_gain * d_squared
    if lens.model == "pinhole" and 2 in free:
        tangential = complex(lens.distortion[3], lens.distortion[2])
        by_term |= {2: 1j * (2 * squared - ideal**2), 3: 2 * squared + ideal**2}
        distorted += 2 * squared * tangential + ideal**2 * tangential.conjugate()
        d_distorted += 2 * (d_squared * tangential + ideal * d_ideal * tangential.conjugate())

    seen = ((pixels - lens.centre) / lens.focal).view(complex)[:, 0]
    one = np.ones_like(seen)
    rows = [*d_distorted, seen.real, 1j * seen.imag, one, 1j * one, *(by_term[i] for i in free)]
    return distorted - seen, np.array(rows)
