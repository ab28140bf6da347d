"""The checks that a Server or a ServerPool has room in its networks and placement groups, beside the other servers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from itertools import combinations
from typing import Any, Self

from pulumi.runtime.rpc import UNKNOWN

from ...cloud import payloads
from ...core.intent import Intent
from ...core.program import Program
from ...errors import HetznerError, NotKnownYet
from ...identity import OWNER, Ownership
from ..network import NetworkFields
from ..network_subnet import NetworkSubnetFields
from ..placement_group import GROUP_SIZE
from .checks import MachinePreview, launches
from .fields import MachineFields, addresses_in
from .members import servers_of
from .plan import Interface, link

NETWORK_MEMBERS = 100
_LIMITED: dict[str, tuple[type[payloads.Named], str, int]] = {
    "group": (payloads.PlacementGroup, "placement_groups", GROUP_SIZE),
    "network": (payloads.Network, "networks", NETWORK_MEMBERS),
}


def _sources(spec: MachineFields, argument: str, count: int) -> list[str]:
    """The owners of the resources that an argument's ids come from, unless the program picks among several."""
    owners = spec.identity.wired.get(argument, [])
    return owners if len(owners) <= count else []


def _places(program: Program, spec: MachineFields) -> Counter[tuple[str, ...]]:
    """How many of the resource's servers each place holds. A network is known by its id or by its resource."""
    places: Counter[tuple[str, ...]] = Counter()
    for seat in spec.seats():
        networks = {Interface.of(it).network_id for it in seat.networks if UNKNOWN not in it.values()}
        subnets = {it.get("subnet_id", UNKNOWN) for it in seat.networks} - {UNKNOWN}
        for owner in _sources(spec, spec.network_argument, len(seat.networks)):
            if isinstance(source := program.planned(owner), NetworkSubnetFields):
                subnets.add(owner)
                networks.update(source.identity.wired.get("network_id", []))
            elif isinstance(source, NetworkFields):
                networks.add(owner)
        groups = {seat.group_id or UNKNOWN, *_sources(spec, spec.group_argument, bool(seat.group_id))} - {UNKNOWN}
        places.update([("name", seat.name)] if seat.name != UNKNOWN else [])
        places.update([*(("network", it) for it in networks), *(("subnet", it) for it in subnets)])
        places.update(("group", it) for it in groups)
        for entry in seat.networks:
            for ip in addresses_in(entry):
                scopes = networks | subnets if len(seat.networks) == 1 else _scopes(program, spec, entry, ip)
                places.update(("address", ip, it) for it in scopes)
    return places


def _scopes(program: Program, spec: MachineFields, entry: Mapping[str, Any], ip: str) -> set[str]:
    """Which of several networks has the address. A server's networks do not overlap, so their ranges tell."""
    scopes = set() if UNKNOWN in entry.values() else {Interface.of(entry).network_id}
    for owner in spec.identity.wired.get(spec.network_argument, []) if ip != UNKNOWN else ():
        source = program.planned(owner)
        if isinstance(source, NetworkFields | NetworkSubnetFields) and IPv4Address(ip) in IPv4Network(source.ip_range):
            scopes.add(owner)
    return scopes


def _neighbours(preview: MachinePreview) -> Iterable[tuple[MachineFields, Counter[tuple[str, ...]]]]:
    for other in preview.program.others(preview.spec, MachineFields):
        try:
            yield other, preview.api.session.cached(other, lambda: _places(preview.program, other))  # noqa: B023
        except NotKnownYet:
            continue


def _strangers(preview: MachinePreview, place: tuple[str, ...], wanted: int) -> int:
    """How many servers that the program does not declare are in a group or a network. 0 if they cannot matter."""
    if place[0] not in _LIMITED or not place[1].isdecimal() or len(place[1]) > 20:  # an owner is longer than any id
        return 0
    model, collection, limit = _LIMITED[place[0]]
    ids = set(getattr(preview.api.one(model, collection, place[1]), "servers", ()))
    if len(ids) + wanted <= limit:
        return 0
    own = {it.id for it in servers_of(preview.live)}
    names = {seat.name for seat in preview.spec.seats()}  # a server that has lost its labels
    others = (it for it in preview.api.listed(payloads.Named, "servers") if it.id in ids - own and it.name not in names)
    found = [Ownership.of(it) for it in others]
    return sum(not (preview.program.declares(it) or (it.owner and preview.program.cannot_identify(it))) for it in found)


def has_room_beside_its_neighbours(preview: MachinePreview) -> None:
    own = _places(preview.program, preview.spec)
    totals = own.copy()
    for other, places in _neighbours(preview):
        for place in sorted(own.keys() & places.keys()):
            totals[place] += places[place]
            if place[0] == "address" or (place[0] == "name" and type(other) is not type(preview.spec)):
                raise HetznerError(f"{other.identity.resource!r} has the {place[0]} {place[1]} too. Choose another.")
    if launches(preview) or preview.creates_or_changes(preview.spec.network_argument, preview.spec.group_argument):
        totals.update({place: _strangers(preview, place, total) for place, total in totals.items()})
    for place, total in totals.items():
        if place[0] in ("network", "subnet") and total > NETWORK_MEMBERS:
            raise HetznerError(f"A network holds {NETWORK_MEMBERS} servers, and this makes {total}. Ask for fewer.")
        if place[0] == "group" and total > GROUP_SIZE >= own[place]:  # a pool has its own message
            raise HetznerError(f"A placement group holds {GROUP_SIZE} servers, and this one is full. Use another.")


@dataclass(frozen=True)
class SubnetFacts:
    ip_range: IPv4Network
    zone: str
    type: str
    router: IPv4Address | None

    @classmethod
    def planned(cls, program: Program, subnet: NetworkSubnetFields) -> Self:
        network = program.source(subnet, "network_id", NetworkFields)
        router = IPv4Network(network.ip_range)[1] if network else None
        return cls(IPv4Network(subnet.ip_range), subnet.network_zone, subnet.type, router)

    @classmethod
    def of(cls, subnet: payloads.Subnet) -> Self:
        return cls(IPv4Network(subnet.ip_range), subnet.network_zone, subnet.type, IPv4Address(subnet.gateway))

    @property
    def room(self) -> int:
        return self.ip_range.num_addresses - 2 - (self.router == self.ip_range[1])

    def refuse(self, address: str) -> str | None:
        """Why a server cannot have this address here."""
        if (ip := IPv4Address(address)) not in self.ip_range:
            return f"is outside the subnet {self.ip_range}"
        reserved = ip in (self.ip_range[0], self.ip_range[-1], self.router)
        return f"is reserved in the subnet {self.ip_range}" if reserved else None


def _subnet_candidates(preview: MachinePreview, subnet_id: str) -> list[SubnetFacts]:
    """The subnet of that id or, while it is unknown, each of those that the argument comes from."""
    spec, program = preview.spec, preview.program
    if subnet_id == UNKNOWN:
        sources = program.sources(spec, spec.network_argument, NetworkSubnetFields)
        found = [SubnetFacts.planned(program, it) for it in sources]
        if len(found) < sum(entry.get("subnet_id") == UNKNOWN for entry in spec.seats()[0].networks):
            raise NotKnownYet
        return found
    network_id, _, ip_range = subnet_id.partition("-")
    network = preview.api.one(payloads.Network, "networks", network_id)
    for subnet in network.subnets if network else []:
        if subnet.ip_range == ip_range:
            return [SubnetFacts.of(subnet)]
    raise HetznerError(f"The subnet {subnet_id} does not exist in this project. Pass a NetworkSubnet's `.id`.")


def _subnets_in(preview: MachinePreview, network_id: str) -> list[SubnetFacts]:
    """The subnets that an existing network will have, as far as this run has come."""
    program = preview.program
    network = preview.api.one(payloads.Network, "networks", network_id) if network_id != UNKNOWN else None
    if network is None:
        return []
    staying = [it for it in network.subnets if not program.names_deletion("subnets", f"{network_id}-{it.ip_range}")]
    coming = [it for it in program.others(preview.spec, NetworkSubnetFields) if it.network_id == network_id]
    return [*map(SubnetFacts.of, staying), *(SubnetFacts.planned(program, it) for it in coming)]


def _fits_one_of(preview: MachinePreview, candidates: list[SubnetFacts], addresses: list[str]) -> None:
    if all(subnet.type == "vswitch" for subnet in candidates):
        raise HetznerError(f"The subnet {candidates[0].ip_range} is for dedicated servers. Use a cloud subnet.")
    for name in preview.spec.locations():
        zone = preview.catalogue.location(name).network_zone
        if all(subnet.zone != zone for subnet in candidates):
            raise HetznerError(
                f"The location {name} is in the zone {zone}, but the subnet is in {candidates[0].zone}. "
                "Choose a location in the subnet's zone."
            )
    for address in addresses:
        if all(reasons := [subnet.refuse(address) for subnet in candidates]):
            raise HetznerError(f"The address {address} {reasons[0]}. Choose other addresses, or a larger subnet.")


def _fits_subnet(preview: MachinePreview, subnet_id: str, addresses: list[str]) -> None:
    spec, candidates = preview.spec, _subnet_candidates(preview, subnet_id)
    _fits_one_of(preview, candidates, addresses)
    place = ("subnet", *([subnet_id] if subnet_id != UNKNOWN else _sources(spec, spec.network_argument, 1)))
    total = len(spec.seats()) + sum(places[place] for _, places in _neighbours(preview))
    if total > (room := max(subnet.room for subnet in candidates)):
        raise HetznerError(f"{total} servers are too many: the subnet has {room} addresses. Use a larger one.")


def _network_of(preview: MachinePreview, entry: Mapping[str, Any]) -> IPv4Network | None:
    """The range of an entry's network, as far as a preview can tell."""
    planned = preview.program.source(preview.spec, preview.spec.network_argument, NetworkFields)
    if UNKNOWN in entry.values() or (planned and len(preview.spec.seats()[0].networks) == 1):
        return IPv4Network(planned.ip_range) if planned and "subnet_id" not in entry else None
    network_id = Interface.of(entry).network_id
    if (network := preview.api.one(payloads.Network, "networks", network_id)) is None:
        raise HetznerError(f"The network {network_id} does not exist in this project. Check the id.")
    return IPv4Network(network.ip_range)


def fits_its_networks(preview: MachinePreview) -> None:
    spec, seats = preview.spec, preview.spec.seats()
    if not seats or not preview.creates_or_changes(spec.network_argument, "size", "first_ip", "fallback_locations"):
        return
    for at, entry in enumerate(seats[0].networks):
        addresses = [address for seat in seats for address in addresses_in(seat.networks[at])]
        if "subnet_id" in entry:
            _fits_subnet(preview, entry["subnet_id"], addresses)
        elif (network := _network_of(preview, entry)) is not None:
            for address in (it for it in addresses if IPv4Address(it) not in network):
                raise HetznerError(f"The address {address} is outside the network's {network}. Choose another.")
            if subnets := _subnets_in(preview, entry["network_id"]):
                _fits_one_of(preview, subnets, addresses)


def members_have_their_subnet(preview: MachinePreview) -> None:
    """For a repair, since `ignore_changes` and `--target` keep the id of a subnet that has been deleted."""
    if not ((subnet_id := preview.spec.subnet_id) and preview.spec.size):
        return
    is_detached = any(not it.interface(subnet_id.partition("-")[0]) for it in servers_of(preview.live))
    if is_detached or "subnet_id" in preview.identity.ignored:
        _subnet_candidates(preview, subnet_id)


def _other_networks(preview: MachinePreview, entries: list[Mapping[str, Any]]) -> list[payloads.Network]:
    """The networks that someone else has attached the servers to, and that they will stay in."""
    program, servers = preview.program, [] if preview.creating else servers_of(preview.live)
    ids = {
        net.network
        for server in servers
        for net in server.private_net
        if preview.intent is Intent.ADOPT
        or (OWNER in server.labels and link("network", net.network) not in server.labels)
    }
    ids -= {str(it.get("subnet_id") or it.get("network_id")).partition("-")[0] for it in entries}
    found = filter(None, (preview.api.one(payloads.Network, "networks", it) for it in sorted(ids)))
    # An id that is not known yet may turn out to be that of a network which this run adopts or finds.
    return [it for it in found if not program.goes_on_with(it.id)]


def networks_are_apart(preview: MachinePreview) -> None:
    spec, program, name = preview.spec, preview.program, preview.spec.network_argument
    entries = [entry for seat in spec.seats()[:1] for entry in seat.networks]
    is_new_to_it = preview.creates_or_changes(name) or preview.intent is Intent.ADOPT
    sources = [program.planned(owner) for owner in _sources(spec, name, len(entries))]
    others = _other_networks(preview, [*entries, *(it.values for it in sources if it)]) if is_new_to_it else []
    if len(entries) < (1 if others else 2) or not is_new_to_it:
        return
    planned = [
        program.source(it, "network_id", NetworkFields) if isinstance(it, NetworkSubnetFields) else it for it in sources
    ]
    ranges = [IPv4Network(it.ip_range) for it in planned if isinstance(it, NetworkFields)]
    if len(ranges) < len(entries):
        ranges = [network for entry in entries if (network := _network_of(preview, entry))]
    for joined in (it for it in others if any(map(IPv4Network(it.ip_range).overlaps, ranges))):
        raise HetznerError(
            f"The server is in the network {joined.name} ({joined.id}), whose {joined.ip_range} overlaps the one "
            f"that {preview.term(name)} names. Name that network, or detach the server from it in Hetzner's console."
        )
    for one, other in combinations(ranges, 2):
        if one.overlaps(other):
            raise HetznerError(
                f"A server joins each network once, and no two whose ranges overlap, as {one} and {other} do. "
                "Remove one, or put further addresses in alias_ips."
            )


ROOM_CHECKS = (has_room_beside_its_neighbours, fits_its_networks, networks_are_apart)
