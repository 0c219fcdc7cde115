"""Spatial resolution: upscaling, downscaling and count maps. numba is loaded only by a method that runs."""

from evsr.spatial.counting import CountMap, CountMaps, count_map
from evsr.spatial.resize import downscale, upscale_spatial

__all__ = ["CountMap", "CountMaps", "count_map", "downscale", "upscale_spatial"]
