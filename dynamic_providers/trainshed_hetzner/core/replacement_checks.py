"""The checks of a replacement. It deletes first, so whatever would stop it halfway must be refused beforehand."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..cloud.payloads import Named
from ..errors import HetznerError, Remedy, some
from ..identity import Ownership
from .checks import AnyPreview, cannot_be_used, refuse_protected
from .intent import Intent
from .operation import Operation

UNKNOWN_RETENTION = (
    "It may inherit retain_on_delete from a parent, and then Pulumi would keep the old object. "
    "Undo the edit, run `pulumi up` with Pulumi CLI 3.231 or later, which shows that, and edit again."
)


def adopted_object_is_not_replaced(preview: AnyPreview) -> None:
    if not preview.adopt_id or not (found := preview.found):
        return
    if preview.difference.replaces:
        raise cannot_be_used(preview)
    if preview.intent is not Intent.ADOPT or found.retained or preview.identity.retained:
        return
    if preview.takes_over and not preview.recorded:
        return
    # `up --replace` checks a resource without its state. Only the labels show that it was adopted before.
    is_ours = preview.identity.owner in (found.owner, found.moved_to) and preview.may_have_marked(found)
    if preview.recorded or (is_ours and preview.state_mark and not (found.adopting or found.unfinished)):
        raise HetznerError(
            f"{preview.identity.kind} {found.id} already belongs to this resource, and a replacement would delete it "
            "before it could be adopted again. Remove adopt_id, which is no longer needed."
        )


def old_object_can_be_deleted(preview: AnyPreview) -> None:
    """Refuses to replace an object that cannot be deleted, since Pulumi would delete its dependants first."""
    edits = " and ".join(sorted(map(preview.term, preview.difference.replaces)))
    edited = edits and preview.previous and not preview.previous.identity.retained
    if preview.live is not None and (edited or preview.plan_deletes_it):
        cause = f"Changing {edits if edited else 'the provider or options'} replaces"
        refuse_protected(preview, preview.handler.objects(preview.live), cause)
        if preview.plan_deletes_it or preview.replacement_is_certain or preview.intent is Intent.DEPENDANT:
            preview.handler.refuse_if_held(preview.live)


def successor_has_its_place(preview: AnyPreview) -> None:
    """Refuses if the create would find another object with the resource's label, and use it or fail on it."""
    if (preview.plan_deletes_it or preview.looks_forced) and (other := preview.handler.namesake(preview.live)):
        raise HetznerError(
            f"{other.name} (id {other.id}) is left from an earlier resource of this name, and would be taken for the "
            "successor. Undo the edit, and first delete that object or adopt it with another resource's adopt_id."
        )


def retention_is_known(preview: AnyPreview) -> None:
    """If the engine kept the old object, the create would fail after Pulumi had deleted the dependants."""
    is_replaced = (preview.previous and preview.difference.replaces) or preview.plan_deletes_it
    if is_replaced and preview.live is not None and preview.retention_is_unknown:
        raise HetznerError(f"It would be replaced. {UNKNOWN_RETENTION}")


def provider_move_is_no_take_over(preview: AnyPreview) -> None:
    """In a take-over the labels do not show which object the state records."""
    if preview.takes_over and preview.checks_a_provider_move:
        raise HetznerError("It cannot change providers during a take-over. First take over with the former provider.")


def source_can_be_replaced(preview: AnyPreview) -> None:
    """Refuses if a source cannot be replaced. Under `up --replace`, a dependant's diff is the first sign of that."""
    sources = preview.program.replacements.of_ids(preview.linked_ids)
    if not sources and not any(preview.program.will_delete("servers", it) for it in preview.linked_ids):  # members
        _unseen_source_can_be_replaced(preview)
    for source in sources:
        if source.obstacle and (preview.difference.replaces or source.deletes):
            raise HetznerError(
                f"Pulumi would fail to replace {source.object_id}, which it depends on. {source.obstacle}"
            )


def _unseen_source_can_be_replaced(preview: AnyPreview) -> None:
    """Refuses if the source is protected. Its own check could not find it, but this resource's state has its id."""
    assert preview.previous
    if preview.linked_ids and preview.program.stack not in (None, preview.identity.stack):
        raise HetznerError("The stack was renamed. Run `pulumi up` once without --replace, which updates its labels.")
    for name in preview.difference.replaces & preview.spec.unknown:
        object_id, collection = str(preview.previous.values[name]), preview.spec.declared_arguments[name].link
        source = preview.api.one(Named, collection, object_id) if object_id.isdecimal() else None
        if source and source.delete_protection and not Ownership.of(source).retained:
            problem = f"Pulumi would fail to replace {source.name}, which it depends on, since that is protected."
            raise HetznerError(problem, remedy=Remedy.UNPROTECT)


def sources_will_be_free(op: Operation[Any]) -> None:
    """Refuses to delete this dependant if a server that stays would block its source's replacement."""
    for source in op.program.replacements.causes(op.identity.current):
        if staying := [it for it in source.users if not op.program.will_delete("servers", it.id)]:
            raise held_unseen(source.object_id, staying)


def held_unseen(object_id: str, servers: Sequence[Named]) -> HetznerError:
    names = some(f"{it.name} ({it.id})" for it in servers)
    return HetznerError(
        f"Pulumi would fail to replace {object_id}, since the state does not show that {names} uses it. "
        "Undo that edit and run `pulumi up`, which records what an interrupted run has left. If no run was "
        "interrupted, first detach the server, or give it that `.id` under the same provider."
    )


def warn_of_forced_sources(preview: AnyPreview) -> None:
    """For a resource that no diff has seen, so that Pulumi will not delete its servers ahead of what they use."""
    program, own = preview.program, {it.id for it in preview.handler.objects(preview.live)}
    for source in program.replacements.held_by(own) if preview.handler.collection == "servers" else ():
        if (spec := program.planned(source.resource)) and not (source.obstacle or program.recorded(spec)):
            why = held_unseen(source.object_id, [it for it in source.users if it.id in own])
            replace(preview, spec=spec).warn(f"If the plan says replace, `up` fails. {why}")


REPLACEMENT_CHECKS = (
    provider_move_is_no_take_over,
    adopted_object_is_not_replaced,
    old_object_can_be_deleted,
    successor_has_its_place,
    retention_is_known,
)
