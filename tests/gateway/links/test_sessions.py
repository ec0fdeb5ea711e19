"""What a link says of its gaps, against mosquitto."""

import asyncio
import tracemalloc
from contextlib import asynccontextmanager, contextmanager, suppress

import pytest
from structlog.testing import capture_logs

from tests.gateway.links.test_links import settings_of
from tests.support.broker import Listener, Mosquitto, flood
from tests.support.devices import NOW, Bench
from zonecast.gateway.links.batching import BatchedClient
from zonecast.gateway.links.links import Links
from zonecast.gateway.offline.survey import survey_devices
from zonecast.readings import LINK_TOPIC

ROWS = "1,occupied,seen\n1,temperature,warmth\n2,occupied,busy\n"
OPEN = "allow_anonymous true\n"


class Gateway:
    """The daemon's links, with what it would have saved from one run to the next."""

    def __init__(self, folder, broker, rows=ROWS, options=""):
        self.settings = settings_of(folder, options, broker)
        self.bench = Bench.of(folder, rows)
        self.saved, self.messages = {}, []

    @asynccontextmanager
    async def running(self, saves=True):
        self.messages.clear()
        self.links = Links(self.settings, self.bench.router, self.take, lambda: NOW, self.saved)
        task = asyncio.create_task(self.links.run())
        try:
            await self.until(lambda: b"up" in self.on(LINK_TOPIC))
            yield self
        finally:
            self.links.stop_listening()
            self.saved = self.links.save() if saves else self.saved
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def gap(self):
        """Run for a moment, and return what was said of the time before."""
        async with self.running():
            return self.on(LINK_TOPIC)[-2]

    def take(self, message):
        self.messages.append(message)

    def on(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@contextmanager
def lost_acknowledgements():
    """As when a connection ends before the broker has read them."""
    with pytest.MonkeyPatch.context() as patch:
        always = property(lambda _: True, lambda *_: None)
        patch.setattr(BatchedClient, "_manual_ack", always, raising=False)
        yield


@pytest.mark.parametrize("version", ["3.1.1", "5"])
async def test_the_broker_keeps_reports_of_people_but_no_measurements(tmp_path, broker, version):
    gateway = Gateway(tmp_path, broker, options=f'version = "{version}"')
    assert await gateway.gap() == b"lost"
    flood(broker, [*[("warmth", b"20")] * 3000, ("seen", b"true")])
    async with gateway.running():
        said = [message.payload for message in gateway.messages]
    assert said == [b"resuming", b"true", b"kept", b"up"]


@pytest.mark.parametrize(("limit", "sent", "gap"), [(5, 6, b"lost"), (1000, 900, b"kept")])
async def test_a_queue_that_overflowed_bridges_nothing(tmp_path, limit, sent, gap):
    with Mosquitto(tmp_path, f"{OPEN}max_queued_messages {limit}") as broker:
        gateway = Gateway(tmp_path, broker)
        await gateway.gap()
        flood(broker, [("busy", b"false")] * sent)
        assert await gateway.gap() == gap
        assert await gateway.gap() == b"kept"


async def test_a_message_that_was_read_but_not_saved_is_a_loss(tmp_path, broker):
    gateway = Gateway(tmp_path, broker)
    await gateway.gap()
    async with gateway.running(saves=False):
        flood(broker, [("seen", b"true")])
        await gateway.until(lambda: gateway.on("seen"))
    assert await gateway.gap() == b"lost"


@pytest.mark.parametrize(
    ("saves", "sent_meanwhile", "gap"),
    [(True, 0, b"kept"), (False, 0, b"lost"), (True, 3000, b"lost")],
)
async def test_messages_sent_again_neither_make_nor_hide_a_loss(
    tmp_path, saves, sent_meanwhile, gap
):
    report = ("busy", b"0".ljust(500))
    with Mosquitto(tmp_path, f"{OPEN}max_inflight_messages 400") as broker:
        gateway = Gateway(tmp_path, broker)
        await gateway.gap()
        async with gateway.running(saves):
            flood(broker, [report])
            await gateway.until(lambda: gateway.on("busy"))
        flood(broker, [report] * 300)
        with lost_acknowledgements():
            async with gateway.running(saves):
                assert len(gateway.on("busy")) >= 300
        flood(broker, [report] * sent_meanwhile)
        assert await gateway.gap() == gap


async def test_what_comes_during_a_stop_is_left_for_the_next_start(tmp_path, broker):
    gateway = Gateway(tmp_path, broker)
    async with gateway.running():
        gateway.links.stop_listening()
        flood(broker, [("seen", b"true")])
        await asyncio.sleep(0.1)
    assert (await gateway.gap(), gateway.on("seen")) == (b"kept", [b"true"])


@pytest.mark.parametrize("persistence", ["false", "true"])
async def test_a_broker_that_restarted_bridges_nothing(tmp_path, persistence):
    stored = f"persistence {persistence}\npersistence_location {tmp_path}/\n"
    with Mosquitto(tmp_path, OPEN + stored) as broker:
        gateway = Gateway(tmp_path, broker)
        await gateway.gap()
        broker.stop(cleanly=True)
        broker.start()
        assert await gateway.gap() == b"lost"


@pytest.mark.parametrize("topic", ["busy", "warmth"])
async def test_a_burst_past_the_queue_is_harmless_or_reported(tmp_path, broker, topic):
    async with Gateway(tmp_path, broker).running() as gateway:
        flood(broker, [*[(topic, b"0")] * 3000, ("seen", b"true")])
        if topic == "warmth":
            await gateway.until(lambda: gateway.on("seen"))
            assert len(gateway.on("warmth")) == 3000
        else:
            await gateway.until(lambda: gateway.on(LINK_TOPIC)[-2:] == [b"up", b"lost"])
            assert gateway.messages[-1].payload == b"lost", "it is said behind the old messages"


async def test_a_burst_into_a_long_queue_is_no_gap(tmp_path):
    with Mosquitto(tmp_path, f"{OPEN}max_queued_messages 9000") as broker:
        async with Gateway(tmp_path, broker).running() as gateway:
            flood(broker, [("busy", b"0")] * 3000)
            await gateway.until(lambda: len(gateway.on("busy")) == 3000)
            await asyncio.sleep(1.2)
            assert gateway.on(LINK_TOPIC)[-1] == b"up"


async def test_a_backlog_in_the_socket_is_a_gap_for_qos_0(tmp_path, broker):
    async with Gateway(tmp_path, broker).running() as gateway:
        flood(broker, [("warmth", b"20".ljust(200))] * 3000, qos=0)
        await gateway.until(lambda: gateway.on(LINK_TOPIC)[-1] == b"kept")


async def test_a_broker_that_proves_nothing_is_doubted_after_each_cut_and_burst(tmp_path):
    (tmp_path / "acl").write_text("topic readwrite #\n")  # this leaves out $SYS
    with Mosquitto(tmp_path, f"{OPEN}acl_file {tmp_path / 'acl'}") as broker:
        gateway = Gateway(tmp_path, broker)
        await gateway.gap()
        flood(broker, [("seen", b"true")])
        async with gateway.running():
            flood(broker, [("busy", b"0")] * 50)
            await gateway.until(lambda: len(gateway.on("busy")) == 50)
            await asyncio.sleep(0.2)
            assert gateway.on(LINK_TOPIC) == [b"resuming", b"lost", b"up"]
            assert gateway.on("seen") == [b"true"]
            flood(broker, [("busy", b"0")] * 3000)
            await gateway.until(lambda: gateway.on(LINK_TOPIC)[-1] == b"lost")


async def test_more_retained_messages_than_the_queue_holds_all_arrive(tmp_path, broker):
    rooms = range(1500)
    signals = ("occupied", "temperature")
    rows = "".join(f"{n},{signal},b/{n}/{signal}\n" for n in rooms for signal in signals)
    flood(broker, [(f"b/{n}/{signal}", b"0") for n in rooms for signal in signals], retain=True)
    gateway = Gateway(tmp_path, broker, rows)
    await gateway.gap()
    async with gateway.running():
        assert len({message.topic for message in gateway.messages if message.retain}) == 3000
        await asyncio.sleep(0.2)
        assert gateway.on(LINK_TOPIC) == [b"resuming", b"kept", b"up"]


@pytest.mark.parametrize("remembers", [True, False])
async def test_topics_that_left_the_points_list_leave_the_session(tmp_path, broker, remembers):
    before = Gateway(tmp_path, broker)
    await before.gap()
    gateway = Gateway(tmp_path, broker, "1,occupied,seen\n")
    gateway.saved = before.saved if remembers else {}
    await gateway.gap()
    flood(broker, [("busy", b"true"), ("seen", b"true")])
    assert await gateway.gap() == b"kept"
    assert (gateway.on("busy"), gateway.on("seen")) == ([], [b"true"])


@pytest.mark.parametrize("options", ["", 'client_id = "mine"'])
async def test_a_command_leaves_the_daemons_session_alone(tmp_path, broker, options):
    gateway = Gateway(tmp_path, broker, options=options)
    await gateway.gap()
    flood(broker, [("seen", b"true")])
    assert not (await survey_devices(gateway.settings, gateway.bench.points, seconds=0)).failure
    recorder = Gateway(tmp_path, broker, options=options)
    recorder.saved = None
    await recorder.gap()
    assert (await gateway.gap(), gateway.on("seen")) == (b"kept", [b"true"])


async def test_only_a_retained_copy_of_a_report_is_passed_on(tmp_path, broker):
    flood(broker, [("seen", b"false"), ("busy", b"false")], retain=True)
    async with Gateway(tmp_path, broker).running() as gateway:
        gateway.messages.clear()
        with Listener(broker.port, "unused") as device:
            device.publish("seen", "true")
            device.publish("busy", "true", retain=True)
        await gateway.until(lambda: len(gateway.messages) == 2)
        for report in gateway.messages:
            gateway.links.check_retained(report)
        await gateway.until(lambda: len(gateway.messages) > 2)
        assert [(m.topic, m.retain) for m in gateway.messages[2:]] == [("busy", True)]


@pytest.mark.parametrize("version", ["3.1.1", "5"])
async def test_a_huge_payload_is_skipped_and_never_held(tmp_path, broker, version):
    flood(broker, [("busy", bytes(60 * 2**20))], retain=True)
    tracemalloc.start()
    try:
        async with Gateway(tmp_path, broker, options=f'version = "{version}"').running() as gateway:
            assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
            flood(broker, [("seen", b"true")])
            await gateway.until(lambda: gateway.on("seen"))
            assert gateway.on(LINK_TOPIC) == [b"resuming", b"lost", b"skipped busy", b"up"]
    finally:
        tracemalloc.stop()


async def test_a_bug_in_handling_a_message_is_logged_once_and_is_a_gap(tmp_path, broker):
    gateway = Gateway(tmp_path, broker)
    gateway.take = lambda m: {}["bug"] if m.topic == "busy" else gateway.messages.append(m)
    async with gateway.running():
        with capture_logs() as logs:
            flood(broker, [("busy", b"true"), ("busy", b"true"), ("seen", b"true")])
            await gateway.until(lambda: gateway.on("seen"))
        assert [(log["event"], type(log["exc_info"])) for log in logs] == [
            ("message_failed", KeyError)
        ]
        assert gateway.on(LINK_TOPIC)[2:] == [b"up", b"skipped busy", b"skipped busy"]
