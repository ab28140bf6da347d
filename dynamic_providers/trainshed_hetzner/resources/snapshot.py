from dataclasses import replace
from typing import Any

from hcloud import images, servers
from pulumi import Input
from pulumi.runtime.rpc import UNKNOWN

from ..cloud import payloads
from ..cloud.api import Api
from ..cloud.sdk import SDK, Harm
from ..core.handler import handler_for
from ..core.intent import Intent
from ..core.labelled import (
    AdoptableSchema,
    LabelledFields,
    LabelledSchema,
    ProtectableSchema,
    labels_for,
)
from ..core.operation import Operation, Preview
from ..core.ownership import Standing
from ..errors import HetznerError, Remedy
from ..fields import Arg, Argument, Change, Out, arg
from ..identity import Ownership
from ..resource import Resource
from ..values import Flag, Id, Name
from .data import DataHandler, may_inherit_retention, needs_consent, price_of, refuse_provider_move
from .servers.fields import MachineFields
from .servers.plan import POWER
from .servers.server import ServerFields

POLL_SECONDS = 5


class SnapshotSchema(AdoptableSchema, ProtectableSchema, LabelledSchema):
    server_id: Arg[Id | None] = arg(
        "The server whose disk it copies. Once the snapshot exists, remove this to let the server go.",
        Change.REPLACE,
        default=None,
        when="unless you remove the argument",
        loses=lambda _, new: new is not None,
        link="servers",
    )
    description: Argument[Input[str] | None, Name] = arg(
        "What the console shows. By default the resource's name and a hash of its identity.",
        Change.UPDATE,
        default=None,
    )
    wait_for_poweroff: Arg[Flag | None] = arg(
        "Copy the disk only once the server has switched itself off. A running server with `user_data` needs it set, "
        "to either value.",
        Change.RECORD,
        default=None,
    )
    allow_data_loss: Arg[Flag] = arg("Let another `server_id` replace the snapshot.", Change.RECORD, default=False)
    architecture = Out[str]("`x86` or `arm`. Only servers of that architecture can boot from it.", follows=())
    disk_size = Out[float]("The smallest disk, in GB, that can boot from it.", follows=())
    image_size = Out[float]("The GB that Hetzner bills.", follows=())
    hourly_price = Out[float]("The net price of one hour, from the API.")
    currency = Out[str]("The account's currency.")


class SnapshotFields(SnapshotSchema, LabelledFields):
    name_argument = "description"


SnapshotPreview = Preview[SnapshotFields, payloads.Snapshot]


def _source(op: Operation[SnapshotFields]) -> payloads.Server:
    if op.spec.server_id is None:
        raise HetznerError("There is no snapshot to keep, and server_id is not set. Name the server to copy.")
    if server := op.api.one(payloads.Server, "servers", op.spec.server_id):
        return server
    raise HetznerError(f"server_id {op.spec.server_id} does not exist in this project. Check the id.")


def _has_stopped(server: payloads.Server) -> bool:
    """Whether it is off, and not just for one of our own changes."""
    return server.status == "off" and server.labels.get(POWER) != "running"


def _await_source(op: Operation[SnapshotFields]) -> None:
    while not _has_stopped(_source(op)) and op.spec.wait_for_poweroff:
        op.api.pause(POLL_SECONDS, f"server {op.spec.server_id} to switch itself off")


def can_be_taken(preview: SnapshotPreview) -> None:
    """Refuses a snapshot that has no server to copy, before a replacement deletes the old one."""
    live, spec = preview.live, preview.spec
    if not preview.creating or "adopt_id" in spec.unknown:
        return
    if live and preview.handler.is_kept(live):
        if spec.server_id not in (None, live.server_id):
            preview.warn(f"it goes on with the retained snapshot {live.id}, and takes no new one.")
    elif live and spec.server_id is None and not preview.recorded:
        if not preview.takes_over:  # a check cannot tell `up --replace` from a state that lacks the snapshot
            raise HetznerError(
                f"Snapshot {live.id} cannot be replaced, since server_id is not set. "
                f"If this is no replacement, run {preview.take_over_step}."
            )
    elif spec.server_id != UNKNOWN:
        _source(preview)


def keeps_its_data(preview: SnapshotPreview) -> None:
    refuse_provider_move(preview, Remedy.LOSE_SNAPSHOT)
    if not (preview.previous and preview.live and preview.difference.replaces):
        return
    problem = (
        f"server_id names another server than the one that snapshot {preview.live.id} was taken of. "
        "To keep the snapshot, remove server_id. To add a second, declare another Snapshot."
    )
    if preview.previous.identity.retained:
        raise HetznerError(f"{problem} To replace it, first remove retain_on_delete and run `pulumi up`.")
    if not preview.consents():
        raise needs_consent(preview, problem, Remedy.LOSE_SNAPSHOT)


def first_boot_is_over(preview: SnapshotPreview) -> None:
    """Refuses to copy a disk whose user data may still be running. The API does not show when cloud-init ends."""
    spec = preview.spec
    is_new = preview.live is None or preview.difference.replaces or preview.plan_deletes_it
    if not (is_new and preview.creating) or spec.wait_for_poweroff is not None:
        return
    for server in preview.program.sources(spec, "server_id", MachineFields):
        boots = spec.server_id == UNKNOWN or preview.program.is_certain(Harm("wipe", "servers", str(spec.server_id)))
        if server.values["user_data"] and (boots or not _has_stopped(_source(preview))):
            raise HetznerError(
                f"It may copy the disk before the user_data of {server.identity.resource!r} has finished. "
                "End the user_data with `poweroff` and set wait_for_poweroff=True. "
                "Or set wait_for_poweroff=False to copy the disk at once."
            )


class SnapshotHandler(DataHandler[SnapshotFields, payloads.Snapshot]):
    fields = SnapshotFields
    collection, model, payload = "images", images.Image, payloads.Snapshot
    checks = (first_boot_is_over,)
    replacement_checks = (keeps_its_data, can_be_taken)
    create_action = "create_image"

    def fetch(self, object_id: str) -> payloads.Snapshot | None:
        live = super().fetch(object_id)
        return live if live and live.type == "snapshot" else None

    def create(self) -> None:
        spec = self.spec
        _await_source(self.op)
        server, labels = servers.Server(int(str(spec.server_id))), labels_for(self.op, spec, None)
        self.api.run(SDK.servers.create_image, server, spec.description, "snapshot", labels)

    def ownership(self, live: payloads.Snapshot) -> Ownership:
        found = super().ownership(live)
        return replace(found, may_be_retained=may_inherit_retention(self.op, found))

    def is_kept(self, live: payloads.Snapshot) -> bool:
        """Whether a `destroy` left the snapshot. Its server went then, so the program names a new one."""
        found = self.ownership(live)
        retained = (found.retained and not found.unfinished) or self.standing(live) is Standing.FOUND
        return retained and not self.op.recorded and not self.op.adopt_id

    def settle(self, live: payloads.Snapshot) -> bool:
        """Watches the status too, because Hetzner may list the action that makes it only under the server."""
        latest: payloads.Snapshot | None = live
        while latest and latest.status == "creating":
            self.api.pause(POLL_SECONDS, f"snapshot {live.id} to be ready")
            latest = self.fetch(live.id)
        return super().settle(live) or live.status == "creating"

    def observe(self, live: payloads.Snapshot, spec: SnapshotFields) -> dict[str, Any]:
        seen = super().observe(live, spec) | {"description": live.name}
        if spec.server_id is None and not spec.identity.lookup:
            return seen | {"server_id": None}
        # A snapshot's source cannot change. So if its server is gone, keep the server_id that the state has.
        if live.server_id != spec.server_id and not spec.identity.lookup and (self.op.previous or self.is_kept(live)):
            del seen["server_id"]
        return seen

    def outputs(self, live: payloads.Snapshot) -> dict[str, Any]:
        pricing = self.op.catalogue.pricing()
        sizes = {"architecture": live.architecture, "disk_size": live.disk_size, "image_size": live.image_size or 0}
        return sizes | price_of(pricing, (live.image_size or 0) * pricing.snapshot_gigabyte_month)

    def replaces(self, declared: set[str], changed: set[str], live: payloads.Snapshot | None) -> set[str]:
        if self.op.intent is Intent.DEPENDANT:  # it outlives its server, so it need not be deleted first
            return set()
        op = self.op
        is_unrecorded = not op.recorded or op.program.has_lost(self.spec)
        if live and is_unrecorded and not (op.adopt_id or self.is_kept(live)) and "server_id" in self.spec.unknown:
            found = op.program.continued(self.spec, "server_id")
            if found != live.server_id if found else self._gets_a_new_server():
                return {"server_id"}
        # Without consent, an id that may turn out the same is judged by `up`, once it is known.
        return declared if self.op.consents() or self._gets_a_new_server() else declared - self.spec.unknown

    def _gets_a_new_server(self) -> bool:
        program, previous = self.op.program, self.op.previous
        server = program.source(self.spec, "server_id", ServerFields)
        if (server and program.surely_replaces(server)) or (
            previous and program.surely_replaces_any([str(previous.server_id)])
        ):
            return True
        if previous and program.continued(self.spec, "server_id") not in (None, previous.server_id):
            return True
        if previous and program.is_certain(Harm("delete", "servers", str(previous.server_id))):  # a pool's member
            return "server_id" in self.spec.unknown
        return bool(server) and program.has_new_source(self.spec, "server_id")

    def is_ready(self, live: payloads.Snapshot) -> bool:
        return live.status == "available"

    def refuse_if_held(self, live: payloads.Snapshot) -> None:
        if self.spec.server_id is None:
            raise HetznerError(f"Snapshot {live.id} cannot be replaced, since server_id is not set.")

    def release(self, live: payloads.Snapshot) -> None:
        successor = self.op.program.planned(self.op.identity.current)
        if self.op.intent is Intent.DELETE and isinstance(successor, SnapshotFields):
            handler_for(self.op, successor).refuse_if_held(live)
            # A builder whose script fails never switches off, and then the old snapshot must stay.
            api = Api(self.api.session, successor.identity.timeouts.get("create"), self.op.gate)
            _await_source(replace(self.op, api=api, spec=successor))
            self.api.renew_deadline()


class Snapshot(SnapshotSchema, Resource, handler=SnapshotHandler):
    """A copy of a server's disk, which outlives the server. Pass its id as another server's `image`.

    An edit that would replace it is refused unless `allow_data_loss` is set.
    """
