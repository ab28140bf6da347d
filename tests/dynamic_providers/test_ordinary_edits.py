"""Ordinary edits of programs with several resources of one kind. None may cost a server, a snapshot or power."""

import pytest

from trainshed_hetzner.errors import HetznerError

from .programs import ADDRESS, ATTACHMENT, FIREWALL, NET, NETWORKED, POOL, SERVER, SNAPSHOT, SUBNET, VOLUME, pool
from .stack import Ref, refused

pytestmark = pytest.mark.slow

BY_NETWORK = SERVER.but({"depends_on": ["subnet"]}, name="s", networks=[{"network_id": Ref("net")}])
OF_MEMBER = ATTACHMENT.but(server_id=Ref("pool", "server_ids", 0))


def test_a_subnet_is_not_replaced_around_an_unedited_server_that_names_only_the_network(stack):
    program = pool(size=2) | {"server": BY_NETWORK}
    stack.up(program)
    refused(stack, r"state does not show that s \(\d+\) uses", program | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})


def test_a_subnet_is_not_replaced_around_an_unedited_server_that_joined_in_the_console(cloud, stack):
    program = pool(size=2) | {"server": SERVER}
    stack.up(program)
    cloud.console("POST", f"/servers/{stack['server'].id}/actions/attach_to_network", network=int(stack["net"].id))
    refused(stack, "state does not show that server-", program | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})


@pytest.mark.parametrize(
    "edit",
    [
        {"location": "ash", "server_type": "ccx13"},
        {"image": "debian-12", "networks": [{"network_id": Ref("net"), "ip": "10.0.2.5"}]},
    ],
    ids=["zone", "address"],
)
def test_a_server_that_names_only_the_network_is_not_deleted_for_a_successor_that_cannot_join(stack, edit):
    stack.up(NETWORKED | {"server": BY_NETWORK})
    refused(stack, "is in the zone|outside the subnet", NETWORKED | {"server": BY_NETWORK.but(**edit)})


def test_a_pool_does_not_move_away_from_a_members_volume(stack):
    data = {"volume": VOLUME, "attachment": OF_MEMBER}
    stack.up(pool(size=2) | data)
    refused(stack, "Put both in one location", pool(size=2, location="nbg1") | data)


def test_a_subnet_does_not_leave_the_zone_of_a_later_one(stack):
    later = {"second": SUBNET.but(ip_range="10.0.2.0/24")}
    stack.up(pool(size=2) | later)
    moved = pool(size=2, location="ash", server_type="ccx13") | {"subnet": SUBNET.but(network_zone="us-east")}
    refused(stack, "share one zone", moved | later)


@pytest.mark.parametrize("consent", [None, True])
def test_an_emptied_pool_keeps_its_location(cloud, stack, consent):
    def program(size):
        volume = VOLUME.but(location=Ref("pool", "current_location"), allow_data_loss=consent)
        return pool(size=size, fallback_locations=["nbg1"]) | {"volume": volume}

    cloud.faults.sell_out(location="fsn1")
    stack.up(program(2))
    cloud.faults.clear()
    volume = cloud.only("volumes")["id"]
    stack.up(program(0))
    stack.up(program(2))
    assert cloud.only("volumes")["id"] == volume


STOPPING = {"server": SERVER, "volume": VOLUME, "attachment": ATTACHMENT.but(shutdown_before_detach=True)}


@pytest.mark.parametrize("command", ["destroy", "up", "replace"])
def test_a_targeted_attachment_leaves_its_server_running(cloud, stack, command):
    stack.up(STOPPING)
    if command == "destroy":
        stack.destroy(target=["attachment"])
    elif command == "up":
        stack.up({"server": SERVER, "volume": VOLUME}, target=["attachment"])
    else:
        stack.up(STOPPING, target=["attachment"], replace=["attachment"])
    assert cloud.only("servers")["status"] == "running"


def test_a_protected_server_that_leaves_the_program_is_not_left_off(cloud, stack):
    stack.up(STOPPING | {"server": SERVER.but(delete_protection=True)})
    with pytest.raises(HetznerError, match="protected"):
        stack.up({"volume": VOLUME})
    assert cloud.only("servers")["status"] == "running"


def test_a_snapshot_is_not_deleted_before_its_builder_has_finished(cloud, stack):
    builder = SERVER.but(user_data="#!/bin/sh -e\nmake\npoweroff\n", on_user_data_change="replace")
    stack.up({"server": builder})
    cloud.console("POST", f"/servers/{stack['server'].id}/actions/poweroff")
    snapshot = SNAPSHOT.but({"timeouts": {"create": 60, "delete": 60}}, wait_for_poweroff=True, allow_data_loss=True)
    stack.up({"server": builder, "snapshot": snapshot})
    with pytest.raises(HetznerError, match="switch itself off"):  # the script fails, so the builder runs on
        stack.up({"server": builder.but(user_data="#!/bin/sh -e\nmkae\npoweroff\n"), "snapshot": snapshot})
    assert cloud.console("GET", "/images?type=snapshot")["images"]


def test_a_subnet_does_not_grow_into_an_earlier_one_of_a_shared_network(cloud, stack):
    shared = cloud.make("networks", name="shared", ip_range="10.0.0.0/16")
    subnet = SUBNET.but(network_id=shared)  # as from `get_network(name=...).id`
    program = {"first": subnet.but(ip_range="10.0.0.0/24")}
    program |= {"subnet": subnet, "pool": pool(size=2)["pool"]}
    stack.up(program)
    refused(stack, "overlaps 10.0.0.0/24", program | {"subnet": subnet.but(ip_range="10.0.0.0/23")})


FOLLOWING = {"volume": VOLUME.but(location=Ref("server", "current_location")), "attachment": ATTACHMENT}


def test_a_server_with_a_fallback_does_not_move_away_from_its_volume(stack):
    server = SERVER.but(fallback_locations=["hel1"])
    stack.up({"server": server} | FOLLOWING)
    refused(stack, "its volumes are in fsn1", {"server": server.but(location="nbg1")} | FOLLOWING)


def test_a_server_is_not_deleted_for_an_address_that_a_new_one_with_two_networks_takes(stack):
    def server(first, second, **more):
        networks = [{"subnet_id": Ref("subnet"), "ip": first}, {"subnet_id": Ref("second"), "ip": second}]
        return SERVER.but(networks=networks, **more)

    program = NETWORKED | {"other": NET.but(ip_range="10.1.0.0/16")}
    program |= {"second": SUBNET.but(network_id=Ref("other"), ip_range="10.1.1.0/24")}
    stack.up(program | {"b": server("10.0.1.2", "10.1.1.2")})
    edit = {"a": server("10.0.1.3", "10.1.1.3"), "b": server("10.0.1.4", "10.1.1.3", image="debian-12")}
    refused(stack, "has the address 10.1.1.3", program | edit)


def test_a_fallback_is_dropped_by_renewing_the_one_member_that_has_it(cloud, stack):
    cloud.faults.sell_out("cpx22", after=2)
    stack.up(pool(size=2))
    stack.up(pool(fallback_server_types=["cpx32"]))
    cloud.faults.clear()
    before = cloud.server_ids()
    stack.up(pool(member_triggers={"2": "back to cpx22"}))
    assert [name for name, it in cloud.server_ids().items() if it != before[name]] == ["w-2"]


def test_a_firewall_that_covers_servers_by_selector_is_not_deleted_first(cloud, stack):
    firewall = FIREWALL.but(apply_tos=[{"label_selector": "role=web"}])
    program = {"firewall": firewall, "server": SERVER.but(labels={"role": "web"})}
    stack.up(program)
    assert cloud.only("servers")["public_net"]["firewalls"]
    before = cloud.only("firewalls")["id"]
    with pytest.raises(HetznerError, match="while it has servers"):
        stack.up(program, replace=["firewall"])
    assert [it["id"] for it in cloud.only("servers")["public_net"]["firewalls"]] == [before]


def test_a_protected_address_cannot_be_set_to_go_with_its_server(stack):
    refused(stack, "auto_delete and protect=True", {"address": ADDRESS.but({"protect": True}, auto_delete=True)})


def test_the_preview_says_that_unknown_user_data_may_stop_the_run(stack, capsys):
    worker = SERVER.but(user_data=Ref("head", "ipv4_address"))
    stack.up({"head": SERVER, "worker": worker})
    stack.preview({"head": SERVER.but(image="debian-12"), "worker": worker})
    assert "'worker': user_data is not known yet. If it changes, `up` stops" in capsys.readouterr().err


def test_no_snapshot_is_deleted_for_a_rebuild_that_protect_refuses(stack):
    workers = POOL.but({"protect": True}, size=1, image=Ref("snapshot"), on_image_change="rebuild")
    program = NETWORKED | {"server": SERVER, "snapshot": SNAPSHOT.but(allow_data_loss=True), "pool": workers}
    stack.up(program)
    refused(stack, "protect=True, but .* would be wiped", program | {"server": SERVER.but(image="debian-12")})


def test_the_preview_names_the_shutdown_for_an_earlier_releases_attachment(cloud, stack, capsys):
    stack.up(STOPPING)
    labels = {key: it for key, it in cloud.only("servers")["labels"].items() if not key.endswith((".state", ".stops"))}
    cloud.console("PUT", f"/servers/{stack['server'].id}", labels=labels)
    stack.preview(STOPPING, parallel=True)
    assert "restart" not in capsys.readouterr().err
    stack.preview({"server": SERVER, "volume": VOLUME}, parallel=True)
    assert "may restart" in capsys.readouterr().err


def test_ignored_drift_in_a_network_does_not_detach_the_server(cloud, stack):
    networks = [{"subnet_id": Ref("subnet"), "ip": "10.0.1.3", "alias_ips": ["10.0.1.4"]}]
    stack.up(program := NETWORKED | {"server": SERVER.but({"ignored": ["networks"]}, networks=networks)})
    path = f"/servers/{stack['server'].id}/actions/change_alias_ips"
    cloud.console("POST", path, network=int(stack["net"].id), alias_ips=[])
    assert stack.changes(program) == {}
    stack.up(program | {"server": program["server"].but(labels={"team": "ml"})})
    assert [(it["ip"], it["alias_ips"]) for it in cloud.only("servers")["private_net"]] == [("10.0.1.3", [])]
