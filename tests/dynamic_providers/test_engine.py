"""What only the real engine can show. Each command costs seconds, so each test covers much."""

import json
import re

import pytest

from tests.support.engine import Project
from trainshed.emulator import Emulator

EXAMPLE = """
import trainshed_hetzner as hetzner

net = hetzner.Network("net", ip_range="10.0.0.0/16")
subnet = hetzner.NetworkSubnet("nodes", network_id=net.id, ip_range="10.0.1.0/24", network_zone="eu-central")
ssh = hetzner.Firewall(
    "ssh", rules=[{"direction": "in", "protocol": "tcp", "port": "22", "source_ips": ["203.0.113.7/32"]}]
)
hetzner.Server(  # public unless public_ipv4=False and public_ipv6=False, as in Hetzner's API
    "gateway", server_type="cpx22", image="ubuntu-24.04", location="fsn1", firewall_ids=[ssh.id],
    networks=[{"subnet_id": subnet.id, "ip": "10.0.1.2"}], labels={"role": "gateway"},
)
hetzner.ServerPool(  # private unless asked otherwise
    "workers", size=8, server_type="cpx22", fallback_server_types=["ccx13"], image="ubuntu-24.04",
    location="fsn1", fallback_locations=["nbg1"], subnet_id=subnet.id, first_ip="10.0.1.10",
)
"""

COMPONENT = """
import pulumi
import trainshed_hetzner as hetzner

class Machine(hetzner.Server):
    pass

if {newer}:  # then each resource that has a parent goes through our transform
    from pulumi.runtime.proto.resource_pb2 import RESOURCE_MONITOR_FEATURE_SENDS_OPTIONS_TO_HOOKS as FEATURE
    pulumi.runtime.settings.SETTINGS.monitor_features.add(FEATURE)

provider = hetzner.Provider("mine", token="explicit-token", timeout="10m", scope="laptop")
group = pulumi.ComponentResource("my:index:Group", "group", opts=pulumi.ResourceOptions(providers=[provider]))
inside = pulumi.ResourceOptions(parent=group)
theirs = hetzner.Network.get("theirs", {network_id}, inside)
volume = hetzner.Volume({volume}, size="10", opts=pulumi.ResourceOptions(parent=group, aliases={aliases}))
machine = Machine(
    "machine", server_type="cpx22", image="ubuntu-24.04", user_data=pulumi.Output.secret("{user_data}"),
    on_user_data_change="keep", labels={{"camelCase": "kept", "snake_case": "kept"}},
    opts=pulumi.ResourceOptions(parent=group, custom_timeouts=pulumi.CustomTimeouts(create="5m")),
)
hetzner.VolumeAttachment("data", server_id=machine.id, volume_id=volume.id, opts=inside)
hetzner.NetworkRoute("out", network_id=theirs.id, destination="0.0.0.0/0", gateway="10.7.1.2", opts=inside)
pulumi.export("range", theirs.ip_range)
pulumi.export("size", volume.size.apply(repr))
pulumi.export("password", machine.root_password)
pulumi.export("labels", machine.labels)
"""


def assert_one_message(output, message):
    diagnostics = output.partition("Diagnostics:")[2]
    errors = [line for line in diagnostics.splitlines() if "error:" in line and not line.endswith(" failed")]
    assert len(errors) == 1, output
    assert re.search(message, errors[0]), output
    assert "Traceback" not in output
    assert 'File "' not in output


def test_the_example_comes_up_is_repaired_and_goes_down(sandbox, tmp_path):
    project, emulator = Project.of_program(sandbox, EXAMPLE, tmp_path / "project"), sandbox.emulator
    project.up()
    servers = emulator.inventory()["servers"]
    assert sorted(it["private_net"][0]["ip"] for it in servers) == [f"10.0.1.{n}" for n in (*range(10, 18), 2)]
    requests_before = emulator.request_count
    project.run("refresh", "--yes", "--skip-preview", "--expect-no-changes")
    assert emulator.request_count - requests_before <= 6  # at most one for each resource, and the prices
    project.run("preview", "--expect-no-changes")

    state = project.run("stack", "export", "--show-secrets")
    assert sandbox.env["HCLOUD_TOKEN"] not in state
    assert emulator.endpoint not in state
    resources = [it for it in json.loads(state)["deployment"]["resources"] if "dynamic" in it["type"]]
    assert {it["type"] for it in resources} == {
        f"pulumi-python:dynamic/hetzner:{kind}"
        for kind in ("Network", "NetworkSubnet", "Firewall", "Server", "ServerPool")
    }
    assert all("::trainshed-hetzner::" in it["provider"] for it in resources)

    by_role = {it["labels"].get("trainshed/rank", "gateway"): it["id"] for it in servers}
    for role in ("gateway", "3"):
        emulator.call("DELETE", f"/servers/{by_role[role]}")
    assert re.search(r"1 updated\s+- 1 deleted", project.run("refresh", "--yes", "--skip-preview"))
    project.up()
    assert len(emulator.inventory()["servers"]) == 9

    project.destroy()
    assert emulator.is_empty()


@pytest.mark.parametrize(
    ("token", "edit", "message"),
    [
        (None, ("", ""), "No Hetzner API token is set"),
        ("wrong-token", ("", ""), "rejected the API token from HCLOUD_TOKEN"),
        ("right", ('"cpx22"', '"cpx222"'), "no server type 'cpx222'. Did you mean cpx22"),
        ("right", ("10.0.0.0/16", "10.0.0/16"), "ip_range '10.0.0/16' is not valid"),
    ],
)
def test_a_mistake_stops_the_preview_with_one_message(sandbox, tmp_path, token, edit, message):
    project = Project.of_program(sandbox, EXAMPLE.replace(*edit), tmp_path / "project")
    with Emulator(tokens=["right"]) as emulator:
        sandbox.env.update(HCLOUD_ENDPOINT=emulator.endpoint, TRAINSHED_SANDBOX_ENDPOINT=emulator.endpoint)
        del sandbox.env["HCLOUD_TOKEN"]
        sandbox.env.update({"HCLOUD_TOKEN": token} if token else {})
        output = project.fail("preview")
    assert_one_message(output, message)
    assert "wrong-token" not in output


def test_a_provider_a_component_secrets_aliases_and_replacement(sandbox, tmp_path):
    emulator = sandbox.emulator
    network_id = emulator.call("POST", "/networks", {"name": "theirs", "ip_range": "10.7.0.0/16"})["network"]["id"]
    program = COMPONENT.format(network_id=network_id, volume='"old"', aliases=[], user_data="hush-one", newer=False)
    project = Project.of_program(sandbox, program, tmp_path / "project")
    del sandbox.env["HCLOUD_TOKEN"]

    emulator.faults.set_quota("servers", 0)
    failure = project.fail("up", "--yes", "--skip-preview")
    assert_one_message(failure, "error: trainshed: Cannot create Server 'machine'.*higher limit")
    emulator.faults.clear()
    printed = project.up("--diff")
    outputs, state = project.outputs(), project.run("stack", "export")
    assert (outputs["range"], outputs["size"]) == ("10.7.0.0/16", "10")
    assert outputs["labels"] == {"camelCase": "kept", "snake_case": "kept"}
    for secret in ("explicit-token", "hush-one", outputs["password"]):
        assert secret not in printed + state
    assert "$pulumi-python:dynamic/hetzner:Server::machine" in state
    assert "trainshed-hetzner" not in state

    program = COMPONENT.format(network_id=network_id, volume='"old"', aliases=[], user_data="hush-one", newer=True)
    (project.folder / "__main__.py").write_text(program)
    project.run("preview", "--expect-no-changes")

    before = emulator.inventory()
    emulator.call("PUT", f"/servers/{before['servers'][0]['id']}", {"name": "drifted"})
    project.run("refresh", "--yes", "--skip-preview")
    assert "hush-one" not in project.run("stack", "export")
    renamed = COMPONENT.format(
        network_id=network_id, volume='"new"', aliases='[pulumi.Alias(name="old")]', user_data="hush-two", newer=True
    )
    (project.folder / "__main__.py").write_text(renamed)
    assert "running servers keep their old user_data" in project.up()
    relabelled = emulator.inventory()
    assert relabelled["volumes"][0]["labels"].pop("trainshed/moved-to")
    assert relabelled == before

    project.up("--replace", "**Server::machine")
    after = emulator.inventory()
    assert [it["id"] for it in after["volumes"]] == [it["id"] for it in before["volumes"]]
    assert after["volumes"][0]["server"] == after["servers"][0]["id"] != before["servers"][0]["id"]

    project.destroy()
    assert sandbox.contents() == ["networks theirs"]
