"""Stops a preview in which `--target` leaves out a dependant of a resource that moves. This runs in the user's program.

The engine would delete that dependant, and make it again from its old arguments with no check. No provider is told.
"""

from typing import Any

import pulumi
from pulumi.runtime.rpc import UNKNOWN

from .declared import Declared
from .fields import leaves, plain


async def refuse_if_left_out(resource: Any, run: Declared) -> Any:
    """Such a dependant shows as being created, but with its old inputs, in which the source's id is known."""
    if await resource.id.is_known():
        return
    for name, owners in (await _checked(resource)).get("wired", {}).items():
        is_link = getattr(resource._fields.declared_arguments.get(name), "link", "")
        for source in filter(None, map(run.resources.get, owners)) if is_link else ():
            # A source that stays returns its state, which may have `moves` from an earlier run.
            moves = not await source.id.is_known() and (await _checked(source)).get("moves")
            if moves and await _is_wholly_known(getattr(resource, name)):
                raise pulumi.RunError(
                    f"{type(resource).__name__} {resource._name!r} would be deleted with {source._name!r}, and "
                    "--target would make it again from arguments that may no longer fit. Add --target-dependents."
                )


async def _checked(resource: Any) -> dict[str, Any]:
    """The identity in the inputs that the engine sent back."""
    return await resource._checked_identity.future() or {}


async def _is_wholly_known(output: pulumi.Output[Any]) -> bool:
    return await output.is_known() and UNKNOWN not in leaves(plain(await output.future(with_unknowns=True)))
