"""The checks that every resource has. Most concern an object that exists though the state does not record it."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pulumi.runtime.rpc import UNKNOWN

from ..cloud.payloads import Named
from ..errors import HetznerError, NotKnownYet, Remedy, some
from ..fields import Change, Fields
from ..identity import Ownership
from .diff import describe_edits
from .handler import Check, Handler
from .intent import Intent
from .operation import Operation, Preview
from .ownership import Standing

AnyPreview = Preview[Any, Any]

TAKE_OVER_FIRST = "Take the stack over in an `up` of its own first."


def problems(preview: AnyPreview, checks: Iterable[Check]) -> Iterator[str]:
    for check in checks:
        try:
            check(preview)
        except NotKnownYet:
            continue
        except HetznerError as problem:
            yield preview.worded(problem)


def existing(handler: Handler[Any, Any]) -> Any:
    """The object to adopt, or else the one that carries this resource's label."""
    op = handler.op
    live = handler.fetch(op.adopt_id) if op.adopt_id else handler.find()
    if live is None and op.adopt_id:
        raise HetznerError(
            f"There is no {op.identity.kind} {op.adopt_id} to adopt. Check adopt_id, or remove it to get a new one."
        )
    if live is not None and op.previous is None and handler.standing(live) is Standing.OTHER_RESOURCE:
        raise belongs_to_former_name(op, handler.ownership(live), "A renamed stack or resource")
    return live


def belongs_to_former_name(op: Operation[Any], found: Ownership, owner: str) -> HetznerError:
    return HetznerError(
        f"{owner} once had this one's name, and still owns {op.identity.kind} {found.id} under it. To get an object "
        "of its own, give this resource another name, or set trainshed:scope in this stack's config."
    )


def other_state(op: Operation[Any], found: Ownership, unrecorded: str = "") -> HetznerError:
    subject, step = unrecorded or f"{op.identity.kind} {found.id}", op.take_over_step
    if op.previous and not unrecorded:
        return HetznerError(
            f"Another state of this stack has taken {subject} over. To take it back, run {step}. "
            "To give it up, run `pulumi destroy`, which leaves it in place."
        )
    return HetznerError(
        f"{subject} belongs to another state with this project and stack name, as in another backend. "
        "Check `pulumi whoami --verbose`, or set trainshed:scope to get objects of your own. "
        f"To take the stack's objects over into this state, run {step}."
    )


def refuse_if_half_adopted(op: Operation[Any], found: Ownership) -> None:
    """No other state records such an object yet, so to let it go would leave it billed and unseen."""
    if found.adopting:
        raise HetznerError(
            f"Another resource began to adopt {op.identity.kind} {found.id}, and was interrupted. "
            f"Run its `pulumi up` again to finish that. Or, to keep the object here, run {op.take_over_step}."
        )


def only_found(op: Operation[Any], subject: str) -> HetznerError:
    return HetznerError(
        f"This state found {subject} and did not make it, so another state may still use it. "
        f"If none does, take it over with {op.take_over_step}."
    )


def cannot_be_used(preview: AnyPreview) -> HetznerError:
    assert preview.found
    subject = f"{preview.identity.kind} {preview.found.id}"
    edits = describe_edits(preview.handler, preview.live, preview.difference.replaces)
    if preview.adopt_id:
        return HetznerError(
            f"The adopted {subject} would have to be replaced, to change {edits}. "
            "Make the arguments match it, or remove adopt_id to get a new one."
        )
    if preview.rights is Standing.FOUND and preview.handler.is_unused(preview.live):
        return only_found(preview, subject)
    if preview.recorded and preview.recorded.identity.retained:
        return HetznerError(
            f"{subject} would have to be replaced to change {edits}, but retain_on_delete keeps it, and the new one "
            "needs its place. Undo the edit, remove that option here or on a parent, run `pulumi up`, and edit again."
        )
    return HetznerError(
        f"{subject} is left from an earlier run of this stack, and would have to be replaced to change {edits}. "
        "Make the arguments match it and run `pulumi up` before you edit them, or delete it yourself if it is not "
        "needed."
    )


def taken(op: Operation[Any], holder: Ownership, what: str, choose: str) -> HetznerError:
    """The error for a name, key or range that another object has."""
    subject = f"{what} is taken by {op.identity.kind} {holder.id}"
    if op.in_this_stack(holder) or (holder.owner and not holder.stack):
        problem = (
            f"{subject}, which another resource made. Pulumi deletes a removed resource only after it has created "
            f"the new ones. If you renamed the resource, give it an alias. Otherwise {choose}."
        )
    else:
        problem = f"{subject}, which this stack did not make. {choose.capitalize()}."
    return HetznerError(problem, remedy=Remedy.ADOPT, id=holder.id)


def refuse_protected(op: Operation[Any], objects: Iterable[Named], cause: str = "") -> None:
    """Looks at every object before the first is deleted, since Hetzner would refuse only the protected ones."""
    if protected := [it.name for it in objects if it.delete_protection]:
        names, verb = some(protected), "is" if len(protected) == 1 else "are"
        has_argument = "delete_protection" in op.spec.declared_arguments
        raise HetznerError(
            f"{cause} {names}, which {verb} protected." if cause else f"{names} {verb} protected.",
            remedy=Remedy.UNPROTECT if has_argument else Remedy.UNPROTECT_IN_CONSOLE,
        )


def pulumi_protects(loss: str, because: str) -> HetznerError:
    return HetznerError(f"It has protect=True, but {loss}, because {because}. Undo the edit, or remove protect.")


def why_it_must_stay(preview: AnyPreview) -> str | None:
    """Why deleting the object would fail, or None if it would succeed."""
    try:
        refuse_protected(preview, preview.handler.objects(preview.live))
        preview.handler.refuse_if_held(preview.live)
        if preview.rights is Standing.FOUND and preview.found:
            raise only_found(preview, preview.found.id)
        if preview.takes_over and preview.found and preview.found.retained and preview.handler.users(preview.live):
            return TAKE_OVER_FIRST  # until then it counts as retained, so its servers would not be deleted first
    except HetznerError as error:
        return preview.worded(error)
    return None


def refuse_sharing(preview: AnyPreview, name: str, source: type[Fields] | None = None) -> None:
    """Refuses a value that another resource of this type has. Unknown ids are equal if they come from one `source`."""
    spec, program = preview.spec, preview.program
    if (value := spec.values.get(name)) == UNKNOWN:
        rivals = program.siblings(spec, name, type(spec)) if source and program.source(spec, name, source) else []
    else:
        rivals = [it for it in program.others(spec, type(spec)) if value and it.values[name] == value]
    if rivals:
        hint = ", or choose between them outside `apply`" if value == UNKNOWN else ""
        rival, kind = rivals[0].identity.resource, spec.identity.kind
        raise HetznerError(f"{rival!r} has the same {preview.term(name)}, and only one {kind} can. Change one{hint}.")


def is_declared_once(preview: AnyPreview) -> None:
    refuse_sharing(preview, "adopt_id")
    refuse_sharing(preview, "name")


def adoption_matches(preview: AnyPreview, written: Collection[str]) -> None:
    """Refuses an adoption that would apply a default, and prints the arguments that describe the object."""
    if preview.intent is not Intent.ADOPT:
        return
    seen = preview.handler.observe(preview.live, preview.spec.with_values(preview.difference.wanted.values))
    differing = (preview.difference.changed | preview.difference.left) - set(written)
    arguments = {name: seen[name] for name in sorted(differing)} | preview.handler.unwritten_parts(preview.live)
    if arguments:
        listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        raise HetznerError(
            f"Adopting {preview.adopt_id} would change {some(arguments)}, which the program does not set. "
            f"These arguments match it: {listed}"
        )


def adoption_is_announced(preview: AnyPreview) -> None:
    handler = preview.handler
    if preview.intent is Intent.ADOPT:  # the preview shows only "create"
        if preview.found and preview.rights is Standing.OTHER_STATE:
            raise other_state(preview, preview.found)
        if preview.found and preview.found.stack and not preview.in_this_stack(preview.found):
            preview.warn(f"adopting {preview.adopt_id} takes it from another stack, which then no longer manages it.")
        if not preview.difference.replaces and (changed := preview.difference.changed | preview.spec.unknown):
            preview.warn(f"adopting {preview.adopt_id} changes {describe_edits(handler, preview.live, changed)}.")
        if preview.found and preview.found.owner is None:
            preview.warn(
                f"a pulumi-hcloud resource that manages {preview.adopt_id} deletes it when it leaves its program, "
                "unless an earlier `up` gave it retain_on_delete."
            )
    elif preview.previous is None and "adopt_id" in preview.spec.unknown:
        preview.warn("adopt_id is not known yet. `up` may restart or unprotect that object, to match the arguments.")
    elif (preview.adopt_id and preview.edits("adopt_id")) and (
        (own := handler.find()) is None or handler.ownership(own).id != preview.adopt_id
    ):
        raise HetznerError(
            f"adopt_id {preview.adopt_id} is not the object that this resource already manages. "
            "Adopt it with a resource of another name."
        )


def leftover_can_be_used(preview: AnyPreview) -> None:
    """Says what a create does to an object that has this resource's label, and refuses if it is sure to fail."""
    found, handler, unusable = preview.found, preview.handler, bool(preview.difference.replaces)
    if found is None or preview.intent not in (Intent.CREATE_OR_FORCED, Intent.REPLACEMENT) or preview.plan_deletes_it:
        return
    if preview.rights is Standing.OTHER_STATE and not _may_be_in_the_state(preview, found):
        raise other_state(preview, found)
    if handler.is_disposable(preview.live):
        if unusable and "delete_protection" in preview.kept:
            refuse_protected(preview, handler.objects(preview.live), "The arguments no longer fit")
        if unusable or found.unfinished:
            return
    kept = preview.recorded or found.retained or preview.identity.retained
    if unusable and (kept or (handler.holds_data and not preview.consents())):
        raise cannot_be_used(preview)
    if preview.recorded or preview.identity.retained:
        return
    # From here, a forced replacement looks the same as a create that was killed before the state recorded it.
    try:
        if not (preview.spec.values.get("delete_protection") or preview.takes_over or kept):
            refuse_protected(preview, handler.objects(preview.live), "A replacement cannot delete")
        if preview.looks_forced and any(preview.has_come_first(Ownership.of(it)) for it in handler.users(preview.live)):
            handler.refuse_if_held(preview.live)
    except HetznerError as error:
        step = f"If this is no replacement, run {preview.take_over_step}."
        raise HetznerError(f"{preview.worded(error)} {step}") from None
    goes_on = not unusable and preview.rights is not Standing.OTHER_STATE
    outcome = "the resource goes on with it" if goes_on else "`up` refuses, and leaves it as it is"
    doubts = [name for name in preview.spec.opaque if preview.spec.declared_arguments[name].change is Change.REPLACE]
    if goes_on and doubts:
        outcome = f"`up` refuses unless {some(map(preview.term, sorted(doubts)))} turns out to fit it"
    subjects = some(it.subject for it in handler.losses(preview.live) if it.what in ("delete", "wipe"))
    forced = f"fails. {why}" if (why := why_it_must_stay(preview)) else f"deletes {subjects}."
    preview.warn(f"it exists already. If the plan says create, {outcome}. If the plan says replace, `up` {forced}")


def _may_be_in_the_state(preview: AnyPreview, found: Ownership) -> bool:
    """Whether the state may hold this object, which a check is not told. If it does not, the create refuses later."""
    if preview.program.was_compared(preview.spec) or preview.identity.retained:  # then it would stay, and be refused
        return False
    made_by_an_earlier_release = found.mark is None and bool(preview.state_mark)
    return made_by_an_earlier_release or preview.program.follows_a_provider_move(preview.spec)


CHECKS = (is_declared_once, adoption_is_announced, leftover_can_be_used)
