"""The mistakes in what a Server or a ServerPool orders, which stop it at preview."""

from ipaddress import ip_address, ip_network
from typing import Any

from pulumi.runtime.rpc import UNKNOWN

from ...cloud import payloads
from ...cloud.catalogue import in_stock, sold_in
from ...cloud.sdk import Harm
from ...core.handler import Check
from ...core.intent import Intent
from ...core.operation import Preview
from ...core.replacement_checks import held_unseen
from ...errors import HetznerError, Remedy, some
from ...fields import leaves
from ...identity import OWNER, RANK, RETAINED, Ownership
from ...values import selects
from ..firewall import FirewallFields
from ..ssh_key import SshKeyFields, references_lost, taken_away
from .baked import fits_its_snapshot
from .boot import boot_values, coming_keys, edited_boot_arguments, key_id
from .disk import SOURCES, policy_of
from .fields import BOOT_ONLY
from .fleet import refuse_obstacle
from .machine import Machine
from .members import Members, servers_of
from .plan import FAMILIES, link, resize_obstacle
from .refit import FIREWALLS_PER_SERVER

MachinePreview = Preview[Any, Any]

_LINKED = ("firewalls", "placement_groups", "primary_ips")  # keys and networks have checks of their own


def launches(preview: MachinePreview) -> bool:
    """Whether this change creates a server."""
    if preview.creating or not isinstance(preview.live, Members):
        return preview.creating and bool(preview.spec.seats())
    ranks, renews = preview.live.ranks, preview.handler.roster.renews
    return any(rank not in ranks or renews(ranks[rank]) for rank in range(len(preview.spec.seats())))


def links_exist(preview: MachinePreview) -> None:
    spec, is_ordering = preview.spec, launches(preview)
    for name, argument in spec.declared_arguments.items():
        if argument.link in _LINKED and (is_ordering or preview.creates_or_changes(name)):
            for object_id in set(leaves(spec.values[name])) - {None, UNKNOWN} if name not in spec.opaque else ():
                _refuse_doomed(preview, name, argument.link, object_id)
                if preview.api.one(payloads.Named, argument.link, object_id) is None:
                    raise HetznerError(f"{name} names {object_id}, which does not exist in this project.")
    if is_ordering:
        _refuse_doomed(preview, "image", "images", spec.image)


def _refuse_doomed(preview: MachinePreview, name: str, collection: str, object_id: str) -> None:
    if name not in preview.identity.wired and preview.program.will_delete(collection, object_id):
        raise HetznerError(f"{name} names {object_id}, which this run may delete. Pass its resource's `.id` instead.")


def can_be_ordered(preview: MachinePreview) -> None:
    spec, catalogue = preview.spec, preview.catalogue
    ordering = launches(preview) or (not preview.creating and "server_type" in preview.difference.changed)
    edited = preview.creates_or_changes("server_type", "fallback_server_types", "location", "fallback_locations")
    if not (ordering or edited):
        return
    running = [] if preview.creating else servers_of(preview.live)
    types = [catalogue.server_type(name) for name in spec.server_types()]
    locations = [it.location for it in running[:1]] or [catalogue.location(it).name for it in spec.locations()]

    def unorderable(types: list[payloads.ServerType], why: str) -> HetznerError:
        names, advice = " or ".join(it.name for it in types), catalogue.alternatives(types[0], locations[0])
        return HetznerError(
            f"The server type {names} {why} in {' or '.join(locations)}. {advice}", remedy=Remedy.OTHER_TYPE
        )

    for it in types:
        if it.architecture != types[0].architecture:
            raise HetznerError(
                f"The fallback {it.name} is {it.architecture}, but {types[0].name} is {types[0].architecture}. "
                "Choose types of one architecture."
            )
        if edited and all(it.name != s.server_type.name for s in running) and not set(locations) & set(sold_in(it)):
            raise unorderable([it], "is not sold")
        if ordering and any(offer.withdrawn_at for offer in it.locations if offer.name == locations[0]):
            preview.warn(f"Hetzner is withdrawing {it.name} from {locations[0]}.")
    if not launches(preview):  # a resize
        types = [it for it in types if not any(resize_obstacle(server, it) for server in running)] or types
    if ordering and not any(in_stock(it, location) for it in types for location in locations):
        raise unorderable(types, "cannot be ordered at present")
    for it in types if preview.creating or launches(preview) else []:
        _refuse_old_image(preview, catalogue.image(spec.image, it))


def _refuse_old_image(preview: MachinePreview, image: payloads.Image) -> None:
    if image.withdrawn_at and not preview.spec.allow_deprecated_images:
        raise HetznerError(
            f"Hetzner is withdrawing the image {preview.spec.image!r}. Choose a newer one.", remedy=Remedy.OLD_IMAGE
        )


def rebuilds_have_an_image(preview: MachinePreview) -> None:
    """Diff runs this, since a rebuild that an earlier run left undone needs no edit."""
    if preview.spec.unknown & {"image", "server_type", "fallback_server_types", "keep_disk", "allow_deprecated_images"}:
        return
    fleet = preview.handler.for_update(preview.difference).fleet
    for server in servers_of(preview.live):
        if fleet.disk(server).reasons_to_rebuild:
            _refuse_old_image(preview, fleet.rebuild_image(server))


def image_change_is_meant(preview: MachinePreview) -> None:
    spec = preview.spec
    if preview.creating or not preview.previous or not preview.edits("image"):
        return
    _refuse_old_image(preview, preview.catalogue.image(spec.image, preview.catalogue.server_type(spec.server_type)))
    if spec.on_image_change == "rebuild" and "on_image_change" in preview.identity.ignored:
        raise HetznerError(
            "image has changed, but on_image_change gives no consent to a rebuild under ignore_changes. "
            "Take it out of ignore_changes."
        )
    if spec.on_image_change == "keep":
        preview.warn(
            "running servers keep their old image. Only servers created or rebuilt from now on get the new one."
        )


def resize_keeps_the_disk(preview: MachinePreview) -> None:
    if preview.previous and preview.difference.replaces == {"server_type"} and not preview.consents():
        for server in servers_of(preview.live):
            refuse_obstacle(preview.spec, preview.handler.fleet.obstacle(server, preview.spec.server_types()))


def keys_exist(preview: MachinePreview) -> None:
    if launches(preview):
        coming = {key.values.get(name) for key in coming_keys(preview) for name in ("name", "fingerprint")}
        for reference in set(preview.spec.ssh_keys) - {UNKNOWN} - coming:
            key_id(preview, reference)
            key = preview.catalogue.ssh_key(reference)
            planned = key and preview.program.compared(Ownership.of(key))
            if key and isinstance(planned, SshKeyFields) and reference in references_lost(key, planned):
                raise taken_away(preview.spec, reference, planned)


def boot_only_changes_are_meant(preview: MachinePreview) -> None:
    if preview.creating or (preview.live is not None and not servers_of(preview.live)):
        return
    for name in sorted(edited_boot_arguments(preview, servers_of(preview.live)).intersection(BOOT_ONLY)):
        if boot_values(preview.spec)[name] == UNKNOWN:
            if preview.spec.values[policy_of(name)] == "refuse":
                setting = preview.term(policy_of(name))
                preview.warn(f"{preview.term(name)} is not known yet. If it changes, `up` stops here: see {setting}.")
            continue
        policy, disks = policy_of(name), [preview.handler.fleet.disk(it) for it in servers_of(preview.live)]
        if name in SOURCES:  # a rebuild is a first boot, whichever argument asks for it
            is_covered = disks and all(it.reasons_to_rebuild or not it.has_old_user_data for it in disks)
            if preview.consents(policy, "rebuild") or (is_covered and disks[0].consents("image")):
                continue
        if getattr(preview.spec, policy) != "keep":
            rebuild = ', to "rebuild" to wipe their disks' if name in SOURCES else ""
            ignored = " It gives no consent under ignore_changes." if policy in preview.identity.ignored else ""
            raise HetznerError(
                f"{{argument}} has changed, but a server reads it only at its first boot. Set {preview.term(policy)} "
                f'to "keep" to leave running servers as they are{rebuild}, or to "replace" to lose them and get new '
                f"ones.{ignored}",
                argument=name,
            )
        old = preview.term(name)
        preview.warn(f"running servers keep their old {old}. Only servers created from now on get the new value.")


def is_reachable(preview: MachinePreview) -> None:
    spec = preview.spec
    if spec.public_ipv4 or spec.public_ipv6:
        return
    if spec.firewall_ids:
        raise HetznerError(
            "firewall_ids has no effect without a public address: Hetzner never filters private traffic. Remove it."
        )
    if not getattr(spec, spec.network_argument):
        raise HetznerError("A server cannot start with no network. Give it a subnet, or set public_ipv4=True.")


def firewalls_fit(preview: MachinePreview) -> None:
    spec = preview.spec
    for server in [] if preview.creating else servers_of(preview.live):
        theirs = {
            it for it in server.firewall_ids - set(spec.firewall_ids) if link("firewall", it) not in server.labels
        }
        if OWNER in server.labels and len(theirs) + len(spec.firewall_ids) > FIREWALLS_PER_SERVER:
            raise HetznerError(
                f"Hetzner allows at most {FIREWALLS_PER_SERVER} firewalls on a server, and {server.name} also has "
                f"{some(sorted(theirs))}. Use fewer."
            )
    named = preview.program.sources(spec, "firewall_ids", FirewallFields)
    by_selector = [
        it.identity.resource
        for it in preview.program.others(spec, FirewallFields)
        if it not in named and any(selects(target["label_selector"], spec.labels) for target in it.apply_tos)
    ]
    if len(spec.firewall_ids) + len(by_selector) > FIREWALLS_PER_SERVER and (spec.public_ipv4 or spec.public_ipv6):
        raise HetznerError(
            f"Hetzner allows at most {FIREWALLS_PER_SERVER} firewalls on a server, and the selectors of "
            f"{', '.join(by_selector)} count too. Use fewer."
        )


def addresses_outlive_a_provider_move(preview: MachinePreview) -> None:
    """The former provider deletes the old server, and is not told which of its addresses the program still wants."""
    if not (preview.plan_deletes_it and preview.changes_provider):
        return
    for server in servers_of(preview.live):
        for address in Machine(preview, server).addresses_to_save():
            if RETAINED not in address.labels:
                raise HetznerError(
                    f"{server.name} would be replaced under another provider, and primary IP {address.id} deleted "
                    "with it, although the program uses it. First run `pulumi up` with the former provider and "
                    f'auto_delete=False on its PrimaryIp. If it has none, declare PrimaryIp(adopt_id="{address.id}").'
                )


def successors_stay_with_their_volumes(preview: MachinePreview) -> None:
    """A replacement may fall back to another location, and a volume cannot follow it."""
    is_replaced = (
        (preview.previous and preview.replacement_is_certain) or preview.plan_deletes_it or preview.looks_forced
    )
    for server in servers_of(preview.live) if is_replaced else ():
        if server.volumes and len(preview.spec.locations()) > 1:
            raise HetznerError(
                f"{server.name} would be replaced, perhaps in another location, but its volumes are in "
                f"{server.location}. Set location={server.location!r}, and remove fallback_locations."
            )


def no_member_is_adopted(preview: MachinePreview) -> None:
    """Runs for the pool and for the adopter, since either may come first."""
    for server in servers_of(preview.live):
        is_pool, program = isinstance(preview.live, Members), preview.program
        found = Ownership.of(server)
        may_be_declared = program.declares(found) or program.cannot_identify(found)
        is_member = preview.intent is Intent.ADOPT and RANK in server.labels and may_be_declared
        if program.adopts("Server", server.id) if is_pool else is_member:
            raise HetznerError(
                f"{server.name} is a member of a pool in this program, so a Server cannot adopt it. "
                "Remove the pool in the same edit, and adopt each member that should stay."
            )


def holds_nothing_that_is_replaced(preview: MachinePreview) -> None:
    """Pulumi deletes a server before what it uses only if the state records both, and that one depends on the other."""
    program = preview.program
    harms = program.certain_deletions(("networks", "subnets", "primary_ips")) - program.named(preview.spec)
    # After a rename, a successor that the state lacks has the new name's owner.
    selector = f"{OWNER}={preview.identity.current}"
    namesakes = preview.api.listed(payloads.Server, "servers", label_selector=selector) if harms else []
    for harm in harms:
        for server in (*servers_of(preview.live), *namesakes):
            if _holds(server, harm) and not program.will_delete("servers", server.id):
                raise held_unseen(harm.object_id, [server])


def _holds(server: payloads.Server, harm: Harm) -> bool:
    network_id, _, ip_range = harm.object_id.partition("-")
    if harm.collection == "primary_ips":
        return any(it and it.id == harm.object_id for it in map(server.address, FAMILIES))
    net = server.interface(network_id) if harm.collection in ("networks", "subnets") else None
    return net is not None and (not ip_range or ip_address(net.ip) in ip_network(ip_range))


def as_repair(check: Check) -> Check:
    """For the diff, since an unedited resource gets no check, yet may need a new server or clash with another."""
    return lambda preview: None if preview.spec.unknown else check(preview)


ORDER_CHECKS = (can_be_ordered, keys_exist, links_exist)
MACHINE_CHECKS = (
    addresses_outlive_a_provider_move,
    *ORDER_CHECKS,
    fits_its_snapshot,
    image_change_is_meant,
    boot_only_changes_are_meant,
    is_reachable,
    firewalls_fit,
    successors_stay_with_their_volumes,
    no_member_is_adopted,
    holds_nothing_that_is_replaced,
)
