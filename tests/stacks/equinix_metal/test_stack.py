"""What the real engine does about a change."""

from tests.stacks.common import edit_program, objects, use_current_equinix
from tests.support.engine import Project

LATER = """
import dataclasses
from trainshed_clusters.node import bootstrap

old_data = bootstrap.metal_node
bootstrap.metal_node = lambda *a, **k: dataclasses.replace(old_data(*a, **k), text="newer")
"""


def devices(sandbox):
    return {record["inputs"]["hostname"].split("-", 3)[3]: record for record in objects(sandbox, "Device")}


def test_a_cluster_outlives_new_releases_and_its_checkpoints_outlive_it(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "equinix-metal", tmp_path / "metal")
    project.configure(nodes=1)
    project.up()
    first = devices(sandbox)

    project.configure(existingCheckpoints=first["coordinator"]["id"], deleteCheckpoints=False)
    assert "would delete the stack's checkpoints" in project.fail("up", "--yes", "--skip-preview")
    assert devices(sandbox) == first

    project.configure(existingCheckpoints="")
    edit_program(project, LATER)
    project.configure(nodes=2, sshAllowedRanges="198.51.100.9")
    project.reseeded().up()
    grown = devices(sandbox)
    assert grown["worker-1"]["inputs"]["userData"] == "newer"
    assert (grown["coordinator"], grown["worker-0"]) == (first["coordinator"], first["worker-0"])
    assert "198.51.100.9/32" in grown["gateway"]["inputs"]["userData"]

    project.configure(image="ubuntu_24_04")
    printed = project.fail("up", "--yes", "--skip-preview")
    assert f"existingCheckpoints {first['coordinator']['id']}" in printed
    assert "Traceback" not in printed
    assert devices(sandbox) == grown

    project.destroy()
    kept = sandbox.standin_objects()
    assert sorted(record["type"].rpartition(":")[2] for record in kept) == ["Device", "Project"]

    project.configure(existingCheckpoints=first["coordinator"]["id"], deleteCheckpoints=True)
    project.up()
    assert devices(sandbox)["coordinator"] == first["coordinator"]
    assert len(objects(sandbox, "Port")) == 4
    project.destroy()
    assert sandbox.standin_objects() == kept


def test_with_the_current_sdk_it_says_what_to_install(sandbox, tmp_path):
    use_current_equinix(sandbox)
    printed = Project.of_stack(sandbox, "equinix-metal", tmp_path / "metal").fail("preview")
    assert "pulumi-equinix 0.33.1 has no Metal" in printed
    assert "pip install pulumi-equinix==0.27.1" in printed
    assert "Traceback" not in printed
