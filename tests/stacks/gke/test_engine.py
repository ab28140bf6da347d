import json
import os

from tests.stacks.common import objects
from tests.stacks.gcp_common.stacks import A3_ULTRA, replaced, steps_of_up
from tests.support.engine import Project
from trainshed.standins.store import Store


def variables_of(job):
    return {
        entry["name"]: entry.get("value") for entry in job["inputs"]["spec"]["template"]["spec"]["containers"][0]["env"]
    }


def test_a_jobs_life(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "gke", tmp_path / "project")
    (script := project.folder / "train.py").write_text("print(1)")
    project.configure(deleteCheckpoints=False, jobCommand="torchrun train.py", jobFolder=".")
    assert "pulumi config set jobName NAME" in project.fail("up", "--yes", "--skip-preview")
    assert sandbox.standin_objects() == []
    project.configure(jobName="first")
    project.up()
    [bucket], [first] = objects(sandbox, "Bucket"), objects(sandbox, "Job")
    assert variables_of(first)["CHECKPOINT_DIR"] == "/mnt/trainshed/runs/first/checkpoints"
    assert project.outputs()["logsCommand"] == f"gcloud storage cat 'gs://{bucket['id']}/runs/first/logs/*'"

    project.run("config", "set", "--secret", "--path", "jobEnv.TOKEN", "hunter2")
    os.utime(script, (1, 1))  # Neither a file's time nor the stack's config is part of the code.
    steps = steps_of_up(project.reseeded())
    assert {kind for _, kind in steps} == replaced(steps) == {"Job", "Secret"}
    assert steps.index(("delete-replaced", "Job")) < steps.index(("create-replacement", "Job"))
    assert objects(sandbox, "Secret")[0]["inputs"]["stringData"] == {"TOKEN": "hunter2"}
    state = json.dumps(project.export())
    assert "hunter2" not in state
    assert "gke-gcloud-auth-plugin" not in state

    script.write_text("print(2)")
    steps = steps_of_up(project)
    assert {kind for _, kind in steps} == replaced(steps) == {"Job", "BucketObject"}
    [job] = objects(sandbox, "Job")  # a replacement takes the new spec, though changes to it are ignored
    [code] = [item["inputs"]["name"] for item in objects(sandbox, "BucketObject") if "source" in item["inputs"]]
    assert variables_of(first)["TRAINSHED_CODE"] != variables_of(job)["TRAINSHED_CODE"] == f"/mnt/trainshed/{code}"
    project.destroy()
    assert sandbox.standin_objects() == [bucket]


def test_the_workers_life(sandbox, tmp_path):
    def workers():
        return [pool["inputs"] for pool in objects(sandbox, "NodePool") if pool["inputs"]["name"] == "workers"]

    project = Project.of_stack(sandbox, "gke", tmp_path / "project")
    project.configure(**A3_ULTRA, capacity="flex-start")
    project.up()
    [pool], [job], [request] = workers(), objects(sandbox, "Job"), objects(sandbox, "ProvisioningRequest")
    assert len(pool["networkConfig"]["additionalNodeNetworkConfigs"]) == 9  # the fabric is on unasked
    [installer] = objects(sandbox, "DaemonSet")
    assert installer["inputs"]["spec"]["template"]["spec"]["initContainers"][0]["image"].endswith("gib:v1.1.2")
    assert (pool["queuedProvisioning"]["enabled"], request["inputs"]["spec"]["podSets"][0]["count"]) == (True, 2)
    project.run("preview", "--expect-no-changes")

    store = Store(sandbox.folder / "standins")  # A week after the Job has ended, its request is gone.
    job["outputs"]["status"] = {"conditions": [{"type": "Complete", "status": "True"}]}
    store.put(job)
    store.remove(request["type"], request["id"])
    project.up("--refresh")
    assert (objects(sandbox, "ProvisioningRequest"), objects(sandbox, "Job")) == ([], [job])

    project.configure(machineType="ct6e-standard-4t")
    project.up()
    assert [pool["placementPolicy"]["tpuTopology"] for pool in workers()] == ["2x4"]
    project.configure(nodes=4)
    assert replaced(steps_of_up(project)) == {"NodePool", "Job"}
    assert [pool["placementPolicy"]["tpuTopology"] for pool in workers()] == ["4x4"]
    project.configure(nodes=0)
    project.up()
    assert (workers(), objects(sandbox, "Job")) == ([], [])
