"""Fixtures of the black-box tests. Helpers that need no fixture are in support.py."""

import os

import pytest

from support import Sandbox


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: needs root, services or large downloads; runs with scripts/test --all")


def pytest_collection_modifyitems(items):
    if not os.environ.get("TRAINRUN_TEST_ALL"):
        for item in items:
            if item.get_closest_marker("heavy"):
                item.add_marker(pytest.mark.skip(reason="runs with scripts/test --all"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("TRAINRUN_TEST_ALL"):
        report.outcome = "failed"
        report.longrepr = f"with --all, a skip is a failure: {report.longrepr}"


@pytest.fixture
def box(tmp_path):
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()
