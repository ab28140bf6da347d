"""What subnets and routes share: both are ranges inside a network."""

from contextlib import suppress
from ipaddress import IPv4Network
from typing import Any, ClassVar

from ..cloud import payloads
from ..core.child import Child, ChildFields, ChildSchema, may_go_in_this_run, parent_of
from ..core.operation import Preview
from ..errors import HetznerError, NotKnownYet
from ..fields import Arg, Change, arg
from ..values import Id
from .network import NetworkFields, children_of

DEFAULT_ROUTE = "0.0.0.0/0"
NetworkChild = Child[payloads.Network]


class NetworkChildSchema(ChildSchema):
    network_id: Arg[Id] = arg("The network.", Change.REPLACE, link="networks")


class NetworkChildFields(NetworkChildSchema, ChildFields):
    range_argument: ClassVar[str]
    most_per_network: ClassVar[int]


def network_range(preview: Preview[Any, NetworkChild]) -> IPv4Network:
    """The range that the network will have."""
    planned = preview.program.source(preview.spec, "network_id", NetworkFields)
    return IPv4Network((planned or parent_of(preview)).ip_range)


def staying_children(preview: Preview[Any, NetworkChild]) -> list[NetworkChild]:
    """The network's present subnets and routes that no resource checked so far will remove."""
    with suppress(NotKnownYet):
        return [it for it in children_of(parent_of(preview)) if not may_go_in_this_run(preview, it)]
    return []


def overlaps_nothing(preview: Preview[NetworkChildFields, NetworkChild]) -> None:
    spec, noun = preview.spec, preview.identity.kind.removeprefix("Network").lower()
    own, siblings = getattr(spec, spec.range_argument), preview.program.siblings(spec, "network_id", NetworkChildFields)
    if not preview.creating:
        return
    if sum(type(it) is type(spec) for it in siblings) >= spec.most_per_network:
        raise HetznerError(f"A network holds at most {spec.most_per_network} {noun}s. Use fewer.")
    ranges = [it.values[it.range_argument] for it in siblings if it.range_argument not in it.opaque]
    # `key_is_free` reports an equal one.
    ranges += [it.key for it in staying_children(preview) if (it.noun, it.key) != (noun, own)]
    for other in ranges:
        if own == other or (DEFAULT_ROUTE not in (own, other) and IPv4Network(own).overlaps(IPv4Network(other))):
            raise HetznerError(f"{spec.range_argument} {own} overlaps {other} in the same network. Choose another.")
