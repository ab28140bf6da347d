"""A pool is no object of Hetzner's: it is the servers that carry its labels and a rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ...cloud import payloads
from ...core.labelled import find_labelled, is_copy
from ...core.operation import Operation
from ...core.ownership import HOLDER, Standing
from ...identity import INSTANCE, OWNER, RANK, Ownership


@dataclass(frozen=True)
class Members:
    pool_id: str
    ranks: dict[int, payloads.Server]
    doubles: list[payloads.Server]  # further servers that carry one of those ranks
    strangers: list[payloads.Server]  # those that were seen on the way, and are no members

    @classmethod
    def gather(cls, op: Operation[Any], pool_id: str, recorded: Mapping[str, int]) -> Self:
        """`recorded` has the rank of each id in the state, which stays a member even if it loses its labels."""
        if op.identity.lookup:
            found = op.api.all(payloads.Server, "servers", label_selector=f"{OWNER}={pool_id}")
        else:
            found = find_labelled(op, payloads.Server, "servers")
        if recorded.keys() - {server.id for server in found}:
            found = list({it.id: it for it in (*found, *op.api.all(payloads.Server, "servers"))}.values())
        ranks, doubles, strangers = {}, [], []
        for server in sorted(found, key=lambda it: (it.id not in recorded, int(it.id))):
            label = server.labels.get(RANK, "")
            rank = recorded.get(server.id, int(label) if label.isdecimal() else None)
            # An earlier release wrote no mark, so its second server of one rank may be a copy.
            may_be_copy = rank in ranks and server.id not in recorded and Ownership.of(server).mark is None
            if rank is None or may_be_copy or not _belongs(op, server, server.id in recorded):
                strangers.append(server)
            elif rank in ranks:
                doubles.append(server)
            else:
                ranks[rank] = server
        return cls(pool_id, dict(sorted(ranks.items())), doubles, strangers)


def _belongs(op: Operation[Any], server: payloads.Server, is_recorded: bool) -> bool:
    """Whether the server is in this pool. One that the state does not record needs more than the owner label."""
    found = Ownership.of(server)
    if op.identity.lookup:
        return found.owner == op.object_id
    if is_recorded:
        return op.standing(found, recorded=True) is not Standing.OTHER_RESOURCE
    owners = {op.identity.owner, op.identity.current} if op.takes_over or not op.previous else {op.identity.owner}
    if owners.isdisjoint((found.owner, found.moved_to)) or is_copy(op, server):
        return False
    if op.previous is None or op.verb == "check":  # neither is told the members
        return True
    if op.takes_over and op.has_present_name(found):
        return True
    # A pool under this one's former name has its owner label, but another instance. A pool of 0.1.0 has none.
    instance, marks = op.previous.values.get("instance"), {op.state_mark, op.previous.values.get(HOLDER)} - {"", None}
    if server.labels.get(INSTANCE) != instance or not (instance or op.in_this_stack(found)):
        return False
    if found.mark is None:  # an earlier release made it, and then only its name tells it from a copy
        return server.name in {f"{it.values['name']}-{server.labels.get(RANK)}" for it in (op.spec, op.previous)}
    return found.mark in marks or (not marks and instance is not None)


def servers_of(live: Members | payloads.Server | None) -> list[payloads.Server]:
    return [*live.ranks.values(), *live.doubles] if isinstance(live, Members) else [live] if live else []
