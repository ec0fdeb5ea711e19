"""Samples in any order, kept on disk and read back by day, so memory does not grow with them."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.timebase import DAY_S

TIME_BITS = 32
TIME_MASK = (1 << TIME_BITS) - 1
_BUFFER_SAMPLES = 1 << 20
_QUICKEST_LEVEL = -1
_DISK = "/var/tmp"  # /tmp is often memory


class Samples(NamedTuple):
    """Values of any series at any times, as parallel arrays."""

    keys: Ints
    """The series' number and the Unix second, packed so that one sort orders both."""
    values: Floats
    """NaN is "no longer known"."""

    @classmethod
    def of(cls, series: Ints, times: Ints, values: Floats) -> "Samples":
        return cls(series << TIME_BITS | times, values.astype(np.float32, copy=False))

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> "Samples":
        keys, values = zip(cls(np.empty(0, np.int64), np.empty(0, np.float32)), *parts, strict=True)
        return cls(np.concatenate(keys), np.concatenate(values))

    @property
    def series(self) -> Ints:
        return self.keys >> TIME_BITS

    @property
    def times(self) -> Ints:
        return self.keys & TIME_MASK

    def take(self, which: Ints | Flags | slice) -> "Samples":
        return Samples(self.keys[which], self.values[which])

    def ordered(self) -> "Samples":
        """By series, then time. Samples of one second keep their order."""
        return self.take(np.argsort(self.keys, kind="stable"))

    def pieces(self, size: int) -> Iterator["Samples"]:
        """Cut ordered samples between series, into views of about this many."""
        firsts = np.unique(self.keys[::size] >> TIME_BITS)
        cuts = np.searchsorted(self.keys, firsts << TIME_BITS).tolist()
        return (self.take(slice(*ends)) for ends in pairwise([*cuts, len(self.keys)]))

    def without_zeros(self, keys: Ints) -> "Samples":
        """Give the zeros that have one of these sorted keys as "no longer known"."""
        if not len(keys):
            return self
        zeros, values = np.flatnonzero(self.values == 0), self.values.copy()
        nearest = keys.take(keys.searchsorted(self.keys[zeros]), mode="clip")
        values[zeros[nearest == self.keys[zeros]]] = np.nan
        return Samples(self.keys, values)


class SampleStore:
    """A temporary file of samples, packed by day."""

    def __init__(self) -> None:
        from pyarrow import Codec

        self.counts: dict[int, int] = defaultdict(int)
        """Samples by day since 1970, once flushed."""
        self.newest_first = False
        """The order in which samples came, which decides between those of one second."""
        self._segments: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        self._buffer: list[Samples] = []
        self._buffered = 0
        self._voided = np.empty(0, np.int64)
        self._codec = Codec("zstd", _QUICKEST_LEVEL)
        on_disk = "TMPDIR" not in os.environ and os.access(_DISK, os.W_OK)
        self._file = tempfile.TemporaryFile(dir=_DISK if on_disk else None)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, samples: Samples) -> None:
        self._buffer.append(samples)
        self._buffered += len(samples.keys)
        if self._buffered >= _BUFFER_SAMPLES:
            self.flush()

    def flush(self) -> None:
        samples = Samples.joined(self._buffer)
        self._buffer, self._buffered = [], 0
        days = (samples.times // DAY_S).astype(np.uint16)
        order = np.argsort(days, kind="stable")
        found, starts = np.unique(days[order], return_index=True)
        for day, which in zip(found.tolist(), np.split(order, starts)[1:], strict=True):
            keys, values = samples.take(which).ordered()
            data = np.diff(keys, prepend=0).tobytes() + values.tobytes()
            packed = self._codec.compress(data, asbytes=True)
            self._segments[day].append((self._file.tell(), len(packed), len(keys)))
            self._file.write(packed)
            self.counts[day] += len(keys)
        self._file.flush()

    def void_zeros(self, keys: Ints) -> None:
        """From now on, give the zeros with these keys as "no longer known"."""
        self._voided = np.sort(keys)

    def read(self, days: range) -> Samples:
        """Return these days' samples by series, then time."""
        segments = (segment for day in days for segment in self._segments.get(day, ()))
        samples = Samples.joined(self._unpack(*segment) for segment in segments)
        samples = samples.take(slice(None, None, -1 if self.newest_first else 1)).ordered()
        return samples.without_zeros(self._voided)

    def _unpack(self, offset: int, size: int, count: int) -> Samples:
        packed = os.pread(self._file.fileno(), size, offset)
        data = self._codec.decompress(packed, 12 * count, asbytes=True)
        keys = np.frombuffer(data, np.int64, count).cumsum()
        return Samples(keys, np.frombuffer(data, np.float32, count, offset=8 * count))
