"""A network, a gateway for NAT and SSH, a private coordinator with the checkpoint volume, and private workers."""

from typing import Any, cast

import pulumi

import trainshed_hetzner as hetzner
from trainshed_clusters.cluster import Cluster, GatewayOutputs
from trainshed_clusters.hetzner import words
from trainshed_clusters.hetzner.addresses import AddressPlan
from trainshed_clusters.hetzner.price import list_price
from trainshed_clusters.hetzner.settings import HetznerSettings
from trainshed_clusters.node import bootstrap
from trainshed_clusters.settings.errors import SettingsError
from trainshed_clusters.settings.inputs import derive
from trainshed_clusters.settings.ssh_keys import by_name


def _private(terms: dict[str, str], **options: bool) -> dict[str, Any]:
    """Passes `_words`, which rewords a resource's errors, and options. Type checkers know neither, hence a dict."""
    return {"_words": terms, **options}


class HetznerCluster(Cluster):
    """A private CPU cluster on Hetzner Cloud: a gateway, a coordinator with the checkpoint volume, and workers."""

    def __init__(self, name: str, settings: HetznerSettings, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(name, "HetznerCluster", opts)
        self._prefix = name
        self._settings = settings
        self._plan = AddressPlan(settings.network_range)

        # The volume may refuse a change, such as another location. Pulumi deletes a resource as soon as it finds that
        # it must replace it, so all that a change could replace waits for the volume.
        self.volume = self._volume()
        volume_agrees = self._volume_in_location()
        self.network = hetzner.Network(
            f"{name}-network",
            ip_range=settings.network_range,
            expose_routes_to_vswitch=settings.vswitch_id is not None,
            opts=self._child(depends_on=volume_agrees),
            **_private(words.NETWORK),
        )
        self.subnet = self._subnets_and_route()
        self._key_ids = self._ssh_keys()
        self.public_ip = hetzner.PrimaryIp(
            f"{name}-gateway",
            type="ipv4",
            location=self._location,
            opts=self._child(depends_on=volume_agrees),
            **_private(words.COMMON),
        )
        self.gateway = self._gateway()
        self.coordinator = self._coordinator()
        self.workers = self._workers()
        self._announce_price(list_price(settings).describe())
        self._publish(self._outputs())

    def _subnets_and_route(self) -> hetzner.NetworkSubnet:
        subnet = hetzner.NetworkSubnet(
            f"{self._prefix}-nodes",
            network_id=self.network.id,
            ip_range=self._plan.node_range,
            network_zone=cast(hetzner.NetworkZone, self._settings.network_zone),
            opts=self._child(),
            **_private(words.SUBNET),
        )
        if self._settings.vswitch_id is not None:
            hetzner.NetworkSubnet(
                f"{self._prefix}-vswitch",
                network_id=self.network.id,
                type="vswitch",
                vswitch_id=derive(self._settings.vswitch_id, str),
                ip_range=self._plan.vswitch_range,
                network_zone=cast(hetzner.NetworkZone, self._settings.network_zone),
                opts=self._child(),
                **_private(words.SUBNET),
            )
        hetzner.NetworkRoute(
            f"{self._prefix}-egress",
            network_id=self.network.id,
            destination="0.0.0.0/0",
            gateway=self._plan.gateway,
            opts=self._child(depends_on=[subnet]),
            **_private(words.SUBNET),
        )
        return subnet

    def _ssh_keys(self) -> pulumi.Input[list[pulumi.Input[str]]]:
        made = [
            hetzner.SshKey(f"{self._prefix}-{name}", public_key=key, opts=self._child(), **_private(words.SSH_KEY)).id
            for name, key in by_name(self._settings.ssh_keys or ()).items()
        ]
        existing = self._settings.existing_ssh_keys
        if isinstance(existing, pulumi.Output):
            return pulumi.Output.all(existing, *made).apply(lambda keys: [*keys[1:], *keys[0]])
        return [*made, *existing]

    def _gateway(self) -> hetzner.Server:
        ranges = derive(self._settings.ssh_allowed_ranges, list)
        firewall = hetzner.Firewall(
            f"{self._prefix}-ssh",
            rules=[{"direction": "in", "protocol": "tcp", "port": "22", "source_ips": ranges}],
            opts=self._child(),
            **_private(words.COMMON),
        )
        user_data = bootstrap.hetzner_gateway(network_range=self._settings.network_range)
        return hetzner.Server(
            f"{self._prefix}-gateway",
            server_type=self._settings.server_types.gateway,
            primary_ipv4_id=self.public_ip.id,
            firewall_ids=[firewall.id],
            networks=[{"subnet_id": self.subnet.id, "ip": self._plan.gateway}],
            user_data=user_data.text,
            replace_trigger=user_data.fingerprint,
            **self._machine("gateway"),
        )

    def _volume(self) -> hetzner.Volume:
        # Under one name, so that Pulumi lets go of the stack's own volume when an existing one takes its place.
        name = f"{self._prefix}-checkpoints"
        if (existing := self._settings.existing_checkpoints) is not None:
            return hetzner.Volume._get(name, derive(existing, str), self._child(), _keeps_former=True)
        return hetzner.Volume(
            name,
            size=self._settings.checkpoint_gigabytes,
            location=self._location,
            format="ext4",
            replace_if_unused=True,  # so that a first `up` that found its location closed can try another
            opts=self._child(retain_on_delete=not self._settings.delete_checkpoints),
            **_private(words.VOLUME),
        )

    @property
    def _location(self) -> hetzner.Location:
        return cast(hetzner.Location, self._settings.location)  # the settings have checked it

    def _volume_in_location(self) -> pulumi.Input[list[pulumi.Resource]]:
        """The volume, as a dependency. Checks an existing volume's location; the provider checks the stack's own."""

        def check(location: str) -> list[pulumi.Resource]:
            if location != self._settings.location:
                raise SettingsError(
                    f"location is {self._settings.location}, but the volume in existingCheckpoints is in {location}, "
                    f"and a volume cannot move. Run `pulumi config set location {location}`, or name another volume."
                )
            return [self.volume]

        return [self.volume] if self._settings.existing_checkpoints is None else self.volume.location.apply(check)

    def _coordinator(self) -> hetzner.Server:
        user_data = self.volume.id.apply(
            lambda known_id: bootstrap.hetzner_coordinator(
                network_range=self._settings.network_range,
                coordinator_address=self._plan.coordinator,
                volume_id=known_id,
            )
        )
        coordinator = hetzner.Server(
            f"{self._prefix}-coordinator",
            server_type=self._settings.server_types.coordinator,
            public_ipv4=False,
            networks=[{"subnet_id": self.subnet.id, "ip": self._plan.coordinator}],
            user_data=user_data.apply(lambda data: data.text),
            replace_trigger=user_data.apply(lambda data: data.fingerprint),
            **self._machine("coordinator"),
        )
        hetzner.VolumeAttachment(
            f"{self._prefix}-checkpoints",
            server_id=coordinator.id,
            volume_id=self.volume.id,
            shutdown_before_detach=True,
            opts=self._child(),
            **_private(words.ATTACHMENT, _needed=True),  # or it would write checkpoints to its own disk
        )
        return coordinator

    def _workers(self) -> hetzner.ServerPool:
        user_data = bootstrap.hetzner_worker(
            network_range=self._settings.network_range, coordinator_address=self._plan.coordinator
        )
        return hetzner.ServerPool(
            f"{self._prefix}-worker",
            size=self._settings.nodes,
            server_type=self._settings.server_types.worker,
            fallback_server_types=list(self._settings.fallback_machine_types),
            fallback_locations=cast(list[hetzner.Location], list(self._settings.fallback_locations)),
            subnet_id=self.subnet.id,
            first_ip=self._plan.worker(0),
            user_data=user_data.text,
            # Another volume behind the same address would leave running workers with a stale NFS mount.
            replace_trigger=pulumi.Output.concat(user_data.fingerprint, "-", self.volume.id),
            **self._machine("worker"),
        )

    def _machine(self, role: str) -> dict[str, Any]:
        return {
            "image": self._settings.image,
            "location": self._settings.location,
            "public_ipv6": False,
            "labels": {"role": role},
            "ssh_keys": self._key_ids,
            "on_ssh_keys_change": self._settings.on_ssh_keys_change,
            "on_user_data_change": "keep",  # a new release of the bootstrap replaces no machine
            "allow_data_loss": True,  # all that must last is on the volume
            "opts": self._child(),
            "_resizable": True,  # so that `nodes` works in a protected cluster too
            **_private(words.machine(role)),
        }

    def _connect_command(self) -> pulumi.Output[str]:
        # Every cluster's coordinator has the same private address, so ssh would refuse the second one's host key.
        return pulumi.Output.format(
            "ssh -J root@{gateway} -o HostKeyAlias=trainshed-{id} root@{coordinator}",
            gateway=self.public_ip.ip_address,
            id=self.coordinator.id,
            coordinator=self._plan.coordinator,
        )

    def _outputs(self) -> GatewayOutputs:
        workers = [self._plan.worker(rank) for rank in range(self._settings.nodes)]
        billed = (self.public_ip, self.gateway, self.coordinator, self.workers, self.volume)
        # Under --target, a resource that was left out does not exist, and has no price.
        prices = pulumi.Output.all(*(resource.hourly_price for resource in billed))
        return {
            "nodes": self._settings.nodes,
            "machineType": self._settings.server_types.worker,
            "location": self._settings.location,
            "networkId": self.network.id,
            "networkRange": self._settings.network_range,
            "gatewayAddress": self.public_ip.ip_address,
            "coordinatorAddress": self._plan.coordinator,
            "workerAddresses": workers,
            "checkpointStorage": self.volume.id,
            "connectCommand": self._connect_command(),
            "hourlyPrice": prices.apply(lambda each: round(sum(filter(None, each)), 4)),
            "currency": self.gateway.currency,
            "jobAccess": bootstrap.jump_access(
                gateway_id=self.gateway.id,
                gateway_address=self.public_ip.ip_address,
                coordinator_id=self.coordinator.id,
                coordinator_address=self._plan.coordinator,
                worker_addresses=workers,
            ),
        }
