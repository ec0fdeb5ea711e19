"""Model bundles that arrive as software updates."""

import asyncio
import hashlib
import zipfile
from io import BytesIO
from unittest.mock import patch

import pytest

from tests.support.bundles import scaled, with_graphs, with_model
from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle
from tests.support.thingsboard import Fate
from tests.support.thingsboard.site import linked
from tests.support.thingsboard.virtual_time import in_virtual_time, until
from zonecast.cli import main
from zonecast.config.settings import load_settings
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.down import updates
from zonecast.inference.forecast.trial import TrialVerdict
from zonecast.models.bundle import MAX_BYTES, save_bundle
from zonecast.simulation.building import simulate_building


@pytest.fixture
def packed(tmp_path):
    def pack(bundle):
        save_bundle(bundle, tmp_path / "upload.zip")
        return (tmp_path / "upload.zip").read_bytes()

    return pack


@pytest.fixture
def newer():
    return with_graphs("occupancy", scaled(1))


@pytest.fixture
def _any_bundle_passes():
    """For tests of all but the trial, which takes seconds."""
    with patch.object(updates, "compare_bundles", return_value=TrialVerdict(True, "")):
        yield


passing = pytest.mark.usefixtures("_any_bundle_passes")


async def outcome(site):
    """Wait for an update to end, and return its state and error."""
    await asyncio.sleep(5)
    await until(lambda: site.server.gateway.latest("sw_state") in ("UPDATED", "FAILED"))
    return site.server.gateway.latest("sw_state"), site.server.gateway.latest("sw_error")


def downloads(server):
    return sum(publish.topic.endswith("/chunk/0") for publish in server.publishes)


@passing
@in_virtual_time
async def test_a_bundle_is_fetched_swapped_in_and_kept(tmp_path, mode, packed, newer):
    async with linked(tmp_path, mode, max_payload=20_000) as (site, server):
        await site.settle()
        server.assign_software(packed(newer))
        await outcome(site)
        states = ["DOWNLOADING", "DOWNLOADED", "VERIFIED", "UPDATING", "UPDATED"]
        assert server.gateway.history("sw_state") == states
        assert server.gateway.latest("current_sw_version") == "v1.10"
        assert site.bundle == newer
        assert not site.models.changed()
        await site.restart()
        await asyncio.sleep(1000)
        assert site.models.active() == (newer, "")
        assert downloads(server) == 1


@in_virtual_time
async def test_a_bundle_that_does_worse_on_the_sites_history_is_refused_once(tmp_path, packed):
    async with linked(tmp_path) as (site, server):
        site.history = simulate_building(2, UTC, FIRST_BIN, at(9), seed=4)
        server.assign_software(packed(with_graphs("occupancy", scaled(-3))))
        state, error = await outcome(site)
        assert (state, "Brier" in error) == ("FAILED", True)
        await site.restart()
        await asyncio.sleep(1000)
        assert site.bundle == site.models.active()[0] == base_bundle()
        assert downloads(server) == 1
        assert not list(tmp_path.glob("state/models/*.zip"))


def zip_of(files):
    with zipfile.ZipFile(content := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda _: b"not a zip file", "not a usable model bundle"),
        (lambda _: zip_of({"../manifest.json": "{}"}), "not a usable model bundle"),
        (lambda _: zip_of({"manifest.json": bytes(MAX_BYTES + 1)}), "larger than"),
        (lambda pack: pack(with_model("setpoints", features=("x",))), "other features"),
        (lambda pack: pack(base_bundle()).replace(b"occupancy", b"Occupancy", 1), "not a usable"),
    ],
    ids=["text", "outside its folder", "swells", "other features", "damaged"],
)
@in_virtual_time
async def test_what_is_not_a_usable_bundle_is_refused_once(tmp_path, packed, content, cause):
    async with linked(tmp_path) as (site, server):
        server.assign_software(content(packed))
        state, error = await outcome(site)
        assert (state, cause in error, str(tmp_path) in error) == ("FAILED", True, False)
        await asyncio.sleep(1000)
        assert downloads(server) == 1
        assert [path.name for path in (tmp_path / "state/models").iterdir()] == ["index.json"]


@pytest.mark.parametrize(
    ("announced", "link", "cause"),
    [
        ({"sw_size": MAX_BYTES + 1}, {}, "larger than 32 MiB"),
        ({"sw_size": None, "sw_checksum": None, "sw_url": "elsewhere"}, {}, "is a link"),
        ({"sw_checksum_algorithm": "MURMUR3_32"}, {}, "SHA-256"),
        ({}, {"model_updates": False}, "turns model updates off"),
    ],
)
@in_virtual_time
async def test_a_package_that_cannot_be_used_is_not_even_fetched(tmp_path, announced, link, cause):
    async with linked(tmp_path, link=link) as (site, server):
        server.assign_software(b"content", **announced)
        await asyncio.sleep(1000)
        assert cause in (await outcome(site))[1]
        assert server.gateway.history("sw_state") == ["FAILED"]
        assert not server.on(wire.SOFTWARE_REQUEST)


@pytest.mark.parametrize(
    ("served", "cause"), [(b"Content", "checksum"), (b"", "wrong length"), (None, "NOT_FOUND")]
)
@in_virtual_time
async def test_a_package_that_never_arrives_whole_is_tried_three_times(tmp_path, served, cause):
    async with linked(tmp_path) as (site, server):
        server.assign_software(b"content")
        server.gateway.software = served
        await asyncio.sleep(2000)
        assert cause in (await outcome(site))[1]
        assert downloads(server) == updates.MAX_ATTEMPTS
        assert site.uplink.is_up


@pytest.mark.parametrize(
    ("algorithm", "checksum"),
    [
        ("MD5", hashlib.md5(b"123456789").hexdigest()),
        ("SHA512", hashlib.sha512(b"123456789").hexdigest()),
        ("CRC32", "2639f4cb"),
    ],
)
@in_virtual_time
async def test_other_checksums_are_verified_too(tmp_path, algorithm, checksum):
    async with linked(tmp_path) as (site, server):
        server.assign_software(b"123456789", sw_checksum_algorithm=algorithm, sw_checksum=checksum)
        await outcome(site)
        assert "DOWNLOADED" in server.gateway.history("sw_state")


@passing
@in_virtual_time
async def test_a_download_goes_on_where_the_link_broke(tmp_path, packed, newer):
    async with linked(tmp_path, max_payload=8192) as (site, server):
        fates = {"3": Fate("close"), "5": Fate("lost")}
        server.faults.fate = lambda publish: fates.pop(publish.topic.split("/chunk/")[-1], None)
        server.assign_software(packed(newer))
        assert await outcome(site) == ("UPDATED", "")
        assert (fates, downloads(server)) == ({}, 1)


@passing
@in_virtual_time
async def test_rollback_goes_back_one_update_at_a_time_and_for_good(
    tmp_path, packed, newer, capsys
):
    site_file = tmp_path / "site.toml"
    site_file.write_text('[site]\nname = "maple"\ntimezone = "UTC"\n')
    async with linked(tmp_path) as (site, server):
        for version, bundle in enumerate([newer, with_graphs("setpoints", scaled(1))], 1):
            server.assign_software(packed(bundle), f"v{version}")
            assert await outcome(site) == ("UPDATED", "")
        assert main(["rollback", "-c", str(site_file)]) == 0
        assert "Now in use: models v1" in capsys.readouterr().out
        assert site.models.changed()
        assert site.models.active() == (newer, "")
        await asyncio.sleep(1000)
        assert await outcome(site) == ("FAILED", "it was rolled back on the gateway")
        assert (server.gateway.latest("current_sw_version"), downloads(server)) == ("v1", 2)

        assert main(["rollback", "-c", str(site_file)]) == 0
        assert site.models.active() == (base_bundle(), "")
        assert main(["rollback", "-c", str(site_file)]) == 2
        assert "no model update is in use" in capsys.readouterr().err


def test_a_bundle_that_no_longer_fits_gives_way_to_the_base_bundle(tmp_path, packed, newer):
    site_file = tmp_path / "site.toml"
    site_file.write_text('[site]\nname = "maple"\ntimezone = "UTC"\nmodel = "upload.zip"\n')
    models = ModelStore(load_settings(site_file))
    packed(newer)
    assert models.active() == (newer, "")
    packed(with_model("occupancy", features=("x",)))
    bundle, trouble = models.active()
    assert (bundle, "other features" in trouble) == (base_bundle(), True)
