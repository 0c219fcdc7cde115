"""Spatial resolution: upscaling, downscaling and count maps. numba is loaded only by a method that runs."""

from evsr.choices import MAP_METHODS, METHODS
from evsr.spatial.counting import CountMap, CountMaps, count_map
from evsr.spatial.resize import downscale, upscale_spatial

__all__ = ["MAP_METHODS", "METHODS", "CountMap", "CountMaps", "count_map", "downscale", "upscale_spatial"]
