"""Limits under the real engine, on generated programs. `TRAINSHED_SOAK=1` runs many more."""

import json
import os
import re
from random import Random

import pytest

from tests.policies.graphs import first_preview
from tests.policies.programs import (
    A100S,
    ZONE,
    autoscaler,
    firewall,
    google_group,
    instance_config,
    oracle_pool,
    oracle_scaler,
    resource,
    template,
    vm,
)  # fmt: skip
from tests.policies.test_pack import project_of, settings_file
from tests.policies.updates import in_some_order, refusals
from tests.support.engine import PACK, Project
from tests.support.findings import findings

SOAK = bool(os.environ.get("TRAINSHED_SOAK"))
SEEDS = (0, 1, 2)
# GPUs, and USD an hour for the machine alone, from the vendors' lists.
MACHINES = {"g2-standard-8": (1, 0.85), "a2-highgpu-2g": (2, 7.34), A100S: (8, 29.38), "e2-medium": (0, 0.03)}
SHAPES = {"VM.GPU.A10.2": (2, 4.0)}  # one, since a pool counts at the cheapest configuration that it may have


def generated(seed):
    """A program, and settings whose limits lie around what it needs."""
    random = Random(seed)
    graph = {"net": resource("gcp:compute/network:Network", autoCreateSubnetworks=False)}
    for index in range(random.randint(3, 6)):
        name, machine_type, size = f"r{index}", random.choice(list(MACHINES)), random.randint(0, 3)
        match random.choice(["vm", "group", "scaled", "configs", "pool", "oracle", "oracle", "firewall"]):
            case "vm":
                graph[name] = vm(machine_type)
            case "pool":
                given = {"location": ZONE, "nodeCount": size, "nodeConfig": {"machineType": machine_type}}
                given |= {"cluster": "theirs", "nodeLocations": [ZONE]}
                graph[name] = resource("gcp:container/nodePool:NodePool", **given)
            case "oracle":
                graph |= oracle_pool(name, *SHAPES, size)
                tags = {"freeformTags": {"pool": name}} if random.random() < 0.5 else {}
                graph[f"{name}-scaler"] = oracle_scaler(name, random.randint(0, 6), **tags)
            case "firewall":
                graph[f"{name}-deny"] = firewall("denies", ["22"], priority=10)
                after = {"dependsOn": random.choice([[], [f"{name}-deny"], [f"{name}-deny"]])}
                graph[name] = firewall("allows", ["22"]) | {"options": after}
            case kind:
                graph[f"{name}-template"] = template(machine_type, f"{name}-")
                graph[name] = google_group(f"{name}-template", size)
                if kind == "scaled":
                    graph[f"{name}-scaler"] = autoscaler(name, size + 2)
                graph |= {f"{name}-{at}": instance_config(name) for at in range(2 * (kind == "configs"))}
    made = [(one["type"], f"${{{name}.id}}", one["properties"]) for name, one in graph.items()]
    gpus, dollars = usage(made)
    share = random.choice([0.4, 0.8, 2])
    limits = random.choice([(share, 2), (2, share)])
    rules = {
        "gpu-budget": {"maxGpus": int(gpus * limits[0])},
        "cost-budget": {"maxPerHour": {"USD": dollars * limits[1] + 0.5}},
        "net-no-open-ingress": {},
        "undetermined": {},
    }
    return graph, {"all": "disabled"} | {
        rule: given | {"enforcementLevel": "mandatory"} for rule, given in rules.items()
    }


def usage(made):
    """The GPUs and dollars that resources, each a type, an id and inputs, can reach. Shares no code with the pack."""
    by_id = {identity: inputs for _, identity, inputs in made}
    fleets = []
    for token, identity, inputs in made:
        kind, others = token.rpartition(":")[2], by_id.values()
        if kind == "Instance":
            fleets.append((MACHINES[inputs["machineType"]], 1))
        elif kind == "NodePool":
            fleets.append((MACHINES[inputs["nodeConfig"]["machineType"]], inputs["nodeCount"]))
        elif kind == "InstanceGroupManager":
            size = inputs["targetSize"] + sum(one.get("instanceGroupManager") == identity for one in others)
            most = [one["autoscalingPolicy"]["maxReplicas"] for one in others if one.get("target") == identity]
            source = by_id[inputs["versions"][0]["instanceTemplate"]]
            fleets.append((MACHINES[source["machineType"]], max([size, *most])))
        elif kind == "InstancePool":
            scalers = [one for one in others if one.get("autoScalingResources") == {"id": identity}]
            fleets.append(
                (*SHAPES.values(), max([inputs["size"], *(it["policies"][0]["capacity"]["max"] for it in scalers)]))
            )
    return tuple(sum(each[unit] * count for each, count in fleets) for unit in (0, 1))


def assert_within(made, settings):
    gpus, dollars = usage(made)
    assert gpus <= settings["gpu-budget"]["maxGpus"]
    assert dollars <= settings["cost-budget"]["maxPerHour"]["USD"]
    rules = [inputs for token, _, inputs in made if token.endswith(":Firewall")]
    assert any("denies" in rule for rule in rules) or not rules


@pytest.mark.slow
def test_in_any_order_an_update_stays_within_its_limits_and_refuses_nothing_that_the_preview_passed():
    """The same properties as below, on many more programs, with the engine's calls made in this process."""
    outcomes = set()
    for seed in range(2000 if SOAK else 80):
        graph, settings = generated(seed)
        first = next((name for name, _, _ in refusals(graph, settings, Random(seed))), None)
        order = list(in_some_order(graph, Random(seed)))
        admitted = order[: order.index(first)] if first else order
        assert_within(
            [(graph[name]["type"], f"${{{name}.id}}", graph[name]["properties"]) for name in admitted], settings
        )
        passes = not findings(first_preview(graph), settings)
        assert not (passes and first), seed
        outcomes.add((passes, bool(first)))
    assert outcomes >= {(True, False), (False, True)}


def existing(project):
    states = project.export()["deployment"].get("resources", [])
    return [(state["type"], state["id"], state["inputs"]) for state in states if state["type"][:3] in ("gcp", "oci")]


@pytest.mark.parametrize("seed", range(40) if SOAK else SEEDS)
def test_what_exists_after_an_update_without_a_preview_is_within_the_limits(sandbox, tmp_path, seed):
    graph, settings = generated(seed)
    project, arguments = project_of(sandbox, tmp_path, graph), settings_file(tmp_path, settings)
    passes = not project.findings(*arguments)
    done = sandbox.pulumi(project.folder, "up", "--yes", "--skip-preview", "--policy-pack", PACK, *arguments)
    assert_within(existing(project), settings)
    assert (done.returncode == 0) is passes, done.stdout
    assert not passes or len(existing(project)) == len(graph)


def test_an_untargeted_machine_is_free_a_replacement_counts_once_and_a_later_update_admits_nothing_over_the_limit(
    sandbox, tmp_path
):
    project = project_of(sandbox, tmp_path, {})
    settings = {"all": "disabled", "gpu-budget": {"enforcementLevel": "mandatory", "maxGpus": 8}}
    pack = ("--policy-pack", PACK, *settings_file(tmp_path, settings))
    (project.folder / "graph.json").write_text(json.dumps({"a": vm(A100S), "b": vm(A100S)}))
    project.up(*pack, "--target=**::a")
    graph = {"a": vm(A100S, zone="us-central1-b"), "b": vm("g2-standard-8") | {"options": {"dependsOn": ["a"]}}}
    (project.folder / "graph.json").write_text(json.dumps(graph))
    assert "can reach 9 GPUs" in project.fail("up", "--yes", "--skip-preview", *pack)
    assert {inputs["machineType"] for _, _, inputs in existing(project)} == {A100S}
    assert "us-central1-b" in {inputs["zone"] for _, _, inputs in existing(project)}


def test_a_type_that_may_launch_machines_is_not_made_under_a_limit(sandbox, tmp_path):
    project = project_of(sandbox, tmp_path, {"lake": resource("gcp:dataproc/cluster:Cluster", name="lake")})
    arguments = ("--policy-pack", PACK, *settings_file(tmp_path, {"cost-budget": {"maxPerHour": "10 USD"}}))
    assert '{"declared": {"lake": "5 USD"}}' in project.fail("up", "--yes", "--skip-preview", *arguments)
    assert existing(project) == []


def test_what_a_target_leaves_out_is_not_judged(sandbox, tmp_path):
    project = Project.of_stack(sandbox, "hetzner", tmp_path / "project")
    target = [f"--target=**:{kind}::*" for kind in ("HetznerCluster", "Volume", "Network")]
    assert project.findings(*settings_file(tmp_path, {"cost-budget": {"maxPerHour": {"EUR": 0.01}}}), *target) == []
    assert findings(json.loads(project.run("preview", "--json", "--show-sames", *target))) == []


@pytest.mark.parametrize("stack", ["hetzner", "gcp", "gke", "oci"])
def test_a_reference_stack_comes_up_under_a_fitting_budget(sandbox, tmp_path, stack):
    project = Project.of_stack(sandbox, stack, tmp_path / "project")
    limits = {"cost-budget": {"maxPerHour": {"USD": 20, "EUR": 1}}, "gpu-budget": {"maxGpus": 8}}
    said = project.up("--policy-pack", PACK, *settings_file(tmp_path, limits))
    reported = set(re.findall(r"\[(?:mandatory|advisory)\] +(?:trainshed \S+ +)?([\w-]+)", said))
    assert reported <= {"not-checked"}, said
