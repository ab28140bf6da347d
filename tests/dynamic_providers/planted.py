"""Faults to plant in the providers, one at a time. Each replaces a piece of source that occurs once in its file."""

from typing import NamedTuple


class Fault(NamedTuple):
    file: str
    sound: str
    faulty: str


FAULTS = {
    "ownership: equal labels make an object ours": Fault(
        "core/ownership.py", "may_be_retained else Standing.OTHER_STATE", "may_be_retained else Standing.OURS"
    ),
    "ownership: a found object may be deleted": Fault(
        "core/ownership.py", "return Standing.FOUND if found.retained or", "return Standing.OURS if found.retained or"
    ),
    "ownership: a take-over leaves the former state its rights": Fault(
        "core/ownership.py", "if found.mark not in (None, claimant.holder):", "if False:"
    ),
    "ownership: an adoption leaves the former resource its rights": Fault(
        "core/ownership.py", "elif found.moved_to != claimant.owner and found.owner not in owners:", "elif False:"
    ),
    "ownership: an id in the state is not ours without labels": Fault(
        "core/ownership.py", "        if not claimant.recorded:\n", "        if True:\n"
    ),
    "ownership: a copy of the labels counts": Fault(
        "identity.py", "copied=name_hash not in (None, digest(live.name, length=8))", "copied=False"
    ),
    "plan: restarts are not printed": Fault(
        "core/lifecycle.py", "preview.warn(str(effect))", "effect.what == 'restart' or preview.warn(str(effect))"
    ),
    "plan: a lifted protection is not printed": Fault(
        "core/lifecycle.py", "preview.warn(str(effect))", "effect.what == 'unprotect' or preview.warn(str(effect))"
    ),
    "plan: a pool names and deletes one member too many": Fault(
        "resources/servers/roster.py",
        "if rank >= op.spec.size:",
        "if rank >= op.spec.size - (len(live.ranks) > op.spec.size):",
    ),
    "plan: ignored consent counts": Fault(
        "core/operation.py", "return name not in self.identity.ignored and self.spec", "return self.spec"
    ),
    "plan: consent lets drift replace a volume": Fault(
        "core/diff.py", "op.consents() and not handler.holds_data and", "op.consents() and"
    ),
    "plan: a default takes away what the program never wrote": Fault(
        "core/operation.py", "return self.identity.kept or []", "return []"
    ),
    "plan: a protected pool shrinks": Fault(
        "resources/servers/pool.py", "if op.identity.protected and", "if False and"
    ),
    "plan: adoption applies the defaults": Fault("core/checks.py", "    if arguments:\n", "    if False:\n"),
    "plan: fixed outputs turn unknown": Fault("core/inputs.py", "    return result\n", "    return spec\n"),
    "plan: a parent's retain_on_delete does not count": Fault(
        "options.py", "(opts.parent and transforms_see_retention())", "False"
    ),
    "plan: what a parent may retain is replaced": Fault("core/replacement_checks.py", "    retention_is_known,\n", ""),
    "gate: it lets everything through": Fault("core/gate.py", "return harm in self._named or", "return True or"),
    "gate: everything counts as made by this operation": Fault(
        "core/gate.py", "return (collection, object_id) in self._made", "return True"
    ),
    "gate: it forgets what this operation made": Fault(
        "core/gate.py", " or self.made(harm.collection, harm.object_id)", ""
    ),
    "gate: it is told nothing of the plan": Fault(
        "core/lifecycle.py", 'if verb in ("create", "update") else ()', "if False else ()"
    ),
    "gate: a delete row names only the first member": Fault(
        "core/steps.py", "op.gate.name(it.harm for it in losses)", "op.gate.name(it.harm for it in losses[:1])"
    ),
    "gate: members are deleted before each is checked": Fault(
        "core/steps.py",
        "refuse_protected(op, handler.objects(live))",
        "refuse_protected(op, handler.objects(live)[:1])",
    ),
    "recovery: one not_found is believed": Fault(
        "cloud/api.py", 'for it in self._pages(collection) if str(it["id"]) == object_id', "for it in ()"
    ),
    "recovery: any token's not_found is believed": Fault(
        "core/presence.py", "if settings.gone in (op.identity.stack, then.stack):", "if True:"
    ),
    "recovery: a killed run's finished object is a stranger": Fault(
        "core/ownership.py",
        "claimant.takes_over or (found.has_mark(claimant.mark) and not found.copied)",
        "claimant.takes_over",
    ),
    "recovery: a finished object keeps the mark of an unfinished one": Fault(
        "core/steps.py", "handler.finish(live)  #", "pass  #"
    ),
    "recovery: an address that is still wanted dies with its server": Fault(
        "resources/servers/machine.py", "names_address(address_id) or (was_given and replaced)", "names_address('')"
    ),
    "recovery: a server that is gone holds a firewall": Fault(
        "resources/firewall.py",
        "if protected := existing_servers(self.api, _server_ids(live)):",
        "if protected := _server_ids(live):",
    ),
}
