"""Checks an `image` that comes from a Snapshot of the same program, whose id the preview does not know yet."""

from typing import Any

from pulumi.runtime.rpc import UNKNOWN

from ...cloud import payloads
from ...core.operation import Preview
from ...errors import HetznerError
from ...fields import Fields
from .fields import MachineFields
from .harms import refuse_to_wipe
from .members import servers_of


def fits_its_snapshot(preview: Preview[MachineFields, Any]) -> None:
    spec, catalogue = preview.spec, preview.catalogue
    snapshot = preview.program.source(spec, "image", Fields)
    if "image" not in spec.unknown or snapshot is None or snapshot.identity.kind != "Snapshot":
        return
    rebuilt = [] if preview.creating or spec.on_image_change != "rebuild" else servers_of(preview.live)
    existing = preview.program.continued(spec, "image")
    if not existing:
        refuse_to_wipe(preview, rebuilt, ["image"])
    for it in map(catalogue.server_type, spec.server_types()):
        if existing:
            image = preview.api.one(payloads.Image, "images", existing)
            needs = image and (image.architecture, int(image.disk_size))
        else:
            needs = _disk_of_its_server(preview, snapshot)
        if needs and (it.architecture != needs[0] or it.disk < needs[1]):
            raise HetznerError(
                f"The snapshot {snapshot.identity.resource!r} needs an {needs[0]} server with a disk of {needs[1]} GB, "
                f"but {it.name} is {it.architecture} with {it.disk} GB. Choose another type, here or for its server."
            )
        for server in rebuilt:
            if needs and server.primary_disk_size < needs[1] and (spec.keep_disk or server.server_type == it):
                raise HetznerError(
                    f"The snapshot {snapshot.identity.resource!r} needs a disk of {needs[1]} GB, but {server.name} has "
                    f"{server.primary_disk_size} GB. Choose a larger server_type, with keep_disk=False."
                )


def _disk_of_its_server(preview: Preview[MachineFields, Any], snapshot: Fields) -> tuple[str, int] | None:
    """The architecture, and the least size that the disk can have."""
    if (server_id := snapshot.values["server_id"]) not in (None, UNKNOWN):
        server = preview.api.one(payloads.Server, "servers", server_id)
        return (server.server_type.architecture, server.primary_disk_size) if server else None
    if (builder := preview.program.source(snapshot, "server_id", MachineFields)) is None:
        return None
    return min((it.architecture, it.disk) for it in map(preview.catalogue.server_type, builder.server_types()))
