"""A replacement deletes first. So what would stop it halfway must stop it before it begins, in any order."""

import pytest

from .programs import ADDRESS, ATTACHMENT, NET, NETWORKED, POOL, SERVER, SUBNET, VOLUME, pool
from .stack import CURRENT, REFUSALS, Ref, refused

pytestmark = pytest.mark.slow

JOINED = SERVER.but(networks=[{"subnet_id": Ref("subnet")}])


def taking_over(cloud):
    other = cloud.stack()
    other.environment = {"TRAINSHED_TAKE_OVER": cloud.only("networks")["labels"]["trainshed/stack"]}
    return other


@pytest.mark.parametrize("flags", [{"replace": ["subnet"]}, {"replace": ["net"]}, {}], ids=str)
def test_no_dependant_is_deleted_while_a_forgotten_server_holds_its_source(cloud, stack, flags):
    stack.up(pool() | {"server": JOINED})
    stack.forget("server")
    before, edited = cloud.server_ids(), pool() | ({} if flags else {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})
    for command in (stack.preview, stack.up):
        with pytest.raises(REFUSALS, match="state does not show that server-"):
            command(edited, **flags)
    assert cloud.server_ids() == before


def test_a_take_over_replaces_no_subnet_around_servers_that_it_has_yet_to_record(cloud, stack):
    stack.up(pool())
    other, before = taking_over(cloud), cloud.server_ids()
    other.up(NETWORKED)
    refused(other, "Take the stack over in an `up` of its own", pool() | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})
    other.up(pool())
    assert cloud.server_ids() == before


@pytest.mark.parametrize("adopts", [True, False])
def test_the_preview_refuses_to_move_a_subnet_in_use_to_another_provider_and_network(stack, adopts):
    stack.up(pool())
    prod = {"provider": "prod"}
    heir = NET.but(prod, adopt_id=stack["net"].id if adopts else None)
    moved = {"heir": heir, "subnet": SUBNET.but(prod, network_id=Ref("heir")), "pool": pool(prod)["pool"]}
    refused(stack, "cannot be replaced while it has servers", moved)


@pytest.mark.parametrize("names", [("pool", "server"), ("server", "pool")])
def test_a_replacement_that_needs_a_members_address_is_refused_in_either_order(stack, names):
    stack.up(NETWORKED | {"pool": POOL, "server": SERVER})
    edits = {
        "pool": POOL.but(size=2),
        "server": SERVER.but(image="debian-12", networks=[{"subnet_id": Ref("subnet"), "ip": "10.0.1.12"}]),
    }
    refused(stack, "has the address 10.0.1.12", NETWORKED | {name: edits[name] for name in names})


def test_the_preview_of_a_take_over_refuses_an_address_that_a_member_keeps(cloud, stack):
    stack.up(pool())
    rival = SERVER.but(networks=[{"subnet_id": Ref("subnet"), "ip": "10.0.1.10"}])
    refused(taking_over(cloud), "has the address 10.0.1.10", pool(first_ip=None) | {"server": rival})


@pytest.mark.parametrize("machine", [SERVER, POOL.but(size=1, subnet_id=None, first_ip=None, public_ipv4=True)])
def test_a_kept_image_stays_after_a_loss_of_labels(cloud, stack, machine):
    machine = machine.but(on_image_change="keep", allow_data_loss=True)
    stack.up({"machine": machine})
    stack.up(edited := {"machine": machine.but(image="debian-12")})
    before = cloud.only("servers")["id"]
    cloud.console("PUT", f"/servers/{before}", labels={})
    stack.up(edited)
    assert cloud.only("servers")["id"] == before
    assert stack.changes(edited) == {}


@pytest.mark.parametrize("renamed", ["stack", "resource"])
def test_a_provider_move_with_a_rename_still_looks_at_the_old_object(stack, renamed):
    protected = SERVER.but(delete_protection=True)
    stack.up({"server": protected})
    name, stack.name = ("server", "other") if renamed == "stack" else ("other", stack.name)
    refused(stack, "which is protected", {name: protected.but({"provider": "prod", "alias": "server"})})


@pytest.mark.parametrize("name", ["server", "subnet", "attachment"])
def test_a_forced_replacement_needs_no_step_after_a_move_to_another_provider(cloud, name):
    stack = cloud.stack(engine=CURRENT)
    program = NETWORKED | {"server": SERVER, "volume": VOLUME, "attachment": ATTACHMENT}
    stack.up(program)
    moved = {key: it.but({"provider": "prod"}) for key, it in program.items()}
    assert stack.preview(moved) == stack.up(moved) == dict.fromkeys(program, "update")
    assert stack.changes(moved) == {}
    assert stack.up(moved, replace=[name])[name] == "replace"
    stack.destroy()
    assert cloud.emulator.is_empty()


@pytest.mark.parametrize("stays", [True, False])
def test_a_renamed_stack_says_whether_an_attachment_will_stop_its_server(stack, capsys, stays):
    program, attachment = (
        {"server": SERVER, "volume": VOLUME},
        {"attachment": ATTACHMENT.but(shutdown_before_detach=True)},
    )
    stack.up(program | attachment)
    stack.name = "renamed"
    stack.preview(program | (attachment if stays else {}), parallel=True)
    assert ("may restart" in capsys.readouterr().err) != stays


def test_no_dependant_is_deleted_for_a_protected_source_that_was_renamed_in_the_console(cloud, stack):
    program = {"server": SERVER.but(delete_protection=True), "volume": VOLUME, "attachment": ATTACHMENT}
    stack.up(program)
    cloud.console("PUT", f"/servers/{stack['server'].id}", name="renamed")
    refused(stack, "fail to replace renamed", program, replace=["server"])


def test_the_preview_refuses_to_restore_a_name_that_another_object_has_taken(cloud, stack):
    stack.up(program := {"volume": VOLUME.but(name="data")})
    cloud.console("PUT", f"/volumes/{stack['volume'].id}", name="renamed")
    cloud.make("volumes", name="data", size=10, location="fsn1")
    refused(stack, "The name 'data' is taken", program)


def test_a_renamed_servers_replacement_keeps_the_address_that_it_was_given(cloud, stack):
    program = {"address": ADDRESS.but(auto_delete=True), "server": SERVER.but(primary_ipv4_id=Ref("address"))}
    stack.up(program)
    stack.up({"address": program["address"], "other": SERVER.but({"alias": "server"}, image="debian-12")})
    assert stack["address"].id in [str(it["id"]) for it in cloud.all("primary_ips")]


def test_no_server_is_deleted_to_replace_a_network_that_was_only_found(stack):
    stack.up({"net": NET.but({"retained": True})})
    stack.destroy()
    stack.up(pool())
    refused(stack, "did not make it", pool(), replace=["net"])


def test_a_forced_address_is_refused_while_a_server_that_gives_it_up_might_go_first(stack):
    stack.up({"address": ADDRESS, "server": SERVER.but(primary_ipv4_id=Ref("address"))})
    refused(stack, "would not delete", {"server": SERVER, "address": ADDRESS}, replace=["address"])


def test_a_source_that_moved_in_an_earlier_run_does_not_stop_a_replacement(stack):
    stack.up(NETWORKED | {"server": JOINED})
    stack.up(program := NETWORKED | {"subnet": SUBNET.but(ip_range="10.0.0.0/23"), "server": JOINED})
    assert stack.changes(program, replace=["server"]) == {"server": "replace"}
