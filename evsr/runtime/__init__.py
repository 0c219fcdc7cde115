"""Compiling, SIMD, random numbers, threads, atomic files and spooling."""
