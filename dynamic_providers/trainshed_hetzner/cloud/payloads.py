"""The parts of Hetzner's replies that we read. The SDK's own objects would cost a request for each nested one."""

import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..errors import HetznerError

Id = Annotated[str, BeforeValidator(str)]


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


P = TypeVar("P", bound=Payload)
_building = threading.Lock()


def parse(model: type[P], reply: Mapping[str, Any], key: str | None = None) -> P:
    with _building:  # while one thread builds a deferred model, pydantic may give another its parent's validator
        model.model_rebuild()
    try:
        return model.model_validate(reply.get(key) if key else reply)
    except ValidationError as error:
        field = ".".join(map(str, [key or model.__name__, *error.errors()[0]["loc"]]))
        raise HetznerError(f"Hetzner's reply has no usable {field}. Run the command again, or upgrade.") from None


def at(*paths: str, default: Any = ...) -> Any:
    """Reads a field from the first of these dotted paths that the reply has."""
    return Field(default, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


def first_address(ipv6_range: str) -> str:
    """The address that Hetzner configures in a server's /64."""
    return f"{ipv6_range.partition('/')[0]}1"


def _having(*keys: str) -> BeforeValidator:
    """Drops the entries that lack what identifies them, which Hetzner's API description allows."""
    return BeforeValidator(lambda entries: [it for it in entries if all(it.get(key) for key in keys)])


class Reference(Payload):
    id: Id


class Action(Reference):
    command: str
    status: str
    resources: list[Reference] = []
    code: str = at("error.code", default="action_failed")
    message: str = at("error.message", default="no reason given")


class Withdrawable(Payload):
    withdrawn_at: datetime | None = at("deprecation.unavailable_after", default=None)

    @property
    def withdrawn(self) -> bool:
        return self.withdrawn_at is not None and self.withdrawn_at <= datetime.now(UTC)


class Location(Reference):
    name: str
    network_zone: str


class Price(Payload):
    location: str
    hourly: float = at("price_hourly.net")


class Priced(Payload):
    prices: list[Price]

    def hourly(self, location: str) -> float:
        return next((price.hourly for price in self.prices if price.location == location), 0.0)


class Offer(Withdrawable):
    name: str
    available: bool = True


class ServerType(Reference, Priced):
    name: str
    architecture: str
    disk: int
    locations: list[Offer] = []


class Image(Reference, Withdrawable):
    name: str | None
    architecture: str
    disk_size: float
    status: str = "available"


class AddressPrices(Priced):
    type: str


class Pricing(Payload):
    currency: str
    primary_ips: list[AddressPrices]
    gigabyte_month: float = at("volume.price_per_gb_month.net")
    snapshot_gigabyte_month: float = at("image.price_per_gb_month.net")
    backup_percentage: float = at("server_backup.percentage")

    def address(self, family: str, location: str) -> float:
        return sum((prices.hourly(location) for prices in self.primary_ips if prices.type == family), 0.0)


class Named(Reference):
    name: str
    labels: dict[str, str] = {}
    delete_protection: bool = at("protection.delete", default=False)


class Subnet(Payload):
    ip_range: str
    type: str
    network_zone: str
    gateway: str
    vswitch_id: Id | None = None


class Route(Payload):
    destination: str
    gateway: str


class Network(Named):
    ip_range: str
    expose_routes_to_vswitch: bool
    subnets: Annotated[list[Subnet], _having("ip_range")]
    routes: list[Route]
    servers: list[Id]
    load_balancers: list[Id] = []


class FirewallTarget(Payload):
    server_id: Id | None = at("server.id", default=None)
    selector: str | None = at("label_selector.selector", default=None)
    applied_to_resources: list["FirewallTarget"] | None = None  # the servers that the selector matches


class Firewall(Named):
    rules: list[dict[str, Any]]
    applied_to: list[FirewallTarget]


class SshKey(Named):
    public_key: str
    fingerprint: str


class PlacementGroup(Named):
    type: str
    servers: list[Id]


class PrimaryIp(Named):
    type: str
    ip: str
    location: str = at("location.name")
    auto_delete: bool
    assignee_id: Id | None


class Volume(Named):
    status: str
    size: int
    location: str = at("location.name")
    format: str | None
    linux_device: str
    # Hetzner is replacing `server` with `assignee`.
    attached_to: Id | None = at("assignee.id", "server", default=None)


class Snapshot(Named):
    name: str = at("description")  # it has no name
    type: str
    status: str
    architecture: str
    disk_size: float
    image_size: float | None
    server_id: Id | None = at("created_from.id", default=None)


class PublicAddress(Payload):
    id: Id | None = None
    ip: str


class PrivateNet(Payload):
    network: Id
    ip: str
    alias_ips: list[str] = []


class Server(Named):
    status: str
    server_type: ServerType
    image: Image | None
    location: str = at("location.name")
    primary_disk_size: int
    ipv4: PublicAddress | None = at("public_net.ipv4")
    ipv6: PublicAddress | None = at("public_net.ipv6")
    firewalls: Annotated[list[Reference], _having("id")] = at("public_net.firewalls", default=[])
    private_net: Annotated[list[PrivateNet], _having("network", "ip")]
    group_id: Id | None = at("placement_group.id", default=None)
    backup_window: str | None = None
    volumes: list[Id] = []

    @property
    def firewall_ids(self) -> set[str]:
        return {firewall.id for firewall in self.firewalls}

    def address(self, family: str) -> PublicAddress | None:
        return self.ipv4 if family == "ipv4" else self.ipv6

    def interface(self, network_id: str) -> PrivateNet | None:
        return next((net for net in self.private_net if net.network == network_id), None)
