import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired

from hcloud import firewalls, servers
from pulumi import Input
from pydantic import AfterValidator, BeforeValidator, ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from ..cloud import payloads
from ..cloud.retries import IN_USE
from ..cloud.sdk import SDK
from ..core.intent import Intent
from ..core.labelled import AdoptableSchema, LabelledHandler, NamedFields, NamedSchema, labels_for
from ..errors import ApiError, some
from ..fields import Argument, Change, arg
from ..resource import Resource
from ..values import DNS_NAME, LABEL_PART, Cidr, Text, Unordered, at_most, lower, matching
from .held import existing_servers, refuse_users

_KEY, _VALUE = rf"({DNS_NAME}/)?{LABEL_PART}", rf"\s*({LABEL_PART})?\s*"
_TERM = rf"\s*(!?\s*{_KEY}\s*|{_KEY}\s*(==?|!=){_VALUE}|{_KEY}\s+(not)?in\s*\({_VALUE}(,{_VALUE})*\)\s*)"

Direction = Literal["in", "out"]
Protocol = Literal["tcp", "udp", "icmp", "esp", "gre"]


class FirewallRuleArgs(TypedDict):
    """`port` is for tcp and udp only: "22", "80-85" or "any". `in` takes `source_ips`, `out` `destination_ips`."""

    direction: Input[Direction]
    protocol: Input[Protocol]
    port: NotRequired[Input[str | int]]
    source_ips: NotRequired[Input[Sequence[Input[str]]]]
    destination_ips: NotRequired[Input[Sequence[Input[str]]]]
    description: NotRequired[Input[str]]


class FirewallApplyToArgs(TypedDict):
    """To cover one server, name the firewall in that server's `firewall_ids`."""

    label_selector: Input[str]


def _port(value: str) -> str:
    if value.lower() == "any":
        return "any"
    ends = re.fullmatch(r"([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?", value)
    first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
    if not 1 <= first <= last <= 65535:
        raise ValueError('write one port from 1 to 65535, one range such as "80-85", or "any"')
    return str(first) if first == last else f"{first}-{last}"


Ranges = Annotated[Unordered[Cidr], at_most(100, "ranges in one list")]


@with_config(ConfigDict(extra="forbid"))
class Rule(TypedDict):
    direction: Annotated[Direction, BeforeValidator(lower)]
    protocol: Annotated[Protocol, BeforeValidator(lower)]
    port: NotRequired[Annotated[Text, AfterValidator(_port)]]
    source_ips: NotRequired[Ranges]
    destination_ips: NotRequired[Ranges]
    description: NotRequired[Annotated[Text, at_most(255, "characters")]]


@with_config(ConfigDict(extra="forbid"))
class Target(TypedDict):
    label_selector: Annotated[
        Text, matching(f"{_TERM}(,{_TERM})*", 'write a selector such as "role=gateway,env!=test"')
    ]


def _without_blanks(rule: Any) -> Any:
    return {k: v for k, v in rule.items() if v not in (None, "", [])} if isinstance(rule, dict) else rule


def _coherent(rule: Rule) -> Rule:
    needed, barred = ("source_ips", "destination_ips")[:: 1 if rule["direction"] == "in" else -1]
    if needed not in rule or barred in rule:
        raise ValueError(f"a rule with direction {rule['direction']!r} needs {needed} and takes no {barred}")
    if ("port" in rule) != (rule["protocol"] in ("tcp", "udp")):
        raise ValueError('tcp and udp need a port ("any" means all), and other protocols take none')
    return rule


def _within_effective_limit(rules: list[Rule]) -> list[Rule]:
    effective = sum(len(rule.get("source_ips") or rule.get("destination_ips") or []) for rule in rules)
    if effective > 500:
        raise ValueError(f"Hetzner allows at most 500 ranges over all rules, and these have {effective}")
    return rules


_Rules = Unordered[Annotated[Rule, BeforeValidator(_without_blanks)]]
_CheckedRules = Unordered[Annotated[Rule, BeforeValidator(_without_blanks), AfterValidator(_coherent)]]
_canonical_rules = TypeAdapter(_Rules).validate_python


class FirewallSchema(AdoptableSchema, NamedSchema):
    rules: Argument[
        Input[Sequence[Input[FirewallRuleArgs]]] | None,
        Annotated[_CheckedRules, at_most(50, "rules"), AfterValidator(_within_effective_limit)],
    ] = arg("What to allow. Other inbound traffic is dropped.", Change.UPDATE, default=[], clears=True)
    apply_tos: Argument[Input[Sequence[Input[FirewallApplyToArgs]]] | None, Unordered[Target]] = arg(
        "Also cover the servers that match these selectors, a few seconds late.", Change.UPDATE, default=[], clears=True
    )


class FirewallFields(FirewallSchema, NamedFields):
    pass


def _selectors(live: payloads.Firewall) -> set[str]:
    return {target.selector for target in live.applied_to if target.selector}


def _server_ids(live: payloads.Firewall) -> list[str]:
    return [target.server_id for target in live.applied_to if target.server_id]


def _targets(selectors: set[str]) -> list[firewalls.FirewallResource]:
    by_label = map(firewalls.FirewallResourceLabelSelector, sorted(selectors))
    return [firewalls.FirewallResource("label_selector", label_selector=selector) for selector in by_label]


def _rules(spec: FirewallFields) -> list[firewalls.FirewallRule]:
    return [firewalls.FirewallRule(**rule) for rule in spec.rules]


def _select(handler: "FirewallHandler", live: payloads.Firewall, wanted: set[str]) -> None:
    firewall = firewalls.Firewall(int(live.id))
    if missing := wanted - _selectors(live):
        handler.api.run(SDK.firewalls.apply_to_resources, firewall, _targets(missing))
    if surplus := _selectors(live) - wanted:
        handler.api.run(SDK.firewalls.remove_from_resources, firewall, _targets(surplus))


class FirewallHandler(LabelledHandler[FirewallFields, payloads.Firewall]):
    fields = FirewallFields
    collection, model, payload = "firewalls", firewalls.Firewall, payloads.Firewall

    def create(self) -> None:
        labels: Any = labels_for(self.op, self.spec, None)  # the SDK calls them a str
        self.api.run(SDK.firewalls.create, self.spec.name, _rules(self.spec), labels)

    def observe(self, live: payloads.Firewall, spec: FirewallFields) -> dict[str, Any]:
        same = _selectors(live) == {target["label_selector"] for target in spec.apply_tos}
        targets = spec.apply_tos if same else [{"label_selector": it} for it in sorted(_selectors(live))]
        rules = [{key: value for key, value in rule.items() if key in Rule.__annotations__} for rule in live.rules]
        return super().observe(live, spec) | {"rules": _canonical_rules(rules), "apply_tos": targets}

    def update(self, live: payloads.Firewall) -> None:
        super().update(live)
        if self.observe(live, self.spec)["rules"] != self.spec.rules:
            self.api.run(SDK.firewalls.set_rules, firewalls.Firewall(int(live.id)), _rules(self.spec))
        _select(self, live, {target["label_selector"] for target in self.spec.apply_tos})

    def refuse_if_held(self, live: payloads.Firewall) -> None:
        selected = [it.server_id for target in live.applied_to for it in target.applied_to_resources or ()]
        refuse_users(self.op, live, [*_server_ids(live), *filter(None, selected)])

    def release(self, live: payloads.Firewall) -> None:
        if self.op.intent is Intent.DELETE and self.op.checked:  # a replacement would leave them open meanwhile
            self.refuse_if_held(live)
        if protected := existing_servers(self.api, _server_ids(live)):
            raise ApiError(
                IN_USE,
                f"{live.name} still protects the servers {some(protected)}. Take it off them first. "
                "`trainshed orphans` lists those that an interrupted run left.",
            )
        for server_id in _server_ids(live):  # these are gone, but Hetzner may still count them
            target = firewalls.FirewallResource("server", servers.Server(int(server_id)))
            with suppress(ApiError):
                self.api.run(SDK.firewalls.remove_from_resources, firewalls.Firewall(int(live.id)), [target])
        _select(self, live, set())


class Firewall(FirewallSchema, Resource, handler=FirewallHandler):
    """Rules for servers' public interfaces. Private traffic is never filtered."""
