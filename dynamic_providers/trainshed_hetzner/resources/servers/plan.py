"""What one server should be, whether it stands alone or in a pool. Nothing here calls the API."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from ...cloud import payloads
from ...identity import OWNER
from ...values import OUR_PREFIX
from .disk import Disk

FAMILIES = ("ipv4", "ipv6")
AUTO = "auto"  # a public address that Hetzner picks, and deletes with the server

# A link's label is written before the link and removed after it, so that even a killed run knows which links it made.
LINK = OUR_PREFIX + "link-"
POWER = OUR_PREFIX + "power"  # the state to return to, while a change keeps the server off
STOPS = ".stops"  # ends a label beside the claim of an attachment whose removal shuts the server down


def link(kind: str, target: str) -> str:
    return f"{LINK}{kind}-{target}"


@dataclass(frozen=True)
class Interface:
    network_id: str
    ip_range: str | None = None
    ip: str | None = None
    alias_ips: tuple[str, ...] = ()
    former_ip: str | None = None  # preferred, if it is still free

    @classmethod
    def of(cls, entry: Mapping[str, Any], former_ip: str | None = None) -> "Interface":
        """From an entry of a Server's `networks`."""
        network_id, _, ip_range = (entry.get("subnet_id") or entry["network_id"]).partition("-")
        return cls(network_id, ip_range or None, entry.get("ip"), tuple(entry.get("alias_ips", ())), former_ip)

    def admits(self, ip: str) -> bool:
        return self.ip in (None, ip) and (self.ip_range is None or IPv4Address(ip) in IPv4Network(self.ip_range))

    def is_on(self, server: payloads.Server) -> bool:
        actual = server.interface(self.network_id)
        return actual is not None and self.admits(actual.ip) and set(actual.alias_ips) == set(self.alias_ips)


@dataclass(frozen=True)
class Plan:
    name: str
    own_labels: dict[str, str]  # all but those of links and power
    server_types: list[str]  # any of them will do, and earlier ones are preferred
    public: dict[str, str | None]  # by family: a primary IP's id, AUTO or None. A missing one is left alone.
    firewall_ids: list[str]
    interfaces: list[Interface]
    placement_group_id: str | None
    disk: Disk | None = None  # of the server that exists

    @property
    def reasons_to_rebuild(self) -> list[str]:
        return self.disk.reasons_to_rebuild if self.disk else []

    @property
    def links(self) -> set[str]:
        links = {link("firewall", firewall_id) for firewall_id in self.firewall_ids}
        links |= {link("network", interface.network_id) for interface in self.interfaces}
        links |= {link(family, address) for family, address in self.public.items() if address}
        return links | ({link("group", self.placement_group_id)} if self.placement_group_id else set())

    def labels(self) -> dict[str, str]:
        """All the labels of a server that needs no more work."""
        return (self.disk.labels() if self.disk else {}) | self.own_labels | dict.fromkeys(self.links, "")

    def is_met_by(self, server: payloads.Server) -> bool:
        return (
            (server.name, server.labels) == (self.name, self.labels())
            and not self.reasons_to_rebuild
            and server.server_type.name in self.server_types
            and not self.wrong_families(server, self.links)
            and set(self.firewall_ids) <= server.firewall_ids
            and all(interface.is_on(server) for interface in self.interfaces)
            and self.placement_group_id in (None, server.group_id)
        )

    def wrong_families(self, server: payloads.Server, held: set[str]) -> list[str]:
        def fits(family: str, wanted: str | None) -> bool:
            actual = server.address(family)
            if wanted == AUTO:
                return actual is not None and link(family, actual.id or "") not in held
            return actual is None if wanted is None else actual is not None and actual.id in (wanted, None)

        return [family for family, wanted in self.public.items() if not fits(family, wanted)]


def links_held(server: payloads.Server, recorded: Plan | None) -> set[str]:
    """The links that we made. If someone has wiped our labels, the state still knows them."""
    if OWNER in server.labels or recorded is None:
        return {key for key in server.labels if key.startswith(LINK)}
    return recorded.links


def resize_obstacle(server: payloads.Server, target: payloads.ServerType) -> str | None:
    if target.architecture != server.server_type.architecture:
        return f"{server.name} is {server.server_type.architecture} and {target.name} is {target.architecture}"
    if target.disk < server.primary_disk_size:
        return f"{server.name} has a disk of {server.primary_disk_size} GB and {target.name} only {target.disk} GB"
    return None


def public_addresses(server: payloads.Server) -> dict[str, str | None]:
    ipv4, ipv6 = server.ipv4, server.ipv6
    return {
        "ipv4_address": ipv4.ip if ipv4 else None,
        "ipv6_address": payloads.first_address(ipv6.ip) if ipv6 else None,
    }
