"""A parent's `retain_on_delete`, which newer engines pass on to its children without telling the SDK."""

import json

import pulumi
import pytest

import trainshed_hetzner as hetzner
from tests.support.engine import Project
from trainshed_hetzner.identity import IDENTITY_KEY, STATE_KEY

from .engine import IN_BETWEEN
from .programs import ADDRESS, SERVER, VOLUME
from .stack import CURRENT, OLD, REFUSALS, Declared, Ref, refused

pytestmark = pytest.mark.slow

RETAIN = pulumi.ResourceOptions(retain_on_delete=True)
MOVED = "10.0.2.0/24"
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


def assert_replaced(cloud, stack, edited, **flags):
    assert stack.up(edited, **flags)["server"] == "replace"
    assert [it["ip_range"] for it in cloud.only("networks")["subnets"]] == [MOVED]


@pytest.mark.parametrize("engine", [CURRENT, *IN_BETWEEN], ids=str)
@pytest.mark.parametrize("way", PARENTS)
def test_a_replacement_that_a_parent_would_stop_is_refused_before_its_dependants_go(cloud, way, engine):
    stack = cloud.stack(engine=engine)
    stack.up(program(PARENTS[way]))
    reason = "retain_on_delete keeps it" if engine is CURRENT else "retain_on_delete"
    assert_refused_untouched(cloud, stack, reason, program(PARENTS[way], MOVED))


def without_the_option(args):
    return pulumi.ResourceTransformResult(args.props, args.opts.merge(pulumi.ResourceOptions(retain_on_delete=False)))


@pytest.mark.parametrize(
    ("engine", "inline", "parent", "options"),
    [
        (OLD, True, PARENTS["option"], {}),
        (CURRENT, True, component, {}),
        (CURRENT, True, lambda: component(transforms=[lambda _: None]), {}),
        (CURRENT, True, PARENTS["option"], {"retain_on_delete": False}),
        (CURRENT, True, PARENTS["option"], {"transforms": [without_the_option]}),
        (IN_BETWEEN[1], False, component, {}),
        (IN_BETWEEN[1], True, component, {"retain_on_delete": False}),
        (IN_BETWEEN[1], False, lambda: component("inner", parent=PARENTS["option"](), retain_on_delete=False), {}),
    ],
)
def test_what_inherits_nothing_is_replaced(cloud, engine, inline, parent, options):
    stack = cloud.stack(engine=engine)
    stack.inline = inline
    stack.up(program(parent, **options))
    assert_replaced(cloud, stack, program(parent, MOVED, **options))


@pytest.mark.parametrize("forced", [[], ["subnet"]])
def test_a_parent_that_was_not_seen_stops_a_replacement_until_a_newer_cli_shows_it(cloud, forced):
    stack = cloud.stack(engine=IN_BETWEEN[1])
    stack.inline = True
    stack.up(program(component))
    assert_refused_untouched(cloud, stack, UNKNOWN, program(component, MOVED), replace=forced)
    stack.engine = CURRENT
    assert_refused_untouched(cloud, stack, UNKNOWN, program(component, MOVED), replace=forced)
    stack.up(program(component))
    assert_replaced(cloud, stack, program(component, MOVED), replace=forced)


def test_an_earlier_releases_state_does_not_say_what_was_inherited(cloud):
    stack = cloud.stack(engine=CURRENT)
    stack.up(program(PARENTS["option"]))
    for values in (stack["subnet"].inputs, stack["subnet"].outputs):
        del values[STATE_KEY], values[IDENTITY_KEY]["parent_retains"]
        values[IDENTITY_KEY]["retained"] = False
    labels = {key: it for key, it in cloud.only("networks")["labels"].items() if not key.endswith(".state")}
    cloud.console("PUT", f"/networks/{stack['net'].id}", labels=labels)
    assert_refused_untouched(cloud, stack, UNKNOWN, program(PARENTS["option"], MOVED))


def test_a_second_state_does_not_use_a_volume_that_nobody_can_have_retained(cloud):
    nested = {"part": Declared("Component"), "volume": VOLUME.but({"parent": "part"})}
    cloud.stack(engine=CURRENT).up(nested)
    (second := cloud.stack(engine=IN_BETWEEN[1])).inline = True
    refused(second, "belongs to another state", nested)


@pytest.mark.parametrize(("engine", "kind"), [(CURRENT, "server"), (IN_BETWEEN[1], "volume")])
def test_what_a_parent_retained_is_used_again_after_destroy(cloud, engine, kind):
    stack, declared = cloud.stack(engine=engine), SERVER if kind == "server" else VOLUME
    stack.up(kept := {"part": Declared("Component", {"retained": True}), kind: declared.but({"parent": "part"})})
    before = stack[kind].id
    stack.destroy()
    stack.up(kept)
    assert stack[kind].id == before


@pytest.mark.parametrize("engine", [CURRENT, IN_BETWEEN[1]], ids=str)
def test_an_address_that_its_parent_retains_outlives_its_server(cloud, engine):
    stack, address = cloud.stack(engine=engine), ADDRESS.but({"parent": "part"}, auto_delete=True)
    server = SERVER.but(primary_ipv4_id=Ref("address"))
    stack.up({"part": Declared("Component", {"retained": True}), "address": address, "server": server})
    stack.destroy()
    assert cloud.only("primary_ips")["type"] == "ipv4"


# A transform stands in for the inheritance, which CLI 3.125 lacks.
INHERITING = """
import pulumi
import trainshed_hetzner as hetzner
from pulumi.runtime.proto import resource_pb2
from trainshed_hetzner.transforms import register_last

def inherit(request):
    request.options.retain_on_delete = request.name == "kept"
    return resource_pb2.TransformResponse(options=request.options)

register_last(inherit)
pulumi.runtime.settings.SETTINGS.monitor_features.add(resource_pb2.RESOURCE_MONITOR_FEATURE_SENDS_OPTIONS_TO_HOOKS)
below = pulumi.ResourceOptions(parent=pulumi.ComponentResource("test:index:Part", "part"))
net = hetzner.Network("net", below, ip_range="10.0.0.0/16")
own = below.merge(pulumi.ResourceOptions(transforms=[lambda _: None]))
hushed = pulumi.Output.secret("10.0.1.0/24")
hetzner.NetworkSubnet("kept", own, network_id=net.id, ip_range=hushed, network_zone="eu-central")
"""


def test_the_real_engine_keeps_dependencies_and_secrets_through_the_transform(sandbox, tmp_path):
    project = Project.of_program(sandbox, INHERITING, tmp_path / "project")
    project.up("--skip-preview")
    resources = json.loads(project.run("stack", "export"))["deployment"]["resources"]
    net, kept = (next(it for it in resources if it["urn"].endswith(name)) for name in ("::net", "::kept"))
    assert [it["inputs"][IDENTITY_KEY]["retained"] for it in (net, kept)] == [False, True]
    assert kept["propertyDependencies"]["network_id"] == [net["urn"]]
    assert "ciphertext" in kept["inputs"]["ip_range"]


CROWDED = """
import signal
import pulumi
import trainshed_hetzner as hetzner

signal.alarm(180)  # a deadlock must fail the test, not hang it

class Balancers(pulumi.dynamic.ResourceProvider):
    def create(self, props):
        return pulumi.dynamic.CreateResult("1", {})

class LoadBalancer(pulumi.dynamic.Resource, module="hetzner", name="LoadBalancer"):
    pass

pulumi.runtime.register_resource_transform(lambda _: None)
parts = [pulumi.ComponentResource("test:index:Part", f"part{n}") for n in range(20)]
net = hetzner.Network("net", pulumi.ResourceOptions(parent=parts[0]), ip_range="10.0.0.0/16")
LoadBalancer(Balancers(), "own", {"network": net.id})
"""


def test_the_transform_holds_up_neither_the_programs_own_nor_a_type_that_is_named_like_ours(sandbox, tmp_path):
    assert "LoadBalancer own" in Project.of_program(sandbox, CROWDED, tmp_path / "project").run("preview")
