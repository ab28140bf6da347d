"""Declaring a field once. The constructor's keywords, outputs, check, diff, state and reference page all follow.

A `Schema` class only declares, and has two subclasses. In the resource, its attributes are Pulumi outputs.
In the `Fields` class, in the provider's process, they are frozen plain values. Methods go there, where users see none.
"""

import enum
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, InitVar, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, dataclass_transform, get_args, overload

import pulumi
from pulumi.output import Unknown
from pulumi.runtime.rpc import UNKNOWN
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from .errors import NotKnownYet
from .identity import IDENTITY_KEY, Identity

T = TypeVar("T")
Given = TypeVar("Given")
Loses = Callable[[Any, Any], bool]

# Where the state shows drift in an argument that can destroy something, `asked_<name>` keeps the program's value.
ASKED = "asked_"


def always(_old: Any, _new: Any) -> bool:
    return True


class Change(enum.Enum):
    """What editing an argument does."""

    UPDATE = "updates"
    RESTART = "restarts"
    REPLACE = "replaces"
    RECORD = "is only recorded"


class Out(Generic[T]):
    """A value that Hetzner reports. It never counts as drift. It is secret if an argument that it `reveals` is.

    If it `follows` some arguments, an update of the others leaves it alone, so it stays known in their preview.
    """

    def __init__(
        self, doc: str, *, secret: bool = False, reveals: tuple[str, ...] = (), follows: tuple[str, ...] | None = None
    ) -> None:
        self.doc = doc
        self.secret = secret
        self.reveals = reveals
        self.follows = follows

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: pulumi.Resource, owner: type) -> pulumi.Output[T]: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        if isinstance(instance, pulumi.Resource):  # once registered, its outputs hide this descriptor
            raise AttributeError(self.name)
        if self.name in instance.opaque:
            raise NotKnownYet(self.name)
        return instance.values.get(self.name)


class Argument(Out[T], Generic[Given, T]):
    """A keyword that takes `Given`, and whose checked value is a `T`."""

    change: Change
    default: Any
    when: str
    loses: Loses | None
    link: str
    refers_to: str
    spellings: bool
    clears: bool
    changed_by: str
    annotation: Any

    if TYPE_CHECKING:

        def __set__(self, instance: object, value: Given) -> None: ...

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.annotation)

    @property
    def required(self) -> bool:
        return self.default is MISSING

    def blank(self) -> Any:
        return None if self.required else self.default


Arg = Argument[pulumi.Input[T], T]
Strings = Argument[pulumi.Input[Sequence[pulumi.Input[str]]] | None, T]


def arg(
    doc: str,
    change: Change,
    *,
    default: Any = MISSING,
    when: str = "",
    loses: Loses | None = None,
    link: str = "",
    refers_to: str = "",
    spellings: bool = False,
    clears: bool = False,
    changed_by: str = "",
) -> Any:
    """Declare an argument.

    `when` tells the reader of exceptions to `change`. `loses(old, new)` tells whether that edit may destroy something:
    an argument that replaces does so only then. A `link` holds ids from that collection, and checks may read it while
    they are unknown. `refers_to` names the collection for an argument such as `image`, which may hold an id but
    keeps no link to that object.
    With `spellings`, different texts can mean the same thing, so only the live object tells whether it changed.
    With `clears`, the default takes something away, so it applies only if the program wrote the argument.
    `changed_by` is the action by which the console can change it so that only a replacement would undo that.
    """
    argument: Argument[Any, Any] = Argument(doc)
    argument.change, argument.default, argument.when = change, default, when
    argument.loses = loses or (always if change is Change.REPLACE else None)
    argument.link, argument.spellings, argument.clears = link, spellings, clears
    argument.changed_by, argument.refers_to = changed_by, refers_to or link
    return argument


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(arg, field))
class _Keywords:
    """Makes type checkers build each resource's constructor from its fields."""


class Schema(_Keywords):
    if TYPE_CHECKING:
        resource_name: InitVar[str] = field(kw_only=False)
        opts: InitVar[pulumi.ResourceOptions | None] = field(default=None, kw_only=False)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, annotation in inspect.get_annotations(cls).items():
            if isinstance(argument := vars(cls).get(name), Argument):
                argument.annotation = get_args(annotation)[1]


class Fields(Schema):
    declared_arguments: ClassVar[dict[str, Argument[Any, Any]]] = {}
    declared_outputs: ClassVar[dict[str, Out[Any]]] = {}
    collection: ClassVar[str]  # its handler's
    name_argument: ClassVar[str] = "name"  # the one that defaults to `Identity.default_name`
    address_arguments: ClassVar[tuple[str, ...]] = ()  # those that hold the id of a primary IP

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        declared = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        cls.declared_arguments = {name: value for name, value in declared.items() if isinstance(value, Argument)}
        cls.declared_outputs = {name: value for name, value in declared.items() if type(value) is Out}

    def _hold(self, identity: Identity, values: Mapping[str, Any], opaque: frozenset[str]) -> Self:
        self.identity = identity
        self.values = values
        self.opaque = opaque  # unknown arguments that cannot be read even in part
        return self

    @cached_property
    def unknown(self) -> set[str]:
        return {name for name in self.declared_arguments if UNKNOWN in leaves(self.values.get(name))}

    @classmethod
    def stored(cls, properties: Mapping[str, Any]) -> Self:
        """Checked inputs or state. They are not validated again, so a stricter release still opens them."""
        values = {name: argument.blank() for name, argument in cls.declared_arguments.items()}
        values |= {name: plain(value) for name, value in properties.items() if name not in (IDENTITY_KEY, "__provider")}
        return object.__new__(cls)._hold(Identity.model_validate(properties[IDENTITY_KEY]), values, frozenset())

    @classmethod
    def parse(cls, properties: Mapping[str, Any], identity: Identity) -> tuple[Self, list[str]]:
        """A program's arguments in canonical form, and what is wrong with them."""
        values, opaque, problems = {}, set(), []
        for name, argument in cls.declared_arguments.items():
            values[name] = given = plain(properties.get(name, argument.blank()))
            if given is None and argument.required:
                problems.append(f"{name} is required.")
                continue
            unknown = UNKNOWN in leaves(given)
            if unknown and not argument.link:
                opaque.add(name)
            try:
                clean = argument.adapter.validate_python(given)
            except ValidationError as error:
                problems += [
                    _describe(name, e, name in identity.secrets) for e in error.errors() if e["input"] != UNKNOWN
                ]
                opaque.add(name)
            else:
                values[name] = given if given == UNKNOWN or name in opaque else clean
                if given == UNKNOWN and clean != UNKNOWN:  # a whole list is unknown, and so is its length
                    opaque.add(name)
        return object.__new__(cls)._hold(identity, values, frozenset(opaque)), problems

    def with_values(self, changes: Mapping[str, Any], identity: Identity | None = None) -> Self:
        values, opaque = {**self.values, **changes}, self.opaque - changes.keys()
        return object.__new__(type(self))._hold(identity or self.identity, values, opaque)

    def as_asked(self) -> Self:
        """The values as the program last gave them, where the state shows drift in their place."""
        kept = {key: value for key, value in self.values.items() if key.startswith(ASKED) and value is not None}
        asked = {key.removeprefix(ASKED): None if value == "" else value for key, value in kept.items()}
        return self.with_values(asked | dict.fromkeys(kept)) if kept else self

    def with_drift(self, seen: Mapping[str, Any]) -> Self:
        """The state of an object that shows these values."""
        asked, changes = self.as_asked().values, dict(seen)
        for name in (name for name in seen if self.declared_arguments[name].loses):
            if name in self.identity.secrets:  # the engine would not encrypt the further key
                del changes[name]
            else:
                changes[ASKED + name] = (
                    None if seen[name] == asked[name] else "" if asked[name] is None else asked[name]
                )
        return self.with_values(changes)

    def properties(self) -> dict[str, Any]:
        present = {name: value for name, value in self.values.items() if value is not None}
        return present | {IDENTITY_KEY: self.identity.model_dump(exclude_none=True)}


def plain(value: Any) -> Any:
    """A property as the engine sent it, with whole numbers restored and one marker for what is unknown."""
    if isinstance(value, Unknown):
        return UNKNOWN
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    else:
        yield value


def _describe(name: str, error: ErrorDetails, secret: bool) -> str:
    path = name + "".join(f"[{part!r}]" for part in error["loc"] if part != "[key]")
    if error["type"] == "missing":
        return f"{path} is required."
    if error["type"] == "extra_forbidden":
        return f"{path} is not a known key. Check its spelling."
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    value = error["input"]
    quotable = not secret and isinstance(value, str | int | float) and len(str(value)) <= 80
    quotable &= "\n" not in str(value).strip()
    return f"{path} {value!r} is not valid: {reason}." if quotable else f"{path} is not valid: {reason}."
