"""What a server's own disk was made from, and whether the program wants it rebuilt.

A rebuild must happen once however a run ends, and ours must be told from one in the console. Labels record both.
"""

from dataclasses import dataclass, replace
from typing import Any

from ...cloud import payloads
from ...core.operation import Operation
from ...identity import OWNER
from ...values import OUR_PREFIX
from .boot import BOOT, boot_hashes, hashes_on, stale_boot_arguments
from .fields import MachineFields

IMAGE = OUR_PREFIX + "image"  # the image that we rebuilt it from, or left it on after an edit
REBUILDING = OUR_PREFIX + "rebuilding"  # see `Disk.order`
SOURCES = ("image", "user_data")


def policy_of(argument: str) -> str:
    return f"on_{argument}_change"


def runs_image(server: payloads.Server, image: str) -> bool:
    """A deleted snapshot leaves no trace on its servers, which then count as matching."""
    return server.image is None or image in (server.image.id, server.image.name or server.image.id)


def reference_to(image: payloads.Image | None) -> str:
    """As the label `IMAGE` has it. A snapshot has no name, and a deleted one no id either."""
    return (image.name or image.id) if image else "0"


@dataclass(frozen=True)
class Disk:
    op: Operation[Any]
    spec: MachineFields
    server: payloads.Server  # with the labels that an interrupted rebuild did not get to write
    just_rebuilt: bool = False  # by a run that was then interrupted
    rebuilding: bool = False  # such a run's action is still going

    @classmethod
    def of(
        cls, op: Operation[Any], spec: MachineFields, server: payloads.Server, last: payloads.Action | None
    ) -> "Disk":
        """`last` is the server's newest rebuild. It matters only if the server has the label `REBUILDING`."""
        before, user_data, image = [*server.labels.get(REBUILDING, "").split("-", 2), "", ""][:3]
        if not image or last is None or last.id == before:
            return cls(op, spec, server)
        if last.status != "success" or (server.image and reference_to(server.image) != image):
            return cls(op, spec, server, rebuilding=last.status == "running")
        labels = server.labels | cls(op, spec, server).labels_after(image, user_data)
        return cls(op, spec, server.model_copy(update={"labels": labels}), just_rebuilt=True)

    def order(self, last: payloads.Action | None, image: str) -> dict[str, str]:
        """The label to write before a rebuild: the newest rebuild so far, and what the next one puts on the disk."""
        return {REBUILDING: f"{last.id if last else 0}-{boot_hashes(self.spec)['user_data']}-{image}"}

    def labels_after(self, image: str, user_data_hash: str = "") -> dict[str, str]:
        """A rebuild gives root the keys that the server was created with, so their hash stays."""
        hashes = boot_hashes(self.spec)
        hashes |= {it: hashes_on(self.server)[it] for it in stale_boot_arguments(self.spec, [self.server])}
        hashes["user_data"] = user_data_hash or boot_hashes(self.spec)["user_data"]
        return {IMAGE: image, BOOT: "-".join(hashes.values())}

    def labels(self) -> dict[str, str]:
        """Those that describe the disk as it is."""
        labels = {key: self.server.labels[key] for key in (BOOT, IMAGE) if key in self.server.labels}
        if self.op.previous is None and not self._has_our_hashes:  # they might fit a later name by chance
            labels.pop(BOOT, None)
        if self.is_behind:
            return labels | {IMAGE: reference_to(self.server.image)}
        if self._edited("image") and labels.get(IMAGE) != reference_to(self.server.image):
            labels.pop(IMAGE, None)
        return labels

    @property
    def is_behind(self) -> bool:
        """Whether it has another image than the program's because of the program's edits, and not by drift."""
        spec, previous, policy = self.spec, self.op.previous, self.spec.values["on_image_change"]
        label = self.server.labels.get(IMAGE, "")
        if self.server.image is None:  # a deleted snapshot leaves no trace but that label
            is_ours = label.isdecimal() and label != spec.values["image"]
            differs = bool(previous and self._edited("image")) or is_ours
        else:
            # Without our labels nothing tells a kept image from drift, so it stays.
            is_unlabelled = OWNER not in self.server.labels and self.op.spec.values["on_image_change"] == "keep"
            is_ours = label == reference_to(self.server.image) or (policy == "keep" and is_unlabelled)
            differs = not runs_image(self.server, spec.values["image"])
        # An image that we put there counts only under keep or rebuild, so that undoing a failed roll replaces nothing.
        was_kept = previous and previous.values["on_image_change"] == "keep"
        repaired = self.consents("image") and self.op.consents() and not spec.values.get("adopt_id")
        return differs and bool(self._edited("image") or (is_ours and (policy != "replace" or was_kept)) or repaired)

    @property
    def has_drifted(self) -> bool:
        return not runs_image(self.server, self.spec.values["image"]) and not self.is_behind

    @property
    def stays_in_place(self) -> bool:
        """Whether it is behind, and is kept or rebuilt. With no state to show an edit, nothing is rebuilt."""
        policy = self.spec.values["on_image_change"]
        return self.is_behind and (policy == "keep" or (policy == "rebuild" and self.op.previous is not None))

    @property
    def has_old_user_data(self) -> bool:
        if not self._has_our_hashes:
            return self._edited("user_data")
        return "user_data" in stale_boot_arguments(self.spec, [self.server])

    @property
    def reasons_to_rebuild(self) -> list[str]:
        wanted = {name for name in SOURCES if self.consents(name)} - set(self.op.identity.ignored)
        stale = {"image": lambda: self.is_behind, "user_data": lambda: self.has_old_user_data}
        return sorted(name for name in wanted if stale[name]())

    def consents(self, argument: str) -> bool:
        policy = policy_of(argument)
        return bool(self.op.previous) and self.spec.values[policy] == "rebuild" and self.op.consents(policy, "rebuild")

    @property
    def _has_our_hashes(self) -> bool:
        """Not if the server was adopted, or its labels are gone."""
        return hashes_on(self.server).get("owner") == boot_hashes(self.spec)["owner"]

    def _edited(self, name: str) -> bool:
        return replace(self.op, spec=self.spec).edits(name)
