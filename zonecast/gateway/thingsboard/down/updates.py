"""Model bundles that arrive as software updates: fetched, verified, tried, and only then used."""

import asyncio
import hashlib
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog

from zonecast.errors import InputError
from zonecast.gateway.heap import give_back_memory
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.supervision import supervised
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.down.attributes import GATEWAY_KEYS
from zonecast.gateway.thingsboard.up.limits import SendBudget
from zonecast.gateway.view import SiteView
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.trial import MOST_ZONES, compare_bundles
from zonecast.models.bundle import MAX_BYTES, Bundle

CHUNK_BYTES = 2**15
MAX_ATTEMPTS = 3
"""Then a package that does not arrive whole is left until it is assigned again, or a restart."""

TRIAL_HISTORY_DAYS = 35
_MAX_ERROR_LENGTH = 400
_HASHES = ("MD5", "SHA256", "SHA384", "SHA512")

log = structlog.get_logger()


class _SoftwarePackage(msgspec.Struct, frozen=True, rename=lambda field: f"sw_{field}"):
    """A software package as ThingsBoard's shared attributes announce it."""

    title: str
    version: str | int | float = ""
    size: int = 0
    checksum: str = ""
    checksum_algorithm: str = ""

    @property
    def key(self) -> str:
        """Tells one upload from another."""
        return f"{self.title} {self.version} {self.checksum}"

    def refusal(self) -> str:
        """Why it is not worth downloading, or ""."""
        if self.size <= 0 or not self.checksum:
            return "the package is a link; upload the bundle's zip file itself"
        if self.size > MAX_BYTES:
            return f"the package is larger than {MAX_BYTES // 2**20} MiB"
        if self.checksum_algorithm not in (*_HASHES, "CRC32"):
            return "zonecast cannot verify this kind of checksum; upload the package with SHA-256"
        return ""

    def matches(self, content: bytes) -> bool:
        if self.checksum_algorithm == "CRC32":
            digest = zlib.crc32(content).to_bytes(4, "little")  # as the server's library prints it
        else:
            digest = hashlib.new(self.checksum_algorithm.lower(), content).digest()
        return len(content) == self.size and digest.hex() == self.checksum.strip().lower()


@dataclass(slots=True)
class _Download:
    package: _SoftwarePackage
    chunk_bytes: int
    content: bytearray = field(default_factory=bytearray)
    awaited: str = ""
    """The end of the next chunk's topic."""
    failures: int = 0


class ModelUpdater:
    """Owns the model update in progress, from its offer until it is installed or has failed.

    It has no timers: each connection and heartbeat asks for the offer, and that resumes work.
    """

    def __init__(
        self,
        site: SiteView,
        models: ModelStore,
        budget: SendBudget,
        request: Callable[[str, bytes], None],
        report: Callable[[dict[str, Any]], None],
    ) -> None:
        self._site, self._models, self._budget = site, models, budget
        self._request, self._report = request, report
        self._download: _Download | None = None
        self._installing: asyncio.Task[None] | None = None
        self._request_number = 0
        self._reported: tuple[_SoftwarePackage, str, str] | None = None

    def ask_for_offer(self) -> None:
        """The same request brings the gateway's other attributes."""
        keys = ",".join((*_SoftwarePackage.__struct_encode_fields__, *GATEWAY_KEYS))
        self._request(wire.OWN_ATTRIBUTES_REQUEST + "1", msgspec.json.encode({"sharedKeys": keys}))

    def attributes_changed(self, changes: Mapping[str, Any]) -> None:
        """The gateway's shared attributes have changed."""
        if "sw_title" in changes or "sw_title" in str(changes.get("deleted")):
            self._download = self._reported = None
            self.offer(changes)

    def offer(self, attributes: Mapping[str, Any]) -> None:
        if self._installing:
            return
        if "sw_title" not in attributes:
            self._download = None
            return
        package = msgspec.convert(attributes, _SoftwarePackage)
        installed = self._models.installed()
        if installed and installed.key == package.key:
            self._set_state(package, "UPDATED")
        elif cause := self._refusal(package):
            self._set_state(package, "FAILED", cause)
        else:
            self._start_or_resume(package)

    def receive_chunk(self, topic_end: str, chunk: bytes) -> None:
        if (download := self._download) is None or topic_end != download.awaited:
            return
        package = download.package
        if len(chunk) != min(download.chunk_bytes, package.size - len(download.content)):
            self.interrupt("the server sent a chunk of the wrong length")
            return
        download.content += chunk
        if len(download.content) < package.size:
            self._ask_for_chunk(download)
        elif package.matches(content := bytes(download.content)):
            self._download = None
            self._installing = supervised(self._install(package, content), "update")
        else:
            self.interrupt("the package does not match its checksum")

    def interrupt(self, cause: str) -> None:
        """The download has gone wrong. The next offer starts it over."""
        if (download := self._download) and download.awaited:
            download.failures += 1
            download.awaited = ""
            download.content.clear()
            self._set_state(download.package, "FAILED", cause)

    def _refusal(self, package: _SoftwarePackage) -> str:
        server = self._site.settings.thingsboard
        if not (server and server.model_updates):
            return "the site file turns model updates off"
        return self._models.declined(package.key) or package.refusal()

    def _start_or_resume(self, package: _SoftwarePackage) -> None:
        if self._download is None or self._download.package != package:
            self._download = _Download(package, min(CHUNK_BYTES, self._budget.max_payload))
        if self._download.failures < MAX_ATTEMPTS:
            self._request_number += 1  # the server ties a number to one package
            self._set_state(package, "DOWNLOADING")
            self._ask_for_chunk(self._download)

    def _ask_for_chunk(self, download: _Download) -> None:
        number = len(download.content) // download.chunk_bytes
        download.awaited = f"{self._request_number}/chunk/{number}"
        self._request(wire.SOFTWARE_REQUEST + download.awaited, b"%d" % download.chunk_bytes)

    async def _install(self, package: _SoftwarePackage, content: bytes) -> None:
        self._set_state(package, "DOWNLOADED")
        try:
            try:
                bundle = await asyncio.to_thread(self._models.stage, content)
                self._set_state(package, "VERIFIED")
                await self._try(bundle)
                give_back_memory()  # before the load, whose large arrays would not use it
            except InputError as error:
                await asyncio.to_thread(self._models.decline, package.key, _brief(error))
                self._set_state(package, "FAILED", _brief(error))
                return
            self._set_state(package, "UPDATING")
            labels = package.key, package.title, str(package.version)
            await asyncio.to_thread(self._models.install, *labels)
            await self._site.use_bundle(bundle)
            self._set_state(package, "UPDATED")
        except Exception as error:  # the update's one supervisor
            log.exception("model_update_crashed")
            self._download = _Download(package, CHUNK_BYTES, failures=MAX_ATTEMPTS)
            self._set_state(package, "FAILED", _brief(error))
        finally:
            self._installing = None
            give_back_memory()
            self.ask_for_offer()  # another package may have been assigned meanwhile

    async def _try(self, candidate: Bundle) -> None:
        place = self._site.settings.site
        table = await self._site.recent_history(TRIAL_HISTORY_DAYS, 2 * MOST_ZONES)
        calendar = await asyncio.to_thread(Calendar, place.timezone, place.country)
        current = self._site.bundle
        verdict = await asyncio.to_thread(compare_bundles, table, calendar, current, candidate)
        log.info("model_trial", no_worse=verdict.no_worse, summary=verdict.summary)
        if not verdict.no_worse:
            raise InputError(f"the bundle did not pass its trial: {verdict.summary}")

    def _set_state(self, package: _SoftwarePackage, state: str, cause: str = "") -> None:
        if self._reported == (package, state, cause):
            return
        self._reported = package, state, cause
        log.info("model_update", title=package.title, state=state, cause=cause or None)
        values = {"sw_state": state, "sw_error": cause}
        if state in ("UPDATED", "FAILED"):
            installed = self._models.installed()
            version = installed.version if installed else self._site.bundle.version
            values["current_sw_title"] = _as_text(installed.title if installed else "zonecast", "#")
            values["current_sw_version"] = _as_text(version, "v")
        self._report(values)


def _brief(error: Exception) -> str:
    return str(error)[:_MAX_ERROR_LENGTH]


def _as_text(label: str, prefix: str) -> str:
    """ThingsBoard would store "1.10" as the number 1.1."""
    looks_like_a_number = re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?", label)
    return prefix + label if looks_like_a_number else label
