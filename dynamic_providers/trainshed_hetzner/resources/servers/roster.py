"""Which of a pool's servers stay, and what each should be."""

import secrets
from collections.abc import Mapping

from ...cloud import payloads
from ...core.effects import LEFTOVER
from ...core.labelled import labels_for, own_labels
from ...core.operation import Operation
from ...errors import ApiError, HetznerError
from ...identity import CREATING, INSTANCE, RANK, digest
from ...values import OUR_PREFIX
from .disk import IMAGE
from .fleet import Fleet
from .lockstep import Steps, run_together
from .machine import Machine
from .members import Members, servers_of
from .plan import AUTO, FAMILIES, Interface, Plan, link
from .pool_fields import ServerPoolFields, seat_of
from .refit import Refit
from .roll import Task, in_turns

TRIGGER = OUR_PREFIX + "trigger"  # a hash of the member's entry in `member_triggers`
RESTARTS_AT_ONCE = 100  # the rate limit would keep more than these switched off for long


class Roster:
    """Decides, for one operation, what each of a pool's servers should be and whether it may go."""

    def __init__(self, op: Operation[ServerPoolFields], fleet: Fleet) -> None:
        self.op, self.fleet, previous = op, fleet, op.previous
        self.recorded = {it["id"]: it["rank"] for it in (previous.members if previous else None) or []}
        self.finished = set(self.recorded)  # the ids of the members that hold the pool in its location
        # A take-over renews the instance, so that the former state knows none of the members as its own.
        self.instance = previous.instance if previous else secrets.token_hex(6)
        if op.takes_over and op.verb != "read":
            self.instance = op.holder
        known = previous and not op.spec.unknown & {"server_type", "fallback_server_types"}
        self._former_types = previous.as_asked().server_types() if previous and known else None

    def carry_on(self, live: Members) -> None:
        """Notes the existing members' instance. They count as finished unless a create finds `CREATING` on one."""
        servers, op = servers_of(live), self.op
        if op.previous is None and not op.takes_over:
            self.instance = next((it.labels[INSTANCE] for it in servers if INSTANCE in it.labels), self.instance)
        unfinished = op.previous is None and any(CREATING in it.labels for it in servers)
        self.finished = set() if unfinished else {it.id for it in servers}

    def plan(self, spec: ServerPoolFields, rank: int, server: payloads.Server | None) -> Plan:
        seat, previous = seat_of(spec, rank), self.op.previous
        former = (previous.private_ips if previous and not spec.first_ip else None) or []
        kept = spec.identity.kept or [] if server else []
        if server:
            has = {f"public_{it}": server.address(it) is not None for it in FAMILIES} | {"labels": own_labels(server)}
            spec = spec.with_values({name: it for name, it in has.items() if self.op.ignores(name)})
        labels = labels_for(self.op, spec, server, seat.name) | {RANK: str(rank)} | _trigger_label(spec, str(rank))
        if server and "labels" in kept:
            labels = own_labels(server) | labels
        ours = [it for it in FAMILIES if f"public_{it}" not in kept or (server and link(it, AUTO) in server.labels)]
        if server is None and (rank or previous or self.finished):  # one mark serves all, and saves a request for each
            del labels[CREATING]
        keeps_type = server and ("server_type" in spec.identity.ignored or "server_type" in self.beyond_repair(server))
        return Plan(
            name=seat.name,
            own_labels=labels | ({INSTANCE: self.instance} if self.instance else {}),
            server_types=[server.server_type.name] if server and keeps_type else spec.server_types(),
            public={family: AUTO if spec.values[f"public_{family}"] else None for family in ours},
            firewall_ids=spec.firewall_ids,
            interfaces=[Interface.of(entry, next(iter(former[rank:]), None)) for entry in seat.networks],
            placement_group_id=seat.group_id,
            disk=self.fleet.disk(server, spec) if server else None,
        )

    def beyond_repair(self, server: payloads.Server) -> set[str]:
        """The arguments in which someone has changed the member so that only a new server would fit."""
        spec = self.op.spec
        rebuilt = self.fleet.disk(server).has_drifted
        resized = (
            self._former_types
            and server.server_type.name not in self._former_types
            and self.fleet.obstacle(server, spec.server_types())
        )
        return {name for name, drifted in (("image", rebuilt), ("server_type", resized)) if drifted}

    def reasons_to_renew(self, server: payloads.Server) -> list[str]:
        """The arguments for which the member is deleted and made anew."""
        op, rank = self.op, str(self.recorded.get(server.id, server.labels.get(RANK)))
        spoilt = self.beyond_repair(server) if op.consents() else set()
        reasons = [*spoilt, "allow_data_loss"] if spoilt - set(op.identity.ignored) else []
        # The state shows that the entry is an edit, and the label that no interrupted run has carried it out.
        label = _trigger_label(op.spec, rank)
        if op.previous and label and _triggers(op.spec)[rank] != _triggers(op.previous).get(rank):
            reasons += ["member_triggers"] if label[TRIGGER] != server.labels.get(TRIGGER) else []
        return reasons

    def renews(self, server: payloads.Server) -> bool:
        return bool(self.reasons_to_renew(server))

    def may_resize(self, server: payloads.Server) -> bool:
        """Whether an update would give this very server the program's type."""
        is_triggered = "member_triggers" in self.reasons_to_renew(server)
        return not is_triggered and "server_type" not in self.beyond_repair(server)

    def going(self, live: Members) -> list[tuple[payloads.Server, str]]:
        """The members that an update deletes, each with the reason."""
        op, going = self.op, [(it, "another server has its rank") for it in live.doubles]
        # An empty pool takes any edit in place, so its leftovers may not fit.
        was_empty = op.previous and not op.previous.size and not op.takes_over
        for rank, server in live.ranks.items():
            spoilt, unrecorded = self.beyond_repair(server), server.id not in self.recorded
            if rank >= op.spec.size:
                going.append((server, op.because_of(["size"])))
            elif self.renews(server):
                going.append((server, op.because_of(self.reasons_to_renew(server))))
            elif unrecorded and ((was_empty and spoilt) or self.fleet.never_finished(server)):
                going.append((server, LEFTOVER))
        return going

    def dismiss(self, servers: list[payloads.Server], *, gracefully: bool = False) -> None:
        run_together(self.op.api, [self._dismissal(it, gracefully=gracefully) for it in servers])

    def _dismissal(self, server: payloads.Server, *, gracefully: bool) -> Steps:
        machine = Machine(self.op, server)
        if gracefully or server.volumes:  # Pulumi removes a member's attachment only after the member
            try:
                yield from machine.stop_for_now()
            except ApiError:
                if not self.renews(server):  # one that is renewed may be too broken to shut down
                    raise
        yield from machine.delete()

    def staying(self, live: Members) -> dict[int, payloads.Server]:
        """The members that an update does not begin by deleting. In a roll, one that is renewed awaits its turn."""
        going, spec = {server.id for server, _ in self.going(live)}, self.op.spec
        return {
            rank: it
            for rank, it in live.ranks.items()
            if it.id not in going or (spec.max_unavailable and rank < spec.size and self.renews(it))
        }

    def turns(self, kept: dict[int, payloads.Server]) -> list[list[Task]]:
        """What is to be done for each rank, in groups that are worked on together."""
        spec, changes = self.op.spec, []
        for rank in range(spec.size):
            if (server := kept.get(rank)) is None or self.renews(server):
                changes.append(Task(rank, self.plan(spec, rank, None), server, renews=server is not None))
            else:
                plan = self.plan(spec, rank, server)
                stops = Refit(self.op, server, plan, self.earlier_plan(rank, server)).needs_off()
                changes.append(Task(rank, plan, server, stops=stops))
        if spec.max_unavailable:
            return in_turns(changes, spec.max_unavailable)
        batches: dict[int, list[Task]] = {0: []}
        for it in changes:
            batches.setdefault(it.rank // RESTARTS_AT_ONCE if it.server else 0, []).append(it)
        return list(batches.values())

    def earlier_plan(self, rank: int, server: payloads.Server) -> Plan | None:
        return self.plan(self.op.previous, rank, server) if self.op.previous else None

    def fill(self, kept: dict[int, payloads.Server], location: str) -> None:
        op, turns = self.op, self.turns(kept)
        # Once one member is rebuilt, only this label shows that the others' image is ours to change, and not drift.
        for it in (it for turn in turns for it in turn if "image" in it.plan.reasons_to_rebuild):
            Machine(op, kept[it.rank]).label(kept[it.rank].labels | {IMAGE: it.plan.labels()[IMAGE]})
        for at, turn in enumerate(turns):
            if at and op.spec.max_unavailable and "update" not in op.identity.timeouts:
                op.api.renew_deadline()
            try:
                run_together(op.api, [self._carry_out(it, location) for it in turn])
            except HetznerError as error:
                if op.spec.max_unavailable and (waiting := sum(map(len, turns[at + 1 :]))):
                    more = f"The roll has stopped, with {waiting} to go. The next `pulumi up` goes on from here."
                    raise error.adding(more) from None
                raise

    def _carry_out(self, change: Task, location: str) -> Steps:
        if (server := change.server) and not change.renews:
            earlier = self.earlier_plan(change.rank, server)
            yield from self.fleet.refit(server, change.plan, earlier, start=server.id not in self.recorded)
            return
        if server:
            yield from self._dismissal(server, gracefully=self.op.spec.shutdown_before_deletion)
        yield from self.fleet.launch(change.plan, location)


def _triggers(spec: ServerPoolFields) -> Mapping[str, str]:
    return {} if "member_triggers" in spec.unknown | spec.opaque else spec.member_triggers


def _trigger_label(spec: ServerPoolFields, rank: str) -> dict[str, str]:
    trigger = _triggers(spec).get(rank)
    return {TRIGGER: digest(spec.identity.owner, trigger, length=8)} if trigger else {}
