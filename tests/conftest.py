import gc
import os
import socket
from contextlib import ExitStack
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests.support.openapi import checked
from tests.support.startup import quick_starts
from trainshed.sandbox import open_sandbox

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
gc.set_threshold(200_000)  # as in support/startup/sitecustomize.py


@pytest.fixture(autouse=True, scope="session")
def no_real_hetzner():
    """A test that forgets the emulator meets a closed loopback port, not the developer's own project."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("HCLOUD_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        patch.delenv("HCLOUD_TOKEN", raising=False)
        yield


@pytest.fixture
def sandbox(tmp_path):
    with open_sandbox(tmp_path / "sandbox") as opened, checked(opened.emulator):
        yield opened


def pytest_configure(config):
    # gRPC's fork handlers can abort a child before its exec, and tests run the agent, which forks, in this process.
    # gRPC reads the variable once, at its first channel. The processes that tests start do not get it.
    with mock.patch.dict(os.environ, GRPC_ENABLE_FORK_SUPPORT="0"):
        import grpc

        grpc.insecure_channel("unix:unused").close()
    if not hasattr(config, "workerinput"):  # The workers of pytest-xdist share what their parent has set up.
        held = ExitStack()
        held.enter_context(quick_starts())
        config.add_cleanup(held.close)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "sandbox" in item.fixturenames or item.get_closest_marker("installs"):
            item.add_marker("engine")
    # Long tests first, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: not any(map(item.get_closest_marker, ("engine", "slow", "hypothesis"))))


def pytest_collection_finish():
    gc.freeze()  # The cloud SDKs are loaded by now, and no later search for garbage needs to walk them.
