"""The steps that write: create, update and delete. Each looks before it writes, so a failed one can be repeated."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..cloud.api import Api
from ..errors import ApiError, HetznerError
from ..fields import Fields
from .checks import (
    belongs_to_former_name,
    cannot_be_used,
    existing,
    only_found,
    other_state,
    refuse_if_half_adopted,
    refuse_protected,
)
from .diff import preview_of
from .effects import Effect, effects_of
from .handler import Handler, handler_for
from .intent import Intent
from .operation import Operation, Preview
from .ownership import FOUND, HOLDER, Standing
from .presence import seen_by

AnyHandler = Handler[Any, Any]

_GONE = "Someone deleted the object during this run. Run `pulumi up` again to create a new one."


def create(handler: AnyHandler) -> tuple[str, Fields]:
    """Makes the object, or carries on with one that exists. Returns its id and the resource's state."""
    op, asked, attempts = handler.op, handler.spec, itertools.count()
    if (before := _recover(handler)) is not None:
        handler = _planned(preview_of(handler, before))
    asked = asked.with_values(_evidence(handler, before))

    def look() -> Any:
        live = None if before is None else handler.fetch(handler.ownership(before).id)
        if live is None and (live := handler.find()) is not None and handler.standing(live) > Standing.OURS:
            raise other_state(op, handler.ownership(live))
        return live

    def build() -> tuple[str, Fields]:
        live = _settled(handler, look) if next(attempts) or before is not None else None  # `_recover` has just looked
        if live is None and op.adopt_id:
            raise HetznerError(f"{op.adopt_id} was deleted while it was being adopted.")
        live = _updated(handler, _created(handler) if live is None else live)
        state = asked.with_values(handler.outputs(live))
        handler.finish(live)  # last, so that a failure leaves the object marked as unfinished
        return handler.ownership(live).id, state

    with _rolling_back(handler.op, before):
        return op.api.retry_step(build, handler.locks)


def update(handler: AnyHandler, object_id: str) -> Fields:
    def look() -> Any:
        if (live := handler.fetch(object_id)) is None or not handler.standing(live).usable:
            raise HetznerError(_GONE)
        return live

    asked: Fields = handler.spec
    before = _settled(handler, look)  # what a killed run's action yet does is drift, which may have to stay
    handler = _planned(preview_of(handler, before))
    asked = asked.with_values(_evidence(handler, before))

    def change() -> Fields:
        return asked.with_values(handler.outputs(_updated(handler, _settled(handler, look))))

    with _rolling_back(handler.op, before):
        return handler.api.retry_step(change, handler.locks)


def delete(handler: AnyHandler, look: Callable[[], Any]) -> None:
    """Carries out a planned delete or replacement. That covers the object, its members and what goes with them."""
    op, met = handler.op, False

    def step() -> None:
        nonlocal met
        live = _settled(handler, (lambda: handler.fetch(str(op.object_id))) if met else look)
        if live is not None and not handler.standing(live).usable:
            refuse_if_half_adopted(op, handler.ownership(live))
            if not op.checked:
                op.warn(f"{op.object_id} stays, because another resource or state has taken it over.")
            return
        losses = handler.losses(live)
        if live is not None:
            met = True
            if op.program.adopts(op.identity.kind, str(op.object_id)):
                raise HetznerError(
                    f"The program adopts {op.object_id}, so it cannot be replaced. Remove adopt_id first."
                )
            if handler.holds_data and not op.checked and op.program.uses(handler.collection, str(op.object_id)):
                raise HetznerError(
                    f"The program still uses {op.object_id} by its id. To keep it, take this resource out of the "
                    "state with `pulumi state delete`. To delete it, remove that use."
                )
            refuse_without_rights(handler, live, losses)
            refuse_protected(op, handler.objects(live))
        op.gate.name(it.harm for it in losses)
        if live is not None:
            handler.delete(live)
        handler.sweep()

    op.api.retry_step(step, handler.locks)


def refuse_without_rights(handler: AnyHandler, live: Any, effects: list[Effect]) -> None:
    losses = [it for it in effects if it.what != "restart" and it.certain]
    if losses and handler.standing(live) is Standing.FOUND:
        raise only_found(handler.op, losses[0].subject)


def _recover(handler: AnyHandler) -> Any:
    """The object to adopt, or the one that an earlier run left. A disposable one that does not fit is deleted."""
    if (live := _settled(handler, lambda: existing(handler))) is None:
        return None
    op, preview, found = handler.op, preview_of(handler, live), handler.ownership(live)
    for other in op.program.others(op.spec, Fields):
        if other.identity.owner == op.identity.owner:
            raise belongs_to_former_name(op, found, f"The resource {other.identity.resource!r}")
    if preview.rights is Standing.OTHER_STATE:
        raise other_state(op, found)
    if not preview.difference.replaces:
        return live
    # The plan may have named its deletion for a replacement that the engine takes to be half done already.
    is_named = preview.rights is Standing.OURS and all(op.gate.allows(it.harm) for it in handler.losses(live))
    if not (is_named or handler.is_disposable(live)):
        raise cannot_be_used(preview)
    _require_named(preview)
    fresh = handler_for(op)

    def discard() -> None:
        if (leftover := _settled(fresh, lambda: fresh.fetch(found.id))) is not None:
            fresh.delete(leftover)
        fresh.sweep()

    op.api.retry_step(discard, fresh.locks)
    return None


def _require_named(preview: Preview[Any, Any]) -> None:
    """Stops before the first write if the object has changed since the plan, and now needs more than was named."""
    effects = effects_of(preview)
    refuse_without_rights(preview.handler, preview.live, effects)
    for effect in effects:
        if effect.certain and not preview.gate.allows(effect.harm):
            raise HetznerError(
                f"It has changed since the plan, which did not say that `up` would {effect.what} {effect.subject}. "
                "Run `pulumi up` again for a new plan."
            )


def _planned(preview: Preview[Any, Any]) -> AnyHandler:
    """A handler that leaves ignored and protected drift alone.

    The state gets the arguments without that drift, since the preview has shown those to the resources that read them.
    """
    _require_named(preview)
    handler: AnyHandler = preview.handler.for_update(preview.difference)
    return handler


def _evidence(handler: AnyHandler, live: Any) -> dict[str, Any]:
    """What later runs need in order to know that the object is this state's, and that a token is of its project."""
    op, evidence = handler.op, seen_by(handler.op)
    if live is not None and handler.standing(live) is Standing.FOUND:
        holder = op.previous.values.get(HOLDER) if op.previous else handler.ownership(live).mark
        return evidence | {FOUND: True, HOLDER: holder}
    return evidence | {HOLDER: op.holder or None}


def _settled(handler: AnyHandler, look: Callable[[], Any]) -> Any:
    live = look()
    return look() if live is not None and handler.settle(live) else live


def _created(handler: AnyHandler) -> Any:
    object_id = handler.create()
    if (live := handler.fetch(object_id) if object_id else handler.find()) is None:
        raise ApiError("not_found", "The object was deleted right after it was created. Run `pulumi up` again.")
    return live


def _updated(handler: AnyHandler, live: Any) -> Any:
    writes = handler.api.writes
    handler.update(live)
    if handler.api.writes != writes and (live := handler.fetch(handler.ownership(live).id)) is None:
        raise HetznerError(_GONE)
    return live


@contextmanager
def _rolling_back(op: Operation[Any], before: Any) -> Iterator[None]:
    """Deletes what a failed operation made. The engine records nothing of it, so it would be billed untracked."""
    try:
        yield
    except Exception as error:
        api = Api(op.api.session, op.api.timeout, op.gate)  # the first deadline may be over
        handler = handler_for(replace(op, api=api))
        try:
            api.retry_step(lambda: handler.roll_back(before), handler.locks)
            if before is not None and (op.intent is Intent.ADOPT or (op.takes_over and op.verb == "create")):
                api.retry_step(lambda: handler.give_back(before), handler.locks)
        except HetznerError as second:
            first = op.worded(error) if isinstance(error, HetznerError) else error
            raise HetznerError(
                f"{first} Cleaning up failed too: {op.worded(second)} The next `pulumi up` picks up what is left, "
                "and `trainshed orphans` lists it."
            ) from None
        raise
