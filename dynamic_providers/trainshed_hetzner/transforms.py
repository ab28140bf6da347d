"""The engine's transforms, which it calls after a resource's constructor has returned."""

import asyncio

import pulumi
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.settings import _get_callbacks, get_monitor

from .runs import once_per_run


def has_transforms(opts: pulumi.ResourceOptions) -> bool:
    return bool(opts.transforms) or any(it._monitor is get_monitor() for it in _CallbackServicer._servicers)


def register_last_transform(transform: pulumi.ResourceTransform) -> asyncio.Future[None]:
    """Registers a stack transform once, after the program's own. Pulumi's function would wait for all resources."""

    async def register() -> None:
        if callbacks := await _get_callbacks():
            callbacks.register_stack_transform(transform)

    return once_per_run(transform.__qualname__, lambda: asyncio.ensure_future(register()))
