"""Goodhill and Sejnowski's comparison of topographic objectives."""
