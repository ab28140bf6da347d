"""Reaches the new cluster, and puts the job's objects in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pulumi
import pulumi_gcp as gcp
import pulumi_kubernetes as kubernetes
import yaml
from pulumi_kubernetes.core import v1 as core
from pydantic.alias_generators import to_snake

from trainshed_clusters.gcp_common.fabric import Nic, fabric_version
from trainshed_clusters.gcp_common.scope import Scope
from trainshed_clusters.gke import manifests
from trainshed_clusters.gke.fabric import installer_manifest, network_manifests
from trainshed_clusters.gke.image import JobImage
from trainshed_clusters.gke.job import JobPlan
from trainshed_clusters.gke.pod_parts import Manifest
from trainshed_clusters.gke.scheduling import request_manifests
from trainshed_clusters.gke.settings import GkeSettings
from trainshed_clusters.settings.inputs import known


class Workload:
    def __init__(
        self,
        scope: Scope,
        settings: GkeSettings,
        cluster: gcp.container.Cluster,
        namespace: str,
        *after: pulumi.Resource,
    ) -> None:
        self._scope, self._settings, self._namespace_name = scope, settings, namespace
        endpoint = cluster.control_plane_endpoints_config.dns_endpoint_config.endpoint
        self.kubeconfig: pulumi.Output[str] = pulumi.Output.secret(
            endpoint.apply(lambda host: _kubeconfig(scope.prefix, host, namespace))
        )
        self.provider = kubernetes.Provider(
            f"{scope.name}-cluster",
            kubeconfig=self.kubeconfig,
            cluster_identifier=endpoint,  # so that no other change to the kubeconfig replaces the job
            enable_config_map_mutable=True,  # so that a new release does not delete the programs that pods mount
            opts=pulumi.ResourceOptions(parent=scope.parent, depends_on=after),
        )
        self._namespace = self._create(core.Namespace, manifests.namespace_manifest(namespace, settings))
        self._needed = [self._create(core.ServiceAccount, manifests.account_manifest(namespace), self._namespace)]
        if settings.image_pull_secret is not None:
            login = manifests.pull_secret_manifest(namespace, pulumi.Output.secret(settings.image_pull_secret))
            self._needed.append(self._create(core.Secret, login, self._namespace, name="registry"))
        if settings.existing_subnet is not None:
            policy = manifests.network_policy_manifest(namespace)
            self._needed.append(self._create(kubernetes.networking.v1.NetworkPolicy, policy, self._namespace))

    def add_networks(self, nics: list[Nic]) -> None:
        """Lets pods ask for the nodes' further NICs."""
        if not (fabric := self._settings.active_fabric):
            return
        for nic in nics:
            after: list[pulumi.Resource] = []
            for manifest in network_manifests(nic, fabric_version(self._settings, fabric)):
                after = [self._create_custom(manifest, *after, name=manifest["metadata"]["name"])]
            self._needed += after

    def start(
        self, bucket: object, code: str | None, placement_policy: str | None, *after: pulumi.Resource
    ) -> tuple[kubernetes.batch.v1.Job, pulumi.Input[str]]:
        """The Job and its name."""
        settings, namespace = self._settings, self._namespace_name
        variables = manifests.environment_manifest(namespace, pulumi.Output.secret(settings.job_env))
        secret = self._create(core.Secret, variables, self._namespace)
        parts = [
            secret,
            self._create(core.Service, manifests.service_manifest(namespace), self._namespace),
            self._create(core.ConfigMap, manifests.programs_manifest(namespace, settings), self._namespace),
        ]
        if fabric := settings.plugin:
            installer = manifests.not_awaited(installer_manifest(fabric, f"fabric-{namespace}"))
            parts.append(self._create(kubernetes.apps.v1.DaemonSet, installer))
        plan = JobPlan(settings, namespace, bucket, secret.metadata.uid, code, placement_policy)
        if settings.job_image is not None:
            plan = replace(plan, pinned_image=JobImage(self._scope, settings, plan.name).pinned)
        manifest = plan.manifest()
        job = self._create(kubernetes.batch.v1.Job, manifest, *self._needed, *parts, *after, keep=["spec"])
        # The autoscaler deletes a request a week after it was met, and a refresh must not then order the workers again.
        if settings.queued and not _has_ended(known(job.status)):
            template, request = request_manifests(settings, manifest, job.metadata.uid)
            self._create_custom(request, self._create(core.PodTemplate, template, job, keep=["template"]))
        return job, manifest["metadata"]["name"]

    def _create(
        self, kind: Any, manifest: Manifest, *after: pulumi.Resource, name: str = "job", keep: list[str] | None = None
    ) -> Any:
        """The fields in `keep` change only with the object's name, so a new release leaves a running job alone."""
        fields = {to_snake(key): value for key, value in manifest.items() if key not in ("apiVersion", "kind")}
        return kind(f"{self._scope.name}-{name}", **fields, opts=self._options(after, keep))

    def _create_custom(self, manifest: Manifest, *after: pulumi.Resource, name: str = "job") -> Any:
        fields = {to_snake(key): value for key, value in manifest.items()}
        return kubernetes.apiextensions.CustomResource(
            f"{self._scope.name}-{name}", **fields, opts=self._options(after)
        )

    def _options(self, after: Sequence[pulumi.Resource], keep: list[str] | None = None) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            parent=self._scope.parent,
            provider=self.provider,
            depends_on=after,
            delete_before_replace=True,  # or two Jobs would write the same checkpoints
            ignore_changes=keep,
        )


def _has_ended(status: Any) -> bool:
    conditions = (status.conditions if status else None) or ()
    return any(condition.type in ("Complete", "Failed") and condition.status == "True" for condition in conditions)


def _kubeconfig(name: str, host: str, namespace: str) -> str:
    """It holds no credential, and no CA, since the DNS endpoint has a publicly trusted certificate."""
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "gke-gcloud-auth-plugin",
        "installHint": "Install it with `gcloud components install gke-gcloud-auth-plugin`.",
        "provideClusterInfo": True,
    }
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {"server": f"https://{host}"}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "users": [{"name": name, "user": {"exec": plugin}}],
        }
    )
