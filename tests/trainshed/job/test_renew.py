"""`trainshed job renew` through the real engine, on stacks that 0.1.0 stored. The rehearsal covers Hetzner."""

import shutil

import pytest

from tests.release.record import STORED
from tests.support.command import output_of, trainshed
from tests.support.engine import Project
from trainshed.sandbox import open_sandbox

pytestmark = pytest.mark.engine

PULUMI = """case "$1 $2" in
    "stack export") cat stored/export.json ;;
    "stack output") cat outputs.json ;;
    "preview "*) echo {} ;;
    "up "*) cp {pulumi,up}.arguments ;;
esac"""


def test_on_oracle_the_machines_get_todays_agent_and_all_else_stays(tmp_path):
    def resources():
        return {resource["urn"]: resource for resource in project.export()["deployment"]["resources"]}

    shutil.unpack_archive(STORED / "0.1.0/oci.zip", tmp_path)
    with open_sandbox(tmp_path / "sandbox") as sandbox:
        sandbox.select_stack(tmp_path)
        project = Project(sandbox, tmp_path)
        project.run("stack", "import", "--file", "export.json")
        project.up()
        before = resources()
        project.configure(nodes=30)  # As after `pulumi up --config nodes=30`, which a budget has blocked.
        refused = trainshed("job", "renew", "--yes", cwd=tmp_path, env=sandbox.env)
        assert (refused.returncode, "changes that are not deployed" in refused.stderr) == (2, True)
        assert resources() == before
        project.configure(nodes=2)
        output_of(trainshed("job", "renew", "--yes", cwd=tmp_path, env=sandbox.env))
        after = resources()
    machines = {urn for urn, resource in before.items() if resource["type"] == "oci:Core/instance:Instance"}
    assert len(machines) == 3
    assert {urn for urn in before if before[urn].get("id") != after[urn].get("id")} == machines
    for urn in machines:  # Although the stack ignores changes to it.
        assert before[urn]["inputs"]["metadata"]["user_data"] != after[urn]["inputs"]["metadata"]["user_data"]


@pytest.mark.parametrize(("stack", "replaced"), [("gcp", ["coordinator", "workers"]), ("equinix-metal", [])])
def test_only_machines_are_replaced_and_never_one_that_holds_the_storage(cluster, stack, replaced):
    shutil.unpack_archive(STORED / f"0.1.0/{stack}.zip", cluster.folder / "stored")
    cluster.program("pulumi", PULUMI)
    said = cluster.job("renew", expect=0 if replaced else 2)
    urns = [word for word in cluster.arguments("up" if replaced else "pulumi") if word.startswith("--replace=")]
    assert sorted(urn.rpartition("-")[2] for urn in urns) == replaced
    assert replaced or "would lose it" in said


@pytest.mark.parametrize(
    ("protocol", "progress", "message"),
    [(1, {}, "save its working folder only when it ends"), (2, {"exit": 1, "problem": "full"}, "On worker-0: full")],
)
def test_no_worker_is_replaced_while_it_holds_the_only_copy_of_files(cluster, protocol, progress, message):
    cluster.start("job")
    cluster.report()
    cluster.coordinator.tick()
    cluster.report(attempt=cluster.report().id, progress=progress)
    if protocol == 1:
        cluster.pretend_to_be_old()
    shutil.unpack_archive(STORED / "0.2.0/hetzner.zip", cluster.folder / "stored")
    cluster.program("pulumi", PULUMI)
    assert message in cluster.job("renew", "--yes", expect=2)
    assert not (cluster.folder / "up.arguments").exists()
    assert not cluster.coordinator.paused_until
