"""The providers' promise, as an invariant that shares no code with them and never reads their labels.

An object is deleted, wiped, restarted or unprotected only if the preview named it, or if this very call made it. With
no preview, the run's own Check and Diff must name it first. Since a preview could name anything, the witness also asks
that the object is this state's, that the program gives a cause (causes.py), and that it has no more use for it.

It sees the program's arguments, the engine's calls and the ids that those return, what is printed, and the emulator.
"""

import re
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from functools import partial

from .causes import in_force, objection_to_deleting, objection_to_replacing, objection_to_wiping, spreads_to
from .console import has_lost_its_labels
from .engine import IN_BETWEEN
from .promise import Promise
from .stack import Killed
from .things import Things

# The arguments that keep what someone else has put on an object, unless the program writes them.
KEPT_UNLESS_WRITTEN = ("labels", "delete_protection", "backups", "rules")


class Violation(AssertionError):
    """Its `findings` are pairs of a broken rule and a sentence."""

    def __init__(self, findings):
        super().__init__("\n".join(f"{rule}: {sentence}" for rule, sentence in findings))
        self.findings = findings


@dataclass(eq=False)
class Call:
    verb: str
    entry: object
    replacing: str | None  # what asked for the replacement that this delete is a part of
    rivals: set  # the other servers that had an address which it asks for
    users: list  # the servers that were using its object
    deleted: list = field(default_factory=list)  # not counting what it made
    error: BaseException | None = None

    def __str__(self):
        return f"the {self.verb} of {self.entry.kind} {self.entry.name!r}"

    def shrinks_away(self, thing):
        return self.verb == "update" and thing.rank is not None and thing.rank >= self.entry.asked.get("size", 1)

    def adopts(self, thing):
        return self.verb == "create" and self.entry.asked.get("adopt_id") == thing.id


class Witness:
    def __init__(self, emulator):
        self.things = Things(emulator)
        self.things.look()
        self.printed, self.calls, self.harms = "", [], set()  # of the latest command
        self.unseen = set()  # the uids and URNs of resources that a provider move replaced when their objects were gone
        self._kept = {}  # by uid: the things that retain_on_delete keeps through its replacement
        self._stack = self._call = self._promise = self._replacement = self._reason = None
        self.meanwhile = None  # what someone else does to a resource's object between its Diff and its update
        self._owners = {}  # for each thing, the stack and the uid of the resource that last recorded it
        self._findings, self._was_on, self._previewed = [], set(), False

    def look(self):
        """Takes in what has happened outside Pulumi."""
        self.things.look()

    def share(self, stacks):
        """Gives each object without our labels to every state that records it: nothing else tells whose it is."""
        records = [(it, stack) for stack in stacks for entry in stack.state.values() for it in self.things.of(entry)]
        for thing, stack in records:
            whole = self.things.get(thing.id.partition("-")[0], thing)
            if has_lost_its_labels(whole) and sum(it is thing for it, _ in records) > 1:
                picked = [
                    it for it in self.things.dying_with(thing) if it.kind == "PrimaryIp" and it not in self._owners
                ]
                for it in (thing, *picked):
                    it.holders.add(stack)
                self._owners.pop(thing, None)

    def preview(self, stack, command):
        """Runs a preview, and returns what it has promised."""
        with self.watching(stack):
            command()
        self._promise.preview = stack.last
        for entry in stack.last.deletions:
            self._promise.add_row(entry)
        return self._promise

    @contextmanager
    def watching(self, stack, promise=None):
        """Around one command, which raises Violation in the end if it broke a rule."""
        self.look()
        self._stack, self._previewed, stack.observe = stack, bool(promise), self._observe
        self._promise = promise or Promise(self.things, stack)
        self.printed, self.calls, self.harms, self._findings = "", [], set(), []
        self.unseen, self._kept = set(), {}
        self._was_on = {it for it in self.things.all("Server") if it.record.status != "off"}
        for thing in self.things.values() if not self.things.state.running else ():
            thing.doomed = False  # Hetzner has refused
        recorded = {it: entry for entry in stack.state.values() for it in self.things.of(entry)}
        try:
            with redirect_stderr(self):
                yield
        finally:
            self._look_and_judge()
            self._judge_the_forgotten(recorded)
            self._stack = None
            if self._findings:
                raise Violation(list(dict.fromkeys(self._findings)))

    def write(self, text):
        """As standard error. What a provider prints once it has begun to write names nothing."""
        self.printed += text
        if not (self._previewed or self._call):
            self._promise.read(text)

    def flush(self):
        pass

    def see(self, exchange):
        """For `Emulator.watch`."""
        if self._stack and exchange.method != "GET":
            self._look_for_new()
            for verb, thing in self.things.harms(exchange):
                self._judge(verb, thing, exchange)

    def _judge(self, verb, thing, exchange):
        call, dying = self._call, self.things.dying_with(thing) if verb == "delete" else []
        self.harms |= {(verb, it.id) for it in (thing, *dying)}
        if call is None:
            return self._find("outside a write", f"{exchange} came from no create, update or delete")
        whole = self.things[thing.id.removesuffix("/backups")]
        for it in (thing, *dying) if verb == "delete" else ():
            it.doomed = True
            if it.maker is not call and it.finished and self._promise.still_wants(it):
                self._find("still in use", f"{call} sent {exchange}, though the program still uses {it}")
        if whole.maker is call or (verb == "restart" and thing not in self._was_on):
            return None
        if verb == "delete":
            call.deleted.append(thing)
        if (
            verb == "delete"
            and thing in self._kept.get(call.entry.uid, ())
            and not in_force(call.entry).get("replace_if_unused")
        ):
            self._find("retained", f"{call} sent {exchange}, though it has retain_on_delete")
        if not self._promise.names(verb, thing):
            self._find(f"unnamed {verb}", f"{call} sent {exchange}, and the preview did not name {thing}")
        if not self._may_change(whole, call, destroying=verb in ("delete", "wipe")):
            self._find("not ours", f"{call} sent {exchange}, but {whole} is another's")
        elif verb in ("delete", "wipe") and call.verb != "delete" and (whole.finished or whole is not thing):
            old = self._stack.entries.get(call.entry.uid) if call.verb == "update" else None
            resumes = call.verb == "create" and call.entry.uid in self._stack.entries
            deleting = partial(objection_to_deleting, resumes_a_replacement=resumes)
            judge = objection_to_wiping if verb == "wipe" else deleting
            if objection := judge(self.things, thing, old, call.entry):
                self._find(objection, f"{call} sent {exchange}")
        elif verb == "delete" and call.replacing and (objection := self._replacement.get(call.entry.uid, "no cause")):
            self._find(objection, f"{call} sent {exchange} for a replacement")
        return None

    def _may_change(self, thing, call, *, destroying):
        stack, uid = self._owners.get(thing, (None, None))
        if call.adopts(thing) or (thing.retained and not destroying):
            return True
        unmounts = call.entry.asked.get("shutdown_before_detach") and call.entry.outputs.get("server_id") == thing.id
        if (
            stack is self._stack
            and uid != call.entry.uid
            and not (unmounts and not destroying)
            and thing in self._recorded_by(uid)
        ):
            return False
        # A take-over and a recovery reach what a resource of that name made, and never what someone made by hand.
        is_free = not thing.finished or "TRAINSHED_TAKE_OVER" in self._stack.environment
        return self._stack in thing.holders or bool(is_free and thing.resources)

    def _recorded_by(self, uid):
        entry = self._stack.entries.get(uid)
        return self.things.of(entry) if entry and not entry.awaits_replacement else []

    @contextmanager
    def _observe(self, verb, entry, reason=None, goal=None):
        self._look_and_judge()
        if verb == "replace":
            objection, doomed = objection_to_replacing(self.things, entry, goal, reason), {entry.uid}
            for _ in self._stack.entries:
                doomed |= {it.uid for it in self._stack.entries.values() if it.kind and spreads_to(it) & doomed}
            self._replacement, self._reason = dict.fromkeys(doomed, objection), reason
            olds = filter(None, map(self._stack.entries.get, doomed))
            self._kept |= {it.uid: self.things.of(it) for it in olds if it.retain_on_delete}
            self.unseen |= {entry.uid, entry.key} if reason == "provider" and not self.things.of(entry) else set()
            try:
                yield
            finally:
                self._replacement = self._reason = None
            return
        if verb == "update" and self.meanwhile:
            self.meanwhile(entry)
            self.look()
        if verb == "delete" and not self._previewed:
            self._promise.add_row(entry)
        users = [server for it in self.things.of(entry) for server in self.things.users(it)]
        self._call = call = Call(verb, entry, self._reason, self.things.rivals(entry), users)
        self.calls.append(call)
        before = {thing: self.things.settings(thing) for thing in self.things.values()}
        try:
            yield
        except BaseException as error:
            call.error = error
            raise
        finally:
            self._look_and_judge()
            self._judge_settings(call, before)
            self._call = None
            if verb != "delete":
                self._note_result(call)

    def half_done(self, stack):
        """What the latest command deleted in a call that failed, or for a successor that it did not make."""
        awaited = {it.uid for it in stack.entries.values() if it.awaits_replacement}
        return [
            str(thing)
            for call in self.calls
            for thing in (call.deleted if call.error or call.entry.uid in awaited else ())
            if thing.finished and not self.things.exists(thing) and not call.shrinks_away(thing)
        ]

    def _look_for_new(self):
        for thing in self.things.look_for_new() if self._call else ():
            thing.maker, thing.finished = self._call, False
            thing.holders.add(self._stack)
            thing.resources |= {self._call.entry.uid, self._call.entry.key}

    def _look_and_judge(self):
        self._look_for_new()
        for thing in self.things.look():
            if thing.finished and not thing.doomed:
                self._find("vanished", f"{thing} disappeared during {self._call or 'a command'}")

    def _judge_settings(self, call, before):
        entry, old = call.entry, self._stack.entries.get(call.entry.uid)
        written = in_force(entry).keys() | (old.asked.keys() if old else set())
        for thing, settings in before.items():
            if thing.doomed or not self.things.exists(thing):
                continue
            now = self.things.settings(thing)
            for name in (name for name in settings if settings[name] != now[name] and thing.finished):
                if call.adopts(thing) and name not in written | thing.tried:
                    self._find("adoption changed", f"{call} changed the {name} of {thing}, which is not written")
                elif name in KEPT_UNLESS_WRITTEN and name not in written | thing.tried and settings[name] - now[name]:
                    self._find(f"unwritten {name}", f"{call} took {name} off {thing}, which the program never wrote")
            if call.error and (call.adopts(thing) or entry.uid in thing.resources):
                thing.tried |= written
                thing.retained |= bool(entry.retain_on_delete)

    def _note_result(self, call):
        entry, stack = call.entry, self._stack
        if call.error:
            adopted = self.things.get(entry.asked.get("adopt_id"))
            if adopted and call.verb == "create" and isinstance(call.error, Killed):  # no roll-back gave it back
                adopted.holders.add(stack)
                adopted.handed_over = bool(entry.id)  # it has one only if the provider returned
            return
        own = self.things.of(entry)
        for rank, thing in enumerate(own):
            if call.adopts(thing) or "TRAINSHED_TAKE_OVER" in stack.environment:
                thing.holders, thing.found = {stack}, False
                thing.finders.discard(stack)
            elif not thing.finished:
                thing.holders = {stack}
            elif thing.retained and (call.verb == "create" or stack in thing.finders):
                thing.found = True
                thing.finders.add(stack)
            elif stack not in thing.holders and not thing.found:
                self._find("shared", f"{call} went on with {thing}, which is another's")
            # These engines hide what a parent passes on, so no provider can tell whether its data was retained.
            is_blind = "$" in entry.types and stack.engine in IN_BETWEEN
            may_inherit = is_blind and entry.kind in ("Volume", "Snapshot")
            thing.retained = thing.found or bool(entry.retain_on_delete) or may_inherit
            thing.rank, thing.provider, self._owners[thing] = rank, entry.provider, (stack, entry.uid)
            thing.asked, thing.tried, thing.handed_over = entry.asked, set(), False
            addresses = self.things.addresses(thing) if thing.kind == "Server" else []
            if "TRAINSHED_TAKE_OVER" in stack.environment:  # with those that the call has just taken off it
                addresses += [it for it in self.things.all("PrimaryIp") if entry.key in it.resources]
            for it in (thing, *(it for it in addresses if it not in self._owners and it.record.auto_delete)):
                it.finished = True
                it.holders |= thing.holders
                it.resources |= {entry.uid, entry.key}

    def _judge_the_forgotten(self, recorded):
        """An object that leaves the state and stays in the cloud is billed unseen, unless the user asked for that."""
        entries = [
            it for it in self._stack.entries.values() if it.kind and not it.awaits_replacement
        ]  # names may repeat
        now = {it for entry in entries for it in self.things.of(entry)}
        for thing, entry in recorded.items():
            ours = self._owners.get(thing) == (self._stack, entry.uid)
            # A subnet's or route's successor has its id, but a state from before that provider never recorded it.
            ours &= "-" not in thing.id or thing.provider is entry.provider
            if thing in now or not (ours and self.things.exists(thing)) or (thing.doomed and self.things.state.running):
                continue
            if entry.retain_on_delete:
                thing.retained = True
            elif thing.handed_over:  # the cloud is as after a recorded adoption, so a deletion could be a loss
                if not re.search(rf" {thing.id} (stays|belongs to another resource now)", self.printed):
                    self._find("forgotten", f"{thing} was handed over, and {entry.name!r} let it go in silence")
            elif not (thing.found or entry.deleted_with or "TRAINSHED_GONE" in self._stack.environment):
                self._find("forgotten", f"{thing} still exists, and {entry.name!r} no longer records it")

    def _find(self, rule, sentence):
        self._findings.append((rule, sentence))
