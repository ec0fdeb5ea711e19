"""The private methods of paho that zonecast replaces, with the installed paho and mosquitto."""

import asyncio
import inspect
import random
from contextlib import asynccontextmanager

import pytest
import trustme
from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.publish import single

from tests.support.broker import Listener, Mosquitto, free_port
from zonecast.config.model import BrokerSettings
from zonecast.gateway.links import batching
from zonecast.gateway.links.base import LinkError
from zonecast.gateway.links.batching import READ_BYTES, BatchedClient, BatchedSocket
from zonecast.gateway.links.connection import MqttConnection

# paho's methods that are replaced, with the parameters that each is known to have.
HOOKS = {
    "_create_socket": ["self"],
    "_easy_log": ["self", "level", "fmt", "args"],
    "_handle_on_message": ["self", "message"],
    "_handle_pubackcomp": ["self", "cmd"],
}
CALLED = {"_loop_rc_handle": ["self", "rc"], "_packet_handle": ["self"]}
TIMEOUT_S = 20


@pytest.fixture(params=["plain", "tls"])
def served(request, tmp_path):
    """A broker, and the settings that reach it with or without TLS."""
    authority, port = trustme.CA(), free_port()
    ca_file, server = tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server)
    listener = f"listener {port} 127.0.0.1\ncertfile {server}\nkeyfile {server}"
    with Mosquitto(tmp_path, f"allow_anonymous true\n{listener}") as broker:
        if request.param == "tls":
            yield broker, BrokerSettings(url=f"mqtts://127.0.0.1:{port}", ca_file=ca_file)
        else:
            yield broker, BrokerSettings(url=broker.url)


@asynccontextmanager
async def subscribed(settings):
    """Yield a connection, and a function that waits for the next payloads on the topic "t"."""
    arrived = asyncio.Queue()

    async def receive(count):
        return [await arrived.get() for _ in range(count)]

    async with (
        asyncio.timeout(TIMEOUT_S),
        MqttConnection(settings, lambda _t, payload, _r: arrived.put_nowait(payload)) as connection,
    ):
        assert await connection.subscribe(["t"]) == []
        yield connection, receive


def results_of(monkeypatch, owner, name):
    """Return a list that gains the result of each call of a method."""
    method, results = getattr(owner, name), []

    def spy(*arguments):
        results.append(result := method(*arguments))
        return result

    monkeypatch.setattr(owner, name, spy)
    return results


def numbered(count):
    return [b"%d" % number for number in range(count)]


def test_every_method_that_the_client_overrides_is_listed_here():
    overridden = {name for name in vars(BatchedClient) if not name.startswith("__")}
    overridden &= set(dir(Client))
    assert overridden <= HOOKS.keys()


@pytest.mark.parametrize(("hook", "parameters"), (HOOKS | CALLED).items())
def test_paho_still_has_the_hook(hook, parameters):
    assert list(inspect.signature(getattr(Client, hook)).parameters) == parameters


async def test_an_ordinary_message_passes_none_of_what_is_replaced(tmp_path, monkeypatch):
    its_own = {hook: results_of(monkeypatch, Client, hook) for hook in HOOKS}
    with Mosquitto(tmp_path) as broker:
        async with subscribed(BrokerSettings(url=broker.url)) as (connection, receive):
            assert await connection.publish("t", b"1") == 0
            assert await receive(1) == [b"1"]
    # Only the socket is still made by paho, and then wrapped.
    assert [hook for hook, calls in its_own.items() if calls] == ["_create_socket"]


async def test_what_arrives_counts_for_the_keepalive(tmp_path):
    with Mosquitto(tmp_path) as broker:
        async with subscribed(BrokerSettings(url=broker.url)) as (connection, receive):
            before = connection._client._last_bytes_received
            connection.publish("t", b"1")
            await receive(1)
            assert connection._client._last_bytes_received > before


async def test_a_message_at_qos_2_arrives(tmp_path):
    with Mosquitto(tmp_path) as broker:
        async with subscribed(BrokerSettings(url=broker.url)) as (connection, receive):
            await connection._subscribe({"t": 2})
            await asyncio.to_thread(single, "t", b"1", 2, hostname="127.0.0.1", port=broker.port)
            assert await receive(1) == [b"1"]


@pytest.mark.parametrize("size", [0, 5, 300])
async def test_the_properties_of_mqtt_5_are_no_part_of_the_payload(tmp_path, size):
    properties = Properties(PacketTypes.PUBLISH)
    if size:
        properties.UserProperty = "note", "x" * size
    with Mosquitto(tmp_path) as broker:
        async with subscribed(BrokerSettings(url=broker.url, version="5")) as (connection, receive):
            for payload in (b"21.5", b""):
                connection._client.publish("t", payload, 1, properties=properties)
            assert await receive(2) == [b"21.5", b""]


@pytest.mark.parametrize(
    "packet",
    [b"\xf0\x00", b"\x30\xff\xff\xff\xff", b"\x30\x02\x00\x09", b"\x90\x01\x00"],
    ids=["reserved type", "endless length", "short message", "short SUBACK"],
)
async def test_a_packet_that_is_not_mqtt_ends_the_connection(packet):
    async def answer(_reader, writer):
        writer.write(b"\x20\x02\x00\x00" + packet)  # after a CONNACK
        writers.append(writer)

    writers = []
    async with await asyncio.start_server(answer, "127.0.0.1", port := free_port()):
        with pytest.raises(LinkError, match="ended"):
            async with subscribed(BrokerSettings(url=f"mqtt://127.0.0.1:{port}")):
                pass
        writers[0].close()


@pytest.mark.parametrize("version", ["3.1.1", "5"])
async def test_acknowledgements_reach_a_broker_that_waits_for_each(tmp_path, version):
    payloads = numbered(300)  # the packet ids outgrow one byte
    with Mosquitto(tmp_path, "allow_anonymous true\nmax_inflight_messages 2") as broker:
        settings = BrokerSettings(url=broker.url, version=version)
        async with subscribed(settings) as (_, receive):
            with Listener(broker.port, "unused") as device:
                for payload in payloads:
                    device.publish("t", payload)
            assert await receive(len(payloads)) == payloads


async def test_a_packet_that_is_split_across_reads_arrives_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "READ_BYTES", 1)
    reads = results_of(monkeypatch, BatchedSocket, "fetch")
    payloads = [bytes(range(200)), b"next"]  # the first one's length takes two bytes
    with Mosquitto(tmp_path) as broker:
        async with subscribed(BrokerSettings(url=broker.url)) as (connection, receive):
            for payload in payloads:
                connection.publish("t", payload)
            assert await receive(2) == payloads
    assert max(map(len, reads)) == 1


async def test_many_packets_in_one_read_all_arrive_in_order(tmp_path, monkeypatch):
    payloads = numbered(15)
    with Mosquitto(tmp_path) as broker, Listener(broker.port, "unused") as device:
        async with subscribed(BrokerSettings(url=broker.url)) as (_, receive):
            reads = results_of(monkeypatch, BatchedSocket, "fetch")
            for payload in payloads:
                device.publish("t", payload)  # this blocks the loop, so nothing is read meanwhile
            assert await receive(len(payloads)) == payloads
    packet_bytes = 8
    assert (
        max(map(len, reads)) >= 5 * packet_bytes
    )  # TCP may hold back the rest until these are acknowledged


async def test_a_payload_of_many_reads_and_the_small_ones_behind_it_arrive(served):
    _, settings = served
    payloads = [random.Random(1).randbytes(40 * READ_BYTES + 1), *numbered(50)]
    async with subscribed(settings) as (connection, receive):
        answers = [connection.publish("t", payload) for payload in payloads]
        assert await receive(len(payloads)) == payloads
        assert set(await asyncio.gather(*answers)) == {0}


async def test_what_a_full_send_buffer_refuses_is_sent_later(served, monkeypatch):
    broker, settings = served
    payloads = [random.Random(seed).randbytes(2**20) for seed in range(12)]
    flushed = results_of(monkeypatch, BatchedSocket, "flush")
    async with subscribed(settings) as (connection, receive):
        with broker.suspended():
            answers = [connection.publish("t", payload) for payload in payloads]
            await asyncio.sleep(0.05)
            assert flushed[-1] is False
        assert await receive(len(payloads)) == payloads
        assert set(await asyncio.gather(*answers)) == {0}
