from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...cloud import payloads
from ...core.checks import pulumi_protects, refuse_protected
from ...core.effects import LEFTOVER, Effect, caused
from ...core.handler import OUT_OF_STEP, Handler
from ...core.labelled import own_labels
from ...core.operation import Operation, Preview
from ...core.ownership import FOUND, HOLDER, Standing
from ...errors import HetznerError, some
from ...identity import CREATING, INSTANCE, OWNER, STATE, Ownership
from ...resource import Resource
from ...values import text
from . import harms
from .addresses import addresses_are_free, keeps_no_address_of_another
from .boot import observe_keys, planned_boot_values
from .checks import (
    MACHINE_CHECKS,
    ORDER_CHECKS,
    as_repair,
    holds_nothing_that_is_replaced,
    no_member_is_adopted,
    rebuilds_have_an_image,
    resize_keeps_the_disk,
)
from .disk import runs_image
from .fleet import Fleet
from .lockstep import run_together
from .machine import Machine
from .members import Members, servers_of
from .plan import public_addresses
from .pool_fields import (
    ServerPoolFields,
    ServerPoolSchema,
    addresses_have_a_subnet,
    fits_its_placement_groups,
    names_are_free,
    no_stranger_has_a_members_name,
    protected_pool_is_not_replaced,
    seat_of,
    triggers_name_members,
)
from .refit import Refit
from .room import ROOM_CHECKS, has_room_beside_its_neighbours, members_have_their_subnet
from .roster import Roster


def _member(op: Operation[ServerPoolFields], rank: int, server: payloads.Server) -> dict[str, Any]:
    network_id = (op.spec.subnet_id or "").partition("-")[0]
    private_ip = next((it.ip for it in server.private_net if it.network == network_id or op.identity.lookup), None)
    member = {"rank": rank, "id": server.id, "name": server.name, "server_type": server.server_type.name}
    return member | {k: v for k, v in ({"private_ip": private_ip} | public_addresses(server)).items() if v}


def is_one_pool(preview: Preview[ServerPoolFields, Members]) -> None:
    """A restored state can leave servers with this resource's labels that it does not record, and would not delete."""
    servers, program = servers_of(preview.live), preview.program
    is_replaced = preview.plan_deletes_it and program.was_compared(preview.spec)
    if is_replaced and not preview.handler.is_disposable(preview.live):
        is_mixed = not all(program.names_deletion("servers", it.id) for it in servers)
    else:
        instances = {Ownership.of(it).instance for it in servers}
        is_mixed = bool(preview.live and preview.live.doubles and not preview.recorded and len(instances) > 1)
    if is_mixed:
        raise HetznerError("Another pool's servers have its labels. Delete those that `trainshed orphans` lists.")


class ServerPoolHandler(Handler[ServerPoolFields, Members]):
    fields = ServerPoolFields
    collection = "servers"
    planned_outputs = frozenset({"key_fingerprints"})
    checks = (
        *MACHINE_CHECKS,
        *ROOM_CHECKS,
        keeps_no_address_of_another,
        addresses_have_a_subnet,
        fits_its_placement_groups,
        is_one_pool,
        names_are_free,
        triggers_name_members,
    )
    replacement_checks = (resize_keeps_the_disk, protected_pool_is_not_replaced, addresses_are_free)
    repair_checks = (
        no_member_is_adopted,
        *map(as_repair, (*ORDER_CHECKS, has_room_beside_its_neighbours, members_have_their_subnet)),
        rebuilds_have_an_image,
        holds_nothing_that_is_replaced,
        no_stranger_has_a_members_name,
        addresses_are_free,
        keeps_no_address_of_another,
    )

    def __init__(self, op: Operation[ServerPoolFields]) -> None:
        super().__init__(op)
        self.fleet = Fleet(op)
        self.roster = Roster(op, self.fleet)
        self._began = False

    def fetch(self, object_id: str) -> Members | None:
        if not object_id.isalnum():
            raise HetznerError(f"{object_id!r} is not a pool's id, which is its members' label {OWNER}.")
        members = Members.gather(self.op, object_id, self.roster.recorded)
        return None if not members.ranks and (self.op.identity.lookup or self._was_replaced(members)) else members

    def _was_replaced(self, live: Members) -> bool:
        """Whether this state has begun a newer pool than it records, as in a killed replacement."""
        standings = (self.op.standing(Ownership.of(it), recorded=False) for it in live.strangers)
        return self.op.verb == "plan" and any(it <= Standing.OURS for it in standings)

    def find(self) -> Members | None:
        members = self.fetch(self.op.identity.owner)
        return members if self._began or self.op.previous or servers_of(members) else None

    def ownership(self, live: Members) -> Ownership:
        each = [Ownership.of(server) for server in servers_of(live)]
        retained, unfinished = any(it.retained for it in each), any(it.unfinished for it in each)
        first = min(each, key=lambda it: it.has_mark(self.op.state_mark), default=Ownership(""))  # one that was found
        return replace(first, id=live.pool_id, retained=retained, unfinished=unfinished)

    def standing(self, live: Members) -> Standing:
        """The weakest standing among the members. A create marks only one of them as unfinished, for all."""
        op, state = self.op, self.op.recorded
        values, each = state.values if state else {}, []
        for found in map(Ownership.of, servers_of(live)):
            # Several states may have grown a retained pool. Only a take-over changes its instance.
            if values.get(FOUND) and found.instance == values.get("instance") and not found.has_mark(op.state_mark):
                found = replace(found, mark=found.mark and values.get(HOLDER))
            each.append(op.standing(found, recorded=bool(op.previous) or found.id in (values.get("server_ids") or ())))
        is_unfinished = Standing.UNFINISHED in each and Standing.OTHER_RESOURCE not in each
        return Standing.UNFINISHED if is_unfinished else max(each, default=Standing.OURS)

    def objects(self, live: Members) -> list[payloads.Named]:
        return list(servers_of(live))

    def has_vanished(self, live: Members) -> bool:
        return bool(self.roster.recorded) and not self.proves_the_project(live)

    def proves_the_project(self, live: Members) -> bool:
        return any(server.id in self.roster.recorded for server in servers_of(live))

    def keeps_its_objects(self, live: Members) -> bool:
        if "size" in self.spec.opaque or list(live.ranks) != list(range(self.spec.size)) or self.spec.unknown:
            return False
        plans = [(self.roster.plan(self.spec, rank, it), it) for rank, it in live.ranks.items()]
        in_place = all(it.name == plan.name and all(net.is_on(it) for net in plan.interfaces) for plan, it in plans)
        return in_place and not live.doubles and not any(map(self.roster.renews, servers_of(live)))

    def losses(self, live: Members | None) -> list[Effect]:
        return harms.losses(self.op, servers_of(live), self.roster.recorded)

    def effects(self, live: Members, given: ServerPoolFields) -> list[Effect]:
        op, roster, servers = self.op, self.roster, servers_of(live)
        doubt = harms.not_known(op, given.unknown)
        if op.previous is None and given.unknown & given.opaque:  # no earlier value can stand in
            return caused(harms.losses(op, servers), doubt, certain=False)
        roster.carry_on(live)
        going, effects = roster.going(live), []
        if not given.unknown & {"size", "allow_data_loss"}:
            self._refuse_losing(going)
        for because in dict.fromkeys(because for _, because in going):
            lost = harms.losses(op, [server for server, its in going if its == because])
            effects += caused(lost, because, certain=not given.unknown & {"size", "allow_data_loss"})
        if "size" in given.unknown:
            effects += caused(harms.losses(op, servers), doubt, certain=False)
        elif not roster.finished and len(self.spec.locations()) > 1:
            effects += caused(harms.losses(op, servers), f"{LEFTOVER}, and its location may be sold out", certain=False)
        if "member_triggers" in given.unknown and op.previous:
            now, before = given.values["member_triggers"], op.previous.member_triggers
            edited = {key for key in now if now[key] != before.get(key)} if isinstance(now, Mapping) else None
            ranks = {int(text(key)) for key in edited} if edited else live.ranks
            doomed = [server for rank, server in live.ranks.items() if rank in ranks]
            effects += caused(harms.losses(op, doomed), harms.not_known(op, ["member_triggers"]), certain=False)
        leaving = {server.id for server, _ in going}
        effects += harms.of_rebuilds(op, [self.fleet.disk(it) for it in servers if it.id not in leaving], given)
        if self.spec.max_unavailable and not given.unknown:
            roster.turns(roster.staying(live))  # refuses an edit that cannot be made in turns
        for rank, server in live.ranks.items():
            if server.id not in leaving:
                effects += harms.failed_create(self.fleet, server) if server.id not in roster.recorded else []
                earlier = roster.earlier_plan(rank, server)
                effects += harms.of_refit(Refit(op, server, roster.plan(self.spec, rank, server), earlier), given)
        return effects

    def _refuse_losing(self, going: list[tuple[payloads.Server, str]]) -> None:
        op = self.op
        refuse_protected(op, [server for server, _ in going], "This would delete")
        allowed = (LEFTOVER, op.because_of(["size"]) if op.identity.resizable else "")
        if op.identity.protected and (lost := [(it.name, because) for it, because in going if because not in allowed]):
            raise pulumi_protects(f"{some(name for name, _ in lost)} would be deleted", lost[0][1])

    def fixed_outputs(self) -> dict[str, Any]:
        spec, fixed = self.spec, self.fleet.fixed_outputs()
        if not spec.opaque & {"size", "first_ip", "subnet_id"} and spec.first_ip and spec.subnet_id:
            fixed["private_ips"] = [seat.networks[0]["ip"] for seat in spec.seats()]
        return fixed

    @property
    def locks(self) -> list[tuple[str, str]]:
        return [(self.collection, server_id) for server_id in self.roster.recorded]

    def settle(self, live: Members) -> bool:
        return self.api.settle("servers", {server.id for server in servers_of(live)})

    def create(self) -> None:
        self.update(Members(self.op.identity.owner, {}, [], []))

    def update(self, live: Members) -> None:
        roster = self.roster
        if not self._began:
            roster.carry_on(live)
            self._began = True
        kept = roster.staying(live)
        staying = {server.id for server in kept.values()}
        going = [server for server in servers_of(live) if server.id not in staying]
        anchors = [*kept.values(), *filter(roster.renews, going)]  # a successor stays where its rank was
        roster.dismiss(going, gracefully=self.spec.shutdown_before_deletion)
        here = [server.location for server in anchors][:1]
        pinned = any(server.id in roster.finished for server in anchors)
        locations = here if pinned else list(dict.fromkeys([*here, *self.fleet.locations()]))

        def leave() -> None:  # a pool stays in one location
            roster.dismiss(servers_of(self.fetch(live.pool_id)))
            kept.clear()

        self.fleet.in_first_location(locations, lambda location: roster.fill(kept, location), undo=leave)

    def finish(self, live: Members) -> None:
        for server in servers_of(live):
            Machine(self.op, server).label({key: value for key, value in server.labels.items() if key != CREATING})

    def delete(self, live: Members) -> None:
        self.roster.dismiss(servers_of(live), gracefully=self.spec.shutdown_before_deletion)

    def roll_back(self, before: Members | None) -> None:
        op, roster = self.op, self.roster
        earlier = {server.id for server in servers_of(before)}
        now = self.fetch(op.identity.owner)
        if now and self.settle(now):
            now = self.fetch(op.identity.owner)
        # A successor that runs stays: its rank is in the state, and the pool would be a member short without it.
        ranks = range(op.previous.size if op.previous else 0)
        successors = {
            it.id for rank, it in (now.ranks if now else {}).items() if rank in ranks and it.status == "running"
        }
        roster.dismiss([it for it in servers_of(now) if op.gate.made("servers", it.id) and it.id not in successors])
        staying = {rank: it for rank, it in (now.ranks if now else {}).items() if it.id in earlier}
        plans = [(it, roster.plan(op.previous or self.spec, rank, it)) for rank, it in staying.items()]
        run_together(self.api, [Refit(op, server, plan, plan).restore() for server, plan in plans])
        self.sweep()

    def give_back(self, before: Members) -> None:
        former = {server.id: server for server in servers_of(before)}
        for server in (it for it in servers_of(self.fetch(before.pool_id)) if it.id in former):
            marks = {key: value for key, value in former[server.id].labels.items() if key in (STATE, INSTANCE)}
            others = {key: value for key, value in server.labels.items() if key not in (STATE, INSTANCE)}
            Machine(self.op, server).label(others | marks, former[server.id].name)  # `STATE` has the name's hash

    def sweep(self) -> None:
        self.fleet.sweep()

    def planned(self) -> dict[str, Any]:
        return planned_boot_values(self.op)

    def replaces(self, declared: set[str], changed: set[str], live: Members | None) -> set[str]:
        # A create cannot use a finished pool that is too large, since nothing asks it to delete members.
        surplus = self.op.previous is None and live and "size" in changed and max(live.ranks) >= self.spec.size
        too_large = surplus and live and not self.ownership(live).unfinished
        size = self.spec.values["size"] if "size" not in self.spec.unknown else None
        resized = [it for rank, it in (live.ranks if live else {}).items() if size is None or rank < size]
        resized = list(filter(self.roster.may_resize, resized))
        return self.fleet.replaces(declared, changed, servers_of(live), resized) | ({"size"} if too_large else set())

    def observe(self, live: Members, spec: ServerPoolFields) -> dict[str, Any]:
        """For each argument, the first value among the members that the arguments do not allow."""
        roster, previous = self.roster, self.op.previous
        members = [server for rank, server in live.ranks.items() if rank < (spec.size or 0)] or servers_of(live)

        def odd(name: str, values: list[Any], *also_fine: Any) -> dict[str, Any]:
            is_left = name in self.op.kept or (spec.declared_arguments[name].clears and self.op.ignores(name))
            values = [] if is_left else values  # each member keeps its own
            return {name: next((it for it in values if it not in (spec.values[name], *also_fine)), spec.values[name])}

        # A member that is beyond repair is left or made anew by itself. It is no reason to replace the others.
        replaced = [it for it in members if spec.identity.lookup or not self.fleet.disk(it, spec).stays_in_place]
        images = [it.image for it in replaced if not runs_image(it, spec.image) and not roster.beyond_repair(it)]
        others = [image.name or image.id for image in images if image]
        if previous and previous.image != spec.image:  # a deleted snapshot is known only from the state
            others += [previous.image for it in replaced if it.image is None]
        resizable = [] if "server_type" in spec.identity.ignored else list(filter(roster.may_resize, members))
        ungrouped = any(seat_of(spec, rank).group_id for rank, it in live.ranks.items() if not it.group_id)
        return {
            "size": max(live.ranks, default=-1) + 1,
            "firewall_ids": [it for it in spec.firewall_ids if all(it in server.firewall_ids for server in members)],
            **({"placement_group_ids": []} if ungrouped else {}),
            **observe_keys(self.op, spec),
            **odd("image", others),
            **odd("server_type", [it.server_type.name for it in resizable], *spec.fallback_server_types),
            **odd("location", [it.location for it in members], *spec.fallback_locations),
            **odd("labels", [own_labels(it) for it in members]),
            **odd("public_ipv4", [it.ipv4 is not None for it in members]),
            **odd("public_ipv6", [it.ipv6 is not None for it in members]),
        }

    def observe_all(self, live: Members) -> dict[str, Any]:
        return self.observe(live, self.spec) | {"name": servers_of(live)[0].name.rpartition("-")[0]}

    def repairs(self, live: Members, spec: ServerPoolFields) -> list[str]:
        roster, ranks = self.roster, range(min(spec.size, self.op.previous.size if self.op.previous else 0))
        if "size" not in self.spec.unknown:
            ranks = ranks[: self.spec.size]
        present = {rank: live.ranks[rank] for rank in ranks if rank in live.ranks}
        spoilt = {rank: it for rank, it in present.items() if roster.beyond_repair(it) - set(spec.identity.ignored)}
        changed = "was rebuilt or given a larger disk outside Pulumi"
        if spoilt and not self.op.consents():
            self.op.warn(
                f"rank {some(map(str, spoilt))} {changed}, and stays so: a repair would destroy its disk. "
                "Delete that server, or set allow_data_loss=True, to get a new one."
            )
        in_step = (
            not live.doubles
            and {server.id: rank for rank, server in live.ranks.items()} == roster.recorded
            and list(live.ranks) == list(range(spec.size))
            and all(roster.plan(spec, rank, server).is_met_by(server) for rank, server in live.ranks.items())
        )
        stories = {
            "was deleted outside Pulumi. `up` creates it again.": [rank for rank in ranks if rank not in present],
            f"{changed}. `up` deletes and creates it.": list(spoilt) if self.op.consents() else [],
        }
        told = [f"rank {some(map(str, found))} {story}" for story, found in stories.items() if found]
        return told or ([] if in_step else [OUT_OF_STEP])

    def outputs(self, live: Members) -> dict[str, Any]:
        op, previous = self.op, self.op.previous
        # A refresh must not record what an interrupted run left half made.
        ranks = {
            r: it for r, it in live.ranks.items() if op.verb != "read" or not previous or it.id in self.roster.recorded
        }
        members = [_member(op, rank, server) for rank, server in ranks.items()]
        addresses = dict(enumerate(self.spec.values.get("private_ips") or []))  # a lost member's address is kept for it
        addresses |= {it["rank"]: it["private_ip"] for it in members if "private_ip" in it}
        recorded = (previous.root_passwords if previous else None) or {}
        passwords = {it.id: self.fleet.root_password(it, recorded.get(it.id)) for it in ranks.values()}
        return self.fleet.price(servers_of(live)) | {
            "members": members,
            "server_ids": [server.id for server in ranks.values()],
            "private_ips": [address for _, address in sorted(addresses.items())],
            "current_location": next((it.location for it in ranks.values()), None) or self.fleet.locations()[0],
            "root_passwords": {server_id: it for server_id, it in passwords.items() if it},
            "instance": None if op.identity.lookup else self.roster.instance,
        }


class ServerPool(ServerPoolSchema, Resource, handler=ServerPoolHandler):
    """Identical servers that are created, changed and deleted together. They are private by default.

    Its id is its members' label `trainshed/owner`.
    """

    if not TYPE_CHECKING:  # type checkers build the constructor from the fields

        def __init__(self, *args, **arguments):
            if isinstance(triggers := arguments.get("member_triggers"), Mapping):  # Pulumi fails on a key like 2
                arguments["member_triggers"] = {str(rank): it for rank, it in triggers.items()}
            super().__init__(*args, **arguments)
