"""The server's limits, on a stand-in for the site so that they can be made small."""

import asyncio
import os
import ssl
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import trustme
from aiohttp import web
from structlog.testing import capture_logs

from tests.support.broker import Listener, Mosquitto, free_port, wait_for
from tests.support.daemon import Daemon
from tests.support.shown_site import write_points
from zonecast.config.model import HttpSettings
from zonecast.gateway.web import server


def head(target, more=""):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\n{more}\r\n"


class ServedSite:
    def __init__(self):
        self.settings = SimpleNamespace(http=HttpSettings(listen=f"127.0.0.1:{free_port()}"))
        self.metrics_take_s = 0.05
        self.writers = []

    def problems(self):
        return []

    async def metrics(self):
        await asyncio.sleep(self.metrics_take_s)
        return b"up 1\n"

    @property
    def zones(self):
        raise RuntimeError("a fault in one page")

    async def send(self, text):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.settings.http.port)
        writer.write(text.encode())
        self.writers.append(writer)
        return reader

    async def ask(self, text):
        return await until_closed(await self.send(text))


async def until_closed(reader):
    return (await asyncio.wait_for(reader.read(), 8)).decode()


@pytest.fixture
async def site(monkeypatch):
    site = ServedSite()
    monkeypatch.setattr("zonecast.gateway.web.metrics.render_metrics", ServedSite.metrics)
    site.serving = asyncio.create_task(server.serve(site))
    await asyncio.sleep(0.05)
    yield site
    site.serving.cancel()
    await asyncio.wait([site.serving])
    for writer in site.writers:
        writer.close()


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (head("/healthz", "Cookie: " + "x" * 30_000 + "\r\n"), 200),
        (head("/healthz", ("Cookie: " + "x" * 1000 + "\r\n") * 33), 431),
        (head("/healthz", "s3cret\r\n"), 400),
        (head("http://xn--/s3cret"), 400),
        ("\x16\x03\x01s3cret\r\n\r\n", 400),
    ],
    ids=["long header", "many headers", "no colon", "no URL", "TLS"],
)
async def test_an_odd_request_gets_a_plain_answer_and_is_not_logged(site, caplog, text, status):
    with capture_logs() as logs:
        answer = await site.ask(text)
    assert f" {status} " in answer.splitlines()[0]
    assert "Cache-Control: no-store" in answer
    assert not any(word in answer for word in ("s3cret", "aiohttp", "Python"))
    assert (logs, caplog.records) == ([], [])


async def test_a_failing_page_is_logged_without_the_request(site):
    with capture_logs() as logs:
        assert " 500 " in await site.ask(head("/api/zones/s3cret?s3cret"))
    assert [(log["event"], log["path"]) for log in logs] == [
        ("request_failed", "/api/zones/{zone}")
    ]
    assert " 200 " in await site.ask(head("/healthz"))


async def test_a_client_that_closes_its_half_still_gets_the_answer(site):
    reader = await site.send(head("/metrics"))
    site.writers[-1].write_eof()
    assert (await until_closed(reader)).endswith("up 1\n")


async def test_a_head_has_a_time_limit_that_a_slow_answer_does_not_share(site, monkeypatch):
    monkeypatch.setattr(server, "RECEIVE_S", 0.3)
    site.metrics_take_s = 0.6
    assert await site.ask("GET / HTTP/1.1\r\n") == ""
    assert " 200 " in await site.ask(head("/metrics"))


async def test_an_answer_has_a_time_limit(site, monkeypatch):
    monkeypatch.setattr(server, "ANSWER_S", 0.1)
    site.metrics_take_s = 1
    assert await site.ask(head("/metrics")) == ""


async def test_past_the_limit_an_idle_connection_makes_way_and_a_busy_one_does_not(
    site, monkeypatch
):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 3)
    idle = [await site.send("") for _ in range(3)]
    assert " 200 " in await site.ask(head("/healthz"))
    assert await until_closed(idle[0]) == ""
    site.metrics_take_s = 1
    busy = []
    for _ in range(3):
        busy.append(await site.send(head("/metrics")))
        await asyncio.sleep(0.05)
    assert await until_closed(await site.send("")) == ""
    assert [" 200 " in await until_closed(reader) for reader in busy] == [True] * 3


async def test_a_stop_waits_for_no_client_and_no_answer(site, caplog):
    site.metrics_take_s = 60
    readers = [await site.send(text) for text in ("", "GET /", head("/metrics"))]
    await asyncio.sleep(0.1)
    started = time.monotonic()
    site.serving.cancel()
    await asyncio.wait([site.serving])
    assert time.monotonic() - started < 2
    assert [await until_closed(reader) for reader in readers] == [""] * 3
    assert caplog.records == []


FETCH = """
import asyncio, sys
import zonecast.gateway.web
from aiohttp.connector import _SSL_CONTEXT_VERIFIED
from yarl import URL
from zonecast.gateway.links.fetch import fetch

print(_SSL_CONTEXT_VERIFIED.cert_store_stats()["x509"], "loaded")
for _ in range(2):
    print(asyncio.run(fetch("the server", URL(sys.argv[1]), 100)).decode())
"""


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_authorities_are_loaded_late_and_still_decide_whom_to_trust(tmp_path, is_trusted):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")

    async def hello(request):
        return web.Response(text="hello")

    port = free_port()
    loop = asyncio.get_running_loop()
    async with await loop.create_server(web.Server(hello), "127.0.0.1", port, ssl=tls):
        result = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-c", FETCH, f"https://127.0.0.1:{port}/"],
            env=os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")},
            capture_output=True,
            text=True,
        )
    assert result.stdout == "0 loaded\n" + ("hello\n" * 2 if is_trusted else "")
    assert is_trusted or "certificate" in result.stderr.splitlines()[-1].lower()


def test_a_site_that_serves_nothing_does_not_load_aiohttp(tmp_path):
    write_points(tmp_path)
    environment = os.environ | {"ZONECAST_HTTP__LISTEN": "", "PYTHONPROFILEIMPORTTIME": "1"}
    with (
        Mosquitto(tmp_path) as broker,
        Listener(broker.port) as client,
        Daemon(tmp_path, broker.url).start(wait=False, env=environment) as daemon,
    ):
        wait_for(lambda: client.latest("zonecast/test/office"), "the first advice")
        assert "onnxruntime" in daemon.log()
        assert "aiohttp" not in daemon.log()
