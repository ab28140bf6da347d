"""Objects with a name and labels of their own. The labels say which resource and state made one."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar, cast

import pulumi

from ..cloud.payloads import Named
from ..cloud.sdk import SDK
from ..errors import HetznerError
from ..fields import Arg, Argument, Change, Fields, Schema, arg
from ..identity import ADOPTED, CLAIM, CREATING, MOVED_TO, NEW, OWNER, RETAINED, STACK, STATE, Ownership, stamp
from ..values import OUR_PREFIX, Flag, Id, Labels, Name
from .checks import taken
from .effects import Effect
from .handler import OUT_OF_STEP, Handler
from .intent import Intent
from .operation import Operation, Preview
from .ownership import HOLDER, Standing

NAME_DOC = "Unique in the project. By default the resource's name and a hash of its identity."


class LabelledSchema(Schema):
    labels: Argument[pulumi.Input[Mapping[str, pulumi.Input[str]]] | None, Labels] = arg(
        "Your own labels.", Change.UPDATE, default={}, clears=True
    )


class LabelledFields(LabelledSchema, Fields):
    pass


class NamedSchema(LabelledSchema):
    name: Argument[pulumi.Input[str] | None, Name] = arg(NAME_DOC, Change.UPDATE, default=None)


class NamedFields(NamedSchema, LabelledFields):
    pass


class AdoptableSchema(Schema):
    adopt_id: Arg[Id | None] = arg("Take this existing object over, and create none.", Change.RECORD, default=None)


class ProtectableSchema(Schema):
    delete_protection: Arg[Flag] = arg("Make Hetzner refuse to delete it.", Change.UPDATE, default=False, clears=True)


F = TypeVar("F", bound=LabelledFields)
Live = TypeVar("Live", bound=Named)


def own_labels(live: Named) -> dict[str, str]:
    """The user's labels on an object."""
    return {key: value for key, value in live.labels.items() if not key.startswith(OUR_PREFIX)}


def labels_for(op: Operation[Any], spec: LabelledFields, live: Named | None, name: str | None = None) -> dict[str, str]:
    """The user's labels and ours. Other resources' claims stay, and so does `CREATING` until a create finishes."""
    labels = spec.labels | spec.identity.labels() | _state_label(op, live, name or spec.values[spec.name_argument])
    if live is None:
        return labels | {CREATING: NEW}
    mark = (ADOPTED if op.adopt_id else live.labels.get(CREATING)) if op.verb == "create" else None
    return labels | {k: v for k, v in live.labels.items() if k.startswith(CLAIM)} | ({CREATING: mark} if mark else {})


def _state_label(op: Operation[Any], live: Named | None, name: str) -> dict[str, str]:
    """The label with this state's mark, for an object that it makes or takes over. Others keep the mark they have."""
    token = op.token_hash(op.identity)
    own = {STATE: stamp(op.holder, name, token, op.state_mark)} if op.holder else {}
    if live is None:
        return own
    found = Ownership.of(live)
    is_ours = op.standing(found) <= Standing.OURS
    # One that this state only uses is labelled as retained, until its maker removes that and so claims it again.
    shared = {RETAINED: "true"} if not is_ours and (found.mark or found.retained or not found.owner) else {}
    if found.owner is None and op.previous and not op.takes_over:  # someone removed the labels
        holder = op.previous.values.get(HOLDER)
        return shared | ({STATE: stamp(holder, name, token, op.state_mark if is_ours else None)} if holder else {})
    if is_ours and (op.takes_over or op.previous is None) and (found.mark != op.holder or found.copied):
        return own
    before = found.present or found.mark
    present = (op.state_mark if is_ours else None) or before
    if found.mark and found.token and (live.name != name or present != before):
        return shared | {STATE: stamp(found.mark, name, found.token, present)}
    return shared | ({STATE: live.labels[STATE]} if STATE in live.labels else {})


def find_labelled(op: Operation[Any], model: type[Live], collection: str) -> list[Live]:
    """The objects with this resource's owner label, and for a create those that it kept under a former name."""
    identity, api = op.identity, op.api
    found = api.listed(model, collection, label_selector=f"{OWNER}={identity.owner}")
    if identity.moved_to and (op.takes_over or not op.previous):  # a create with no state knew only the present names
        found += api.listed(model, collection, label_selector=f"{OWNER}={identity.moved_to}")
    if op.previous:
        return found
    selector = f"{STACK}={identity.stack},{MOVED_TO}"  # few stacks have any, so one request serves the whole run
    moved = api.session.cached((collection, selector), lambda: api.listed(model, collection, label_selector=selector))
    if any(it.labels[MOVED_TO] == identity.owner for it in moved):
        found += api.listed(model, collection, label_selector=f"{MOVED_TO}={identity.owner}")
    return found


def is_copy(op: Operation[Any], live: Named) -> bool:
    """Whether someone copied this resource's labels to another object.

    The state's mark shows that. An object with no mark counts as a copy if it has another name, and is still there
    when the resource's own object is gone.
    """
    found = Ownership.of(live)
    is_gone = op.program.has_deleted(op.spec) or op.program.has_lost(op.spec)
    outlived = found.mark is None and is_gone and op.program.state_id(op.spec) != live.id
    return found.copied or (outlived and not live.name.startswith(op.spec.values[op.spec.name_argument]))


def name_is_free(preview: Preview[NamedFields, Named], collection: str) -> None:
    if not preview.creates_or_changes("name"):
        return
    for holder in preview.api.listed(Named, collection, name=preview.spec.name):
        found, recorded = Ownership.of(holder), preview.recorded
        # A check is not told the id. So the object with the recorded name is ours, unless the diff found ours gone.
        is_lost = preview.program.was_compared(preview.spec) and preview.program.state_id(preview.spec) != holder.id
        stays = recorded and recorded.identity.retained and not preview.previous  # through its replacement
        is_recorded = recorded and recorded.values["name"] == holder.name and not (is_lost or stays)
        if recorded and not preview.previous:  # no diff follows, to find that another resource has adopted it
            is_recorded = is_recorded and found.owner in (None, recorded.identity.owner, recorded.identity.current)
        own = is_recorded or (preview.live and preview.live.id == holder.id)
        is_freed = preview.program.has_checked(found) and preview.identity.owner != found.owner
        replacement = preview.program.replacements.get(preview.identity.kind, holder.id)
        if is_lost and not own and replacement and replacement.obstacle:
            raise HetznerError(f"The name {holder.name!r} is taken. {replacement.obstacle}")
        if not own and not is_freed:
            raise taken(preview, found, f"The name {holder.name!r}", "choose another name")


class LabelledHandler(Handler[F, Live]):
    """A subclass writes `create`, and extends `observe` and `update` where its arguments need more."""

    client: ClassVar[Any]
    model: ClassVar[type[Any]]  # the SDK's class
    payload: ClassVar[type[Named]]
    editable: ClassVar[tuple[str, ...]] = ()  # arguments that the SDK's `update` takes besides name and labels
    protections: ClassVar[tuple[str, ...]] = ("delete",)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "collection" not in vars(cls):  # a base of other handlers
            return
        cls.client = getattr(SDK, cls.collection)
        if issubclass(cls.fields, NamedFields):
            cls.checks = (lambda preview: name_is_free(preview, cls.collection), *cls.checks)

    def fetch(self, object_id: str) -> Live | None:
        if not object_id.isdecimal():
            raise HetznerError(f"{object_id!r} is not an id. Give the number that the console or `hcloud` shows.")
        return cast(Live | None, self.api.one(self.payload, self.collection, object_id))

    def find(self) -> Live | None:
        op, found = self.op, cast(list[Live], find_labelled(self.op, self.payload, self.collection))
        # An object that was renamed in the console looks like a copy. A retained one still counts, since it may hold
        # data, and so does one that a provider move may be about to delete.
        moves = op.checks_a_provider_move
        found = [it for it in found if moves or not is_copy(op, it) or (RETAINED in it.labels and not op.recorded)]

        def rank(it: Live) -> tuple[int, ...]:
            is_recorded, was_renamed = it.id == op.program.state_id(op.spec), MOVED_TO in it.labels
            return is_copy(op, it), not is_recorded, self.standing(it), not was_renamed, int(it.id)

        return min(found, key=rank, default=None)

    def namesake(self, live: Live) -> Live | None:
        found = cast(list[Live], find_labelled(self.op, self.payload, self.collection))
        return next((it for it in found if it.id != live.id and STATE in it.labels and not is_copy(self.op, it)), None)

    def ownership(self, live: Live) -> Ownership:
        return Ownership.of(live)

    def objects(self, live: Live) -> list[Named]:
        return [live]

    def losses(self, live: Live | None) -> list[Effect]:
        if live is None:
            return []
        losses = [Effect("delete", self.collection, live.id, live.name)]
        if live.delete_protection and self.op.intent is not Intent.DELETE and self.op.previous is None:
            losses.append(Effect("unprotect", self.collection, live.id, live.name))  # an unfinished create set it
        return losses

    def effects(self, live: Live, given: F) -> list[Effect]:
        unknown = "delete_protection" in given.unknown
        if live.delete_protection and (unknown or not self.spec.values.get("delete_protection")):
            because = self.op.because_of(["delete_protection"])
            return [Effect("unprotect", self.collection, live.id, live.name, because, certain=not unknown)]
        return []

    def settle(self, live: Live) -> bool:
        return self.has_actions and self.api.settle(self.collection, [live.id])

    def observe(self, live: Live, spec: F) -> dict[str, Any]:
        """Reads each argument that the payload has under the same name."""
        return {name: value for name, value in live if name in spec.declared_arguments} | {"labels": own_labels(live)}

    def repairs(self, live: Live, spec: F) -> list[str]:
        return [OUT_OF_STEP] if live.labels != labels_for(self.op, spec, live) else []

    def update(self, live: Live) -> None:
        wanted = {name: self.spec.values[name] for name in (self.spec.name_argument, *self.editable)}
        wanted["labels"] = labels_for(self.op, self.spec, live)
        protected = bool(self.spec.values.get("delete_protection"))
        if not protected:  # first, since Hetzner refuses auto_delete on a protected address
            self.protect(live, False)
        shown = dict(live) | {self.spec.name_argument: live.name}
        if any(shown[name] != value for name, value in wanted.items()):
            self.api.run(self.client.update, self.model(int(live.id)), **wanted)
        if protected:
            self.protect(live, True)

    def protect(self, live: Live, on: bool) -> None:
        if live.delete_protection != on:
            protections = dict.fromkeys(self.protections, on)
            self.api.run(self.client.change_protection, self.model(int(live.id)), **protections)

    def finish(self, live: Live) -> None:
        if CREATING in live.labels:
            labels = {key: value for key, value in live.labels.items() if key != CREATING}
            self.api.run(self.client.update, self.model(int(live.id)), labels=labels)

    def give_back(self, before: Live) -> None:
        if (live := self.fetch(before.id)) is None:
            return
        labels = {key: value for key, value in before.labels.items() if not key.startswith(CLAIM)}
        labels |= {key: value for key, value in live.labels.items() if key.startswith(CLAIM)}
        if live.labels.get(OWNER) == self.op.identity.owner and (live.name, live.labels) != (before.name, labels):
            name = {self.spec.name_argument: before.name}  # the state's label holds a hash of it
            self.api.run(self.client.update, self.model(int(live.id)), labels=labels, **name)

    def release(self, live: Live) -> None:
        """Does what must happen before the object can be deleted, or says what still holds it."""

    def delete(self, live: Live) -> None:
        self.protect(live, False)
        self.release(live)
        self.api.run(self.client.delete, self.model(int(live.id)))
