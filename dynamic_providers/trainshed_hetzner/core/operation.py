"""One call from the engine, for one resource."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pulumi.runtime.rpc import UNKNOWN

from ..cloud.api import Api
from ..cloud.catalogue import Catalogue
from ..errors import HetznerError
from ..fields import Fields, leaves
from ..identity import STATE_KEY, Identity, Ownership, digest, stack_hash
from .gate import Gate
from .intent import Intent, Verb
from .ownership import FOUND, HOLDER, Claimant, Standing, standing, standing_to_adopt
from .program import Program

F = TypeVar("F", bound=Fields)
Live = TypeVar("Live")


@dataclass(frozen=True)
class Operation(Generic[F]):
    verb: Verb
    intent: Intent
    api: Api
    gate: Gate
    spec: F  # what the program asks for
    previous: F | None  # what the state holds: the inputs in a check, and otherwise the outputs
    object_id: str | None  # the id in the state, which a check is not told
    program: Program

    @property
    def identity(self) -> Identity:
        return self.spec.identity

    @property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.api)

    @property
    def adopt_id(self) -> str | None:
        return None if "adopt_id" in self.spec.unknown else self.spec.values.get("adopt_id")

    @property
    def checked(self) -> bool:
        """Whether this run has checked the resource, which shows that the program still declares it."""
        return self.program.planned(self.identity.current) is not None

    @property
    def recorded(self) -> Fields | None:
        """What the state holds, even in a replacement's second check or its create, which are given nothing."""
        return self.previous or self.program.recorded(self.spec)

    @property
    def changes_provider(self) -> bool:
        return self.program.changes_provider(self.spec)

    @property
    def checks_a_provider_move(self) -> bool:
        """Such a replacement is not diffed, so its check must find the old object without an id."""
        return self.verb == "check" and self.changes_provider and not self.program.was_compared(self.spec)

    @property
    def takes_over(self) -> bool:
        return self.program.has_label(self.api.session.settings.take_over)

    @property
    def take_over_step(self) -> str:
        command = "pulumi destroy" if self.intent is Intent.DELETE and not self.checked else "pulumi up"
        return f"`TRAINSHED_TAKE_OVER={self.program.stack or self.identity.stack} {command}`"

    @property
    def state_mark(self) -> str:
        """The mark that tells this state from others with its names. Empty in a first preview, and up to 0.2.0."""
        mark = self.spec.values.get(STATE_KEY)
        return "" if mark in (None, UNKNOWN) else str(mark)

    @property
    def holder(self) -> str:
        """The mark for this resource's objects. It stays as it was first written, even if the provider changes."""
        stays = self.previous and not self.previous.values.get(FOUND)
        return (self.previous.values.get(HOLDER) if self.previous and stays else None) or self.state_mark

    @property
    def relabels(self) -> bool:
        """Whether the stack, the resource or its provider has another name than at the last `up`."""
        assert self.previous
        now, then, mark = self.identity, self.previous.identity, self.previous.values.get(STATE_KEY)
        return (now.stack, now.current) != (then.stack, then.current) or mark not in (None, self.state_mark)

    def token_hash(self, identity: Identity) -> str:
        return digest(identity.stack, self.api.session.settings.token, length=16)

    def in_this_stack(self, found: Ownership) -> bool:
        """Whether the object's labels name this stack, as it is called now or was at the last `up`."""
        return found.stack in self._stacks()

    def has_present_name(self, found: Ownership) -> bool:
        """Whether the object's labels name this stack as it is called now. Another may have taken its former name."""
        return found.stack == stack_hash(self.program.stack or self.identity.stack)

    def goes_as_a_dependant(self, server: Ownership) -> bool:
        """Whether the engine deletes this server before a network or an address that it uses."""
        is_unrecorded = server.unfinished or self.has_yet_to_take_over(server)
        return self.in_this_stack(server) and not (server.retained or is_unrecorded or self.has_come_first(server))

    def has_come_first(self, server: Ownership) -> bool:
        """Then it no longer depends on this resource. In `up` the order may differ, and it would go unnamed."""
        return self.program.compared(server) is not None and not self.program.will_delete("servers", server.id)

    def has_yet_to_take_over(self, found: Ownership) -> bool:
        """Whether another state with this stack's names holds the object, as in a take-over or after a failed one."""
        if not self.in_this_stack(found) or self.may_have_marked(found):
            return False
        earlier = [self.recorded.values.get(it) for it in (STATE_KEY, HOLDER)] if self.recorded else []
        may_be_ours = self.program.has_other_providers or any(map(found.has_mark, filter(None, earlier)))
        return self.takes_over or bool(self.state_mark and self.program.stack and not may_be_ours)

    def may_have_marked(self, found: Ownership) -> bool:
        """Whether the object has this state's mark, or is from a release that wrote none."""
        return found.mark is None or found.has_mark(self.state_mark)

    def standing(self, found: Ownership, *, recorded: bool | None = None) -> Standing:
        """`recorded` says whether the state holds the object's id. By default that is the resource's own id."""
        if recorded is None:
            recorded = self.previous is not None or found.id == self.program.state_id(self.spec)
        state = self.recorded.values if self.recorded else {}
        claimant = Claimant(
            self.identity.owner,
            self._stacks(),
            self.state_mark,
            recorded,
            # A check is given no outputs, so it leaves this question to the diff.
            holder=found.mark if self.verb == "check" and self.previous else state.get(HOLDER),
            only_found=bool(state.get(FOUND)) and not state.get("adopt_id"),
            later_owners=frozenset(it.identity.current for it in (self.spec, self.recorded) if it),
            takes_over=self.takes_over,
        )
        return (standing_to_adopt if self.intent is Intent.ADOPT else standing)(found, claimant)

    def _stacks(self) -> frozenset[str]:
        return frozenset(stack_hash(spec.identity.stack) for spec in (self.spec, self.recorded) if spec)

    def consents(self, name: str = "allow_data_loss", value: object = True) -> bool:
        """Whether the argument consents to a loss, or may once it is known. Under `ignore_changes` it never does."""
        return name not in self.identity.ignored and self.spec.values.get(name) in (value, UNKNOWN)

    def edits(self, name: str) -> bool:
        """Whether the program gives this argument another value than it did at the last `up`."""
        return self.previous is None or self.spec.as_asked().values[name] != self.previous.as_asked().values[name]

    def ignores(self, name: str) -> bool:
        """Whether `ignore_changes` covers the argument. An edit can pass it if it names only a part."""
        has_parts = isinstance(self.spec.values.get(name), list | dict)
        return name in self.identity.ignored and not (self.previous and has_parts and self.edits(name))

    def asks_for_loss(self, name: str) -> bool:
        """Whether the program's own edit of this argument is one that destroys something."""
        loses = self.spec.declared_arguments[name].loses
        if self.previous is None or loses is None or name in self.kept or not self.edits(name):
            return False
        return loses(self.previous.as_asked().values[name], self.spec.values[name])

    @property
    def kept(self) -> list[str]:
        """The arguments that the program never set. Their live values stay, and are not reset to the defaults."""
        return self.identity.kept or []

    def term(self, argument: str) -> str:
        """The argument's name, or the setting that stands for it in the component that declared the resource."""
        return self.program.words(self.spec).get(argument, argument)

    def because_of(self, arguments: Collection[str]) -> str:
        unknown = ", which is not known yet" if self.spec.unknown.issuperset(arguments) else ""
        return f"of {' and '.join(sorted(set(map(self.term, arguments))))}{unknown}"

    def warn(self, message: str) -> None:
        """Prints a warning once. A dynamic provider has no channel for it, but the engine shows standard error."""
        line = self.hushed(f"warning: {self.identity.kind} {self.identity.resource!r}: {message}\n")
        with self.api.session.lock("stderr"):  # a text stream is not thread-safe
            self.api.session.cached(line, lambda: sys.stderr.write(line))

    def worded(self, error: HetznerError) -> str:
        """The error in the terms of the component that declared the resource, and without secrets."""
        return self.hushed(error.worded(self.program.words(self.spec)))

    def hushed(self, message: str) -> str:
        for spec in filter(None, (self.spec, self.previous)):
            for value in leaves([spec.values.get(name) for name in spec.identity.secrets]):
                if isinstance(value, str) and len(value) > 2:
                    message = message.replace(value, "[secret]")
        return message


@dataclass(frozen=True)
class Difference(Generic[F]):
    """How the object differs from the arguments."""

    wanted: F  # the arguments that an update applies: ignored and `left` ones are as the object has them
    changed: set[str]
    replaces: set[str]
    drifted: set[str]  # those of `changed` that someone changed outside Pulumi
    left: set[str]  # these differ and stay so, because applying them would remove what the program never set


@dataclass(frozen=True)
class Preview(Operation[F], Generic[F, Live]):
    """What a check gets. Reading an argument that is still unknown skips the check."""

    handler: Any  # its `Handler`, which imports this module
    live: Live | None
    found: Ownership | None  # of `live`
    rights: Standing | None  # to `live`
    difference: Difference[F]

    @property
    def creating(self) -> bool:
        return bool(self.difference.replaces) or (self.previous is None and not self.spec.values.get("adopt_id"))

    @property
    def plan_deletes_it(self) -> bool:
        """In a replacement's second check: whether `live` is the old object, which the engine deletes first."""
        if self.verb != "check" or self.intent is not Intent.REPLACEMENT or not (self.recorded and self.found):
            return False
        ids = (self.found.id, self.recorded.identity.owner)  # a pool's id is its owner, which a replacement renews
        # Unless the diff asked for it, a replacement in a take-over is one that an earlier run left half done.
        is_taken = self.takes_over and self.program.replacements.get(self.identity.kind, self.recorded.identity.owner)
        same_instance = is_taken or self.recorded.values.get("instance") in (None, self.found.instance)
        if self.program.was_compared(self.spec):
            is_old = self.program.state_id(self.spec) in ids and same_instance
        elif self.changes_provider and not (self.found.retained or self.found.may_be_retained):
            is_former = self.found.mark is None or self.found.has_mark(self.recorded.values.get(STATE_KEY) or "")
            is_old = is_former and not self.found.unfinished
        else:  # unless it is the successor, which a killed run has begun
            is_old = not self.found.unfinished
        return is_old and not self.recorded.identity.retained

    @property
    def retention_is_unknown(self) -> bool:
        """Whether we cannot tell if the engine will skip the delete. It uses the options of the last `up`."""
        if self.recorded and self.recorded.values.get(STATE_KEY):
            return self.recorded.identity.perhaps_retained
        if self.found and self.found.mark:  # a forced replacement's check is given no state
            return self.found.perhaps_retained
        is_retained = self.recorded and self.recorded.identity.retained
        return bool(self.identity.parent_retains and not is_retained)  # before 0.3.0, neither of them says

    @property
    def may_be_forced(self) -> bool:
        """Whether this may be `up --replace`, which a check cannot tell from a create that finds its object."""
        return self.intent is Intent.CREATE_OR_FORCED and self.found is not None and not self.found.retained

    @property
    def looks_forced(self) -> bool:
        """Whether to refuse what `up --replace` could not do. An unfinished create or a take-over must go on."""
        return self.may_be_forced and self.rights is Standing.OURS and not self.takes_over

    @property
    def linked_ids(self) -> list[str]:
        """The ids that the state holds for the arguments which are unknown now."""
        values = self.previous.values if self.previous else {}
        return [it for it in leaves([values.get(name) for name in self.spec.unknown]) if isinstance(it, str)]

    @property
    def replacement_is_certain(self) -> bool:
        causes = self.difference.replaces
        if self.intent is Intent.DEPENDANT:
            return self.program.surely_replaces_any(self.linked_ids)
        consents = {name for name in self.spec.unknown if name.startswith(("on_", "allow_"))}
        doubts = {name for name in causes & self.spec.unknown if not self.program.has_new_source(self.spec, name)}
        for output in self.handler.planned_outputs - self.spec.unknown:  # such as the fingerprints of keys to be made
            doubts -= set(self.spec.declared_outputs[output].reveals)
        return bool(causes - doubts) and not consents

    def creates_or_changes(self, *names: str) -> bool:
        """Whether these arguments need checking. Unchanged ones do not, since they may name a withdrawn product."""
        return self.creating or not self.difference.changed.isdisjoint(names)
