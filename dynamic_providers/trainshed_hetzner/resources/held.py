"""The servers that keep a firewall, group, address or volume from being deleted."""

from collections.abc import Collection, Iterable
from typing import Any

from ..cloud import payloads
from ..cloud.api import Api
from ..core.checks import TAKE_OVER_FIRST
from ..core.operation import Operation
from ..errors import HetznerError, some
from ..identity import Ownership


def servers_with(api: Api, ids: Collection[str]) -> list[payloads.Named]:
    return [it for it in (api.all(payloads.Named, "servers") if ids else []) if it.id in ids]


def existing_servers(api: Api, ids: Collection[str]) -> list[str]:
    """Leaves out deleted servers, which Hetzner can go on listing in the objects that they used."""
    return [it.id for it in servers_with(api, ids)]


def take_over_first(op: Operation[Any], servers: Iterable[payloads.Named]) -> str | None:
    is_early = any(op.has_yet_to_take_over(Ownership.of(it)) for it in servers)
    return TAKE_OVER_FIRST if is_early else None


def alias_step(op: Operation[Any]) -> str:
    former = op.recorded.identity.provider.rpartition("$")[2] if op.recorded else ""
    return f"Give the provider an alias of its former name, {former!r}, or parent"


def refuse_users(op: Operation[Any], live: payloads.Named, ids: Collection[str]) -> None:
    """Refuses to replace an object in use, where Pulumi may try to delete it with its servers in place."""
    if users := servers_with(op.api, ids):
        step = alias_step(op) if op.changes_provider else "Declare the new one under another resource name"
        names = some(f"{it.name} ({it.id})" for it in users)
        raise HetznerError(f"{live.name} cannot be replaced while it has servers: {names}. {step}.")


def refuse_strangers(op: Operation[Any], live: payloads.Named, ids: Collection[str]) -> None:
    """Refuses to replace what another stack's server uses. Pulumi would delete the dependants and only then fail."""
    if strangers := [it for it in servers_with(op.api, ids) if not op.goes_as_a_dependant(Ownership.of(it))]:
        step = take_over_first(op, strangers) or "Take it off them first, or undo the change."
        raise HetznerError(
            f"{live.name} cannot be replaced while servers that this run would not delete use it: "
            f"{some(f'{it.name} ({it.id})' for it in strangers)}. {step}"
        )
