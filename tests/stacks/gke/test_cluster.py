import json

import pytest
import yaml

from tests.stacks.gcp_common.stacks import A4, OPTIONS, add_bucket, changed, inputs_of, run_stack
from trainshed.standins.resource_type import RefusalError
from trainshed.standins.standin import StandIn
from trainshed.standins.store import Store
from trainshed_clusters.settings.errors import SettingsError


def test_the_control_plane_has_a_name_and_no_address():
    run = run_stack("gke")
    cluster = run.one("Cluster")
    assert cluster.inputs["controlPlaneEndpointsConfig"] == {
        "ipEndpointsConfig": {"enabled": False},
        "dnsEndpointConfig": {"allowExternalTraffic": True},
    }
    assert (cluster.inputs["removeDefaultNodePool"], cluster.inputs["deletionProtection"]) == (True, False)
    assert run.one("RouterNat").urn in run.waits_for(cluster)

    kubeconfig = yaml.safe_load(run.outputs["kubeconfig"])
    host = cluster.outputs["controlPlaneEndpointsConfig"]["dnsEndpointConfig"]["endpoint"]
    assert kubeconfig["clusters"][0]["cluster"] == {"server": f"https://{host}"}
    assert kubeconfig["users"][0]["user"]["exec"]["command"] == "gke-gcloud-auth-plugin"
    assert run.secret_outputs == {"kubeconfig"}


@pytest.mark.parametrize(
    ("option", "gpus", "spot", "compact", "disk"),
    [
        ("defaults", [("nvidia-l4", 1)], True, True, "pd-balanced"),
        ("a2", [("nvidia-tesla-a100", 2)], False, True, "pd-balanced"),
        ("n1-v100", [("nvidia-tesla-v100", 1)], True, False, "pd-balanced"),
        ("a3-ultra", [("nvidia-h200-141gb", 8)], False, False, "hyperdisk-balanced"),
        ("no-gpu-e2", [], False, False, "pd-balanced"),
    ],
)
def test_the_worker_pool_and_the_job_suit_the_machine_family(option, gpus, spot, compact, disk):
    run = run_stack("gke", **OPTIONS["gke"][option])
    pool = run.one("NodePool", "workers")
    node = pool.inputs["nodeConfig"]
    assert [(gpu["type"], gpu["count"]) for gpu in node.get("guestAccelerators", [])] == gpus
    assert (node["spot"], "placementPolicy" in pool.inputs, node["diskType"]) == (spot, compact, disk)
    assert node["gvnic"] == {"enabled": True}
    assert "spot" not in run.one("NodePool", "system").inputs["nodeConfig"]
    assert run.one("NodePool", "system").urn in run.waits_for(pool)

    pod = run.one("Job").inputs["spec"]["template"]["spec"]
    limits = pod["containers"][0].get("resources", {}).get("limits", {})
    assert list(limits.items()) == [("nvidia.com/gpu", str(count)) for _, count in gpus]
    assert ("affinity" in pod) == (not gpus)
    assert pod["nodeSelector"].items() <= node["labels"].items()
    assert {t["key"] for t in pod["tolerations"]} == {*limits, *(t["key"] for t in node["taints"])}


def test_only_the_jobs_own_account_may_use_the_bucket():
    run = run_stack("gke")
    grant, job = run.one("BucketIAMMember"), run.one("Job")
    namespace, account = (
        job.inputs["metadata"]["namespace"],
        job.inputs["spec"]["template"]["spec"]["serviceAccountName"],
    )
    pool = run.one("Cluster").inputs["workloadIdentityConfig"]["workloadPool"]
    assert grant.inputs["member"].endswith(f"/workloadIdentityPools/{pool}/subject/ns/{namespace}/sa/{account}")
    assert grant.inputs["member"].split("/")[4].isdigit()
    assert run.one("Cluster").urn in run.waits_for(grant)
    assert {grant.urn, run.one("ServiceAccount").urn, run.one("NodePool", "workers").urn} <= run.waits_for(job)
    assert namespace != run_stack("gke", stack_name="another").outputs["namespace"]


def test_a_bucket_with_access_lists_fails_the_preview_with_the_fix(tmp_path):
    add_bucket(Store(tmp_path), "old-runs", uniformBucketLevelAccess=False)
    with pytest.raises(SettingsError, match="--uniform-bucket-level-access"):
        run_stack("gke", preview=True, store=Store(tmp_path), existingCheckpoints="old-runs")


@pytest.mark.parametrize("nodes", [1, 64])
def test_nodes_sets_the_size_of_the_job_and_the_pools_limit(nodes):
    run = run_stack("gke", nodes=nodes)
    spec = run.one("Job").inputs["spec"]
    assert (spec["completions"], spec["parallelism"]) == (nodes, nodes)
    assert run.one("NodePool", "workers").inputs["autoscaling"] == {"minNodeCount": 0, "maxNodeCount": nodes}


def test_no_nodes_means_no_job_to_keep_a_worker():
    run = run_stack("gke", nodes=0)
    assert run.all("Job") == []
    assert run.one("NodePool", "workers").inputs["autoscaling"]["minNodeCount"] == 0


@pytest.mark.parametrize("change", [{"jobImage": "me/train:2"}, {"jobName": "second"}, {"dataCache": False}], ids=str)
def test_a_changed_job_is_a_new_job_and_touches_nothing_else(change):
    touched = changed(inputs_of("gke"), inputs_of("gke", **change))
    assert {part for part in touched if part[0] != "JobImage"} == {("Job", "metadata"), ("Job", "spec")}


def test_the_same_secret_gives_another_name_in_another_cluster():
    first, second = (run_stack("gke", jobEnv={"PIN": "1234"}).outputs["job"] for _ in range(2))
    assert first != second


def test_no_upgrade_drains_a_node():
    [exclusion] = run_stack("gke").one("Cluster").inputs["maintenancePolicy"]["maintenanceExclusions"]
    assert exclusion["exclusionOptions"] == {
        "scope": "NO_MINOR_OR_NODE_UPGRADES",
        "endTimeBehavior": "UNTIL_END_OF_SUPPORT",
    }


def test_a_flex_start_pool_grows_from_nothing_and_is_not_repaired():
    run = run_stack("gke", capacity="flex-start", flexStartHours=2)
    pool = run.one("NodePool", "workers").inputs
    node = pool["nodeConfig"]
    assert (node["flexStart"], node["spot"], node["maxRunDuration"]) == (True, False, "7200s")
    assert node["reservationAffinity"] == {"consumeReservationType": "NO_RESERVATION"}
    assert (pool["management"]["autoRepair"], pool["autoscaling"]["locationPolicy"]) == (False, "ANY")
    assert "placementPolicy" not in pool
    assert (
        run.one("Job").inputs["spec"]["template"]["spec"]["nodeSelector"]["cloud.google.com/gke-flex-start"] == "true"
    )


def test_several_flex_start_workers_are_ordered_all_together():
    run = run_stack("gke", **A4, capacity="flex-start", flexStartHours=2, nodes=3)
    pool, job = run.one("NodePool", "workers").inputs, run.one("Job")
    template, request = run.one("PodTemplate").inputs, run.one("ProvisioningRequest").inputs
    assert pool["queuedProvisioning"] == {"enabled": True}
    assert request["spec"] == {
        "provisioningClassName": "queued-provisioning.gke.io",
        "parameters": {"maxRunDurationSeconds": "7200"},
        "podSets": [{"count": 3, "podTemplateRef": {"name": template["metadata"]["name"]}}],
    }
    pod = job.inputs["spec"]["template"]
    consumed = pod["metadata"]["annotations"]["autoscaling.x-k8s.io/consume-provisioning-request"]
    assert consumed == request["metadata"]["name"]
    assert "cloud.google.com/gke-queued" in {entry["key"] for entry in pod["spec"]["tolerations"]}
    assert template["template"]["spec"] == pod["spec"]
    assert [owner["uid"] for owner in request["metadata"]["ownerReferences"]] == [job.outputs["metadata"]["uid"]]
    assert run_stack("gke", capacity="flex-start", nodes=1).all("ProvisioningRequest") == []


@pytest.mark.parametrize(
    ("machine", "nodes", "label", "topology", "chips"),
    [
        ("ct6e-standard-4t", 2, "tpu-v6e-slice", "2x4", "4"),
        ("ct6e-standard-8t", 1, "tpu-v6e-slice", "2x4", "8"),
        ("ct5lp-hightpu-4t", 4, "tpu-v5-lite-podslice", "4x4", "4"),
        ("ct5p-hightpu-4t", 2, "tpu-v5p-slice", "2x2x2", "4"),
        ("tpu7x-standard-4t", 4, "tpu7x", "2x2x4", "4"),
    ],
)
def test_a_tpu_pool_is_one_slice_with_a_pod_on_each_host(machine, nodes, label, topology, chips):
    run = run_stack("gke", machineType=machine, nodes=nodes)
    pool, pod = run.one("NodePool", "workers"), run.one("Job").inputs["spec"]["template"]["spec"]
    placement, [container] = pool.inputs.get("placementPolicy", {}), pod["containers"]
    assert placement.get("tpuTopology") == (topology if nodes > 1 else None)
    assert pool.inputs["autoscaling"] == {"minNodeCount": 0, "maxNodeCount": nodes}
    assert list(pool.request.replaceOnChanges) == ["placementPolicy"]
    assert pod["nodeSelector"]["cloud.google.com/gke-tpu-accelerator"] == label
    assert pod["nodeSelector"]["cloud.google.com/gke-tpu-topology"] == topology
    assert pod["nodeSelector"].get("cloud.google.com/placement-policy-name") == placement.get("policyName")
    policies = [policy.inputs["workloadPolicy"]["acceleratorTopology"] for policy in run.all("ResourcePolicy")]
    assert policies == [topology] * (label == "tpu7x")
    assert container["resources"] == {"limits": {"google.com/tpu": chips}}
    assert "jax" in container["image"]
    assert "import jax" in run.one("ConfigMap").inputs["data"][container["command"][-1].rpartition("/")[2]]
    assert not [entry for entry in container["env"] if entry["name"].startswith("PET_")]


def test_a_reservations_placement_policy_is_named_by_the_pool():
    pool = run_stack("gke", reservation="mine", reservationPolicy="close").one("NodePool", "workers")
    assert pool.inputs["placementPolicy"] == {"type": "COMPACT", "policyName": "close"}


@pytest.mark.parametrize(
    ("config", "edit", "fault"),
    [
        (A4 | {"capacity": "flex-start"}, {"placementPolicy": {"type": "COMPACT"}}, "takes no placement policy"),
        ({"capacity": "flex-start"}, {"management": {"autoRepair": True}}, "autoRepair off"),
        ({"machineType": "ct6e-standard-4t"}, {"autoscaling": {"maxNodeCount": 3}}, "as many nodes"),
    ],
)
def test_the_stand_in_refuses_a_pool_that_gke_refuses(config, edit, fault, tmp_path):
    pool, standin = run_stack("gke", **config).one("NodePool", "workers"), StandIn("gcp", Store(tmp_path))
    standin.config = {"project": "p"}
    with pytest.raises(RefusalError, match=fault):
        standin.create(pool.urn, pool.inputs | edit)


def test_the_stand_in_shows_the_diff_of_a_flex_start_pools_upgrade_settings(tmp_path):
    pool = run_stack("gke", capacity="flex-start").one("NodePool", "workers")
    inputs = pool.inputs | {"upgradeSettings": {"maxSurge": 0}}
    assert StandIn("gcp", Store(tmp_path)).changed(pool.urn, inputs, inputs) == ["upgradeSettings"]


def test_a_registrys_login_is_a_secret_whose_change_restarts_nothing():
    logins = [{"auths": {"ghcr.io": {"username": "me", "password": word}}} for word in ("hunter2", "hunter3")]
    run = run_stack("gke", imagePullSecret=logins[0])
    secret, job = run.one("Secret", "registry"), run.one("Job")
    assert json.loads(secret.inputs["stringData"][".dockerconfigjson"]) == logins[0]
    assert job.inputs["spec"]["template"]["spec"]["imagePullSecrets"] == [{"name": secret.inputs["metadata"]["name"]}]
    assert "hunter2" not in json.dumps([resource.state()["inputs"] for resource in run.resources])
    assert changed(*(inputs_of("gke", imagePullSecret=login) for login in logins)) == {("Secret", "stringData")}


def test_a_job_has_a_scratch_folder():
    run = run_stack("gke", **OPTIONS["gke"]["a4"])
    pod = run.one("Job").inputs["spec"]["template"]["spec"]
    assert {"name": "scratch", "emptyDir": {}} in pod["volumes"]
    assert {"name": "scratch", "mountPath": "/mnt/scratch"} in pod["containers"][0]["volumeMounts"]
    assert {"name": "SCRATCH_DIR", "value": "/mnt/scratch"} in pod["containers"][0]["env"]


def test_a_config_maps_data_changes_in_place_only_under_the_providers_setting(tmp_path):
    standin, urn = StandIn("kubernetes", Store(tmp_path)), "urn:pulumi:a::b::kubernetes:core/v1:ConfigMap::programs"
    assert standin.replaced_by(urn, ["data", "metadata"]) == ["data", "metadata"]
    standin.config = {"enableConfigMapMutable": "true"}
    assert standin.replaced_by(urn, ["data", "metadata"]) == ["metadata"]
