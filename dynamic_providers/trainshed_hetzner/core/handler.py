"""What the lifecycle needs from each type of resource: its API calls and its checks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self

from ..cloud.payloads import Named
from ..fields import Fields
from ..identity import Ownership
from .effects import Effect
from .operation import Difference, F, Live, Operation, Preview
from .ownership import Standing

Check = Callable[[Preview[Any, Any]], None]  # raises HetznerError to stop the preview

# Those that change what a plan may destroy. A boot or a rebuild takes too long for a preview to wait.
_QUICK_ACTIONS = (
    *("change_protection", "enable_backup", "disable_backup", "resize_volume", "change_ip_range"),
    *("delete_subnet", "delete_route", "detach_volume"),
)


class Handler(ABC, Generic[F, Live]):
    """Serves one operation, through all its retries. A method that writes must be safe to repeat after a fresh look."""

    fields: ClassVar[type[Fields]]
    collection: ClassVar[str]  # the API's path for its objects, or for a child's parent
    checks: ClassVar[tuple[Check, ...]] = ()
    replacement_checks: ClassVar[tuple[Check, ...]] = ()  # diff runs these too, since it finds the object by id
    repair_checks: ClassVar[tuple[Check, ...]] = ()  # diff runs these for an update, even if no argument was edited
    planned_outputs: ClassVar[frozenset[str]] = frozenset()  # the outputs that `planned` gives
    has_actions: ClassVar[bool] = True
    holds_data: ClassVar[bool] = False  # drift never replaces such an object, even with allow_data_loss

    def __init__(self, op: Operation[F]) -> None:
        self.op, self.api, self.spec = op, op.api, op.spec

    @abstractmethod
    def fetch(self, object_id: str) -> Live | None: ...

    @abstractmethod
    def find(self) -> Live | None:
        """The object whose labels name this resource."""

    @abstractmethod
    def ownership(self, live: Live) -> Ownership: ...

    def await_quick_actions(self) -> bool:
        """Waits once in a run for what a killed run left going, so that `up` finds what the plan saw. True if any."""

        def wait() -> bool:
            waited = self.api.wait_for_all(self.collection, *_QUICK_ACTIONS)
            self.api.session.listing(self.collection).forget()  # an action may have ended since it was read
            return waited

        return self.has_actions and self.api.session.cached((self.collection, _QUICK_ACTIONS), wait)

    @abstractmethod
    def settle(self, live: Live) -> bool:
        """Waits for the object's running actions. True if there were any."""

    @abstractmethod
    def create(self) -> str | None:
        """Makes the object, marked as unfinished. Returns its id if `find` might miss it. `update` follows."""

    @abstractmethod
    def update(self, live: Live) -> None:
        """Changes in place whatever differs from the arguments."""

    @abstractmethod
    def finish(self, live: Live) -> None:
        """Removes the mark of an unfinished create."""

    @abstractmethod
    def delete(self, live: Live) -> None: ...

    @abstractmethod
    def observe(self, live: Live, spec: F) -> dict[str, Any]:
        """The arguments that the object shows, spelt as in `spec` where they mean the same."""

    @abstractmethod
    def losses(self, live: Live | None) -> list[Effect]:
        """What deleting the object destroys, the object itself first. Given None, what a deleted one left behind."""

    def effects(self, live: Live, given: F) -> list[Effect]:
        """What `update` would delete, wipe, restart or unprotect. `given` still has its unknown arguments."""
        return []

    def for_update(self, difference: Difference[F]) -> Self:
        return type(self)(replace(self.op, spec=difference.wanted))

    def standing(self, live: Live) -> Standing:
        return self.op.standing(self.ownership(live))

    def objects(self, live: Live) -> list[Named]:
        """The Hetzner objects that make up the resource, such as a pool's servers. Each has its own protection."""
        return []

    def namesake(self, live: Live) -> Live | None:
        """What `find` will return once `live` is deleted. A rename or a restored state can leave such an object."""
        return None

    def has_vanished(self, live: Live) -> bool:
        """Whether none of the recorded objects is left, although `fetch` returned something."""
        return False

    def proves_the_project(self, live: Live) -> bool:
        """Whether finding `live` proves that the token belongs to the project that holds the state's objects."""
        return True

    def keeps_its_objects(self, live: Live) -> bool:
        """Whether an update would create or delete none of `objects`."""
        return True

    def is_unused(self, live: Live) -> bool:
        """Whether the program consents to replacing the object because it has never held anything."""
        return False

    def is_disposable(self, live: Live) -> bool:
        """Whether a create may delete this leftover if it does not fit the arguments."""
        rights = self.standing(live)
        unused = rights is Standing.OURS and not self.op.adopt_id and self.is_unused(live)
        return rights is Standing.UNFINISHED or unused

    def refuse_if_held(self, live: Live) -> None:
        """Raises if something that this stack will not remove would make the object's deletion fail."""

    def users(self, live: Live) -> Sequence[Named]:
        """The servers that Pulumi must delete before it can replace the object."""
        return ()

    def unwritten_parts(self, live: Live) -> dict[str, Any]:
        """Arguments with a key left out, so that adoption would remove something. Each has the value that keeps it."""
        return {}

    def fixed_outputs(self) -> dict[str, Any]:
        """The outputs that follow from the arguments alone."""
        return {}

    def observe_all(self, live: Live) -> dict[str, Any]:
        """The arguments that `get` reports."""
        return self.observe(live, self.spec)

    def outputs(self, live: Live) -> dict[str, Any]:
        return {}

    def planned(self) -> dict[str, Any]:
        """Values that are known before anything is made. Check adds them to the inputs."""
        return {}

    def replaces(self, declared: set[str], changed: set[str], live: Live | None) -> set[str]:
        """The arguments that need a new object. `declared` has those of `changed` whose fields say so."""
        return declared

    def repairs(self, live: Live, spec: F) -> list[str]:
        """Describes the work that the object needs although no argument differs, such as a missing pool member."""
        return []

    def roll_back(self, before: Live | None) -> None:
        """Deletes what a failed operation made. `before` is the object as the operation found it."""
        if before is None:
            if (made := self.find()) and self.op.gate.made(*self.losses(made)[0].harm[1:]):
                self.settle(made)
                self.delete(made)
            self.sweep()

    def give_back(self, before: Live) -> None:
        """After a failed adoption or take-over, marks the object as its former owner's again."""

    def sweep(self) -> None:
        """Removes what the object leaves behind once it is gone."""

    @property
    def locks(self) -> list[tuple[str, str]]:
        """The objects to hold through each attempt, since a child writes its parent's labels and may restart it."""
        return [(self.collection, self.op.object_id)] if self.op.object_id else []


# What `repairs` reports when it has nothing more exact to say.
OUT_OF_STEP = "its members, links or labels are not as the last run left them. `up` repairs them."
HANDLERS: dict[str, type[Handler[Any, Any]]] = {}  # filled as each resource class is defined


def handler_for(op: Operation[Any], spec: Fields | None = None) -> Handler[Any, Any]:
    return HANDLERS[op.identity.kind](replace(op, spec=spec or op.spec))
