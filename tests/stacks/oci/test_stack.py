"""What the real engine does about a change."""

from tests.stacks.common import edit_program, forget_everything, objects
from tests.stacks.oci.program import IMAGE, rsa_key
from tests.support.engine import Project
from trainshed.standins.store import Store

LATER = """
import dataclasses
from trainshed_clusters.node import bootstrap
from trainshed_clusters.oci import lookups

old_data, old_place = bootstrap.oci_node, lookups._Tenancy.place
bootstrap.oci_node = lambda *a, **k: dataclasses.replace(old_data(*a, **k), text="newer")
lookups._Tenancy.place = lambda *a, **k: dataclasses.replace(old_place(*a, **k), image="newer")
"""


def machines(sandbox):
    return {record["inputs"]["createVnicDetails"]["hostnameLabel"]: record for record in objects(sandbox, "Instance")}


def boots(machine):
    return machine["inputs"]["sourceDetails"]["sourceId"], machine["inputs"]["metadata"]["user_data"]


def test_a_cluster_outlives_new_releases_and_its_checkpoints_outlive_it(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "oci", tmp_path / "oci")
    project.configure(deleteCheckpoints=False, nodes=1)
    project.up()
    first, [checkpoints] = machines(sandbox), objects(sandbox, "FileSystem")

    edit_program(project, LATER)
    project.configure(nodes=2, sshKeys=rsa_key(1), onSshKeysChange="keep")
    project.reseeded().up("--refresh")
    grown = machines(sandbox)
    assert boots(grown.pop("worker-1")) == ("newer", "newer")
    assert grown == first

    project.configure(diskGigabytes=300, onSshKeysChange="replace")
    project.up()
    for machine in machines(sandbox).values():  # the coordinator for its keys, and worker-1 for its disk
        assert boots(machine) == ("newer", "newer")
        assert machine["inputs"]["metadata"]["ssh_authorized_keys"] == rsa_key(1)
    assert machines(sandbox)["worker-1"]["inputs"]["sourceDetails"]["bootVolumeSizeInGbs"] == "300"

    project.destroy()
    assert sandbox.standin_objects() == [checkpoints]

    project.configure(deleteCheckpoints=True, availabilityDomain=3, labels={"team": "vision"})
    project.up()
    assert objects(sandbox, "FileSystem") == [checkpoints]
    assert project.outputs()["checkpointStorage"] == checkpoints["id"]
    project.destroy()
    assert sandbox.standin_objects() == []


def test_a_cluster_moves_into_an_existing_subnet_and_grows_there(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "oci", tmp_path / "oci")
    project.configure(nodes=1)
    project.up()
    [checkpoints] = objects(sandbox, "FileSystem")

    project.configure(
        existingSubnet="ocid1.subnet.oc1.iad.company",
        machineType="BM.GPU.H100.8",
        image=IMAGE,
        reservation="ocid1.capacityreservation.oc1.iad.ours",
    )
    project.up()
    assert (objects(sandbox, "Vcn"), objects(sandbox, "FileSystem")) == ([], [checkpoints])
    [fabric] = objects(sandbox, "ComputeCluster")  # which no key asked for
    assert [machine["inputs"].get("computeClusterId") for machine in objects(sandbox, "Instance")].count(
        fabric["id"]
    ) == 1

    project.configure(nodes=2, labels={"team": "vision"})
    steps = {step["op"] for step in project.preview_json()["steps"] if ":Instance::" in step["urn"]}
    assert steps == {"create", "update"}
    project.up()
    [export] = objects(sandbox, "Export")
    addresses = {machine["outputs"]["privateIp"] for machine in objects(sandbox, "Instance")}
    assert {option["source"] for option in export["inputs"]["exportOptions"]} == addresses
    assert len(addresses) == 3

    project.destroy()
    assert sandbox.standin_objects() == []


def test_delete_checkpoints_deletes_nothing_before_destroy(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "oci", tmp_path / "oci")
    project.configure(nodes=0)
    project.up()
    [own] = objects(sandbox, "FileSystem")
    other = own | {"id": own["id"] + "other", "outputs": own["outputs"] | {"displayName": "a team's"}}
    Store(sandbox.folder / "standins").put(other)

    before = sandbox.standin_objects()
    project.configure(location="eu-frankfurt-1", deleteCheckpoints=False)
    printed = project.fail("up", "--yes", "--skip-preview")
    assert "would delete the stack's checkpoints" in printed
    assert "Traceback" not in printed
    assert sandbox.standin_objects() == before

    project.configure(location="us-ashburn-1", deleteCheckpoints=True, existingCheckpoints=other["id"])
    project.up()
    assert objects(sandbox, "FileSystem") in ([own, other], [other, own])
    assert [export["inputs"]["fileSystemId"] for export in objects(sandbox, "Export")] == [other["id"]]

    project.destroy()
    assert sandbox.standin_objects() == [other]


def test_the_file_system_follows_its_stack_and_no_other(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "oci", tmp_path / "oci")
    project.configure(nodes=0, availabilityDomain=2, deleteCheckpoints=False)
    project.up()
    [own] = objects(sandbox, "FileSystem")
    domain, elsewhere = own["inputs"]["availabilityDomain"], "ocid1.compartment.oc1..elsewhere"

    project.run("config", "rm", "availabilityDomain")
    project.configure(compartmentId=elsewhere)
    assert f"pulumi config set availabilityDomain {domain}" in project.fail("preview")
    project.configure(availabilityDomain=domain)
    project.up()
    [moved] = objects(sandbox, "FileSystem")
    assert (moved["id"], moved["inputs"]["compartmentId"]) == (own["id"], elsewhere)

    forget_everything(project)
    assert "A stack in another backend" in project.fail("preview")
