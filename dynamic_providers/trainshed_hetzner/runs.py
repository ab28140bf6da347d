"""What lasts for one run of the program. An inline Automation API program runs many times in one process."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import pulumi
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.settings import _get_callbacks, get_monitor

T = TypeVar("T")


def once_per_run(name: str, make: Callable[[], T]) -> T:
    """Keeps the value on the run's root resource. A weak dictionary would never free a value that refers to its key."""
    root = pulumi.runtime.get_root_resource()
    values: dict[str, T] = vars(root).setdefault("_trainshed", {}) if root else {}
    if name not in values:
        values[name] = make()
    return values[name]


def has_transforms(opts: pulumi.ResourceOptions) -> bool:
    return bool(opts.transforms) or any(it._monitor is get_monitor() for it in _CallbackServicer._servicers)


def register_last_transform(transform: pulumi.ResourceTransform) -> asyncio.Future[None]:
    """Registers it once, after the program's own. Pulumi's function for that would wait for every earlier resource."""

    async def register() -> None:
        if callbacks := await _get_callbacks():
            callbacks.register_stack_transform(transform)

    return once_per_run(transform.__qualname__, lambda: asyncio.ensure_future(register()))
