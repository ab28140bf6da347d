"""Reads a resource's options as the engine gets them, after transformations and transforms. A provider is told none."""

import asyncio
import re
from collections.abc import Collection
from typing import Any

import pulumi
from pulumi.runtime.proto.resource_pb2 import TransformRequest, TransformResponse

from .core.handler import HANDLERS
from .identity import IDENTITY_KEY
from .provider import duration, is_mocked
from .retention import transforms_see_retention
from .runs import once_per_run
from .transforms import has_transforms, register_last

TOKEN_PREFIX = "pulumi-python:dynamic/hetzner:"
_VERBS = ("create", "update", "delete", "read")


def settled(opts: pulumi.ResourceOptions, arguments: Collection[str]) -> tuple[pulumi.ResourceOptions, dict[str, Any]]:
    """The options to register with, and what the resource's identity records of them."""
    # The old object and the new would carry one owner label, and often one name.
    opts = opts.merge(pulumi.ResourceOptions(delete_before_replace=True))
    paths = [path for path in opts.ignore_changes or [] if path not in ("*", '["*"]', "[*]")]
    if paths != (opts.ignore_changes or []):  # the engine would hold back the identity too, and with it these options
        opts.ignore_changes = paths = [*paths, *arguments]
    limits = {verb: getattr(opts.custom_timeouts, verb, None) for verb in _VERBS}
    return opts, {
        "retained": bool(opts.retain_on_delete),
        "protected": (getattr(opts.parent, "_protect", None) if opts.protect is None else opts.protect) or None,
        "timeouts": {verb: duration(limit, f"custom_timeouts.{verb}") for verb, limit in limits.items() if limit},
        "ignored": sorted({name for path in paths for name in re.findall(r"\w+", path)[:1]} & set(arguments)),
    }


async def watch_transforms(opts: pulumi.ResourceOptions) -> None:
    """Has the engine show us the final options, if transforms or a parent may change the constructor's."""
    transformed = has_transforms(opts)
    if (transformed or (opts.parent and transforms_see_retention())) and not is_mocked():
        # Once for each reason, since the program may register its transforms after its first child.
        await once_per_run(f"transform {transformed}", _register)


def _register() -> asyncio.Future[None]:
    """In a thread, since CLIs before 3.180 answer only once the event loop has served the program's own transforms."""
    return asyncio.ensure_future(asyncio.to_thread(register_last, _after_transforms))


def _after_transforms(request: TransformRequest) -> TransformResponse:
    if not (request.type.startswith(TOKEN_PREFIX) and IDENTITY_KEY in request.properties):
        return TransformResponse()
    final, identity = request.options, request.properties.fields[IDENTITY_KEY].struct_value
    given = pulumi.ResourceOptions(
        protect=final.protect,
        retain_on_delete=final.retain_on_delete,
        ignore_changes=list(final.ignore_changes),
        custom_timeouts=pulumi.CustomTimeouts(**{it: getattr(final.custom_timeouts, it) or None for it in _VERBS}),
    )
    opts, recorded = settled(given, HANDLERS[request.type.removeprefix(TOKEN_PREFIX)].fields.declared_arguments)
    final.delete_before_replace, final.ignore_changes[:] = True, opts.ignore_changes or []
    while "value" in identity:  # a transform has made it secret
        identity = identity.fields["value"].struct_value
    if recorded["retained"] and not identity["retained"] and "parent_retains" not in identity:
        recorded["parent_retains"] = "yes"  # or a transform, which comes to the same
    identity.update(recorded)
    return TransformResponse(properties=request.properties, options=final)
