"""Rolls and rebuilds through the real engine."""

import re
import shutil

import pytest

from tests.release.record import STORED
from tests.support.engine import Project
from tests.support.processes import PROC, Engine, aim_at
from tests.support.tools import missing
from trainshed.emulator import Emulator
from trainshed.sandbox import open_sandbox

from .interruptions import Interruption, Moment, kill_family

PROGRAM = """
import trainshed_hetzner as hetzner

net = hetzner.Network("net", ip_range="10.0.0.0/16")
subnet = hetzner.NetworkSubnet("nodes", network_id=net.id, ip_range="10.0.1.0/24", network_zone="eu-central")
hetzner.ServerPool(
    "workers", name="w", size=4, server_type="cpx22", image="{image}", subnet_id=subnet.id,
    on_image_change="rebuild", max_unavailable=1,
)
"""


def places(cloud):
    return {it["name"]: (it["id"], it["private_net"]) for it in cloud.inventory()["servers"]}


def test_a_sold_out_pool_rolls_one_member_at_a_time_through_a_kill(sandbox, tmp_path):
    if not (PROC / "self").exists():
        missing(PROC)
    with Emulator(boot_seconds=0.3, action_seconds=0.05) as cloud:
        aim_at(sandbox, cloud)
        project = Project.of_program(sandbox, PROGRAM.format(image="ubuntu-24.04"), tmp_path / "project")
        project.up()
        before, down = places(cloud), set()
        cloud.faults.sell_out(location="fsn1", shown=True)
        cloud.watch(lambda _: down.add(sum(it["status"] != "running" for it in cloud.inventory()["servers"])))
        (project.folder / "__main__.py").write_text(PROGRAM.format(image="debian-13"))

        interruption = Interruption(cloud, Moment("POST /servers/*/actions/rebuild", 2))
        with Engine(project, "up", "--yes", "--skip-preview") as engine:
            interruption.strike(engine, kill_family)
        project.run("cancel", "--yes")
        assert set(re.findall(r"will wipe server (\S+)", project.up())) == {"w-2", "w-3"}

        assert (places(cloud), down) == (before, {0, 1})
        assert {(it["status"], it["image"]["name"]) for it in cloud.inventory()["servers"]} == {
            ("running", "debian-13")
        }
        assert {(it.disk, it.boots, it.power_cuts) for it in cloud.guests().values()} == {(1, 1, 0)}
        project.run("preview", "--refresh", "--expect-no-changes")


@pytest.mark.parametrize("stored", sorted(STORED.glob("0.[12].0/resources")), ids=lambda path: path.parent.name)
@pytest.mark.engine
def test_the_new_arguments_leave_stored_servers_running(tmp_path, stored):
    folder = shutil.copytree(stored, tmp_path / "project")
    policies = 'image="ubuntu-24.04", on_image_change="rebuild", fallback_locations=["nbg1"],'
    program = (folder / "__main__.py").read_text().replace('image="ubuntu-24.04",', policies)
    program = program.replace('on_user_data_change="replace"', 'on_user_data_change="rebuild"')
    program = program.replace("size=2,", "size=2, max_unavailable=1, member_triggers={},")
    (folder / "__main__.py").write_text(program + 'pulumi.export("at", gateway.current_location)\n')
    with open_sandbox(folder / "sandbox") as sandbox:
        sandbox.select_stack(folder)
        project, cloud = Project(sandbox, folder), sandbox.emulator
        project.run("stack", "import", "--file", "export.json")
        before = places(cloud), cloud.guests()
        assert re.search(r'at: +"fsn1"', project.up())
        assert (places(cloud), cloud.guests()) == before
