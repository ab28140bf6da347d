"""The parts of the decision, each as a table: the intent, ownership, and the gate that no request can go around."""

import ast
from contextlib import nullcontext
from pathlib import Path

import hcloud
import pytest
from hcloud.servers import Server

import trainshed_hetzner
from trainshed_hetzner.cloud import sdk
from trainshed_hetzner.cloud.api import Api
from trainshed_hetzner.cloud.sdk import SDK, Harm, Request, request_of
from trainshed_hetzner.cloud.session import Session
from trainshed_hetzner.core.gate import Gate
from trainshed_hetzner.core.intent import Intent, intent_of
from trainshed_hetzner.core.ownership import Claimant, Standing, standing
from trainshed_hetzner.errors import ApiError, HetznerError
from trainshed_hetzner.identity import Ownership

PACKAGE = Path(trainshed_hetzner.__file__).parent


def action(path, **body):
    return Request("POST", path, {"json": body})


HARMS = [
    *((Request("DELETE", f"/{it}/1"), Harm("delete", it, "1")) for it in ("servers", "volumes", "images")),
    *((action(f"/servers/1/actions/{it}"), Harm("wipe", "servers", "1")) for it in ("rebuild", "one_that_is_new")),
    *((action(f"/servers/1/actions/{it}"), Harm("restart", "servers", "1")) for it in ("shutdown", "poweroff")),
    (action("/servers/1/actions/disable_backup"), Harm("wipe", "backups", "1")),
    (action("/volumes/1/actions/change_protection", delete=False), Harm("unprotect", "volumes", "1")),
    (action("/networks/1/actions/delete_subnet", ip_range="10.0.1.0/24"), Harm("delete", "subnets", "1-10.0.1.0/24")),
    (action("/networks/1/actions/delete_route", destination="0.0.0.0/0"), Harm("delete", "routes", "1-0.0.0.0/0")),
    (action("/volumes/1/actions/detach"), Harm("delete", "attachments", "1")),
]


@pytest.mark.parametrize(("request_", "harm"), HARMS, ids=[str(request) for request, _ in HARMS])
def test_a_harmful_request_is_sent_only_if_that_very_harm_was_named(cloud, stack, request_, harm):
    def send(gate):
        Api(Session(stack.settings), gate=gate).send(request_)

    covering = [harm._replace(what=what) for what in ("delete", "wipe") if harm.what == "restart"]
    others = [it._replace(object_id="2") for _, it in HARMS] + [it for _, it in HARMS if it not in covering]
    with cloud.recording() as requests:
        with pytest.raises(RuntimeError, match="must pass a gate"):
            send(None)
        with pytest.raises(HetznerError, match="The plan did not say"):
            send(Gate(set(others) - {harm}))
    assert requests == []
    with cloud.recording() as requests, pytest.raises(ApiError):  # there is no such object
        send(Gate([harm]))
    assert requests == [str(request_)]


@pytest.mark.parametrize("reply", ["answered", "lost", "refused"])
def test_the_gate_lets_an_operation_delete_only_what_it_made(cloud, stack, reply):
    gate, order = Gate(), {"name": "a", "type": "spread", "labels": {"a": "b"}}
    api = Api(Session(stack.settings), gate=gate)
    other = cloud.make("placement_groups", **order | {"name": "a" if reply == "refused" else "copy"})
    if reply == "lost":
        cloud.faults.lose_reply("POST *")
    with nullcontext() if reply == "answered" else pytest.raises(ApiError):
        api.send(action("/placement_groups", **order))
    for group in api.get("/placement_groups")["placement_groups"]:
        assert gate.allows(Harm("delete", "placement_groups", str(group["id"]))) == (str(group["id"]) != other)


@pytest.mark.parametrize(
    ("verb", "facts", "intent"),
    [
        ("check", "", Intent.CREATE_OR_FORCED),
        ("check", "seen", Intent.REPLACEMENT),
        ("check", "adopts", Intent.ADOPT),
        ("check", "has_state adopts", Intent.EDIT),
        ("plan", "has_state checked unknown", Intent.EDIT),
        ("plan", "has_state unknown", Intent.DEPENDANT),
        ("plan", "has_state", Intent.REFRESH),
        ("read", "has_state", Intent.REFRESH),
        ("create", "checked", Intent.CREATE_OR_FORCED),
        ("create", "checked seen", Intent.REPLACEMENT),
        ("create", "checked adopts", Intent.ADOPT),
        ("update", "has_state checked seen", Intent.EDIT),
        ("delete", "has_state checked seen", Intent.DELETE),
    ],
)
def test_the_intent(verb, facts, intent):
    flags = {name: name in facts.split() for name in ("has_state", "seen", "checked", "adopts", "unknown")}
    assert intent_of(verb, **flags) is intent


NO_LABELS = {"owner": None, "stack": None, "mark": None}


@pytest.mark.parametrize(
    ("labels", "state", "expected"),
    [
        ({}, {"recorded": True}, "OURS"),
        (NO_LABELS, {"recorded": True}, "OURS"),
        ({"stack": "renamed", "copied": True}, {"recorded": True}, "OURS"),
        ({"unfinished": True}, {"recorded": True}, "OURS"),
        ({"mark": "former provider"}, {"recorded": True, "holder": "former provider"}, "OURS"),
        ({"mark": "theirs"}, {"recorded": True}, "OTHER_STATE"),
        ({"mark": "theirs"}, {"recorded": True, "takes_over": True}, "OURS"),
        ({"mark": "theirs", "retained": True}, {"recorded": True, "holder": "theirs", "only_found": True}, "FOUND"),
        ({"mark": "theirs"}, {"recorded": True, "holder": "theirs", "only_found": True}, "OTHER_STATE"),
        ({"owner": "new name"}, {"recorded": True, "later_owners": {"new name"}}, "OURS"),
        ({"mark": None, "stack": "renamed"}, {"recorded": True, "only_found": True}, "OTHER_RESOURCE"),
        ({"owner": "adopter"}, {"recorded": True, "takes_over": True}, "OTHER_RESOURCE"),
        ({}, {}, "OURS"),
        ({"copied": True}, {}, "OTHER_STATE"),
        ({"mark": None}, {}, "OTHER_STATE"),
        ({"mark": "theirs"}, {}, "OTHER_STATE"),
        ({"mark": "theirs"}, {"takes_over": True}, "OURS"),
        ({"mark": "theirs", "retained": True}, {}, "FOUND"),
        ({"mark": "theirs", "unfinished": True}, {}, "UNFINISHED"),
        ({"unfinished": True, "copied": True}, {}, "OTHER_STATE"),
        ({"moved_to": "new name"}, {"takes_over": True}, "OTHER_RESOURCE"),
        ({"stack": "renamed", "mark": "theirs"}, {}, "OTHER_RESOURCE"),
        ({"stack": "renamed"}, {}, "OURS"),
        ({"mark": "former provider", "present": "mine"}, {}, "OURS"),
        (NO_LABELS, {"takes_over": True}, "OTHER_RESOURCE"),
    ],
)
def test_whose_an_object_is(labels, state, expected):
    found = Ownership("1", **{"owner": "me", "stack": "here", "mark": "mine"} | labels)
    claimant = Claimant("me", frozenset({"here"}), "mine", **{"recorded": False} | state)
    assert standing(found, claimant) is Standing[expected]


def test_the_client_that_builds_requests_cannot_send(monkeypatch):
    with pytest.raises(sdk._Built):
        SDK.servers.delete(Server(1))
    monkeypatch.delattr(SDK._client, "request")  # as if the SDK no longer called this private method
    with pytest.raises(Exception, match="No connection adapters"):
        request_of(SDK.servers.delete, Server(1))


def test_a_renamed_switch_of_the_sdks_retries_is_noticed(stack, monkeypatch):
    class Renamed(hcloud.Client):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            del self._client._retry_max_retries

    monkeypatch.setattr(hcloud, "Client", Renamed)
    with pytest.raises(AttributeError, match="_retry_max_retries"):
        Api(Session(stack.settings)).get("/servers")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("_named", {"gate.py", "program.py"}),
        ("_send_once", {"api.py"}),
        ("Client", {"sdk.py", "session.py"}),
        ("request", {"sdk.py", "api.py", "transforms.py"}),  # in the last, a field of the engine's message
        ("_idle_clients", {"session.py"}),
    ],
)
def test_only_these_files_name_a_way_to_send(name, files):
    def names(path):
        for node in ast.walk(ast.parse(path.read_bytes())):
            yield getattr(node, "attr", None) or (node.arg if isinstance(node, ast.keyword) else None)
            yield from (argument.arg for argument in getattr(node, "kwonlyargs", ()))

    assert {path.name for path in PACKAGE.rglob("*.py") if name in set(names(path))} == files


def test_only_the_lifecycle_writes_to_the_program():
    writers = {path.name for path in PACKAGE.rglob("*.py") if "program.note_" in path.read_text()}
    assert writers == {"lifecycle.py"}
