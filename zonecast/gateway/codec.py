"""How arrays and records are packed for the state store. zlib's checksum guards each one."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


class DamagedRecordError(Exception):
    """A stored record cannot be read."""


def pack(record: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(record), 1)


def unpack(blob: bytes, kind: type[T]) -> T:
    with _as_damage():
        return msgspec.msgpack.decode(zlib.decompress(blob), type=kind)


def pack_array(array: NDArray[Any]) -> bytes:
    # All first bytes, then all second bytes: numbers of one size then compress far better.
    planes = np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(-1, array.itemsize).T
    return pack((array.dtype.str, array.shape, planes.tobytes()))


def unpack_array(blob: bytes) -> NDArray[Any]:
    dtype, shape, data = unpack(blob, tuple[str, tuple[int, ...], memoryview])
    with _as_damage():
        planes = np.frombuffer(data, np.uint8).reshape(np.dtype(dtype).itemsize, -1)
        return planes.T.copy().view(dtype).reshape(shape)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (zlib.error, msgspec.DecodeError, TypeError, ValueError) as error:
        raise DamagedRecordError(str(error)) from error
