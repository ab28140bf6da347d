"""Records the size and time of each file that `fetch` writes, by which the next fetch knows the user's own files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trainshed.output import write_atomically
from trainshed_clusters.node.agent import wire

JOURNAL = ".trainshed-fetched"
Stamps = dict[str, list[int]]


def of(path: Path) -> list[int] | None:
    return wire.stamp(path) if path.is_file() else None


def unedited(target: Path, stored: Stamps) -> Stamps:
    """The files in the folder that are still as a fetch wrote them."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        written = [json.loads(line) for line in (target / JOURNAL).read_bytes().split(b"\n")[:-1]]
        return {name: here for name, stamp in written if (here := of(target / name)) and _is_same(here, stamp)}
    # Releases up to 0.2.0 kept no journal. They gave a file the storage's time, so a later one is an edit.
    return {name: here for name, stamp in stored.items() if (here := of(target / name)) and here[1] <= stamp[1]}


@contextmanager
def recording(target: Path, known: Stamps) -> Iterator[wire.Announce]:
    """Adds each stamp before its file is written, so that the journal is also right after a kill."""
    target.mkdir(parents=True, exist_ok=True)
    write_atomically(target / JOURNAL, "".join(json.dumps(item) + "\n" for item in known.items()))
    with (target / JOURNAL).open("a", encoding="utf-8") as journal:
        yield lambda *item: print(json.dumps(item), file=journal, flush=True)


def _is_same(here: list[int], written: list[int]) -> bool:
    """Allows for tar, zip and FAT, which round a time to 10 ms or up to 2 s."""
    rounding = 0 if here[1] % 10_000 else 2_000_000
    return here[0] == written[0] and abs(here[1] - written[1]) <= rounding
