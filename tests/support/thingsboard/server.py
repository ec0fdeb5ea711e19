"""The server as a test sees it: its settings, what it holds, and what an operator can do."""

import asyncio
import hashlib
import threading
import time
from collections import Counter
from contextlib import contextmanager

from tests.support.broker import free_port
from tests.support.thingsboard.faults import Faults, RefusalError
from tests.support.thingsboard.link import Link
from tests.support.thingsboard.tenant import Device, RateLimits, Rpc, is_valid_name

MODES = ("new", "old")
"""From 4.2.1, and before."""

TOKEN = "gateway-token"


class ThingsBoard:
    """Use it with `async with`, which fails on leaving if a client broke a rule."""

    def __init__(
        self,
        mode="new",
        *,
        clock=time.time,
        zone_limits=None,
        own_limits=None,
        tenant_limits=None,
        max_payload=65_536,
        max_devices=None,
        tls=None,
    ):
        """Limits are dicts such as `{"telemetryDataPoints": "200:1,6000:60"}`."""
        self.mode, self.clock, self.tls = mode, clock, tls
        self.clock_tolerance_s = 1
        self.zone_limits = RateLimits(zone_limits, clock)
        self.own_limits = RateLimits(own_limits, clock)
        self.tenant_limits = RateLimits(tenant_limits, clock)
        self.max_payload, self.max_devices = max_payload, max_devices
        self.too_large_code = 0x81
        """MQTT's own is 0x95, which a proxy may send."""
        self.port, self.token = free_port(), TOKEN
        self.gateway = Device("gateway", is_gateway=True, credentials={"token": TOKEN})
        self.devices = {"gateway": self.gateway}
        self.faults = Faults()
        self.links, self.attempts, self.refusals, self.complaints = [], [], [], []
        self.publishes = []
        self._listener = self._loop = None
        self._calls = Counter()

    @property
    def url(self):
        return f"{'mqtts://localhost' if self.tls else 'mqtt://127.0.0.1'}:{self.port}"

    async def __aenter__(self):
        self._loop = asyncio.get_running_loop()
        await self.start()
        return self

    async def __aexit__(self, error, *_):
        self.stop()
        await asyncio.sleep(0)
        assert error or not self.complaints, self.complaints[:5]

    async def start(self):
        self._listener = await self._loop.create_server(
            lambda: Link(self), "127.0.0.1", self.port, ssl=self.tls
        )

    def stop(self):
        """Close the port. What is stored stays, as over a restart."""
        self._listener.close()
        self.cut()

    def cut(self):
        for link in list(self.links):
            link.cut()

    def do(self, action, *arguments):
        """Call a method from another thread than the server's."""

        async def call():
            result = action(*arguments)
            return await result if asyncio.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(30)

    def on(self, topic):
        return [publish for publish in self.publishes if publish.topic.startswith(topic)]

    def set_shared(self, name, values):
        self.devices[name].shared |= values
        for api in self._apis():
            api.push_attributes(self.devices[name], values)

    def delete_shared(self, name, keys):
        for key in keys:
            self.devices[name].shared.pop(key, None)
        for api in self._apis():
            api.push_attributes(self.devices[name], {"deleted": list(keys)})

    def call(self, name, method, params=None, *, persistent=False):
        """Start a remote call. Its `reply` is filled in when one comes in time."""
        device, life_s = self.devices[name], 86_400 if persistent else 10
        rpc = Rpc(self._calls[device], method, params or {}, self.clock() + life_s, persistent)
        self._calls[device] += 1
        device.rpcs.append(rpc)
        for api in self._apis():
            api.send_calls(device)
        return rpc

    def rename(self, old, new):
        self.devices[new] = self.devices.pop(old)
        self.devices[new].name = new
        self.call("gateway", "gateway_device_renamed", {old: new}, persistent=True)

    def delete(self, name):
        device = self.devices.pop(name)
        for link in self.links_of(device):
            link.disconnect(0x98)
        if not device.is_gateway:
            self.call("gateway", "gateway_device_deleted", name, persistent=True)

    def set_credentials(self, device, **credentials):
        device.credentials = credentials
        for link in self.links_of(device):
            link.disconnect(0x98)

    def assign_software(self, content, version="1.10", **announced):
        """Assign a package to the gateway. `announced` replaces what is said of it."""
        self.gateway.software = content
        attributes = {
            "sw_title": "models",
            "sw_version": version,
            "sw_tag": f"models {version}",
            "sw_size": len(content or b""),
            "sw_checksum_algorithm": "SHA256",
            "sw_checksum": hashlib.sha256(content or b"").hexdigest(),
        } | announced
        self.gateway.shared = {k: v for k, v in self.gateway.shared.items() if k not in attributes}
        self.set_shared("gateway", {k: v for k, v in attributes.items() if v is not None})

    # What follows is for the connections.

    def links_of(self, device):
        return [link for link in self.links if link.device is device and link.is_open]

    def authenticate(self, hello, certificate):
        """The device, or None and the CONNACK's code."""
        offered = {"certificate": certificate} if certificate else dict(vars(hello))
        if not certificate and hello.password is None:
            offered["token"] = hello.username
        for device in self.devices.values():
            if device.credentials and device.credentials.items() <= offered.items():
                return device, 0
        return None, 0x87 if certificate else 0x86 if hello.username else 0x85

    def get_or_create(self, name, profile):
        if name not in self.devices:
            if not is_valid_name(name):
                raise RefusalError("creation")
            if len(self.devices) == self.max_devices:
                raise RefusalError("device cap")
            self.devices[name] = Device(name, profile)
        return self.devices[name]

    def announce(self, is_gateway):
        limits = {"maxPayloadSize": self.max_payload, "maxInflightMessages": 100}
        limits["rateLimits"] = self.own_limits.texts
        return limits | ({"gatewayRateLimits": self.zone_limits.texts} if is_gateway else {})

    def _apis(self):
        return [link.api for link in self.links if link.api and link.is_open]


@contextmanager
def running_thingsboard(*arguments, **settings):
    """A server on a thread of its own, for tests of whole processes. Act on it through `do`."""
    server, loop = ThingsBoard(*arguments, **settings), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result(30)
        yield server
        assert not server.complaints, server.complaints[:5]
    finally:
        server.do(server.__aexit__, True)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
