from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from hcloud import servers
from pulumi import Input, Output
from pulumi.runtime.rpc import UNKNOWN
from pydantic import AfterValidator, ConfigDict, with_config
from typing_extensions import TypedDict

from ...cloud import payloads
from ...cloud.retries import HALF_MADE
from ...cloud.sdk import SDK
from ...core.checks import refuse_sharing
from ...core.effects import Effect
from ...core.handler import OUT_OF_STEP
from ...core.intent import Intent
from ...core.labelled import NAME_DOC, AdoptableSchema, LabelledHandler, ProtectableSchema, labels_for
from ...core.operation import Operation, Preview
from ...errors import ApiError, HetznerError
from ...fields import Arg, Argument, Change, Out, arg, leaves
from ...resource import Resource
from ...values import Flag, Id, Ordered, PrivateAddress, SubnetId, Text, Unordered, at_most
from ..primary_ip import PrimaryIpFields, refuse_doomed_address
from . import harms
from .addresses import addresses_are_free, keeps_no_address_of_another
from .boot import observe_keys, planned_boot_values
from .checks import (
    MACHINE_CHECKS,
    ORDER_CHECKS,
    as_repair,
    holds_nothing_that_is_replaced,
    rebuilds_have_an_image,
    resize_keeps_the_disk,
)
from .disk import runs_image
from .fields import MachineFields, MachineSchema, Seat, addresses_in, hostname
from .fleet import Fleet
from .lockstep import run_together
from .machine import Machine
from .members import servers_of
from .plan import AUTO, FAMILIES, Interface, Plan, link, public_addresses
from .refit import Refit
from .room import ROOM_CHECKS, has_room_beside_its_neighbours


class ServerNetworkArgs(TypedDict):
    """Give `subnet_id`, or else `network_id` for any of its subnets. Without `ip`, Hetzner picks an address."""

    subnet_id: NotRequired[Input[str]]
    network_id: NotRequired[Input[str]]
    ip: NotRequired[Input[str]]
    alias_ips: NotRequired[Input[Sequence[Input[str]]]]


@with_config(ConfigDict(extra="forbid"))
class ServerNetwork(TypedDict, total=False):
    subnet_id: SubnetId
    network_id: Id
    ip: PrivateAddress
    alias_ips: Annotated[Unordered[PrivateAddress], at_most(5, "alias IPs in one network")]


def _coherent(entries: list[ServerNetwork]) -> list[ServerNetwork]:
    if any("subnet_id" not in entry and "network_id" not in entry for entry in entries):
        raise ValueError("each entry needs subnet_id or network_id")
    if any(len(set(addresses_in(entry))) < len(addresses_in(entry)) for entry in entries):
        raise ValueError("ip is among alias_ips; take it out there")
    known = [entry for entry in entries if UNKNOWN not in leaves(entry)]
    if any(entry.get("network_id") not in (None, Interface.of(entry).network_id) for entry in known):
        raise ValueError("subnet_id and network_id name different networks; give only subnet_id")
    if len({Interface.of(entry).network_id for entry in known}) < len(known):
        raise ValueError("a server joins each network once; put further addresses in alias_ips")
    return entries


class ServerSchema(AdoptableSchema, ProtectableSchema, MachineSchema):
    name: Argument[Input[str] | None, Annotated[Text, hostname(63)]] = arg(NAME_DOC, Change.UPDATE, default=None)
    networks: Argument[
        Input[Sequence[Input[ServerNetworkArgs]]] | None,
        Annotated[Ordered[ServerNetwork], at_most(3, "networks on a server"), AfterValidator(_coherent)],
    ] = arg(
        "Private networks, joined before the first boot.",
        Change.RESTART,
        default=[],
        when="if it leaves a network or its address changes; otherwise updates",
        link="networks",
        spellings=True,
    )
    public_ipv4: Arg[Flag] = arg("Have a public IPv4 address.", Change.RESTART, default=True)
    public_ipv6: Arg[Flag] = arg("Have a public IPv6 range.", Change.RESTART, default=True)
    primary_ipv4_id: Arg[Id | None] = arg(
        "A PrimaryIp to use as IPv4.", Change.RESTART, default=None, link="primary_ips"
    )
    primary_ipv6_id: Arg[Id | None] = arg(
        "A PrimaryIp to use as IPv6.", Change.RESTART, default=None, link="primary_ips"
    )
    placement_group_id: Arg[Id | None] = arg(
        "The PlacementGroup to join.", Change.RESTART, default=None, link="placement_groups"
    )
    backups: Arg[Flag] = arg(
        "Let Hetzner back the disk up daily, at a surcharge.",
        Change.UPDATE,
        default=False,
        when="and switching it off deletes the backups",
        loses=lambda old, new: old and not new,
        clears=True,
    )
    rebuild_protection: Arg[Flag | None] = arg(
        "Hetzner wants it equal to `delete_protection`, which sets both.", Change.RECORD, default=None
    )
    ipv4_address = Out[str | None]("The public IPv4 address.", follows=("public_ipv4", "primary_ipv4_id"))
    ipv6_address = Out[str | None](
        "The first address of the public IPv6 range.", follows=("public_ipv6", "primary_ipv6_id")
    )
    private_ips = Out[list[str]]("Its address in each of `networks`.", reveals=("networks",), follows=("networks",))
    current_server_type = Out[str](
        "The type that it got: `server_type` or a fallback.",
        reveals=("server_type", "fallback_server_types"),
        follows=("server_type", "fallback_server_types"),
    )
    status = Out[str]("Such as `running` or `off`.")
    root_password = Out[str | None]("Set only if the server has no SSH key. A rebuild sets a new one.", secret=True)


class ServerFields(ServerSchema, MachineFields):
    network_argument, group_argument = "networks", "placement_group_id"
    address_arguments = ("primary_ipv4_id", "primary_ipv6_id")

    def seats(self) -> list[Seat]:
        networks = [] if "networks" in self.opaque else self.networks
        return [Seat(self.values["name"], networks, self.values["placement_group_id"])]


ServerPreview = Preview[ServerFields, payloads.Server]


def protections_are_equal(preview: ServerPreview) -> None:
    if preview.spec.rebuild_protection not in (None, preview.spec.delete_protection):
        raise HetznerError("Hetzner wants rebuild_protection and delete_protection equal. Give both the same value.")


def primary_ips_fit(preview: ServerPreview) -> None:
    spec = preview.spec
    for family in FAMILIES:
        argument = f"primary_{family}_id"
        if (address_id := getattr(spec, argument)) is None:
            continue
        if not getattr(spec, f"public_{family}"):
            raise HetznerError(f"{argument} and public_{family}=False contradict each other. Remove one.")
        refuse_sharing(preview, argument, PrimaryIpFields)
        if preview.creating and len(spec.locations()) > 1:
            raise HetznerError(f"{argument} ties a new server to that address's location. Remove fallback_locations.")
        if not preview.creates_or_changes(argument):
            continue
        found: list[tuple[str, str]]
        found = [(it.type, it.location) for it in preview.program.sources(spec, argument, PrimaryIpFields)]
        if (
            not found
            and address_id != UNKNOWN
            and (it := preview.api.one(payloads.PrimaryIp, "primary_ips", address_id))
        ):
            found = [(it.type, it.location)]
        location = preview.live.location if preview.live and not preview.creating else spec.location
        if found and (family, location) not in found:
            raise HetznerError(f"{argument} is an {found[0][0]} in {found[0][1]}. Give an {family} in {location}.")


def _plan(fleet: Fleet, spec: ServerFields, live: payloads.Server | None) -> Plan:
    return Plan(
        name=spec.name,
        own_labels=labels_for(fleet.op, spec, live),
        server_types=spec.server_types(),
        public={
            "ipv4": spec.primary_ipv4_id or AUTO if spec.public_ipv4 else None,
            "ipv6": spec.primary_ipv6_id or AUTO if spec.public_ipv6 else None,
        },
        firewall_ids=spec.firewall_ids,
        interfaces=[Interface.of(entry) for entry in spec.networks],
        placement_group_id=spec.placement_group_id,
        disk=fleet.disk(live, spec) if live else None,
    )


def _entry_on(live: payloads.Server, entry: ServerNetwork) -> ServerNetwork | None:
    """The entry as the server has it, or None if detached. A drifted one stays, or `ignore_changes` would detach it."""
    if (wanted := Interface.of(entry)).is_on(live):
        return entry
    if (net := live.interface(wanted.network_id)) is None:
        return None
    return {"network_id": net.network, "ip": net.ip, "alias_ips": sorted(net.alias_ips)}


class ServerHandler(LabelledHandler[ServerFields, payloads.Server]):
    fields = ServerFields
    collection, model, payload = "servers", servers.Server, payloads.Server
    protections = ("delete", "rebuild")
    planned_outputs = frozenset({"key_fingerprints"})
    checks = (
        *MACHINE_CHECKS,
        *ROOM_CHECKS,
        keeps_no_address_of_another,
        protections_are_equal,
        primary_ips_fit,
        refuse_doomed_address,
    )
    replacement_checks = (resize_keeps_the_disk, addresses_are_free)
    repair_checks = (
        *map(as_repair, (*ORDER_CHECKS, has_room_beside_its_neighbours)),
        rebuilds_have_an_image,
        holds_nothing_that_is_replaced,
        addresses_are_free,
        keeps_no_address_of_another,
    )

    def __init__(self, op: Operation[ServerFields]) -> None:
        super().__init__(op)
        self.fleet = Fleet(op)

    def create(self) -> None:
        fleet, plan = self.fleet, _plan(self.fleet, self.spec, None)
        fleet.in_first_location(
            fleet.locations(), lambda it: run_together(self.api, [fleet.launch(plan, it)]), undo=lambda: None
        )

    def update(self, live: payloads.Server) -> None:
        op, spec, machine = self.op, self.spec, Machine(self.op, live)
        unrecorded = op.previous is None and op.intent is not Intent.ADOPT
        if unrecorded and self.fleet.never_finished(live):
            run_together(self.api, [machine.delete()])
            raise ApiError(HALF_MADE, "Hetzner's action create_server failed.")
        recorded = _plan(self.fleet, op.previous, live) if op.previous else None
        run_together(self.api, [self.fleet.refit(live, _plan(self.fleet, spec, live), recorded, start=unrecorded)])
        if spec.backups and not live.backup_window:
            self.api.run(SDK.servers.enable_backup, machine.handle)
        elif live.backup_window and not spec.backups:
            self.api.run(SDK.servers.disable_backup, machine.handle)
        self.protect(live, spec.delete_protection)

    def losses(self, live: payloads.Server | None) -> list[Effect]:
        gone = [self.op.object_id] if live is None and self.op.object_id else []
        return harms.losses(self.op, servers_of(live), gone) + super().losses(live)[1:]

    def effects(self, live: payloads.Server, given: ServerFields) -> list[Effect]:
        op, effects = self.op, super().effects(live, given)
        if op.previous is None and op.intent is not Intent.ADOPT:
            effects += harms.failed_create(self.fleet, live)
        if live.backup_window and ((unknown := "backups" in given.unknown) or not self.spec.backups):
            effects.append(Effect("wipe", "backups", live.id, live.name, op.because_of(["backups"]), not unknown))
        recorded = _plan(self.fleet, op.previous, live) if op.previous else None
        effects += harms.of_rebuilds(op, [self.fleet.disk(live)], given)
        return effects + harms.of_refit(Refit(op, live, _plan(self.fleet, self.spec, live), recorded), given)

    def unwritten_parts(self, live: payloads.Server) -> dict[str, Any]:
        if "networks" in self.spec.unknown:
            return {}
        if not (entries := self.spec.networks) and live.private_net and not (live.ipv4 or live.ipv6):
            return {"networks": self.observe_all(live)["networks"]}  # a private server's program must name one
        aliases = [getattr(live.interface(Interface.of(it).network_id), "alias_ips", []) for it in entries]
        matching = [{"alias_ips": ips} | dict(it) if ips else it for it, ips in zip(entries, aliases, strict=True)]
        return {"networks": matching} if matching != entries else {}

    def fixed_outputs(self) -> dict[str, Any]:
        addresses = [None] if "networks" in self.spec.opaque else [it.get("ip") for it in self.spec.networks]
        return self.fleet.fixed_outputs() | ({"private_ips": addresses} if all(addresses) else {})

    def release(self, live: payloads.Server) -> None:
        machine = Machine(self.op, live)
        run_together(self.api, [machine.save_addresses()])
        if self.op.intent is Intent.DELETE and self.spec.shutdown_before_deletion:
            run_together(self.api, [machine.stop_for_now()])

    def roll_back(self, before: payloads.Server | None) -> None:
        super().roll_back(before)
        if before:
            self.settle(before)
        if before and (live := self.fetch(before.id)):
            plan = _plan(self.fleet, self.op.previous or self.spec, live)
            run_together(self.api, [Refit(self.op, live, plan, plan).restore()])

    def sweep(self) -> None:
        self.fleet.sweep()

    def planned(self) -> dict[str, Any]:
        return planned_boot_values(self.op)

    def replaces(self, declared: set[str], changed: set[str], live: payloads.Server | None) -> set[str]:
        return self.fleet.replaces(declared, changed, servers_of(live), servers_of(live))

    def repairs(self, live: payloads.Server, spec: ServerFields) -> list[str]:
        return [] if _plan(self.fleet, spec, live).is_met_by(live) else [OUT_OF_STEP]

    def observe(self, live: payloads.Server, spec: ServerFields) -> dict[str, Any]:
        seen = super().observe(live, spec) | observe_keys(self.op, spec)
        is_fallback = live.server_type.name in spec.fallback_server_types
        seen |= {
            "server_type": spec.server_type if is_fallback else live.server_type.name,
            "location": spec.location if live.location in spec.fallback_locations else live.location,
            "backups": bool(live.backup_window),
            "firewall_ids": [firewall_id for firewall_id in spec.firewall_ids if firewall_id in live.firewall_ids],
            "networks": [found for entry in spec.networks if (found := _entry_on(live, entry))],
            "placement_group_id": spec.placement_group_id and live.group_id,
        }
        del seen["image"]  # a deleted snapshot leaves no trace
        if not spec.identity.lookup and self.fleet.disk(live, spec).stays_in_place:
            seen["image"] = spec.image
        elif live.image:
            seen["image"] = spec.image if runs_image(live, spec.image) else live.image.name or live.image.id
        for family in FAMILIES:
            address, wanted = live.address(family), spec.values[f"primary_{family}_id"]
            seen[f"public_{family}"] = address is not None
            is_picked = address and link(family, AUTO) in live.labels and wanted not in (AUTO, address.id)
            seen[f"primary_{family}_id"] = address.id or wanted if address and wanted and not is_picked else None
        return seen

    def observe_all(self, live: payloads.Server) -> dict[str, Any]:
        everything = {
            "firewall_ids": sorted(live.firewall_ids),
            "networks": [{"network_id": it.network, "ip": it.ip, "alias_ips": it.alias_ips} for it in live.private_net],
            **dict.fromkeys(("placement_group_id", "primary_ipv4_id", "primary_ipv6_id"), AUTO),
        }
        return self.observe(live, self.spec.with_values(everything))

    def outputs(self, live: payloads.Server) -> dict[str, Any]:
        previous, wanted = self.op.previous, [live.interface(Interface.of(it).network_id) for it in self.spec.networks]
        return {
            **public_addresses(live),
            **self.fleet.price([live]),
            "private_ips": [net.ip for net in (live.private_net if self.op.identity.lookup else wanted) if net],
            "status": live.status,
            "current_location": live.location,
            "current_server_type": live.server_type.name,
            "root_password": self.fleet.root_password(live, previous.root_password if previous else None),
        }


class Server(ServerSchema, Resource, handler=ServerHandler):
    """One server. It is public unless `public_ipv4` and `public_ipv6` are both false, as in Hetzner's API."""

    if not TYPE_CHECKING:  # type checkers build the constructor from the fields

        def __init__(self, *args, **arguments):
            super().__init__(*args, **arguments)
            # State from before 0.3.0 gets these outputs only at its next update, and has no fallbacks until then.
            for name in ("location", "server_type"):
                both = Output.all(vars(self)[f"current_{name}"], vars(self)[name])
                vars(self)[f"current_{name}"] = both.apply(lambda it: it[0] or it[1])
