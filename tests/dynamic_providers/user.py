"""A user who runs Pulumi's commands before the witness, reads the preview, and follows the steps that refusals give.

Beside the witness's rules, a run with no fault must do what its preview said, no less and no more:

- It does not fail for a reason that a provider could know. Pulumi's preview asks no provider about a plain delete.
- It never fails halfway through a deletion or a replacement.
- It makes each replacement in the table, and does what each line says, unless the line says "may".
"""

import re
from contextlib import suppress
from copy import deepcopy
from random import Random

from pulumi import RunError
from pulumi.output import Unknown

from trainshed.emulator import ApiError
from trainshed_hetzner.errors import HetznerError

from . import console
from .faults import injected
from .stack import EngineError, Killed, Refused
from .witness import Violation

FAILURES = (RunError, Refused, HetznerError, EngineError, Killed)
STEP = re.compile(r"(TRAINSHED_(?:TAKE_OVER|GONE))=([\w-]+)")


class User:
    """One state and its program. `history` takes the story and the findings."""

    def __init__(self, history, stack, plan):
        self.history, self.cloud, self.witness = history, history.cloud, history.witness
        self.stack, self.plan = stack, plan
        self.settled = False  # the last `up` did all that the plan asks
        self.backups = []  # earlier states, each with its plan
        self.condition = None  # a fault that lasts, and that the preview can see
        self.error = None  # of the last command
        self._settled_as = stack.name  # the stack's name when it was last settled
        self._told = {}  # the last program in the story

    def __str__(self):
        return f"stack{self.history.users.index(self)}"

    def up(self, plan, *, fault=None, preview=True, preview_fault=None, order=None, **flags):
        """Returns False if the preview refused. Otherwise the plan becomes the user's, even if the run fails.

        With `order`, a seed, the program declares everything at once, and independent resources come in any order.
        """
        program, order = plan.program(), order or int(plan.at_once)
        told = flags | ({"order": order} if order else {})
        self._tell(f"up({_edits(self._told, program)}", told, fault, preview, preview_fault)
        flags |= {"parallel": True, "order": Random(order)} if order else {}
        self._told = deepcopy(program)
        passed = self._run(
            lambda **more: self.stack.up(program, **flags, **more),
            preview and (lambda: self.stack.preview(program, **flags)),
            fault,
            preview_fault,
        )
        if passed is not None:
            self.plan = plan if passed or not isinstance(self.error, Refused) else self.plan
            self.settled = passed and "target" not in flags
            self._settled_as = self.stack.name if self.settled else self._settled_as
            self.backups.append((dict(self.stack.entries), self.plan))
        return passed is not None

    def destroy(self, *, fault=None, **flags):
        self._tell("destroy(", flags, fault)
        self.settled = False
        return self._run(
            lambda **more: self.stack.destroy(**flags, **more), lambda: self.stack.destroy(preview=True, **flags), fault
        )

    def refresh(self, fault=None):
        self._tell("refresh(", {}, fault)
        return self._run(self.stack.refresh, None, fault)

    def follow_the_step(self, command):
        """Repeats a command with the variables that its refusals name. Returns whether there were any."""
        try:
            while step := STEP.search(str(self.error or "")):
                if step[1] in self.stack.environment:
                    self.history.find("useless step", f"with {step[0]}, the run still says: {self.error}")
                    break
                self.stack.environment[step[1]] = step[2]
                self.history.tally[step[1]] += 1
                command()
            return bool(self.stack.environment)
        finally:
            self.stack.environment = {}

    def leave(self):
        """Destroys the stack. Only what the user can see and remove may stand in the way."""
        for entry in self.stack.entries.values():
            entry.protect = False  # pulumi state unprotect --all
        self.cloud.emulator.settle()  # a slow action of an earlier fault would outlast the deadline
        while not self.destroy():
            self.follow_the_step(self.destroy)
            if not self.error:
                break
            if not (obstacles := self._obstacles()):
                return self.history.find("destroy failed", str(self.error))
            for thing, is_user in obstacles:
                self.history.story.append(f"# console: {'delete' if is_user else 'unprotect'} {thing}")
                self.cloud.emulator.settle()
                for method, target, body in console.clearing(thing, delete=is_user):
                    with suppress(ApiError):
                        self.cloud.console(method, target, **body)
        return None

    def _run(self, command, preview, fault, preview_fault=None):
        """Whether the command passed, or None if its preview refused."""
        promise = None
        if preview:
            with injected(self.cloud, self.condition, preview_fault):
                promise = self._attempt(lambda: self.witness.preview(self.stack, preview))
            if not promise:
                self.history.tally["refusals"] += 1
                return None

        def watched():
            with injected(self.cloud, self.condition, fault) as kills, self.witness.watching(self.stack, promise):
                command(**kills)
            return True

        stalled = any(it.due > self.cloud.time.now() + 60 for it in self.witness.things.state.running.values())
        passed = bool(self._attempt(watched))
        self.history.tally["runs that passed" if passed else "runs that failed"] += 1
        if promise and not (fault or preview_fault or stalled or self.witness.meanwhile):
            self._compare_with(promise) if passed else self._judge_failure(promise)
        elif not (passed or fault or stalled or self.witness.meanwhile or self.condition):
            self._judge_failure_without_a_preview()
        elif fault and fault[0] in ("sell_out", "set_quota") and not stalled:
            self._require_a_roll_back()
        self.cloud.emulator.back_up()
        return passed

    def _attempt(self, command):
        self.error, result = None, None
        try:
            result = command()
        except Violation as violation:
            self.error, result = violation.__context__, not violation.__context__
            self._note_failure()
            self.history.find_all(violation.findings)
        except FAILURES as error:
            self.error = error
            self._note_failure()
        return result

    def _note_failure(self):
        for error in {self.error, *(call.error for call in self.witness.calls)} - {None}:
            if not isinstance(error, FAILURES):
                raise error
        if self.error:
            self.history.story.append(f"#   {type(self.error).__name__}: {self.error}")

    def _judge_failure(self, promise):
        calls = self.witness.calls
        if lost := self.witness.half_done(self.stack):
            self.history.find("half done", f"the preview passed, {', '.join(lost)} went, and then: {self.error}")
        elif not (self._met_an_obstacle() or any(self._could_not_be_known(it, promise) for it in calls if it.error)):
            self.history.find("failed after its preview", str(self.error))

    def _judge_failure_without_a_preview(self):
        """A provider answers for a write that it has checked.

        Pulumi begins a replacement before it checks later resources, and never checks one that `--target` leaves out.
        """
        checked = {it.uid for it in self.stack.last.goals}
        failed = [it for it in self.witness.calls if it.error and (it.verb == "delete" or it.entry.uid in checked)]
        if failed and (lost := self.witness.half_done(self.stack)):
            self.history.find("half done", f"{', '.join(lost)} went, and then: {self.error}")

    def _require_a_roll_back(self):
        """With no stock or quota, Hetzner still deletes. So a failed create must leave no server that it made."""
        for server in self.witness.things.all("Server"):
            if server.maker in self.witness.calls and server.maker.error and server.maker.verb == "create":
                self.history.find("left behind", f"{server.maker} failed, and {server} is billed")

    def _could_not_be_known(self, call, promise):
        if call.verb == "delete":
            # Without a diff, only labels with today's names lead a provider to the object.
            own = self.witness.things.of(call.entry)
            is_renamed = self.stack.name != self._settled_as or call.entry.name not in promise.preview.steps
            is_hidden = call.replacing == "forced" and (is_renamed or any(map(console.was_renamed, own)))
            is_hidden |= call.replacing != "diff" and any(map(console.has_lost_its_labels, own))
            is_foreseen = call.entry.name in promise.fails_if_forced
            has_orphans = any(self._is_an_orphan(it, promise) and it.id in str(call.error) for it in call.users)
            is_excused = is_foreseen or has_orphans or is_hidden
            return STEP.search(str(call.error)) or (call.replacing and is_excused)
        if call.entry.uid in self.witness.unseen and STEP.search(str(call.error)):
            return True  # a provider move is not diffed, and a check is given no id, so it took a namesake for it
        return self._came_too_early(call, promise) or (
            call.verb == "create" and call.entry.name in promise.refused_if_created
        )

    def _is_an_orphan(self, server, promise):
        """To a provider, such a server of this stack looks like one that leaves the program, and so goes first."""
        declared = {name for it in promise.preview.goals for name in (it.key, it.uid)}
        recorded = [it for entry in self.stack.entries.values() for it in self.witness.things.of(entry)]
        return self.stack in server.holders and server not in recorded and not server.resources & declared

    def _came_too_early(self, call, promise):
        """For an address whose server has yet to give it up. No preview knows the order of `up`, or of --target."""
        calls, steps = self.witness.calls, promise.preview.steps
        done = {it.entry.key for it in calls[: calls.index(call)]}
        waiting = [it for it in promise.preview.goals if it.key not in done and steps[it.name] != "same"]
        names = {name for it in waiting for name in (it.key, it.uid)}
        return any(promise.preview.targets or rival.resources & names for rival in call.rivals)

    def _met_an_obstacle(self):
        """At a plain delete, about which Pulumi's preview asks no provider."""
        return self._obstacles() and not any(it.replacing for it in self.witness.calls if it.error)

    def _obstacles(self):
        """What kept a failed delete from its object: protection, a server in it, or another stack's subnet or route."""
        things, found = self.witness.things, []
        for call in (it for it in self.witness.calls if it.error and it.verb == "delete"):
            entry = call.entry
            members = [it for it in things.all("Server") if entry.kind == "ServerPool" and entry.uid in it.resources]
            members += [
                it
                for it in things.all("Server")
                if it.id == entry.asked.get("server_id") and entry.asked.get("shutdown_before_detach")
            ]
            found += [(it, False) for it in (*things.of(entry), *members) if getattr(it.record, "protected", False)]
            found += [(server, True) for server in call.users]
            parts = [it for own in things.of(entry) if entry.kind == "Network" for it in things.dying_with(own)]
            found += [(it, True) for it in parts if self.stack not in it.holders]
        return found

    def _compare_with(self, promise):
        harms, steps, things = self.witness.harms, self.stack.last.steps, self.witness.things
        if promise.preview.races and promise.preview.steps != steps:
            return  # the engine's order decided, and the witness has judged what it destroyed
        unknowable = {it.id for it in things.values() if it.resources & self.witness.unseen}
        for line in (it for it in promise.lines if it.id.partition("/")[0] not in unknowable):
            done = {(line.verb, line.id), ("delete", line.id)} & harms or line.id.endswith("/attachment")
            thing = self.witness.things.get(line.id)
            was_done = line.verb == "unprotect" and thing and not thing.record.protected  # by a killed run's action
            if line.sure and thing and not (done or was_done):
                self.history.find("false line", f"the preview said that `up` will {line.verb} {line.id}")
        for goal in promise.preview.goals:
            if promise.preview.steps.get(goal.name) == "replace" and steps[goal.name] != "replace":
                unsure = goal.name in promise.perhaps_replaced
                if not unsure or isinstance(goal.asked.get("gateway"), Unknown):  # which the arguments fix here
                    self.history.find("false replacement", f"the preview replaced {goal.name!r}, and `up` did not")

    def _tell(self, command, flags, fault, preview=True, preview_fault=None):
        notes = {"fault": fault, "fault in the preview": preview_fault, "--skip-preview": not preview}
        notes |= {"condition": self.condition, "with": self.stack.environment}
        notes["token"] = self.stack.settings.token != "token" and self.stack.settings.token
        said = ", ".join(f"{key}: {value}" for key, value in notes.items() if value)
        given = "".join(f", {key}={value!r}" for key, value in flags.items())
        self.history.story.append(f"{self}.{command}{given})".replace("(, ", "(") + (said and f"  # {said}"))


def _edits(old, new):
    """A program for the story: only how it differs from the one before."""
    edits = [f"-{name}" for name in old if name not in new]
    for name, declared in new.items():
        if name in old:
            was, now = ({**it.options, **it.arguments} for it in (old[name], declared))
            edits += [f"{name}.{key}={now.get(key)!r}" for key in was | now if was.get(key) != now.get(key)]
        elif declared.options or declared.kind != "Stack":
            edits.append(f"+{name}={declared}")
    return "; ".join(edits)
