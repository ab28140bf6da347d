"""How a package's module describes its resources and look-ups."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass

from trainshed.standins.store import Properties, Store


class RefusalError(Exception):
    """A stand-in refuses a request. The user sees the message."""


@dataclass(frozen=True)
class Request:
    """A create, an update or a look-up. Keys are camelCase, and whole numbers are ints."""

    inputs: Properties
    config: Properties  # the provider's, such as `project` or `region`
    store: Store
    name: str = ""  # the Pulumi resource's; empty in a look-up
    digest: str = ""  # 64 hex digits to make ids from, the same until the resource is replaced


Function = Callable[[Request], Properties]


@dataclass(frozen=True)
class ResourceType:
    """How a stand-in gives one type of resource its id and outputs, and which changes replace it."""

    id: Callable[[Request], str]
    outputs: Function = lambda request: {}  # laid over the inputs
    replace_on: tuple[str, ...] = ()  # top-level inputs that the cloud cannot change in place
    auto_name: str | None = None  # the input that the real provider fills in, usually "name"
    drifts: Callable[[Properties], list[str]] = lambda inputs: []  # inputs that differ at every run
    check_delete: Callable[[Request], None] = lambda request: None  # raises RefusalError if the cloud would refuse
    on_refresh: Callable[[Properties], Properties] = lambda outputs: {}  # outputs that the cloud changes by itself
    with_setting: "tuple[str, ResourceType] | None" = None  # a provider's setting, and what it makes of this type

    def digest(self, urn: str, inputs: Properties) -> str:
        identity = json.dumps([urn, [inputs.get(key) for key in self.replace_on]], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()
