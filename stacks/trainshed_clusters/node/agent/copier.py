"""A worker's side of keeping the working folder: restores it, and copies what the job changes to the storage."""

import os
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from .credentials import Filter, Mask
from .folder import (
    CHUNK,
    DELETED,
    FILE,
    FOLDER,
    LINK,
    THREADS,
    Entry,
    Listing,
    Transfer,
    amount,
    as_listing,
    date_in_order,
    differences,
    entry_of,
    folders_above,
    free_bytes,
    in_parallel,
    scan,
)
from .kept import FINAL, KeptFolder, Version, winners
from .watcher import Watcher


class Busy(Exception):
    """The job is writing, so this is no moment for a copy."""


def checksum(file: IO[bytes]) -> int:
    total = 1
    while chunk := file.read(CHUNK):
        total = zlib.crc32(chunk, total)
    return total


def checksums(root: Path) -> dict[str, int]:
    sums = {}
    for name in (name for name, entry in scan(root).items() if entry.kind == FILE):
        with (root / name).open("rb") as file:
            sums[name] = checksum(file)
    return sums


class Copier:
    """`installed` lists the folder as the install left it, and `sums` has a checksum for each file of the code."""

    def __init__(
        self, root: Path, kept: KeptFolder, who: tuple[str, int, int], installed: Listing, sums: dict[str, int]
    ) -> None:
        self.root, self.kept, self.installed, self.sums = root, kept, installed, sums
        self.worker, self.attempt, self.rank = who
        self.frozen = root.with_name("frozen")
        self.secrets = Filter(root, Mask(os.environ))
        self.baseline: Listing = {}  # The folder as the storage has it.
        self._offered: dict[int, Listing] = {}  # Rounds that the coordinator may or may not have committed.
        self._overwritten: set[str] = set()  # Files that the job rewrites in place, which a link does not protect.
        self._saved: set[str] = set()

    def state(self) -> dict[str, Any]:
        """What `save` needs, as JSON."""
        listings = {"installed": self.installed, "baseline": self.baseline, "offered": list(self._offered.values())}
        return {"who": [self.worker, self.attempt, self.rank], "sums": self.sums, **listings}

    @classmethod
    def from_state(cls, root: Path, kept: KeptFolder, state: dict[str, Any]) -> "Copier":
        copier = cls(root, kept, tuple(state["who"]), as_listing(state["installed"]), state["sums"])
        copier.baseline = as_listing(state["baseline"])
        copier._offered = dict(enumerate(map(as_listing, state["offered"]), 1))
        return copier

    def restore(self, wanted: Callable[[], bool]) -> bool:
        """Makes the folder the installed one with the run's kept changes. False if it must be installed afresh."""
        index, local = self.kept.index(), scan(self.root)
        changes = {name: won for name, won in winners(index).items() if not won.gives_way_to(self.sums.get(name))}
        target = self.installed | {name: version.entry for name, version in changes.items()}
        target = _consistent({name: entry for name, entry in target.items() if entry.kind != DELETED})
        # Two ranks' files may have the same size and time.
        lost = {name for name in changes if any(version.worker == self.worker for version in index.get(name, [])[1:])}
        needed = sorted(n for n, entry in target.items() if local.get(n) != entry or (n in lost and entry.kind == FILE))
        if any(target[name].kind == FILE and name not in changes for name in needed):
            return False
        for name in sorted((local.keys() - target.keys()) | (local.keys() & needed), reverse=True):
            shutil.rmtree(self.root / name) if local[name].kind == FOLDER else (self.root / name).unlink()
        for name in needed:
            if target[name].kind == FOLDER:
                (self.root / name).mkdir(exist_ok=True)
            elif target[name].kind == LINK:
                (self.root / name).symlink_to(target[name].target)
        transfer = Transfer(self.root, wanted)

        def fetch(name: str) -> None:
            with suppress(FileNotFoundError):  # The user has deleted it from the storage.
                edit = partial(self.secrets.revealed, name, target[name].size)
                transfer.copy(self.kept.stored(changes[name].worker, name), self.root / name, target[name], edit)

        in_parallel(fetch, [name for name in needed if target[name].kind == FILE])
        date_in_order(self.root, {name: target[name] for name in changes.keys() & target.keys()})
        self.baseline = scan(self.root)
        return True

    def copy(self, number: int, at: float, watcher: Watcher, wanted: Callable[[], bool]) -> None:
        """Offers the folder as it is at that time, which is the same on all workers. The job goes on meanwhile."""
        staging = self.kept.staging(self.attempt, number, self.worker)
        try:
            time.sleep(max(0, at - time.time()))
            listing = self._freeze(at, watcher)
            files = _files(changes := self._changes(listing))
            transfer, total = Transfer(self.kept.root, wanted), sum(entry.size for entry in files.values())
            if files and total > free_bytes(self.kept.root):
                raise OSError(f"the storage has no room for {amount(files)}")

            def upload(name: str) -> None:
                edit = partial(self.secrets.hidden, name, files[name].size)
                transfer.copy(self.frozen / name, staging / name, files[name], edit)
                now = entry_of((self.frozen / name).stat())
                grew = watcher.is_log(name) and now.size >= (staging / name).stat().st_size == files[name].size
                if now != files[name] and not grew:  # A table such as results.csv may be written anew.
                    self._overwritten.add(name)
                    raise Busy

            in_parallel(upload, files, beside_job=True)
            if changes:
                self._offered[number] = changes
                self.kept.offer(self.attempt, number, self.worker, self._versions(changes))
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        finally:
            shutil.rmtree(self.frozen, ignore_errors=True)

    def acknowledge(self, committed: int, current: int) -> None:
        """Takes in which round the coordinator has committed. It will never commit another before the current one."""
        if changes := self._offered.pop(committed, None):
            self.baseline = {n: entry for n, entry in (self.baseline | changes).items() if entry.kind != DELETED}
        for number in [number for number in self._offered if number < current]:
            del self._offered[number]
            shutil.rmtree(self.kept.staging(self.attempt, number, self.worker), ignore_errors=True)

    def save(self, torn: bool, show: Callable[[int, int], None]) -> None:
        """Offers the folder as the job left it. After an error all that fits is there, and it may be called again."""
        changes, staging = self._changes(scan(self.root)), self.kept.staging(self.attempt, FINAL, self.worker)
        for name, entry in _files(scan(staging)).items():  # From before a reboot.
            if entry == changes.get(name):
                self._saved.add(name)
            elif name not in self._saved:
                (staging / name).unlink()
        files = {name: entry for name, entry in _files(changes).items() if name not in self._saved}
        total, shown = sum(entry.size for entry in files.values()), 0.0
        errors: dict[str, OSError] = {}

        def goes_on() -> bool:
            nonlocal shown
            if time.monotonic() - shown > 1:
                shown = time.monotonic()
                show(transfer.copied, total)
            return True

        transfer: Transfer = Transfer(self.kept.root, goes_on)

        def upload(name: str) -> None:
            try:
                edit = partial(self.secrets.hidden, name, files[name].size)
                transfer.copy(self.root / name, staging / name, files[name], edit)
                self._saved.add(name)
            except OSError as error:
                errors[name] = error

        # If not all fits, files that were copied side by side could all fail.
        threads = THREADS if total < free_bytes(self.kept.root) else 1
        in_parallel(upload, sorted(files, key=lambda name: files[name].size), threads)
        for name, error in errors.items():
            left = amount({name: files[name] for name in errors})
            raise OSError(error.errno, f"{left} left, such as {name} ({error.strerror})")
        try:
            self.kept.offer(self.attempt, FINAL, self.worker, self._versions(changes), torn)
        except OSError:
            if changes:
                raise

    def _freeze(self, at: float, watcher: Watcher) -> Listing:
        """Holds on to the changed files, by a link or a local copy, and returns the folder's listing."""
        shutil.rmtree(self.frozen, ignore_errors=True)
        local, restless = Transfer(self.root), set(watcher.restless)
        try:
            early = {name: entry_of((self.root / name).stat()) for name in restless}
            early = {name: entry for name, entry in early.items() if entry != self.baseline.get(name)}
            for name, entry in early.items():  # First, since they may change during a look at a large folder.
                self._hold(name, entry, local)
            if watcher.poll() or any(entry_of((self.root / name).stat()) != early[name] for name in early):
                raise Busy
            listing = watcher.look() | early
            if not watcher.is_quiet(at):
                raise Busy
            files = _files(self._changes(listing))
            for name in files.keys() - early:
                self._hold(name, files[name], local if name in self._overwritten else None)
        except FileNotFoundError:
            raise Busy from None
        if files and (
            watcher.poll() - early.keys()
            or not all(name in early or watcher.is_log(name) for name in differences(listing, scan(self.root)))
        ):
            raise Busy
        return listing

    def _hold(self, name: str, entry: Entry, local: Transfer | None) -> None:
        source, target = self.root / name, self.frozen / name
        if local and 2 * entry.size < free_bytes(self.root):
            local.copy(source, target, entry)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            os.link(source, target)

    def _changes(self, listing: Listing) -> Listing:
        in_doubt = {name: listing.get(name, Entry(DELETED)) for names in self._offered.values() for name in names}
        changes = differences(self.baseline, listing) | in_doubt
        allowed = self.secrets.allowed(_files(changes))
        return {name: entry for name, entry in changes.items() if entry.kind != FILE or name in allowed}

    def _versions(self, changes: Listing) -> dict[str, Version]:
        over = {name: self.sums.get(name, 0) for name in changes.keys() & self.installed.keys()}
        return {name: Version(self.worker, self.attempt, self.rank, e, over.get(name)) for name, e in changes.items()}


def _files(listing: Listing) -> Listing:
    return {name: entry for name, entry in listing.items() if entry.kind == FILE}


def _consistent(listing: Listing) -> Listing:
    """Gives each path its folders, and drops one whose folder is a file or a link of another worker."""
    whole: Listing = {}
    for name, entry in listing.items():
        above = folders_above(name)
        if all(listing[folder].kind == FOLDER for folder in above if folder in listing):
            whole |= {**dict.fromkeys(above, Entry(FOLDER)), name: entry}
    return whole
