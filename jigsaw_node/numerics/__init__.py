"""Geometry, correlation, compilation and threads. Nothing here knows about sensors."""
