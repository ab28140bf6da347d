"""A parent's `retain_on_delete`, which newer engines pass on to its children without telling the SDK."""


import pulumi
import pytest

import trainshed_hetzner as hetzner
from trainshed_hetzner.identity import IDENTITY_KEY, STATE_KEY

from .engine import IN_BETWEEN
from .programs import SERVER, VOLUME
from .stack import CURRENT, OLD, REFUSALS, Declared, refused

pytestmark = pytest.mark.slow

RETAIN = pulumi.ResourceOptions(retain_on_delete=True)
UNKNOWN = "may inherit retain_on_delete"


def component(name="part", **options):
    return pulumi.ComponentResource("test:index:Part", name, None, pulumi.ResourceOptions(**options))


def retaining(result):
    return lambda args: result(args.props, args.opts.merge(RETAIN)) if args.type_ == "test:index:Part" else None


def by_a_stack_transformation():
    pulumi.runtime.register_stack_transformation(retaining(pulumi.ResourceTransformationResult))
    return component()


def by_a_stack_transform():
    pulumi.runtime.register_resource_transform(retaining(pulumi.ResourceTransformResult))
    return component()


def registered(parent):
    """As after a look-up of another provider, which lets the SDK send what was declared before it."""
    pulumi.runtime.sync_await._sync_await(parent.urn.future())
    return parent


PARENTS = {
    "option": lambda: component(retain_on_delete=True),
    "grandparent": lambda: component("inner", parent=component(retain_on_delete=True)),
    "transformation": lambda: component(transformations=[retaining(pulumi.ResourceTransformationResult)]),
    "transform": lambda: component(transforms=[retaining(pulumi.ResourceTransformResult)]),
    "stack transformation": by_a_stack_transformation,
    "stack transform": by_a_stack_transform,
    "resource of ours": lambda: hetzner.PlacementGroup("group", RETAIN),
}


def program(parent, ip_range="10.0.1.0/24", **options):
    """A subnet below the parent, and a server in it that Pulumi deletes first if it replaces the subnet."""

    def declare():
        below = pulumi.ResourceOptions(parent=parent(), **options)
        net = hetzner.Network("net", ip_range="10.0.0.0/16")
        subnet = hetzner.NetworkSubnet("subnet", below, network_id=net.id, ip_range=ip_range, network_zone="eu-central")
        hetzner.Server("server", **SERVER.arguments, networks=[{"subnet_id": subnet.id}])

    return declare


def assert_refused_untouched(cloud, stack, match, edited, **flags):
    before = cloud.emulator.inventory()
    refused(stack, match, edited, **flags)
    with pytest.raises(REFUSALS, match=match):
        stack.up(edited, **flags)
    assert cloud.emulator.inventory() == before


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("way", PARENTS)
def test_a_replacement_that_a_parent_would_stop_is_refused_before_its_dependants_go(cloud, way, inline):
    stack = cloud.stack(engine=CURRENT)
    stack.inline = inline
    stack.up(program(PARENTS[way]))
    assert_refused_untouched(cloud, stack, "retain_on_delete", program(PARENTS[way], "10.0.2.0/24"))


@pytest.mark.parametrize(
    ("engine", "inline", "parent", "options"),
    [
        (OLD, True, lambda: registered(component(retain_on_delete=True)), {}),
        (CURRENT, True, component, {}),
        (CURRENT, False, lambda: registered(component()), {}),
        (CURRENT, False, lambda: component(transforms=[lambda _: None]), {}),
        (CURRENT, False, PARENTS["option"], {"retain_on_delete": False}),
        (CURRENT, False, lambda: component("inner", parent=PARENTS["option"](), retain_on_delete=False), {}),
    ],
)
def test_what_inherits_nothing_is_replaced(cloud, engine, inline, parent, options):
    stack = cloud.stack(engine=engine)
    stack.inline = inline
    stack.up(program(parent, **options))
    assert stack.up(program(parent, "10.0.2.0/24", **options))["subnet"] == "replace"
    assert [it["ip_range"] for it in cloud.only("networks")["subnets"]] == ["10.0.2.0/24"]


@pytest.mark.parametrize("forced", [[], ["subnet"]])
def test_a_parent_that_was_not_seen_stops_a_replacement_until_it_is(cloud, forced):
    stack = cloud.stack(engine=CURRENT)
    stack.inline = True

    def parent():
        return registered(component())

    stack.up(program(parent))
    assert_refused_untouched(cloud, stack, UNKNOWN, program(parent, "10.0.2.0/24"), replace=forced)
    both_at_once = program(parent, "10.0.2.0/24", retain_on_delete=False)
    assert_refused_untouched(cloud, stack, UNKNOWN, both_at_once, replace=forced)

    def seen():
        hetzner.Provider("first")
        return parent()

    stack.up(program(seen))
    assert stack.up(program(seen, "10.0.2.0/24"), replace=forced)["server"] == "replace"


def test_a_false_that_a_transform_drops_does_not_cost_what_an_unseen_parent_retains(cloud):
    stack = cloud.stack(engine=CURRENT)
    stack.inline = True
    options = {"retain_on_delete": False, "transforms": [lambda it: pulumi.ResourceTransformResult(it.props, it.opts)]}

    def parent():
        return registered(component(retain_on_delete=True))

    stack.up(program(parent, **options))
    assert_refused_untouched(cloud, stack, UNKNOWN, program(parent, "10.0.2.0/24", **options))


def test_a_second_state_does_not_use_a_volume_that_nobody_can_have_retained(cloud):
    nested = {"part": Declared("Component"), "volume": VOLUME.but({"parent": "part"})}
    cloud.stack(engine=CURRENT).up(nested)
    (second := cloud.stack(engine=CURRENT)).inline = True
    refused(second, "belongs to another state", nested)


@pytest.mark.parametrize("engine", IN_BETWEEN, ids=str)
def test_an_engine_that_may_or_may_not_pass_the_option_on_replaces_nothing(cloud, engine):
    stack = cloud.stack(engine=engine)
    stack.up(program(PARENTS["option"]))
    assert_refused_untouched(cloud, stack, UNKNOWN, program(PARENTS["option"], "10.0.2.0/24"))


def test_an_earlier_releases_state_does_not_say_what_was_inherited(cloud):
    stack = cloud.stack(engine=CURRENT)
    stack.up(program(PARENTS["option"]))
    for values in (stack["subnet"].inputs, stack["subnet"].outputs):
        del values[STATE_KEY], values[IDENTITY_KEY]["parent_retains"]
        values[IDENTITY_KEY]["retained"] = False
    labels = {key: it for key, it in cloud.only("networks")["labels"].items() if not key.endswith(".state")}
    cloud.console("PUT", f"/networks/{stack['net'].id}", labels=labels)
    assert_refused_untouched(cloud, stack, UNKNOWN, program(PARENTS["option"], "10.0.2.0/24"))


def test_a_server_that_its_parent_retained_is_used_again_after_destroy(cloud):
    stack = cloud.stack(engine=CURRENT)
    stack.up(kept := {"part": Declared("Component", {"retained": True}), "server": SERVER.but({"parent": "part"})})
    before = cloud.server_ids()
    stack.destroy()
    stack.up(kept)
    assert cloud.server_ids() == before
