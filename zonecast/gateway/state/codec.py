"""How arrays and records are packed for the state store. zlib's checksum guards each one."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
_PackedArray = tuple[str, tuple[int, ...], list[memoryview]]
_PIECE = 2**16


class DamagedRecordError(Exception):
    """A stored record cannot be read."""


def pack(record: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(record), 1)


def unpack(blob: bytes, kind: type[T]) -> T:
    with _as_damage():
        return msgspec.msgpack.decode(zlib.decompress(blob), type=kind)


def pack_array(array: NDArray[Any]) -> bytes:
    """Compress in pieces, so that a large array is never copied whole."""
    pieces = [zlib.compress(piece.T.tobytes(), 1) for piece in _pieces(array)]
    return msgspec.msgpack.encode((array.dtype.str, array.shape, pieces))


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[str, bytes]:
    return {name: pack_array(array) for name, array in arrays.items()}


def unpack_array(blob: bytes) -> NDArray[Any]:
    with _as_damage():
        dtype, shape, pieces = msgspec.msgpack.decode(blob, type=_PackedArray)
        array = np.empty(shape, dtype)
        for piece, packed in zip(_pieces(array), pieces, strict=True):
            piece.T[:] = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(piece.T.shape)
        return array


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    """Views of [number, byte]. All first bytes, then all second bytes, compress far better."""
    numbers = array.ravel().view(np.uint8).reshape(-1, array.itemsize)
    return (numbers[start : start + _PIECE] for start in range(0, len(numbers), _PIECE))


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (zlib.error, msgspec.DecodeError, TypeError, ValueError) as error:
        raise DamagedRecordError(str(error)) from error
