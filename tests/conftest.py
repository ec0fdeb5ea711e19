import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
import structlog
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.learned"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _default_logging():
    """A command run in this process configures logging, which must not reach the next test."""
    yield
    structlog.reset_defaults()


def pytest_addoption(parser):
    parser.addoption(
        "--no-missing-tools",
        action="store_true",
        help="fail a test that is skipped for any reason but the absence of ../shared",
    )


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-missing-tools"):
        _, _, reason = report.longrepr
        if "../shared" not in reason:
            report.outcome, report.longrepr = "failed", f"{reason}, which should be installed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)
