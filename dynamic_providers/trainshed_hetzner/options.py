"""Reads a resource's options as the engine gets them, after transformations and transforms. A provider is told none."""

import re
from collections.abc import Collection
from typing import Any

import pulumi

from .core.handler import HANDLERS
from .identity import IDENTITY_KEY
from .provider import duration
from .transforms import has_transforms, register_last_transform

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


def with_inherited(recorded: dict[str, Any]) -> dict[str, Any]:
    return recorded | {"retained": recorded["retained"] or recorded.get("parent_retains") == "yes"}


async def watch_transforms(opts: pulumi.ResourceOptions) -> None:
    """Registers a last transform if the program has any, since the engine runs them after the constructor."""
    if has_transforms(opts):
        await register_last_transform(_after_transforms)


def _after_transforms(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
    if not args.type_.startswith(TOKEN_PREFIX):
        return None
    opts, recorded = settled(args.opts, HANDLERS[args.type_.removeprefix(TOKEN_PREFIX)].fields.declared_arguments)
    given: pulumi.Output[Any] = pulumi.Output.from_input(args.props[IDENTITY_KEY])
    identity = given.apply(lambda it: with_inherited(it | recorded))
    # The SDK loses `replace_with` from options that a transform returns, and fails on `replacement_trigger`.
    same = args.opts.delete_before_replace and (opts.ignore_changes or None) == (args.opts.ignore_changes or None)
    return pulumi.ResourceTransformResult({**args.props, IDENTITY_KEY: identity}, None if same else opts)  # type: ignore[arg-type]
