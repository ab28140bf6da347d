"""Moves code and data to the shared storage, and results back."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

from trainshed.job import JobError
from trainshed.job.remote import links, stamps
from trainshed.job.remote.connection import Connection
from trainshed.job.remote.stamps import Stamps
from trainshed_clusters.node.agent import wire
from trainshed_clusters.node.agent.folder import folders_above
from trainshed_clusters.node.agent.protocol import Delete, ListFiles, Run
from trainshed_clusters.node.selection import Files, some

RECORD = "run.json"
RESULTS = ("checkpoints/", "outputs/", "elsewhere/", "unfinished/")
LOG_EVERY_BYTES = 2**28


def upload(connection: Connection, file: Path, remote: str) -> int:
    """Sends one file into a folder, unless it is there already. Returns how many files it sent."""
    there = connection.ask(ListFiles(f"{remote}/{file.name}")).files.get(".")
    return _put(connection, file.parent, [] if there == wire.stamp(file) else [file.name], remote)


def upload_folder(connection: Connection, files: Files, remote: str, delete: bool, merge: bool) -> tuple[int, int]:
    """Sends the files that are new or changed. Returns how many it sent, and how many it deleted."""
    there, folders = connection.ask(ListFiles(remote)).files, dict.fromkeys(f"{name}/" for name in files.folders)
    shown = f"$DATA_DIR{remote.removeprefix('data')}"
    if "." in there:
        raise JobError(f"{shown} is a file. Choose another folder with --to.")
    others = [name for name in there if name not in files.sizes and name not in folders]
    if others and not delete:
        if not merge:
            raise JobError(
                f"{shown} holds files that would not be sent from {files.folder}: {some(others, 10)}. Nothing was "
                "changed. Add --delete to remove them, or --merge to keep them beside yours."
            )
        if clashes := [
            name for name in others if f"{name}/" in folders or not files.sizes.keys().isdisjoint(folders_above(name))
        ]:
            raise JobError(f"In {shown}, a file and a folder would have one name, at {some(clashes)}. Use --delete.")
    elif others:
        connection.ask(Delete(remote, others))
        there = connection.ask(ListFiles(remote)).files
    names = [name for name in files.sizes if there.get(name) != wire.stamp(files.folder / name)]
    filled = {name.rstrip("/").rpartition("/")[0] + "/" for name in (*files.sizes, *folders)}
    empty = [name for name in folders if name not in filled and name not in there]
    return _put(connection, files.folder, names, remote, empty), len(others) * delete


def _put(connection: Connection, root: Path, names: list[str], remote: str, folders: Sequence[str] = ()) -> int:
    with _progress("Sending", sum((root / name).stat().st_size for name in names)) as progress:
        connection.put(root, [*folders, *names], remote, progress)
    return len(names)


def fetch(connection: Connection, run: Run, target: Path, patterns: Sequence[str]) -> tuple[int, int]:
    """Brings a run's files, except those already here. Returns how many it brought, and of how many."""
    stored = connection.ask(ListFiles(f"runs/{run.name}")).files
    parts = (RECORD, "logs/", *(name for name in RESULTS if run.finished or name != "unfinished/"))
    wanted = [name for name in stored if name.startswith(parts) and (not patterns or _matches(name, patterns))]
    files = [name for name in wanted if not name.endswith("/")]
    if patterns and not files:
        raise JobError(f"No file of run {run.name!r} matches {', '.join(patterns)}. Try 'checkpoints/*' or '*.json'.")
    differing = [name for name in files if stamps.of(target / name) != stored[name]]
    _refuse_other_run(run, target, stored, differing)
    own = stamps.unedited(target, stored)
    _refuse_edits(target, own, differing)
    links.make_way(target, wanted)
    names = [name for name in files if stamps.of(target / name) != stored[name]]
    # The record comes first and always, because it tells the next fetch whose files these are.
    order = dict.fromkeys([RECORD, *names, *(name for name in wanted if name.endswith("/"))])
    with stamps.recording(target, own) as record, _progress("Fetching", sum(stored[name][0] for name in names)) as bar:
        connection.get(f"runs/{run.name}", list(order), target, bar, record)
    index = links.read_index(connection, run.name)
    links.make(index, run.name, target, own, lambda name: not patterns or _matches(name, patterns))
    return len(names), len(files)


def _refuse_other_run(run: Run, target: Path, stored: Stamps, names: Collection[str]) -> None:
    """Refuses a folder in which the run's files would overwrite, or mix with, files that came from elsewhere."""
    if _holds_this_run(target, run, stored):
        return
    others = [name for name in (*names, RECORD) if (target / name).exists()]
    here = (folder + name for folder in RESULTS for name in wire.listing(target / folder))
    others = list(dict.fromkeys([*(name for name in here if stamps.of(target / name) != stored.get(name)), *others]))
    if others:
        raise JobError(
            f"{target} holds files that are not from this run, such as those of an earlier run named {run.name!r}: "
            f"{some(others)}. Nothing was changed. Move that folder away, or choose another with --to."
        )


def _refuse_edits(target: Path, own: Stamps, names: Collection[str]) -> None:
    """Refuses to write over a folder, or over a file that is not as a fetch wrote it. A link holds no data."""
    removed = links.in_the_way(target, names)
    paths = {name: target / name for name in names if name not in own and name != RECORD}
    taken = {name: path for name, path in paths.items() if path.exists() and not path.is_symlink()}
    if edited := [name for name, path in taken.items() if removed.isdisjoint(path.parents)]:
        raise JobError(
            f"In {target}, the run's files would replace a folder, or a file that you wrote or edited: {some(edited)}. "
            "Nothing was changed. Rename or delete them, or choose another folder with --to."
        )


def _holds_this_run(target: Path, run: Run, stored: Stamps) -> bool:
    record = {}
    with suppress(FileNotFoundError, ValueError, TypeError):  # The `fetch` of 0.1.0 brought no record.
        record = dict(json.loads((target / RECORD).read_bytes()))
    if record.get("id"):
        return bool(record["id"] == run.id)
    # Releases up to 0.2.0 stored no id. --resume changes the time of submission, but not the earlier attempts' logs.
    if run.submitted and record.get("submitted") == run.submitted:
        return True
    return any(stamps.of(target / name) == stored[name] for name in stored if name.startswith((RECORD, "logs/")))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    """A pattern fits the whole path, with or without a leading slash, or its last part."""
    forms = (name, f"/{name}", name.rpartition("/")[2])
    return any(fnmatchcase(form, pattern) for form in forms for pattern in patterns)


@contextmanager
def _progress(verb: str, total: int) -> Iterator[wire.Progress]:
    console = Console(stderr=True)
    columns = (TextColumn(verb), BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(verb, total=total)
        done = 0

        def advance(size: int) -> None:
            nonlocal done
            done += size
            bar.advance(task, size)
            if bar.disable and done % LOG_EVERY_BYTES < size:  # A CI log gets lines in place of the bar.
                console.print(f"{verb}: {done >> 20} of {total >> 20} MiB")

        yield advance
