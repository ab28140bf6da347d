"""A run's working folder as the shared storage keeps it: plain files under outputs/WORKER, and an index of them.

Workers never write to outputs/. Each puts its changed files in a place of its own, and then a manifest. The coordinator
commits the manifests of all workers together. It writes the new index first, with the moves that are still to be made,
so a commit that is cut short is finished later and no half of one is ever restored.
"""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .folder import DELETED, FILE, FOLDER, Entry, Listing, folders_above, in_parallel, scan
from .processes import LOG
from .storage import FORMAT, read_json, write_json

FINAL = 0  # The round of the copy that a worker makes when its job has ended.


class Version(NamedTuple):
    """What one worker made of one path."""

    worker: str
    attempt: int
    rank: int
    entry: Entry
    # The checksum of what the code had at this path: 0 if that was no file, None if there was nothing.
    over: int | None

    def gives_way_to(self, checksum: int | None) -> bool:
        """Whether the user has edited the code's file since, so that it is used in place of this version."""
        return bool(self.over) and checksum not in (None, self.over)


Index = dict[str, list[Version]]  # The first version of each path is the one that is restored.


@dataclass(frozen=True)
class Settled:
    files: int
    left_out: bool  # True if files stay under unfinished/.


@dataclass(frozen=True)
class KeptFolder:
    root: Path  # The run's folder on the storage.
    _checked: set[Path] = field(default_factory=set)

    def staging(self, attempt: int, number: int, worker: str) -> Path:
        """Where a worker puts a round's files. Those of the final round can be fetched even if they stay there."""
        if number == FINAL:
            return self.root / "unfinished" / f"attempt-{attempt}" / worker
        return self.root / "copying" / f"{attempt}-{number}" / worker

    def stored(self, worker: str, name: str) -> Path:
        return self.root / "outputs" / worker / name

    def offer(self, attempt: int, number: int, worker: str, changes: dict[str, Version], torn: bool = False) -> None:
        """Writes a worker's manifest, once its files are in place. `torn` says that one of them was cut short."""
        path = self._manifest(attempt, number, worker)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"format": FORMAT, "changes": changes, "torn": torn})

    def offers(self, attempt: int, number: int, workers: Collection[str]) -> dict[str, dict[str, Any]]:
        found = {worker: read_json(self._manifest(attempt, number, worker)) for worker in workers}
        return {worker: manifest for worker, manifest in found.items() if manifest}

    def index(self) -> Index:
        return self._index(read_json(self.root / "folder.json"))

    def commit(self, attempt: int, number: int, offers: dict[str, dict[str, Any]]) -> Index:
        stored = read_json(self.root / "folder.json")
        self._finish(stored)
        index = self._index(stored)
        if any(manifest["changes"] for manifest in offers.values()):
            if all(version.attempt < attempt for versions in index.values() for version in versions):
                # A version that lost a clash in an earlier attempt stays as a file, but can never be restored.
                index = {name: [version] for name, version in winners(index).items()}
            plan: dict[str, Any] = {"attempt": attempt, "number": number, "remove": [], "move": []}
            before = dict(index)
            for manifest in offers.values():
                for name, version in manifest["changes"].items():
                    _merge(index, name, _version(version), plan)
            for name, version in _rotated_shards(before, index):
                _merge(index, name, version._replace(entry=Entry(DELETED)), plan)
            # A file that is both removed and moved in is overwritten, or a repeated removal would take the new one.
            both = {(w, name) for w, name, kind in plan["remove"] if kind == FILE} & {
                (w, n) for w, n, _ in plan["move"]
            }
            plan["remove"] = [step for step in plan["remove"] if tuple(step[:2]) not in both]
            plan["move"] = [[worker, name, known or (worker, name) in both] for worker, name, known in plan["move"]]
            stored = {"format": FORMAT, "index": index, "plan": plan}
            write_json(self.root / "folder.json", stored)
            self._finish(stored)
        if number != FINAL:
            shutil.rmtree(self.root / "copying" / f"{attempt}-{number}", ignore_errors=True)
        return index

    def settle(self, attempt: int, offers: dict[str, dict[str, Any]]) -> Settled:
        """Commits the final copies that are given. Any other stays, and replaces those that the job has overtaken."""
        index = self.commit(attempt, FINAL, offers)
        unfinished = self.root / "unfinished"
        for worker in offers:
            shutil.rmtree(self.staging(attempt, FINAL, worker), ignore_errors=True)
        own = unfinished / f"attempt-{attempt}"
        left_out = any(entry.kind == FILE for entry in scan(own).values())
        files = (versions[0] for name, versions in index.items() if not LOG.search(name))
        reached = max((version.attempt for version in files if version.entry.kind == FILE), default=0)
        for path in (unfinished / f"attempt-{number}" for number in (range(reached) if left_out else [attempt])):
            shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            unfinished.rmdir()
        return Settled(sum(versions[0].entry.kind == FILE for versions in index.values()), left_out)

    def clear(self, attempt: int) -> None:
        """Removes what is left of the rounds of that attempt and earlier ones. The next may have begun."""
        for path in self.root.glob("copying/*-*"):
            if int(path.name.partition("-")[0]) <= attempt:
                shutil.rmtree(path, ignore_errors=True)

    def clear_rounds(self) -> None:
        """Once the job has ended no round is committed, and the final copies may need the room that one takes."""
        if rounds := [path for path in self.root.glob("copying/*-*") if not path.name.endswith(f"-{FINAL}")]:
            self._finish(read_json(self.root / "folder.json"))
            for path in rounds:
                shutil.rmtree(path, ignore_errors=True)

    def adopt(self, attempt: int) -> None:
        """Gives an index to a run from before there was one. Its ranks are not on record, so the first name wins."""
        if not (self.root / "folder.json").exists():
            index: Index = {}
            for rank, place in enumerate(sorted(self.root.glob("outputs/*"), key=lambda p: (len(p.name), p.name))):
                for name, entry in scan(place).items():
                    index.setdefault(name, []).append(Version(place.name, attempt, rank, entry, None))
            write_json(self.root / "folder.json", {"format": FORMAT, "index": index})

    def forget(self, names: set[str]) -> None:
        """Stops restoring these paths, so that the code's files are used. The run's stay under outputs/."""
        self._finish(stored := read_json(self.root / "folder.json"))
        index = {
            name: kept for name, kept in self._index(stored).items() if names.isdisjoint([name, *folders_above(name)])
        }
        write_json(self.root / "folder.json", {"format": FORMAT, "index": index})

    def _manifest(self, attempt: int, number: int, worker: str) -> Path:
        return self.root / "copying" / f"{attempt}-{number}" / f"{worker}.json"

    @staticmethod
    def _index(stored: dict[str, Any]) -> Index:
        return {name: list(map(_version, versions)) for name, versions in stored.get("index", {}).items()}

    def _finish(self, stored: dict[str, Any]) -> None:
        """Carries out a commit's plan. Each step may be repeated."""
        if not (plan := stored.pop("plan", None)):
            return
        folders = set[Path]()

        def remove(step: list[Any]) -> None:
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                self._within(self.stored(*step[:2])).unlink()

        def move(step: list[Any]) -> None:
            worker, name, tracked = step
            source = self._within(self.staging(plan["attempt"], plan["number"], worker) / name)
            target = self._within(self.stored(worker, name))
            if not tracked and target.exists() and source.exists():
                self._set_aside(worker, target, plan["attempt"])
            with suppress(FileNotFoundError):  # It was moved before the commit was cut short.
                source.replace(target)

        in_parallel(remove, [step for step in plan["remove"] if step[2] == FILE])
        emptied = {(worker, above) for worker, name, _ in plan["remove"] for above in folders_above(name)}
        for worker, name in sorted(emptied | {(w, n) for w, n, kind in plan["remove"] if kind == FOLDER}, reverse=True):
            with suppress(OSError):
                self._within(self.stored(worker, name)).rmdir()
        for worker, name, _ in plan["move"]:
            if (folder := self.stored(worker, name).parent) not in folders:
                if (in_the_way := next(path for path in (folder, *folder.parents) if path.exists())).is_file():
                    self._set_aside(worker, in_the_way, plan["attempt"])
                self._within(folder).mkdir(parents=True, exist_ok=True)
                folders.add(folder)
        in_parallel(move, plan["move"])
        write_json(self.root / "folder.json", stored)

    def _set_aside(self, worker: str, path: Path, attempt: int) -> None:
        """Keeps a file that lost a clash, when its worker writes to that path again."""
        aside = self.stored(f"{worker}.before-attempt-{attempt}", str(path.relative_to(self.stored(worker, ""))))
        self._within(aside).parent.mkdir(parents=True, exist_ok=True)
        path.replace(aside)

    def _within(self, path: Path) -> Path:
        """Jobs can write manifests and links, and must not lead the coordinator to its own files."""
        if path.parent not in self._checked:
            if not path.parent.resolve().is_relative_to(self.root.resolve()):
                raise OSError(f"{path} leads out of the run's folder")
            self._checked.add(path.parent)
        return path


def winners(index: Index) -> dict[str, Version]:
    """The version of each path that is restored. Between a file and a folder of one name, too, the lower rank wins."""
    won: dict[str, Version] = {}
    by_right = sorted(index.items(), key=lambda item: (-item[1][0].attempt, item[1][0].rank, item[0]))
    for name, (version, *_) in by_right:
        if version.entry.kind == DELETED or name in won:
            continue
        above = folders_above(name)
        if all(won[folder].entry.kind == FOLDER for folder in above if folder in won):
            for folder in (folder for folder in above if folder not in won):
                won[folder] = version._replace(
                    entry=Entry(FOLDER), over=index[folder][0].over if folder in index else None
                )
            won[name] = version
    # What the code has at such a path is gone, also if the version that replaced it has lost.
    gone = ((name, versions[0]) for name, versions in by_right if name not in won and versions[0].over is not None)
    return won | {name: version._replace(entry=Entry(DELETED)) for name, version in gone}


def _rotated_shards(before: Index, index: Index) -> list[tuple[str, Version]]:
    """The other workers' parts of the checkpoint folders that rank 0 has just deleted, as on a shared disk it would.

    A part counts only if its worker has the same files in a later checkpoint, and rank 0 has not kept the folder.
    """
    had, has = ({n: v.entry for n, all_ in each.items() for v in all_ if not v.rank} for each in (before, index))
    if not (gone := {name for name in had.keys() - has.keys() if had[name].kind == FOLDER}):
        return []
    gone -= _kept_as_another(had, has)
    newest: dict[tuple[str, str, str], int] = {}
    parts: dict[tuple[str, str], list[tuple[str, Version]]] = {}
    for name, version in ((name, version) for name, versions in index.items() for version in versions if version.rank):
        folders = [*folders_above(name), name]
        if folder := next((folder for folder in folders if folder in gone), None):
            parts.setdefault((version.worker, folder), []).append((name, version))
        for folder in (folder for folder in folders if folder in has):
            key = _place_in_series(version.worker, folder, name)
            newest[key] = max(newest.get(key, 0), version.entry.modified)

    def is_overtaken(folder: str, name: str, version: Version) -> bool:
        later = newest.get(_place_in_series(version.worker, folder, name), 0) > version.entry.modified
        return version in before.get(name, ()) and (later or version.entry.kind == FOLDER)

    return [each for (_, folder), part in parts.items() if all(is_overtaken(folder, *e) for e in part) for each in part]


def _kept_as_another(had: Listing, has: Listing) -> set[str]:
    """The folders whose files have gone but may live on, since they were renamed or copied, as to best/."""
    files = {entry for entry in has.values() if entry.kind == FILE}
    gone = sorted((entry.size, name) for name, entry in had.items() if entry.kind == FILE and name not in has)
    kept = {above for _, name in gone if had[name] in files for above in folders_above(name)}
    # A copy has another time, so it is known by the size of the folder's largest file.
    largest = {above: name for _, name in gone for above in folders_above(name)}
    newest: dict[int, dict[str, int]] = {had[name].size: {} for name in largest.values()}
    for name, entry in has.items():
        if entry.kind == FILE and (times := newest.get(entry.size)) is not None:
            times[_series(name)] = max(times.get(_series(name), 0), entry.modified)
    for folder, name in largest.items():
        if any(at >= had[name].modified and series != _series(name) for series, at in newest[had[name].size].items()):
            kept.add(folder)
    return kept


def _place_in_series(worker: str, folder: str, name: str) -> tuple[str, str, str]:
    """The same for step-100/shard-1 and step-200/shard-1."""
    return worker, _series(folder), name.removeprefix(folder)


def _series(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _version(stored: list[Any]) -> Version:
    worker, attempt, rank, entry, over = stored
    return Version(worker, attempt, rank, Entry(*entry), over)


def _merge(index: Index, name: str, new: Version, plan: dict[str, Any]) -> None:
    """A change replaces the worker's own version, and the one that the attempt began with. The lowest rank is first."""
    versions = index.pop(name, [])
    replaced = [old for old in versions if old.worker == new.worker or old.attempt < new.attempt]
    overwritten = False
    for old in replaced:
        if old.entry.kind == FILE and old.gives_way_to(new.over or None):
            continue  # The user's edit of the code took its place, so the job has not seen it. It stays as a file.
        if old.worker == new.worker and old.entry.kind == new.entry.kind:
            overwritten = True
        elif old.entry.kind != FOLDER or new.entry.kind != FOLDER:
            plan["remove"].append([old.worker, name, old.entry.kind])
    if new.entry.kind == FILE:
        plan["move"].append([new.worker, name, overwritten])
    versions = [old for old in versions if old not in replaced]
    if new.entry.kind != DELETED or new.over is not None:  # Only a deletion from the code needs to be remembered.
        versions.append(new)
    if versions:
        index[name] = sorted(versions, key=lambda version: (version.entry.kind == DELETED, version.rank))
