"""The double itself: a client that breaks a rule meets what ThingsBoard's source prescribes."""

import asyncio
import hashlib
import json
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme

from tests.support.thingsboard import ThingsBoard, packets
from tests.support.thingsboard.packets import Reader, frame
from tests.support.thingsboard.virtual_time import START, in_virtual_time, now

TS = START * 1000
TELEMETRY, CONNECT = "v1/gateway/telemetry", "v1/gateway/connect"
POINT = [{"ts": TS, "values": {"k": 1}}]


def field(text):
    return len(text).to_bytes(2) + text.encode()


class Client:
    """Speaks bare MQTT, so that it can do what a library would not."""

    def __init__(self, version):
        self.version, self.properties = version, b"\0" if version == 5 else b""
        self.reader = self.writer = None

    async def exchange(self, packet=b""):
        """Send, and return all that comes back, ending in "closed" if the server has closed."""
        self.writer.write(packet)
        data, heard = b"", []
        while True:
            try:
                chunk = await asyncio.wait_for(self.reader.read(2**20), 0.5)
            except TimeoutError:
                chunk = None
            if not chunk:
                break
            data += chunk
        while head := packets.next_frame(data):
            first, start, size = head
            heard.append(self._spell(first, data[start : start + size]))
            data = data[start + size :]
        return heard + ["closed"] * (chunk is not None)

    async def publish(self, topic, message, qos=1):
        payload = message if isinstance(message, bytes) else json.dumps(message).encode()
        body = field(topic) + b"\0\1" * bool(qos) + self.properties + payload
        return await self.exchange(frame(packets.PUBLISH, body, qos << 1))

    async def subscribe(self, name):
        body = b"\0\1" + self.properties + field(name) + b"\2"
        return await self.exchange(frame(packets.SUBSCRIBE, body, 2))

    def _spell(self, first, body):
        if (kind := first >> 4) == packets.PUBLISH:
            publish = packets.read_publish(first & 15, Reader(body), self.version)
            return publish.topic, publish.payload if publish.topic[1] == "2" else publish.json
        return {
            packets.CONNACK: lambda: f"connack {body[1]:x}" + " present" * body[0],
            packets.PUBACK: lambda: f"ack {body[2:].hex()}".strip(),
            packets.SUBACK: lambda: f"suback {body[-1]:x}",
            packets.DISCONNECT: lambda: f"disconnect {body[0]:x}",
            packets.PINGRESP: lambda: "pong",
        }[kind]()


@asynccontextmanager
async def client(server, version=5, login=None, clean=True, client_id="c", tls=None):
    login = (server.token,) if login is None else login
    peer = Client(version)
    peer.reader, peer.writer = await asyncio.open_connection(
        "127.0.0.1", server.port, ssl=tls, server_hostname=tls and "localhost"
    )
    flags = (0, 0x80, 0xC0)[len(login)] | clean << 1
    head = field("MQTT") + bytes([version, flags, 0, 60]) + peer.properties
    names = b"".join(map(field, (client_id, *login)))
    peer.greeting = await peer.exchange(frame(packets.CONNECT, head + names))
    try:
        yield peer
    finally:
        peer.writer.close()


@asynccontextmanager
async def with_zone(mode="new", version=5, **settings):
    async with ThingsBoard(mode, clock=now, **settings) as server, client(server, version) as peer:
        await peer.publish(CONNECT, {"device": "Z", "type": "zone"})
        yield server, peer


@pytest.mark.parametrize(
    ("version", "client_id", "login", "code"),
    [
        (5, "c", ("wrong",), "86"),
        (4, "c", ("wrong",), "5"),
        (5, "c", (), "85"),
        (4, "c", (), "2"),
        (5, "c", ("user", "secret"), "86"),
        (5, "id", ("user", "secret"), "0"),
    ],
)
@in_virtual_time
async def test_credentials(version, client_id, login, code):
    async with ThingsBoard() as server:
        server.set_credentials(server.gateway, client_id="id", username="user", password="secret")
        async with client(server, version, login, client_id=client_id) as peer:
            assert peer.greeting[0] == f"connack {code}"


@in_virtual_time
async def test_a_certificate_is_matched_by_its_hash():
    authority = trustme.CA()
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    calling = ssl.create_default_context()
    serving.verify_mode, own = ssl.CERT_OPTIONAL, authority.issue_cert("gateway")
    for context, certificate in ((serving, authority.issue_cert("localhost")), (calling, own)):
        authority.configure_trust(context)
        certificate.configure_cert(context)
    digest = hashlib.sha256(ssl.PEM_cert_to_DER_cert(own.cert_chain_pems[0].bytes().decode()))
    async with ThingsBoard(tls=serving) as server:
        for code in ("87", "0"):
            async with client(server, tls=calling) as peer:
                assert peer.greeting[0] == f"connack {code}"
            server.set_credentials(server.gateway, certificate=digest.hexdigest())


@in_virtual_time
async def test_a_second_connection_evicts_the_first_and_inherits_nothing():
    async with with_zone() as (server, first), client(server, clean=False) as second:
        assert second.greeting == ["connack 0 present"]
        assert await first.exchange() == ["disconnect 8e", "closed"]
        server.set_shared("Z", {"k": 1})
        assert await second.publish(CONNECT, {"device": "Z"}) == ["ack 00"]
        assert await second.subscribe("v1/gateway/#") == ["suback 8f"]
        assert await second.subscribe("v1/gateway/rpc") == ["suback 1"]


@in_virtual_time
async def test_a_device_that_is_no_gateway_is_ignored():
    async with ThingsBoard() as server:
        server.gateway.is_gateway = False
        async with client(server) as peer:
            assert await peer.publish(CONNECT, {"device": "Z"}) == []
            heard = await peer.publish(
                "v1/devices/me/rpc/request/1", {"method": "getSessionLimits"}
            )
            assert heard[1][1].keys() == {"maxPayloadSize", "maxInflightMessages", "rateLimits"}


MISREAD = ["ack 83", "disconnect 83", "closed"]
NOTICE = "v1/gateway/disconnect", {"device": "Z", "reason": 150}


@pytest.mark.parametrize(
    ("topic", "message", "new", "old"),
    [
        (TELEMETRY, {"Z": POINT, "Y": POINT}, ["ack 00"], ["ack 00", "ack 00"]),
        (TELEMETRY, {"Z": POINT * 11}, ["ack 97", "closed"], [NOTICE, "closed"]),
        (TELEMETRY, b"{", ["ack 99"], ["ack 99"]),
        (TELEMETRY, {"Z": [7]}, ["ack 99"], ["ack 99"]),
        (TELEMETRY, {}, MISREAD, []),
        (TELEMETRY, {"Z": {"k": 1}}, MISREAD, []),
        (TELEMETRY, {"Z": []}, [], []),
        (TELEMETRY, [], MISREAD, MISREAD),
        (TELEMETRY, b" " * 65_536, ["disconnect 81", "closed"], ["disconnect 81", "closed"]),
        (CONNECT, {"type": "zone"}, MISREAD, MISREAD),
        (CONNECT, {"device": "<b>"}, ["ack 80"], []),
        ("v1/gateway/other", {}, ["ack 90"], ["ack 90"]),
        ("v1/devices/me/telemetry", POINT * 3, *[["disconnect 83", "closed"]] * 2),
    ],
    ids=lambda value: str(value)[:24],
)
@in_virtual_time
async def test_acknowledgements(mode, topic, message, new, old):
    limits = {"zone_limits": {"telemetryDataPoints": "10:1"}}
    async with with_zone(mode, own_limits={"telemetryDataPoints": "2:1"}, **limits) as (
        server,
        peer,
    ):
        assert await peer.publish(topic, message) == (new if mode == "new" else old)
        server.complaints.clear()


@in_virtual_time
async def test_on_3_1_1_a_refusal_looks_like_success_and_limits_outlive_the_connection():
    async with with_zone(version=4, tenant_limits={"telemetryMessages": "1:60"}) as (server, peer):
        assert await peer.publish(TELEMETRY, {"Z": POINT}) == ["ack"]
        async with client(server, 4) as again:
            await again.publish(CONNECT, {"device": "Z"})
            assert await again.publish(TELEMETRY, {"Z": POINT}) == ["ack", "closed"]


@in_virtual_time
async def test_values_are_typed_by_their_text_and_latest_only_moves_forwards():
    async with with_zone() as (server, peer):
        values = b'"a":"007","b":0.30000000000000004,"c":null,"d":[1e-17],"e":%d," ":1' % 2**64
        await peer.publish(TELEMETRY, b'{"Y":[{"ts":%d,"values":{%b}}]}' % (TS, values))
        await peer.publish(TELEMETRY, {"Y": [{"ts": TS - 1, "values": {"a": 1}}]})
        await peer.publish(CONNECT, {"device": "Y", "type": "zone"})
        early = server.devices["Y"]
        stored = {key: early.latest(key) for key in early.series}
        assert stored == {"a": 7, "b": "0.30000000000000004", "d": [1e-17], "e": str(2**64)}
        assert early.profile == "default"
        server.complaints.clear()


@pytest.mark.parametrize(
    ("message", "qos", "complaint"),
    [
        ({"Z": POINT}, 0, "QoS 0"),
        ({"Z": POINT}, 2, "QoS 2"),
        ({"Z": POINT, "Y": POINT}, 1, "several zones"),
        ({"Y": POINT}, 1, "before its connect"),
        ({"Z": [{"values": {"k": 1}}]}, 1, "no ts"),
        ({"Z": [{"ts": START, "values": {"k": 1}}]}, 1, "in seconds"),
        ({"Z": [{"ts": TS + 9000, "values": {"k": 1}}]}, 1, "future"),
        ({"Z": [{"ts": TS, "values": {"k": float("nan")}}]}, 1, "as a string"),
        ({"Z": [{"ts": TS, "values": {"k": 0.1 + 0.2}}]}, 1, "as a string"),
    ],
)
@in_virtual_time
async def test_what_the_server_would_let_pass_fails_the_test(message, qos, complaint):
    with pytest.raises(AssertionError, match=complaint):
        async with with_zone() as (_, peer):
            await peer.publish(TELEMETRY, message, qos)


@pytest.mark.parametrize("overwrite_activity", [False, True])
@in_virtual_time
async def test_pings_and_repeated_connects_do_not_keep_a_zone_listening(overwrite_activity):
    async with with_zone() as (server, peer):
        server.gateway.overwrite_activity = overwrite_activity
        await asyncio.sleep(500)
        await peer.exchange(frame(packets.PINGREQ))
        await peer.publish(CONNECT, {"device": "Z"})
        await asyncio.sleep(100)
        server.delete_shared("Z", ["k"])
        push = "v1/gateway/attributes", {"device": "Z", "data": {"deleted": ["k"]}}
        assert await peer.exchange() == [push] * overwrite_activity


@pytest.mark.parametrize(
    ("keys", "found"), [(["a"], {"value": 1}), (["a", "b"], {"values": {"a": 1}}), (["b"], {})]
)
@in_virtual_time
async def test_the_form_of_an_attribute_reply_follows_the_question(keys, found):
    async with with_zone() as (server, peer):
        server.devices["Z"].shared["a"] = 1
        asked = {"id": 4, "device": "Z"}
        question = asked | {"client": False, "keys": keys}
        assert (await peer.publish("v1/gateway/attributes/request", question))[1][
            1
        ] == asked | found


@in_virtual_time
async def test_a_plain_call_expires_and_a_persistent_one_comes_until_it_is_acknowledged():
    async with with_zone() as (server, _):
        server.cut()
        server.call("Z", "plain")
        server.call("Z", "persistent", persistent=True)
        await asyncio.sleep(11)
        for _ in range(2):
            async with client(server) as peer:
                _, (_, call) = await peer.publish(CONNECT, {"device": "Z"})
                assert call["data"] == {"id": 1, "method": "persistent", "params": {}}


@in_virtual_time
async def test_a_request_number_stays_with_its_package():
    async with with_zone() as (server, peer):
        chunks = []
        for content, topic in [
            (b"abcde", "1/chunk/0"),
            (b"12345", "1/chunk/1"),
            (b"1", "2/chunk/1"),
        ]:
            server.assign_software(content)
            chunks.append((await peer.publish(f"v2/sw/request/{topic}", b"3"))[1][1])
        assert chunks == [b"abc", b"de", b""]
        refusal = [("v2/fw/error", b"PAYLOAD_TOO_LARGE"), "disconnect 83", "closed"]
        assert await peer.publish("v2/sw/request/3/chunk/0", b"70000") == refusal
