"""Runs Pulumi's commands on a program, in this process and on virtual time, under either model of the engine.

The resource classes, the SDK and the pickled provider are real; engine.py stands in for the CLI. test_engine.py checks
the same behaviour with the real CLI, which takes seconds where this takes milliseconds.
"""

import itertools
import os
import threading
from collections import ChainMap
from contextlib import contextmanager, nullcontext
from typing import ClassVar
from unittest import mock

import pytest
from pulumi import dynamic

from trainshed_hetzner import v1
from trainshed_hetzner.errors import HetznerError

from .engine import CURRENT, ENGINES, OLD, Deployment, EngineError, Entry, Refused
from .runtime import PROJECT, Declared, Ref, run

__all__ = ["CURRENT", "ENGINES", "OLD", "Declared", "EngineError", "Entry", "Ref", "Refused"]

REFUSALS = (Refused, HetznerError)  # by a Check, and by a Diff
_starting = threading.Lock()


def refused(stack, match, program, **options):
    with pytest.raises(REFUSALS, match=match):
        stack.preview(program, **options)


class Killed(BaseException):
    """The provider's process is gone, so no handler of its own runs."""


class VirtualTime:
    def __init__(self):
        self.seconds = 1.8e9
        self._lock = threading.Lock()

    def now(self):
        return self.seconds

    def sleep(self, seconds):
        with self._lock:
            self.seconds += seconds


class MortalSession(v1.Session):
    living: ClassVar = []

    def __init__(self, settings, clock, alive, wire):
        super().__init__(settings, clock)
        self._alive, self._wire = alive, wire
        self.living.append(self)

    @classmethod
    def hang_up_on_old_ones(cls):
        """Closes idle connections, as the end of a process would. Each holds a thread of the emulator."""
        while len(cls.living) > 8:
            for client in list(cls.living.pop(0)._idle_clients.queue):
                client._client._session.close()

    @contextmanager
    def client(self):
        if not next(self._alive, False):
            raise Killed
        with super().client() as client:
            client._client._session = self._wire or client._client._session
            yield client


class Stack:
    """Assigning to `name` is `pulumi stack rename`. The token and the endpoint come from the environment."""

    def __init__(self, endpoint, time=None, name="test", token="token", engine=OLD, wire=None, **settings):
        self.settings = v1.Settings(token=token, token_source="HCLOUD_TOKEN", endpoint=endpoint, **settings)
        self.time, self.name, self.engine, self.wire = time, name, engine, wire
        self.config = {"trainshed:timeout": self.settings.timeout}
        self.config |= {"trainshed:requestTimeout": self.settings.request_timeout}
        self.inline = False  # the program is a function of a process that uses the Automation API
        self.environment = {}  # further variables of the provider's process
        self.entries = {}  # by uid, with providers, components and what awaits its replacement
        self.observe = lambda *call: nullcontext()  # around each create, update and delete
        self.last = None  # the Deployment of the latest command

    @property
    def state(self):
        """The Hetzner resources, by name."""
        return {it.name: it for it in self.entries.values() if it.kind and not it.awaits_replacement}

    def __getitem__(self, name):
        return self.state[name]

    def preview(self, program, **options):
        """What would happen to each Hetzner resource: create, same, update, replace or delete."""
        return self._deploy(program, dict(self.entries), preview=True, **options)

    def up(self, program, kill_after=None, **options):
        """With `--skip-preview`. `replace` and `target` list names; `refresh`, `parallel` and `go_on` are flags.

        `go_on` is `--continue-on-error`. The run is killed after `kill_after` requests or, with `kill_unrecorded`, when
        that many creates, updates and deletes are in the state and the next has just returned.
        """
        return self._deploy(program, self.entries, kill_after=kill_after, **options)

    def destroy(self, kill_after=None, target=None, preview=False, refresh=False, **options):
        entries = dict(self.entries) if preview else self.entries
        deployment = self._deployment(entries, kill_after, targets=target, preview=preview, **options)
        if refresh:
            deployment.refresh()
        deployment.delete_the_rest()

    def changes(self, program, **options):
        return {name: step for name, step in self.preview(program, **options).items() if step != "same"}

    def refresh(self, **options):
        """The names of the resources whose state changed."""
        return self._deployment(self.entries, **options).refresh()

    def forget(self, name):
        """`pulumi state delete`."""
        del self.entries[self[name].uid]

    def get(self, kind, object_id):
        return self._run({"lookup": Declared(kind, {"get": object_id})}, self._deployment({}))["lookup"].outputs

    def provider(self, inputs=None, alive=None):
        """A provider's process. Each command starts its own."""
        provider, alive = v1.DynamicProvider(), alive or itertools.repeat(True)
        environment = {"HCLOUD_TOKEN": self.settings.token, "HCLOUD_ENDPOINT": self.settings.endpoint}
        with (
            _starting,
            mock.patch.object(os, "environ", ChainMap(self.environment, environment, os.environ)),
            mock.patch.object(v1, "Session", lambda settings: MortalSession(settings, self.time, alive, self.wire)),
        ):
            MortalSession.hang_up_on_old_ones()
            provider.configure(dynamic.ConfigureRequest(dynamic.Config(inputs or self.config, PROJECT)))
        return provider

    def _deploy(
        self, program, entries, *, replace=(), target=None, refresh=False, parallel=False, order=None, **options
    ):
        deployment = self._deployment(entries, forced=replace, targets=target, **options)
        if refresh:
            deployment.refresh()
        self._run(program, deployment, parallel, order)
        deployment.delete_the_rest()
        return deployment.steps

    def _deployment(self, entries, kill_after=None, kill_unrecorded=None, **options):
        alive = None if kill_after is None else iter([True] * kill_after)
        returned = itertools.count()

        @contextmanager
        def observe(verb, *call):
            with self.observe(verb, *call):
                yield
                if verb != "replace" and next(returned) == kill_unrecorded:
                    raise Killed

        self.last = Deployment(self.engine, entries, lambda inputs: self.provider(inputs, alive), observe, **options)
        return self.last

    def _run(self, program, deployment, *how):
        return run(
            program, deployment, self.name, {key: str(it) for key, it in self.config.items()}, *how, inline=self.inline
        )
