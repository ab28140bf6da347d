"""Checks a request for a run, sends its folder to the cluster and starts it."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer
from rich.filesize import decimal

from trainshed.job import JobError, resize, status, waiting
from trainshed.job.logs import LogPrinter
from trainshed.job.options import open_cluster, plain_errors, warn
from trainshed.job.remote import transfer
from trainshed.job.remote.access import Access
from trainshed.job.remote.connection import Cluster
from trainshed.job.stack import Stack
from trainshed.job.submit import clashes, inputs, launchers, mistakes, variables
from trainshed.job.submit.request import RunRequest
from trainshed_clusters.node import selection
from trainshed_clusters.node.agent.protocol import Admit, Admitted, Job, Run, Status, Submit, Variables, field_names


@dataclass(frozen=True)
class Plan:
    job: Job
    variables: Variables
    files: selection.Files | None  # None if a resumed run keeps its code.


def submit(request: RunRequest) -> int:
    """Carries out `trainshed job run`, and returns its exit status."""
    with plain_errors():
        if request.resume and request.name is None:
            raise JobError("--resume needs the --name of the run to continue. `trainshed job list` shows the runs.")
        if request.overwrite and not (request.resume and request.folder):
            raise JobError("--overwrite needs --resume and your folder, whose files it puts in place of the run's.")
        if request.dry_run and not request.command:
            raise JobError("--dry-run asks no cluster, so it needs the folder and the command.")
        name = inputs.run_name(request.name)
        plan = _plan(request, Admitted(None, None)) if request.dry_run or not request.resume else None
    if request.dry_run:
        return 0
    stack = Stack(request.project, request.stack)
    if request.release:
        stack = stack.pinned()
    with open_cluster(stack.project, stack.name, request.identity) as cluster:
        with cluster.connect() as connection:
            connection.change_agent()
            admitted = connection.ask(Admit(name, request.resume))
            plan = plan or _plan(request, admitted)
            job = replace(plan.job, nodes=_nodes(request, plan.job, cluster.access, connection.ask(Status()).run))
            overwrite: list[str] = []
            if plan.files:  # Before any worker is brought up, so that none waits for a slow upload.
                launchers.refuse_separate_copies(plan.files, job, job.nodes)
                with plan.files.packed() as archive:
                    if admitted.earlier:
                        overwrite = clashes.settle(connection, name, archive, request.overwrite)
                    transfer.upload(connection, archive, "code")
                job = replace(job, code=archive.stem)
            elif job.per_node and admitted.earlier and job.nodes != admitted.earlier.nodes:
                workers = status.count(job.nodes, "worker")
                raise JobError(f"Give the run's folder too, so that its launcher can be checked for {workers}.")
            order = Submit(name, request.resume, job, plan.variables, overwrite)
            if not request.release:
                connection.ask(_for_cluster(order, cluster.access))
        first = admitted.earlier.attempt + 1 if admitted.earlier else 1
        printer = LogPrinter(None, sys.stdout.buffer, first, torchrun=False)
        if request.release:
            return _run_and_release(stack, cluster, order, printer)
        if request.wait:
            typer.echo(f"Started run {name}.")
            return waiting.wait(waiting.watch(cluster, name, printer=printer), None, typer.echo).exit_code
    typer.echo(f"Started run {name}. Follow it with `trainshed job logs --follow` or `trainshed job status --wait`.")
    return 0


def _plan(request: RunRequest, admitted: Admitted) -> Plan:
    """Puts the request over what the resumed run had, checks the whole, and says what will be sent."""
    earlier, given = admitted.earlier, variables.gather(request.env_file or [], request.env or [], request.unset or [])
    job = _job(request, earlier)
    if earlier:
        given = variables.resumed(earlier, admitted.variables or Variables(), given)
        if earlier.variables is None:
            warn(f"The variables that run {earlier.name} had are not on record. It gets only those given now.")
    if request.unset and (earlier or not request.resume):  # A dry run does not know what a resumed run had.
        had = [*((earlier and earlier.variables) or ()), *(admitted.variables or Variables()).unset]
        variables.refuse_unknown(request.unset, given, request.env or [], had)
    if not request.folder:
        mistakes.refuse_values(job, given.values)
        typer.echo(f"Resuming run {request.name} with the code that it had.", err=True)
        return Plan(job, given, None)
    files = selection.choose(request.folder, list(map(Path, given.files)))
    job = launchers.arranged(files, job)
    mistakes.refuse(files, job, given.values)
    if request.dry_run:
        typer.echo("\n".join(f"{decimal(size):>10}  {file}" for file, size in files.sizes.items()))
    amount = f"{status.count(len(files.sizes), 'file')} ({decimal(sum(files.sizes.values()))})"
    typer.echo(
        f"{'Would send' if request.dry_run else 'Sending'} {amount} from {files.folder}.", err=not request.dry_run
    )
    for warning in mistakes.warnings(files, job):
        warn(warning)
    return Plan(job, given, files)


def _job(request: RunRequest, earlier: Run | None) -> Job:
    job = Job(**{name: getattr(earlier, name) for name in field_names(Job)}) if earlier else Job("", [])
    limits = {"time_limit": request.time_limit, "stall_limit": request.stall_limit}
    given: dict[str, Any] = {
        "command": request.command or None,
        "per_node": request.per_node or (False if request.command else None),  # It belongs to the command.
        "found_launcher": False if request.per_node else None,
        "retries": request.retries,
        "processes": request.processes,
        "nodes": request.nodes,
        "min_nodes": request.min_nodes or (0 if request.nodes else None),
        "setup": request.setup,
    }
    given |= {name: inputs.seconds(text, name) for name, text in limits.items() if text is not None}
    return replace(job, **{name: value for name, value in given.items() if value is not None})


def _nodes(request: RunRequest, job: Job, access: Access, latest: Run) -> int:
    """How many workers the run starts on. A resumed run keeps its number, unless --min-nodes lets that change."""
    nodes = request.nodes or (0 if job.min_nodes else job.nodes) or access.nodes
    if request.release:
        nodes = nodes or max(job.nodes or latest.nodes, job.min_nodes, 1)
        if nodes < job.min_nodes:
            raise JobError(f"The run needs at least {job.min_nodes} workers. Add --nodes {job.min_nodes}.")
    elif access.nodes < (least := max(nodes, job.min_nodes, 1)):
        fewer = f" To go on with fewer, add --nodes {access.nodes}." if access.nodes and not job.min_nodes else ""
        raise JobError(
            f"The stack has {status.count(access.nodes, 'worker')}, and the run needs {least}. "
            f"Use `pulumi config set nodes {least} && pulumi up` first, or add --release.{fewer}"
        )
    elif nodes < job.min_nodes:
        raise JobError(f"--nodes {nodes} is less than --min-nodes {job.min_nodes}. Leave out one of them.")
    return nodes


def _for_cluster(order: Submit, access: Access, release: bool = False) -> Submit:
    job = replace(
        order.run,
        worker_price=(access.hourly_price or 0) / access.nodes,
        currency=access.currency or "",
        wait_limit=status.STALLED_SECONDS if release or access.idle_minutes else 0,
    )
    return replace(order, run=job)


def _run_and_release(stack: Stack, cluster: Cluster, order: Submit, printer: LogPrinter) -> int:
    resize.refuse_pending_changes(stack, "--release")
    with resize.releasing(stack, cluster, order.name) as release:
        if order.run.nodes != cluster.access.nodes:
            release.cluster = cluster = resize.bring_up(stack, cluster, order.run.nodes)
        with cluster.connect() as connection:
            release.submitted = True
            connection.ask(_for_cluster(order, cluster.access, release=True))
        typer.echo(f"Started run {order.name}.")
        return waiting.wait(waiting.watch(cluster, order.name, True, printer), None, typer.echo).exit_code
