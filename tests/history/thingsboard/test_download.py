"""History straight from ThingsBoard."""

import ssl

import pytest
import trustme

from tests.support.histories import MONDAY, bins
from tests.support.thingsboard_rest import API_KEY, PASSWORD, USERNAME, ThingsBoardRest
from zonecast.errors import InputError, ZonecastError
from zonecast.history import read_history
from zonecast.history.thingsboard import download, rest

START_MS = int(MONDAY.timestamp()) * 1000
DEGREES = [round(20 + n / 100, 2) for n in range(130)]
TELEMETRY = {
    "Gateway": {"uptime": [(START_MS, 5)]},
    "lab": {
        "temperature": [(START_MS + 900_000 * n, value) for n, value in enumerate(DEGREES)],
        "occupied": [
            (START_MS, False),
            (START_MS + 1_000_000, True),
            (START_MS + 2_000_000, False),
        ],
    },
    "TRV 7": {"target": [(START_MS, "68"), (START_MS + 5000, {"error": 3}), (START_MS + 9000, 68)]},
}


@pytest.fixture(autouse=True)
def _operator(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("THINGSBOARD_USERNAME", USERNAME)
    monkeypatch.setenv("THINGSBOARD_PASSWORD", PASSWORD)
    monkeypatch.delenv("THINGSBOARD_API_KEY", raising=False)
    monkeypatch.setattr(download, "PAGE_POINTS", 20)
    monkeypatch.setattr(rest, "RETRY_WAITS_S", (0,) * 6)


@pytest.fixture
def server():
    with ThingsBoardRest(TELEMETRY) as server:
        yield server


def assert_has_the_lab(history):
    assert bins(history, "temperature", "lab") == DEGREES
    assert bins(history, "occupied", "lab")[:4] == [0, 1, 1, 0]


def pages_asked(server):
    return [query["startTs"] for _, query in server.requests if query.get("keys") == "temperature"]


def test_every_page_of_every_mapped_device_is_read(server, points_of, tmp_path, capsys):
    history = read_history(server.url, "UTC", points_of("lab,heat_setpoint,TRV 7,target,F"))
    assert_has_the_lab(history)
    assert set(bins(history, "heat_setpoint")) == {20}
    assert "implausible values: 1 (the first: device 'TRV 7', key 'target'" in history.describe()
    assert "'Gateway'" in history.describe()
    assert "2/2" in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.db")), "no copy of the history is left behind"


def test_a_download_can_start_at_a_date(server):
    history = read_history(server.url, "UTC", since=MONDAY.date().replace(day=20))
    assert bins(history, "temperature") == DEGREES[64:]


def test_expiring_tokens_rate_limits_and_lost_connections_lose_nothing(server):
    server.token_lasts = 6
    server.trouble = {3: 429, 4: 429, 7: "drop", 9: 503, 15: 429}.get
    assert_has_the_lab(read_history(server.url, "UTC"))
    assert server.logins > 2


def test_an_interrupted_download_goes_on_from_where_it_stopped(server, tmp_path):
    server.trouble = lambda _: 429 if len(pages_asked(server)) > 3 else None
    with pytest.raises(ZonecastError, match="status 429; run this again") as failure:
        read_history(server.url, "UTC")
    assert failure.value.exit_code == 1
    [kept] = tmp_path.rglob("*.db")
    assert kept.stat().st_mode & 0o777 == 0o600

    fetched, server.requests, server.trouble = pages_asked(server)[:3], [], {}.get
    assert_has_the_lab(read_history(server.url, "UTC"))
    assert not set(fetched) & set(pages_asked(server))


def test_a_customers_user_reads_that_customers_devices(server):
    server.is_customer = True
    assert_has_the_lab(read_history(server.url, "UTC"))


def test_an_api_key_from_a_file_needs_no_login(server, monkeypatch, tmp_path):
    (tmp_path / "key").write_text(f"{API_KEY}\n")
    monkeypatch.setenv("THINGSBOARD_API_KEY_FILE", str(tmp_path / "key"))
    assert_has_the_lab(read_history(f"{server.url}/", "UTC"))
    assert server.logins == 0


@pytest.mark.parametrize(
    ("variable", "secret", "cause"),
    [
        ("THINGSBOARD_PASSWORD", "s3cret-but-wrong", "refuses THINGSBOARD_USERNAME"),
        ("THINGSBOARD_PASSWORD", "", "set THINGSBOARD_API_KEY, or"),
        ("THINGSBOARD_API_KEY", API_KEY, "keys need ThingsBoard 4.3"),
        ("THINGSBOARD_API_KEY", "s3cret\nkey", "must be one line"),
    ],
)
def test_a_refused_login_is_explained_without_the_secret(
    server, monkeypatch, variable, secret, cause
):
    server.takes_api_keys = False
    monkeypatch.setenv(variable, secret)
    with pytest.raises(InputError, match=cause) as refusal:
        read_history(server.url, "UTC")
    assert "s3cret" not in str(refusal.value)


def test_a_password_in_the_address_is_refused_and_not_shown(server):
    with pytest.raises(InputError, match="take the login out") as refusal:
        read_history(server.url.replace("//", "//me:s3cret@"), "UTC")
    assert "s3cret" not in str(refusal.value)
    assert not server.requests


def test_the_login_does_not_cross_a_network_in_clear_unless_allowed(server, monkeypatch):
    monkeypatch.setattr(rest, "is_loopback", lambda host: False)
    with pytest.raises(InputError, match="unencrypted"):
        read_history(server.url, "UTC")
    assert not server.requests
    assert_has_the_lab(read_history(server.url, "UTC", allow_plaintext=True))


def test_the_login_does_not_follow_a_redirect(server):
    with ThingsBoardRest({}) as other:
        server.redirect = other.url
        with pytest.raises(InputError, match="status 307"):
            read_history(server.url, "UTC")
    assert not other.requests


def test_a_private_certificate_needs_its_ca(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ThingsBoardRest(TELEMETRY, tls) as server:
        with pytest.raises(InputError, match="--ca-file"):
            read_history(server.url, "UTC")
        assert_has_the_lab(read_history(server.url, "UTC", ca_file=tmp_path / "ca.pem"))


def test_a_server_that_is_not_there_is_reported_at_once():
    with ThingsBoardRest({}) as stopped:
        pass
    with pytest.raises(ZonecastError, match="cannot reach"):
        read_history(stopped.url, "UTC")
