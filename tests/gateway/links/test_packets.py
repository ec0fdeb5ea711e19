"""The reading of a broker's stream, with paho as the judge."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt._packet import decode_publish
from paho.mqtt.client import PUBLISH, MQTTv5, MQTTv311
from paho.mqtt.exception import MalformedPacket
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

from zonecast.gateway.links.packets import PacketStream, unpack_message

# On both sides of each step in the size of a length.
SIZES = st.sampled_from([0, 1, 2, 126, 127, 128, 129, 16_383, 16_384])
PACKETS = st.tuples(st.integers(0, 255), st.builds(bytes.ljust, st.binary(max_size=4), SIZES))


def framed(first_byte, body):
    return bytes([first_byte]) + VariableByteIntegers.encode(len(body)) + body


def topic_field(topic):
    return len(topic).to_bytes(2) + topic


@given(st.lists(PACKETS, max_size=8), st.data())
def test_packets_are_the_same_wherever_reads_end(packets, data):
    stream, found = PacketStream(), []
    rest = b"".join(framed(*packet) for packet in packets)
    while rest:
        size = data.draw(st.sampled_from([1, 2, 3, 130, 16_386, 40_000]))
        found += stream.packets(rest[:size])
        rest = rest[size:]
    assert found == packets


@given(
    flags=st.sampled_from([flags for flags in range(16) if flags & 6 < 4]),
    topic=st.binary(min_size=1, max_size=300),
    packet_id=st.integers(1, 65_535),
    note=st.none() | st.sampled_from(["", "x" * 200]),
    payload=st.binary(max_size=300),
)
def test_a_message_is_unpacked_as_paho_does(flags, topic, packet_id, note, payload):
    body = topic_field(topic) + (packet_id.to_bytes(2) if flags & 6 else b"")
    if has_properties := note is not None:
        properties = Properties(PacketTypes.PUBLISH)
        if note:
            properties.ContentType = note
        body += properties.pack()
    body += payload
    judged = decode_publish(PUBLISH | flags, body, MQTTv5 if has_properties else MQTTv311)
    message = unpack_message(PUBLISH | flags, body, has_properties)
    assert message.packet_id == judged.mid
    for field in ("topic", "payload", "qos", "retain", "dup"):
        assert getattr(message, field) == getattr(judged, field)


@pytest.mark.parametrize(
    ("body", "has_properties"),
    [
        (b"", False),
        (b"\0\0\0\1", False),
        (b"\0\5top", False),
        (b"\0\1t\0", False),
        (b"\0\1t\0\1", True),
        (b"\0\1t\0\1\5ab", True),
    ],
)
def test_a_message_that_lacks_a_part_is_refused(body, has_properties):
    with pytest.raises(MalformedPacket):
        unpack_message(PUBLISH | 2, body, has_properties)


def test_a_length_of_over_four_bytes_is_refused_at_once():
    stream = PacketStream()
    assert not list(stream.packets(b"\x30\xff\xff\xff"))
    with pytest.raises(MalformedPacket):
        list(stream.packets(b"\xff"))


@pytest.mark.parametrize("topic", ["list", "other"])
def test_a_large_packet_is_held_whole_only_if_it_is_spared(topic):
    body = topic_field(topic.encode()) + bytes(10_000)
    data, stream, found = framed(PUBLISH, body) + framed(PUBLISH, b"next"), PacketStream(), []
    for at in range(0, len(data), 100):
        found += (body for _, body in stream.packets(data[at : at + 100]))
        is_cut = stream.cut_short(500, lambda name: name == "list")
        assert is_cut == (topic == "other" and not found)
    assert found[1:] == [b"next"]
    assert found[0] == body if topic == "list" else len(found[0]) <= 600
