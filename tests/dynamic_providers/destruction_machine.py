"""A state machine that does to stacks whatever users do, while the witness holds every command to the promise.

It asks for no convergence, since options and second stacks leave much as it is on purpose. Its steps are the edits
here and the mishaps of mishaps.py. In the end each user must be able to destroy their stack.
"""

import random as shared_random
from copy import deepcopy
from random import Random

from .designs import CHOICES
from .engine import IN_BETWEEN, OLD
from .history import History
from .mishaps import MISHAPS
from .plans import Plan, choices
from .programs import ROUTE, SERVER
from .stack import ENGINES, Ref

STEPS = 4
ROOTS = [*CHOICES, *["server", "pool"] * 6, *["volume", "attachment"] * 3]  # what holds data comes up most


def walk(cloud, tally, seed, **options):
    """One history. Hypothesis favours a few rules in a short run, so a plain generator picks them."""
    history, random = History(cloud, tally, **options), Random(seed)
    shared_random.seed(seed)  # the providers' back-off
    tally["histories"] += 1
    try:
        for rule in [create, *random.choices([*EDITS, *MISHAPS], k=STEPS), leave]:
            history.rule = rule.__name__
            history.story.append(f"# {rule.__name__}")
            rule(history, Random(random.getrandbits(32)))
    except Exception as error:
        error.add_note("\n".join([f"TRAINSHED_SEED={seed} repeats this history:", *history.story]))
        raise
    return history


def create(history, random):
    plan = Plan([random.choice(ROOTS)], provider=random.choice([None, "prod"]))
    user = history.add_user(plan, engine=random.choice(ENGINES))
    if random.random() < 0.5:  # a pool that needs no network, and so may own nothing at all
        plan.design["pool"] |= {"subnet_id": None, "first_ip": None, "public_ipv4": True}
    shuffled = deepcopy(plan)
    shuffled.shuffle(random)
    if not history.up(user, shuffled, random, calm=random.random() < 0.7):
        history.up(user, plan, random, calm=True)


def leave(history, _):
    for user in history.users:
        user.leave()


def edit(history, random):
    user, plan, role = history.pick(random)
    for _ in range(random.randint(1, 3)):
        plan.edit(random, random.choice([role, *plan.roles]))
    history.up(user, plan, random)


def add_or_remove_a_resource(history, random):
    user, plan, _ = history.pick(random)
    plan.roots = random.choice([[*plan.roots[-1:], random.choice(ROOTS)], [random.choice(plan.roles)]])
    history.up(user, plan, random)


def set_an_option(history, random):
    user, plan, role = history.pick(random)
    if random.random() < 0.2:
        plan.clear_options()
    other = random.choice(plan.roles)
    values = {
        "retain_on_delete": True,
        "protect": True,
        "ignore_changes": random.choice([["*"], [random.choice(list(choices(role)))]]),
        "deleted_with": other,
        "replace_with": other,
        "depends_on": other,
        "replacement_trigger": random.choice("ab"),
        "replace_on_changes": ["*"],
        "delete_before_replace": True,
        "additional_secret_outputs": ["name"],
        "timeouts": {"update": 200, "delete": 200},
    }
    option = random.choice([*values, *["retain_on_delete", "ignore_changes", "protect"] * 3])
    plan.set_option(random, role, option, values[option])
    if random.random() < 0.6:
        plan.edit(random, role)
    history.up(user, plan, random)


def resize_a_pool(history, random):
    user, plan, role = history.pick(random, "pool")
    if random.random() < 0.3:
        plan.set_option(random, role, "protect", True)
    plan.edit(random, role, "size")
    history.up(user, plan, random)


def write_and_remove_a_protection(history, random):
    user, plan, role = history.pick(random, "server", "volume", "net")
    argument = random.choice(["delete_protection", "backups"]) if role == "server" else "delete_protection"
    for value in (True, None):
        plan = deepcopy(plan)
        plan.design[role][argument] = value
        history.up(user, plan, random)


def keep_and_declare_again(history, random):
    user, plan, role = history.pick(random)
    fits = "ignore_changes" not in repr(plan.options)  # otherwise the program may differ from its volume
    plan.set_option(random, role, "retain_on_delete", True)
    if history.up(user, plan, random, calm=True):
        history.destroy(user, random, calm=True)
        plan, destroyed = deepcopy(plan), not user.error
        if random.random() < 0.7:
            plan.clear_options()
        if shuffled := random.random() < 0.5:
            plan.shuffle(random)
        ordinary = (
            fits and destroyed and history.undisturbed and plan.roles == ["volume"] and not (shuffled or plan.extras)
        )
        user.up(plan)
        if ordinary and user.error:
            history.find("retained volume refused", str(user.error))
        history.undisturbed &= not user.error


def retain_through_a_parent(history, random):
    """Then an edit or `--replace` replaces the resource, or one that it depends on."""
    user, plan, role = history.pick(random)
    user.stack.inline = random.random() < 0.5
    if user.stack.engine is not OLD and random.random() < 0.5:
        user.stack.engine = random.choice(IN_BETWEEN)
    history.story.append(f"{user}.inline, {user}.engine = {user.stack.inline}, {user.stack.engine}")
    for it in dict.fromkeys([role, random.choice(plan.roles)]):
        plan.move(it, name=plan.names[it], parent="part", alias=True)
    plan.options["part"]["retain_on_delete"] = random.random() < 0.7
    history.up(user, plan, random, calm=True)
    plan, role = deepcopy(user.plan), random.choice([role, *plan.roles])
    if forced := random.random() < 0.3:
        history.up(user, plan, random, replace=[plan.names[role]])
    if not forced or random.random() < 0.5:
        plan = deepcopy(plan)
        plan.edit(random, role, next((it for it in ("image", "format", "ip_range") if it in choices(role)), None))
        history.up(user, plan, random)


def force_a_replacement(history, random):
    user, plan, role = history.pick(random)
    history.up(user, plan, random, replace=[plan.names[role]])


def move_a_resource(history, random):
    user, plan, role = history.pick(random)
    alias = random.random() < 0.7
    plan.move(role, name=random.choice([role, f"{role}2"]), parent=random.choice([None, "part"]), alias=alias)
    history.up(user, plan, random, safe=alias and not user.plan.options["part"])


def move_the_provider(history, random, picked=None):
    user, plan, _ = picked or history.pick(random)
    name = random.choice([None, "prod", "prod", "production"])
    alias = bool(name and plan.provider) and random.random() < 0.4
    plan.move_provider(name=name, parent=random.choice([None, "outer"]), alias=alias)
    history.up(user, plan, random, safe=alias)


def leave_consent_standing(history, random):
    user, plan, role = history.pick(random, *random.choice([["volume"], ["volume", "server", "pool", "snapshot"]]))
    plan.design[role]["allow_data_loss"] = True
    history.up(user, plan, random, calm=True)
    plan = deepcopy(plan)
    if random.random() < 0.6:
        plan.set_option(random, role, "ignore_changes", random.choice([["*"], ["allow_data_loss"]]))
        history.up(user, plan, random, calm=True)
        plan = deepcopy(plan)
    match random.choice(["move", "drift", "edit"]):
        case "move":
            return move_the_provider(history, random, (user, plan, role))
        case "drift":
            only = "grow" if role == "volume" else random.choice(["rebuild", "larger disk"])
            history.change_in_console(user, role, random, only)
        case "edit":
            plan.edit(random, role, next(it for it in ("format", "server_type", "server_id") if it in choices(role)))
    return history.up(user, plan, random)


def rebuild_or_renew(history, random):
    user, plan, role = history.pick(random, "server", "pool")
    argument = random.choice(["image", "user_data", *["member_triggers"] * (role == "pool")])
    if argument != "member_triggers":
        plan.design[role][f"on_{argument}_change"] = "rebuild"
    plan.edit(random, role, argument)
    if not history.up(user, plan, random):
        history.up(user, plan, random, calm=True)


def route_through_the_server(history, random):
    """The route reads an output of the server, which the server's arguments fix."""
    user, plan, role = history.pick(random, "server")
    if "ignore_changes" in repr(plan.options):  # the server might never join the network
        plan.clear_options()
    plan.design[role]["networks"] = plan.design[role]["networks"] or choices(role)["networks"][1]
    plan.extras["hop"] = ROUTE.but(destination="10.8.0.0/24", gateway=Ref(role, "private_ips", 0))
    history.up(user, plan, random, calm=True)
    plan = deepcopy(plan)
    plan.edit(random, role, random.choice(["labels", "name", "server_type", "backups"]))
    history.up(user, plan, random, calm=True)
    plan = deepcopy(user.plan)
    plan.extras.pop("hop", None)
    history.up(user, plan, random, calm=True)


def boot_from_a_snapshot(history, random):
    user, plan, role = history.pick(random, "snapshot")
    plan.extras["clone"] = SERVER.but(image=Ref(role))
    history.up(user, plan, random)
    plan = deepcopy(user.plan)
    plan.edit(random, *random.choice([("server", "image"), (role, "server_id"), (role, "allow_data_loss")]))
    history.up(user, plan, random)


def destroy(history, random):
    history.destroy(random.choice(history.users), random)


EDITS = [
    *[edit] * 3,
    add_or_remove_a_resource,
    set_an_option,
    resize_a_pool,
    write_and_remove_a_protection,
    keep_and_declare_again,
    retain_through_a_parent,
    force_a_replacement,
    move_a_resource,
    move_the_provider,
    *[leave_consent_standing] * 2,
    rebuild_or_renew,
    route_through_the_server,
    boot_from_a_snapshot,
    destroy,
]
