"""Decides who owns an object. Equal labels prove nothing, since all states with the same names write the same ones.

The evidence is the object's id in this state, this state's mark on it, or the mark of a create that never finished.
"""

import enum
from dataclasses import dataclass

from ..identity import Ownership

# Keys of a resource's outputs.
HOLDER = "holder"  # the state's mark that the object carries
FOUND = "taken_over"  # true while the resource only uses the object. 0.2.0 chose the key.
SEEN_BY = "seen_by"  # salted hashes of the tokens that have seen the object


class Standing(enum.IntEnum):
    """What a resource may do with an object, from most to least."""

    UNFINISHED = enum.auto()  # a create left it half made: finish it, or delete it if it does not fit
    OURS = enum.auto()  # this resource made or adopted it: do whatever the preview names
    FOUND = enum.auto()  # it was retained, perhaps by another state: use it, but destroy nothing
    OTHER_STATE = enum.auto()  # a state with the same names owns it: leave it, unless the run takes it over
    OTHER_RESOURCE = enum.auto()  # another resource owns it: leave it alone

    @property
    def usable(self) -> bool:
        return self <= Standing.FOUND


@dataclass(frozen=True)
class Claimant:
    """What a resource's program and state say about an object."""

    owner: str
    stacks: frozenset[str]  # hashes of the stack's label, as it is now and as it was at the last `up`
    mark: str  # this state's
    recorded: bool  # the state holds the object's id
    holder: str | None = None  # the mark that the state recorded with that id
    only_found: bool = False  # the state says that the resource found the object, and did not make it
    later_owners: frozenset[str] = frozenset()  # the owners that the resource's names give after a rename
    takes_over: bool = False  # the user has asked this run to take the stack's objects over


def standing(found: Ownership, claimant: Claimant) -> Standing:
    owners = {claimant.owner, *claimant.later_owners}
    if found.owner is None:  # someone removed the labels
        if not claimant.recorded:
            return Standing.OTHER_RESOURCE
    elif found.moved_to != claimant.owner and found.owner not in owners:
        takes_back = found.adopting and claimant.recorded and claimant.takes_over
        return Standing.OURS if takes_back else Standing.OTHER_RESOURCE
    if claimant.recorded:
        return _of_recorded(found, claimant)
    is_in_stack = found.stack in (None, *claimant.stacks) or found.has_mark(claimant.mark)
    if found.moved_to not in (None, *owners) or not is_in_stack:
        return Standing.OTHER_RESOURCE  # a renamed stack or resource that once had this name
    if found.unfinished and not found.copied:
        return Standing.UNFINISHED
    if claimant.takes_over or (found.has_mark(claimant.mark) and not found.copied):
        return Standing.OURS
    return Standing.FOUND if found.retained or found.may_be_retained else Standing.OTHER_STATE


def standing_to_adopt(found: Ownership, claimant: Claimant) -> Standing:
    """`adopt_id` takes any object but a second backend's, which runs the same program and so has the same id in it."""
    is_free = found.retained or found.adopting or found.has_mark(claimant.mark)
    is_theirs = not is_free and standing(found, claimant) in (Standing.FOUND, Standing.OTHER_STATE)
    return Standing.OTHER_STATE if is_theirs else Standing.OURS


def _of_recorded(found: Ownership, claimant: Claimant) -> Standing:
    if claimant.only_found and found.stack not in (None, *claimant.stacks):
        return Standing.OTHER_RESOURCE  # the stack that made it was renamed, and has labelled it since
    if claimant.takes_over or found.has_mark(claimant.mark):
        return Standing.OURS
    if found.mark not in (None, claimant.holder):
        return Standing.OTHER_STATE
    if not claimant.only_found:
        return Standing.OURS
    is_reclaimed = found.mark and not found.retained  # the state that made it no longer retains it
    return Standing.OTHER_STATE if is_reclaimed else Standing.FOUND
