"""Footage whose truth is known, for the demo, the tests and the benchmarks."""

from .footage import Footage, record
from .movement import Movement, trajectory
from .optics import lens_intrinsics, lens_rays
from .scene import Scene

__all__ = ["Footage", "Movement", "Scene", "lens_intrinsics", "lens_rays", "record", "trajectory"]
