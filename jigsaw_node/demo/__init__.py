"""Demonstrations that need no camera, file or network."""
