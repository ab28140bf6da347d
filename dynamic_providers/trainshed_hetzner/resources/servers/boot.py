"""The arguments that a server reads only when it is made. The API never shows them, so a label holds their hashes."""

from contextlib import suppress
from typing import Any

from pulumi.runtime.rpc import UNKNOWN

from ...cloud import payloads
from ...core.operation import Operation
from ...errors import HetznerError, NotKnownYet, suggest
from ...fields import leaves
from ...identity import MOVED_TO, OWNER, digest
from ...values import OUR_PREFIX
from ..ssh_key import SshKeyFields, fingerprint
from .fields import MachineFields

BOOT = OUR_PREFIX + "boot"  # hashes of what the server was created with, which the API never shows

MachineOperation = Operation[Any]


def boot_values(spec: MachineFields) -> dict[str, Any]:
    names = {"ssh_keys": "key_fingerprints", "user_data": "user_data", "replace_trigger": "replace_trigger"}
    return {argument: spec.values.get(name) or None for argument, name in names.items()}


def boot_hashes(spec: MachineFields, owner: str | None = None) -> dict[str, str]:
    """These hash the values' Python text, and running servers carry them: never change a value's type."""
    values = boot_values(spec) | {"owner": ""}
    return {name: digest(owner or spec.identity.owner, str(value), length=8) for name, value in values.items()}


def hashes_on(server: payloads.Server) -> dict[str, str]:
    names = ("ssh_keys", "user_data", "replace_trigger", "owner")
    return dict(zip(names, server.labels.get(BOOT, "").split("-"), strict=False))


def stale_boot_arguments(spec: MachineFields, servers: list[payloads.Server]) -> set[str]:
    """The arguments of which some server's label shows another value."""
    wanted, stale = boot_values(spec), set()
    for server in servers:
        labels, identity = server.labels, spec.identity
        renamed = labels.get(MOVED_TO) == identity.owner or labels.get(OWNER) == identity.moved_to
        hashes = boot_hashes(spec, labels.get(OWNER) if renamed else None)
        seen = hashes_on(server)
        if seen.get("owner") == hashes["owner"]:  # an adopted server's hashes have another salt
            stale |= {name for name in wanted if seen[name] != hashes[name] and wanted[name] != UNKNOWN}
    return stale


def edited_boot_arguments(op: MachineOperation, servers: list[payloads.Server]) -> set[str]:
    # Check cannot find a server that has lost its labels, so the state's count matters too.
    if op.previous is None or not (servers or op.previous.seats()):
        return set()
    wanted, recorded = boot_values(op.spec), boot_values(op.previous)
    return {name for name in wanted if wanted[name] != recorded[name]}


def observe_keys(op: MachineOperation, spec: MachineFields) -> dict[str, Any]:
    same = op.previous is None or op.previous.key_fingerprints == spec.key_fingerprints
    return {"ssh_keys": spec.ssh_keys} if same else {}


def key_id(op: MachineOperation, reference: str) -> str:
    if key := op.catalogue.ssh_key(reference):
        return key.id
    names = (key.name for key in op.catalogue.ssh_keys())
    raise HetznerError(
        f"The project has no SSH key {reference!r}. {suggest(reference, names)}", argument="existing_keys"
    )


def coming_keys(op: MachineOperation) -> list[SshKeyFields]:
    """The program's keys that `ssh_keys` reads or names. This run may yet make or replace them."""
    references = list(leaves(op.spec.values["ssh_keys"]))
    named = [key for key in op.program.others(op.spec, SshKeyFields) if key.values["name"] in references]
    return list(dict.fromkeys([*op.program.sources(op.spec, "ssh_keys", SshKeyFields), *named]))


def planned_boot_values(op: MachineOperation) -> dict[str, Any]:
    planned = {"key_fingerprints": _key_fingerprints(op)}
    if op.previous and not op.edits("ssh_keys") and planned["key_fingerprints"] != op.previous.key_fingerprints:
        is_drift = not (coming_keys(op) or "ssh_keys" in op.identity.wired or op.consents())
        if is_drift:
            op.warn("a key in ssh_keys was replaced outside Pulumi. Running servers keep the old key.")
        if is_drift or "ssh_keys" in op.identity.ignored:
            planned["key_fingerprints"] = op.previous.key_fingerprints
    if op.previous and op.edits("image"):  # an image's name and its id are the same, so the state's spelling stays
        with suppress(HetznerError, NotKnownYet):
            before, server_type = op.previous.as_asked().image, op.catalogue.server_type(op.spec.server_type)
            if op.catalogue.image(before, server_type) == op.catalogue.image(op.spec.image, server_type):
                planned["image"] = before
    return planned


def _key_fingerprints(op: MachineOperation) -> Any:
    """The fingerprints of `ssh_keys`. A name can stay while its key changes, and an id can change while it stays."""
    if "ssh_keys" in op.spec.opaque:
        return UNKNOWN
    references, coming = op.spec.ssh_keys, coming_keys(op)
    if any("public_key" in key.opaque for key in coming) or references.count(UNKNOWN) > len(coming):
        return UNKNOWN
    found = {fingerprint(key.public_key) for key in coming}
    for reference in set(references) - {UNKNOWN} - found - {key.values["name"] for key in coming}:
        if key := op.catalogue.ssh_key(reference):
            found.add(key.fingerprint)
        elif op.previous and reference in op.previous.ssh_keys:  # deleted since, which harms no server
            return op.previous.key_fingerprints if op.previous.ssh_keys == references else [*sorted(found), reference]
        elif not op.adopt_id:
            key_id(op, reference)
    return sorted(found)
