"""The names that options choose between, defaults first. `--help` lists them without loading numpy."""

from typing import Literal, get_args

MapMethodName = Literal["nearest", "bicubic", "ssr"]
SpatialMethod = Literal["learned", MapMethodName, "copy"]
TrainableMethod = Literal["learned", "ssr"]
Motion = Literal["local", "global", "none"]
Process = Literal["diffusion", "hawkes", "poisson"]
Disorder = Literal["strays", "sort", "join"]
TimeUnit = Literal["s", "ms", "us", "ns"]
Polarity = Literal["on", "off"]
Compression = Literal["lz4", "zstd", "none"]
View = Literal["frames", "xyt"]
Test = Literal["restore", "finer", "refill"]

MAP_METHODS: tuple[MapMethodName, ...] = get_args(MapMethodName)
METHODS: tuple[SpatialMethod, ...] = get_args(SpatialMethod)
TRAINABLE_METHODS: tuple[TrainableMethod, ...] = get_args(TrainableMethod)
MOTIONS: tuple[Motion, ...] = get_args(Motion)
PROCESSES: tuple[Process, ...] = get_args(Process)
DISORDERS: tuple[Disorder, ...] = get_args(Disorder)
TIME_UNITS: tuple[TimeUnit, ...] = get_args(TimeUnit)
POLARITIES: tuple[Polarity, ...] = get_args(Polarity)
COMPRESSIONS: tuple[Compression, ...] = get_args(Compression)
VIEWS: tuple[View, ...] = get_args(View)
TESTS: tuple[Test, ...] = get_args(Test)
EVALUATED_METHODS: tuple[str, ...] = tuple(dict.fromkeys((*METHODS, *PROCESSES, "copy")))
