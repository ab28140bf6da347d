import operator
from dataclasses import replace
from typing import Annotated, Any, Literal

from hcloud import locations, volumes
from pulumi import Input
from pydantic import BeforeValidator, Field

from ..cloud import payloads
from ..cloud.retries import IN_USE
from ..cloud.sdk import SDK
from ..core.checks import other_state
from ..core.child import claim_label
from ..core.effects import Effect
from ..core.labelled import (
    NAME_DOC,
    AdoptableSchema,
    NamedFields,
    NamedSchema,
    ProtectableSchema,
    labels_for,
)
from ..core.operation import Preview
from ..core.ownership import Standing
from ..errors import ApiError, Remedy
from ..fields import Arg, Argument, Change, Out, arg
from ..identity import Ownership
from ..resource import Resource
from ..values import Count, Flag, Text, lower, matching
from .data import DataHandler, may_inherit_retention, needs_consent, price_of, refuse_provider_move
from .located import LocatedFields, LocatedSchema, location_exists

VolumeName = Annotated[
    Text,
    matching(
        r"[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?",
        "use up to 64 of A-Z a-z 0-9 . _ - with a letter or digit at both ends",
    ),
]


class VolumeSchema(AdoptableSchema, ProtectableSchema, LocatedSchema, NamedSchema):
    name: Argument[Input[str] | None, VolumeName] = arg(NAME_DOC, Change.UPDATE, default=None)
    size: Arg[Annotated[Count, Field(ge=10, le=10240)]] = arg(
        "In GB, from 10 to 10240.",
        Change.REPLACE,
        when="unless it grows",
        loses=operator.gt,
        changed_by="resize_volume",
    )
    format: Arg[Annotated[Literal["ext4", "xfs"], BeforeValidator(lower)] | None] = arg(
        "The file system that a new volume gets.",
        Change.REPLACE,
        default=None,
        when="unless you remove the argument",
        loses=lambda _, new: new is not None,
    )
    allow_data_loss: Arg[Flag] = arg("Let an edit replace the volume, and lose its data.", Change.RECORD, default=False)
    replace_if_unused: Arg[Flag] = arg(
        "Let an edit replace the volume if it was never attached, even a retained one.", Change.RECORD, default=False
    )
    linux_device = Out[str]("Its path on the server that it is attached to.", follows=())


class VolumeFields(VolumeSchema, LocatedFields, NamedFields):
    pass


def keeps_its_data(preview: Preview[VolumeFields, payloads.Volume]) -> None:
    spec, previous, live = preview.spec, preview.previous, preview.live
    refuse_provider_move(preview, Remedy.LOSE_VOLUME)
    if (
        not (previous and preview.difference.replaces)
        or preview.consents()
        or (live and preview.handler.is_unused(live))
    ):
        return
    now = preview.handler.observe(live, spec) if live else previous.values
    edits = [f"{preview.term(n)} from {now[n]} to {spec.values[n]}" for n in sorted(preview.difference.replaces)]
    problem = f"Changing {' and '.join(edits)} needs a new, empty volume. Undo the edit."
    raise needs_consent(preview, problem, Remedy.LOSE_VOLUME)


def no_other_state_uses_it(preview: Preview[VolumeFields, payloads.Volume]) -> None:
    """A retained volume is another state's if it is attached to a server that a `destroy` would have deleted."""
    live = preview.live
    if preview.recorded or preview.rights is not Standing.FOUND or not (live and live.attached_to and preview.found):
        return
    server = preview.api.one(payloads.Named, "servers", live.attached_to)
    holder = Ownership.of(server) if server else None
    is_in_use = holder and preview.in_this_stack(holder) and not holder.retained
    if holder and is_in_use and (not preview.state_mark or not preview.may_have_marked(holder)):
        raise other_state(preview, preview.found)


class VolumeHandler(DataHandler[VolumeFields, payloads.Volume]):
    fields = VolumeFields
    collection, model, payload = "volumes", volumes.Volume, payloads.Volume
    checks = (location_exists, no_other_state_uses_it)
    replacement_checks = (keeps_its_data,)
    create_action = "create_volume"

    def create(self) -> None:
        spec, location = self.spec, locations.Location(name=self.spec.location)
        labels: Any = labels_for(self.op, spec, None)  # the SDK calls them a str
        self.api.run(SDK.volumes.create, spec.size, spec.name, labels, location, format=spec.format)

    def ownership(self, live: payloads.Volume) -> Ownership:
        found = super().ownership(live)
        inherits = may_inherit_retention(self.op, found) and not live.attached_to
        return replace(found, unfinished=found.unfinished or live.status == "creating", may_be_retained=inherits)

    def is_unused(self, live: payloads.Volume) -> bool:
        if live.attached_to or not self.op.consents("replace_if_unused"):
            return False
        # Hetzner drops old actions. Trust the list only if it still includes `create_volume`.
        history = {action.command for action in self.api.all(payloads.Action, f"volumes/{live.id}/actions")}
        return "create_volume" in history and not history & {"attach_volume", "detach_volume"}

    def losses(self, live: payloads.Volume | None) -> list[Effect]:
        is_ours = live and live.attached_to and self._foreign_server(live) is None
        detach = [Effect("delete", "attachments", live.id, live.name)] if live and is_ours else []
        return super().losses(live) + detach

    def is_ready(self, live: payloads.Volume) -> bool:
        return live.status != "creating"

    def observe(self, live: payloads.Volume, spec: VolumeFields) -> dict[str, Any]:
        file_system = live.format if spec.format or spec.identity.lookup else None
        return super().observe(live, spec) | {"format": file_system}

    def outputs(self, live: payloads.Volume) -> dict[str, Any]:
        pricing = self.op.catalogue.pricing()
        return {"linux_device": live.linux_device} | price_of(pricing, live.size * pricing.gigabyte_month)

    def replaces(self, declared: set[str], changed: set[str], live: payloads.Volume | None) -> set[str]:
        # Without consent, `up` refuses once an unknown value is known. With it, the preview shows the worst.
        may_go = declared & self.spec.unknown and (self.op.consents() or (live and self.is_unused(live)))
        return declared if may_go else declared - self.spec.unknown

    def update(self, live: payloads.Volume) -> None:
        super().update(live)
        if live.size < self.spec.size:
            self.api.run(SDK.volumes.resize, volumes.Volume(int(live.id)), self.spec.size)

    def refuse_if_held(self, live: payloads.Volume) -> None:
        if server := self._foreign_server(live):
            raise ApiError(IN_USE, f"{live.name} is still attached to {server.name} ({server.id}). Detach it first.")

    def release(self, live: payloads.Volume) -> None:
        self.refuse_if_held(live)
        if live.attached_to and self.api.one(payloads.Named, "servers", live.attached_to):
            self.api.run(SDK.volumes.detach, volumes.Volume(int(live.id)))

    def _foreign_server(self, live: payloads.Volume) -> payloads.Named | None:
        """The server that has the volume, unless this stack attached it there."""
        server = self.api.one(payloads.Named, "servers", live.attached_to) if live.attached_to else None
        claimed = server and claim_label("volume", live.id) in server.labels
        return None if server and claimed and self.op.in_this_stack(Ownership.of(server)) else server


class Volume(VolumeSchema, Resource, handler=VolumeHandler):
    """Block storage. An edit that would replace it is refused unless `allow_data_loss` is set."""
