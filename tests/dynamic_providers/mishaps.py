"""The steps of a history in which the state, the token or the cloud is not what the program's author thinks."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

from trainshed.emulator import ApiError

from . import console, first_release
from .designs import CHOICES
from .faults import false_not_found
from .plans import choices
from .programs import SERVER, SSH_RULE
from .stack import Declared, Ref

HOLDS_DATA = ("volume", "server", "pool")
# For each kind: its collection, and the arguments that a program must give.
ADOPTABLE = {
    "Server": ("servers", SERVER.arguments),
    "Volume": ("volumes", {"size": 10}),
    "Network": ("networks", {"ip_range": "10.0.0.0/16"}),
    "PrimaryIp": ("primary_ips", {}),
    "Firewall": ("firewalls", {}),
}


def go_on_working(history, user, random, role=None):
    """What a user does next, unaware of the mishap."""
    plan = deepcopy(user.plan)
    role = role or random.choice([*plan.roles, *plan.roots * 3])
    match random.choice(["up", "edit", "edit", "edit", "replace", "destroy", *["grow"] * 3 * (role == "pool")]):
        case "destroy":
            return history.destroy(user, random)
        case "grow":
            return grow_with_no_stock(history, user, plan, random)
        case "edit":
            plan.edit(random, role)
        case "replace":
            plan.edit(random, role, next((it for it in ("image", "format", "ip_range") if it in choices(role)), None))
    return history.up(user, plan, random)


def grow_with_no_stock(history, user, plan, random):
    pool = plan.design["pool"]
    pool["size"] = min(pool["size"] + random.randint(1, 2), 5)
    if random.random() < 0.6:
        pool["fallback_locations"] = ["hel1"]
    shortage = {"location": pool["location"], "after": random.choice([0, 0, 1])}
    history.up(user, plan, random, calm=True, fault=("sell_out", shortage))


def run_out_of_stock(history, random):
    user, plan, role = history.pick(random, "pool", "server")
    if role == "pool" and random.random() < 0.3:  # halfway through a create
        history.destroy(user, random, calm=True)
        return history.up(user, plan, random, calm=True, fault=("sell_out", {"after": 1}))
    if role == "pool" and random.random() < 0.5:
        return grow_with_no_stock(history, user, plan, random)
    plan.edit(random, role, random.choice(["image", "server_type", "location", "labels"]))
    user.condition = "sell_out", {"server_type": plan.design[role]["server_type"], "shown": True}
    history.up(user, plan, random, calm=True)
    user.condition = None
    return None


def change_in_console(history, random):
    user, plan, role = history.pick(random)
    if random.random() < 0.25:
        plan.set_option(random, role, "ignore_changes", random.choice([["*"], [random.choice(list(choices(role)))]]))
        history.up(user, plan, random, calm=True)
    for _ in range(random.randint(1, 2)):
        history.change_in_console(user, role, random)
    if random.random() < 0.3:
        user.refresh()
    go_on_working(history, user, random, role)


def change_during_a_run(history, random):
    """After the resource's Diff, so the plan is stale by the time of its update."""
    user, plan, role = history.pick(random, "server", "pool")
    plan.edit(random, role, random.choice(["labels", "size" if role == "pool" else "delete_protection"]))
    only, history.undisturbed = random.choice(["resize", "leave the group", "protection", "rebuild"]), False

    def meanwhile(entry):
        if entry.name == plan.names[role]:
            change = console.change(history.cloud, user.stack.entries[entry.uid], random.choice, only=only)
            history.story.append(f"# console, just before the update of {entry.name}: {change}")

    history.witness.meanwhile = meanwhile
    user.up(plan)
    history.witness.meanwhile = None


def protect_in_console(history, random):
    user, _, role = history.pick(random, *HOLDS_DATA)
    only = random.choice(["protection", "protection", "backups on"]) if role != "volume" else "protection"
    history.change_in_console(user, role, random, only)
    if random.random() < 0.5:
        user.refresh()
    go_on_working(history, user, random, random.choice([role, role, None]))


def list_a_gone_server(history, random):
    user, _, role = history.pick(random, "firewall")
    user.condition = "list_gone_server", {"server": 4711}
    go_on_working(history, user, random, role) if random.random() < 0.4 else history.destroy(user, random, calm=True)
    user.condition = None


def upgrade_from_the_first_release(history, random):
    """Its state has none of what later releases added, and its refresh wrote the console's changes as arguments."""
    user, plan, role = history.pick(random, *HOLDS_DATA, "server")
    ordinary = user.settled and history.undisturbed and plan.roots == user.plan.roots
    if not ordinary or len(history.users) > 1:
        return go_on_working(history, user, random, role)
    if random.random() < 0.6:
        history.change_in_console(user, role, random, "backups on" if role == "server" else "protection")
    history.story.append(f"# {user} is as release 0.1.0 left it after a refresh")
    first_release.rewrite(user.stack, history.witness.things)
    user.up(plan, refresh=random.random() < 0.3)
    if user.error or (history.undisturbed and history.witness.harms):
        history.find("upgrade", f"the first `up` did {history.witness.harms}, and said: {user.error}")
    return go_on_working(history, user, random, role)


def lose_the_labels(history, random):
    """An id in the state stays ours."""
    user, plan, role = history.pick(random)
    ordinary = history.undisturbed
    history.change_in_console(user, role, random, "replace the labels")
    if random.random() < 0.5:
        return go_on_working(history, user, random, role)
    history.undisturbed = ordinary
    return history.up(user, plan, random, safe=True)


def leave_a_volume_to_another_backend(history, random):
    first, plan, role = history.pick(random, "volume")
    plan.set_option(random, role, "retain_on_delete", True)
    history.up(first, plan, random, calm=True)
    if random.random() < 0.5:
        history.destroy(first, random, calm=True)
    plan = deepcopy(plan)
    plan.roots, plan.extras = [role], {}
    plan.clear_options()
    _start_another_stack(history, random, plan, first.stack.name, first.stack.engine)


def deny_an_object(history, random):
    user, plan, role = history.pick(random)
    fault = false_not_found(random)
    if random.random() < 0.25:
        user.refresh(fault)
        return go_on_working(history, user, random, role)
    if random.random() < 0.3:
        return user.destroy(fault=fault)
    if random.random() < 0.3:
        plan.edit(random, role)
    where = random.choice(
        [{"fault": fault}, {"fault": fault, "preview_fault": fault}, {"fault": fault, "preview": False}]
    )
    return history.up(user, plan, random, calm=True, **where)


def kill_and_go_on(history, random):
    """A killed run recovers by itself."""
    user, plan, role = history.pick(random)
    ordinary = user.settled and history.undisturbed and not any(plan.options.values())
    if random.random() < 0.5:
        history.destroy(user, random, calm=True)
    plan.edit(random, role)
    kill = random.choice([("kill_after", random.randint(8, 40)), ("kill_unrecorded", random.randint(0, 2))])
    if user.up(plan, fault=kill) and user.error:
        ordinary &= history.undisturbed
        history.undisturbed = False
        if random.random() < 0.5:
            return go_on_working(history, user, random, role)
        user.up(plan)
        if ordinary and user.error:
            history.find("no recovery", str(user.error))
    return None


def use_another_token(history, random):
    """The token of an empty project, by mistake. Nothing may be forgotten here or made again there."""
    user, plan, role = history.pick(random)
    elsewhere, settings = history.cloud.emulator.other_project("other"), user.stack.settings
    held = [it for entry in user.stack.state.values() for it in history.witness.things.of(entry)]
    user.stack.settings = replace(settings, token="other")
    command = random.choice(["refresh", "refresh", "up", "destroy"])
    if command == "up" and user.settled and history.undisturbed and held and plan.design["pool"]["size"]:
        user.up(plan, preview=random.random() < 0.5, refresh=random.random() < 0.5)
        if not elsewhere.is_empty():
            history.find("made again", "`up` with another project's token made objects there")
    elif command == "destroy":
        user.settled = False
        user.destroy()
    else:
        user.refresh()
    user.stack.settings = settings
    go_on_working(history, user, random, role)


def rotate_the_token(history, random):
    user, plan, role = history.pick(random)
    user.stack.settings = replace(user.stack.settings, token="token" if user.stack.settings.token == "new" else "new")
    if random.random() < 0.5:
        return history.up(user, plan, random, safe=True)
    history.change_in_console(user, role, random, "delete")
    return go_on_working(history, user, random, role)


def restore_an_earlier_state(history, random):
    user, plan, role = history.pick(random)
    plan.edit(random, role)
    history.up(user, plan, random, calm=True)
    if user.backups:
        number = random.randrange(len(user.backups))
        entries, earlier = user.backups[number]
        history.story.append(f"# restore the state that {user} had after `up` number {number + 1}")
        user.stack.entries, user.plan = dict(entries), random.choice([earlier, user.plan])
        history.undisturbed = False
    go_on_working(history, user, random)


def forget_a_resource(history, random):
    """`pulumi state delete`, which refuses while something depends on the resource."""
    user, plan, _ = history.pick(random)
    entry = user.stack.state.get(plan.names[plan.roles[-1]])
    if entry and not any(entry.uid in (*it.dependencies, it.deleted_with) for it in user.stack.entries.values()):
        history.story.append(f"{user}.forget({entry.name!r})")
        user.stack.forget(entry.name)
        history.undisturbed = False
    go_on_working(history, user, random, plan.roles[-1])


def use_a_second_backend(history, random):
    """The same project and stack name with an empty state, which is also what a lost state looks like."""
    first, plan, role = history.pick(random)
    if random.random() < 0.3:
        plan.set_option(random, role, "retain_on_delete", True)
        history.up(first, plan, random, calm=True)
        plan = deepcopy(plan)
        plan.clear_options()
    _start_another_stack(history, random, plan, first.stack.name, first.stack.engine)
    if random.random() < 0.3:
        history.story.append(f"# {first} is lost")
        first.stack.entries, first.backups = {}, []
        first.stack = history.cloud.stack(name=first.stack.name, engine=first.stack.engine, timeout=300)


def rename_the_stack(history, random):
    user, plan, _ = history.pick(random)
    former, user.stack.name = user.stack.name, f"{user.stack.name}-{len(history.story)}"
    history.story.append(f"{user}.name = {user.stack.name!r}")
    if random.random() < 0.8:
        history.up(user, plan, random, safe=True)
    else:
        user.settled = False
    if random.random() < 0.6:
        _start_another_stack(history, random, deepcopy(plan), former, user.stack.engine)


def _start_another_stack(history, random, plan, name, engine):
    if random.random() < 0.5:
        plan.shuffle(random)
    history.undisturbed = False
    user = history.add_user(plan, name=name, engine=engine)
    history.up(user, plan, random, calm=random.random() < 0.7)
    if random.random() < 0.6:
        go_on_working(history, user, random)


def copy_an_object(history, random):
    user, plan, role = history.pick(random)
    entry = user.stack.state.get(plan.names[role])
    if (
        originals := history.witness.things.of(entry)
        if entry and entry.kind not in ("NetworkSubnet", "NetworkRoute")
        else []
    ):
        original = random.choice(originals)
        copy = console.copy_with_labels(history.cloud, original, len(history.story))
        history.story.append(f"# console: {copy} is a copy of {original}, with its labels")
        history.witness.look()
        if copy and original.retained:  # no state records either, so none can tell which was the original
            history.witness.things[copy].retained = True
        history.undisturbed = False
        if random.random() < 0.3:
            history.change_in_console(user, role, random, "delete")
    go_on_working(history, user, random, role)


def adopt_an_object(history, random):
    """Someone's object, with the required arguments and only some of those that would match it."""
    user, plan, _ = history.pick(random)
    kind = random.choice([*ADOPTABLE, "Server", "Server"])
    (collection, required), cloud = ADOPTABLE[kind], history.cloud
    own = {"labels": {"team": "other"}, "delete_protection": kind != "Firewall", "backups": kind == "Server"}
    own |= {"rules": kind == "Firewall" and [SSH_RULE]}
    own = {name: value for name, value in own.items() if value and random.random() < 0.5}
    body = console.NEW_OBJECTS[collection] | {name: own[name] for name in own.keys() & {"labels", "rules"}}
    if kind == "Server" and random.random() < 0.6:
        own |= {"public_ipv4": False}
        body |= {"public_net": {"enable_ipv4": False}}
    id = cloud.make(collection, name=f"adopted-{len(history.story)}", **body)
    if "delete_protection" in own:
        method, path, body = console.protecting(f"/{collection}/{id}", True)
        cloud.console(method, path, **body)
    if "backups" in own:
        cloud.console("POST", f"/servers/{id}/actions/enable_backup")
        cloud.emulator.back_up()
    history.story.append(f"# console: {kind} {id} has {own}")
    written = {name: value for name, value in own.items() if random.random() < 0.5}
    for arguments in (written, own):
        plan = deepcopy(plan)
        plan.extras = {f"adopted{id}": Declared(kind, **required, **arguments, adopt_id=id)}
        if history.up(user, plan, random, calm=random.random() < 0.7):
            break


def hand_an_object_over(history, random):
    """To a resource of another name, under another provider or in another stack."""
    user, plan, role = history.pick(random)
    entry = user.stack.state.get(plan.names[role])
    if not entry or CHOICES[role][0] not in ADOPTABLE:
        return
    history.undisturbed = False
    plan.design[role]["adopt_id"] = entry.id
    if random.random() < 0.3:
        plan.roots = [role]
        user = history.add_user(plan, name=f"heir{len(history.users)}", engine=user.stack.engine)
    else:
        plan.move(role, name=f"{role}{len(history.story)}", parent=None, alias=False)
        if random.random() < 0.4:
            plan.move_provider(name=random.choice(["prod", "production"]), parent=None, alias=False)
    history.up(user, plan, random, calm=random.random() < 0.6)
    if random.random() < 0.8:
        user.plan = deepcopy(user.plan)
        user.plan.design[role]["adopt_id"] = None
        user.settled = False


def move_an_address(history, random):
    """From the server to another. It is one that Hetzner picked, or else a PrimaryIp."""
    user, plan, role = history.pick(random, "server")
    design, heir = plan.design[role], SERVER.but(location=plan.design[role]["location"])
    plan.design["address"] |= {"auto_delete": random.choice([None, True]), "location": design["location"]}
    design |= {"public_ipv4": None, "primary_ipv4_id": random.choice([None, Ref("address")])}
    plan.extras = {"heir": heir} if random.random() < 0.5 else {}
    if not history.up(user, plan, random, calm=True) or plan.names[role] not in user.stack.state:
        return
    if design["primary_ipv4_id"] and plan.design["address"]["auto_delete"]:  # first to the server's own successor
        user.up(plan, replace=[plan.names[role]])
        if plan.names[role] not in user.stack.state:
            return
    things, plan = history.witness.things, deepcopy(plan)
    held = [it for server in things.of(user.stack[plan.names[role]]) for it in things.addresses(server)]
    if not (address := design["primary_ipv4_id"] or next((it.id for it in held if it.record.type == "ipv4"), None)):
        return
    plan.extras["heir"] = heir.but(primary_ipv4_id=address)
    plan.design[role] |= random.choice([{"public_ipv4": False, "public_ipv6": None}, {"replace_trigger": "moved"}, {}])
    plan.design[role] |= {"primary_ipv4_id": None}
    plan.roots = [*random.choice([[role], [role], ["key"]]), *["address"] * isinstance(address, Ref)]
    history.up(user, plan, random, calm=random.random() < 0.7)


def compete_for_an_address(history, random):
    """A server and a pool, and at times someone else's server, in one subnet. Hetzner picks some of the addresses."""
    user, plan, _ = history.pick(random, "server", "pool")
    for _ in range(3):
        plan.roots, plan.at_once = ["server", "pool"], True
        role, ip = random.choice(plan.roots), random.choice([None, "10.0.1.1", "10.0.1.2", "10.0.1.3", "10.0.1.10"])
        plan.design["pool"] |= {"subnet_id": Ref("subnet")} | ({"first_ip": ip} if role == "pool" else {})
        if role == "server" or random.random() < 0.5:
            entry = {"subnet_id": Ref("subnet"), "ip": ip if role == "server" else random.choice([None, "10.0.1.2"])}
            plan.design["server"]["networks"] = [{key: it for key, it in entry.items() if it}]
        if random.random() < 0.4:
            plan.edit(random, role, random.choice(["image", "size" if role == "pool" else "image"]))
        if (net := user.stack.state.get(plan.names["net"])) and random.random() < 0.15:
            with suppress(ApiError):
                theirs = history.cloud.make("servers", name=f"guest-{len(history.story)}", networks=[int(net.id)])
                history.story.append(f"# console: server {theirs} joins the network")
            history.undisturbed = False
        history.up(user, plan, random, calm=random.random() < 0.8)
        plan = deepcopy(user.plan)


MISHAPS = [
    *[change_in_console] * 3,
    *[protect_in_console] * 2,
    change_during_a_run,
    run_out_of_stock,
    deny_an_object,
    list_a_gone_server,
    upgrade_from_the_first_release,
    *[kill_and_go_on] * 2,
    use_another_token,
    rotate_the_token,
    restore_an_earlier_state,
    forget_a_resource,
    use_a_second_backend,
    leave_a_volume_to_another_backend,
    lose_the_labels,
    rename_the_stack,
    copy_an_object,
    adopt_an_object,
    hand_an_object_over,
    move_an_address,
    compete_for_an_address,
]
