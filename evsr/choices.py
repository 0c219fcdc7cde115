"""The names that options choose between, defaults first. `--help` lists them without loading numpy."""

MAP_METHODS = ("nearest", "bicubic", "ssr")
METHODS = ("learned", *MAP_METHODS)
TRAINABLE_METHODS = ("learned", "ssr")
MOTIONS = ("local", "global", "none")
PROCESSES = ("diffusion", "hawkes", "poisson")
DISORDERS = ("strays", "sort", "join")
TIME_UNITS = ("s", "ms", "us", "ns")
VIEWS = ("frames", "xyt")
