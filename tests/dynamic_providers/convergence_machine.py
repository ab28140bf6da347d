"""A state machine of creates, edits, console changes, faults, kills and deletes, on one stack with no options.

After each step the cloud must equal the program, a second run must change nothing, and the preview must have predicted
what happened. The witness holds every command to the rule for destruction.
"""

import re
from contextlib import suppress
from copy import deepcopy

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from trainshed_hetzner.errors import HetznerError

from . import console
from .cloud import writes
from .designs import CHOICES, COLLECTIONS, assert_cloud_matches, first_design, program_of
from .faults import KILLS, TIMEOUT, any_fault, injected, is_survivable
from .programs import public_key
from .stack import ENGINES, Killed, Refused
from .witness import Witness

# Most can go wrong with servers. A snapshot is left out, as it keeps a past that the program does not describe.
ROOTS = [*(it for it in CHOICES if it != "snapshot"), *["server"] * 3, *["pool"] * 3]

# The designs that are meant to be refused. Any other refusal is a failure.
REFUSALS = re.compile(
    "needs a new, empty volume|needs a new server|only at its first boot|cannot start with no network"
    "|no effect without a public|contradict each other|Put both in one location|Give an ipv4 in|of one architecture"
    "|is left from an earlier run"
)
# What a failed edit may have done for good. The state does not record it, so it counts as drift and stays.
LEFT_GROWN = re.compile("stays so: changing (size|ip_range|backups|server_type) |larger disk outside Pulumi, and stays")
KEPT_UNLESS_WRITTEN = {"labels", "backups", "rules", "apply_tos", "expose_routes_to_vswitch"}

RANDOM = st.randoms(use_true_random=True)
FAULTS = RANDOM.map(any_fault)
PICKS = st.lists(st.tuples(*[st.integers(0, 839)] * 3), min_size=1, max_size=5)


def pick(options, number):
    return list(options)[number % len(options)]


class Convergence(RuleBasedStateMachine):
    def __init__(self, cloud, tally):
        super().__init__()
        cloud.emulator.reset()
        self.cloud, self.tally = cloud, tally
        self.stack = cloud.stack(timeout=TIMEOUT)
        self.design, self.roots = first_design(), []
        self.clean = True  # no interrupted run has left anything that the state does not know
        console.make_their_objects(cloud, public_key(9))
        self.theirs = cloud.emulator.inventory()
        self.witness = cloud.witness = Witness(cloud.emulator)

    @initialize(root=st.sampled_from(ROOTS), picks=PICKS, fault=FAULTS, engine=st.sampled_from(ENGINES))
    def create(self, root, picks, fault, engine):
        self.stack.engine = engine
        self.tally["sequences"] += 1
        self.roots = [root]
        if not self._deploy(self._edited(picks), fault):
            assert self._deploy(self.design, fault)

    @rule(picks=PICKS, fault=st.none() | FAULTS)
    def edit(self, picks, fault):
        self._deploy(self._edited(picks), fault)

    @rule(picks=PICKS, fault=FAULTS)
    def fail_an_edit_and_revert_it(self, picks, fault):
        program = program_of(self._edited(picks), self.roots)
        if program.keys() != self.program.keys() or self._refused(program):
            return
        self._under(fault, program)
        try:
            self._up(self.program)
            reverted = not (LEFT_GROWN.search(self.witness.printed) or self._first_writes(program))
        except (Refused, HetznerError) as refusal:
            # Pulumi cannot replace a network around servers that it has not recorded, and must not begin to.
            unrecorded = fault[0] in KILLS and "what an interrupted run has left" in str(refusal)
            if not (REFUSALS.search(str(refusal)) or unrecorded) or self.witness.half_done(self.stack):
                raise
            reverted = False
        if not reverted:  # what has grown cannot shrink again
            self._up(program)
            self.design = self._edited(picks)
        self._assert_converged()

    @rule(random=RANDOM, refresh=st.booleans(), fault=st.none() | FAULTS)
    def change_in_console(self, random, refresh, fault):
        name = random.choice(list(self.program))
        repaired = {"rebuild"} if self.design[name].get("allow_data_loss") else set()
        unwritten = {change for change, argument in console.UNDONE_BY.items() if not self.design[name].get(argument)}
        console.change(self.cloud, self.stack[name], random.choice, but=console.LEFT_AS_THEY_ARE - repaired | unwritten)
        self.witness.look()
        self.tally["console changes"] += 1
        if refresh:
            self.stack.refresh()
        assert self._deploy(self.design, fault)

    @rule(fault=FAULTS)
    def fail_a_destroy_and_go_up_again(self, fault):
        self._under(fault, {})
        assert self._deploy(self.design, None)

    def teardown(self):
        self.cloud.faults.clear()
        if self.clean:
            with suppress(Killed):
                self._up({}, kill_after=self.cloud.emulator.request_count % 20)
            self._up({})
            self.cloud.emulator.settle()
            assert self.cloud.emulator.inventory() == self.theirs

    @property
    def program(self):
        return program_of(self.design, self.roots)

    def _edited(self, picks):
        design = deepcopy(self.design)
        for which, argument, value in picks:
            name = pick([*program_of(design, self.roots), *self.roots * 2], which)
            key = pick(CHOICES[name][1], argument)
            others = [it for it in CHOICES[name][1][key] if it != design[name][key]]
            design[name][key] = pick(others, value) if others else design[name][key]
        return design

    def _first_writes(self, program):
        """Whether the edit writes an argument that the present program lacks, and so would leave as it finds it."""
        return any(
            self.design[name].get(key) is None and declared.arguments.get(key)
            for name, declared in program.items()
            for key in KEPT_UNLESS_WRITTEN | ({"public_ipv4"} if name == "pool" else set())
        )

    def _refused(self, program):
        try:
            self.predicted = self.stack.preview(program)
        except Refused as refusal:
            if not REFUSALS.search(str(refusal)):
                raise
            self.tally["refusals"] += 1
            return True
        return False

    def _deploy(self, design, fault):
        program = program_of(design, self.roots)
        with self.cloud.recording() as requests:
            refused = self._refused(program)
        assert not writes(requests)
        if refused:
            return False
        before = {name: entry.id for name, entry in self.stack.state.items()}
        self.clean = False
        if not fault or self._under(fault, program) == "failed":
            steps = self._up(program)
            if not fault:
                self._assert_predicted(steps)
        self.design = design
        for name, entry in self.stack.state.items():
            assert self.predicted[name] in ("create", "replace") or entry.id == before[name], name
        self._assert_converged()
        return True

    def _under(self, fault, program):
        """Runs `up` with one fault, which is over when this returns."""
        kind, _ = fault
        self.clean = False
        try:
            with injected(self.cloud, fault) as kills:
                self._up(program, **kills)
            outcome = "passed"
        except (HetznerError, Refused, Killed) as error:
            outcome = "failed"
            if is_survivable(*fault):
                raise
            if kind not in KILLS and not re.search("Cleaning up failed|Gave up", str(error)):
                self._assert_nothing_untracked()
        if kind == "slow_action":
            self.cloud.emulator.settle()
        self.tally[f"runs that {outcome}"] += 1
        return outcome

    def _assert_nothing_untracked(self):
        tracked = {it for entry in self.stack.state.values() for it in entry.outputs.get("server_ids", [entry.id])}
        for collection in set(COLLECTIONS.values()) - {"primary_ips"}:
            ours = {str(it["id"]) for it in self.cloud.all(collection) if it["name"] != "theirs"}
            assert ours <= tracked, collection

    def _assert_predicted(self, steps):
        """A preview may fear more than happens, since it cannot know new ids, but never less."""
        order = ["same", "update", "replace"]
        uncertain = {"create", "replace"} & set(self.predicted.values())
        for name, step in steps.items():
            feared = self.predicted[name]
            assert step == feared or (uncertain and order.index(step) < order.index(feared)), name

    def _assert_converged(self):
        foreign = {(collection, str(it["id"])) for collection, found in self.theirs.items() for it in found}
        assert_cloud_matches(self.cloud.emulator.inventory(), self.program, self.stack, foreign)
        assert not any(guest.power_cuts for guest in self.cloud.emulator.guests().values())
        assert self.stack.changes(self.program) == {}
        self.clean = True
        self.tally["converged"] += 1

    def _up(self, program, **options):
        with self.witness.watching(self.stack):
            return self.stack.up(program, **options)
