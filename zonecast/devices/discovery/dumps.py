"""Node state dumps of Z-Wave JS, read as the frame that its server would send."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from zonecast.devices.dialects.zwave.server import frame_of_nodes
from zonecast.devices.payloads import MAX_LIST_BYTES, REFUSALS, reason
from zonecast.errors import InputError


def frame_of_dump(path: Path) -> bytes:
    """Take one node, a network, recorded frames, or Home Assistant's diagnostics."""
    with path.open("rb") as file:
        content = file.read(MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise InputError(f"{path}: a dump may hold at most {MAX_LIST_BYTES // 2**20} MiB")
    try:
        # The decoder for JSON Lines also takes one value that spans many lines.
        documents = msgspec.json.Decoder().decode_lines(content.decode("utf-8-sig"))
        nodes = list(_nodes(documents))
        frame = frame_of_nodes(nodes)
    except UnicodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except REFUSALS as error:
        raise InputError(f"{path} is not a Z-Wave JS state dump: {reason(error)}") from None
    if not nodes:
        raise InputError(f"{path} holds no node: an object with 'nodeId' and 'values'")
    return frame


def _nodes(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, dict) and {"nodeId", "values"} <= document.keys():
        values = document["values"]
        yield document | {"values": list(values.values()) if isinstance(values, dict) else values}
    elif isinstance(document, dict | list):
        for part in document.values() if isinstance(document, dict) else document:
            yield from _nodes(part)
