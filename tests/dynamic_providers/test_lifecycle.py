"""One suite for every kind, under both models of the engine.

It uses nothing but the providers, so an owner can point it at a real project.
With TRAINSHED_REAL_HCLOUD_TOKEN set it creates billed servers in that token's project, and destroys them again.
"""

import os
import uuid

import pytest

from trainshed_hetzner.cloud.session import DEFAULT_ENDPOINT
from trainshed_hetzner.core.handler import HANDLERS
from trainshed_hetzner.errors import HetznerError
from trainshed_hetzner.identity import stack_label
from trainshed_hetzner.orphans import find_orphans

from .programs import EVERY_KIND
from .stack import ENGINES, Stack

pytestmark = pytest.mark.http


@pytest.fixture(params=ENGINES, ids=str)
def any_stack(request):
    if token := os.environ.get("TRAINSHED_REAL_HCLOUD_TOKEN"):
        stack = Stack(DEFAULT_ENDPOINT, name=uuid.uuid4().hex[:8], token=token, engine=request.param)
    else:
        stack = request.getfixturevalue("cloud").stack(engine=request.param)
    yield stack
    stack.destroy()


def labelled(stack):
    return list(find_orphans(stack.settings, {stack_label("project", stack.name)}, []))


def test_the_suite_covers_every_kind():
    assert EVERY_KIND.keys() == HANDLERS.keys()


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_create_refresh_edit_read_and_destroy(any_stack, kind):
    stack, (program, edit) = any_stack, EVERY_KIND[kind]
    name = list(program)[-1]

    assert set(stack.preview(program).values()) == {"create"}
    assert labelled(stack) == []
    stack.up(program)
    first_id = stack[name].id
    assert isinstance(first_id, str)
    assert stack.refresh() == set()
    assert stack.changes(program) == {}

    edited = program | {name: program[name].but(**edit)}
    assert stack.changes(edited) == ({name: "update"} if edit else {})
    stack.up(edited)
    assert stack.refresh() == set()
    assert stack.changes(edited) == {}
    assert stack[name].id == first_id

    seen = stack.get(kind, first_id)
    for argument in (edit.keys() - {"automount"}) | {"ip_range", "destination", "volume_id", "name"} & stack[
        name
    ].outputs.keys():
        assert seen[argument] == stack[name][argument]

    stack.destroy()
    assert labelled(stack) == []
    with pytest.raises(HetznerError, match=f"There is no {kind} {first_id}"):
        stack.get(kind, first_id)
