"""What the emulator holds, read from its own records, and what a request would do to it."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address

KINDS = {
    "servers": "Server",
    "volumes": "Volume",
    "networks": "Network",
    "firewalls": "Firewall",
    "ssh_keys": "SshKey",
    "placement_groups": "PlacementGroup",
    "primary_ips": "PrimaryIp",
    "images": "Snapshot",
}
_STOPS = ("shutdown", "poweroff", "reboot", "reset")


@dataclass(eq=False)
class Thing:
    """Something that exists in the cloud. With no `holders`, no program made it."""

    kind: str
    id: str
    record: object  # the emulator's
    holders: set = field(default_factory=set)  # the stacks that made it, adopted it or took it over
    resources: set = field(default_factory=set)  # the uids and URNs of the resources that made or recorded it
    maker: object = None  # the call that made it
    finished: bool = True  # the state has recorded that call, or a later one that went on with the thing
    retained: bool = False  # so another state may use it
    found: bool = False  # a create went on with it when it was retained, and so need not delete it
    finders: set = field(default_factory=set)  # the stacks that did so
    provider: object = None  # the uid of the provider that last recorded it
    rank: int | None = None
    asked: dict = field(default_factory=dict)  # the arguments of the last call that recorded it
    user_data: str | None = None  # before the present call, since a rebuild changes it at once
    tried: set = field(default_factory=set)  # the arguments of the calls that failed since the last that did not
    handed_over: bool = False  # an adoption of it returned, and a kill kept that out of the adopter's state
    doomed: bool = False  # its removal was asked for, and judged

    def __str__(self):
        return f"{self.kind} {self.id}"


class Things(dict):
    """By id. A subnet's or route's id is that of its resource, and a server's backups are one thing."""

    def __init__(self, emulator):
        self.emulator = emulator

    @property
    def state(self):
        with self.emulator._service.turn() as project:
            return project.state

    def look_for_new(self):
        new = {id: Thing(kind, id, record) for kind, id, record in _records(self.state) if id not in self}
        self.update(new)
        return list(new.values())

    def look(self):
        """Takes in what has appeared, and returns what has gone."""
        self.look_for_new()
        present = {id: record for _, id, record in _records(self.state)}
        for id, record in present.items():
            self[id].record = record
            self[id].user_data = record.guest.user_data if self[id].kind == "Server" else None
        return [self.pop(id) for id in sorted(self.keys() - present.keys())]

    def of(self, entry):
        """The things that a resource in a state records, as far as they exist."""
        ids = entry.outputs.get("server_ids", []) if entry.kind == "ServerPool" else [entry.id]
        return [self[id] for id in ids if id in self and entry.kind in (self[id].kind, "ServerPool")]

    def exists(self, thing):
        """Another subnet or route may have taken its id."""
        return self.get(thing.id) is thing

    def all(self, kind):
        return [it for it in self.values() if it.kind == kind]

    def addresses(self, server):
        return [it for it in self.all("PrimaryIp") if it.record.server == server.record.id]

    def dying_with(self, thing):
        if thing.kind == "Network":
            return [it for it in self.values() if it.id.startswith(f"{thing.id}-")]
        if thing.kind == "Server":
            return [it for it in self.addresses(thing) if it.record.auto_delete] + self._get(f"{thing.id}/backups")
        return []

    def harms(self, exchange):
        """What the request asks for, as pairs of a verb and a thing. It counts even if Hetzner refuses it."""
        _, id, action = [*re.findall(r"/(\w+)(?:/actions)?", exchange.path), None, None][:3]
        body = exchange.body or {}
        if exchange.method == "DELETE":
            verb = "delete"
        elif action in ("delete_subnet", "delete_route"):
            verb, id = "delete", f"{id}-{body.get('ip_range') or body['destination']}"
        elif action == "disable_backup":
            verb, id = "delete", f"{id}/backups"
        elif action == "change_protection" and body.get("delete") is False:
            verb = "unprotect"
        else:
            verb = "wipe" if action == "rebuild" else "restart" if action in _STOPS else None
        return [(verb, it) for it in self._get(id) if verb and (verb != "unprotect" or it.record.protected)]

    def settings(self, thing):
        """What each argument has put on the thing, as a set."""
        record = thing.record
        if thing.kind not in KINDS.values():
            return {}
        flags = {name: getattr(record, name, False) for name in ("backups", "auto_delete", "expose_routes_to_vswitch")}
        flags["delete_protection"] = record.protected
        if thing.kind == "Server":
            families = {it.record.type for it in self.addresses(thing)}
            flags |= {f"public_{family}": family in families for family in ("ipv4", "ipv6")}
        return {name: {True} if on else set() for name, on in flags.items()} | {
            "name": {record.name},
            "labels": {it for it in record.labels.items() if not it[0].startswith("trainshed/")},
            "rules": set(map(repr, getattr(record, "rules", []))),
        }

    def users(self, thing):
        """The servers that keep Hetzner from deleting the thing."""
        state, record = self.state, thing.record
        if thing.kind in ("Volume", "PrimaryIp"):
            ids = [record.server]
        elif thing.kind == "PlacementGroup":
            ids = [it.id for it in state.servers.values() if it.placement_group == record.id]
        elif thing.kind == "Firewall":
            ids = [it.server for it in state.firewall_targets.values() if it.firewall == record.id]
        else:
            joined = state.interfaces.values()
            ids = [it.server for it in joined if thing.id in (str(it.network), f"{it.network}-{it.subnet}")]
        return [server for id in ids for server in self._get(str(id))]

    def rivals(self, entry):
        """The other servers that have an address which the arguments of a Server or a ServerPool name."""
        asked = entry.asked
        wanted = {(it.get("subnet_id"), ip) for it in asked.get("networks", []) for ip in _addresses(it)}
        if (first := asked.get("first_ip")) and asked.get("subnet_id"):
            wanted |= {(asked["subnet_id"], str(ip_address(first) + rank)) for rank in range(int(asked["size"]))}
        ids = [it.record.server for it in self._get(asked.get("primary_ipv4_id"))]
        for it in self.state.interfaces.values():
            ids += [it.server for ip in _addresses(vars(it)) if (f"{it.network}-{it.subnet}", ip) in wanted]
        return {server for id in ids for server in self._get(str(id))} - set(self.of(entry))

    def _get(self, id):
        return [self[id]] if id in self else []


def _addresses(interface):
    return [interface.get("ip"), *interface.get("alias_ips", [])]


def _records(state):
    for table, kind in KINDS.items():
        for id, record in getattr(state, table).items():
            if not getattr(record, "deleted", False):
                yield kind, str(id), record
    for subnet in state.subnets.values():
        yield "NetworkSubnet", f"{subnet.network}-{subnet.ip_range}", subnet
    for route in state.routes.values():
        yield "NetworkRoute", f"{route.network}-{route.destination}", route
    for backup in state.backups.values():
        yield "backups", f"{backup.server}/backups", state.servers[backup.server]
