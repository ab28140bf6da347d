"""Says how to learn whether a resource inherits `retain_on_delete`. This runs in the user's program.

From CLI 3.158 the engine passes that option from parent to child, and the SDK keeps no record of it. The SDK does not
know the CLI's version either, so two of its features stand for that:

- Before 3.133, nothing is inherited.
- From 3.231, a transform is shown the inherited option.
- In between, a stack transformation notes each parent's options. A resource counts as perhaps retained, unless those
  show that no parent has the option.
"""

import pulumi
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.settings import monitor_supports_feature

from .provider import is_mocked
from .runs import once_per_run
from .transforms import has_transforms


def transforms_see_retention() -> bool:
    return monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_SENDS_OPTIONS_TO_HOOKS)


def may_inherit_unseen(opts: pulumi.ResourceOptions) -> bool:
    if not (opts.parent and _inherits_unseen()):
        return False
    if has_transforms(opts):  # they may set the option on a parent, and the SDK drops a False that they return
        return True
    while opts.retain_on_delete is None and opts.parent not in (None, pulumi.runtime.get_root_resource()):
        if (above := _parents().get(opts.parent)) is None or above.transforms:
            return True
        opts = above
    return bool(opts.retain_on_delete)


def watch_parents() -> None:
    """Runs when a program imports this package. An inline program is not watched, since it is imported earlier."""
    if pulumi.runtime.get_root_resource() and _inherits_unseen():
        pulumi.runtime.register_stack_transformation(_note)


def _inherits_unseen() -> bool:
    may_inherit = monitor_supports_feature(resource_pb2.RESOURCE_MONITOR_FEATURE_PARAMETERIZATION)
    return may_inherit and not (transforms_see_retention() or is_mocked())


def _parents() -> dict[pulumi.Resource | None, pulumi.ResourceOptions]:
    return once_per_run("parents", dict)


def _note(args: pulumi.ResourceTransformationArgs) -> None:
    pending = args.resource._transformations
    if pending and pending[-1] is not _note:
        pending.append(_note)  # the SDK is iterating this list, so the last call sees the final options
    _parents()[args.resource] = args.opts.merge(pulumi.ResourceOptions())  # a copy


watch_parents()
