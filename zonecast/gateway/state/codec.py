"""How arrays and records are packed for the state store, and the checksum of a row."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import ceil, prod
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
_PackedArray = tuple[str, tuple[int, ...], list[memoryview]]
_PIECE = 2**16
_XZ, _BZIP2 = b"\xfd7z", b"BZh"
_QUICK_LZMA = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 2**16, "lc": 0, "pb": 0}]
_DECOMPRESS: dict[bytes, Callable[[bytes], bytes]] = {_XZ: lzma.decompress, _BZIP2: bz2.decompress}
_NUMBER_TYPE = re.compile("[<|][biuf][1248]")


class DamagedRecordError(Exception):
    """A stored record cannot be read."""


def checksum_of(*values: object) -> int:
    """It is stored, so it must never change."""
    checksum = 0
    for value in values:
        checksum = zlib.crc32(
            value if isinstance(value, bytes) else ascii(value).encode(), checksum
        )
    return checksum


def pack(record: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(record), 1)


def pack_tightly(record: object) -> bytes:
    """For what is written all day: half the bytes of `pack`, for four times its CPU."""
    return lzma.compress(
        msgspec.msgpack.encode(record), check=lzma.CHECK_CRC32, filters=_QUICK_LZMA
    )


def unpack(blob: bytes, kind: type[T]) -> T:
    """It takes what `pack` or `pack_tightly` made, which was bzip2 in earlier versions."""
    with as_damage():
        decompress = _DECOMPRESS.get(blob[: len(_XZ)], zlib.decompress)
        return msgspec.msgpack.decode(decompress(blob), type=kind)


def pack_array(array: NDArray[Any]) -> bytes:
    """Compress in pieces, so that a large array is never copied whole."""
    pieces = [zlib.compress(piece.T.tobytes(), 4) for piece in _pieces(array)]
    return msgspec.msgpack.encode((array.dtype.str, array.shape, pieces))


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[str, bytes]:
    return {name: pack_array(array) for name, array in arrays.items()}


class PackedArrays(Mapping[str, NDArray[Any]]):
    """A small copy of some arrays, which are unpacked one at a time."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._packed = pack_arrays(arrays)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return unpack_array(self._packed[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def unpack_array(blob: bytes) -> NDArray[Any]:
    with as_damage():
        dtype, shape, pieces = msgspec.msgpack.decode(blob, type=_PackedArray)
        # Format 1 has no checksum over these, and they decide how much memory is taken.
        if not _NUMBER_TYPE.fullmatch(dtype) or ceil(prod(shape) / _PIECE) != len(pieces):
            raise DamagedRecordError("an array's type or shape does not fit its content")
        array = np.empty(shape, dtype)
        for piece, packed in zip(_pieces(array), pieces, strict=True):
            piece.T[:] = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(piece.T.shape)
        return array


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    """Views of [number, byte]. All first bytes, then all second bytes, compress far better."""
    numbers = array.ravel().view(np.uint8).reshape(-1, array.itemsize)
    return (numbers[start : start + _PIECE] for start in range(0, len(numbers), _PIECE))


@contextmanager
def as_damage() -> Iterator[None]:
    try:
        yield
    except (
        zlib.error,
        lzma.LZMAError,
        OSError,
        msgspec.DecodeError,
        TypeError,
        ValueError,
    ) as error:
        # The OSError is bz2's: nothing here touches the disk.
        raise DamagedRecordError(str(error)) from error
