"""Joins the hcloud SDK to the emulator with no socket. Without threads too, a history is cheap and repeats exactly."""

import json
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from unittest import mock

import requests

from trainshed.emulator import Exchange


class Wire:
    """Takes the place of the SDK's `requests.Session`."""

    def __init__(self, emulator):
        self._emulator = emulator

    def request(self, method, url, headers, timeout, params=None, **body):
        listed = {key: it if isinstance(it, list) else [it] for key, it in (params or {}).items() if it is not None}
        query = {key: list(map(str, values)) for key, values in listed.items() if values}
        exchange = Exchange(method, url.removeprefix(self._emulator.endpoint), query)
        data = b"" if body.get("json") is None else json.dumps(body["json"]).encode()
        self._emulator._service.serve(exchange, headers["Authorization"].removeprefix("Bearer "), data)
        if exchange.status is None:
            raise requests.ConnectionError
        return _Reply(exchange)

    def close(self):
        pass


class _Reply:
    reason = "No JSON"

    def __init__(self, exchange):
        self.status_code, self.ok, self.headers = exchange.status, exchange.status < 400, exchange.headers
        bodiless = b"<html></html>" if exchange.injected else b""
        self.content = bodiless if exchange.response is None else json.dumps(exchange.response).encode()

    def json(self):
        return json.loads(self.content)


class InTurn(ThreadPoolExecutor):
    """Runs each function at once, in the caller's thread."""

    def submit(self, function, /, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)
        return future


@contextmanager
def without_threads():
    """Makes the providers send one after another what they would send at once."""
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            # The transform's server belongs to the program, and needs its thread.
            is_provider = name.startswith("trainshed_hetzner") and not name.endswith(".transforms")
            if is_provider and hasattr(module, "ThreadPoolExecutor"):
                patches.enter_context(mock.patch.object(module, "ThreadPoolExecutor", InTurn))
        yield
