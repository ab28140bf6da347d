"""Check, diff, create, read, update and delete, written once for every type of resource.

Check and diff name each step's effects. Create and update then get a gate that lets only those through.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from pulumi.dynamic import CheckFailure, CheckResult, CreateResult, DiffResult, ReadResult, UpdateResult

from ..cloud.api import Api
from ..cloud.session import Session
from ..errors import HetznerError
from ..fields import Fields
from ..identity import IDENTITY_KEY, Identity
from ..migrations import upgrade
from . import steps
from .checks import (
    CHECKS,
    adoption_matches,
    existing,
    other_state,
    problems,
    refuse_if_half_adopted,
    why_it_must_stay,
)
from .diff import is_as_recorded, needs_nothing, preview_of, state_is_stale, warn_of_drift
from .effects import Effect, caused, effects_of
from .gate import Gate
from .handler import HANDLERS, Handler, handler_for
from .inputs import (
    as_drift,
    checked_inputs,
    forecast,
    is_unedited,
    refreshed_arguments,
    warn_of_unknown_history,
    with_move,
)
from .intent import Intent, Verb, intent_of
from .operation import Operation, Preview
from .ownership import FOUND, HOLDER, SEEN_BY, Standing
from .presence import earlier_tokens, require_same_project, seen_by
from .program import Program
from .relink import relinked
from .replacement_checks import (
    REPLACEMENT_CHECKS,
    UNKNOWN_RETENTION,
    source_can_be_replaced,
    sources_will_be_free,
    warn_of_forced_sources,
)
from .replacements import Facts

Properties = Mapping[str, Any]


class Lifecycle:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.program = Program()

    def check(self, olds: Properties, news: Properties) -> CheckResult:
        with self.session.lock("check"):  # of two resources that clash, the second must see the first
            return self._check(olds, news)

    def _check(self, olds: Properties, news: Properties) -> CheckResult:
        news = upgrade(news)
        if not olds:
            self.program.note_stateless(Identity.model_validate(news[IDENTITY_KEY]))
        spec, previous, found = checked_inputs(news, _stored(olds) if olds else None, self.program)
        told = news[IDENTITY_KEY]
        self.program.note_program(spec, told.get("words", {}), told.get("declared", {}))
        op = self._operation("check", spec, previous, None)
        if not found:
            try:
                self.session.settings.validate()
                spec, found = self._examine_new(op, set(news)) or self._examine(op, set(news))
            except HetznerError as error:
                found = [op.worded(error)]
        self.program.note_checked(spec, previous)
        # A failure that names its property would print the value, even a secret one.
        return CheckResult(spec.properties(), [CheckFailure("", op.hushed(it)) for it in dict.fromkeys(found)])

    def diff(self, object_id: str, olds: Properties, news: Properties) -> DiffResult:
        """Compares with the live object, since a run that failed or was killed leaves the state behind it."""
        with self._call("plan", news, olds, object_id) as op:
            assert op.previous
            if op.intent is Intent.DEPENDANT:
                # Before replacing a network, Pulumi asks whether each dependant must be deleted first. Only arguments
                # that hold ids can require that, so treat other unknown values as unchanged.
                values = {n: op.previous.values[n] for n in op.spec.unknown if not op.spec.declared_arguments[n].link}
                op = replace(op, spec=op.spec.with_values(values))
            assert op.previous
            handler = handler_for(op)
            may_be_same = op.intent is Intent.REFRESH or (op.intent is Intent.EDIT and not state_is_stale(handler))
            live = self._glance(handler, lambda it: needs_nothing(handler, it)) if may_be_same else None
            live = live or self._look_up(handler)
            rights = None if live is None else handler.standing(live)
            is_given_away = rights is Standing.OTHER_RESOURCE
            if op.intent is Intent.DEPENDANT and is_given_away:
                return DiffResult(changes=False)  # its own check comes later, unless --target leaves it out
            if op.intent is Intent.REFRESH and (rights is None or not rights.usable):
                return DiffResult(changes=True)
            if rights is Standing.OTHER_STATE:
                raise other_state(op, handler.ownership(live))
            if is_given_away:
                refuse_if_half_adopted(op, handler.ownership(live))
            if rights is None or not rights.usable:
                return self._lost(handler, given_away=is_given_away)
            return self._compare(handler, live, object_id)

    def create(self, news: Properties) -> CreateResult:
        with self._call("create", news) as op:
            object_id, state = steps.create(handler_for(op, relinked(op)))
            return CreateResult(object_id, state.properties())

    def read(self, object_id: str, properties: Properties) -> ReadResult:
        lookup = properties[IDENTITY_KEY].get("lookup")
        with self._call("read", properties, None if lookup else properties, object_id) as op:
            handler = handler_for(op)
            if op.identity.keeps_former:
                self.program.note_letting_go(op.spec)
            # A `get` has no values yet, unlike a refresh.
            is_get = lookup and not properties.keys() & op.spec.declared_arguments.keys()
            if is_get:
                self.program.note_read(handler.collection, object_id)
            if lookup:
                live = handler.fetch(object_id)
            else:
                live = self._glance(handler, lambda it: is_as_recorded(handler, it)) or self._look_up(handler)
            if live is None:
                if is_get:  # newer engines would take an empty answer for an object
                    raise HetznerError(f"There is no {op.identity.kind} {object_id} in this project. Check the id.")
                return ReadResult("", {})
            if not lookup and not handler.standing(live).usable:
                return ReadResult(object_id, op.spec.properties())  # it stays, so that diff can guard its dependants
            if lookup:
                state = op.spec.with_values(handler.observe_all(live))
            else:
                state = op.spec.with_drift(handler.observe(live, op.spec.as_asked()))
            outputs = state.with_values(handler.outputs(live) | ({} if lookup else seen_by(op))).properties()
            if state.properties() == op.spec.properties():
                return ReadResult(object_id, outputs)
            # With drift in the inputs too, the next preview shows what it will repair.
            left_out = {*op.spec.declared_outputs.keys() - handler.planned_outputs, FOUND, HOLDER, SEEN_BY}
            inputs = outputs | {name: op.spec.declared_arguments[name].blank() for name in op.kept}
            return ReadResult(object_id, outputs, {k: v for k, v in inputs.items() if k not in left_out})

    def update(self, object_id: str, olds: Properties, news: Properties) -> UpdateResult:
        with self._call("update", news, olds, object_id) as op:
            return UpdateResult(steps.update(handler_for(op), object_id).properties())

    def delete(self, object_id: str, olds: Properties) -> None:
        with self._call("delete", olds, olds, object_id) as op:
            handler = handler_for(op)
            if self.program.lets_go(op.spec):
                op.warn(f"{object_id} stays, with its data. `trainshed orphans` lists it.")
                return
            replacement = self.program.replacements.get(op.identity.kind, object_id)
            if replacement and replacement.given_away:  # with all its parts
                return
            sources_will_be_free(op)
            # If the diff reported the object as gone, the plan named no deletion. So leave it, even if it exists.
            is_named = not self.program.was_compared(op.spec) or self.program.state_id(op.spec) == object_id
            steps.delete(handler, lambda: self._look_up(handler) if is_named else None)
            self.program.note_deleted(op.spec)

    def _compare(self, handler: Handler[Any, Any], live: Any, object_id: str) -> DiffResult:
        """The diff of an object that is the resource's own. It refuses what would fail, and names the effects."""
        op = handler.op
        assert op.previous
        preview = preview_of(handler, live)
        difference = preview.difference
        if op.intent is Intent.DEPENDANT:
            source_can_be_replaced(preview)
        if op.intent is Intent.DEPENDANT and not difference.replaces & op.spec.unknown:
            return DiffResult(changes=False)  # drift waits for its own check, as the program may withdraw consent
        if op.intent in (Intent.EDIT, Intent.DEPENDANT):
            self.program.note_state(op.spec, op.previous, object_id)
            checks = (
                (*REPLACEMENT_CHECKS, *handler.replacement_checks) if difference.replaces else handler.repair_checks
            )
            if difference.drifted and not op.spec.unknown:  # the check skips a resource that was not edited
                checks += handler.checks
            for refusal in problems(preview, checks):
                raise HetznerError(refusal)
            self._name(preview, effects := effects_of(preview))
            if difference.replaces and not (effects or preview.replacement_is_certain):  # it is retained
                op.warn(f"`up` may replace it, because {op.because_of(difference.replaces)}.")
            if difference.replaces:
                facts = Facts(certain=preview.replacement_is_certain, users=handler.users(live))
                if op.intent is Intent.DEPENDANT:
                    facts["sources"] = tuple(preview.linked_ids)
                self.program.replacements.note(op.identity, object_id, **facts)
        warn_of_drift(handler, live, difference)
        changes = difference.changed or state_is_stale(handler) or handler.repairs(live, difference.wanted)
        replaces = sorted(difference.replaces)
        return DiffResult(changes=bool(changes or replaces), replaces=replaces, delete_before_replace=True)

    def _examine_new(self, op: Operation[Any], written: set[str]) -> tuple[Fields, list[str]] | None:
        """Checks a new resource against the shared listings. None if they show an object or a reason to refuse."""
        if op.intent is not Intent.CREATE_OR_FORCED:
            return None
        op.api.survey()
        with suppress(HetznerError), op.api.sharing():
            if existing(handler_for(op)) is None and not (result := self._examine(op, written))[1]:
                return result
        return None

    def _examine(self, op: Operation[Any], written: set[str]) -> tuple[Fields, list[str]]:
        """Runs the checks. Returns the inputs with what is known in advance, and the refusals."""
        spec = with_move(op, op.spec.with_values(handler_for(op).planned()))
        warn_of_unknown_history(op)
        if op.previous and is_unedited(spec, op.previous) and not op.takes_over:
            return forecast(preview_of(handler_for(op, spec), None)), []
        if (live := existing(handler_for(op, spec))) is not None and handler_for(op).await_quick_actions():
            live = existing(handler_for(op, spec))
        if op.intent is Intent.ADOPT and spec.values.get(spec.name_argument) == spec.identity.default_name:
            # An adopted object keeps its name unless the program gives one.
            identity = spec.identity.model_copy(update={"default_name": live.name})
            spec = spec.with_values({spec.name_argument: live.name}, identity)
        if op.previous and (refreshed := refreshed_arguments(handler_for(op, spec), live)):
            spec = spec.with_values({}, spec.identity.model_copy(update={"refreshed": refreshed}))
            op = replace(op, previous=as_drift(op.previous, spec))
        preview = preview_of(handler := handler_for(op, spec), live)
        checks = (*CHECKS, sources_will_be_free, *REPLACEMENT_CHECKS, *handler.replacement_checks, *handler.checks)
        refusals = list(problems(preview, [lambda it: adoption_matches(it, written)]))
        if refusals := refusals or list(problems(preview, checks)):
            return spec, refusals
        if op.previous is None:  # otherwise the diff, which knows the id, names the effects
            self._name(preview, effects_of(preview))
        # A child's diff takes the successor that a killed run made, which has the same id, for drift.
        is_unfit_child = live is not None and preview.difference.replaces and not handler.objects(live)
        is_unnamed = not self.program.was_compared(spec) or (is_unfit_child and not self.program.named(spec))
        if preview.plan_deletes_it and is_unnamed:
            self._name(preview, caused(handler.losses(live), "of its provider or options"))
        if preview.found and op.previous is None and not (preview.difference.replaces or preview.plan_deletes_it):
            self.program.note_continued(spec, preview.found.id)
        if preview.may_be_forced or preview.plan_deletes_it:
            self._note_undiffed_replacement(preview)
        elif preview.found and op.intent is Intent.CREATE_OR_FORCED and not op.identity.retained:
            # The object is labelled as retained, but the program no longer retains it.
            obstacle = why_it_must_stay(preview)
            self.program.replacements.note(
                op.identity, preview.found.id, certain=False, deletes=False, obstacle=obstacle
            )
        return forecast(preview), []

    def _note_undiffed_replacement(self, preview: Preview[Any, Any]) -> None:
        """The engine asks for no diff if a provider move or `up --replace` causes the replacement."""
        assert preview.found
        handler, live, object_id = preview.handler, preview.live, preview.found.id
        if preview.may_be_forced:  # not the object itself, which a create after a killed run goes on with
            losses = [it for it in handler.losses(live) if it.object_id != object_id]
            self.program.note_at_risk(it.harm for it in losses)
            self._name(preview, caused([it for it in losses if it.what == "restart"], "", certain=False))
            warn_of_forced_sources(preview)
        obstacle = why_it_must_stay(preview) or (UNKNOWN_RETENTION if preview.retention_is_unknown else None)
        self.program.replacements.note(
            preview.identity, object_id, certain=True, obstacle=obstacle, users=handler.users(live)
        )

    def _name(self, preview: Preview[Any, Any], effects: list[Effect]) -> None:
        steps.refuse_without_rights(preview.handler, preview.live, effects)
        self.program.note_named(preview.spec, {it.harm: it.certain for it in effects})
        for effect in effects:
            preview.warn(str(effect))

    def _glance(self, handler: Handler[Any, Any], suffices: Callable[[Any], bool]) -> Any:
        """The object from the shared listing, which saves a request. After None, the caller must use `_look_up`."""
        if self.session.has_written:
            return None
        with handler.api.sharing():
            live = handler.fetch(str(handler.op.object_id))
        if live is None or handler.has_vanished(live) or self.session.has_written or not suffices(live):
            return None
        if handler.proves_the_project(live):
            self.program.note_tokens(earlier_tokens(handler.op))
        return live

    def _look_up(self, handler: Handler[Any, Any]) -> Any:
        """The object whose id is in the state. None only if it was really deleted."""
        op = handler.op
        assert op.object_id
        if op.verb != "delete":  # which waits for its own object
            handler.await_quick_actions()
        live = handler.fetch(op.object_id)
        if live is None or handler.has_vanished(live):
            require_same_project(op)
        elif handler.proves_the_project(live):
            self.program.note_tokens(earlier_tokens(op))
        return live

    def _lost(self, handler: Handler[Any, Any], *, given_away: bool) -> DiffResult:
        op = handler.op
        assert op.previous
        assert op.object_id
        self.program.note_state(op.spec, op.previous, None)
        obstacle = (
            f"{op.object_id} now belongs to another resource. "
            "Read it with `get` in place of declaring it, or remove both from the program."
        )
        facts: Facts = {"given_away": True, "obstacle": obstacle} if given_away else {}
        self.program.replacements.note(op.identity, op.object_id, **facts | Facts(certain=True, deletes=False))
        fate = "belongs to another resource now, and stays" if given_away else "no longer exists"
        empty = " The new one will be empty." if handler.holds_data else ""
        op.warn(f"{op.object_id} {fate}. `up` creates another.{empty}")
        return DiffResult(changes=True, replaces=["id"], delete_before_replace=True)

    def _operation(self, verb: Verb, spec: Fields, previous: Fields | None, object_id: str | None) -> Operation[Any]:
        self.program.note_call(spec, previous)
        intent = intent_of(
            verb,
            has_state=previous is not None,
            seen=self.program.recorded(spec) is not None,
            checked=self.program.planned(spec.identity.current) is not None,
            adopts=bool(spec.values.get("adopt_id")) and "adopt_id" not in spec.unknown,
            unknown=bool(spec.unknown),
        )
        gate = Gate(self.program.named(spec) if verb in ("create", "update") else ())
        timeout = spec.identity.timeouts.get("read" if verb == "plan" else verb)
        api = Api(self.session, timeout, gate, remembers=verb == "check")
        if previous and intent is Intent.EDIT:
            previous = as_drift(previous, spec)
        return Operation(verb, intent, api, gate, spec, previous, object_id, self.program)

    @contextmanager
    def _call(
        self, verb: Verb, news: Properties, olds: Properties | None = None, object_id: str | None = None
    ) -> Iterator[Operation[Any]]:
        spec = self.program.under_present_name(_stored(news)) if verb == "delete" else _stored(news)
        op = self._operation(verb, spec, _stored(olds) if olds else None, object_id)
        try:
            yield op
        except HetznerError as error:
            subject = f"{op.identity.kind} {op.identity.resource!r}"
            raise HetznerError(f"Cannot {verb} {subject}. {op.worded(error)}") from None


def _stored(properties: Properties) -> Fields:
    return HANDLERS[properties[IDENTITY_KEY]["kind"]].fields.stored(upgrade(properties))
