"""Subnets, routes and attachments. They have no labels, so a label on the parent, the claim, names their owner."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar, cast

from pulumi.runtime.rpc import UNKNOWN

from ..cloud.api import actions_in
from ..cloud.payloads import Named
from ..cloud.sdk import SDK, Request
from ..errors import HetznerError, NotKnownYet
from ..fields import Arg, Change, Fields, Schema, arg
from ..identity import CLAIM, NEW, Identity, Ownership, parts, stack_hash
from ..values import Text
from .checks import taken
from .effects import Effect
from .handler import HANDLERS, OUT_OF_STEP, Handler
from .operation import Operation, Preview
from .ownership import HOLDER, Standing


class ChildSchema(Schema):
    adopt_id: Arg[Text | None] = arg("Take over the existing one with this id.", Change.RECORD, default=None)


class ChildFields(ChildSchema, Fields):
    pass


F = TypeVar("F", bound=ChildFields)
Parent = TypeVar("Parent", bound=Named)
_STATE = ".state"  # ends the key of a second label, `<owner>.<mark>[.retained|.perhaps][.<present mark>]`
_RETAINED, _PERHAPS = "retained", "perhaps"


def claim_label(noun: str, key: str) -> str:
    return f"{CLAIM}{noun}-{key.replace('/', '-')}"


def _claim(identity: Identity) -> str:
    """A claim is `<owner>.<moved to>.<stack's hash>`, or `<owner>.new` during a create. 0.1.0 wrote `<owner>`."""
    return f"{identity.owner}.{identity.moved_to}.{stack_hash(identity.stack)}"


@dataclass(frozen=True)
class Child(Generic[Parent]):
    """Its id is `<parent's id>-<key>`."""

    parent: Parent
    noun: str
    key: str

    @property
    def label(self) -> str:
        return claim_label(self.noun, self.key)

    @property
    def claim(self) -> str:
        return self.parent.labels.get(self.label, "")

    @property
    def ownership(self) -> Ownership:
        owner, second, stack = parts(self.claim, 3)
        marked, mark, *more = parts(self.parent.labels.get(self.label + _STATE, ""), 4)
        mark_applies = marked == owner and second != NEW
        return Ownership(
            f"{self.parent.id}-{self.key}",
            owner,
            stack and second,
            stack,
            retained=mark_applies and _RETAINED in more,
            perhaps_retained=mark_applies and _PERHAPS in more,
            unfinished=second == NEW,
            mark=mark if mark_applies else None,
            present=next((it for it in more if it not in (_RETAINED, _PERHAPS)), None) if mark_applies else None,
        )


def _id_in(op: Operation[Any], argument: str) -> str:
    """The argument's value. For one that is unknown, the id of the object that its source adopts or finds, if any."""
    is_new = not op.recorded or op.program.has_lost(op.spec)
    known_ahead = op.spec.values[argument] == UNKNOWN and is_new and op.program.continued(op.spec, argument)
    return str(known_ahead or op.spec.values[argument])


def parent_of(op: Operation[Any]) -> Any:
    """The parent that the arguments name, which must exist."""
    handler = cast("type[ChildHandler[Any, Any]]", HANDLERS[op.identity.kind])
    if (parent_id := _id_in(op, handler.parent_argument)) == UNKNOWN:
        raise NotKnownYet
    if parent := op.api.one(handler.payload, handler.collection, parent_id):
        return parent
    raise HetznerError(f"{handler.parent_argument} {parent_id} does not exist in this project. Check the id.")


def may_go_in_this_run(preview: Preview[Any, Any], child: Child[Any]) -> bool:
    """Whether this run may remove the child, because its claim or the state ties it to a resource of this program."""
    found, recorded, handler = child.ownership, preview.recorded, preview.handler
    own = (
        recorded
        and not preview.program.has_lost(preview.spec)
        and (child.noun, child.key) == (handler.noun, recorded.values[handler.key_argument])
    )
    is_leftover = preview.found and preview.found.id == found.id
    if own and recorded and recorded.identity.retained:  # it goes only with its parent
        return bool(is_leftover) or any(it.deletes for it in preview.program.replacements.of_ids([child.parent.id]))
    is_replaced = preview.program.replacements.deletes(preview.identity.kind, found.id)
    return bool(own or is_leftover or is_replaced or preview.program.has_checked(found))


def key_is_free(preview: Preview[Any, Any]) -> None:
    handler = preview.handler
    if preview.creating:
        child = Child(parent_of(preview), handler.noun, _id_in(preview, handler.key_argument))
        if child.key in handler.children(child.parent) and not may_go_in_this_run(preview, child):
            raise handler.taken(child)


class ChildHandler(Handler[F, Child[Parent]]):
    noun: ClassVar[str]
    model: ClassVar[type[Any]]
    payload: ClassVar[type[Named]]
    parent_argument: ClassVar[str]
    key_argument: ClassVar[str]
    note_suffixes: ClassVar[tuple[str, ...]] = ()  # those that `notes` may return

    @abstractmethod
    def children(self, parent: Parent) -> dict[str, dict[str, Any]]:
        """The parent's children by key, each with its other arguments."""

    @abstractmethod
    def add(self, parent: Parent) -> None: ...

    @abstractmethod
    def removal(self, child: Child[Parent]) -> Request:
        """Prepares the child's removal, and returns the request that removes it."""

    def notes(self, parent: Named) -> dict[str, str]:
        """Further labels beside the claim, by the suffix of their keys."""
        return {}

    def fetch(self, object_id: str) -> Child[Parent] | None:
        parent_id, _, key = object_id.partition("-")
        if not parent_id.isdecimal() or not key:
            raise HetznerError(f"{object_id!r} is not an id. Write <{self.parent_argument}>-<{self.key_argument}>.")
        # A child that a killed run is still removing would look as if it stayed, even in the shared listing.
        if self.op.verb in ("plan", "read") and not self.op.identity.lookup:
            self.await_quick_actions()
        parent = cast(Parent | None, self.api.one(self.payload, self.collection, parent_id))
        return Child(parent, self.noun, key) if parent and key in self.children(parent) else None

    def find(self) -> Child[Parent] | None:
        op = self.op
        former_parent = op.recorded.values[self.parent_argument] if op.recorded else UNKNOWN
        former = self._find_in(former_parent) if op.checks_a_provider_move else None
        return former or self._find_in(_id_in(op, self.parent_argument))

    def _find_in(self, parent_id: str) -> Child[Parent] | None:
        owners = {self.op.identity.owner, self.op.identity.current}
        parent = cast(Parent | None, parent_id != UNKNOWN and self.api.one(self.payload, self.collection, parent_id))
        found = [Child(parent, self.noun, key) for key in self.children(parent)] if parent else []
        return next((it for it in found if owners & {it.ownership.owner, it.ownership.moved_to}), None)

    def ownership(self, live: Child[Parent]) -> Ownership:
        found = live.ownership
        # An earlier release wrote no mark and did not record retain_on_delete, so the option stands in.
        return replace(found, retained=self.op.identity.retained) if found.mark is None else found

    def losses(self, live: Child[Parent] | None) -> list[Effect]:
        return [Effect("delete", f"{self.noun}s", live.ownership.id, live.key)] if live else []

    def observe(self, live: Child[Parent], spec: F) -> dict[str, Any]:
        shown = self.children(live.parent)[live.key]
        return {self.parent_argument: live.parent.id, self.key_argument: live.key} | shown

    def repairs(self, live: Child[Parent], spec: F) -> list[str]:
        is_marked = not self.op.takes_over or self.ownership(live).mark == self.op.holder
        if live.ownership.mark and self.standing(live) is Standing.OURS:
            is_marked &= live.ownership.retained == spec.identity.retained
            is_marked &= live.ownership.perhaps_retained == spec.identity.perhaps_retained
            is_marked &= not self.op.state_mark or live.ownership.has_mark(self.op.state_mark)
        return [] if is_marked and live.claim in (_claim(spec.identity), spec.identity.current) else [OUT_OF_STEP]

    def settle(self, live: Child[Parent]) -> bool:
        return self.api.settle(self.collection, [live.parent.id])

    @property
    def locks(self) -> list[tuple[str, str]]:
        return [(self.collection, self.spec.values[self.parent_argument])]

    def create(self) -> str:
        child = Child(parent_of(self.op), self.noun, self.spec.values[self.key_argument])
        if child.claim and self.settle(child):  # an interrupted create may still be adding it
            child = replace(child, parent=parent_of(self.op))
        if child.key not in self.children(child.parent):
            _write_claim(self, child.parent, child.key, f"{self.op.identity.owner}.{NEW}")
            self.add(child.parent)
        elif child.ownership.owner not in (self.op.identity.owner, self.op.identity.current):
            raise self.taken(child)
        return child.ownership.id  # another stack that writes the parent's labels may have dropped the claim

    def update(self, live: Child[Parent]) -> None:
        if self.op.verb != "create":
            self.finish(live)

    def finish(self, live: Child[Parent]) -> None:
        op, mark, is_found = self.op, live.ownership.mark, self.standing(live) is Standing.FOUND
        if not is_found and (op.takes_over or op.previous is None):
            mark = op.holder
        elif op.previous and not mark:
            mark = op.previous.values.get(HOLDER)
        retained = _RETAINED if op.identity.retained or is_found else op.identity.perhaps_retained and _PERHAPS
        present = live.ownership.present if is_found else op.state_mark
        marks = [it for it in (mark, retained, present != mark and present) if it]
        _write_claim(self, live.parent, live.key, _claim(op.identity), mark and ".".join(marks))

    def delete(self, live: Child[Parent]) -> None:
        self.api.finish(actions_in(self.api.send(self.removal(live))))

    def roll_back(self, before: Child[Parent] | None) -> None:
        self.api.settle(self.collection, [self.spec.values[self.parent_argument]])
        super().roll_back(before)

    def sweep(self) -> None:
        if parent := self.api.one(self.payload, self.collection, self.spec.values[self.parent_argument]):
            _write_claim(self, parent, None, "")

    def taken(self, child: Child[Parent]) -> HetznerError:
        what = f"The {self.noun} {child.key} of {child.parent.name}"
        return taken(self.op, child.ownership, what, f"choose another {self.key_argument}")


def _write_claim(
    handler: ChildHandler[Any, Any], parent: Named, key: str | None, claim: str, mark: str | None = None
) -> None:
    """Claims the child `key`, and drops this resource's claims on children that no longer exist."""
    standing, owner = {claim_label(handler.noun, it) for it in handler.children(parent)}, handler.op.identity.owner
    own = [k for k, v in parent.labels.items() if k.startswith(CLAIM) and owner in v.split(".")]
    suffixes = ("", _STATE, *handler.note_suffixes)
    stale = {k for k in own if standing.isdisjoint(map(k.removesuffix, suffixes))}
    stale = {k + suffix for k in stale for suffix in suffixes}
    stale |= {claim_label(handler.noun, key) + suffix for suffix in handler.note_suffixes} if key else set()
    labels = {k: v for k, v in parent.labels.items() if k not in stale}
    if key:
        label, notes = claim_label(handler.noun, key), handler.notes(parent) | ({_STATE: mark} if mark else {})
        labels |= {label: claim} | {label + suffix: f"{owner}.{note}" for suffix, note in notes.items()}
    if labels != parent.labels:
        handler.api.run(getattr(SDK, handler.collection).update, handler.model(int(parent.id)), labels=labels)
