"""Tracks to a calibration: one bundle adjuster for every camera, rig and motion."""
