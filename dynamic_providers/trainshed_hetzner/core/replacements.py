"""The objects that this run replaces, and what ties one replacement to another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from ..cloud.payloads import Named
from ..identity import Identity


@dataclass(frozen=True)
class Replacement:
    kind: str
    object_id: str
    resource: str  # `Identity.current`
    certain: bool = True
    deletes: bool = True  # not if the object is gone, another resource's, or was only found
    given_away: bool = False  # another resource has adopted it
    obstacle: str | None = None  # why deleting it would fail
    users: Sequence[Named] = ()  # the servers that must go first
    sources: tuple[str, ...] = ()  # the ids of the objects whose replacement deletes this one first


class Facts(TypedDict, total=False):
    certain: bool
    deletes: bool
    given_away: bool
    obstacle: str | None
    users: Sequence[Named]
    sources: tuple[str, ...]


class Replacements:
    """Safe for many threads, in the way that `Program` is."""

    def __init__(self) -> None:
        self._all: dict[tuple[str, str], Replacement] = {}

    def note(self, identity: Identity, object_id: str, **facts: Unpack[Facts]) -> None:
        """Adds to what is known of the object's replacement."""
        earlier = self.get(identity.kind, object_id) or Replacement(identity.kind, object_id, identity.current)
        self._all[identity.kind, object_id] = replace(earlier, resource=identity.current, **facts)

    def get(self, kind: str, object_id: str) -> Replacement | None:
        return self._all.get((kind, object_id))

    def deletes(self, kind: str, object_id: str) -> bool:
        found = self.get(kind, object_id)
        return found is not None and found.deletes

    def of_ids(self, ids: Iterable[str]) -> list[Replacement]:
        wanted = set(ids)
        return [it for it in self._all.copy().values() if it.object_id in wanted]

    def of_resource(self, resource: str) -> list[Replacement]:
        return [it for it in self._all.copy().values() if it.resource == resource]

    def held_by(self, server_ids: Iterable[str]) -> list[Replacement]:
        wanted = set(server_ids)
        return [it for it in self._all.copy().values() if any(user.id in wanted for user in it.users)]

    def causes(self, resource: str) -> list[Replacement]:
        """The replacements that delete this resource's object as a dependant, however indirectly."""
        found: list[Replacement] = []
        latest = self.of_resource(resource)
        while latest := [it for it in self.of_ids(id for it in latest for id in it.sources) if it not in found]:
            found += latest
        return found
