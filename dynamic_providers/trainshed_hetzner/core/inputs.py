"""The inputs that a check returns: the program's arguments, which of them it wrote, and the outputs that they fix."""

from collections.abc import Mapping
from typing import Any

from pulumi.runtime.rpc import UNKNOWN

from ..cloud.payloads import Action
from ..fields import ASKED, Fields, plain
from ..identity import IDENTITY_KEY, STATE_KEY, Identity
from .handler import HANDLERS, Handler
from .intent import Intent
from .labelled import NamedFields
from .operation import Operation, Preview
from .program import Program

_PLACING = ("location", "fallback_locations", "ip_range", "network_zone", "type")


def checked_inputs(
    news: Mapping[str, Any], olds: Fields | None, program: Program
) -> tuple[Fields, Fields | None, list[str]]:
    """The arguments in canonical form, the earlier ones without their forecast, and what is wrong."""
    identity = Identity.model_validate(news[IDENTITY_KEY])
    handler = HANDLERS[identity.kind]
    previous = olds and olds.with_values(dict.fromkeys(olds.declared_outputs.keys() - handler.planned_outputs))
    name = handler.fields.name_argument
    given = {name: identity.default_name} | dict(news)
    # A replacement's second check is given no state. It must find the old object, and what a killed run left.
    if earlier := previous.identity if previous else program.earlier_identity(identity):
        identity = identity.succeeding(earlier)
    spec, found = handler.fields.parse(given, identity)
    values = {STATE_KEY: plain(news.get(STATE_KEY))}
    values |= _adopted_ids(spec, program)
    if name in spec.declared_arguments and name not in news:  # an adopted object's name need not follow our rules
        values[name] = identity.default_name
    if previous:  # for an ignored argument the engine passes the state's value, which may be drift
        values |= {ASKED + it: previous.values.get(ASKED + it) for it in identity.ignored}
    return spec.with_values(values, _with_history(spec, previous, news)), previous, found


def _adopted_ids(spec: Fields, program: Program) -> dict[str, Any]:
    """The unknown ids that an adoption fixes. Pulumi shows it as a create, and so would replace what reads its id."""
    ids = {}
    for name in spec.unknown - spec.opaque:
        source = program.source(spec, name, NamedFields) if spec.values[name] == UNKNOWN else None
        if source and source.collection == spec.declared_arguments[name].link:
            ids[name] = source.values.get("adopt_id") or UNKNOWN
    return ids


def _with_history(spec: Fields, previous: Fields | None, news: Mapping[str, Any]) -> Identity:
    """Records which arguments the program has set. A default clears a value only if the last `up` had set it."""
    before = (previous.identity.chosen if previous else None) or []
    clearing = {name: argument for name, argument in spec.declared_arguments.items() if argument.clears}
    ignored = spec.identity.ignored if previous else []
    chosen = [name for name in clearing if (name in before if name in ignored else spec.values[name])]
    # Only an edit may destroy data. To undo other drift, it is enough that the program writes the default.
    unasked = [name for name, it in clearing.items() if it.loses or news.get(name) is None or name in ignored]
    kept = [name for name in unasked if name not in (*chosen, *before)]
    return spec.identity.model_copy(update={"chosen": chosen, "kept": kept} if clearing else {})


def with_move(op: Operation[Any], spec: Fields) -> Fields:
    """Tells the program that a replacement may change what the resource's dependants must fit. See `targets.py`."""
    before = op.recorded.values if op.recorded and op.intent is Intent.REPLACEMENT else spec.values
    moves = op.program.has_lost(spec) or any(before.get(name) != spec.values.get(name) for name in _PLACING)
    return spec.with_values({}, spec.identity.model_copy(update={"moves": True})) if moves else spec


def warn_of_unknown_history(op: Operation[Any]) -> None:
    """Warns of values that stay because a state from before 0.3.0 does not say whether the program set them."""
    if op.previous and op.previous.identity.chosen is None:
        for name in op.kept:
            argument = op.spec.declared_arguments[name]
            if op.previous.values[name] and not argument.loses and name not in op.identity.ignored:
                op.warn(f"{name} stays as it is. To clear it, write {name}={argument.blank()!r}.")


def refreshed_arguments(handler: Handler[Any, Any], live: Any) -> list[str] | None:
    """The arguments that look like destructive edits, but may be drift.

    A refresh by 0.1.0 overwrote the program's value in the state with the live one. So an argument counts as drift
    if Hetzner's history of the object has an action that changes it.
    """
    op, found = handler.op, []
    if live is None or op.previous is None or op.previous.identity.chosen is not None:
        return None
    for name, argument in op.spec.declared_arguments.items():
        is_doubtful = argument.changed_by and name not in op.spec.unknown and not op.previous.values.get(ASKED + name)
        if is_doubtful and op.asks_for_loss(name):
            histories = (op.api.all(Action, f"{handler.collection}/{it.id}/actions") for it in handler.objects(live))
            if any(action.command == argument.changed_by for history in histories for action in history):
                found.append(name)
    return found or None


def as_drift(previous: Fields, spec: Fields) -> Fields:
    """The state as a refresh would write it today, for the arguments that `refreshed_arguments` found."""
    return previous.with_values({ASKED + name: spec.values[name] for name in spec.identity.refreshed or []})


def is_unedited(spec: Fields, previous: Fields) -> bool:
    def written(it: Fields) -> tuple[Any, ...]:
        values = {name: value for name, value in it.values.items() if value is not None and name != STATE_KEY}
        return values, it.identity.stack, it.identity.current, it.identity.timeouts, it.identity.retained

    return written(spec) == written(previous)


def forecast(preview: Preview[Any, Any]) -> Fields:
    """Adds the outputs that are known in advance. In a preview, Pulumi takes the checked inputs for the outputs."""
    spec, handler, difference = preview.spec, preview.handler, preview.difference
    declared, known = spec.declared_outputs, {}
    if preview.previous and preview.live is not None and not difference.replaces:
        moving = difference.changed | {name for name in spec.declared_arguments if preview.edits(name)}
        steady = [name for name, it in declared.items() if it.follows is not None and moving.isdisjoint(it.follows)]
        if steady and handler.keeps_its_objects(preview.live):
            outputs = handler.for_update(difference).outputs(preview.live)
            known = {name: outputs[name] for name in steady}
    for name, value in handler.fixed_outputs().items():
        if not set(declared[name].follows or ()) & set(spec.identity.ignored):
            known[name] = value
    secrets = set(spec.identity.secrets)  # an input is stored in plain text unless the program made it secret
    result: Fields = spec.with_values({n: it for n, it in known.items() if secrets.isdisjoint(declared[n].reveals)})
    return result
