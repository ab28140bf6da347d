"""The work that Server and ServerPool share. A Server is a fleet of one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from hcloud import firewalls, images, locations, placement_groups, primary_ips, server_types, servers, ssh_keys
from pulumi.runtime.rpc import UNKNOWN

from ...cloud import payloads
from ...cloud.api import actions_in
from ...cloud.catalogue import sold_in
from ...cloud.retries import SOLD_OUT
from ...cloud.sdk import SDK, Request, request_of
from ...core.operation import Operation
from ...errors import ApiError, HetznerError, Remedy
from ...identity import OWNER
from .boot import BOOT, boot_hashes, edited_boot_arguments, key_id, stale_boot_arguments
from .disk import IMAGE, REBUILDING, SOURCES, Disk, policy_of, reference_to
from .fields import BOOT_ONLY, MachineFields
from .lockstep import Steps
from .machine import Machine, discard_address
from .plan import AUTO, Interface, Plan, link, resize_obstacle
from .refit import Refit

NO_USER_DATA = "#cloud-config\n{}\n"  # a rebuild that is given none uses the server's former user data


def refuse_obstacle(spec: MachineFields, obstacle: str | None) -> None:
    if obstacle:
        raise HetznerError(
            f"server_type {spec.server_type} needs a new server: {obstacle}. Choose another type. "
            "Or set allow_data_loss=True to replace it and lose what is on its own disk."
        )


def _may_have_drifted(op: Operation[Any], disks: list[Disk]) -> bool:
    """Whether `allow_data_loss` would replace a server, should an unknown image turn out to be the old one."""
    assert op.previous
    spec = op.spec.with_values({"image": op.previous.as_asked().image})
    return any(replace(it, spec=spec).has_drifted for it in disks)


class Fleet:
    """Launches, refits and prices servers. It lasts through retries, as Hetzner tells a root password only once."""

    def __init__(self, op: Operation[Any]) -> None:
        self.op, self.api, self.spec, self.catalogue = op, op.api, op.spec, op.catalogue
        self.new_passwords: dict[str, str] = {}  # by server id
        self._sold_out: dict[tuple[str, str], str] = {}  # Hetzner's refusals, by type and location
        self._last_rebuilds: dict[tuple[str, str, int], payloads.Action | None] = {}

    def disk(self, server: payloads.Server, spec: MachineFields | None = None) -> Disk:
        key = server.id, server.status, self.api.writes
        if REBUILDING in server.labels and key not in self._last_rebuilds:
            self._last_rebuilds[key] = Machine(self.op, server).last_rebuild()
        return Disk.of(self.op, spec or self.spec, server, self._last_rebuilds.get(key))

    def locations(self) -> list[str]:
        """In the order to try them. Successors begin where the state has their forerunners, as volumes may be there."""
        allowed, state = self.spec.locations(), self.op.recorded
        stays = state and state.as_asked().values["location"] == allowed[0]
        former = state.values.get("current_location") if state and stays else None
        return sorted(allowed, key=lambda it: it != former)

    def in_first_location(self, locations: list[str], build: Callable[[str], None], undo: Callable[[], None]) -> None:
        """Builds in the first of the locations that has stock."""
        for location in locations:
            try:
                return build(location)
            except ApiError as error:
                if error.code not in SOLD_OUT or location == locations[-1]:
                    raise
                undo()
        return None

    def launch(self, plan: Plan, location: str) -> Steps:
        for name in plan.server_types:
            server_type = self.catalogue.server_type(name)
            if (name, location) in self._sold_out or location not in sold_in(server_type):
                continue
            try:
                yield from self._create(plan, self._order(plan, server_type, location))
                return
            except ApiError as error:
                if error.code not in SOLD_OUT:
                    raise
                self._sold_out[name, location] = str(error)
        reason = self._sold_out.get((plan.server_types[0], location), "")
        advice = self.catalogue.alternatives(self.catalogue.server_type(plan.server_types[0]), location)
        types = " or ".join(plan.server_types)
        problem = f"Hetzner has no {types} in stock in {location}. {advice} {reason}".strip()
        raise ApiError("resource_unavailable", problem, remedy=Remedy.OTHER_TYPE)

    def _order(self, plan: Plan, server_type: payloads.ServerType, location: str) -> Request:
        """The create request. A server with a private network starts off, to have its address at the first boot."""
        spec, group_id = self.spec, plan.placement_group_id
        given = {f: primary_ips.PrimaryIP(int(it)) for f, it in plan.public.items() if it and it != AUTO}
        return request_of(
            SDK.servers.create,
            plan.name,
            server_types.ServerType(name=server_type.name),
            images.Image(int(self.catalogue.image(spec.image, server_type).id)),
            ssh_keys=[ssh_keys.SSHKey(int(key_id(self.op, key))) for key in spec.ssh_keys] or None,
            firewalls=[firewalls.Firewall(int(it)) for it in plan.firewall_ids] or None,
            user_data=spec.user_data,
            labels=plan.labels() | {BOOT: "-".join(boot_hashes(spec).values())},
            location=locations.Location(name=location),
            start_after_create=not plan.interfaces,
            placement_group=placement_groups.PlacementGroup(int(group_id)) if group_id else None,
            public_net=servers.ServerCreatePublicNetwork(
                given.get("ipv4"), given.get("ipv6"), bool(plan.public["ipv4"]), bool(plan.public["ipv6"])
            ),
        )

    def _create(self, plan: Plan, order: Request) -> Steps:
        reply = self.api.send(order)
        machine = Machine(self.op, payloads.parse(payloads.Server, reply, "server"))
        if password := reply.get("root_password"):
            self.new_passwords[machine.server.id] = password
        try:
            yield actions_in(reply)
        except ApiError:
            with suppress(ApiError):  # the next attempt looks again
                yield from machine.delete()
            raise
        for interface in plan.interfaces:
            yield from machine.attach(interface)
        if plan.interfaces:
            yield self.api.start(SDK.servers.power_on, machine.handle)

    def refit(self, server: payloads.Server, plan: Plan, recorded: Plan | None, *, start: bool = False) -> Steps:
        start = start and server.status != "running" and not Machine(self.op, server).has_booted()
        if plan.is_met_by(server) and not start:
            return
        resize_to = self.resize_options(server) if server.server_type.name not in plan.server_types else []
        rebuild = partial(self._rebuild, plan.disk) if plan.disk and plan.reasons_to_rebuild else None
        yield from Refit(self.op, server, plan, recorded).run(resize_to, rebuild, start=start)

    def _rebuild(self, disk: Disk, machine: Machine) -> Steps:
        image = self.rebuild_image(disk.server)
        user_data = self.spec.user_data or (NO_USER_DATA if disk.has_old_user_data else None)
        machine.label(machine.server.labels | disk.order(machine.last_rebuild(), reference_to(image)))
        reply = self.api.send(request_of(SDK.servers.rebuild, machine.handle, images.Image(int(image.id)), user_data))
        if password := reply.get("root_password"):
            self.new_passwords[disk.server.id] = password
        yield actions_in(reply)
        machine.server = machine.server.model_copy(
            update={"labels": machine.server.labels | disk.labels_after(reference_to(image))}
        )

    def rebuild_image(self, server: payloads.Server) -> payloads.Image:
        """The program's image, if it fits the server as a resize in the same edit leaves it."""
        resized = server.server_type.name not in self.spec.server_types()
        types = map(self.catalogue.server_type, self.resize_options(server)) if resized else [server.server_type]
        image, *_ = [self.catalogue.image(self.spec.image, it) for it in types]
        if image.disk_size > server.primary_disk_size and (self.spec.keep_disk or not resized):
            raise HetznerError(
                f"The image {self.spec.image!r} needs a disk of {image.disk_size:g} GB, but {server.name} has "
                f"{server.primary_disk_size} GB. Choose a larger server_type, with keep_disk=False."
            )
        return image

    def root_password(self, server: payloads.Server, recorded: str | None) -> str | None:
        """A rebuild sets a new one, which is lost if that run fails."""
        disk = self.disk(server)
        rebuilt = IMAGE in server.labels and any(disk.consents(it) and self.op.edits(it) for it in SOURCES)
        return self.new_passwords.get(server.id) or (None if rebuilt else recorded)

    def fixed_outputs(self) -> dict[str, Any]:
        spec = self.spec
        is_fixed = not spec.opaque & {"location", "fallback_locations"} and not spec.fallback_locations
        return {"current_location": spec.location} if is_fixed else {}

    def obstacle(self, server: payloads.Server, types: list[str]) -> str | None:
        """Why no resize can give the server one of these types."""
        fits = server.server_type.name in types
        return None if fits else resize_obstacle(server, self.catalogue.server_type(types[0]))

    def resize_options(self, server: payloads.Server) -> list[str]:
        refuse_obstacle(self.spec, self.obstacle(server, self.spec.server_types()))
        targets = [self.catalogue.server_type(name) for name in self.spec.server_types()]
        usable = [it.name for it in targets if not resize_obstacle(server, it) and server.location in sold_in(it)]
        return usable or [targets[0].name]

    def never_finished(self, server: payloads.Server) -> bool:
        """Whether Hetzner failed to create the server while no run was watching."""
        if server.status == "running":
            return False
        failed = self.api.all(payloads.Action, f"servers/{server.id}/actions", status="error")
        return any(action.command == "create_server" for action in failed)

    def sweep(self) -> None:
        """Deletes the public addresses that were taken off the servers, once those are gone."""
        # A server vanishes from the API before it has let go of its addresses and volumes.
        self.api.wait_for_all("servers", "delete_server")
        for address in self.api.all(
            payloads.PrimaryIp, "primary_ips", label_selector=f"{OWNER}={self.op.identity.owner}"
        ):
            if not address.assignee_id:
                discard_address(self.op, address)

    def price(self, fleet: list[payloads.Server]) -> dict[str, Any]:
        pricing, total = self.catalogue.pricing(), 0.0
        for server in fleet:
            backups = pricing.backup_percentage / 100 if server.backup_window else 0
            total += server.server_type.hourly(server.location) * (1 + backups)
            address = server.ipv4
            if address and (link("ipv4", AUTO) in server.labels or link("ipv4", address.id or "") not in server.labels):
                total += pricing.address("ipv4", server.location)
        return {"hourly_price": round(total, 6), "currency": pricing.currency}

    def replaces(
        self, declared: set[str], changed: set[str], fleet: list[payloads.Server], resized: list[payloads.Server]
    ) -> set[str]:
        """`resized` are those of the servers that an update would give `server_type`."""
        op, spec, replaces = self.op, self.spec, declared - {*BOOT_ONLY, "replace_trigger"}
        disks = [self.disk(server) for server in fleet]
        if op.previous and "image" in spec.unknown and spec.values["on_image_change"] in ("keep", "rebuild"):
            replaces -= set() if op.consents() and _may_have_drifted(op, disks) else {"image"}
        if op.previous and any(it.is_behind and not it.stays_in_place for it in disks):
            replaces |= {"image"} if "image" not in spec.identity.ignored else set()
        # With no state to refuse an edit against, a server that booted with other values cannot be used.
        stale = stale_boot_arguments(spec, [it.server for it in disks])
        stale -= set(spec.identity.ignored if op.previous else ())
        for name in edited_boot_arguments(op, fleet) | stale:
            policy = policy_of(name)
            unusable = op.previous is None and spec.values.get(policy) != "keep"
            if name not in BOOT_ONLY or op.consents(policy, "replace") or unusable:
                replaces.add(name)
        if op.previous and fleet:  # once it is known, such an argument may need new servers
            replaces |= spec.unknown & {"server_type", "fallback_server_types"} if op.consents() else set()
            moved = any(server.location != spec.values["location"] for server in fleet)
            replaces |= spec.unknown & {"fallback_locations"} if moved else set()
        if "server_type" in changed and not spec.unknown & {"server_type", "fallback_server_types"}:
            replaces |= {"server_type" for server in resized if self.obstacle(server, spec.server_types())}
        # Hetzner deletes nothing that is in use, and Pulumi deletes a dependant first only if it asks to be replaced.
        return replaces | (self._links_being_replaced() & spec.unknown if fleet else set())

    def _links_being_replaced(self) -> set[str]:
        """The arguments that tie the servers to something which this run deletes and makes anew."""
        if (previous := self.op.previous) is None:
            return set()
        links = [("PrimaryIp", previous.values.get(name), name) for name in ("primary_ipv4_id", "primary_ipv6_id")]
        for entry in (entry for seat in previous.seats()[:1] for entry in seat.networks):
            links += [("NetworkSubnet", entry.get("subnet_id", UNKNOWN), previous.network_argument)]
            links += [("Network", Interface.of(entry).network_id, previous.network_argument)]
        return {name for kind, it, name in links if self.op.program.replacements.deletes(kind, it)}
