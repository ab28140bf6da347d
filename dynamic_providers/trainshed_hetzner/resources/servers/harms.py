"""What deleting or refitting servers destroys and restarts, for Server and ServerPool alike."""

from collections.abc import Collection
from typing import Any

from ...cloud import payloads
from ...core.checks import pulumi_protects, refuse_protected
from ...core.child import Child
from ...core.effects import LEFTOVER, Effect, caused
from ...core.intent import Intent
from ...core.operation import Operation
from ...errors import some
from ...fields import Change, Fields
from ...identity import OWNER, parts
from ..primary_ip import PrimaryIpFields
from .disk import SOURCES, Disk
from .fleet import Fleet
from .machine import Machine, picked_for
from .plan import AUTO, FAMILIES, POWER, STOPS, link
from .refit import Refit


def losses(op: Operation[Any], servers: list[payloads.Server], gone: Collection[str] = ()) -> list[Effect]:
    """The servers and what dies with them. `gone` has the ids of deleted ones, whose spare addresses go too."""
    effects = [Effect("delete", "servers", it.id, it.name) for it in servers]
    effects += [Effect("wipe", "backups", it.id, it.name) for it in servers if it.backup_window]
    machines = {it.id: Machine(op, it) for it in servers}
    server_ids = {*machines, *gone}
    # A preview names assigned addresses too. A delete needs only the spare ones, since Hetzner deletes the rest.
    query = {"label_selector": f"{OWNER}={op.identity.owner}"} if op.intent is Intent.DELETE else {}
    for address in op.api.all(payloads.PrimaryIp, "primary_ips", **query) if server_ids else ():
        if machine := machines.get(address.assignee_id or ""):
            dies = address.auto_delete and not machine.is_still_wanted(address.id)
        else:
            is_spare = not address.assignee_id and picked_for(address) in server_ids and OWNER in address.labels
            dies = is_spare and not address.delete_protection and not op.program.names_address(address.id)
        if dies:
            effects.append(Effect("delete", "primary_ips", address.id, address.ip))
    return effects


def failed_create(fleet: Fleet, server: payloads.Server) -> list[Effect]:
    """The deletion of an unrecorded server whose create has failed, or may still fail."""
    failed = fleet.never_finished(server)
    doomed = failed or server.status == "initializing"
    return caused(losses(fleet.op, [server]), LEFTOVER, certain=failed) if doomed else []


def of_rebuilds(op: Operation[Any], disks: list[Disk], given: Fields) -> list[Effect]:
    """The disks that an update wipes. It refuses before the first if one of them is protected."""
    effects, doomed = [], []
    for disk in disks:
        wipe = [Effect("wipe", "servers", disk.server.id, disk.server.name)]
        allowed = {name for name in SOURCES if disk.consents(name)}
        doubts = given.unknown & (allowed | ({"allow_data_loss"} if "image" in allowed and disk.has_drifted else set()))
        if reasons := set(disk.reasons_to_rebuild) - doubts:
            effects += caused(wipe, op.because_of(reasons), certain=not disk.rebuilding)
            doomed += [] if disk.rebuilding else [disk]
        elif doubts:
            effects += caused(wipe, not_known(op, doubts), certain=False)
        elif disk.rebuilding and allowed:
            effects += caused(wipe, "an earlier run was interrupted while it rebuilt it", certain=False)
    if doomed:
        refuse_to_wipe(op, [it.server for it in doomed], doomed[0].reasons_to_rebuild)
    return effects


def refuse_to_wipe(op: Operation[Any], servers: list[payloads.Server], arguments: list[str]) -> None:
    """Refuses a rebuild of servers that Hetzner or Pulumi protects."""
    refuse_protected(op, servers, "A rebuild would wipe")
    if servers and op.identity.protected:
        raise pulumi_protects(f"{some(it.name for it in servers)} would be wiped", op.because_of(arguments))


def of_refit(refit: Refit, given: Fields) -> list[Effect]:
    """What bringing one server in line with its plan restarts and deletes."""
    op, server, plan = refit.op, refit.server, refit.plan
    causes, effects = [] if plan.is_met_by(server) else refit.reasons_to_stop(), []
    unknown = {name for name in given.unknown if _may_restart(given, name)}
    # A server that an interrupted run switched off may still be on its way down, or up again.
    unsettled = POWER in server.labels or (op.previous is None and op.intent is not Intent.ADOPT)
    if server.status != "off" or unsettled:
        restart = [Effect("restart", "servers", server.id, server.name)]
        running = server.status == "running" and POWER not in server.labels
        if causes:
            # It may already have the address that an unknown id stands for.
            found = {f"public_{it}" for it in FAMILIES if op.program.continued(given, f"primary_{it}_id")}
            is_known = (bool(op.previous) or not unknown) and not (unknown | found).issuperset(causes)
            if (
                op.spec.network_argument in causes
                and "first_ip" in given.values
                and op.previous
                and op.edits("first_ip")
            ):
                causes[causes.index(op.spec.network_argument)] = "first_ip"
            effects += caused(restart, op.because_of(causes), certain=running and is_known)
        elif unknown:
            effects += caused(restart, not_known(op, unknown), certain=False)
        elif POWER in server.labels and not plan.reasons_to_rebuild:
            effects += caused(restart, "an earlier run was interrupted while it restarted it", certain=False)
    if server.status != "off" and any(_is_removed(op, Child(server, "volume", it)) for it in server.volumes):
        because = "an attachment with shutdown_before_detach may have left the program"
        effects.append(Effect("restart", "servers", server.id, server.name, because, certain=False))
    for family in FAMILIES if op.intent is not Intent.ADOPT else ():  # a former owner's address is not ours to delete
        doubts = unknown & {f"public_{family}", f"primary_{family}_id"}
        dropped = link(family, AUTO) not in plan.links
        source = op.program.source(given, f"primary_{family}_id", PrimaryIpFields)
        is_sure = not doubts or bool(source and not source.values["adopt_id"])  # a new address has another id
        if (dropped or doubts) and (address := refit.picked_address(family)):
            because = not_known(op, doubts) if doubts else op.because_of([refit.address_argument(family)])
            effects.append(Effect("delete", "primary_ips", address.id, address.ip, because, certain=is_sure))
    return effects


def _is_removed(op: Operation[Any], attachment: Child[payloads.Server]) -> bool:
    """Whether `up` deletes an attachment that stops its server. The preview asks no provider about a plain delete."""
    found, program = attachment.ownership, op.program
    note = attachment.parent.labels.get(attachment.label + STOPS, "")
    may_stop = note or (found.owner and found.mark is None and not found.unfinished)  # an earlier release did not say
    if not may_stop or not (op.in_this_stack(found) or found.stack is None):
        return False
    key = parts(note, 3)[2] if program.cannot_identify(found) else None
    return not (program.declares(found) or (key and program.declares_key(key)))


def _may_restart(given: Fields, name: str) -> bool:
    return given.declared_arguments[name].change is Change.RESTART or name == "fallback_server_types"


def not_known(op: Operation[Any], arguments: Collection[str]) -> str:
    return f"{op.because_of(arguments)}, which is not known yet"
