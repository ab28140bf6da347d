"""One package's stand-in, in plain Python values."""

import secrets
from collections.abc import Collection, Mapping
from importlib import import_module

from trainshed.standins import PACKAGES
from trainshed.standins.defaults import default_type
from trainshed.standins.resource_type import Function, RefusalError, Request, ResourceType
from trainshed.standins.store import Properties, Record, Store
from trainshed.standins.wire import ASSET


class StandIn:
    def __init__(self, package: str, store: Store) -> None:
        module = import_module(f"trainshed.standins.{package}") if package in PACKAGES else None
        self.config: Properties = {}
        self._package = package
        self._store = store
        self._resources: Mapping[str, ResourceType] = module.RESOURCES if module else {}
        self._functions: Mapping[str, Function] = module.FUNCTIONS if module else {}

    def check(self, urn: str, inputs: Properties, olds: Properties | None = None) -> Properties:
        key = self._type(urn).auto_name
        if key is None or key in inputs:
            return inputs
        return inputs | {key: (olds or {}).get(key) or f"{_name(urn)}-{secrets.token_hex(4)[:7]}"}

    def changed(self, urn: str, old: Properties, new: Properties, ignored: Collection[str] = ()) -> list[str]:
        drifting = [key for key in self._type(urn).drifts(new) if key not in ignored]
        return sorted({key for key in old | new if _compared(old.get(key)) != _compared(new.get(key))}.union(drifting))

    def replaced_by(self, urn: str, changed: list[str]) -> list[str]:
        return [key for key in changed if key in self._type(urn).replace_on]

    def create(self, urn: str, inputs: Properties) -> Record:
        object_id = self._type(urn).id(self._request(urn, inputs))
        if self.read(urn, object_id):
            raise RefusalError(
                f"{_token(urn)} {object_id} already exists in this sandbox. "
                "Give the resource another name, or use another sandbox with --dir."
            )
        return self.update(urn, object_id, inputs)

    def read(self, urn: str, object_id: str) -> Record | None:
        return self._store.get(_token(urn), object_id)

    def refresh(self, urn: str, object_id: str) -> Record | None:
        record = self.read(urn, object_id)
        if record and (changes := self._type(urn).on_refresh(record["outputs"])):
            record["outputs"] |= changes
            self._store.put(record)
        return record

    def update(self, urn: str, object_id: str, inputs: Properties) -> Record:
        outputs = inputs | self._type(urn).outputs(self._request(urn, inputs))
        record = Record(type=_token(urn), id=object_id, inputs=inputs, outputs=outputs)
        self._store.put(record)
        return record

    def delete(self, urn: str, object_id: str) -> None:
        if record := self.read(urn, object_id):
            self._type(urn).check_delete(self._request(urn, record["inputs"]))
        self._store.remove(_token(urn), object_id)

    def invoke(self, token: str, arguments: Properties) -> Properties:
        if token not in self._functions:
            raise RefusalError(
                f"The sandbox's {self._package} stand-in does not answer the function {token}. "
                "To run this program in the sandbox, put a fixed value in place of that call."
            )
        return self._functions[token](Request(arguments, self.config, self._store))

    def _type(self, urn: str) -> ResourceType:
        kind = self._resources.get(_token(urn)) or default_type(_token(urn))
        if kind.with_setting and self.config.get(kind.with_setting[0]) in (True, "true"):
            return kind.with_setting[1]
        return kind

    def _request(self, urn: str, inputs: Properties) -> Request:
        return Request(inputs, self.config, self._store, _name(urn), self._type(urn).digest(urn, inputs))


def _compared(value: object) -> object:
    """A file counts by its hash alone, as in the real providers."""
    return value.get("hash") if isinstance(value, dict) and ASSET.items() <= value.items() else value


def _token(urn: str) -> str:
    return urn.split("::", 3)[2].rpartition("$")[2]


def _name(urn: str) -> str:
    return urn.split("::", 3)[3]
