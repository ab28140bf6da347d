from dataclasses import replace
from typing import Any

from hcloud import servers, volumes
from pulumi.runtime.rpc import UNKNOWN

from ..cloud import payloads
from ..cloud.retries import IN_USE
from ..cloud.sdk import SDK, Request, request_of
from ..core.checks import refuse_protected, refuse_sharing
from ..core.child import (
    Child,
    ChildFields,
    ChildHandler,
    ChildSchema,
    key_is_free,
    may_go_in_this_run,
    parent_of,
)
from ..core.effects import Effect
from ..core.handler import OUT_OF_STEP
from ..core.intent import Intent
from ..core.operation import Operation, Preview
from ..errors import ApiError, HetznerError, NotKnownYet
from ..fields import Arg, Change, Fields, arg
from ..identity import Ownership, parts
from ..resource import Resource
from ..values import Flag, Id
from .servers.fields import MachineFields
from .servers.lockstep import run_together
from .servers.machine import Machine
from .servers.plan import STOPS
from .volume import VolumeFields

VOLUMES_PER_SERVER = 16


class VolumeAttachmentSchema(ChildSchema):
    server_id: Arg[Id] = arg("The server.", Change.REPLACE, link="servers")
    volume_id: Arg[Id] = arg("The volume, which need not belong to this stack.", Change.REPLACE, link="volumes")
    automount: Arg[Flag] = arg(
        "Ask Hetzner to mount it when attaching. Unreliable beside `user_data`.", Change.RECORD, default=False
    )
    shutdown_before_detach: Arg[Flag] = arg(
        "Shut the server down first, so that it unmounts the volume. It is started again, unless it is being replaced.",
        Change.RECORD,
        default=False,
    )


class VolumeAttachmentFields(VolumeAttachmentSchema, ChildFields):
    pass


AttachmentPreview = Preview[VolumeAttachmentFields, Child[payloads.Server]]


def _volume(op: Operation[VolumeAttachmentFields]) -> payloads.Volume:
    if op.spec.volume_id == UNKNOWN:
        raise NotKnownYet
    if volume := op.api.one(payloads.Volume, "volumes", op.spec.volume_id):
        return volume
    raise HetznerError(f"volume_id {op.spec.volume_id} does not exist in this project. Check the id.")


def share_a_location(preview: AttachmentPreview) -> None:
    if not preview.creating:
        return
    volume = preview.program.source(preview.spec, "volume_id", VolumeFields)
    server = preview.program.source(preview.spec, "server_id", MachineFields)
    volume_at = volume.location if volume else _volume(preview).location
    is_placed = server is None or (server.fallback_locations and preview.spec.server_id != UNKNOWN)
    places = server.locations() if server and not is_placed else [parent_of(preview).location]
    if volume_at not in places:
        raise HetznerError(
            f"The volume is in {volume_at} and the server in {' or '.join(places)}. Put both in one location."
        )


def volume_has_one_server(preview: AttachmentPreview) -> None:
    refuse_sharing(preview, "volume_id", VolumeFields)


def existing_volume_is_free(preview: AttachmentPreview) -> None:
    """Also looks ahead to a volume that this run adopts or finds, whose id Pulumi does not know yet."""
    spec, program, live = preview.spec, preview.program, preview.live
    if not preview.creating:
        return
    volume_id = program.continued(spec, "volume_id") if spec.volume_id == UNKNOWN else spec.volume_id
    # Its replacement deletes the attachment that the state records, and no other.
    is_deleted = preview.recorded and not (preview.recorded.identity.retained or program.has_lost(spec))
    is_leftover = live and not is_deleted and not preview.handler.is_disposable(live)
    if live and is_leftover and spec.volume_id == UNKNOWN and live.key != volume_id:
        raise HetznerError(f"An earlier run attached volume {live.key} under this resource's name. Detach it first.")
    volume = preview.api.one(payloads.Volume, "volumes", volume_id) if volume_id else None
    if not (volume and volume.attached_to) or volume.attached_to in (
        spec.server_id,
        program.continued(spec, "server_id"),
    ):
        return
    # If this resource made that attachment, its replacement removes it first.
    holder = preview.api.one(payloads.Server, "servers", volume.attached_to)
    if holder and not may_go_in_this_run(preview, Child(holder, "volume", volume.id)):
        raise HetznerError(f"{volume.name} is attached to server {volume.attached_to}. Detach it there first.")


def server_has_room(preview: AttachmentPreview) -> None:
    if len(preview.program.siblings(preview.spec, "server_id", VolumeAttachmentFields)) >= VOLUMES_PER_SERVER:
        raise HetznerError(f"A server takes at most {VOLUMES_PER_SERVER} volumes. Use fewer, larger ones.")


class VolumeAttachmentHandler(ChildHandler[VolumeAttachmentFields, payloads.Server]):
    fields = VolumeAttachmentFields
    collection, model, payload = "servers", servers.Server, payloads.Server
    noun, parent_argument, key_argument = "volume", "server_id", "volume_id"
    checks = (key_is_free, share_a_location, volume_has_one_server, existing_volume_is_free, server_has_room)
    note_suffixes = (STOPS,)

    def notes(self, parent: payloads.Named) -> dict[str, str]:
        """The server's mark, to detect a take-over, and this resource's key, to recognise it after a stack rename."""
        note = f"{Ownership.of(parent).mark or 0}.{self.op.identity.key}"
        return {STOPS: note} if self.spec.shutdown_before_detach else {}

    def ownership(self, live: Child[payloads.Server]) -> Ownership:
        found, server = super().ownership(live), Ownership.of(live.parent)
        _, then = parts(live.parent.labels.get(live.label + STOPS, ""), 2)
        if then and server.mark not in (None, then) and not found.unfinished:  # its shutdown is another's to order
            return replace(found, mark=server.mark, present=server.present)
        return found

    def repairs(self, live: Child[payloads.Server], spec: VolumeAttachmentFields) -> list[str]:
        is_noted = (live.label + STOPS in live.parent.labels) == (spec.values["shutdown_before_detach"] is True)
        # An earlier release's attachment has no mark, and gets both labels at its next update.
        return super().repairs(live, spec) if is_noted or not live.ownership.mark else [OUT_OF_STEP]

    def children(self, parent: payloads.Server) -> dict[str, dict[str, Any]]:
        return {volume_id: {} for volume_id in parent.volumes}

    def add(self, parent: payloads.Server) -> None:
        volume, server = _volume(self.op), servers.Server(int(parent.id))
        if volume.attached_to not in (None, parent.id):
            raise ApiError(IN_USE, f"{volume.name} is attached to server {volume.attached_to}. Detach it there first.")
        self.api.run(SDK.volumes.attach, volumes.Volume(int(volume.id)), server, self.spec.automount)

    def losses(self, live: Child[payloads.Server] | None) -> list[Effect]:
        if live is None:
            return []
        server, state = live.parent, self.op.recorded
        losses = [Effect("delete", "attachments", live.key, live.key)]
        stops = state.values["shutdown_before_detach"] if state else live.label + STOPS in server.labels
        if stops and server.status != "off":
            because = self.op.because_of(["shutdown_before_detach"])
            losses.append(Effect("restart", "servers", server.id, server.name, because))
        return losses

    def removal(self, child: Child[payloads.Server]) -> Request:
        if self.spec.shutdown_before_detach and self.op.intent is Intent.DELETE:
            op, server, found = self.op, child.parent, Ownership.of(child.parent)
            is_destroy = not (op.checked or op.program.others(self.spec, Fields))
            if is_destroy and server.status != "off" and op.in_this_stack(found) and not found.retained:
                refuse_protected(op, [server], "This would shut down")  # for a `destroy` that is sure to fail
            run_together(self.api, [Machine(op, server).stop_for_now()])
        return request_of(SDK.volumes.detach, volumes.Volume(int(child.key)))

    def sweep(self) -> None:
        super().sweep()
        server = self.spec.shutdown_before_detach and self.api.one(payloads.Server, "servers", self.spec.server_id)
        if server and not self._stays_off(server):
            run_together(self.api, [Machine(self.op, server).resume()])

    def _stays_off(self, server: payloads.Server) -> bool:
        """A delete cannot tell `destroy` from --target. A server that stays off is started by its next update."""
        program = self.op.program
        may_be_going = self.op.identity.needed and not program.has_checked(Ownership.of(server))
        return bool(may_be_going) or program.replacements.deletes("Server", server.id)


class VolumeAttachment(VolumeAttachmentSchema, Resource, handler=VolumeAttachmentHandler):
    """Attaches a volume to a server. Its id is `<server_id>-<volume_id>`."""
