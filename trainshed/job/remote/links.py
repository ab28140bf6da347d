"""Makes the links and empty folders of a fetched working folder. The storage only lists them, as a bucket has none."""

import posixpath
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from trainshed.job.options import warn
from trainshed.job.remote.connection import Connection
from trainshed.job.remote.stamps import Stamps
from trainshed_clusters.node.agent import wire
from trainshed_clusters.node.agent.folder import FOLDER, LINK, folders_above
from trainshed_clusters.node.agent.kept import Index, KeptFolder, Version
from trainshed_clusters.node.selection import some


def read_index(connection: Connection, run: str) -> Index:
    with tempfile.TemporaryDirectory() as folder:
        connection.get(f"runs/{run}", ["folder.json"], Path(folder), lambda _: None)
        return KeptFolder(Path(folder)).index()


def in_the_way(target: Path, names: Iterable[str]) -> set[Path]:
    """The links of an earlier fetch where there are folders now, whose files would land in another."""
    folders = {above for name in names if name.startswith("outputs/") for above in folders_above(name)[2:]}
    found = {path for name in folders if (path := wire.inside(target, name)).is_symlink()}
    return {path for path in found if found.isdisjoint(path.parents)}


def make_way(target: Path, names: Iterable[str]) -> None:
    for path in in_the_way(target, names):
        path.unlink()


def make(index: Index, run: str, target: Path, own: Stamps, wanted: Callable[[str], bool]) -> None:
    failed = []
    for name, version in ((name, version) for name, versions in index.items() for version in versions):
        if version.entry.kind not in (FOLDER, LINK) or not wanted(place := f"outputs/{version.worker}/{name}"):
            continue
        path, is_folder = wire.inside(target, place), version.entry.kind == FOLDER
        make_way(target, [place + "/" * is_folder])
        try:
            (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
            if is_folder:
                continue
            if path.is_file() and not path.is_symlink() and wire.stamp(path) != own.get(place):
                failed.append(f"{place} (a file of yours is there)")
            elif leads_to := _leads_to(index, run, name, version):
                path.unlink(missing_ok=True)
                path.symlink_to(posixpath.relpath(leads_to, posixpath.dirname(place)))
            else:
                failed.append(f"{place} (to {version.entry.target}, which is not among the run's files)")
        except OSError as error:
            failed.append(f"{place} ({error.strerror})")
    if failed:
        warn(f"These links or folders were not made: {some(failed)}.")


def _leads_to(index: Index, run: str, name: str, link: Version) -> str | None:
    """The fetched path that the link names, which may be another worker's or in CHECKPOINT_DIR."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), link.entry.target))
    if path.startswith("/"):
        _, found, below = f"{path}/".partition(f"/runs/{run}/checkpoints/")
        return f"checkpoints/{below}" if found else None
    workers = [version.worker for version in index.get(path, ())]
    if not workers:
        return None
    return f"outputs/{link.worker if link.worker in workers else workers[0]}/{path}"
