"""Reads what ThingsBoard sends, and hands it to the part that deals with it."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
import structlog
from msgspec.json import decode, encode

from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.down.attributes import GATEWAY, GATEWAY_KEYS, SharedAttributes
from zonecast.gateway.thingsboard.down.calls import RemoteCalls, failure
from zonecast.gateway.thingsboard.down.updates import ModelUpdater

MAX_PAYLOAD_BYTES = 2**16

log = structlog.get_logger()
_DeviceName = Annotated[str, msgspec.Meta(min_length=1, max_length=wire.MAX_NAME_LENGTH)]


class _AttributeChange(msgspec.Struct):
    device: str
    data: dict[str, Any]


class _ZoneAttributes(msgspec.Struct):
    device: str
    values: dict[str, Any] = {}


class _GatewayAttributes(msgspec.Struct):
    shared: dict[str, Any] = {}


class _RpcRequest(msgspec.Struct):
    method: str = ""
    """Empty in a reply, which a plain broker echoes."""
    params: Any = None
    id: int = 0


class _ZoneRpcRequest(msgspec.Struct):
    device: str
    data: _RpcRequest


class Downlink:
    """Decodes each message from ThingsBoard, and routes it to the attributes, calls or updater."""

    def __init__(
        self,
        attributes: SharedAttributes,
        calls: RemoteCalls,
        updater: ModelUpdater,
        request: Callable[[str, bytes], None],
        reconnect: Callable[[str], None],
    ) -> None:
        self._attributes = attributes
        self._calls = calls
        self._updater = updater
        self._request = request
        self._reconnect = reconnect
        self._rejected = 0

    def receive(self, topic: str, payload: bytes) -> None:
        try:
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise ValueError(f"it is larger than {MAX_PAYLOAD_BYTES} bytes")
            self._route(topic, payload)
        except (ValueError, RecursionError) as error:
            self._rejected += 1
            if self._rejected.bit_count() == 1:  # ever more rarely
                log.warning(
                    "downlink_rejected", topic=topic, cause=str(error), total=self._rejected
                )

    def _route(self, topic: str, payload: bytes) -> None:
        if topic == wire.ATTRIBUTES_RESPONSE:
            answer = decode(payload, type=_ZoneAttributes)
            if zone := self._attributes.zone_of(answer.device):
                self._attributes.replace(zone, answer.values)
        elif topic == wire.ATTRIBUTES:
            self._change_attributes(decode(payload, type=_AttributeChange))
        elif topic == wire.RPC:
            self._zone_call(decode(payload, type=_ZoneRpcRequest))
        elif topic.startswith(wire.OWN_RPC_REQUEST):
            self._own_call(
                topic.removeprefix(wire.OWN_RPC_REQUEST), decode(payload, type=_RpcRequest)
            )
        elif topic.startswith(wire.OWN_ATTRIBUTES_RESPONSE):
            shared = decode(payload, type=_GatewayAttributes).shared
            self._attributes.replace(GATEWAY, {k: shared[k] for k in GATEWAY_KEYS if k in shared})
            self._updater.offer(shared)
        elif topic == wire.OWN_ATTRIBUTES:
            changes = decode(payload, type=dict[str, Any])
            self._attributes.update(GATEWAY, _with_deletions(changes))
            self._updater.attributes_changed(changes)
        elif topic.startswith(wire.SOFTWARE_RESPONSE):
            self._updater.receive_chunk(topic.removeprefix(wire.SOFTWARE_RESPONSE), payload)
        elif topic == wire.SOFTWARE_ERROR:
            self._updater.interrupt(f"the server answered {payload[:40].decode()}")

    def _change_attributes(self, change: _AttributeChange) -> None:
        if zone := self._attributes.zone_of(change.device):
            self._attributes.update(zone, _with_deletions(change.data))

    def _zone_call(self, call: _ZoneRpcRequest) -> None:
        def reply(data: dict[str, Any]) -> None:
            self._request(
                wire.RPC, encode({"device": call.device, "id": call.data.id, "data": data})
            )

        if call.data.method and (zone := self._attributes.zone_of(call.device)):
            self._calls.start(zone, call.data.method, reply)

    def _own_call(self, number: str, call: _RpcRequest) -> None:
        if call.method == "gateway_device_renamed":
            for old, new in msgspec.convert(call.params, dict[str, _DeviceName]).items():
                if (zone := self._attributes.zone_of(old)) and not self._attributes.zone_of(new):
                    log.info("device_renamed", zone=zone, name=new)
                    self._attributes.rename(zone, new)
                    self._reconnect(zone)
        elif call.method == "gateway_device_deleted":
            if zone := self._attributes.zone_of(msgspec.convert(call.params, str)):
                log.info("device_deleted", zone=zone)
                self._reconnect(zone)
        elif call.method != "getSessionLimits":  # a plain broker echoes that question
            error = failure("the gateway has no methods; call a zone's device")
            self._request(wire.OWN_RPC_RESPONSE + str(int(number)), encode(error))


def _with_deletions(changes: dict[str, Any]) -> dict[str, Any]:
    return dict.fromkeys(msgspec.convert(changes.get("deleted", []), list[str])) | changes
