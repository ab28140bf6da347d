"""A rename, of a resource or its stack, changes nothing about what a replacement does or refuses."""

import pytest

from .programs import ATTACHMENT, NET, NETWORKED, POOL, SERVER, SUBNET, VOLUME, pool
from .stack import Killed, Ref, refused

pytestmark = pytest.mark.slow

JOINED = SERVER.but(networks=[{"subnet_id": Ref("subnet"), "ip": "10.0.1.2"}])
WIDER = SUBNET.but(ip_range="10.0.0.0/23")


@pytest.mark.parametrize("mishap", ["none", "lost reply", "kill"])
@pytest.mark.parametrize(
    ("collection", "declared"), [("servers", SERVER), ("volumes", VOLUME)], ids=["server", "volume"]
)
def test_a_renamed_resource_owns_the_successor_of_its_lost_object(cloud, stack, collection, declared, mishap):
    stack.up({"former": declared})
    stack.up(program := {"present": declared.but({"alias": "former"})})
    cloud.console("DELETE", f"/{collection}/{stack['present'].id}")
    if mishap == "lost reply":
        cloud.faults.lose_reply(f"POST /{collection}")
    if mishap == "kill":
        with pytest.raises(Killed):
            stack.up(program, kill_unrecorded=1)
    stack.up(program)
    assert "trainshed/retained" not in cloud.only(collection)["labels"]
    assert stack.changes(program) == {}


@pytest.mark.parametrize("renamed", ["stack", "resource"])
def test_no_server_is_deleted_for_a_retained_subnet_that_is_renamed_and_edited(stack, renamed):
    stack.up({"net": NET, "subnet": SUBNET.but({"retained": True}), "server": JOINED})
    name = "subnet" if renamed == "stack" else "other"
    stack.name = "renamed" if renamed == "stack" else stack.name
    edited = {"net": NET, name: WIDER.but({"retained": True, "alias": "subnet"})}
    edited["server"] = SERVER.but(networks=[{"subnet_id": Ref(name), "ip": "10.0.1.2"}])
    refused(stack, "retain_on_delete keeps it", edited)


def test_a_retained_server_that_is_renamed_and_edited_is_not_doubled(stack):
    kept = SERVER.but({"retained": True})
    stack.up({"server": kept})
    edited = {"other": kept.but({"alias": "server"}, image="debian-12")}
    refused(stack, "retain_on_delete keeps it", edited)


def test_a_renamed_stacks_dependant_stays_with_its_volume(cloud, stack):
    program = NETWORKED | {"server": JOINED.but(fallback_locations=["nbg1"])}
    program |= {"volume": VOLUME.but(location=Ref("server", "current_location")), "attachment": ATTACHMENT}
    cloud.faults.sell_out(location="fsn1")
    stack.up(program)
    cloud.faults.clear()
    stack.name = "renamed"
    refused(stack, "its volumes are in nbg1", program | {"subnet": WIDER})


@pytest.mark.parametrize("machine", [JOINED.but(name="s"), POOL.but(name="w")], ids=["server", "pool"])
def test_a_renamed_stacks_dependant_keeps_its_own_name(stack, machine):
    stack.up(program := NETWORKED | {"machine": machine})
    stack.name = "renamed"
    assert stack.preview(program | {"subnet": WIDER})["machine"] == "replace"


def test_a_renamed_stack_replaces_a_pool_whose_member_has_a_volume(stack):
    attached = {"volume": VOLUME, "attachment": ATTACHMENT.but(server_id=Ref("pool", "server_ids", 0))}
    stack.up(pool() | attached)
    stack.name = "renamed"
    assert stack.preview(pool(image="debian-12") | attached)["pool"] == "replace"


@pytest.mark.parametrize("declared", [SERVER, VOLUME, POOL.but(subnet_id=None, first_ip=None, public_ipv4=True)])
def test_a_renamed_resources_killed_forced_replacement_makes_no_duplicate(cloud, stack, declared):
    stack.up({"former": declared})
    stack.up(program := {"present": declared.but({"alias": "former"})})
    with pytest.raises(Killed):
        stack.up(program, replace=["present"], kill_unrecorded=1)
    stack.up(program)
    assert stack.changes(program) == {}
    stack.destroy()
    assert cloud.emulator.is_empty()
