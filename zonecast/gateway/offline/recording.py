"""Recordings: one JSON object per line, optionally gzipped."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache, partial
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import IO, Self
from unicodedata import normalize

import msgspec

from zonecast.errors import InputError
from zonecast.readings import MAIN_LINK, Message

MAX_LINE_CHARACTERS = 64 * 2**20
"""A Z-Wave JS server sends a whole network's state in one frame."""
YEARS = range(1969, 2200)
"""From the Unix epoch, since a gateway may record before its clock is set."""
_GZIP_MAGIC = b"\x1f\x8b"


class _Line(msgspec.Struct, gc=False):
    time: datetime
    topic: str
    payload: str
    retain: bool = False
    link: str = MAIN_LINK
    qos: int = 0


class _TypedLine(msgspec.Struct, gc=False):
    """A line as a person may type it: any ISO 8601 spelling, and a payload without quotes."""

    time: str
    topic: str
    payload: msgspec.Raw
    retain: bool = False
    link: str = MAIN_LINK
    qos: int = 0

    def tidy(self) -> _Line:
        payload = bytes(self.payload).decode()
        if payload.startswith('"'):
            payload = msgspec.json.decode(payload)
        time = datetime.fromisoformat(self.time)
        return _Line(time, self.topic, payload, self.retain, self.link, self.qos)


def read_recording(
    path: Path, timezone: tzinfo = UTC, progress: Callable[[float], None] | None = None
) -> Iterator[Message]:
    """Yield a recording's messages. Times with no offset are in `timezone`.

    `progress` is told now and then what share of the file has been read.
    """
    decode = msgspec.json.Decoder(_Line).decode
    for number, text in enumerate(_lines(path, progress), 1):
        try:
            line = decode(text)
        except (msgspec.DecodeError, RecursionError):
            if text.isspace():
                continue
            line = _typed_line(text, f"{path}, line {number}")
        time = line.time if line.time.tzinfo else line.time.replace(tzinfo=timezone)
        if time.year not in YEARS:
            raise InputError(f"{path}, line {number}: the year {time.year} cannot be right")
        topic = normalize("NFC", line.topic)  # as the points list's topics are
        yield Message(
            time.timestamp(), topic, line.payload.encode(), line.retain, line.link, line.qos
        )


def _lines(path: Path, progress: Callable[[float], None] | None) -> Iterator[str]:
    with path.open("rb") as file:
        stream: IO[bytes] = file
        if file.peek(2).startswith(_GZIP_MAGIC):
            stream = BufferedReader(gzip.GzipFile(fileobj=file), 2**16)
        text = TextIOWrapper(stream, encoding="utf-8-sig")
        size = path.stat().st_size if path.is_file() else 0
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), "")):
                if progress and size and number % 256 == 0:
                    progress(file.tell() / size)
                yield line
        except UnicodeDecodeError:
            raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{path}: the gzip file is cut short or damaged") from None


def _typed_line(text: str, place: str) -> _Line:
    try:
        return msgspec.json.decode(text, type=_TypedLine, strict=False).tidy()
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        example = '{"time": "2027-01-04T08:00:00Z", "topic": "a/b", "payload": "21.5"}'
        raise InputError(f"{place}: {error}; each line should be like {example}") from None


@lru_cache(maxsize=1)  # all of a tick's messages have one time
def _spelled(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat()


class RecordingWriter:
    """Writes a private file. The same messages always give the same bytes."""

    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._file = path.open("wb", buffering=2**16)
        self._stream: IO[bytes] | gzip.GzipFile = self._file
        if path.suffix == ".gz":
            self._stream = gzip.GzipFile("", "wb", 3, self._file, mtime=0)
        self.count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()
        self._file.close()

    def write(self, message: Message) -> None:
        line = {
            "time": _spelled(message.time),
            "topic": message.topic,
            "payload": message.payload.decode(errors="replace"),
            "retain": message.retain,
        }
        if message.link != MAIN_LINK:
            line["link"] = message.link
        if message.qos:
            line["qos"] = message.qos
        self._stream.write(msgspec.json.encode(line) + b"\n")
        self.count += 1

    def flush(self) -> None:
        self._stream.flush()
