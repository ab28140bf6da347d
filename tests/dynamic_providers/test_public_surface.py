"""What programs and stored state rely on."""

import base64
import gc
import pickletools
import subprocess
import sys
import weakref

import pulumi
import pytest
from pulumi.dynamic.dynamic import serialize_provider

import trainshed_hetzner as hetzner
from tests.docs.pages import blocks
from trainshed_hetzner import migrations
from trainshed_hetzner.core.handler import HANDLERS
from trainshed_hetzner.errors import HetznerError
from trainshed_hetzner.identity import Identity
from trainshed_hetzner.resources.firewall import Rule, Target
from trainshed_hetzner.resources.servers.server import ServerNetwork
from trainshed_hetzner.v1 import DynamicProvider

from .programs import KEY, NET, SERVER, server
from .stack import Ref

TYPED_PROGRAM = """
import pulumi
import trainshed_hetzner as hetzner

net = hetzner.Network("net", pulumi.ResourceOptions(protect=True), ip_range="10.0.0.0/16", labels={"a": "b"})
subnet = hetzner.NetworkSubnet("nodes", network_id=net.id, ip_range="10.0.1.0/24", network_zone="eu-central")
ssh = hetzner.Firewall("ssh", rules=[{"direction": "in", "protocol": "tcp", "port": 22, "source_ips": ["::/0"]}])
server = hetzner.Server(
    "server", server_type="cpx22", image="debian-12", firewall_ids=[ssh.id], networks=[{"subnet_id": subnet.id}]
)
pool = hetzner.ServerPool("pool", size=2, server_type="cpx22", image="debian-12", subnet_id=subnet.id)
address: pulumi.Output[str | None] = server.ipv4_address
rank: pulumi.Output[int] = pool.members.apply(lambda members: members[0]["rank"])
size: pulumi.Output[int] = hetzner.Volume.get("volume", "1").size

hetzner.Network("net")  # type: ignore[call-arg]
hetzner.Network("net", ip_range="10.0.0.0/16", iprange="")  # type: ignore[call-arg]
hetzner.Volume("volume", size=[10])  # type: ignore[arg-type]
hetzner.Volume("near", size=10, location=server.location)
hetzner.Volume("nearer", size=10, location=hetzner.get_server(name="head").location)
hetzner.Volume("volume", size=10, location="fsn2")  # type: ignore[arg-type]
hetzner.ServerPool("p", size=1, server_type="a", image="b", fallback_locations=["nbg"])  # type: ignore[list-item]
hetzner.NetworkSubnet("s", network_id=net.id, ip_range="", network_zone="eu")  # type: ignore[arg-type]
hetzner.Server("server", server_type="a", image="b", on_user_data_change="ignore")  # type: ignore[arg-type]
rule: hetzner.FirewallRuleArgs = {"direction": "in", "protocol": "http"}  # type: ignore[typeddict-item]
pool.seats  # type: ignore[attr-defined]
pool.identity  # type: ignore[attr-defined]
wrong: pulumi.Output[int] = subnet.gateway  # type: ignore[assignment]
"""


@pytest.mark.engine
def test_a_users_type_checker_sees_arguments_and_outputs(tmp_path):
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]  # strict also reports an unused `ignore`
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("given", "checked"),
    [
        (hetzner.FirewallRuleArgs, Rule),
        (hetzner.FirewallApplyToArgs, Target),
        (hetzner.ServerNetworkArgs, ServerNetwork),
    ],
)
def test_nested_arguments_have_the_keys_that_check_takes(given, checked):
    assert (given.__required_keys__, given.__optional_keys__) == (checked.__required_keys__, checked.__optional_keys__)


@pytest.mark.parametrize("kind", HANDLERS)
def test_a_resource_shows_only_its_arguments_and_outputs(kind):
    fields, own = HANDLERS[kind].fields, set(dir(getattr(hetzner, kind))) - set(dir(pulumi.dynamic.Resource))
    assert {name for name in own if name[0] != "_"} == {"get", *fields.declared_arguments, *fields.declared_outputs}


def test_under_mocks_the_outputs_have_the_defaults_and_no_token_is_needed():
    (test,) = [it for it in blocks("docs/providers.md", "python") if "set_mocks" in it]
    more = """
@pulumi.runtime.test
def test_more():
    server = hetzner.Server("Head", server_type="cpx22", image="debian-12", public_ipv6=False)
    assert not [name for name in vars(server) if name.startswith("trainshed")]
    def check(values):
        assert values == ["head", True, False, {}, None], values
    name = server.name.apply(lambda it: it[:-8])
    return pulumi.Output.all(name, server.public_ipv4, server.public_ipv6, server.labels, server.user_data).apply(check)

test_workers_are_private()
test_more()
"""
    done = subprocess.run([sys.executable, "-c", test + more], env={}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_pickle_holds_a_module_and_a_class_and_nothing_else():
    pickled = base64.b64decode(serialize_provider(DynamicProvider()))
    texts = [argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str)]
    assert texts == ["trainshed_hetzner.v1", "DynamicProvider"]
    assert not DynamicProvider.serialize_as_secret_always


def test_owners_and_default_names_never_change():
    stamp = Identity.derive("project", "dev", "", "pulumi-python:dynamic/hetzner:Volume", "My_Data")
    assert (stamp.owner, stamp.stack, stamp.default_name) == (
        "07c43102c6d16cdbed093019",
        "project-dev-b91b0951b0",
        "my-data-07c4310",
    )
    assert (
        Identity.derive("project", "dev", "laptop", "pulumi-python:dynamic/hetzner:Volume", "My_Data").owner
        != stamp.owner
    )


def test_state_from_before_an_argument_existed_shows_no_change(stack):
    stack.up(server())
    for properties in (stack["server"].inputs, stack["server"].outputs):
        del properties["keep_disk"], properties["trainshed"]["timeouts"]
    assert stack.changes(server()) == {}


def test_state_from_a_later_release_is_refused(stack):
    stack.up({"net": NET})
    stack["net"].outputs["trainshed"]["version"] = 2.0
    with pytest.raises(HetznerError, match=r"format 2.*Upgrade trainshed"):
        stack.destroy()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"import_": "7"}, "Pass adopt_id instead"), ({"delete_before_replace": False}, "always deleted before")],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(pulumi.RunError, match=message):
        hetzner.Network("net", pulumi.ResourceOptions(**options), ip_range="10.0.0.0/16")


def test_a_misspelt_argument_is_named():
    with pytest.raises(pulumi.RunError, match=r"Network 'net' has no argument 'iprange'\. Did you mean ip_range"):
        hetzner.Network("net", iprange="10.0.0.0/16")


def test_the_boot_label_never_changes(cloud, stack):
    """Another value for the same arguments would make an upgrade replace servers."""
    arguments = {"ssh_keys": [Ref("key")], "user_data": "#cloud-config\n", "replace_trigger": "one"}
    stack.up({"key": KEY} | server(**arguments) | {"bare": SERVER.but(name="bare")})
    labels = {name: it["labels"]["trainshed/boot"] for name, it in cloud.servers().items()}
    assert labels == {"s": "8deb097e-52c32db3-fb41e218-5118f587", "bare": "06bf5732-06bf5732-06bf5732-dcf83082"}


def test_a_migration_step_converts_inputs_and_outputs(stack, monkeypatch):
    stack.up({"net": NET})
    for properties in (stack["net"].inputs, stack["net"].outputs):
        properties["range"] = properties.pop("ip_range")
        properties["trainshed"]["version"] = 0.0
    monkeypatch.setitem(migrations.STEPS, 0, lambda old: {"ip_range": old.pop("range"), **old})
    assert stack.changes({"net": NET}) == {}
    stack.refresh()
    assert (stack["net"]["ip_range"], stack["net"]["trainshed"]["version"]) == ("10.0.0.0/16", 1)


def test_a_new_way_of_applying_transformations_is_noticed(monkeypatch):
    monkeypatch.setattr(hetzner.resource.Resource, "__setattr__", object.__setattr__)
    monkeypatch.setattr(pulumi.resource, "register_resource", lambda *_: None)
    monkeypatch.setattr(hetzner.resource, "provider_for", lambda *_: None)
    with pytest.raises(pulumi.RunError, match="applies transformations in a new way"):
        hetzner.Network("net", ip_range="10.0.0.0/16")


def test_a_finished_run_of_an_inline_program_is_freed(stack):
    roots = []

    def program():
        hetzner.PlacementGroup("group")
        roots.append(weakref.ref(pulumi.runtime.get_root_resource()))

    for _ in range(3):
        stack.up(program)
    gc.collect()
    assert roots[0]() is None
