"""What one run's program has declared, which it tells each check. This runs in the user's program.

The engine shows a provider one resource at a time, and may change one server before it checks the next. So only the
program can say in time that an address is wanted, or that a resource is still declared.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from typing import Any

import pulumi

from .fields import Fields, leaves
from .identity import Identity, short
from .runs import once_per_run
from .values import LARGEST_POOL, text


@dataclass
class Declared:
    """Each provider is a process of its own, and hears only of its resources."""

    primary_ips: dict[str, set[int]] = field(default_factory=dict)  # by id: the providers that heard of it too late
    private_ips: set[str] = field(default_factory=set)
    owners: set[str] = field(default_factory=set)  # of all resources, shortened, and attachments' keys
    resources: dict[str, Any] = field(default_factory=dict)  # by owner
    providers: set[int] = field(default_factory=set)  # by `id()`
    told: set[int] = field(default_factory=set)  # those that have been sent a server

    def note_arguments(self, fields: type[Fields], arguments: Mapping[str, Any]) -> None:
        self.note_primary_ips([arguments.get(name) for name in fields.address_arguments])
        _when_known(arguments.get("networks"), lambda it: self._note_private_ips(it, 1))
        _when_known(
            arguments.get("first_ip"),
            lambda first: _when_known(arguments.get("size"), lambda size: self._note_private_ips(first, size)),
        )

    def note_primary_ips(self, ids: Any) -> None:
        _when_known(ids, lambda it: self.primary_ips.setdefault(str(text(it)), set(self.told)))

    def _note_private_ips(self, first: Any, count: Any) -> None:
        with suppress(ValueError, TypeError, OverflowError):  # an id, an awaitable, or a mistake for the check
            start = IPv4Address(str(text(first)))
            self.private_ips.update(str(start + rank) for rank in range(min(int(float(count)), LARGEST_POOL)))

    def note_resource(self, resource: Any, identity: Identity) -> None:
        self.resources[identity.owner] = resource
        self.owners.add(short(identity.owner))
        if identity.kind == "VolumeAttachment":
            self.owners.add(identity.key)

    def tell(self, provider: int, *, is_machine: bool) -> dict[str, str]:
        """The sets for a check, each as one text, since the SDK is slow to send long lists.

        `unheard` has the primary IPs that another provider may delete without knowing of this use.
        `others` says that the program has another provider, whose objects carry another mark.
        """
        others = {"others": "true"} if self.providers - {provider} else {}
        if not is_machine:
            return others | {"unheard": " ".join(it for it, late in self.primary_ips.items() if late - {provider})}
        self.told.add(provider)
        # Any other provider may delete a server along with a subnet before it hears of these, so all count.
        unheard = self.primary_ips if others else ()
        sets = {"primary_ips": self.primary_ips, "private_ips": self.private_ips, "owners": self.owners}
        told = {name: " ".join(it) for name, it in (sets | {"unheard": unheard}).items()}
        return told | others | ({"preview": "true"} if pulumi.runtime.is_dry_run() else {})


def declared_so_far() -> Declared:
    return once_per_run("declared", Declared)


def _when_known(value: Any, note: Callable[[Any], object]) -> None:
    """Notes each leaf as early as it can, without waiting for the others."""
    for leaf in leaves(value):
        if isinstance(leaf, pulumi.Output):
            leaf.apply(lambda it: _when_known(it, note))
        elif leaf is not None:
            note(leaf)
