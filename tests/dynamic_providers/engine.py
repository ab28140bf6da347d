"""A model of Pulumi's engine: which calls a dynamic provider gets, in which order and with what.

It follows pkg/resource/deploy/step_generator.go and step.go of pulumi/pulumi, at 3.125 and at 3.259. It leaves out
imports, update plans, hooks, `--target-dependents` and replacements that create first, which we never ask for.
"""

import re
import uuid
from collections.abc import Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from pulumi.output import Unknown
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.rpc import UNKNOWN

HETZNER = "pulumi-python:dynamic/hetzner:"
SINCE_3_133 = resource_pb2.RESOURCE_MONITOR_FEATURE_PARAMETERIZATION
SINCE_3_231 = resource_pb2.RESOURCE_MONITOR_FEATURE_SENDS_OPTIONS_TO_HOOKS


@dataclass(frozen=True)
class Engine:
    """Every difference between the two engines that a dynamic provider can meet."""

    name: str
    provider_move_replaces: bool  # until 3.151; since then only if DiffConfig says so, and ours cannot
    inherits_retention: str | None  # from 3.158 "after" the transforms have run, and from 3.225 "before"
    empty_id_fails_get: bool  # until 3.188
    replaces_by_option: bool  # replace_with (3.207), replacement_trigger (3.208) and a deleted_with target (3.260)
    features: frozenset  # those that tell the SDK the engines apart

    def __str__(self):
        return self.name


OLD = Engine(
    "3.125",
    provider_move_replaces=True,
    inherits_retention=None,
    empty_id_fails_get=True,
    replaces_by_option=False,
    features=frozenset(),
)
CURRENT = Engine(
    "current",
    provider_move_replaces=False,
    inherits_retention="before",
    empty_id_fails_get=False,
    replaces_by_option=True,
    features=frozenset({SINCE_3_133, SINCE_3_231}),
)
ENGINES = (OLD, CURRENT)
IN_BETWEEN = [
    replace(CURRENT, name=name, inherits_retention=when, features=frozenset({SINCE_3_133}))
    for name, when in (("3.157", None), ("3.224", "after"), ("3.230", "before"))
]


class Refused(Exception):
    """Check failed, as it does in a preview."""


class EngineError(Exception):
    """The engine itself stopped the run."""


class _StepFailed(Exception):
    """Under `--continue-on-error`, this ends the steps of one resource."""


@dataclass
class Entry:
    """One resource in the state, or what a program asks it to be. Links hold `uid`s, which aliases do not change."""

    types: str  # as in the URN: the parents' types, then its own
    name: str
    inputs: dict
    asked: dict = field(default_factory=dict, kw_only=True)  # the arguments that the program wrote, before any Check
    uid: object = field(default_factory=object)
    id: str = ""
    outputs: dict = field(default_factory=dict)
    parent: object = None
    provider: object = None
    dependencies: frozenset = frozenset()
    sources: dict = field(default_factory=dict)  # for each argument, the resources that it reads
    secrets: frozenset = frozenset()  # the outputs that the state encrypts
    protect: bool | None = None
    retain_on_delete: bool | None = None
    ignore_changes: tuple = ()
    deleted_with: object = None
    replace_with: frozenset = frozenset()
    replacement_trigger: object = None
    delete_before_replace: bool = False
    awaits_replacement: bool = False  # deleted, and not yet made again

    def __getitem__(self, name):
        return self.id if name == "id" else self.outputs[name]

    @property
    def key(self):
        return self.types, self.name

    @property
    def type(self):
        return self.types.rpartition("$")[2]

    @property
    def kind(self):
        """Such as "Server", or None for a provider or a component."""
        return self.type.removeprefix(HETZNER) if self.type.startswith(HETZNER) else None


def over_the_wire(value):
    """Numbers become floats, None vanishes, and anything else that JSON lacks is an error."""
    if isinstance(value, Mapping):
        return {key: over_the_wire(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [over_the_wire(item) for item in value]
    if isinstance(value, Unknown) or value == UNKNOWN:
        return Unknown()
    assert value is None or isinstance(value, str | int | float), value
    return float(value) if type(value) is int else value


class Deployment:
    """One command. It changes `state`, a dict by uid, as each step ends.

    `start(inputs)` gives a provider's process with that config. `observe(verb, entry)` gives a context for a write;
    that of "replace" holds the deletes of a replacement, and is also told what asked for it and the goal.
    """

    def __init__(self, engine, state, start, observe, *, preview=False, forced=(), targets=None, go_on=False):
        self.engine, self.state, self.preview, self.forced, self.targets = engine, state, preview, forced, targets
        self.steps = {}
        self.deletions = []  # the entries that the table shows as deleted or replaced, and that are not retained
        self.goals = []  # what the program asks of each targeted resource
        self.races = False  # a dependant was deleted early, which the program no longer makes depend on its source
        self._go_on, self._errors, self._failed = go_on, [], {}
        self._start, self._observe = start, observe
        self._processes = {}
        self._unclaimed = {entry.key: entry for entry in state.values()}
        self._former_keys = {}
        self._registered = {}  # each goal by uid
        self._deleted_early, self._replaced, self._skipped = set(), set(), set()

    def register(self, goal, aliases):
        """The entry that the program gets back."""
        goal = self._with_inherited_options(goal)
        old = self._claim(goal, aliases)
        goal.uid = old.uid if old else goal.uid
        self._registered[goal.uid] = goal
        if not goal.kind:
            self._processes.pop(goal.uid, None)
            new_id = "" if self.preview else str(uuid.uuid4())  # as the engine draws it for a provider
            return self._store(goal, old.id if old else new_id, goal.inputs)
        written = {key: value for key, value in goal.inputs.items() if key not in ("__provider", "trainshed")}
        kept = _ignoring(goal.ignore_changes, old.asked, written) if old else written
        goal.asked = over_the_wire(kept)
        with suppress(_StepFailed):
            if not self._needs(goal) & self._failed.keys():
                self.steps[goal.name], entry = self._step(goal, old, over_the_wire(written))
                return entry
        self._failed[goal.uid] = goal
        self._deleted_early = {uid for uid in self._deleted_early if self.state[uid].awaits_replacement}
        return replace(goal, outputs={})

    def read(self, goal):
        result = self._process(goal).read(goal.id, over_the_wire(goal.inputs))
        if not result.id and self.engine.empty_id_fails_get:
            raise EngineError(f"resource '{goal.id}' does not exist")
        return replace(goal, outputs=over_the_wire(result.outs))

    def delete_the_rest(self):
        doomed = [it for it in self.state.values() if it.uid not in self._registered and self._is_targeted(it)]
        uids = {it.uid for it in doomed}
        for entry in self.state.values():
            if entry.uid not in uids and entry.uid not in self._registered and self._needs(entry) & uids:
                raise EngineError(f"{entry.name} will be destroyed but was not specified in --target list")
        for entry in reversed(self._sources_first(doomed)):
            if entry.uid in self._needed_by(self._failed):
                continue
            try:
                if entry.kind:
                    if not entry.awaits_replacement:
                        self._require_unprotected(entry, "deleted")
                        self._delete(entry, uids | self._deleted_early)
                    self.steps[entry.name] = "create, delete" if entry.name in self.steps else "delete"
                del self.state[entry.uid]
            except _StepFailed:
                self._failed[entry.uid] = entry
        if self._errors:
            raise self._errors[0]

    def refresh(self):
        """The names of the resources whose state changed."""
        changed = set()
        for old in [it for it in self.state.values() if it.kind and not it.awaits_replacement]:
            result = self._process(old).read(old.id, over_the_wire(old.outputs))
            assert result.outs is not None
            if result.id:
                inputs = old.inputs if result.inputs is None else _returned(result.inputs, old.inputs)
                new = self._store(replace(old, inputs=inputs), result.id, _returned(result.outs, old.outputs))
                self._diff(new, old.inputs)  # only for the display, but an error here fails the refresh
            else:
                del self.state[old.uid]
            if not result.id or new.outputs != old.outputs:
                changed.add(old.name)
        self._unclaimed = {entry.key: entry for entry in self.state.values()}
        return changed

    def _with_inherited_options(self, goal):
        if parent := self._registered.get(goal.parent):
            goal.deleted_with = goal.deleted_with or parent.deleted_with
        return goal

    def _claim(self, goal, aliases):
        """The old entry under this URN, one of its aliases, or one that follows from its parent's alias."""
        keys = [goal.key, *aliases]
        if goal.parent in self._former_keys:
            (types, name), present = self._former_keys[goal.parent], self._registered[goal.parent].name
            for _, own in list(keys):
                keys.append((f"{types}${goal.type}", name + own[len(present) :] if own.startswith(present) else own))
        for key in keys:
            if old := self._unclaimed.pop(key, None):
                if key != goal.key:
                    self._former_keys[old.uid] = key
                return self.state[old.uid]
        return None

    def _step(self, goal, old, written):
        if not self._is_targeted(goal):
            return self._pass_over(goal, old)
        self.goals.append(goal)
        anew = replace(goal, asked=written)  # a replacement takes even ignored arguments from the program
        if self._needs(goal) & self._skipped:
            raise EngineError(f"{goal.name} depends on a resource that was not specified in --target list")
        if old is None:
            return "create", self._create(goal, self._check(goal, {}, goal.inputs))
        self.races |= old.uid in self._deleted_early and not self._needs(goal) & (self._replaced | self._deleted_early)
        if old.uid in self._deleted_early and old.key == goal.key:
            return "replace", self._create(anew, self._check(goal, {}, goal.inputs))
        reason = "forced"
        if goal.name not in self.forced:
            inputs = self._check(goal, old.inputs, _ignoring(goal.ignore_changes, old.inputs, goal.inputs))
            if (reason := self._reason_to_replace(goal, old) or "diff") == "diff":
                diff = self._diff(replace(old, provider=goal.provider), inputs)
                if not (old.awaits_replacement or (diff.changes and diff.replaces)):
                    new = replace(goal, inputs=inputs)
                    if diff.changes:
                        return "update", self._update(new, old)
                    return "same", self._store(new, old.id, old.outputs)
        inputs = self._check(goal, {}, goal.inputs)
        assert goal.delete_before_replace
        if goal.protect:
            self._require_unprotected(old, "replaced")
        with nullcontext() if self.preview else self._observe("replace", old, reason, goal):
            self._delete_with_dependants(old)
        return "replace", self._create(anew, inputs)

    def _pass_over(self, goal, old):
        if old is None:
            self._skipped.add(goal.uid)
            return "same", replace(goal, inputs={})
        if old.uid in self._deleted_early:  # Check is skipped, so it is made again from its old inputs
            return "replace", self._create(replace(goal, asked=old.asked), old.inputs)
        return "same", old

    def _reason_to_replace(self, goal, old):
        """What replaces the resource without a Diff, if anything does."""
        if old.provider != goal.provider and self.engine.provider_move_replaces:
            return "provider"
        triggers = {repr(it.replacement_trigger) for it in (old, goal)}
        triggered = len(triggers) == 2 and "None" not in triggers
        return "forced" if self.engine.replaces_by_option and (triggered or _follows(goal) & self._replaced) else None

    def _delete_with_dependants(self, root):
        """The engine asks each dependant whether unknown values in place of these would replace it too."""
        doomed = {root.uid: root}
        for entry in self._sources_first(it for it in self.state.values() if it.uid not in self._registered):
            unknown = {key: Unknown() for key, uids in entry.sources.items() if uids & doomed.keys()}
            follows = self.engine.replaces_by_option and _follows(entry) & doomed.keys()
            if entry.kind and (follows or (unknown and self._diff(entry, entry.inputs | unknown).replaces)):
                doomed[entry.uid] = entry
        dependants = [it for it in reversed(doomed.values()) if it is not root and it.uid not in self._deleted_early]
        for entry in dependants:
            self._require_unprotected(entry, "replaced")
        self._deleted_early |= {it.uid for it in dependants}
        self._replaced.add(root.uid)
        gone = self._deleted_early | ({root.uid} if self.engine.replaces_by_option else set())
        for entry in dependants if root.awaits_replacement else [*dependants, root]:
            self._delete(entry, gone)
            self.state[entry.uid] = replace(entry, awaits_replacement=True)

    def _check(self, goal, olds, news):
        result = self._process(goal).check(over_the_wire(olds), over_the_wire(news))
        if result.failures:
            assert all(failure.property == "" for failure in result.failures)
            raise Refused("\n".join(failure.reason for failure in result.failures))
        return _returned(result.inputs, news)

    def _diff(self, old, inputs):
        return self._process(old).diff(old.id, over_the_wire(old.outputs), over_the_wire(inputs))

    def _create(self, goal, inputs):
        new = replace(goal, inputs=inputs)
        if goal.uid in self._deleted_early:
            self._deleted_early.remove(goal.uid)
            self._replaced.add(goal.uid)
        if self.preview:
            return self._store(new, "", inputs)
        with self._writing("create", new):
            result = self._process(new).create(over_the_wire(inputs))
            new.id, new.outputs = result.id, _returned(result.outs, inputs)
        return self._store(new, new.id, new.outputs)

    def _update(self, new, old):
        if self.preview:
            return self._store(new, old.id, new.inputs)
        new.id = old.id
        with self._writing("update", new):
            result = self._process(new).update(old.id, over_the_wire(old.outputs), over_the_wire(new.inputs))
            new.outputs = _returned(result.outs, new.inputs)
        return self._store(new, old.id, new.outputs)

    def _delete(self, entry, going_too):
        if entry.retain_on_delete or entry.deleted_with in going_too:
            return
        self.deletions.append(entry)
        if not self.preview:
            with self._writing("delete", entry):
                self._process(entry).delete(entry.id, over_the_wire(entry.outputs))

    @contextmanager
    def _writing(self, verb, entry):
        """Only a failed write lets `--continue-on-error` go on. A failed Check or Diff ends the run."""
        try:
            with self._observe(verb, entry):
                yield
        except Exception as error:
            if not self._go_on:
                raise
            self._errors.append(error)
            raise _StepFailed from error

    def _store(self, entry, id, outputs):
        self.state[entry.uid] = replace(entry, id=id, outputs=outputs)
        return self.state[entry.uid]

    def _process(self, entry):
        if entry.provider not in self._processes:
            self._processes.setdefault(entry.provider, self._start(self.state[entry.provider].inputs))
        return self._processes[entry.provider]

    def _is_targeted(self, entry):
        return self.targets is None or entry.name in self.targets

    def _require_unprotected(self, entry, done):
        if entry.protect:
            raise EngineError(f"{entry.name} cannot be {done}, as it is marked for protection")

    def _needs(self, entry):
        return {entry.parent, entry.provider, entry.deleted_with, *entry.dependencies}

    def _needed_by(self, entries):
        """All that these depend on, in the program or in the state, however indirectly."""
        needed, waiting = set(), [*entries.values(), *(self.state[uid] for uid in entries.keys() & self.state.keys())]
        while waiting:
            new = self._needs(waiting.pop()) & self.state.keys() - needed
            needed |= new
            waiting += [self.state[uid] for uid in new]
        return needed

    def _sources_first(self, entries):
        def depth(entry):
            return 1 + max((depth(self.state[uid]) for uid in self._needs(entry) & self.state.keys()), default=0)

        return sorted(sorted(entries, key=lambda it: it.name, reverse=True), key=depth)


def _follows(entry):
    return {entry.deleted_with, *entry.replace_with}


def _returned(properties, given):
    """The SDK's host puts the pickled provider back."""
    return over_the_wire({**properties, "__provider": given.get("__provider")})


def _ignoring(paths, olds, news):
    for path in paths:
        news = _reset(re.findall(r'[^.\[\]"]+', path), olds, news)
    return news


def _reset(path, old, new):
    if not path:
        return old
    step, *rest = path
    if isinstance(old, list) and isinstance(new, list):
        return [_reset(rest, old[n], it) if step in ("*", str(n)) and n < len(old) else it for n, it in enumerate(new)]
    if not isinstance(new, dict):
        return new
    old = old if isinstance(old, dict) else {}
    keys = old.keys() | new.keys() if step == "*" else {step}
    return new | {key: _reset(rest, old.get(key), new.get(key)) for key in keys}
