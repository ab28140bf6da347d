"""One SSH conversation with the coordinator."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from trainshed.job import JobError
from trainshed.job.remote.access import Access, LocalRoute
from trainshed.job.remote.routes import control_command
from trainshed_clusters.node.agent import wire
from trainshed_clusters.node.agent.protocol import (
    PROTOCOL,
    RENEW,
    STUCK,
    Get,
    ListFiles,
    ListRuns,
    Put,
    Read,
    Report,
    Request,
    Status,
    Stop,
    Switch,
    decode,
)
from trainshed_clusters.node.bootstrap.bundle import agent_bundle

T = TypeVar("T")
GREETING = b"trainshed-control "
ALWAYS_SERVED = (Status, ListRuns, ListFiles, Read, Get, Stop)  # So results can be fetched from a cluster of any age.
SWITCH_SECONDS = 120


class NotReady(JobError):
    """The coordinator is out of reach or still booting. Waiting may help."""


class Booting(NotReady):
    def __init__(self, boot: Report) -> None:
        super().__init__(f"The coordinator {boot.name} {describe_boot(boot)}.")
        self.stuck = boot.failures >= STUCK


def describe_boot(boot: Report) -> str:
    if not boot.failures:
        return f"is booting, at stage {boot.stage}"
    return f"failed to boot at stage {boot.failure} (try {boot.failures}; it keeps trying)"


class Connection:
    def __init__(self, requests: IO[bytes], replies: IO[bytes], outdated: bool = False) -> None:
        self.requests, self.replies, self.outdated = requests, replies, outdated

    def ask(self, request: Request[T]) -> T:
        self._send(request)
        reply = wire.receive(self.replies)
        if "error" in reply:
            raise JobError(reply["error"])
        answer: T = decode(request.reply, reply)
        return answer

    def _send(self, request: Request[Any]) -> None:
        if self.outdated and not isinstance(request, ALWAYS_SERVED):
            raise JobError(f"An older Trainshed made this cluster's machines. {RENEW}.")
        wire.send(self.requests, request)

    def change_agent(self) -> None:
        """Has the cluster run this release's agent. The other commands leave a running agent alone."""
        digest, deadline = agent_bundle().digest, time.monotonic() + SWITCH_SECONDS
        while self.ask(Status()).agent != digest:
            if time.monotonic() > deadline:
                raise JobError("The coordinator did not start this release's agent. See `journalctl -u trainshed-job`.")
            self.ask(Switch(digest))
            time.sleep(1)

    def put(self, local: Path, names: Sequence[str], remote: str, progress: wire.Progress) -> None:
        self._send(Put(remote))
        wire.send_files(self.requests, local, names, progress)
        wire.receive(self.replies)

    def get(
        self,
        remote: str,
        names: Sequence[str],
        local: Path,
        progress: wire.Progress,
        announce: wire.Announce = lambda *_: None,
    ) -> None:
        wire.send(self.requests, Get(remote, list(names)))
        wire.receive_files(self.replies, local, progress, announce)


@dataclass(frozen=True)
class Cluster:
    access: Access
    identity: Path | None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Opens the route anew each time, since a Bastion's session may have expired."""
        route = self.access.route
        if isinstance(route, LocalRoute):
            from trainshed.job.local import client  # It needs fcntl, which Windows lacks.

            opened = client.control_command(route.folder, self.access.nodes)
        else:
            opened = control_command(route, self.identity)
        with opened as command, _converse(command) as connection:
            yield connection


@contextmanager
def _converse(command: list[str]) -> Iterator[Connection]:
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
        assert process.stdin
        assert process.stdout
        try:
            outdated = _await_greeting(process.stdout) < PROTOCOL
            if not outdated:
                _deliver_agent(process.stdin, process.stdout)
            yield Connection(process.stdin, process.stdout, outdated)
        except (EOFError, BrokenPipeError) as error:
            _hang_up(process)
            if process.returncode == 0 and isinstance(error, BrokenPipeError):
                raise  # The pipe that broke was this command's own output.
            errors.seek(0)
            raise _explain(errors.read().decode(errors="replace").strip()[-2000:]) from None
        finally:
            _hang_up(process)


def _await_greeting(replies: IO[bytes]) -> int:
    """Returns the machines' protocol."""
    # A login script may print first.
    while not (line := replies.readline()).startswith(GREETING):
        if not line:
            raise EOFError
    _, protocol, record = line.split(maxsplit=2)
    if int(protocol) > PROTOCOL:
        raise JobError("The coordinator runs a newer Trainshed. Upgrade Trainshed on this computer.")
    if (boot := decode(Report, json.loads(record))).stage != "ready":
        raise Booting(boot)
    return int(protocol)


def _deliver_agent(requests: IO[bytes], replies: IO[bytes]) -> None:
    requests.write(agent_bundle().text.encode() + b"\n")
    requests.flush()
    wire.receive(replies)


def _hang_up(process: subprocess.Popen[bytes]) -> None:
    for stream in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            stream.close()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _explain(errors: str) -> JobError:
    if "Permission denied (" in errors:
        return JobError(
            f"{errors}\nThe cluster refused your SSH key. Give the private key for one of the stack's sshKeys "
            "with --identity, or add it to ssh-agent."
        )
    if "HOST IDENTIFICATION HAS CHANGED" in errors:
        return JobError(f"{errors}\nIf you rebuilt the machine, remove its line from ~/.ssh/trainshed_known_hosts.")
    if wire.FAULT in errors:
        return JobError(f"On the coordinator: {errors.partition(wire.FAULT)[2]}")
    return NotReady(
        f"The coordinator does not answer: {errors or 'the connection closed'}\n"
        "A new cluster takes a few minutes to boot. If this goes on, check that sshAllowedRanges holds your address."
    )
