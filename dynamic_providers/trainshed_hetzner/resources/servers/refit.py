"""Brings an existing server in line with its plan."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hcloud import firewalls, networks, placement_groups, primary_ips, server_types

from ...cloud import payloads
from ...cloud.retries import IN_USE, SOLD_OUT
from ...cloud.sdk import SDK
from ...core.intent import Intent
from ...core.operation import Operation
from ...errors import ApiError, HetznerError
from ...identity import OWNER, STACK
from .boot import BOOT
from .disk import IMAGE
from .lockstep import Steps
from .machine import Machine, picked_for
from .plan import AUTO, FAMILIES, POWER, Plan, link, links_held

FIREWALLS_PER_SERVER = 5


class Refit:
    def __init__(self, op: Operation[Any], server: payloads.Server, plan: Plan, recorded: Plan | None) -> None:
        self.op, self.api, self.server, self.plan = op, op.api, server, plan
        self.machine = Machine(op, server)
        self.held = links_held(server, recorded)
        if op.intent is Intent.ADOPT:  # the links that a former owner made are not ours to remove
            self.held &= plan.links
        self.address_labels = {OWNER: op.identity.owner, STACK: op.identity.stack}

    def reasons_to_stop(self) -> list[str]:
        """The arguments whose change needs the server off."""
        spec, server, plan = self.op.spec, self.server, self.plan
        needs = {
            "server_type": server.server_type.name not in plan.server_types,
            spec.network_argument: bool(self._leaving()),
            spec.group_argument: self._regroups(),
        }
        needs |= {self.address_argument(family): True for family in plan.wrong_families(server, self.held)}
        return [argument for argument, needed in needs.items() if needed]

    def needs_off(self) -> bool:
        # After an interrupted run, the server may yet obey its signal to shut down, unless it was rebuilt since.
        interrupted = POWER in self.server.labels and not (self.plan.disk and self.plan.disk.just_rebuilt)
        return interrupted or bool(self.reasons_to_stop() or self.plan.reasons_to_rebuild)

    def address_argument(self, family: str) -> str:
        states = filter(None, (self.op.spec, self.op.previous))
        is_given = self.plan.public.get(family) and any(it.values.get(f"primary_{family}_id") for it in states)
        return f"primary_{family}_id" if is_given else f"public_{family}"

    def picked_address(self, family: str) -> payloads.PrimaryIp | None:
        """The address that Hetzner picked for the server, which goes when the plan no longer asks for one."""
        if link(family, AUTO) not in self.held:
            return None
        assigned = self.server.address(family)
        address = self.api.one(payloads.PrimaryIp, "primary_ips", assigned.id) if assigned and assigned.id else None
        if address is None or not self._was_picked(family, address):
            address = self.machine.spare_address(family)
        return address if address and not self.op.program.names_address(address.id) else None

    def _was_picked(self, family: str, address: payloads.PrimaryIp) -> bool:
        unclaimed = OWNER not in address.labels or picked_for(address) == self.server.id
        given = link(family, address.id) in self.held or self.op.program.names_address(address.id)
        disposable = address.auto_delete and not address.delete_protection
        return link(family, AUTO) in self.held and unclaimed and disposable and not given

    def run(self, resize_to: list[str], rebuild: Callable[[Machine], Steps] | None, *, start: bool) -> Steps:
        server, plan, machine = self.server, self.plan, self.machine
        wrong_families = plan.wrong_families(server, self.held)
        for family in wrong_families:
            self._await_address(family)
        needs_off = self.needs_off()
        # A shutdown right after a rebuild would cut its user data short.
        power = "running" if start or (rebuild and self.op.spec.user_data) else server.labels.get(POWER)
        if needs_off and power is None:
            power = "off" if server.status == "off" else "running"
        machine.label(plan.labels() | dict.fromkeys(self.held, "") | ({POWER: power} if power else {}), plan.name)
        if needs_off and server.status != "off":
            yield from machine.stop()
        yield from self._change_links(wrong_families)
        if resize_to:
            yield from self._resize(resize_to, self.op.spec.keep_disk)
        if rebuild:  # last, so that a step that fails costs no data, and the first boot sees the final links
            if resize_to and not machine.is_off():
                yield from machine.stop()
            yield from rebuild(machine)
        yield from machine.restore_power()
        if power == "running" and self.op.spec.values.get("max_unavailable"):
            machine.await_running()
        machine.label(plan.labels() | {key: machine.server.labels[key] for key in (BOOT, IMAGE) if rebuild})

    def restore(self) -> Steps:
        """After a failed change, gives back the former plan's addresses and firewalls where it can, then the power."""
        if POWER not in self.server.labels:
            return
        plan, machine = self.plan, self.machine
        with suppress(ApiError):
            if self.server.status != "off" and machine.was_told_to_stop():
                yield from machine.stop()
            for family, wanted in plan.public.items():
                if wanted and not self.server.address(family):
                    yield from self._assign_address(family)
                elif not wanted and self.server.address(family) and machine.is_off():
                    yield from self._release_address(family)
                    machine.discard_spare_address(family)
            yield from self._set_firewalls(plan.firewall_ids, applied=True)
            for interface in (it for it in plan.interfaces if not self.server.interface(it.network_id)):
                yield from machine.attach(interface)
        if not self._is_exposed(machine.read()):  # otherwise the next `up` starts it
            yield from machine.restore_power()

    def _is_exposed(self, server: payloads.Server) -> bool:
        """Whether it has a public address and no firewall, which the plan does not ask for."""
        families = [it for it in self.plan.public if server.address(it)]
        is_meant = not self.plan.firewall_ids and all(self.plan.public[it] for it in families)
        return bool(families) and not server.firewall_ids and not is_meant

    def _await_address(self, family: str) -> None:
        """Leaves the server running while another has the address that it wants, unless the two may be swapping."""
        wanted, own = self.plan.public[family], self.server.address(family)
        if wanted and wanted != AUTO and not (own and link(family, own.id or "") in self.held):
            address = self.api.one(payloads.PrimaryIp, "primary_ips", wanted)
            if address and address.assignee_id not in (None, self.server.id):
                raise ApiError(IN_USE, f"{address.ip} is assigned to server {address.assignee_id}. Take it off first.")

    def _change_links(self, wrong_families: list[str]) -> Steps:
        plan, handle, applied = self.plan, self.machine.handle, self.server.firewall_ids
        surplus = sorted(it for it in applied - set(plan.firewall_ids) if link("firewall", it) in self.held)
        # A running server gets its new firewalls before it loses the old, if Hetzner has room for both.
        goes_private = len(plan.public) == len(FAMILIES) and not any(plan.public.values())
        remove_first = goes_private or len(applied | set(plan.firewall_ids)) > FIREWALLS_PER_SERVER
        yield from self._set_firewalls(surplus if remove_first else [], applied=False)
        for family in wrong_families:
            yield from self._release_address(family)
        for family in wrong_families:
            yield from self._assign_address(family)
        yield from self._set_firewalls(plan.firewall_ids, applied=True)
        yield from self._set_firewalls([] if remove_first else surplus, applied=False)
        yield from self._change_networks()
        if self._regroups() and self.server.group_id:
            yield self.api.start(SDK.servers.remove_from_placement_group, handle)
        if self._regroups() and plan.placement_group_id:
            group = placement_groups.PlacementGroup(int(plan.placement_group_id))
            yield self.api.start(SDK.servers.add_to_placement_group, handle, group)
        for family in FAMILIES:
            if link(family, AUTO) in self.held - plan.links:
                self.machine.discard_spare_address(family)

    def _set_firewalls(self, firewall_ids: list[str], *, applied: bool) -> Steps:
        """Applies or removes firewalls. It reads each, since a server does not show which cover it by a selector."""
        change = SDK.firewalls.apply_to_resources if applied else SDK.firewalls.remove_from_resources
        for firewall_id in firewall_ids:
            firewall = self.api.one(payloads.Firewall, "firewalls", firewall_id)
            named = {target.server_id for target in firewall.applied_to} if firewall else set()
            if (self.server.id in named) != applied:
                target = firewalls.FirewallResource("server", self.machine.handle)
                yield self.api.start(change, firewalls.Firewall(int(firewall_id)), [target])

    def _release_address(self, family: str) -> Steps:
        if (assigned := self.server.address(family)) is None:
            return
        address = self.api.one(payloads.PrimaryIp, "primary_ips", assigned.id) if assigned.id else None
        if address is None:
            raise HetznerError(f"Hetzner does not say which primary IP {assigned.ip} is. Unassign it in the console.")
        handle = primary_ips.PrimaryIP(int(address.id))
        if self._was_picked(family, address):
            name = address.name if picked_for(address) == self.server.id else self.machine.free_address_name(family)
            self.api.start(SDK.primary_ips.update, handle, name=name, labels=address.labels | self.address_labels)
        yield self.api.start(SDK.primary_ips.unassign, handle)

    def _assign_address(self, family: str) -> Steps:
        wanted, server_id = self.plan.public[family], int(self.server.id)
        if wanted == AUTO and (spare := self.machine.spare_address(family)):
            wanted = spare.id
        if wanted == AUTO:
            name, labels = self.machine.free_address_name(family), self.address_labels
            yield self.api.start(SDK.primary_ips.create, family, name, None, "server", server_id, True, labels)
        elif wanted:
            yield self.api.start(SDK.primary_ips.assign, primary_ips.PrimaryIP(int(wanted)), server_id)

    def _leaving(self) -> list[str]:
        """The networks to detach from: those no longer wanted, and those in which the address must change."""
        wanted = {interface.network_id: interface for interface in self.plan.interfaces}

        def leaves(net: payloads.PrivateNet) -> bool:
            interface = wanted.get(net.network)
            return not interface.admits(net.ip) if interface else link("network", net.network) in self.held

        return [net.network for net in self.server.private_net if leaves(net)]

    def _change_networks(self) -> Steps:
        leaving, handle = self._leaving(), self.machine.handle
        for network_id in leaving:
            yield self.api.start(SDK.servers.detach_from_network, handle, networks.Network(int(network_id)))
        for interface in self.plan.interfaces:
            if interface.network_id in leaving or not self.server.interface(interface.network_id):
                yield from self.machine.attach(interface)
            elif not interface.is_on(self.server):
                network = networks.Network(int(interface.network_id))
                yield self.api.start(SDK.servers.change_alias_ips, handle, network, list(interface.alias_ips))

    def _regroups(self) -> bool:
        actual, wanted = self.server.group_id, self.plan.placement_group_id
        return actual != wanted and (wanted is not None or link("group", actual or "") in self.held)

    def _resize(self, names: list[str], keep_disk: bool) -> Steps:
        for name in names:
            try:
                server_type = server_types.ServerType(name=name)
                yield self.api.start(SDK.servers.change_type, self.machine.handle, server_type, not keep_disk)
                return
            except ApiError as error:
                if error.code not in SOLD_OUT or name == names[-1]:
                    raise
