"""The engine's transforms, which it calls after a resource's constructor has returned."""

import asyncio

import pulumi
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.settings import _get_callbacks, get_monitor

from .runs import once_per_run


def has_transforms(opts: pulumi.ResourceOptions) -> bool:
    """Whether the program has any of its own."""
    servers = [it for it in _CallbackServicer._servicers if it._monitor is get_monitor()]
    found = [*(opts.transforms or ()), *(it for server in servers for it in server._transforms)]
    return any(not str(getattr(it, "__module__", "")).startswith(f"{__package__}.") for it in found)


async def register_last(transform: pulumi.ResourceTransform) -> None:
    """Registers a stack transform once, after the program's own. Pulumi's function would wait for all resources."""

    async def register() -> None:
        if server := await callback_server():
            server.register_stack_transform(transform)

    await once_per_run("transform", lambda: asyncio.ensure_future(register()))


def callback_server() -> asyncio.Future[_CallbackServicer | None]:
    """Starts it once. The SDK would start one for each resource that asks while the first is starting."""
    return once_per_run("callbacks", lambda: asyncio.ensure_future(_get_callbacks()))
