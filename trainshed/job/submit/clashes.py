"""Chooses between a resumed run's files and those that the user's folder has at the same paths."""

import tarfile
from pathlib import Path

import typer

from trainshed.job import JobError
from trainshed.job.options import warn
from trainshed.job.remote.connection import Connection
from trainshed.job.remote.links import read_index
from trainshed_clusters.node.agent.copier import checksum
from trainshed_clusters.node.agent.folder import FILE, LINK, folders_above
from trainshed_clusters.node.agent.kept import Version, winners
from trainshed_clusters.node.selection import IGNORE_FILE, some


def settle(connection: Connection, run: str, archive: Path, overwrite: bool) -> list[str]:
    """Returns the files that replace the run's. Without `overwrite` none does: one may be a local test's checkpoint."""
    edited, added = _find(winners(read_index(connection, run)), archive)
    if overwrite:
        if edited or added:
            typer.echo(f"Using yours in place of the run's: {some(edited + added, 20)}.", err=True)
        return edited + added
    if edited:
        more = f", which also replaces the run's {some(added, 20)}" if added else ""
        raise JobError(
            f"Run {run} has rewritten or deleted files that have changed in your folder too: {some(edited, 20)}. "
            f"Nothing was changed. To go on from the run's, list them in {IGNORE_FILE}. To go on from yours, add "
            f"--overwrite{more}."
        )
    if added:
        warn(f"Run {run} goes on from its own {some(added, 20)}. To use those in your folder, add --overwrite.")
    return []


def _find(kept: dict[str, Version], archive: Path) -> tuple[list[str], list[str]]:
    """The run's paths at which the user has edited a file since it was sent, and those where one is new."""
    edited, added, folders = [], [], set[str]()
    with tarfile.open(archive) as code:
        for member in code:
            folders.update(folders_above(member.name))
            if member.name in kept and (file := code.extractfile(member)):
                if not kept[member.name].over:
                    added.append(member.name)
                elif kept[member.name].gives_way_to(checksum(file)):
                    edited.append(member.name)
    covered = (name for name in sorted(folders & kept.keys()) if kept[name].entry.kind in (FILE, LINK))
    return edited, added + [name for name in covered if kept[name].over != 0]
