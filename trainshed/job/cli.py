"""The `trainshed job` commands. What they need is imported when they run, so that `--help` stays quick."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from trainshed.job import JobError
from trainshed.job.options import Identity, Name, Wait, Yes, named, open_cluster, plain_errors
from trainshed.job.submit.command_line import RunCommand
from trainshed.job.submit.request import run
from trainshed.job.transfer_cli import fetch, upload
from trainshed.options import Project, StackName

app = typer.Typer(help="Run a folder on the stack's cluster, and fetch the results.", no_args_is_help=True)
app.command("run", cls=RunCommand)(run)
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


@app.command()
def status(
    name: Name = None,
    wait: Wait = False,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Wait for this many seconds at most. Implies --wait.")
    ] = None,
    json: Json = False,
    stack: StackName = None,
    project: Project = Path(),
    identity: Identity = None,
) -> None:
    """Show a run's state and cost, and the machines and their GPUs.

    The exit status is 0 if the run succeeded, and 3 until it has ended and its files are saved. It is 1 if the run
    failed, was stopped or removed, ended without some of its files, or cannot go on for lack of workers, variables or
    room for its files. It is 2 if the command itself failed.

    --wait lasts through the coordinator's boot and through ten minutes without a connection.
    """
    from trainshed.job import as_json, waiting
    from trainshed.job.status import once

    waits = wait or timeout is not None
    with open_cluster(project, stack, identity) as cluster:
        if waits:
            found = waiting.wait(waiting.watch(cluster, named(name)), timeout, partial(typer.echo, err=json))
        else:
            found = once(cluster, named(name))
    if json or not waits:
        typer.echo(as_json.of_status(found) if json else found.text)
    raise typer.Exit(found.exit_code)


@app.command()
def logs(
    name: Name = None,
    rank: Annotated[
        int | None, typer.Option(min=0, help="Print only this rank's log, with no label on each line.")
    ] = None,
    attempt: Annotated[
        int | None, typer.Option(min=1, help="The attempt's number. By default, the latest attempt.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    stack: StackName = None,
    project: Project = Path(),
    identity: Identity = None,
) -> None:
    """Print a run's logs.

    Each rank's output comes first, and then the installers' and torchrun's output on each worker.
    """
    from trainshed.job.logs import LogPrinter

    with open_cluster(project, stack, identity) as cluster, cluster.connect() as connection:
        printer = LogPrinter(rank, sys.stdout.buffer, attempt)
        (printer.follow if follow else printer.show)(connection, named(name))


app.command()(fetch)
app.command()(upload)


@app.command()
def stop(
    discard: Annotated[
        bool, typer.Option("--discard", help="Give up the files that the workers have not saved, as on a full storage.")
    ] = False,
    stack: StackName = None,
    project: Project = Path(),
    identity: Identity = None,
) -> None:
    """Stop the current run, and wait until its files are saved.

    Ranks get SIGTERM, and 30 seconds to exit. `trainshed job run --resume` continues the run. The exit status is 1 if
    the workers cannot save their files.
    """
    from trainshed.job import waiting
    from trainshed_clusters.node.agent.protocol import Status, Stop

    with open_cluster(project, stack, identity) as cluster:
        with cluster.connect() as connection:
            name = connection.ask(Stop(discard)).name
            while discard and connection.ask(Status(name)).saving:
                time.sleep(waiting.POLL_SECONDS)
        reply = waiting.wait(waiting.watch(cluster, name), None, typer.echo).reply
    raise typer.Exit(int(not reply or reply.saving))


@app.command("list")
def list_runs(
    json: Json = False, stack: StackName = None, project: Project = Path(), identity: Identity = None
) -> None:
    """List the runs, oldest first, with their state, time and cost."""
    from trainshed.job import as_json
    from trainshed.job.status import table
    from trainshed_clusters.node.agent.protocol import ListRuns

    with open_cluster(project, stack, identity) as cluster, cluster.connect() as connection:
        runs = sorted(connection.ask(ListRuns()).runs, key=lambda run: (run.submitted, run.name))
    typer.echo(as_json.of_runs(runs) if json else table(runs))


@app.command()
def rm(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The runs to delete, which must have ended.")],
    yes: Yes = False,
    stack: StackName = None,
    project: Project = Path(),
    identity: Identity = None,
) -> None:
    """Delete runs, with their checkpoints, outputs and logs."""
    from trainshed.job.submit.inputs import run_name
    from trainshed_clusters.node.agent.protocol import ListRuns, Remove, Status

    names = list(dict.fromkeys(map(run_name, names)))
    with open_cluster(project, stack, identity) as cluster, cluster.connect() as connection:
        runs = {run.name: run for run in connection.ask(ListRuns()).runs}
        current = connection.ask(Status()).run
        for name in names:
            if name not in runs:
                raise JobError(f"There is no run named {name!r}. The runs are: {', '.join(runs) or 'none'}.")
            if name == current.name and not current.finished:
                raise JobError(f"Run {name!r} has not ended. Use `trainshed job stop` first.")
        if not yes:
            typer.confirm(f"Delete {', '.join(names)}, with all checkpoints? (--yes skips this question)", abort=True)
        for name in names:
            connection.ask(Remove(name))
            typer.echo(f"Removed run {name}.")


@app.command()
def renew(yes: Yes = False, stack: StackName = None, project: Project = Path(), identity: Identity = None) -> None:
    """Replace the machines with ones that run this Trainshed release.

    This runs `pulumi up --replace` for the coordinator and the workers. The shared storage, its runs and their
    variables stay. An unfinished run saves its files first, and then restarts on the new machines, which
    have new disks. The command is refused while the stack has changes that are not deployed, and on Equinix Metal,
    where the storage is the coordinator's disk.
    """
    from trainshed.job import resize
    from trainshed.job.stack import Stack

    with plain_errors():
        raise typer.Exit(resize.renew(Stack(project, stack), identity, yes))
