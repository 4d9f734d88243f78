"""Draw frames through a map: unscrambled, undistorted and stitched."""

from typing import Literal, get_args

View = Literal["flat", "pinhole", "equirectangular", "rectified"]
VIEWS = get_args(View)
