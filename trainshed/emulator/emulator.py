"""The `Emulator` class, through which Python code starts, inspects and controls the emulator."""

import json
import math
import os
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs

from . import api
from .errors import EmulatorError, Json
from .faults import Faults
from .loopback import HOST, LoopbackServer
from .project import Project
from .resources import RESOURCE_APIS, images
from .service import Exchange, Service, empty_state
from .state import Backup, Guest, Server
from .store import StateFile
from .web import make_app


class Emulator:
    """Serves the Hetzner Cloud API for one project on loopback, for the length of a `with` block.

    Give a client its `endpoint`, and ask for failures through its `faults`. A bad argument, a port in use or an
    unreadable state file raises `EmulatorError`.

    - `port`: 0 picks a free port.
    - `boot_seconds`: how long it takes to create a server, including the actions that follow.
    - `action_seconds`: how long any other action takes. Even at 0, the call that starts an action answers `running`.
    - `latency`: real seconds added to each request.
    - `state_file`: a JSON file that keeps the project between processes. Each write is on disk before it is answered,
      so `kill -9` loses nothing that was acknowledged. Running actions go on in the next process; faults, the log and
      the rate limit do not. Only its owner can read the file, since it holds user data. A file that is damaged, from a
      newer release or in use by another emulator is refused and left as it is.
    - `tokens`: the tokens to accept, which all share the one project. `None` accepts any token.
    - `clock`: returns Unix time. Actions, the rate limit and deprecation dates follow it.
    - `seed`: decides the ids.

    Other processes get the same controls over HTTP, with no token, under `/_emulator/` in place of `/v1/`: GET
    `inventory`, `guests` or `requests`, and POST `settle`, `back_up`, `reset` or `faults/NAME`. The body of a fault is
    its arguments as a JSON object.
    """

    endpoint: str
    """The value for HCLOUD_ENDPOINT, once it is serving."""

    def __init__(
        self,
        port: int = 0,
        boot_seconds: float = 0,
        action_seconds: float = 0,
        latency: float = 0,
        state_file: str | os.PathLike[str] | None = None,
        tokens: Collection[str] | None = None,
        *,
        clock: Callable[[], float] = time.time,
        seed: int = 0,
    ) -> None:
        for name, seconds in [("boot_seconds", boot_seconds), ("action_seconds", action_seconds), ("latency", latency)]:
            if not 0 <= seconds < math.inf:
                raise EmulatorError(f"The emulator's {name} must be a number of seconds from 0 up, not {seconds}.")
        if not 0 <= port <= 65535:
            raise EmulatorError(f"The emulator's port must be from 0 to 65535, not {port}.")
        self.faults = Faults()
        self._port = port
        self._seed = seed
        self._state_file = state_file
        project = Project(empty_state(seed), self.faults, boot_seconds, action_seconds)
        self._service = Service(project, clock, latency, [tokens] if isinstance(tokens, str) else tokens)

    def __enter__(self) -> Self:
        service = self._service
        with ExitStack() as stack:
            if self._state_file is not None:
                service.file = StateFile(Path(self._state_file))
                stack.callback(service.file.close)
                service.project.state = service.file.load() or service.project.state
            try:
                server = LoopbackServer(make_app(self, service), self._port)
            except OSError as error:
                raise EmulatorError(f"Cannot serve on port {self._port}: {error.strerror}. Choose another.") from None
            stack.callback(server.stop)
            service.stopping.clear()
            stack.callback(service.stopping.set)
            self.endpoint = f"http://{HOST}:{server.port}/v1"
            self._running = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()
        self._service.file = None  # the lock is released, so another emulator may now own the file

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        """Use the API as someone in the console would: without HTTP, request faults, the rate limit or the log.

        A refusal raises ApiError. Actions take their time as usual.
        """
        path, _, query = path.partition("?")
        with self._service.turn(writes=method != "GET") as project:
            return deepcopy(api.call(project, method, path, parse_qs(query, keep_blank_values=True), body))

    def other_project(self, token: str) -> "Emulator":
        """Add an empty project that `token` reaches at this endpoint. It has its own ids, faults and log.

        Use the result without a `with` block. The state file does not keep it, and `reset` removes it.
        """
        service, project = self._service, self._service.project
        seed = self._seed + len(service.others) + 1
        other = Emulator(0, project.boot_seconds, project.action_seconds, clock=service.clock, seed=seed)
        service.others[token] = other._service
        return other

    def settle(self) -> None:
        """Finish every running action now."""
        with self._service.turn(writes=True) as project:
            project.finish_actions(until=math.inf)

    def back_up(self) -> None:
        """Take the daily backup of every server that has backups on, and keep its last seven."""
        with self._service.turn(writes=True) as project:
            ending = [it.resources for it in project.state.running.values() if it.command == "disable_backup"]
            for server in project.where(Server, backups=True, deleted=False):
                if not any(("server", server.id) in it for it in ending):  # or the backup would outlive that action
                    images.back_up(project, server)

    def backups(self) -> dict[int, int]:
        """Map each backup's id to its server's id. Disabling backups or deleting the server removes its backups."""
        with self._service.turn() as project:
            return {backup.id: backup.server for backup in project.where(Backup)}

    def inventory(self) -> dict[str, list[Json]]:
        """Return every resource as the API shows it, by collection: "servers", "images" (snapshots) and so on."""
        with self._service.turn() as project:
            tables = {name: project.visible(it.record) for name, it in RESOURCE_APIS.items()}
            shown = json.dumps({name: api.show(project, resources) for name, resources in tables.items()})
        return dict(json.loads(shown))  # a copy, and quicker than deepcopy

    def is_empty(self) -> bool:
        """Return True if the project holds no resources."""
        with self._service.turn() as project:
            return not any(project.state.tables())

    def guests(self) -> dict[str, Guest]:
        """Return what the API never shows about each server, by the server's name.

        That is its `user_data`, `ssh_keys`, `boots`, `power_cuts`, `disk` (how often a rebuild has wiped it), and the
        addresses and firewalls that it had at `first_boot`.
        """
        with self._service.turn() as project:
            return {server.name: deepcopy(server.guest) for server in project.visible(Server)}

    @property
    def requests(self) -> list[Exchange]:
        """The latest 20,000 requests, oldest first."""
        with self._service.turn():
            return list(self._service.log)

    @property
    def request_count(self) -> int:
        """The number of all requests, including those that `requests` no longer holds."""
        return self._service.count

    def watch(self, watcher: Callable[[Exchange], None]) -> None:
        """Call `watcher` for each request, once its work is done and before its answer is sent."""
        self._service.watchers.append(watcher)

    def reset(self) -> None:
        """Empty the project, the faults and the log. Ids start again, and watchers stay."""
        with self._service.turn(writes=True) as project:
            project.state = empty_state(self._seed)
            self.faults.clear()
            self._service.log.clear()
            self._service.others.clear()
            self._service.count = 0
