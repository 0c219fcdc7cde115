"""Spatial resolution: upscaling and downscaling. numba is loaded only by a method that runs."""

from evsr.spatial.downscaling import downscale
from evsr.spatial.upscaling import upscale_spatial

__all__ = ["downscale", "upscale_spatial"]
