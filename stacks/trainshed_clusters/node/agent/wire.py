"""How messages and files travel, over SSH and over sockets: lines of JSON, and files' bytes."""

import errno
import json
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from .protocol import encode

PARTIAL = ".trainshed-partial"
FAULT = "trainshed-fault: "  # Marks the far end's last words among those of ssh or gcloud.
Progress = Callable[[int], None]
Announce = Callable[[str, list[int]], None]  # Gets a file's name and stamp, before it is written.


def send(stream: IO[bytes], message: object) -> None:
    stream.write(json.dumps(encode(message)).encode() + b"\n")
    stream.flush()


def receive(stream: IO[bytes], limit: int = -1) -> Any:
    line = stream.readline(limit)
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line)


def exchange(connection: socket.socket, message: object) -> Any:
    with connection.makefile("wb") as writer, connection.makefile("rb") as reader:
        send(writer, message)
        return receive(reader)


def inside(root: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"{name!r} is outside {root}")
    return root / name


def listing(root: Path, folders: bool = False) -> dict[str, list[int]]:
    """Each file's size and time, by which a transfer leaves out what the other side has.

    Links are followed, except round in a circle. With `folders`, an empty folder is listed too, as `name/`.
    """
    found: dict[str, list[int]] = {}

    def add(prefix: str, trail: tuple[str, ...]) -> None:
        before = len(found)
        for entry in sorted(os.scandir(trail[-1]), key=lambda entry: entry.name):
            if entry.name.startswith(PARTIAL):
                continue
            real = os.path.realpath(entry) if entry.is_symlink() else entry.path
            with suppress(FileNotFoundError):  # A running job may delete it at any time.
                if entry.is_symlink() and (real in trail or not Path(real).exists()):
                    continue
                if entry.is_file():
                    found[prefix + entry.name] = stamp(entry)
                elif entry.is_dir():
                    add(f"{prefix}{entry.name}/", (*trail, real))
        if folders and prefix and len(found) == before:
            found[prefix] = [0, 0]

    if root.is_dir():
        add("", (os.path.realpath(root),))
    return found


def stamp(path: Path | os.DirEntry[str]) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns // 1000]


def delete(root: Path, names: Iterable[str]) -> None:
    """Deletes files, and the folders that this empties. Of a name below a link, only the link goes."""
    above = set[Path]()
    for name in names:
        path = inside(root, name)
        trail = [root / part for part in reversed((Path(name), *Path(name).parents))][1:]
        path = next(filter(Path.is_symlink, trail), path)
        if path.is_symlink() or path.is_file():
            path.unlink()
        above.update(trail)
    for folder in sorted(above, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def was_replaced(error: OSError) -> bool:
    """A bucket keeps no old version for a reader that has the file open."""
    return error.errno in (errno.ESTALE, errno.ENOENT)


def send_files(stream: IO[bytes], root: Path, names: Iterable[str], progress: Progress = lambda _: None) -> None:
    for name in names:
        if name.endswith("/"):
            send(stream, [name, 0, 0])
            continue
        try:
            file = inside(root, name).open("rb")
        except FileNotFoundError:  # A running job may delete a checkpoint at any time.
            continue
        with file:
            stat = os.fstat(file.fileno())
            send(stream, [name, stat.st_size, stat.st_mtime_ns])
            try:
                _copy(file, stream, stat.st_size, progress)
            except (EOFError, OSError) as error:
                if isinstance(error, EOFError) or was_replaced(error):
                    raise ValueError(f"{name} changed while it was being sent. Try again.") from None
                raise
    send(stream, None)


def receive_files(
    stream: IO[bytes], root: Path, progress: Progress = lambda _: None, announce: Announce = lambda *_: None
) -> None:
    while header := receive(stream):
        name, size, modified = header
        if name.endswith("/"):
            inside(root, name).mkdir(parents=True, exist_ok=True)
            continue
        announce(name, [size, modified // 1000])
        with whole_file(inside(root, name), modified) as file:
            _copy(stream, file, size, progress)


@contextmanager
def whole_file(path: Path, modified: int) -> Iterator[IO[bytes]]:
    """Opens a file for writing that takes its name, and that time, only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL + str(os.getpid()))
    try:
        with partial.open("wb") as file:
            yield file
        os.utime(partial, ns=(modified, modified))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy(source: IO[bytes], target: IO[bytes], size: int, progress: Progress) -> None:
    while size:
        chunk = source.read(min(size, 1 << 18))
        if not chunk:
            raise EOFError
        target.write(chunk)
        size -= len(chunk)
        progress(len(chunk))
