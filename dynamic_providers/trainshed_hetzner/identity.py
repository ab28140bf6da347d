"""Who a resource is, and whose an object is. The engine tells a provider neither, so properties and labels do."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict

from .values import OUR_PREFIX

IDENTITY_KEY = "trainshed"
STATE_KEY = "trainshed_state"  # an input: the mark that tells this state from others with the same names
FORMAT_VERSION = 1

OWNER = OUR_PREFIX + "owner"  # a hash of the scope, project, stack, type and resource name, which a rename keeps
STACK = OUR_PREFIX + "stack"  # the project's and stack's present names, and a hash
MOVED_TO = OUR_PREFIX + "moved-to"  # after a rename, the owner that the present names would give
STATE = OUR_PREFIX + "state"  # see `stamp`
RETAINED = OUR_PREFIX + "retained"  # the resource has retain_on_delete
PERHAPS_RETAINED = OUR_PREFIX + "perhaps-retained"  # it may inherit that option from a parent
RANK = OUR_PREFIX + "rank"  # a member's place in its pool
INSTANCE = OUR_PREFIX + "instance"  # a random value that tells a pool from another with the same former name
CLAIM = OUR_PREFIX + "claim-"  # on a network or server: the owner of a subnet, route or attachment
CREATING = OUR_PREFIX + "creating"  # NEW or ADOPTED, until a create's last request. In a pool, rank 0 has it for all.
NEW, ADOPTED = "new", "adopted"


def digest(*parts: str, length: int) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:length]


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "x"


def stack_label(project: str, stack: str, scope: str = "") -> str:
    return f"{slug(f'{project}-{stack}')}-{digest(scope, project, stack, length=10)}"


def stack_hash(label: str) -> str:
    return label.rpartition("-")[2]


def stamp(mark: str, name: str, token_hash: str, present: str | None = None) -> str:
    """The label of the state that made an object. Names are unique, so the name's hash shows a copy of the labels."""
    later = f".{present}" if present and present != mark else ""
    return f"{mark}.{digest(name, length=8)}.{token_part(token_hash)}{later}"


def parts(label: str, count: int) -> list[str | None]:
    """The parts between a label's dots. Those that an earlier release did not write are None."""
    return [part or None for part in [*label.split("."), *[""] * count][:count]]


def mark_of(provider_id: str) -> str:
    """A state's mark. The engine draws a provider's id at random and stores it, so no other state has the same."""
    return digest(provider_id, length=12)


def short(owner: str) -> str:
    """Enough of an owner to tell it from the others of one program."""
    return owner[:10]


def token_part(token_hash: str) -> str:
    return token_hash[:8]


class Identity(BaseModel):
    """The property `trainshed`, which the program adds to each resource's inputs."""

    model_config = ConfigDict(frozen=True)

    version: int = FORMAT_VERSION
    kind: str
    resource: str
    owner: str
    stack: str
    default_name: str
    moved_to: str = ""  # after a rename, the owner that the present names would give
    provider: str = ""  # its parents' types and its name
    lookup: bool = False  # made by `get`
    retained: bool = False
    timeouts: dict[str, float] = {}
    ignored: list[str] = []  # arguments under `ignore_changes`
    secrets: list[str] = []  # arguments that hold a secret
    wired: dict[str, list[str]] = {}  # for each argument, the owners of the resources that it comes from
    parent_retains: Literal["yes", "perhaps"] | None = None  # see retention.py. "yes" counts in `retained`.
    protected: bool | None = None  # Pulumi's `protect`
    resizable: bool | None = None  # a component lets its pool shrink in spite of `protect`
    keeps_former: bool | None = None  # a `get` that keeps the object which a resource of its name managed until now
    needed: bool | None = None  # an attachment without which a component's server must not run
    moves: bool | None = None  # it replaces a lost object, or one in another location or range
    chosen: list[str] | None = None  # the arguments with `clears` that the program sets. None before 0.3.0.
    kept: list[str] | None = None  # those that it never wrote
    refreshed: list[str] | None = None  # arguments whose stored value may be drift that a refresh by 0.1.0 recorded

    @classmethod
    def derive(cls, project: str, stack: str, scope: str, types: str, resource: str, **options: Any) -> Self:
        """`types` is the URN's chain of parent types, which ends in the resource's own."""
        owner = digest(scope, project, stack, types, resource, length=24)
        return cls(
            kind=types.rpartition(":")[2],
            resource=resource,
            owner=owner,
            stack=stack_label(project, stack, scope),
            default_name=f"{slug(resource)}-{owner[:7]}",
            **options,
        )

    @property
    def current(self) -> str:
        """The owner that the resource's present names give."""
        return self.moved_to or self.owner

    @property
    def perhaps_retained(self) -> bool:
        return self.parent_retains == "perhaps" and not self.retained

    @property
    def key(self) -> str:
        """A hash of the type and the name alone, which a renamed stack keeps."""
        return digest(self.kind, self.resource, length=10)

    def succeeding(self, earlier: Self) -> Self:
        """Keeps the earlier owner, since an alias or a renamed stack changes the URN but not the object."""
        kept = {"owner": earlier.owner, "default_name": earlier.default_name}
        return self.model_copy(update=kept | {"moved_to": "" if earlier.owner == self.current else self.current})

    def labels(self) -> dict[str, str]:
        labels = {OWNER: self.owner, STACK: self.stack} | ({RETAINED: "true"} if self.retained else {})
        labels |= {PERHAPS_RETAINED: "true"} if self.perhaps_retained else {}
        return labels | ({MOVED_TO: self.moved_to} if self.moved_to else {})


class Labelled(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def labels(self) -> dict[str, str]: ...


@dataclass(frozen=True)
class Ownership:
    """The facts about an object that decide whether a resource may use it or destroy it."""

    id: str
    owner: str | None = None  # None if the labels are gone
    moved_to: str | None = None
    stack: str | None = None  # the stack label's hash
    retained: bool = False
    perhaps_retained: bool = False
    may_be_retained: bool = False  # a volume or snapshot that is perhaps retained, which another state may use
    adopting: bool = False  # its adoption never finished
    unfinished: bool = False  # it was made in a create that never finished
    mark: str | None = None  # of the state that made it or took it over. None before 0.3.0.
    present: str | None = None  # that state's mark now, if the resource has moved to another provider since
    token: str | None = None  # a hash of the token that did so
    instance: str | None = None  # of a pool's member
    copied: bool = False  # its labels were written for an object of another name

    @classmethod
    def of(cls, live: Labelled) -> Self:
        labels, creating = live.labels, live.labels.get(CREATING)
        mark, name_hash, token, present = parts(labels.get(STATE, ""), 4)
        return cls(
            live.id,
            labels.get(OWNER),
            labels.get(MOVED_TO),
            stack_hash(labels.get(STACK, "")) or None,
            retained=RETAINED in labels,
            perhaps_retained=PERHAPS_RETAINED in labels,
            adopting=creating == ADOPTED,
            unfinished=creating == NEW,
            mark=mark,
            present=present,
            token=token,
            instance=labels.get(INSTANCE),
            copied=name_hash not in (None, digest(live.name, length=8)),
        )

    def has_mark(self, mark: str) -> bool:
        return mark in (self.mark, self.present)
