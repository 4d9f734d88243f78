"""A gyroscope's samples, how it is mounted, and what it predicts of the next frame."""

from collections import deque
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from ..bundle.hand_eye import TOGETHER, Gyroscope, Steps, align, fit_gyroscope, rate_integral
from ..bundle.solver import Rig, Segment
from ..numerics.geometry import rotation_matrices
from ..tracking.tracker import Swerve

# Samples that are kept: two minutes at 500 a second.
SAMPLES = 60_000
# A rotation that is less certain than this is not served.
MAX_SIGMA_DEG = 1.0


class ImuFault(Enum):
    NO_OVERLAP = auto()
    DEGREES = auto()
    UNRELATED = auto()
    ONE_AXIS = auto()


class Imu:
    """One thread adds samples and asks for swerves, and perhaps another fits.

    Attributes:
        gyroscope: In the axes of the rig that it was last fitted to.
        fault: Why there is none, though there are samples and motion.
    """

    def __init__(self) -> None:
        self._samples: deque[tuple[float, ...]] = deque(maxlen=SAMPLES)
        self.gyroscope: Gyroscope | None = None
        self.fault: ImuFault | None = None

    def __bool__(self) -> bool:
        return bool(self._samples)

    def add(self, time: float, rates: Sequence[float]) -> None:
        if self._samples and time < self._samples[-1][0] - 1:  # Its clock was set back.
            self._samples.clear()
        if not self._samples or time > self._samples[-1][0]:
            self._samples.append((time, *rates))

    def fit(self, segments: Sequence[Segment]) -> None:
        if not segments or len(self._samples) < 2:
            return
        samples, steps = np.array(self._samples.copy()), Steps.of(segments)
        within = (samples[:, 0] > steps.starts[0] - 3) & (samples[:, 0] < steps.ends[-1] + 3)
        times, rates = samples[within, 0], samples[within, 1:]
        rough = align(steps, rate_integral(times, rates)) if len(times) > 2 else None
        if rough is None:
            self.fault = ImuFault.NO_OVERLAP
        elif rough.misfit > 2 * TOGETHER or not 0.5 < rough.gain < 2:
            self.fault = ImuFault.DEGREES if 30 < rough.gain < 110 else ImuFault.UNRELATED
        elif (found := fit_gyroscope(steps, times, rates, rough)).sigma_deg > MAX_SIGMA_DEG:
            self.fault = ImuFault.ONE_AXIS
        else:
            self.gyroscope, self.fault = found, None
        if self.fault in (ImuFault.DEGREES, ImuFault.UNRELATED):
            self.gyroscope = None

    def swerve(self, rig: Rig, camera: int, stamps: Sequence[float]) -> Swerve | None:
        """How a camera's turn up to the last of three `stamps` differs from the one before."""
        if (gyroscope := self.gyroscope) is None:
            return None
        times, recent = np.add(stamps, gyroscope.delay_s - rig.delays[camera]), []
        for sample in reversed(self._samples):
            recent.append(sample)
            if sample[0] < times[0]:
                break
        samples = np.array(recent[::-1])
        if not samples[0, 0] <= times[0] < times[2] <= samples[-1, 0]:
            return None
        turned = rate_integral(samples[:, 0], samples[:, 1:] - gyroscope.bias)(times)
        extra = rotation_matrices(
            np.diff(turned, 2, 0) @ gyroscope.rotation.T @ rig.mounts[camera]
        )[0]
        model, parameters = rig.models[camera], rig.parameters[camera]

        def moved(points: np.ndarray) -> np.ndarray:
            rays = model.unproject(parameters, model.normalised(points))
            return model.pixels(model.project(parameters, rays @ extra)[0]) - points

        return moved
