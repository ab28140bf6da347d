"""The fields that Server and ServerPool share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pulumi import Input
from pydantic import AfterValidator, BeforeValidator

from ...core.labelled import NamedFields, NamedSchema
from ...fields import Arg, Argument, Change, Out, Strings, always, arg
from ...values import DNS_NAME, Flag, Id, Location, Name, Ordered, Text, Unordered, Word, at_most, lower, matching
from ..located import LocatedFields, LocatedSchema, Locations

USER_DATA_BYTES = 32 * 1024
BOOT_ONLY = ("ssh_keys", "user_data")


def _unix_text(value: Any) -> Any:
    """cloud-init does not know `#cloud-config` behind a BOM, and a shell does not know `/bin/sh\\r`."""
    return value.removeprefix("\ufeff").replace("\r\n", "\n") or None if isinstance(value, str) else value


def _user_data(value: str) -> str:
    if "\0" in value:
        raise ValueError("it holds NUL characters, as a UTF-16 file does; save it as UTF-8")
    if (size := len(value.encode())) > USER_DATA_BYTES:
        raise ValueError(f"it has {size} bytes and Hetzner takes {USER_DATA_BYTES}; let it download the rest")
    return value


def hostname(longest: int) -> AfterValidator:
    return matching(
        rf"(?=.{{1,{longest}}}$){DNS_NAME}",
        f"use up to {longest} letters, digits, hyphens and dots, with a letter or digit at both ends",
    )


BootPolicy = Annotated[Literal["refuse", "keep", "replace"], BeforeValidator(lower)]
UserDataPolicy = Annotated[Literal["refuse", "keep", "rebuild", "replace"], BeforeValidator(lower)]
ImagePolicy = Annotated[Literal["replace", "rebuild", "keep"], BeforeValidator(lower)]
UserData = Annotated[Annotated[str, AfterValidator(_user_data)] | None, BeforeValidator(_unix_text)]
_POLICY_DOC = "`refuse` stops the preview. `keep` warns, and only later servers get the new value. `replace` replaces."
_REBUILD_DOC = "`rebuild` wipes the disk, and keeps the id and the addresses."


class MachineSchema(LocatedSchema, NamedSchema):
    server_type: Arg[Word] = arg(
        "Such as `cpx22`.",
        Change.RESTART,
        when="if the disk and architecture fit; otherwise see `allow_data_loss`",
        loses=always,
    )
    fallback_server_types: Strings[Ordered[Word]] = arg(
        "Tried in order when a type is sold out.",
        Change.UPDATE,
        default=[],
        when="but resizes servers of a type it drops",
    )
    fallback_locations: Locations = arg(
        "Tried in order when every type is sold out. A pool moves whole.",
        Change.UPDATE,
        default=[],
        when="but replaces if it drops the one in use",
    )
    image: Arg[Word] = arg(
        "An image's name or id.",
        Change.REPLACE,
        when="unless `on_image_change` says otherwise",
        refers_to="images",
        changed_by="rebuild_server",
    )
    on_image_change: Arg[ImagePolicy] = arg(
        f"`replace` replaces. {_REBUILD_DOC} `keep` warns, and only later servers get the new image.",
        Change.RECORD,
        default="replace",
    )
    ssh_keys: Strings[Unordered[Name]] = arg(
        "Ids or names of the keys that root gets at first boot.",
        Change.REPLACE,
        default=[],
        when="only if `on_ssh_keys_change` says so",
        link="ssh_keys",
        spellings=True,
    )
    user_data: Argument[Input[str] | None, UserData] = arg(
        "For cloud-init at first boot, up to 32 KiB.",
        Change.REPLACE,
        default=None,
        when="only if `on_user_data_change` says so",
    )
    on_ssh_keys_change: Arg[BootPolicy] = arg(_POLICY_DOC, Change.RECORD, default="refuse")
    on_user_data_change: Arg[UserDataPolicy] = arg(f"{_POLICY_DOC} {_REBUILD_DOC}", Change.RECORD, default="refuse")
    replace_trigger: Arg[Text | None] = arg("Any text. Change it to get new servers.", Change.REPLACE, default=None)
    firewall_ids: Strings[Annotated[Unordered[Id], at_most(5, "firewalls on a server")]] = arg(
        "Firewalls, in force from the first boot. They need a public address.",
        Change.UPDATE,
        default=[],
        link="firewalls",
    )
    keep_disk: Arg[Flag] = arg(
        "Keep the disk's size in a resize, so that you can go back.", Change.RECORD, default=True
    )
    allow_data_loss: Arg[Flag] = arg(
        "Replace a server that was rebuilt outside Pulumi, or whose disk or architecture `server_type` does not fit.",
        Change.RECORD,
        default=False,
    )
    allow_deprecated_images: Arg[Flag] = arg("Accept an image that is being withdrawn.", Change.RECORD, default=False)
    shutdown_before_deletion: Arg[Flag] = arg("Shut down gracefully before deleting.", Change.RECORD, default=False)
    key_fingerprints = Out[list[str]]("The fingerprints of `ssh_keys`.", reveals=("ssh_keys",))
    current_location = Out[Location](
        "The location in use: `location` or a fallback.",
        reveals=("location", "fallback_locations"),
        follows=("location", "fallback_locations"),
    )


class MachineFields(MachineSchema, LocatedFields, NamedFields):
    network_argument: ClassVar[str]
    group_argument: ClassVar[str]

    def server_types(self) -> list[str]:
        """Those that a server may have, the preferred one first."""
        return list(dict.fromkeys([self.server_type, *self.fallback_server_types]))

    def locations(self) -> list[str]:
        return list(dict.fromkeys([self.location, *self.fallback_locations]))

    def seats(self) -> list["Seat"]:
        """What each of its servers takes up."""
        raise NotImplementedError


@dataclass(frozen=True)
class Seat:
    """What one server takes up, which no other can have. In a preview, its ids may be unknown."""

    name: str
    networks: Sequence[Mapping[str, Any]]  # as in a Server's `networks`
    group_id: str | None


def addresses_in(entry: Mapping[str, Any]) -> list[str]:
    return [*([entry["ip"]] if entry.get("ip") else []), *entry.get("alias_ips", [])]
