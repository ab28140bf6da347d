"""Kubernetes: the objects of the gke stack's job. They are stored, and no pod runs."""

from dataclasses import replace
from uuid import uuid4

from trainshed.standins.resource_type import Function, Request, ResourceType
from trainshed.standins.store import Properties


def _metadata(request: Request) -> Properties:
    return {"name": f"{request.name}-{request.digest[:8]}", **request.inputs.get("metadata", {})}


def _object_id(request: Request) -> str:
    metadata = _metadata(request)
    return "/".join(metadata[key] for key in ("namespace", "name") if key in metadata)


def _object(token: str, *immutable: str) -> ResourceType:
    def outputs(request: Request) -> Properties:
        """A uid is random, as in Kubernetes, and stays until the object is deleted."""
        stored = request.store.get(token, _object_id(request))
        return {
            "metadata": _metadata(request) | {"uid": stored["outputs"]["metadata"]["uid"] if stored else str(uuid4())}
        }

    return ResourceType(_object_id, outputs, immutable)


_REPLACED_BY = {
    "apps/v1:DaemonSet": ["metadata"],
    "autoscaling.x-k8s.io/v1:ProvisioningRequest": ["metadata", "spec"],
    "batch/v1:Job": ["metadata", "spec"],
    "core/v1:ConfigMap": ["metadata", "data", "binaryData"],
    "core/v1:Namespace": [],  # its labels change in place
    "core/v1:PodTemplate": ["metadata"],
    "core/v1:Secret": ["metadata", "stringData"],
    "core/v1:Service": ["metadata"],
    "core/v1:ServiceAccount": ["metadata"],
    "networking.gke.io/v1:GKENetworkParamSet": ["metadata", "spec"],
    "networking.gke.io/v1:Network": ["metadata", "spec"],
    "networking.k8s.io/v1:NetworkPolicy": ["metadata"],
}
RESOURCES = {f"kubernetes:{kind}": _object(f"kubernetes:{kind}", *keys) for kind, keys in _REPLACED_BY.items()}
_CONFIG_MAP = "kubernetes:core/v1:ConfigMap"
RESOURCES[_CONFIG_MAP] = replace(
    RESOURCES[_CONFIG_MAP], with_setting=("enableConfigMapMutable", _object(_CONFIG_MAP, "metadata"))
)
FUNCTIONS: dict[str, Function] = {}
