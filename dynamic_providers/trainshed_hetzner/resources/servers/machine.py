"""The API calls that start, stop, attach and delete one server."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import chain, count, islice
from typing import Any

from hcloud import networks, primary_ips, servers

from ...cloud import payloads
from ...cloud.api import Api
from ...cloud.sdk import SDK, Harm
from ...core.intent import Intent
from ...core.operation import Operation
from ...errors import ApiError, HetznerError
from ...identity import OWNER, PERHAPS_RETAINED, RETAINED
from .lockstep import Steps
from .plan import FAMILIES, POWER, Interface, link

SHUTDOWN_SECONDS = 60
START_SECONDS = 300
_CANDIDATES = 2000  # free addresses to choose from; a network holds 600 at most
_TRIES = 8  # a load balancer or another stack may have an address that looks free


class Machine:
    """A server that exists."""

    def __init__(self, op: Operation[Any], server: payloads.Server) -> None:
        self.op, self.api, self.server = op, op.api, server
        self.handle = servers.Server(int(server.id))

    def label(self, labels: dict[str, str], name: str | None = None) -> None:
        wanted: dict[str, Any] = {"name": name or self.server.name, "labels": labels}
        if {"name": self.server.name, "labels": self.server.labels} != wanted:
            self.api.start(SDK.servers.update, self.handle, **wanted)
            self.server = self.server.model_copy(update=wanted)

    def read(self) -> payloads.Server:
        return payloads.parse(payloads.Server, self.api.get(f"/servers/{self.server.id}"), "server")

    def is_off(self) -> bool:
        return self.read().status == "off"

    def await_running(self) -> None:
        began = self.api.now()
        while (status := self.read().status) != "running":
            if (waited := self.api.now() - began) >= START_SECONDS:
                raise HetznerError(f"{self.server.name} did not come back: its status is {status}.")
            self.api.pause(min(max(0.5, waited), 15), f"{self.server.name} to come back")

    def last_rebuild(self) -> payloads.Action | None:
        history = self.api.all(payloads.Action, f"servers/{self.server.id}/actions")
        return max((it for it in history if it.command == "rebuild_server"), key=lambda it: int(it.id), default=None)

    def has_booted(self) -> bool:
        """Whether it has ever started. If so and it is off, someone or its user data has switched it off."""
        history = self.api.all(payloads.Action, f"servers/{self.server.id}/actions", status="success")
        return any(it.command == "start_server" for it in history)

    def was_told_to_stop(self) -> bool:
        history = self.api.all(payloads.Action, f"servers/{self.server.id}/actions", status="success")
        return [it.command for it in sorted(history, key=lambda it: int(it.id))][-1:] == ["shutdown_server"]

    def stop(self) -> Steps:
        """Shuts the server down, and cuts its power if it is slow. `shutdown` only sends the signal."""
        yield self.api.start(SDK.servers.shutdown, self.handle)
        began = self.api.now()
        while not self.is_off():
            waited = self.api.now() - began
            if waited >= min(SHUTDOWN_SECONDS, self.api.timeout / 3):
                yield self.api.start(SDK.servers.power_off, self.handle)
                return
            self.api.pause(max(0.5, waited), f"{self.server.name} to shut down")

    def stop_for_now(self) -> Steps:
        """Stops the server, with a label that makes a later run start it again if it is still there."""
        if self.server.status != "off":
            self.label(self.server.labels | {POWER: "running"})
            yield from self.stop()
            self.server = self.server.model_copy(update={"status": "off"})

    def restore_power(self) -> Steps:
        if (wanted := self.server.labels.get(POWER)) and self.is_off() != (wanted == "off"):
            if wanted == "off":
                yield from self.stop()
            else:
                yield self.api.start(SDK.servers.power_on, self.handle)

    def resume(self) -> Steps:
        yield from self.restore_power()
        self.label({key: value for key, value in self.server.labels.items() if key != POWER})

    def attach(self, interface: Interface) -> Steps:
        def request(ip: str | None) -> list[payloads.Action]:
            network, ip_range = networks.Network(int(interface.network_id)), None if ip else interface.ip_range
            aliases = list(interface.alias_ips) or None
            return self.api.start(SDK.servers.attach_to_network, self.handle, network, ip, aliases, ip_range)

        for ip in () if interface.ip else islice(self._addresses_to_try(interface), _TRIES):
            try:
                yield request(ip)
                return
            except ApiError as error:
                if error.code != "ip_not_available":
                    raise
        yield request(interface.ip)

    def _addresses_to_try(self, interface: Interface) -> Iterator[str]:
        """Hetzner might pick an address that the program gives to a later server, or that a lost member is to have."""
        named, previous = self.op.program.private_ips, self.op.previous
        if interface.former_ip and interface.admits(interface.former_ip) and interface.former_ip not in named:
            yield interface.former_ip
        reserved = named.union((previous.values.get("private_ips") if previous else None) or ())
        if any(map(interface.admits, reserved)):
            key = "free addresses", interface.network_id, interface.ip_range
            # All threads draw from one iterator, so no two try the same address.
            free = self.api.session.cached(key, lambda: iter(_free_addresses(self.api, interface)))
            yield from (it for it in free if it not in reserved)

    def free_address_name(self, family: str) -> str:
        """Names an address that Hetzner picked, so that a later run can find it once it is unassigned."""
        base = f"{family}-of-{self.server.id}"  # an address that the program has passed on may still have this one
        names = chain([base], (f"{base}-{number}" for number in count(2)))
        return next(it for it in names if not self.api.all(payloads.Named, "primary_ips", name=it))

    def spare_address(self, family: str) -> payloads.PrimaryIp | None:
        own = self.api.all(payloads.PrimaryIp, "primary_ips", label_selector=f"{OWNER}={self.op.identity.owner}")
        spare = (it for it in own if not it.assignee_id and it.type == family and picked_for(it) == self.server.id)
        return next(spare, None)

    def discard_spare_address(self, family: str) -> None:
        if address := self.spare_address(family):
            discard_address(self.op, address)

    def delete(self) -> Steps:
        for family in FAMILIES if POWER in self.server.labels else ():  # an interrupted edit may have left one
            self.discard_spare_address(family)
        yield from self.save_addresses()
        yield self.api.start(SDK.servers.delete, self.handle)

    def is_still_wanted(self, address_id: str) -> bool:
        """Whether the address should outlive the server: it is named, retained, or was given to a replaced server."""
        was_given = any(link(family, address_id) in self.server.labels for family in FAMILIES)
        replaced = self.op.checked or self.op.program.was_compared(self.op.spec) or self.op.intent is not Intent.DELETE
        if self.op.program.names_address(address_id) or (was_given and replaced):
            return True
        address = self.api.one(payloads.PrimaryIp, "primary_ips", address_id) if was_given else None
        return address is not None and not {RETAINED, PERHAPS_RETAINED}.isdisjoint(address.labels)

    def addresses_to_save(self) -> list[payloads.PrimaryIp]:
        """The addresses that would be deleted with the server, but should outlive it."""
        assigned = [it.id for it in map(self.server.address, FAMILIES) if it and it.id and self.is_still_wanted(it.id)]
        addresses = (self.api.one(payloads.PrimaryIp, "primary_ips", it) for it in assigned)
        return [it for it in addresses if it and it.auto_delete]

    def save_addresses(self) -> Steps:
        for address in self.addresses_to_save():
            yield from self.stop_for_now()
            yield self.api.start(SDK.primary_ips.unassign, primary_ips.PrimaryIP(int(address.id)))


def picked_for(address: payloads.PrimaryIp) -> str | None:
    """The id of the server in a name from `Machine.free_address_name`."""
    match = re.fullmatch(r"ipv[46]-of-(\d+)(-\d+)?", address.name)
    return match and match[1]


def _free_addresses(api: Api, interface: Interface) -> list[str]:
    network = api.one(payloads.Network, "networks", interface.network_id)
    subnets = [it for it in (network.subnets if network else []) if interface.ip_range in (None, it.ip_range)]
    nets = filter(None, (it.interface(interface.network_id) for it in api.all(payloads.Server, "servers")))
    taken = {ip for net in nets for ip in (net.ip, *net.alias_ips)} | {it.gateway for it in subnets}
    hosts = (str(ip) for it in subnets if it.type != "vswitch" for ip in IPv4Network(it.ip_range).hosts())
    return list(islice((ip for ip in hosts if ip not in taken), _CANDIDATES))


def discard_address(op: Operation[Any], address: payloads.PrimaryIp) -> None:
    """Deletes an unassigned address that Hetzner once picked for a server, if the plan named it and nobody wants it."""
    if op.gate.allows(Harm("delete", "primary_ips", address.id)) and not op.program.names_address(address.id):
        op.api.start(SDK.primary_ips.delete, primary_ips.PrimaryIP(int(address.id)))
