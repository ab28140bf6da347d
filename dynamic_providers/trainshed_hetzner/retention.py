"""Finds out whether a resource inherits `retain_on_delete`. This runs in the user's program.

From CLI 3.158 the engine passes that option from parent to child, and the SDK keeps no record of it. So a stack
transformation notes it for each resource that may become a parent.
"""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import pulumi
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.settings import monitor_supports_feature

from .runs import once_per_run
from .transforms import has_transforms, register_last_transform

Inherited = Literal["yes", "perhaps"] | None


class _Note(NamedTuple):
    retains: bool | None
    parent: pulumi.Resource | None
    is_transformed: bool  # the engine may call a transform, which may change the option


class Retention:
    def __init__(self) -> None:
        self._notes: dict[pulumi.Resource, _Note] = {}
        self._transformed: dict[tuple[str, str], set[bool]] = defaultdict(set)  # by type and name
        pulumi.runtime.register_stack_transformation(self._transformation)
        for resource, opts in _being_registered():
            resource._transformations = [*(resource._transformations or []), self._transformation]  # for its children
            self._note(resource, opts)

    async def inherited(self, opts: pulumi.ResourceOptions) -> Inherited:
        """Whether the parents retain a resource with these options."""
        # The SDK does not know the CLI's version. These features came with 3.133 and 3.182.
        if not (opts.parent and monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_PARAMETERIZATION)):
            return None
        await opts.parent.urn.future()  # by then, the transforms of all its parents have run
        found = self._from_above(self._note_of(opts))
        is_sure = monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_RESOURCE_HOOKS)
        return found if is_sure else found and "perhaps"

    def _from_above(self, note: _Note) -> Inherited:
        found = self._retains(note.parent) if note.parent else None
        if note.retains is False:  # the SDK drops a False from the options that a transform returns
            return "perhaps" if note.is_transformed and found else None
        return found

    def _retains(self, resource: pulumi.Resource) -> Inherited:
        if (note := self._notes.get(resource)) is None:
            return None if resource is pulumi.runtime.get_root_resource() else "perhaps"
        own = self._transformed[resource._type, resource._name] if note.is_transformed else {bool(note.retains)}
        if len(own) != 1:
            return "perhaps"
        return "yes" if True in own else self._from_above(note)

    def _note_of(self, opts: pulumi.ResourceOptions) -> _Note:
        above = opts.parent and self._notes.get(opts.parent)
        return _Note(opts.retain_on_delete, opts.parent, has_transforms(opts) or bool(above and above.is_transformed))

    def _note(self, resource: pulumi.Resource, opts: pulumi.ResourceOptions) -> None:
        # A resource that is only read passes nothing on.
        self._notes[resource] = self._note_of(opts if opts.id is None else pulumi.ResourceOptions())
        if self._notes[resource].is_transformed:
            register_last_transform(self._transform)

    def _transformation(self, args: pulumi.ResourceTransformationArgs) -> None:
        pending = args.resource._transformations
        if pending and pending[-1] != self._transformation:
            pending.append(self._transformation)  # the SDK is iterating this list, so the last call sees the result
        self._note(args.resource, args.opts)

    def _transform(self, args: pulumi.ResourceTransformArgs) -> None:
        self._transformed[args.type_, args.name].add(bool(args.opts.retain_on_delete))


def watch_retention() -> Retention:
    """Starts with the import of this package or, in an inline program, with its first `Provider`."""
    return once_per_run("retention", Retention)


def _being_registered() -> Iterator[tuple[pulumi.Resource, pulumi.ResourceOptions]]:
    """The resources that were declared before the watch began, as long as the SDK still holds their options."""
    for task in asyncio.all_tasks(asyncio.get_event_loop()):
        frame = getattr(task.get_coro(), "cr_frame", None)
        request = frame and frame.f_locals.get("rpc_function")
        held = inspect.getclosurevars(request).nonlocals if inspect.isfunction(request) else {}
        if isinstance(held.get("res"), pulumi.Resource) and isinstance(held.get("opts"), pulumi.ResourceOptions):
            yield held["res"], held["opts"]


if pulumi.runtime.get_root_resource():
    watch_retention()
