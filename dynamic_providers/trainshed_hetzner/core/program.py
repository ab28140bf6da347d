"""What this run has shown of the program's resources. The engine tells a provider of one resource at a time."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pulumi.runtime.rpc import UNKNOWN

from ..cloud.sdk import Harm
from ..fields import Fields, leaves
from ..identity import STATE_KEY, Identity, Ownership, short, stack_hash
from .replacements import Replacements

F = TypeVar("F", bound=Fields)


@dataclass
class _Resource:
    planned: Fields | None = None  # checked arguments
    recorded: Fields | None = None  # the state, which a replacement's second check is not given
    compared: bool = False  # it has had a diff
    state_id: str | None = None  # the id that the diff saw, or None if the object was gone or not ours
    named: frozenset[Harm] | None = None  # what the plan has named, once it has been worked out
    words: Mapping[str, str] = field(default_factory=dict)  # a component's own terms
    continued: str | None = None  # the id of an existing object that the create will go on with
    unheard: Collection[str] = ()  # primary IPs that another provider may not know to be wanted
    moved: bool = False  # replaced under another provider, or made again after a source that was
    letting_go: bool = False  # a `get` takes its place, and its object must stay
    deleted: bool = False

    @property
    def lost(self) -> bool:
        return self.compared and self.state_id is None


class Program:
    """Only `Lifecycle` calls the `note_` methods.

    Many threads call at once, but never two for one resource. So each write is one step, and readers iterate a `copy`,
    which is atomic where `list(it.items())` is not.
    """

    def __init__(self) -> None:
        self._resources: dict[str, _Resource] = {}  # by `Identity.current`
        self._renamed: dict[tuple[str, str], str] = {}  # the present key, by the state's owner and `current`
        self._declared: set[str] = set()  # the shortened owners of all resources, checked or not
        self._named: set[Harm] = set()  # by any resource
        self._certain: dict[str, set[Harm]] = {}  # those of them that are certain, by collection
        self._at_risk: set[Harm] = set()  # what `up --replace` would delete, which no line names
        self._addresses: set[str] = set()  # the ids of primary IPs that the program names
        self._read: set[tuple[str, str]] = set()  # objects that a `get` reads, by collection and id
        self._tokens: set[str] = set()  # the hashes of earlier tokens that belong to this project
        self._labels: set[str] = set()  # the stack's, in the program and in the state, which may predate a rename
        self.replacements = Replacements()
        self.stack: str | None = None  # the stack's present label
        self.is_preview = False  # known from the first check of a server
        self.has_other_providers = False
        self.private_ips: frozenset[str] = frozenset()  # those that the program names, in any network

    def _of(self, spec: Fields) -> _Resource:
        return self._at(spec.identity.current)

    def _at(self, key: str) -> _Resource:
        """A resource that the run has not shown yet gets an empty record."""
        return self._resources.get(key) or self._resources.setdefault(key, _Resource())

    def _planned(self) -> dict[str, Fields]:
        return {key: it.planned for key, it in self._resources.copy().items() if it.planned}

    def note_program(self, spec: Fields, words: Mapping[str, str], declared: Mapping[str, str]) -> None:
        """`declared` is from `Declared.tell`."""
        resource = self._of(spec)
        resource.unheard, resource.words = declared.get("unheard", "").split(), words
        self.stack = spec.identity.stack
        self.is_preview |= "preview" in declared
        self.has_other_providers |= "others" in declared
        self._declared.update(declared.get("owners", "").split())
        self.private_ips |= frozenset(declared.get("private_ips", "").split())  # checks take turns
        self._addresses.update(declared.get("primary_ips", "").split())
        self._addresses.update(str(spec.values[name]) for name in spec.address_arguments)

    def note_stateless(self, identity: Identity) -> None:
        """Copies a dependant's notes to its new owner. After a stack rename, its diff still had the old one."""
        if len(self._labels) < 2 or self._at(identity.owner).recorded:
            return
        earlier = [
            (key, it, it.recorded.identity)
            for key, it in self._resources.copy().items()
            if it.recorded and it.recorded.identity.key == identity.key
        ]
        match [(key, it, then) for key, it, then in earlier if (then.owner, then.current) not in self._renamed]:
            case [(key, resource, then)] if then.stack != identity.stack:
                self._renamed[then.owner, then.current] = identity.owner
                self._resources[identity.owner] = replace(resource)
                for replacement in self.replacements.of_resource(key):
                    self.replacements.note(identity, replacement.object_id)

    def note_call(self, spec: Fields, previous: Fields | None) -> None:
        self._labels.update([it.identity.stack for it in (spec, previous) if it])

    def has_label(self, label: str | None) -> bool:
        return label in self._labels

    def note_checked(self, spec: Fields, previous: Fields | None) -> None:
        resource = self._of(spec)
        if previous:
            resource.recorded = previous
            self._renamed[previous.identity.owner, previous.identity.current] = spec.identity.current
        elif self.changes_provider(spec) or self.follows_a_provider_move(spec):
            resource.moved = True
        resource.planned = spec

    def note_state(self, spec: Fields, previous: Fields, object_id: str | None) -> None:
        resource = self._of(spec)
        resource.recorded, resource.state_id, resource.compared = previous, object_id, True

    def note_named(self, spec: Fields, harms: Mapping[Harm, bool]) -> None:
        """`harms` says of each whether it is certain."""
        self._named.update(harms)
        for harm in filter(harms.get, harms):
            self._certain.setdefault(harm.collection, set()).add(harm)
        self._of(spec).named = self.named(spec).union(harms)

    def note_read(self, collection: str, object_id: str) -> None:
        self._read.add((collection, object_id))

    def note_at_risk(self, harms: Iterable[Harm]) -> None:
        self._at_risk.update(list(harms))

    def note_continued(self, spec: Fields, object_id: str) -> None:
        self._of(spec).continued = object_id

    def note_letting_go(self, spec: Fields) -> None:
        self._of(spec).letting_go = True

    def note_tokens(self, hashes: list[str]) -> None:
        """An empty text stands for the unrecorded token of an earlier release."""
        self._tokens.update(hashes or [""])

    def note_deleted(self, spec: Fields) -> None:
        self._of(spec).deleted = True

    def under_present_name(self, state: Fields) -> Fields:
        """A delete is given the state's identity, but what this run knows of a renamed resource has the new one."""
        then = state.identity
        current = self._renamed.get((then.owner, then.current), then.current)
        return state.with_values({}, then.model_copy(update={"moved_to": "" if current == then.owner else current}))

    def planned(self, owner: str) -> Fields | None:
        return self._at(owner).planned

    def recorded(self, spec: Fields) -> Fields | None:
        return self._of(spec).recorded

    def was_compared(self, spec: Fields) -> bool:
        return self._of(spec).compared

    def state_id(self, spec: Fields) -> str | None:
        return self._of(spec).state_id

    def named(self, spec: Fields) -> frozenset[Harm]:
        return self._of(spec).named or frozenset()

    def words(self, spec: Fields) -> Mapping[str, str]:
        return self._of(spec).words

    def continued(self, spec: Fields, name: str) -> str | None:
        """The id that an unknown argument will have, if its source adopts an object or finds one."""
        owners = spec.identity.wired.get(name, [])
        return self._at(owners[0]).continued if len(owners) == 1 else None

    def goes_on_with(self, object_id: str) -> bool:
        return any(it.continued == object_id for it in self._resources.copy().values())

    def lets_go(self, spec: Fields) -> bool:
        return self._of(spec).letting_go

    def has_deleted(self, spec: Fields) -> bool:
        return self._of(spec).deleted

    def changes_provider(self, spec: Fields) -> bool:
        """If so, the engine asks the former provider about the dependants, and this one hears nothing of them."""
        if (recorded := self.recorded(spec)) is None:
            return False
        if mark := recorded.values.get(STATE_KEY):  # an alias keeps it. Before 0.3.0 there was only the name.
            return bool(mark != spec.values.get(STATE_KEY))
        return recorded.identity.provider not in ("", spec.identity.provider)

    def follows_a_provider_move(self, spec: Fields) -> bool:
        return any(self._at(owner).moved for owner in leaves(spec.identity.wired))

    def has_lost(self, spec: Fields) -> bool:
        return self._of(spec).lost

    def earlier_identity(self, identity: Identity) -> Identity | None:
        """The state's identity for a resource that was renamed, or whose diff found no object."""
        resource = self._at(identity.owner)
        then = resource.recorded and resource.recorded.identity
        return then if then and (resource.lost or then.owner != identity.owner) else None

    def has_new_source(self, spec: Fields, name: str) -> bool:
        """Whether an unknown id is that of an object which this run is sure to make."""
        source = self.source(spec, name, Fields) if spec.values[name] == UNKNOWN else None
        if not (source and "labels" in source.values and source.collection == spec.declared_arguments[name].refers_to):
            return False
        exists = source.values.get("adopt_id") or self.continued(spec, name)
        return not exists and (self.recorded(source) is None or self.surely_replaces(source))

    def surely_replaces(self, spec: Fields) -> bool:
        replacements = self.replacements.of_resource(spec.identity.current)
        return self.recorded(spec) is not None and any(it.certain for it in replacements)

    def surely_replaces_any(self, ids: Iterable[str]) -> bool:
        return any(it.certain for it in self.replacements.of_ids(ids))

    def names_address(self, address_id: str) -> bool:
        return address_id in self._addresses

    def will_delete(self, collection: str, object_id: str) -> bool:
        """Whether the plan names the deletion, or `up --replace` would carry it out."""
        return Harm("delete", collection, object_id) in self._at_risk or self.names_deletion(collection, object_id)

    def names_deletion(self, collection: str, object_id: str) -> bool:
        return Harm("delete", collection, object_id) in self._named

    def is_certain(self, harm: Harm) -> bool:
        return harm in self._certain.get(harm.collection, ())

    def certain_deletions(self, collections: Collection[str]) -> set[Harm]:
        return {it for name in collections for it in self._certain.get(name, set()).copy() if it.what == "delete"}

    def uses(self, collection: str, object_id: str) -> bool:
        """Whether the program reads the object with `get`, or an argument links to it."""
        planned = self._planned().values()
        links = [
            it.values[name]
            for it in planned
            for name, argument in it.declared_arguments.items()
            if collection == argument.refers_to and name not in it.identity.ignored
        ]
        return (collection, object_id) in self._read or object_id in leaves(links)

    def is_unheard(self, spec: Fields, address_id: str) -> bool:
        return address_id in self._of(spec).unheard

    def adopts(self, kind: str, object_id: str) -> bool:
        planned = self._planned().values()
        return any((it.identity.kind, it.values.get("adopt_id")) == (kind, object_id) for it in planned)

    def known_tokens(self) -> list[str]:
        return sorted(self._tokens.copy())

    def sources(self, spec: Fields, name: str, of: type[F]) -> list[F]:
        """The checked arguments of the resources that an argument comes from, which a preview has not made yet."""
        planned = map(self.planned, spec.identity.wired.get(name, []))
        return [it for it in planned if isinstance(it, of)]

    def source(self, spec: Fields, name: str, of: type[F]) -> F | None:
        """The one resource that an id comes from. None if the program picks it from among several."""
        found = self.sources(spec, name, of)
        return found[0] if len(found) == 1 else None

    def others(self, spec: Fields, of: type[F]) -> list[F]:
        """The other resources that this run has checked. A replacement is checked twice, so it leaves itself out."""
        return [it for key, it in self._planned().items() if key != spec.identity.current and isinstance(it, of)]

    def siblings(self, spec: Fields, name: str, of: type[F]) -> list[F]:
        """The other checked resources whose argument of that name has the same value, or the same source."""
        source, value = spec.identity.wired.get(name, []), spec.values[name]
        return [
            it
            for it in self.others(spec, of)
            if (len(source) == 1 and it.identity.wired.get(name) == source) or it.values[name] == value != UNKNOWN
        ]

    def has_checked(self, found: Ownership) -> bool:
        """Whether the object's resource is in the program, and so may free its name or range in this run."""
        return self._checked(found) is not None

    def compared(self, found: Ownership) -> Fields | None:
        """The arguments of the object's resource, once its diff has named what it will destroy."""
        spec = self._checked(found)
        return spec if spec and self._of(spec).named is not None else None

    def declares(self, found: Ownership) -> bool:
        """Whether the object's resource is in the program, although this run may not have come to it yet."""
        owners = filter(None, (found.owner, found.moved_to))
        return not self._declared.isdisjoint(map(short, owners)) or self.has_checked(found)

    def declares_key(self, key: str) -> bool:
        return key in self._declared

    def cannot_identify(self, found: Ownership) -> bool:
        """Whether the labels cannot identify the object's resource: they are gone, or predate a stack rename."""
        return found.owner is None or found.stack in {stack_hash(it) for it in self._labels.copy() - {self.stack}}

    def _checked(self, found: Ownership) -> Fields | None:
        for key, spec in self._planned().items():
            owners = {key, *(it.identity.owner for it in (spec, self._at(key).recorded) if it)}
            if found.owner in owners or found.moved_to in owners:
                return spec
        return None
