"""Spatial resolution: upscaling and downscaling. numba is loaded only by a method that runs."""

from evsr.spatial.resize import downscale, upscale_spatial

__all__ = ["downscale", "upscale_spatial"]
