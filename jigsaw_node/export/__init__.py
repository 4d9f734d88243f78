"""Lens models, and the formats in which other tools read a calibration."""

FORMATS = {"ros": ".yaml", "opencv": ".yaml", "kalibr": ".yaml", "remap": ".npz", "csv": ".csv"}
