"""What volumes and snapshots share. Both hold data, so a replacement needs consent."""

from abc import abstractmethod
from typing import Any, ClassVar

from ..cloud.payloads import Pricing
from ..cloud.retries import HALF_MADE
from ..core.effects import LEFTOVER, Effect, caused
from ..core.labelled import F, LabelledHandler, Live
from ..core.operation import Operation, Preview
from ..core.ownership import Standing
from ..errors import ApiError, HetznerError, Remedy
from ..identity import Ownership

HOURS_PER_MONTH = 730


def price_of(pricing: Pricing, monthly: float) -> dict[str, Any]:
    return {"hourly_price": round(monthly / HOURS_PER_MONTH, 6), "currency": pricing.currency}


def may_inherit_retention(op: Operation[Any], found: Ownership) -> bool:
    """Whether a parent may have retained the object. Before 0.3.0 no label said so."""
    return not op.recorded and (found.perhaps_retained if found.mark else bool(op.identity.parent_retains))


def needs_consent(op: Operation[Any], problem: str, remedy: Remedy) -> HetznerError:
    if "allow_data_loss" in op.identity.ignored:
        return HetznerError(f"{problem} To lose the data, set allow_data_loss=True outside ignore_changes.")
    return HetznerError(problem, remedy=remedy)


def refuse_provider_move(preview: Preview[Any, Any], remedy: Remedy) -> None:
    # The engine deletes as the state says, so a retain_on_delete that is new in this run comes too late.
    if preview.previous or not (recorded := preview.recorded) or recorded.identity.retained or preview.consents():
        return
    if preview.changes_provider:
        old, new = (it.identity.provider.rpartition("$")[2] for it in (recorded, preview.spec))
        move = f"Moving from the provider {old!r} to {new!r}" if old != new else f"Another parent for {new!r}"
        problem = f"{move} makes Pulumi replace the {preview.identity.kind.lower()}."
        raise needs_consent(preview, f"{problem} Give the provider an alias of its former name or parent.", remedy)


class DataHandler(LabelledHandler[F, Live]):
    """Hetzner can fail to make such an object while no run is watching. An update then makes it anew."""

    holds_data = True
    create_action: ClassVar[str]

    @abstractmethod
    def is_ready(self, live: Live) -> bool: ...

    def effects(self, live: Live, given: F) -> list[Effect]:
        half_made = self.losses(live) if self._is_half_made(live) else []
        return super().effects(live, given) + caused(half_made, LEFTOVER, certain=False)

    def update(self, live: Live) -> None:
        if self._is_half_made(live):  # though no action is running
            self.delete(live)
            raise ApiError(HALF_MADE, f"Hetzner's action {self.create_action} failed.")
        super().update(live)

    def _is_half_made(self, live: Live) -> bool:
        return not self.is_ready(live) and self.standing(live) is Standing.UNFINISHED
