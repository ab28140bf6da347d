from ipaddress import IPv4Network
from typing import Annotated, Any

from hcloud import networks

from ..cloud import payloads
from ..cloud.retries import IN_USE
from ..cloud.sdk import SDK
from ..core.child import Child
from ..core.labelled import AdoptableSchema, LabelledHandler, NamedFields, NamedSchema, ProtectableSchema, labels_for
from ..core.operation import Operation
from ..errors import ApiError, HetznerError, some
from ..fields import Arg, Change, arg
from ..identity import Ownership
from ..resource import Resource
from ..values import Cidr, Flag, private_range
from .held import refuse_users, take_over_first


def _needs_a_new_network(old: str, new: str) -> bool:
    """Hetzner only lengthens a range, from the same first address."""
    before, after = IPv4Network(old), IPv4Network(new)
    return before[0] != after[0] or after.prefixlen > before.prefixlen


class NetworkSchema(AdoptableSchema, ProtectableSchema, NamedSchema):
    ip_range: Arg[Annotated[Cidr, private_range(24)]] = arg(
        "A private range, /24 or larger.",
        Change.REPLACE,
        when="unless it grows from the same first address",
        loses=_needs_a_new_network,
        changed_by="change_ip_range",
    )
    expose_routes_to_vswitch: Arg[Flag] = arg(
        "Show the routes to dedicated servers.", Change.UPDATE, default=False, clears=True
    )


class NetworkFields(NetworkSchema, NamedFields):
    pass


def children_of(network: payloads.Network) -> list[Child[payloads.Network]]:
    subnets = [Child(network, "subnet", it.ip_range) for it in network.subnets]
    return subnets + [Child(network, "route", it.destination) for it in network.routes]


def servers_in(op: Operation[Any], network: payloads.Network, ip_range: str) -> list[payloads.Server]:
    return [
        server
        for server in (op.api.all(payloads.Server, "servers") if network.servers else [])
        if (interface := server.interface(network.id)) and IPv4Network(interface.ip).subnet_of(IPv4Network(ip_range))
    ]


def _members(op: Operation[Any], network: payloads.Network, ip_range: str, *, ours_too: bool) -> list[str]:
    servers = servers_in(op, network, ip_range)
    members = [f"{it.name} ({it.id})" for it in servers if ours_too or not op.goes_as_a_dependant(Ownership.of(it))]
    if ip_range == network.ip_range:
        members += [f"load balancer {balancer}" for balancer in network.load_balancers]
    if op.identity.kind == "Network":  # Hetzner would delete these with it
        others = [it for it in children_of(network) if it.ownership.stack and not op.in_this_stack(it.ownership)]
        others = [it for it in others if it.ownership.mark != op.holder]  # a killed run made it, before a rename
        members += [f"another stack's {it.noun} {it.key}" for it in others]
    return members


def refuse_replacing_around_strangers(op: Operation[Any], network: payloads.Network, ip_range: str) -> None:
    """Refuses to replace a range that others use. The engine would delete this stack's servers before it failed."""
    if op.changes_provider:
        refuse_users(op, network, [it.id for it in servers_in(op, network, ip_range)])
    if strangers := _members(op, network, ip_range, ours_too=False):
        step = take_over_first(op, servers_in(op, network, ip_range))
        raise HetznerError(
            f"{ip_range} cannot be replaced while it has members that this run would not delete: {some(strangers)}. "
            + (step or "Detach them in an `up` of its own, or in the console, or undo the change.")
        )


def refuse_while_attached(op: Operation[Any], network: payloads.Network, ip_range: str) -> None:
    if members := _members(op, network, ip_range, ours_too=True):
        raise ApiError(
            IN_USE,
            f"{ip_range} still has members: {some(members)}. Detach or delete them first. "
            "`trainshed orphans` lists those that an interrupted run left.",
        )


class NetworkHandler(LabelledHandler[NetworkFields, payloads.Network]):
    fields = NetworkFields
    collection, model, payload = "networks", networks.Network, payloads.Network
    editable = ("expose_routes_to_vswitch",)

    def create(self) -> None:
        spec, labels = self.spec, labels_for(self.op, self.spec, None)
        exposed = spec.expose_routes_to_vswitch
        self.api.run(SDK.networks.create, spec.name, spec.ip_range, expose_routes_to_vswitch=exposed, labels=labels)

    def update(self, live: payloads.Network) -> None:
        super().update(live)
        if live.ip_range != self.spec.ip_range:
            self.api.run(SDK.networks.change_ip_range, networks.Network(int(live.id)), self.spec.ip_range)

    def refuse_if_held(self, live: payloads.Network) -> None:
        refuse_replacing_around_strangers(self.op, live, live.ip_range)

    def users(self, live: payloads.Network) -> list[payloads.Server]:
        return servers_in(self.op, live, live.ip_range)

    def release(self, live: payloads.Network) -> None:
        refuse_while_attached(self.op, live, live.ip_range)  # Hetzner would detach them, whoever they belong to


class Network(NetworkSchema, Resource, handler=NetworkHandler):
    """A private network. Servers join it through a NetworkSubnet."""
