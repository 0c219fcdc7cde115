"""Both methods as per-sample transforms, for `tonic.transforms.Compose` and PyTorch. Neither is needed."""

import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from evsr import spatial, temporal
from evsr.checks import MAX_SEED, checked_seed
from evsr.choices import TIME_UNITS, TimeUnit
from evsr.errors import DataError, UsageError, collect_notices, notice
from evsr.events import Events, Stream
from evsr.formats.shared.columns.conversion import POWERS, WRAPPED, Layout, complaint, convert
from evsr.formats.shared.columns.names import positions_of

__all__ = ["UpsampleTemporal", "UpscaleSpatial"]


_OFF = (0, -1, *WRAPPED)


class _Transform:
    """A sample is a structured array, a dict of columns or an N×4 array, and comes back as the same kind."""

    _step: Callable[..., Stream]

    def __init__(
        self,
        sensor_size: Sequence[int],
        *,
        seed: int = 0,
        fresh: bool = True,
        time_unit: TimeUnit = "us",
        columns: str | None = None,
        **options: Any,
    ) -> None:
        if len(sensor_size) not in (2, 3):
            raise UsageError(f"sensor_size is (width, height) or (width, height, 2), not {sensor_size!r}")
        if time_unit not in TIME_UNITS:
            raise UsageError(f"the time unit is one of {', '.join(TIME_UNITS)}, not {time_unit!r}")
        self.columns = columns and columns.replace(",", "")
        if self.columns and sorted(self.columns) != sorted("txyp"):
            raise UsageError(f"columns must name t, x, y and p once each, such as 'xytp', not {columns!r}")
        self.sensor_size, self.time_unit, self.options = tuple(map(int, sensor_size)), time_unit, options
        self.seed, self.fresh = checked_seed(seed), fresh
        self._calls = 0
        self._told = False
        result = self._applied(Events.empty(), 0)
        self.output_size = (result.width, result.height, *self.sensor_size[2:])
        """The `sensor_size` for the transforms that follow."""

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"{type(self).__name__}({self.sensor_size}{options}, seed={self.seed})"

    def __call__[Sample: (np.ndarray, Mapping[str, Any])](self, sample: Sample) -> Sample:
        keys = self._keys(sample)
        given = [np.asarray(sample[key]) for key in keys]
        events, off = self._decoded(given)
        with collect_notices() as lines:
            result = Events.join(self._applied(events, self._next_seed(events)))
        if lines and not self._told:  # An epoch would repeat them for every sample.
            self._told = True
            notice(f"{'; '.join(lines)} (not repeated for later samples)")
        power = POWERS[self.time_unit]
        t = result.t / 10**power if power > 0 else result.t * 10**-power
        p = np.where(result.p, 1, np.array(off, given[3].dtype)) if off else result.p
        new = [_cast(*column) for column in zip("txyp", (t, result.x, result.y, p), given, strict=True)]
        if isinstance(sample, Mapping):
            changed: Any = dict(sample)
            changed.update(zip(keys, map(_like, map(sample.get, keys), new, strict=True), strict=True))
            return changed
        array = np.zeros((len(result), *sample.shape[1:]), sample.dtype)
        for key, values in zip(keys, new, strict=True):
            array[key] = values
        return array

    def _applied(self, events: Events, seed: int) -> Stream:
        width, height = self.sensor_size[:2]
        stream = Stream(width, height, lambda: [events], "sample", len(events))
        return type(self)._step(stream, **self.options, seed=seed)

    def _keys(self, sample: Any) -> list[Any]:
        """What indexes the sample's t, x, y and p."""
        if not isinstance(sample, Mapping | np.ndarray):
            raise DataError(f"a sample is a numpy array or a dict of columns, not {type(sample).__name__}")
        names = list(sample if isinstance(sample, Mapping) else sample.dtype.names or ())
        if isinstance(sample, np.ndarray) and not names:
            if sample.shape[1:] != (4,) or not self.columns:
                raise DataError("a plain array of events must be Nx4, with its order given as columns='xytp'")
            return [(..., self.columns.index(role)) for role in "txyp"]
        found = positions_of(list(map(str, names)))
        if len(found) < 4 or (isinstance(sample, np.ndarray) and len(names) > 4):
            raise DataError(f"a sample has the fields t, x, y and p, not {', '.join(map(str, names))}")
        return [names[found[role]] for role in "txyp"]

    def _decoded(self, columns: list[np.ndarray]) -> tuple[Events, int]:
        """The events in time order, and the value that means OFF."""
        if len({column.shape for column in columns}) > 1 or columns[0].ndim != 1:
            raise DataError("a sample's t, x, y and p must be vectors of one length")
        t = columns[0]
        if (
            t.dtype.kind == "f"
            and self.time_unit == "us"
            and len(t)
            and 0 < np.ptp(t) < 100
            and (t % 1).any()
        ):
            raise DataError("a sample's times look like seconds or milliseconds; give time_unit")
        layout = Layout((0, 1, 2, 3), self.time_unit, False, _OFF)
        done = convert(layout, columns)
        if len(done.bad_rows):
            value = str(columns[done.role][done.bad_rows[0]])
            problem = complaint(layout, done.role, value).partition(";")[0]
            raise DataError(f"sample: event {done.bad_rows[0]:,}: {problem}")
        events, (width, height) = done.events, self.sensor_size[:2]
        if len(events) and (events.x.max() >= width or events.y.max() >= height):
            raise DataError(
                f"sample: reaches x={events.x.max()}, y={events.y.max()}, outside the {width}x{height} "
                "sensor; correct sensor_size"
            )
        if (events.t[1:] < events.t[:-1]).any():
            events = events.in_time_order()
        return events, min(done.off, default=0)

    def _next_seed(self, events: Events) -> int:
        """Each epoch's workers begin as copies of this object, so only PyTorch's seed tells them apart."""
        key = [self.seed, zlib.crc32(events.x.data, zlib.crc32(events.t.data))]
        if self.fresh:
            loading = sys.modules.get("torch.utils.data")
            worker = loading and loading.get_worker_info()
            key += [self._calls, worker.seed if worker else 0]
            self._calls += 1
        return int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0]) & MAX_SEED


def _cast(name: str, values: np.ndarray, like: np.ndarray) -> np.ndarray:
    if like.dtype.kind in "iu" and len(values):
        values = np.rint(values) if values.dtype.kind == "f" else values
        limits = np.iinfo(like.dtype)
        if not limits.min <= values.min().item() <= values.max().item() <= limits.max:
            raise DataError(f"sample: its new {name} does not fit {like.dtype}; give it a wider type first")
    return values.astype(like.dtype)


def _like(column: Any, values: np.ndarray) -> Any:
    """A tensor for a tensor."""
    return column.new_tensor(values) if hasattr(column, "new_tensor") else values


class UpscaleSpatial(_Transform):
    """`evsr.upscale_spatial` for one sample at a time; further keywords, such as `scale`, are its own.

    Each call draws a new seed from `seed`, the sample, the number of calls so far and the `DataLoader`
    worker's seed. With `fresh=False` only the first two count, so a sample always gives the same result.
    `time_unit` is that of the samples, and `columns`, such as "xytp", is the order of a plain array's.
    """

    _step = staticmethod(spatial.upscale_spatial)


class UpsampleTemporal(_Transform):
    """`evsr.upsample_temporal` for one sample at a time. The rest is as for `UpscaleSpatial`."""

    _step = staticmethod(temporal.upsample_temporal)
