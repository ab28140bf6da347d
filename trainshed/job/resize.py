"""Changes a cluster's machines through Pulumi: `run --release` and `renew`. No credential leaves this computer."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import TypeVar

import typer

from trainshed.job import JobError, status, waiting
from trainshed.job.remote.access import read_access
from trainshed.job.remote.connection import Cluster, NotReady
from trainshed.job.stack import Stack
from trainshed_clusters.node.agent.protocol import EXAMPLE, Estate, HandOver, Status, StatusReply, Stop, TakeOver

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
BOOT_SECONDS = 1800
TRIES, RETRY_SECONDS = 4, 10.0  # For each step of the release, since nobody may be there to repeat it.
# Each keeps the computer awake while the command after it runs: on macOS, and on Linux.
STAY_AWAKE = (["caffeinate", "-is"], ["systemd-inhibit", "--what=idle:sleep", "--why=trainshed job run --release"])
T = TypeVar("T")
MACHINES = (
    *("hetzner:ServerPool", "gcp:compute/instanceGroupManager:InstanceGroupManager"),
    *("gcp:compute/instance:Instance", "oci:Core/instance:Instance"),
)


def refuse_pending_changes(stack: Stack, command: str) -> None:
    """Refuses a stack with undeployed changes, since a policy pack may just have blocked them."""
    if pending := stack.changes():
        names = ", ".join(sorted({urn.rpartition("::")[2] for urn in pending})[:5])
        up = f"pulumi up --stack {stack.name}" if stack.name else "pulumi up"
        raise JobError(
            f"The stack has changes that are not deployed ({names}), and {command} would deploy them without a policy "
            f"pack. Undo them, or deploy them first: `{up}`, with your --policy-pack if you use one."
        )


def bring_up(stack: Stack, cluster: Cluster, nodes: int) -> Cluster:
    """Deploys that many workers. Ctrl-C waits for Pulumi to finish, so that the release finds every machine."""
    interrupted: list[int] = []
    with _on_signals(interrupted.append):
        _say(f"Bringing up {status.count(nodes, 'worker')} with `pulumi up`.")
        stack.run("config", "set", "nodes", str(nodes))
        stack.run("up", "--yes", "--skip-preview")
    if interrupted:
        raise KeyboardInterrupt
    access = read_access(stack)
    if access.nodes != nodes:
        raise JobError(
            "The program does not take its number of workers from the config key `nodes`, which --release sets. "
            "Build the cluster's settings with from_config()."
        )
    return replace(cluster, access=access)


@dataclass
class Release:
    cluster: Cluster
    submitted: bool = False  # Until then, the workers hold nothing.


@contextmanager
def releasing(stack: Stack, cluster: Cluster, name: str) -> Iterator[Release]:
    """Removes the workers after the block, however it ends, once the run's files are known to be saved."""
    release = Release(cluster)
    with _awake(), _on_signals(lambda _: _say("Still saving the run's files and releasing the workers.")):
        try:
            with _on_signals(_interrupt):
                yield release
        finally:
            if other := _finish(stack, release, name):
                _say(f"The workers stay, since run {other} is using them.")
            else:
                _release(stack)


def renew(stack: Stack, identity: Path | None, yes: bool) -> int:
    urns = _machines(stack)
    refuse_pending_changes(stack, "`job renew`")
    estate = _hand_over(Cluster(read_access(stack), identity), yes)
    options = [*(f"--replace={urn}" for urn in urns), *(["--yes"] if yes else [])]
    with _on_signals(lambda _: None):  # Pulumi gets Ctrl-C too, and needs time to end in good order.
        exit_code = subprocess.call(stack.command("up", *options), cwd=stack.project)
    if estate:
        _take_over(Cluster(read_access(stack), identity), estate)
    return exit_code


def _machines(stack: Stack) -> list[str]:
    resources = stack.resources()
    if any(resource["type"].startswith("equinix:metal/") for resource in resources):
        raise JobError(
            "On Equinix Metal the storage is the coordinator's own disk, so a new coordinator would lose it. "
            "Fetch your runs, and make a new stack."
        )
    urns = [
        urn
        for urn, kind in ((resource["urn"], resource["type"]) for resource in resources)
        if "trainshed:clusters:" in urn
        and (kind.endswith(MACHINES) or (kind.endswith("hetzner:Server") and urn.endswith("-coordinator")))
    ]
    if not urns:
        raise JobError("The stack has no coordinator or workers to renew.")
    return urns


def _hand_over(cluster: Cluster, yes: bool) -> Estate | None:
    """Has the workers save their files, and takes the variables from the coordinator, if that answers."""
    try:
        with cluster.connect() as connection:
            reply = connection.ask(Status())
            run = reply.run
            if connection.outdated:  # Its run's variables are on the storage.
                if run.code != EXAMPLE and any(worker.present and worker.attempt for worker in reply.workers):
                    raise JobError(
                        f"Run {run.name} is on workers of an older Trainshed, which save its working folder only when "
                        "it ends. Wait for that or use `trainshed job stop`, then renew, and continue with --resume."
                    )
                return Estate("" if run.finished else run.name, {})
            if run.state == "running" and not yes:
                typer.confirm(f"Run {run.name} will save its files and restart. Go on?", abort=True)
            estate = connection.ask(HandOver())
            try:
                while (reply := connection.ask(Status())).saving:
                    if reply.unsaved:
                        raise JobError(status.cannot_save(reply, cluster.access))
                    time.sleep(waiting.POLL_SECONDS)
            except (JobError, KeyboardInterrupt):
                connection.ask(TakeOver(estate))
                raise
            return estate
    except NotReady as error:
        _say(f"warning: {error}\nSo the runs' variables cannot be carried over, and workers cannot save their files.")
        if not yes:
            typer.confirm("Replace the machines all the same?", abort=True)
        return None


def _take_over(cluster: Cluster, estate: Estate) -> None:
    deadline = time.monotonic() + BOOT_SECONDS
    if estate.run or estate.variables:
        _say("Waiting for the coordinator, to give it the runs' variables.")
    while True:
        try:
            with cluster.connect() as connection:
                if not connection.outdated:  # As when Pulumi's question was answered with no.
                    connection.ask(TakeOver(estate))
            return
        except NotReady as error:
            if not (estate.run or estate.variables):
                return
            if time.monotonic() > deadline:
                raise JobError(
                    f"{error}\nOnce it is up, `trainshed job status` names any variables to give again."
                ) from None
        time.sleep(waiting.RECONNECT_SECONDS)


def _finish(stack: Stack, release: Release, name: str) -> str | None:
    """Stops the run, and waits until its files are saved. Returns the name of another run that is under way."""
    remove = f"`pulumi up --stack {stack.name} --config nodes=0`"

    def converse() -> StatusReply:
        with release.cluster.connect() as connection:
            while (reply := connection.ask(Status())).busy and reply.run.name == name:
                if not reply.run.finished:
                    connection.ask(Stop())
                elif reply.unsaved:
                    break
                else:
                    time.sleep(waiting.POLL_SECONDS)
            return reply

    try:
        reply = _retried(converse)  # A second Ctrl-C ends the ssh too.
    except (JobError, OSError, ValueError) as error:
        if not release.submitted:
            return None
        raise JobError(
            f"{error}\nRun {name} may be going on or saving, so the workers stay, and "
            f"{status.hourly_cost(release.cluster.access)}. Use `trainshed job stop`, and then {remove}. "
            "That last command alone gives up the files that are not saved."
        ) from None
    if reply.run.name == name and reply.busy:
        raise JobError(f"{status.cannot_save(reply, release.cluster.access)} Then remove the workers with {remove}.")
    return reply.run.name if reply.busy and reply.run.code != EXAMPLE else None


def _release(stack: Stack) -> None:
    _say("Releasing the workers with `pulumi up`.")
    try:
        pending = _retried(stack.changes)  # The program may have been edited during the run.
        _retried(lambda: _remove_workers(stack, pending))
        if read_access(stack).nodes:
            raise JobError("The stack still has workers. Does its program read the config key `nodes`?")
    except (JobError, OSError, ValueError) as error:
        raise JobError(
            f"{error}\nThe workers were not released, and still cost money. "
            f"Fix the error above, and run `pulumi up --stack {stack.name} --config nodes=0`."
        ) from None
    _say("Released the workers. The results stay on the storage, and `trainshed job fetch` copies them here.")
    if pending:
        _say("The stack's other changes were not deployed. Run `pulumi up` before the next run.")


def _remove_workers(stack: Stack, pending: dict[str, object]) -> None:
    """Deploys what `nodes: 0` changes, and leaves out the steps that were pending before."""
    stack.run("config", "set", "nodes", "0")
    targets = [urn for urn, step in stack.changes().items() if pending.get(urn) != step] if pending else []
    if targets or not pending:
        stack.run("up", "--yes", "--skip-preview", *(f"--target={urn}" for urn in targets))


def _retried(step: Callable[[], T]) -> T:
    for _ in range(TRIES - 1):
        with suppress(JobError):
            return step()
        time.sleep(RETRY_SECONDS)
    return step()


@contextmanager
def _awake() -> Iterator[None]:
    """Keeps this computer from sleeping, since only it can release the workers. `cat` ends when this process does."""
    with ExitStack() as held:
        for command in (command for command in STAY_AWAKE if shutil.which(command[0])):
            held.enter_context(Popen([*command, "cat"], stdin=PIPE, stderr=DEVNULL, start_new_session=True))
        yield


def _interrupt(_number: int) -> None:
    raise KeyboardInterrupt


@contextmanager
def _on_signals(handle: Callable[[int], None]) -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in SIGNALS}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda number, _: handle(number))
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say(text: str) -> None:
    with suppress(OSError, RuntimeError):  # The terminal may be gone, or a signal may have interrupted a write.
        print(text, file=sys.stderr, flush=True)
