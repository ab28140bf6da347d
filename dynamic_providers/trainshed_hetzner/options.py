"""Reads a resource's options as the engine gets them, after transformations and transforms. A provider is told none."""

import re
from collections.abc import Collection
from typing import Any

import pulumi

from .core.handler import HANDLERS
from .identity import IDENTITY_KEY
from .provider import duration
from .retention import transforms_see_retention
from .transforms import callback_server, has_transforms, register_last

TOKEN_PREFIX = "pulumi-python:dynamic/hetzner:"


def settled(opts: pulumi.ResourceOptions, arguments: Collection[str]) -> tuple[pulumi.ResourceOptions, dict[str, Any]]:
    """The options to register with, and what the resource's identity records of them."""
    # The old object and the new would carry one owner label, and often one name.
    opts = opts.merge(pulumi.ResourceOptions(delete_before_replace=True))
    paths = [path for path in opts.ignore_changes or [] if path not in ("*", '["*"]', "[*]")]
    if paths != (opts.ignore_changes or []):  # the engine would hold back the identity too, and with it these options
        opts.ignore_changes = paths = [*paths, *arguments]
    limits = {verb: getattr(opts.custom_timeouts, verb, None) for verb in ("create", "update", "delete", "read")}
    return opts, {
        "retained": bool(opts.retain_on_delete),
        "protected": (getattr(opts.parent, "_protect", None) if opts.protect is None else opts.protect) or None,
        "timeouts": {verb: duration(limit, f"custom_timeouts.{verb}") for verb, limit in limits.items() if limit},
        "ignored": sorted({name for path in paths for name in re.findall(r"\w+", path)[:1]} & set(arguments)),
    }


async def watch_transforms(opts: pulumi.ResourceOptions, transforms: list[pulumi.ResourceTransform]) -> None:
    """Has the engine show us the final options, if they may differ from the constructor's.

    `transforms` is the resource's own list. The SDK reads it only once it has the inputs.
    """
    if has_transforms(opts):
        await register_last(_after_transforms)
    elif opts.parent and transforms_see_retention():
        await callback_server()
        transforms.append(_after_transforms)


async def _after_transforms(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
    if not args.type_.startswith(TOKEN_PREFIX):
        return None
    opts, recorded = settled(args.opts, HANDLERS[args.type_.removeprefix(TOKEN_PREFIX)].fields.declared_arguments)
    given: pulumi.Output[Any] = pulumi.Output.from_input(args.props[IDENTITY_KEY])
    before = await given.future() or {}
    # The SDK loses `replace_with` from options that a transform returns, and fails on `replacement_trigger`.
    same = args.opts.delete_before_replace and (opts.ignore_changes or None) == (args.opts.ignore_changes or None)
    if same and all(before.get(key) == it for key, it in recorded.items()):
        return None
    if recorded["retained"] and not before.get("retained") and transforms_see_retention():
        recorded["parent_retains"] = "yes"
    identity = given.apply(lambda it: it | recorded)
    return pulumi.ResourceTransformResult({**args.props, IDENTITY_KEY: identity}, None if same else opts)  # type: ignore[arg-type]
