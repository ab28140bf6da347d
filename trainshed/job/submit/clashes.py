"""Chooses between a resumed run's files and those that the user's folder has at the same paths."""

import tarfile
from pathlib import Path

from trainshed.job import JobError
from trainshed.job.options import warn
from trainshed.job.remote.connection import Connection
from trainshed.job.remote.links import read_index
from trainshed_clusters.node.agent.copier import checksum
from trainshed_clusters.node.agent.kept import winners
from trainshed_clusters.node.selection import IGNORE_FILE, some


def settle(connection: Connection, run: str, archive: Path, overwrite: bool) -> list[str]:
    """Returns the files that replace the run's. Without `overwrite` none does: one may be a local test's checkpoint."""
    kept = winners(read_index(connection, run))
    with tarfile.open(archive) as code:
        files = ((member.name, code.extractfile(member)) for member in code if member.isfile() and member.name in kept)
        edited, added = [], []
        for name, file in files:
            if not kept[name].over:
                added.append(name)
            elif file and kept[name].gives_way_to(checksum(file)):
                edited.append(name)
    if overwrite:
        return edited + added
    if edited:
        raise JobError(
            f"Run {run} has rewritten or deleted files that have changed in your folder too: {some(edited)}. Nothing "
            f"was changed. To go on from the run's, list them in {IGNORE_FILE}. To go on from yours, add --overwrite."
        )
    if added:
        warn(f"Run {run} goes on from its own {some(added)}. To use those in your folder, add --overwrite.")
    return []
