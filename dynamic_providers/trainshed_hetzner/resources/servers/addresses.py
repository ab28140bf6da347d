"""The checks that no other server keeps an address which a Server or a ServerPool names, private or public."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pulumi.runtime.rpc import UNKNOWN

from ...cloud import payloads
from ...core.operation import Operation
from ...core.program import Program
from ...errors import HetznerError
from ...identity import RANK, Ownership
from .checks import MachinePreview
from .fields import MachineFields, Seat, addresses_in
from .members import servers_of
from .plan import FAMILIES, Interface, link


class Address(NamedTuple):
    scope: str  # a network's id, or a family
    key: str  # the private address, or the primary IP's id

    def __str__(self) -> str:
        return f"primary IP {self.key}" if self.scope in FAMILIES else f"the address {self.key}"


def _seats(spec: MachineFields) -> list[Seat]:
    """Empty while it is unknown how many there are, or which addresses they name."""
    is_vague = (spec.unknown | spec.opaque) & {"size", "first_ip"} or spec.values.get("networks") == UNKNOWN
    return [] if is_vague or UNKNOWN in (spec.values.get("networks") or ()) else spec.seats()


def _interface(program: Program, spec: MachineFields, entry: Mapping[str, Any]) -> Interface:
    """An id that is not known yet may be that of an existing object, which its resource adopts or finds."""
    if UNKNOWN not in (entry.get("subnet_id"), entry.get("network_id")):
        return Interface.of(entry)
    return Interface.of({**entry, "subnet_id": program.continued(spec, spec.network_argument) or UNKNOWN})


def _primary_ip(program: Program, spec: MachineFields, family: str) -> str | None:
    given = spec.values.get(name := f"primary_{family}_id")
    return (program.continued(spec, name) or UNKNOWN) if given == UNKNOWN else given


def _named(program: Program, spec: MachineFields) -> set[Address]:
    named = {Address(family, it) for family in FAMILIES if (it := _primary_ip(program, spec, family)) and it != UNKNOWN}
    for entry in (entry for seat in _seats(spec) for entry in seat.networks):
        named |= {Address(_interface(program, spec, entry).network_id, ip) for ip in addresses_in(entry)}
    return named


def _held(server: payloads.Server) -> Iterator[Address]:
    yield from (Address(net.network, ip) for net in server.private_net for ip in (net.ip, *net.alias_ips))
    yield from (Address(family, it.id) for family in FAMILIES if (it := server.address(family)) and it.id)


def _keeps(program: Program, spec: MachineFields, server: payloads.Server, address: Address) -> bool:
    """Whether an update to these arguments is sure to leave the server with the address."""
    seats, label = _seats(spec), server.labels.get(RANK, "")
    if (rank := int(label) if label.isdecimal() else 0) >= len(seats):
        return False
    if address.scope in FAMILIES:
        picked = None if link(*address) in server.labels else address.key
        wanted = _primary_ip(program, spec, address.scope) or picked
        return spec.values[f"public_{address.scope}"] is True and wanted == address.key
    interfaces = [_interface(program, spec, entry) for entry in seats[rank].networks]
    if spec.network_argument in spec.opaque or not all(it.network_id.isdecimal() for it in interfaces):
        return False
    net = server.interface(address.scope)
    for interface in interfaces:
        if net and interface.network_id == address.scope:
            return address.key in interface.alias_ips or (address.key == net.ip and interface.admits(net.ip))
    return link("network", address.scope) not in server.labels


def _holder(op: Operation[MachineFields], address: Address) -> payloads.Server | None:
    """One listing serves the whole run, so a server in it is read again before it counts."""

    def holders() -> dict[Address, str]:
        return {it: server.id for server in op.api.listed(payloads.Server, "servers") for it in _held(server)}

    server_id = op.api.session.cached("holders", holders).get(address)
    server = op.api.one(payloads.Server, "servers", server_id) if server_id else None
    return server if server and address in _held(server) else None


def _free_it(op: Operation[MachineFields], address: Address) -> str:
    public = op.api.one(payloads.PrimaryIp, "primary_ips", address.key) if address.scope in FAMILIES else None
    keep = f', while a PrimaryIp(adopt_id="{address.key}", auto_delete=False) keeps it'
    return "first free it in an `up` of its own" + (keep if public and public.auto_delete else "")


def addresses_are_free(preview: MachinePreview) -> None:
    spec, program, own = preview.spec, preview.program, servers_of(preview.live)
    if preview.verb == "check" and (preview.previous or program.state_id(spec)):
        return  # only the diff knows the resource's servers by their ids
    is_replaced = own and (preview.difference.replaces or preview.plan_deletes_it or preview.looks_forced)
    for address in sorted(_named(program, spec) - {it for server in own for it in _held(server)}):
        if (holder := _holder(preview, address)) is None:
            continue
        found, taken = Ownership.of(holder), f"{holder.name} ({holder.id}) has {address}"
        goes, other = program.names_deletion("servers", holder.id), program.compared(found)
        is_namesake = found.owner in (spec.identity.owner, spec.identity.current)
        # `up` may come to the two in another order than its preview, so there a holder that may be ours gets time.
        is_here = preview.in_this_stack(found) or found.has_mark(preview.state_mark)
        may_be_ours = not program.is_preview and (is_here or program.cannot_identify(found))
        is_stranger = is_namesake or not (program.declares(found) or may_be_ours)
        if not goes and (is_stranger or (isinstance(other, MachineFields) and _keeps(program, other, holder, address))):
            raise HetznerError(f"{taken}. Choose another, or {_free_it(preview, address)}.")
        if is_replaced:  # even if this preview has freed it, since `up` may come to the two in the other order
            raise HetznerError(
                f"{taken}, and a replacement would delete {own[0].name} before it is free. "
                f"So {_free_it(preview, address)}."
            )


def keeps_no_address_of_another(preview: MachinePreview) -> None:
    """The other side of `addresses_are_free`, for a server that is compared after the one that wants its address."""
    spec, program = preview.spec, preview.program
    named = _named(program, spec)
    for server in [] if preview.difference.replaces or preview.plan_deletes_it else servers_of(preview.live):
        for address in _held(server):
            # `has_room_beside_its_neighbours` reports a private address that both name.
            is_wanted = address.key in program.private_ips and address not in named
            if (is_wanted or program.names_address(address.key)) and _keeps(program, spec, server, address):
                for other in (it for it in program.others(spec, MachineFields) if address in _named(program, it)):
                    shown = "an address" if other.identity.secrets else address
                    raise HetznerError(
                        f"{server.name} keeps {shown}, which {other.identity.resource!r} asks for. "
                        f"Choose another there, or {_free_it(preview, address)}."
                    )
