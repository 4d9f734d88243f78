"""Other tools' calibration files, read and written."""

FORMATS = {"ros": ".yaml", "opencv": ".yaml", "kalibr": ".yaml", "remap": ".npz", "csv": ".csv"}
