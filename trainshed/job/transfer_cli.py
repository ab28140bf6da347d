"""The commands `trainshed job fetch` and `trainshed job upload`."""

from pathlib import Path
from typing import Annotated

import typer

from trainshed.job import JobError
from trainshed.job.options import Identity, Name, named, open_cluster, plain_errors, warn
from trainshed.options import Project, StackName


def fetch(
    name: Name = None,
    to: Annotated[
        Path | None, typer.Option(file_okay=False, help="The folder to copy to. By default, runs/NAME.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Copy only files that match, such as '*.json' or 'logs/*'."),
    ] = None,
    stack: StackName = None,
    project: Project = Path(),
    identity: Identity = None,
) -> None:
    """Download a run's checkpoints, outputs, logs and record.

    This also works during the run. Files whose size and time already match are skipped, and nothing is deleted. So if
    the command is interrupted, or stops at a file that the job is rewriting, run it again. A folder that
    holds another run's files is refused, even if that run had the same name. So is one in which a file that you have
    edited would be overwritten. In a folder that 0.2.0 fetched, an edit is known only if it is newer than the run's
    file.
    """
    from trainshed.job.remote import transfer
    from trainshed.job.submit import inputs
    from trainshed_clusters.node.agent.protocol import Status

    with open_cluster(project, stack, identity) as cluster, cluster.connect() as connection:
        found = connection.ask(Status(named(name)))
        name = inputs.run_name(found.run.name)
        if found.run.state == "removed":
            raise JobError(f"Run {name!r} was removed. `trainshed job list` shows the others.")
        if found.saving:
            warn("The workers are still saving files. Fetch again after `trainshed job status --wait`.")
        target = to or Path("runs", name)
        brought, total = transfer.fetch(connection, found.run, target, only or [])
    typer.echo(f"Fetched {brought} of run {name}'s {total} files to {target}; {total - brought} were up to date.")


def upload(
    source: Annotated[Path, typer.Argument(exists=True, help="The file or folder to copy.")],
    to: Annotated[
        str | None, typer.Option(help="The folder inside DATA_DIR to copy to. By default, a folder keeps its name.")
    ] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the files in the target folder that the source lacks.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="Keep the files in the target folder that the source lacks.")
    ] = False,
    stack: StackName = None,
    project: Project = Path(),
    identity: Identity = None,
) -> None:
    """Copy data into DATA_DIR, which all runs share.

    Files whose size and time already match are skipped, so after an interruption, run the command again. If the target
    folder holds files that the source lacks, the command lists them and needs --delete or --merge. Likely secrets,
    .git and whatever the source's .trainshedignore lists are left out.
    """
    from trainshed.job.remote import transfer
    from trainshed.job.status import count
    from trainshed.job.submit import inputs
    from trainshed_clusters.node.selection import choose_data

    if delete and merge:
        raise JobError("--delete removes the target's other files, and --merge keeps them. Give only one.")
    if delete and not source.is_dir():
        raise JobError(f"--delete makes a folder match the source, and {source} is a file. Leave the option out.")
    own_name = source.resolve().name if source.name in ("", "..") else source.name
    remote = inputs.data_folder(to if to is not None else own_name if source.is_dir() else "")
    with plain_errors():
        files = choose_data(source)
    for warning in files.warnings():
        warn(warning)
    with open_cluster(project, stack, identity) as cluster, cluster.connect() as connection:
        if source.is_dir():
            sent, deleted = transfer.upload_folder(connection, files, remote, delete, merge)
        else:
            sent, deleted = transfer.upload(connection, source, remote), 0
    also = f", and deleted {count(deleted, 'file')} there" if deleted else ""
    typer.echo(f"Sent {count(sent, 'new or changed file')} to $DATA_DIR{remote.removeprefix('data')}{also}.")
