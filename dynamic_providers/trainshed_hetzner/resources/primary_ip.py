from typing import Annotated, Any, Literal

from hcloud import locations, primary_ips
from pydantic import BeforeValidator

from ..cloud import payloads
from ..cloud.retries import IN_USE
from ..cloud.sdk import SDK
from ..core.labelled import AdoptableSchema, LabelledHandler, NamedFields, NamedSchema, ProtectableSchema, labels_for
from ..core.operation import Preview
from ..errors import ApiError, HetznerError, Remedy
from ..fields import Arg, Change, Out, arg
from ..identity import OWNER, Ownership
from ..resource import Resource
from ..values import Flag, lower
from .held import refuse_strangers, refuse_users, servers_with
from .located import LocatedFields, LocatedSchema, location_exists


class PrimaryIpSchema(AdoptableSchema, ProtectableSchema, LocatedSchema, NamedSchema):
    type: Arg[Annotated[Literal["ipv4", "ipv6"], BeforeValidator(lower)]] = arg(
        "`ipv4` or `ipv6`.", Change.REPLACE, default="ipv4"
    )
    auto_delete: Arg[Flag] = arg("Delete it with the server that has it.", Change.UPDATE, default=False)
    ip_address = Out[str]("The address, or for IPv6 the /64 range.", follows=())


class PrimaryIpFields(PrimaryIpSchema, LocatedFields, NamedFields):
    address_arguments = ("adopt_id",)


def protection_excludes_auto_delete(preview: Preview[PrimaryIpFields, payloads.PrimaryIp]) -> None:
    if preview.spec.auto_delete is True and "delete_protection" in preview.difference.left:
        raise HetznerError("auto_delete cannot be set while the address is protected.", remedy=Remedy.UNPROTECT)
    protections = {"delete_protection": preview.spec.delete_protection, "protect=True": preview.identity.protected}
    for name in (name for name, on in protections.items() if on is True and preview.spec.auto_delete is True):
        raise HetznerError(f"auto_delete and {name} contradict each other. Remove one.")


def refuse_doomed_address(preview: Preview[Any, Any]) -> None:
    """Refuses an address that a server may delete, since its provider hears too late that the program names it."""
    for address_id in filter(None, (preview.spec.values[name] for name in preview.spec.address_arguments)):
        if preview.previous and address_id in preview.previous.values.values():
            continue
        if _goes_with_a_deleted_server(preview, address_id):
            raise HetznerError(f"Primary IP {address_id} is being deleted with its server. Choose another.")
        if preview.program.will_delete("primary_ips", address_id) or _is_held_elsewhere(preview, address_id):
            raise HetznerError(
                f"Primary IP {address_id} would be deleted by the server that gives it up, before this resource has "
                f'it. Declare it as PrimaryIp(adopt_id="{address_id}", auto_delete=False), outside any `apply`, and '
                "run `pulumi up`, and then move it."
            )


def _goes_with_a_deleted_server(preview: Preview[Any, Any], address_id: str) -> bool:
    """A server vanishes from the API before its addresses do."""
    address = preview.api.one(payloads.PrimaryIp, "primary_ips", address_id) if address_id.isdecimal() else None
    holder_id = address.assignee_id if address and address.auto_delete else None
    return holder_id is not None and preview.api.one(payloads.Named, "servers", holder_id) is None


def _is_held_elsewhere(preview: Preview[Any, Any], address_id: str) -> bool:
    """Whether the address dies with a server whose plan only another provider knows."""
    if not (address_id.isdecimal() and preview.program.is_unheard(preview.spec, address_id)):
        return False
    address = preview.api.one(payloads.PrimaryIp, "primary_ips", address_id)
    if not (address and address.auto_delete and address.assignee_id):
        return False
    holder = preview.api.one(payloads.Named, "servers", address.assignee_id)
    if holder is None or OWNER not in holder.labels or (preview.found and preview.found.id == holder.id):
        return False
    return not preview.program.has_checked(Ownership.of(holder))


class PrimaryIpHandler(LabelledHandler[PrimaryIpFields, payloads.PrimaryIp]):
    fields = PrimaryIpFields
    collection, model, payload = "primary_ips", primary_ips.PrimaryIP, payloads.PrimaryIp
    editable = ("auto_delete",)
    checks = (location_exists, protection_excludes_auto_delete, refuse_doomed_address)
    repair_checks = (protection_excludes_auto_delete,)

    def create(self) -> None:
        spec, labels = self.spec, labels_for(self.op, self.spec, None)
        location = locations.Location(name=spec.location)
        self.api.run(
            SDK.primary_ips.create, spec.type, spec.name, location, auto_delete=spec.auto_delete, labels=labels
        )

    def outputs(self, live: payloads.PrimaryIp) -> dict[str, Any]:
        pricing = self.op.catalogue.pricing()
        price = pricing.address(live.type, live.location)
        return {"ip_address": live.ip, "hourly_price": price, "currency": pricing.currency}

    def refuse_if_held(self, live: payloads.PrimaryIp) -> None:
        refuse = refuse_users if self.op.changes_provider else refuse_strangers
        refuse(self.op, live, [live.assignee_id] if live.assignee_id else [])

    def users(self, live: payloads.PrimaryIp) -> list[payloads.Named]:
        return servers_with(self.api, [live.assignee_id] if live.assignee_id else [])

    def release(self, live: payloads.PrimaryIp) -> None:
        if live.assignee_id:
            raise ApiError(IN_USE, f"{live.ip} is still assigned to server {live.assignee_id}. Unassign it first.")


class PrimaryIp(PrimaryIpSchema, Resource, handler=PrimaryIpHandler):
    """A public address that outlives the server that has it. Give it to a Server as `primary_ipv4_id`."""
