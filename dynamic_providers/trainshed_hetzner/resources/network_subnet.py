from ipaddress import IPv4Network
from typing import Annotated, Any, Literal

from hcloud import networks
from pydantic import BeforeValidator

from ..cloud import payloads
from ..cloud.sdk import SDK, Request, request_of
from ..core.checks import refuse_sharing
from ..core.child import ChildHandler, key_is_free
from ..core.operation import Preview
from ..errors import HetznerError, suggest
from ..fields import Arg, Change, Out, arg
from ..resource import Resource
from ..values import Cidr, Id, ZoneName, lower, private_range
from .network import refuse_replacing_around_strangers, refuse_while_attached, servers_in
from .network_child import (
    NetworkChild,
    NetworkChildFields,
    NetworkChildSchema,
    network_range,
    overlaps_nothing,
    staying_children,
)

VSWITCH_ZONE = "eu-central"


def _subnet_type(value: Any) -> Any:
    return "cloud" if lower(value) == "server" else lower(value)  # Hetzner's old name for the same thing


class NetworkSubnetSchema(NetworkChildSchema):
    ip_range: Arg[Annotated[Cidr, private_range(30)]] = arg("A range inside the network's.", Change.REPLACE)
    network_zone: Arg[ZoneName] = arg("Such as `eu-central`. One network has one zone.", Change.REPLACE)
    type: Arg[Annotated[Literal["cloud", "vswitch"], BeforeValidator(_subnet_type)]] = arg(
        "`vswitch` joins dedicated servers to the network.", Change.REPLACE, default="cloud"
    )
    vswitch_id: Arg[Id | None] = arg("The vSwitch's id in Hetzner Robot.", Change.REPLACE, default=None)
    gateway = Out[str]("The address that members route through.", reveals=("ip_range",), follows=())


class NetworkSubnetFields(NetworkSubnetSchema, NetworkChildFields):
    range_argument, most_per_network = "ip_range", 50


SubnetPreview = Preview[NetworkSubnetFields, NetworkChild]


def lies_inside_network(preview: SubnetPreview) -> None:
    subnet, network = IPv4Network(preview.spec.ip_range), network_range(preview)
    if not subnet.subnet_of(network):
        raise HetznerError(f"ip_range {subnet} is outside the network's {network}. Choose a range inside it.")
    if preview.spec.type == "vswitch" and subnet.network_address == network.network_address:
        raise HetznerError(f"A vswitch subnet cannot start where its network {network} does. Choose a later range.")


def zone_exists(preview: SubnetPreview) -> None:
    zone = preview.spec.network_zone
    if preview.creating and zone not in (zones := {it.network_zone for it in preview.catalogue.locations()}):
        raise HetznerError(f"There is no network_zone {zone!r}. {suggest(zone, zones)}")
    siblings = preview.program.siblings(preview.spec, "network_id", NetworkSubnetFields)
    others: dict[str, str] = {repr(it.identity.resource): it.network_zone for it in siblings}
    for child in staying_children(preview) if preview.creating else ():
        others |= {it.ip_range: it.network_zone for it in child.parent.subnets if it.ip_range == child.key}
    for name, its in others.items():
        if its != zone:
            raise HetznerError(
                f"network_zone {zone} differs from {its}, which {name} has. All subnets of a network share one zone."
            )


def vswitch_is_complete(preview: SubnetPreview) -> None:
    spec = preview.spec
    if (spec.type == "vswitch") != (spec.vswitch_id is not None):
        raise HetznerError('type="vswitch" and vswitch_id go together. Give both or neither.')
    if spec.type == "vswitch" and spec.network_zone != VSWITCH_ZONE:
        raise HetznerError(f"A vSwitch exists only in {VSWITCH_ZONE}, not in {spec.network_zone}.")
    refuse_sharing(preview, "vswitch_id")


class NetworkSubnetHandler(ChildHandler[NetworkSubnetFields, payloads.Network]):
    fields = NetworkSubnetFields
    collection, model, payload = "networks", networks.Network, payloads.Network
    noun, parent_argument, key_argument = "subnet", "network_id", "ip_range"
    checks = (key_is_free, overlaps_nothing, lies_inside_network, zone_exists, vswitch_is_complete)

    def children(self, parent: payloads.Network) -> dict[str, dict[str, Any]]:
        return {
            it.ip_range: {"network_zone": it.network_zone, "type": _subnet_type(it.type), "vswitch_id": it.vswitch_id}
            for it in parent.subnets
        }

    def add(self, parent: payloads.Network) -> None:
        spec = self.spec
        vswitch_id = int(spec.vswitch_id) if spec.vswitch_id else None
        subnet = networks.NetworkSubnet(spec.ip_range, spec.type, spec.network_zone, vswitch_id=vswitch_id)
        self.api.run(SDK.networks.add_subnet, networks.Network(int(parent.id)), subnet)

    def refuse_if_held(self, live: NetworkChild) -> None:
        refuse_replacing_around_strangers(self.op, live.parent, live.key)

    def users(self, live: NetworkChild) -> list[payloads.Server]:
        return servers_in(self.op, live.parent, live.key)

    def removal(self, child: NetworkChild) -> Request:
        refuse_while_attached(self.op, child.parent, child.key)
        network = networks.Network(int(child.parent.id))
        return request_of(SDK.networks.delete_subnet, network, networks.NetworkSubnet(child.key))

    def outputs(self, live: NetworkChild) -> dict[str, Any]:
        return {"gateway": next(it.gateway for it in live.parent.subnets if it.ip_range == live.key)}


class NetworkSubnet(NetworkSubnetSchema, Resource, handler=NetworkSubnetHandler):
    """A range of a network. Its id is `<network_id>-<ip_range>`. Replacing it replaces the servers in it."""
