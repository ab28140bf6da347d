"""Whatever someone can do to an object in Hetzner's console."""

from contextlib import suppress

from trainshed.emulator import ApiError

from .causes import REBUILT_IN_CONSOLE
from .designs import COLLECTIONS
from .programs import SSH_RULE

# The next `up` need not undo these: they are no drift, or only a replacement would repair them.
LEFT_AS_THEY_ARE = {
    "auto_delete",
    "backups on",
    "grow",
    "join a group",
    "join a network",
    "larger disk",
    "other gateway",
    "protection",
    "rebuild",
    "shut down",
    "their firewall",
    "their subnet",
    "their volume",
    "unassign",
}
# `up` undoes these only if the program writes that argument.
UNDONE_BY = {
    "add a label": "labels",
    "replace the labels": "labels",
    "rules": "rules",
    "expose routes": "expose_routes_to_vswitch",
}
ABOUT_DATA = {"backups on", "grow", "larger disk", "protection", "rebuild"}  # chosen more often

NEW_OBJECTS = {
    "servers": {},
    "volumes": {"size": 10, "location": "fsn1", "format": "ext4"},
    "networks": {"ip_range": "10.0.0.0/16"},
    "primary_ips": {"type": "ipv4", "location": "fsn1"},
    "firewalls": {},
    "placement_groups": {"type": "spread"},
}


def change(cloud, entry, choose, but=(), only=None):
    """Makes one change to the resource's object, as far as Hetzner allows, and returns its name."""
    changes = {name: it for name, it in _changes(cloud, entry, choose) if name not in but and only in (None, name)}
    name = choose([*changes, *[it for it in changes if it in ABOUT_DATA] * 3]) if changes else None
    for method, path, body in changes.get(name, []):
        with suppress(ApiError):  # such as deleting what is in use
            cloud.console(method, path, **body)
    return name


def _changes(cloud, entry, choose):
    parent = entry.id.partition("-")[0]
    if entry.kind == "NetworkRoute":
        # A route has no identity but its destination, so Hetzner shows one that is added again as an edited one.
        routes = [it for network in cloud.all("networks") if str(network["id"]) == parent for it in network["routes"]]
        for route in (it for it in routes if it["destination"] == entry["destination"]):
            yield "delete", [deleting := _action(f"/networks/{parent}", "delete_route", **route)]
            adding = _action(f"/networks/{parent}", "add_route", **route | {"gateway": "10.0.1.9"})
            yield "other gateway", [deleting, adding]
    elif entry.kind == "NetworkSubnet":
        yield "delete", [_action(f"/networks/{parent}", "delete_subnet", ip_range=entry["ip_range"])]
    elif entry.kind == "VolumeAttachment":
        yield "detach", [_action(f"/volumes/{entry['volume_id']}", "detach")]
    else:
        collection = (COLLECTIONS | {"Snapshot": "images", "ServerPool": "servers"})[entry.kind]
        ids = entry.outputs.get("server_ids", [entry.id])
        if found := [it for it in cloud.all(collection) if str(it["id"]) in ids]:
            shown = choose(found)
            yield from _of_object(cloud, entry.kind, f"/{collection}/{shown['id']}", shown)


def _of_object(cloud, kind, path, shown):
    yield "delete", [("DELETE", path, {})]
    yield "rename", [("PUT", path, {"name": "renamed"})]
    yield "add a label", [("PUT", path, {"labels": shown["labels"] | {"a": "b"}})]
    yield "replace the labels", [("PUT", path, {"labels": {"a": "b"}})]
    if "protection" in shown:
        yield "protection", [protecting(path, not shown["protection"]["delete"])]
    if kind == "Firewall":
        yield "rules", [_action(path, "set_rules", rules=[SSH_RULE | {"port": "any"}])]
        selectors = [
            {key: it[key] for key in ("type", "label_selector")} for it in shown["applied_to"] if "label_selector" in it
        ]
        yield "no selectors", [_action(path, "remove_from_resources", remove_from=selectors)]
    elif kind == "Network":
        yield "expose routes", [("PUT", path, {"expose_routes_to_vswitch": not shown["expose_routes_to_vswitch"]})]
        yield "grow", [_action(path, "change_ip_range", ip_range="10.0.0.0/12")]
        yield (
            "their subnet",
            [_action(path, "add_subnet", type="cloud", network_zone="eu-central", ip_range="10.0.8.0/24")],
        )
    elif kind == "Volume":
        yield "grow", [_action(path, "resize", size=shown["size"] + 50)]
    elif kind == "PrimaryIp":
        yield "auto_delete", [("PUT", path, {"auto_delete": not shown["auto_delete"]})]
        if server := shown["assignee_id"]:
            yield "unassign", _while_off(f"/servers/{server}", _action(path, "unassign"), ("DELETE", path, {}))
    elif path.startswith("/servers"):
        yield from _of_server(cloud, path, shown)


def _of_server(cloud, path, shown):
    def theirs(collection):
        return next(it["id"] for it in cloud.all(collection) if it["name"] == "theirs")

    itself = [{"type": "server", "server": {"id": shown["id"]}}]
    larger = "cax31" if shown["server_type"]["architecture"] == "arm" else "cpx42"
    yield "rebuild", [_action(path, "rebuild", image=REBUILT_IN_CONSOLE)]
    yield "backups on", [_action(path, "enable_backup")]
    yield "backups off", [_action(path, "disable_backup")]
    yield "shut down", [_action(path, "shutdown")]
    yield "resize", _while_off(path, _action(path, "change_type", server_type=larger, upgrade_disk=False))
    yield "larger disk", _while_off(path, _action(path, "change_type", server_type=larger, upgrade_disk=True))
    yield "leave the group", _while_off(path, _action(path, "remove_from_placement_group"))
    yield (
        "join a group",
        _while_off(path, _action(path, "add_to_placement_group", placement_group=theirs("placement_groups"))),
    )
    yield "join a network", [_action(path, "attach_to_network", network=theirs("networks"))]
    yield "their volume", [_action(f"/volumes/{theirs('volumes')}", "attach", server=shown["id"])]
    yield "their firewall", [_action(f"/firewalls/{theirs('firewalls')}", "apply_to_resources", apply_to=itself)]
    for firewall in shown["public_net"]["firewalls"]:
        yield "no firewall", [_action(f"/firewalls/{firewall['id']}", "remove_from_resources", remove_from=itself)]
    for interface in shown["private_net"]:
        yield "leave the network", [_action(path, "detach_from_network", network=interface["network"])]
        if interface["alias_ips"]:
            yield "no aliases", [_action(path, "change_alias_ips", network=interface["network"], alias_ips=[])]
    if address := shown["public_net"]["ipv4"]:
        yield "unassign", _while_off(path, _action(f"/primary_ips/{address['id']}", "unassign"))


def protecting(path, on):
    return _action(path, "change_protection", delete=on, **({"rebuild": on} if path.startswith("/servers") else {}))


def copy_with_labels(cloud, thing, number):
    """Someone makes an object like this one, with all its labels, as from a snapshot or with a script."""
    collection, body = thing.record.table, NEW_OBJECTS.get(thing.record.table)
    if body is not None:
        return cloud.make(collection, name=f"copy-{number}", labels=dict(thing.record.labels), **body)
    return None


def _action(path, name, **body):
    return "POST", f"{path}/actions/{name}", body


def _while_off(path, *requests):
    return [_action(path, "shutdown"), *requests, _action(path, "poweron")]


def make_their_objects(cloud, public_key):
    """One object of each kind that belongs to someone else."""
    subnet = {"type": "cloud", "network_zone": "eu-central", "ip_range": "192.168.1.0/24"}
    cloud.make("servers", name="theirs", labels={"team": "other"})
    cloud.make("networks", name="theirs", ip_range="192.168.0.0/16", subnets=[subnet])
    cloud.make("volumes", name="theirs", size=10, location="fsn1")
    cloud.make("ssh_keys", name="theirs", public_key=public_key)
    cloud.make("firewalls", name="theirs")
    cloud.make("placement_groups", name="theirs", type="spread")


def has_lost_its_labels(thing):
    return getattr(thing.record, "labels", None) == {"a": "b"}


def was_renamed(thing):
    return getattr(thing.record, "name", None) == "renamed"


def clearing(thing, *, delete):
    """The requests that unprotect the thing, and perhaps delete it."""
    network, record = f"/networks/{thing.id.partition('-')[0]}/actions", thing.record
    if thing.kind == "NetworkSubnet":
        return [("POST", f"{network}/delete_subnet", {"ip_range": record.ip_range})]
    if thing.kind == "NetworkRoute":
        return [("POST", f"{network}/delete_route", {"destination": record.destination, "gateway": record.gateway})]
    path = f"/{record.table}/{thing.id}"
    return [protecting(path, False), *[("DELETE", path, {})] * delete]
