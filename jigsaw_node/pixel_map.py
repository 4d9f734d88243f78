"""The map that users hold: what was learned, and the means to draw frames through it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .drawing import View
from .model.signal_map import SignalMap

if TYPE_CHECKING:
    from .drawing.renderer import Renderer


class PixelMap(SignalMap):
    """Where every signal is. `SignalMap` lists the attributes."""

    def apply(
        self,
        frames: np.ndarray | Sequence[np.ndarray | None],
        view: View | None = None,
        size: tuple[int, int] | None = None,
    ) -> np.ndarray:
        """Draw a frame through the map: unscrambled, undistorted and, for a rig, stitched.

        The first call for a view and size prepares tables, and later calls reuse them.

        Args:
            frames: One frame, or a list with one for each camera, at the full or working size.
            view: `flat` is the map as it lies. `pinhole` and `equirectangular` need a calibrated
                map, for which the default is `pinhole` unless a rig or a list is too wide for it.
                `rectified` is a stereo pair's two pictures side by side.
            size: (width, height) of the picture. By default about as fine as the input.
        """
        key = (view, size and (size[0], size[1]))
        renderer = self._renderers.get(key)
        if renderer is None:
            from .drawing.renderer import Renderer

            if len(self._renderers) >= 4:  # A window that is being resized must not fill memory.
                self._renderers.clear()
            renderer = self._renderers[key] = Renderer(self, *key)
        return renderer.draw(frames)

    @cached_property
    def _renderers(self) -> dict[tuple, "Renderer"]:
        return {}
