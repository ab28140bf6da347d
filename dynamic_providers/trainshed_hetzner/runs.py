"""Values that last for one run of the program. An inline Automation API program runs many times in one process."""

from collections.abc import Callable
from typing import TypeVar

import pulumi

T = TypeVar("T")


def once_per_run(name: str, make: Callable[[], T]) -> T:
    """Keeps the value on the run's root resource. A weak dictionary would never free a value that refers to its key."""
    root = pulumi.runtime.get_root_resource()
    values: dict[str, T] = vars(root).setdefault("_trainshed", {}) if root else {}
    if name not in values:
        values[name] = make()
    return values[name]
