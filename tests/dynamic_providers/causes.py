"""Whether the program gives a reason to destroy something. A row that says "replace" for no reason names nothing."""

from trainshed.emulator import catalogue

REBUILT_IN_CONSOLE = "debian-13"  # no program asks for this image
_MACHINE = {"location", "replace_trigger", "fallback_locations"}
REPLACING_EDITS = {
    "Network": {"ip_range"},
    "NetworkSubnet": {"network_id", "ip_range", "network_zone"},
    "NetworkRoute": {"network_id", "destination", "gateway"},
    "SshKey": {"public_key"},
    "PrimaryIp": {"location", "type"},
    "Server": _MACHINE,
    "ServerPool": _MACHINE,
}
# The arguments through which a replacement spreads.
REPLACED_WITH = {"network_id", "subnet_id", "networks", "primary_ipv4_id", "primary_ipv6_id", "image"}


def in_force(goal):
    """The arguments that the program writes and does not ignore."""
    ignored = set(goal.ignore_changes)
    return {name: value for name, value in goal.asked.items() if not ignored & {name, "*"}}


def objection_to_replacing(things, old, goal, reason):
    """None if the replacement has a reason: "forced" by the user, a "provider" move, or the provider's "diff"."""
    live, consent = things.of(old), in_force(goal).get("allow_data_loss")
    # A restored state may not record a pool's present members.
    live += [it for it in things.all("Server") if old.kind == "ServerPool" and it.resources & {old.uid, old.key}]
    edited = {name for name in old.asked.keys() | goal.asked.keys() if old.asked.get(name) != goal.asked.get(name)}
    if reason == "forced" or (not live and old.kind != "ServerPool"):
        return None
    if old.kind == "Volume":
        if reason == "diff" and not edited & _volume_misfits(live[0].record, goal.asked):
            return "no cause"
        unused = reason == "diff" and in_force(goal).get("replace_if_unused") and not _was_attached(things, live[0])
        return None if consent or unused else "no consent"
    if old.kind == "Snapshot":
        source = str(live[0].record.server)
        if reason == "diff" and not ("server_id" in edited and goal.asked.get("server_id", source) != source):
            return "no cause"
        return None if consent else "no consent"
    if reason == "provider" or edited & REPLACING_EDITS.get(old.kind, set()):
        return None
    if old.kind in ("Server", "ServerPool"):
        return _objection_to_new_servers(things, live, goal, edited)
    return "no cause"


def _objection_to_new_servers(things, live, goal, edited):
    asked = goal.asked
    if any(it.asked and it.asked.get("replace_trigger") != asked.get("replace_trigger") for it in live):
        return None  # another state made it with another trigger
    stale = "image" in edited or any(_image(it.record) not in (asked["image"], REBUILT_IN_CONSOLE) for it in live)
    if stale and asked.get("on_image_change", "replace") == "replace":
        return None
    for name in ("ssh_keys", "user_data"):
        stale = name in edited or any(_booted_otherwise(things, it.record, asked, name) for it in live)
        if stale and in_force(goal).get(f"on_{name}_change") == "replace":
            return None
    if any(_needs_a_new_server(it.record, asked) for it in live):
        return None if in_force(goal).get("allow_data_loss") else "no consent"
    return "no cause"


def spreads_to(entry):
    """The uids of the resources whose replacement replaces this one."""
    links = REPLACED_WITH | ({"ssh_keys"} if entry.asked.get("on_ssh_keys_change") == "replace" else set())
    sources = [uids for argument, uids in entry.sources.items() if argument in links]
    return {entry.deleted_with, *entry.replace_with}.union(*sources)


def objection_to_wiping(things, server, old, goal):
    """None if the arguments of an update give a reason to rebuild this server."""
    if old is None or goal.protect:
        return "protected" if old else "no cause"
    policies, asked, image = in_force(goal), goal.asked, _image(server.record)
    if policies.get("on_user_data_change") == "rebuild" and _user_data(server.user_data) != asked.get("user_data"):
        return None
    if policies.get("on_image_change") != "rebuild" or image == asked["image"]:
        return "no cause"
    drift = image == REBUILT_IN_CONSOLE and old.asked["image"] == asked["image"]
    return "no consent" if drift and not policies.get("allow_data_loss") else None


def objection_to_deleting(things, thing, old, goal, *, resumes_a_replacement=False):
    """None if the arguments of a create, or of an update from `old`, give a reason to delete this finished thing."""
    asked, record = goal.asked, thing.record
    if thing.kind == "backups":
        return "no cause" if asked.get("backups") else None
    if thing.kind == "PrimaryIp" and goal.kind in ("Server", "ServerPool"):
        unwanted = asked.get(f"primary_{record.type}_id") or not asked.get(
            f"public_{record.type}", goal.kind == "Server"
        )
        return None if unwanted or not record.server else "no cause"
    edited = {name for name in thing.asked.keys() | asked.keys() if thing.asked.get(name) != asked.get(name)}
    is_replaced = resumes_a_replacement and thing.kind == goal.kind.removesuffix("Pool") and not goal.protect
    if is_replaced:  # the causes of any replacement count
        needs_another = thing.kind == "Server" and not _objection_to_new_servers(things, [thing], goal, edited)
        if needs_another or edited & REPLACING_EDITS.get(thing.kind, set()):
            return None
    if thing.kind == "Volume" and old is None:
        unused = asked.get("replace_if_unused") and not _was_attached(things, thing)
        return None if unused and _volume_misfits(record, asked) else "no cause"
    if thing.kind == "Server" and goal.kind == "ServerPool":
        if goal.protect:
            return "protected pool"
        if thing.rank is None:
            return "no cause"
        if thing.rank >= asked["size"]:
            return None
        programs = (asked, thing.asked, old.asked if old else asked)
        triggers = [it.get("member_triggers", {}).get(str(thing.rank)) for it in programs]
        if triggers[0] and len(set(triggers)) > 1:
            return None
        # Another state may have made it from another image, or a run that a restored state does not record.
        is_foreign = thing.maker and thing.maker.entry.uid is not goal.uid
        is_unrecorded = old and old.asked["image"] != thing.asked.get("image")
        if _needs_a_new_server(record, asked) or (_image(record) != asked["image"] and (is_foreign or is_unrecorded)):
            return None if in_force(goal).get("allow_data_loss") else "no consent"
    return "no cause"


def _volume_misfits(volume, asked):
    misfits = {
        "size": asked["size"] < volume.size,
        "location": asked.get("location", "fsn1") != volume.location,
        "format": asked.get("format", volume.format) != volume.format,
    }
    return {name for name, differs in misfits.items() if differs}


def _was_attached(things, volume):
    actions = [*things.state.finished.values(), *things.state.running.values()]
    return any(it.command == "attach_volume" and ("volume", volume.record.id) in it.resources for it in actions)


def _booted_otherwise(things, server, asked, name):
    if name == "user_data":
        return _user_data(server.guest.user_data) != asked.get(name)
    keys = [things[id].record.public_key if id in things else None for id in asked.get(name, [])]
    return server.guest.ssh_keys != keys


def _needs_a_new_server(server, asked):
    has, wanted = catalogue.SERVER_TYPES[server.server_type], catalogue.SERVER_TYPES[asked["server_type"]]
    resizable = has.family.architecture == wanted.family.architecture and server.disk <= wanted.disk
    fits = resizable or has.name in (wanted.name, *asked.get("fallback_server_types", []))
    fits &= server.location in (asked.get("location", "fsn1"), *asked.get("fallback_locations", []))
    return not fits or _image(server) == REBUILT_IN_CONSOLE


def _image(server):
    system = catalogue.IMAGES.get(server.image)
    return system.name if system else str(server.image)


def _user_data(text):
    """A rebuild cannot remove user data, only make it empty."""
    return None if text == "#cloud-config\n{}\n" else text
