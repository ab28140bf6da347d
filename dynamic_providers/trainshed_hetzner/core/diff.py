"""Compares the arguments with the live object, and tells the program's edits from drift."""

from typing import Any

from ..fields import Change
from .handler import OUT_OF_STEP, Handler
from .intent import Intent
from .operation import Difference, F, Live, Preview
from .ownership import FOUND, HOLDER


def preview_of(handler: Handler[F, Live], live: Live | None) -> Preview[F, Live]:
    found, rights = (None, None) if live is None else (handler.ownership(live), handler.standing(live))
    difference = compare(handler, live)
    return Preview(**vars(handler.op), handler=handler, live=live, found=found, rights=rights, difference=difference)


def compare(handler: Handler[F, Live], live: Live | None) -> Difference[F]:
    op, declared = handler.op, handler.spec.declared_arguments
    wanted, unknown = _comparable(handler, live), op.spec.unknown if op.previous else set()
    current = {**(op.previous or wanted).values, **(handler.observe(live, wanted) if live is not None else {})}
    differing = {name for name in declared if current[name] != wanted.values[name]} - op.spec.unknown
    lossy = {
        name for name in differing if (loses := declared[name].loses) and loses(current[name], wanted.values[name])
    }
    # An unknown value may turn out to be anything, so the preview shows the worst.
    feared = lossy | {name for name in unknown if declared[name].loses}
    replaces = handler.replaces({n for n in feared if declared[n].change is Change.REPLACE}, differing | unknown, live)
    drifted = differing & _drifted(handler, live)

    # An object whose create never finished holds no data. So keep its protection, and overwrite any other drift.
    disposable = live is not None and op.previous is None and bool(differing) and handler.is_disposable(live)
    unfinished = disposable and live is not None and handler.ownership(live).unfinished
    left = differing & set(op.kept) & ({"delete_protection"} if unfinished else differing)
    if not disposable:
        consents = op.consents() and not handler.holds_data and not op.adopt_id
        wipes = {name for name in lossy if declared[name].change is Change.UPDATE}
        left |= {name for name in wipes | (set() if consents else replaces & drifted) if not op.asks_for_loss(name)}
    wanted = wanted.with_values({name: current[name] for name in left})
    return Difference(wanted, (differing | unknown) - left, replaces - left, drifted - left, left)


def _comparable(handler: Handler[F, Live], live: Live | None) -> F:
    """The arguments, with unknown ones as they were, and those under `ignore_changes` as the object has them."""
    spec, previous = handler.spec, handler.op.previous
    known = {
        name: previous.values[name] if previous else spec.declared_arguments[name].blank() for name in spec.unknown
    }
    spec = spec.with_values(known)
    if live is None or not spec.identity.ignored:
        return spec
    if previous or handler.op.intent is Intent.ADOPT:  # as with Pulumi's own import
        ignored = list(filter(handler.op.ignores, spec.identity.ignored))
    else:  # a create that goes on with a finished object takes nothing off it
        is_finished = not handler.ownership(live).unfinished
        ignored = [name for name in spec.identity.ignored if is_finished and spec.declared_arguments[name].clears]
    seen = handler.observe(live, spec)
    return spec.with_values({name: seen[name] for name in ignored if name in seen})


def _drifted(handler: Handler[F, Live], live: Live | None) -> set[str]:
    """The arguments in which the object is no longer what the last `up` asked for."""
    if (previous := handler.op.previous) is None:
        return set()
    asked = previous.as_asked()
    seen = previous.values if live is None else handler.observe(live, asked)
    return {name for name, value in seen.items() if value != asked.values[name]}


def state_is_stale(handler: Handler[Any, Any]) -> bool:
    """Whether the state must be written again, even if the object already fits."""
    op = handler.op
    assert op.previous is not None
    declared, state = op.spec.declared_arguments, op.previous.values
    names = [n for n, it in declared.items() if not it.spellings and (it.loses or n not in op.kept)]
    now, then = op.identity, op.previous.identity
    return (
        (now.timeouts, now.parent_retains) != (then.timeouts, then.parent_retains)
        or op.relabels
        or (None not in (now.chosen, then.chosen) and now.chosen != then.chosen)
        or bool(now.refreshed and then.chosen is None)
        or (op.takes_over and (bool(state.get(FOUND)) or state.get(HOLDER) != op.holder))
        or any(map(op.edits, [*names, *(handler.planned_outputs & op.spec.values.keys() & state.keys())]))
    )


def is_as_recorded(handler: Handler[F, Live], live: Live) -> bool:
    """Whether the object is the resource's own, and a refresh would find no new drift."""
    if not handler.standing(live).usable:
        return False
    return all(handler.spec.values[name] == it for name, it in handler.observe(live, handler.spec.as_asked()).items())


def needs_nothing(handler: Handler[F, Live], live: Live | None) -> bool:
    """Whether the object is the resource's own, and just as the arguments describe it."""
    if live is None or not handler.standing(live).usable:
        return False
    difference = compare(handler, live)
    return not (difference.changed or difference.replaces or handler.repairs(live, difference.wanted))


def warn_of_drift(handler: Handler[F, Live], live: Live, difference: Difference[F]) -> None:
    """Says what changed outside Pulumi. The engine shows only how the arguments differ from the state."""
    op = handler.op
    if difference.drifted:
        op.warn(f"it was changed outside Pulumi. `up` changes {describe_edits(handler, live, difference.drifted)}.")
    for name in sorted(it for it in difference.left if op.spec.declared_arguments[it].loses):
        way = f"Set {name} to its present value"
        if op.spec.declared_arguments[name].change is Change.UPDATE:
            way += ". If you do want to lose that data, then run `pulumi up` and set it back"
        elif "allow_data_loss" in op.spec.declared_arguments and not handler.holds_data:
            way += ", or set allow_data_loss=True to get a new one"
        else:
            way += ", or get a new one with `pulumi up --replace`"
        edit = describe_edits(handler, live, {name})
        op.warn(f"it was changed outside Pulumi, and stays so: changing {edit} would destroy data. {way}.")
    if op.previous and not difference.replaces:
        asked = op.previous.as_asked()
        asked = asked.with_values({name: difference.wanted.values[name] for name in difference.left})
        for repair in handler.repairs(live, asked):
            if repair != OUT_OF_STEP or not (difference.drifted or op.identity.ignored or op.relabels):
                op.warn(repair)


def describe_edits(handler: Handler[F, Live], live: Live, names: set[str]) -> str:
    """In words, how these arguments differ from the object."""
    spec, seen = handler.spec, handler.observe(live, _comparable(handler, live))

    def edit(name: str) -> str:
        if name in spec.unknown:
            return f"perhaps {handler.op.term(name)}"
        values = f" from {seen.get(name)} to {spec.values[name]}"
        quotable = name not in spec.identity.secrets and name in seen and len(values) <= 400
        return handler.op.term(name) + (values if quotable else "")

    return "; ".join(map(edit, sorted(names)))
