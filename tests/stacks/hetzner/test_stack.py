"""The Hetzner stack through the real engine, the real SDK and the emulator."""

import re
import shutil
import subprocess

import pytest

from tests.stacks.common import sandbox_config
from tests.support.command import output_of, trainshed
from tests.support.engine import PACK, ROOT, Project
from tests.support.startup import other_hash_seed
from tests.support.tools import require
from trainshed.sandbox import open_sandbox

pytestmark = pytest.mark.engine

OTHER_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEpsi8cCLCOXjwiSU5XbaYKreJ3MeCeRVCkiORe9AAAA"
WITH_OUTPUTS = f"""
import pulumi
import trainshed_hetzner as hetzner
from trainshed_clusters.hetzner import HetznerCluster, HetznerSettings

office = hetzner.PrimaryIp("office", location="fsn1")
settings = HetznerSettings(
    nodes=1,
    existing_checkpoints=hetzner.Volume("data", size=10, location="fsn1").id,
    existing_ssh_keys=[hetzner.SshKey("team", public_key="{OTHER_KEY}").id],
    ssh_keys=[office.id.apply(lambda _: "{OTHER_KEY[:-4]}BBBB")],
    ssh_allowed_ranges=office.ip_address,
)
HetznerCluster("lab", settings)
pulumi.export("office", office.ip_address)
"""


@pytest.fixture
def stack(sandbox, tmp_path):
    return Project.of_stack(sandbox, "hetzner", tmp_path / "stack")


def servers(sandbox):
    """By private address."""
    return {server["private_net"][0]["ip"]: server for server in sandbox.emulator.inventory()["servers"]}


def server_ids(sandbox):
    return {address: server["id"] for address, server in servers(sandbox).items()}


def test_plain_pulumi_commands_each_in_a_sandbox_of_their_own(tmp_path):
    folder = shutil.copytree(ROOT / "stacks/hetzner", tmp_path / "stack", ignore=shutil.ignore_patterns(".*"))
    config = (folder / "Pulumi.sandbox.yaml").read_bytes()
    for command in (
        ["preview", "--policy-pack", PACK],
        ["up", "--yes", "--skip-preview"],
        ["refresh", "--yes", "--skip-preview", "--expect-no-changes"],
        ["preview", "--expect-no-changes", "--policy-pack", PACK],
        ["destroy", "--yes", "--skip-preview"],
    ):
        env = other_hash_seed() if "--expect-no-changes" in command else {}
        shown = output_of(trainshed("sandbox", "--", "pulumi", *command, cwd=folder, env=env))
        assert shown.count("[advisory]") == shown.count("  cost-estimate  ")
    with open_sandbox(folder / ".sandbox") as sandbox:
        assert len(sandbox.contents()) == len(sandbox.emulator.inventory()["volumes"]) == 1  # the checkpoints stay
    assert (folder / "Pulumi.sandbox.yaml").read_bytes() == config


def test_only_the_gateway_is_public_and_the_outputs_tell_the_truth(stack, sandbox):
    sandbox.emulator.call("POST", "/ssh_keys", {"name": "My Laptop", "public_key": OTHER_KEY})
    stack.configure(
        nodes=3, location="ASH", sshAllowedRanges="198.51.100.4, 203.0.113.0/24", existingSshKeys="My Laptop"
    )
    stack.up()
    outputs, cloud, machines = stack.outputs(), sandbox.emulator.inventory(), servers(sandbox)
    gateway = machines.pop("10.0.1.2")

    assert set(machines) == {outputs["coordinatorAddress"], *outputs["workerAddresses"]}
    assert len(outputs["workerAddresses"]) == 3
    assert not [m for m in machines.values() if m["public_net"]["ipv4"] or m["public_net"]["ipv6"]]
    jump, alias = f"root@{gateway['public_net']['ipv4']['ip']}", f"trainshed-{machines['10.0.1.3']['id']}"
    assert outputs["connectCommand"] == f"ssh -J {jump} -o HostKeyAlias={alias} root@10.0.1.3"
    assert cloud["networks"][0]["routes"] == [{"destination": "0.0.0.0/0", "gateway": "10.0.1.2"}]
    assert machines["10.0.1.3"]["volumes"] == [int(outputs["checkpointStorage"])]

    ((rule,),) = [firewall["rules"] for firewall in cloud["firewalls"]]
    assert (rule["port"], sorted(rule["source_ips"])) == ("22", ["198.51.100.4/32", "203.0.113.0/24"])
    assert sandbox.emulator.guests()[gateway["name"]].first_boot.firewalls == [cloud["firewalls"][0]["id"]]

    assert [OTHER_KEY in guest.ssh_keys for guest in sandbox.emulator.guests().values()] == [True] * 5

    prices = [price for server in cloud["servers"] for price in server["server_type"]["prices"]]
    servers_alone = sum(float(price["price_hourly"]["net"]) for price in prices if price["location"] == "ash")
    assert servers_alone < outputs["hourlyPrice"] < servers_alone + 0.01  # the rest is the volume and one address

    listed = subprocess.check_output(
        [require("hcloud"), "server", "list", "-o", "noheader"], env=sandbox.env, text=True
    )
    assert [server["name"] in listed for server in cloud["servers"]] == [True] * 5


def test_resizing_and_a_new_bootstrap_replace_no_machine(stack, sandbox):
    stack.up()
    before = server_ids(sandbox)
    program = stack.folder / "__main__.py"
    program.write_text(
        "import dataclasses\n"
        "from trainshed_clusters.node import bootstrap\n"
        "def newer(render):\n"
        "    return lambda **values: dataclasses.replace(old := render(**values), text=old.text + '# newer')\n"
        "for name in ('hetzner_gateway', 'hetzner_coordinator', 'hetzner_worker'):\n"
        "    setattr(bootstrap, name, newer(getattr(bootstrap, name)))\n" + program.read_text()
    )
    stack.configure(nodes=64, vswitchId=4321)
    stack.up()
    assert len(server_ids(sandbox)) == 66
    assert server_ids(sandbox).items() >= before.items()
    assert sandbox.emulator.guests()[servers(sandbox)["10.0.1.73"]["name"]].user_data.endswith("# newer")
    (network,) = sandbox.emulator.inventory()["networks"]
    assert network["expose_routes_to_vswitch"]
    assert [subnet["vswitch_id"] for subnet in network["subnets"] if subnet["type"] == "vswitch"] == [4321]

    stack.configure(nodes=0)
    stack.up()
    assert server_ids(sandbox) == {address: before[address] for address in ("10.0.1.2", "10.0.1.3")}


def test_destroy_keeps_the_volume_and_a_later_up_uses_it_again(stack, sandbox):
    stack.configure(deleteCheckpoints=False, nodes=1)
    stack.up()
    volume = stack.outputs()["checkpointStorage"]
    stack.destroy()
    assert [item.split()[0] for item in sandbox.contents()] == ["volumes"]

    stack.up()
    assert servers(sandbox)["10.0.1.3"]["volumes"] == [int(volume)]

    mine = sandbox.emulator.call("POST", "/volumes", {"name": "mine", "size": 10, "location": "fsn1"})["volume"]["id"]
    stack.configure(existingCheckpoints=mine, deleteCheckpoints=True)
    stack.up()
    coordinator = servers(sandbox)["10.0.1.3"]
    assert coordinator["volumes"] == [mine]
    assert f"HC_Volume_{mine}" in sandbox.emulator.guests()[coordinator["name"]].user_data
    stack.destroy()
    assert {kept["id"] for kept in sandbox.emulator.inventory()["volumes"]} == {int(volume), mine}


def test_a_refused_location_deletes_nothing_even_without_a_preview(stack, sandbox):
    stack.configure(nodes=1)
    stack.up()
    volume = stack.outputs()["checkpointStorage"]
    sandbox.emulator.faults.delay_reply("GET /volumes*", 0.5, times=None)  # so the refusal would lose any race
    for existing in ("", volume):
        stack.configure(location="ash", networkRange="10.9.0.0/16", existingCheckpoints=existing)
        before = sandbox.emulator.request_count
        assert "fsn1" in stack.fail("up", "--yes", "--skip-preview")
        assert [str(request) for request in sandbox.emulator.requests[before:] if request.method != "GET"] == []


def test_the_advice_for_a_closed_location_works_and_destroy_unmounts_first(stack, sandbox):
    sandbox.emulator.faults.sell_out(location="fsn1")
    stack.configure(nodes=1, deleteCheckpoints=False)
    said = " ".join(stack.fail("up", "--yes", "--skip-preview").split())
    assert re.search(r"Try \w+ in nbg1.*Name a type in \w+Type, or set location", said)
    assert len(sandbox.emulator.inventory()["volumes"]) == 1

    stack.configure(location="nbg1")
    stack.run("up", "--yes")
    (volume,) = sandbox.emulator.inventory()["volumes"]
    assert (volume["location"]["name"], len(servers(sandbox))) == ("nbg1", 3)

    def since(count):
        return [request.path for request in sandbox.emulator.requests[count:] if request.method != "GET"]

    before = sandbox.emulator.request_count
    stack.configure(checkpointGigabytes=80)
    stack.up()
    assert since(before) == [f"/volumes/{volume['id']}/actions/resize"]

    before = sandbox.emulator.request_count
    stack.destroy()
    actions = [path for path in since(before) if path.endswith(("shutdown", "detach", "poweron", "poweroff"))]
    assert actions == [f"/servers/{volume['server']}/actions/shutdown", f"/volumes/{volume['id']}/actions/detach"]


def test_the_providers_refusals_name_the_stacks_keys(stack, sandbox):
    stack.configure(nodes=1)
    stack.up()
    sandbox.emulator.call("POST", "/ssh_keys", {"name": "theirs", "public_key": OTHER_KEY})
    usual = {"checkpointGigabytes": "", "existingSshKeys": "", "sshKeys": sandbox_config("hetzner")["sshKeys"]}
    for change, advice in [
        ({"checkpointGigabytes": 20}, "Changing checkpointGigabytes from 50 to 20 .* make a second stack"),
        ({"existingSshKeys": "theirs"}, "sshKeys has changed.* Set onSshKeysChange to"),
        ({"sshKeys": OTHER_KEY}, "has this key as 'theirs'.* add that name to existingSshKeys"),
    ]:
        stack.configure(**usual | change)
        diagnostics = " ".join(stack.fail("preview").partition("Diagnostics:")[2].split())
        assert re.search(advice, diagnostics)
        assert re.findall(r"\b[a-z]+_[a-z_]+\b", diagnostics) == []


def test_settings_take_outputs_of_resources_in_the_same_program(sandbox, tmp_path):
    project = Project.of_program(sandbox, WITH_OUTPUTS, tmp_path / "lab")
    project.run("up", "--yes")
    cloud = sandbox.emulator.inventory()
    ((volume,), (firewall,)) = cloud["volumes"], cloud["firewalls"]
    assert servers(sandbox)["10.0.1.3"]["volumes"] == [volume["id"]]
    assert firewall["rules"][0]["source_ips"] == [project.outputs()["office"] + "/32"]
    assert [len(guest.ssh_keys) for guest in sandbox.emulator.guests().values()] == [2] * 3
    project.run("preview", "--expect-no-changes")
    project.destroy()
    assert sandbox.contents() == []


def test_naming_the_stacks_own_volume_as_existing_keeps_it(stack, sandbox):
    stack.configure(nodes=0)
    stack.up()
    before = server_ids(sandbox)
    stack.configure(existingCheckpoints=stack.outputs()["checkpointStorage"])
    stack.up()
    assert server_ids(sandbox) == before
    stack.destroy()
    assert [item.split()[0] for item in sandbox.contents()] == ["volumes"]


def test_only_destroy_deletes_the_stacks_own_volume(stack, sandbox):
    stack.configure(nodes=0, deleteCheckpoints=True)
    stack.up()
    own = int(stack.outputs()["checkpointStorage"])
    mine = sandbox.emulator.call("POST", "/volumes", {"name": "mine", "size": 10, "location": "fsn1"})["volume"]["id"]
    stack.configure(existingCheckpoints=mine)
    assert f"{own} stays, with its data" in stack.up()
    assert {it["id"] for it in sandbox.emulator.inventory()["volumes"]} == {own, mine}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"machineType": "cpx33"}, "machineType: there is no server type 'cpx33'"),
        ({"networkRange": "10.0.0/16"}, "not an address range"),
        ({"node": 3}, "nodes?"),
    ],
)
def test_a_mistake_stops_the_preview_with_one_message(stack, config, message):
    stack.configure(**config)
    diagnostics = stack.fail("preview").partition("Diagnostics:")[2]
    assert len([line for line in diagnostics.splitlines() if message in line]) == 1
    assert "Traceback" not in diagnostics
