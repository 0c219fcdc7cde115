"""Spatial resolution: upscaling, downscaling and count maps. numba is loaded only by a method that runs."""

from evsr.spatial.options import MAP_METHODS, METHODS, TRAINED_METHODS
from evsr.spatial.resize import downscale, upscale_spatial

__all__ = ["MAP_METHODS", "METHODS", "TRAINED_METHODS", "downscale", "upscale_spatial"]
