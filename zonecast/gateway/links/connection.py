"""One MQTT connection: paho, driven by the event loop."""

import asyncio
import secrets
import ssl
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from paho.mqtt.client import ConnectFlags, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from zonecast.config.model import BrokerSettings
from zonecast.devices.payloads import MAX_LIST_BYTES
from zonecast.gateway.links.base import ANSWER_TIMEOUT_S, LinkError
from zonecast.gateway.links.batching import READ_BYTES, BatchedClient, BatchedSocket, ReadPacer
from zonecast.gateway.links.packets import BrokerMessage, PacketStream
from zonecast.gateway.supervision import report_bug

SHORTEST_QUEUE = 100
"""No common broker queues fewer messages for a client by default."""


class MqttConnection:
    """Owns one socket to an MQTT broker, until it is closed or lost.

    Nothing is resent: a new connection starts clean.
    """

    largest_packet = MAX_LIST_BYTES
    """A larger one is skipped, and never held whole."""

    def __init__(
        self, broker: BrokerSettings, on_message: Callable[[str, bytes, bool], None]
    ) -> None:
        self._broker = broker
        self._on_message = on_message
        self._loop = asyncio.get_running_loop()
        self._client = self._new_client()
        self._socket: BatchedSocket | None = None
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._accepted = self._loop.create_future()
        self._ended = asyncio.Event()
        self._stream = PacketStream()
        self._pacer = ReadPacer()
        self._batch = 0
        self._bytes_read = 0
        self._reading = self._is_cut_short = self._is_hurried = False
        self._filters: Sequence[str] = ()
        self._retained = 0
        self.has_begun = self.has_session = False
        """The broker has accepted the connection, and has kept a session from before."""
        self.end_cause = ""
        self.end_code: int | None = None
        """The reason code, if the server ended the connection with one."""

    async def __aenter__(self) -> Self:
        try:
            await self._open()
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return not self._ended.is_set()

    def publish(
        self, topic: str, payload: bytes, *, retain: bool = False
    ) -> "asyncio.Future[int | None]":
        """Publish at QoS 1. The result is the PUBACK's reason code, or None if the link ended."""
        if not self.is_open:
            return self._answer_to(None)
        return self._answer_to(self._client.publish(topic, payload, 1, retain).mid)

    async def subscribe(self, filters: Sequence[str]) -> list[str]:
        """Subscribe at QoS 1, and return the filters that the server refused."""
        self._filters, self._retained = filters, 0
        return await self._subscribe(dict.fromkeys(filters, 1))

    async def unsubscribe(self, filters: Sequence[str]) -> None:
        if filters:
            _, packet_id = self._client.unsubscribe(list(filters))
            await self._awaited(self._answer_to(packet_id), "the end of a subscription")

    async def flush(self) -> None:
        if self._answers:
            await asyncio.wait(self._answers.values())

    async def wait_until_lost(self) -> None:
        await self._ended.wait()
        raise LinkError(self.end_cause)

    def close(self, cause: str = "the connection was closed") -> None:
        if self._socket and self.is_open:
            self.end_cause = cause
            self._client.disconnect()
            self._client.loop_write()
        self._end(cause)

    async def _subscribe(self, filters: Mapping[str, int]) -> list[str]:
        if not filters:
            return []
        _, packet_id = self._client.subscribe(list(filters.items()))
        codes = await self._awaited(self._answer_to(packet_id), "a subscription")
        return [name for name, code in zip(filters, codes, strict=False) if code.is_failure]

    def _is_list(self, topic: str) -> bool:
        return False

    def _client_options(self) -> dict[str, Any]:
        return {}

    def _connect_options(self) -> dict[str, Any]:
        return {}

    def _new_client(self) -> BatchedClient:
        broker = self._broker
        client = BatchedClient(
            CallbackAPIVersion.VERSION2,
            broker.client_id or f"zonecast-{secrets.token_hex(6)}",
            protocol=MQTTv5 if broker.version == "5" else MQTTv311,
            reconnect_on_failure=False,
            **self._client_options(),
        )
        client.username_pw_set(*broker.login())
        client.deliver = self._received
        client.max_inflight_messages = 0
        client.connect_timeout = ANSWER_TIMEOUT_S / 3
        if broker.tls:
            client.tls_set_context(broker.tls_context())
        # With a callback set, paho leaves writing to its owner.
        client.on_socket_register_write = lambda *_: None
        return client

    async def _open(self) -> None:
        broker, client = self._broker, self._client
        try:
            await asyncio.to_thread(
                client.connect,
                broker.host,
                broker.port,
                broker.keepalive_s,
                **self._connect_options(),
            )
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not trusted ({error.verify_message}); check ca_file"
            raise LinkError(f"cannot connect to {broker.address}: {cause}") from None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise LinkError(f"cannot connect to {broker.address}: {cause}") from None
        opened: Any = client.socket()
        self._socket = opened
        client.on_connect = lambda _c, _u, flags, reason, _p: self._answered_connect(flags, reason)
        client.on_publish = lambda _c, _u, mid, reason, _p: self._answered(mid, reason.value)
        client.on_subscribe = lambda _c, _u, mid, reasons, _p: self._answered(mid, reasons)
        client.on_unsubscribe = client.on_subscribe
        client.on_disconnect = lambda _c, _u, _f, reason, _p: self._disconnected(reason)
        client.on_socket_close = lambda *_: self._release_socket()
        client.on_socket_register_write = lambda *_: self._write_soon()
        self._loop.add_reader(opened.fileno(), self._read)
        self._write()
        await self._awaited(self._accepted, "the connection")
        self._keep_alive()

    async def _awaited(self, answer: "asyncio.Future[Any]", request: str) -> Any:
        """The answer may come behind a huge message, so the wait goes on while much arrives."""
        bytes_read = self._bytes_read - READ_BYTES
        while not answer.done() and self._bytes_read - bytes_read >= READ_BYTES:
            bytes_read = self._bytes_read
            await asyncio.wait([answer], timeout=ANSWER_TIMEOUT_S)
        if not answer.done():
            self.close(f"{self._broker.address} did not answer {request}")
        if not self.is_open:
            raise LinkError(self.end_cause)
        return answer.result()

    def _answer_to(self, packet_id: int | None) -> "asyncio.Future[Any]":
        answer = self._loop.create_future()
        if packet_id is None or not self.is_open:
            answer.set_result(None)
        else:
            self._answers[packet_id] = answer
        return answer

    def _answered(self, packet_id: int, result: Any) -> None:
        if (answer := self._answers.pop(packet_id, None)) and not answer.done():
            answer.set_result(result)

    def _answered_connect(self, flags: ConnectFlags, reason: ReasonCode) -> None:
        self.has_session = flags.session_present
        if reason.is_failure:
            self.end_code = reason.value
            self.end_cause = f"{self._broker.address} refused the connection: {reason}"
        elif not self._accepted.done():
            self.has_begun = True
            self._accepted.set_result(True)

    def _disconnected(self, reason: ReasonCode) -> None:
        self.end_code = self.end_code or reason.value
        self._end(f"the connection to {self._broker.address} ended: {reason}")

    def _received(self, message: BrokerMessage) -> None:
        self._batch += 1
        if message.retain:
            self._count_retained()
        is_whole, self._is_cut_short = not self._is_cut_short, False
        try:
            if is_whole:
                self._on_message(message.topic.decode(), message.payload, message.retain)
        except Exception as error:  # noqa: BLE001 (no fault of the connection, which goes on)
            report_bug(error, "message")

    def _count_retained(self) -> None:
        """A broker drops the retained messages that overflow its QoS 1 queue, but none at QoS 0."""
        self._retained += 1
        if self._retained == SHORTEST_QUEUE and self._filters:
            for qos in (0, 1):
                self._client.subscribe([(name, qos) for name in self._filters])

    def _read(self, after_pause: bool = False) -> None:
        if (socket := self._socket) is None:
            return
        self._bytes_read += self._read_packets(socket)
        if self._socket is None:
            return
        pause_s = self._pacer.pause_after(self._batch, after_pause)
        if pause_s and not self._is_hurried:
            if not after_pause:
                self._loop.remove_reader(socket.fileno())
            self._loop.call_later(pause_s, self._read, True)
        elif after_pause:
            self._loop.add_reader(socket.fileno(), self._read)

    def _read_packets(self, socket: BatchedSocket) -> int:
        size = self._batch = 0
        self._reading = True
        try:
            while size < READ_BYTES and (received := socket.fetch()):
                size += len(received)
                self._client.take(self._stream.packets(received))
                self._is_cut_short = self._stream.cut_short(self.largest_packet, self._is_list)
                if self._socket is None or not socket.is_tls:
                    break
        except Exception as error:  # noqa: BLE001 (paho's state is unknown after any error)
            self.close(f"the connection to {self._broker.address} failed: {error}")
        self._reading = False
        self._write()
        return size

    def _write_soon(self) -> None:
        if not self._reading:
            self._loop.call_soon(self._write)

    def _write(self, waited: bool = False) -> None:
        self._client.loop_write()
        if (socket := self._socket) is None:
            return
        try:
            if not socket.flush():
                self._loop.add_writer(socket.fileno(), self._write, True)
            elif waited:
                self._loop.remove_writer(socket.fileno())
        except OSError as error:
            self.close(f"the connection to {self._broker.address} failed: {error}")

    def _keep_alive(self) -> None:
        if self.is_open:
            self._client.loop_misc()
            self._loop.call_later(self._broker.keepalive_s / 4, self._keep_alive)

    def _release_socket(self) -> None:
        if self._socket:
            self._loop.remove_reader(self._socket.fileno())
            self._loop.remove_writer(self._socket.fileno())
        self._socket = None

    def _end(self, cause: str) -> None:
        self.end_cause = self.end_cause or cause
        self._ended.set()
        for answer in (self._accepted, *self._answers.values()):
            if not answer.done():
                answer.set_result(None)
        self._answers.clear()
