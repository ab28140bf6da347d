import time

import pytest

from trainshed.emulator import Emulator
from trainshed_hetzner.errors import HetznerError

from .cloud import writes
from .programs import (
    ADDRESS,
    ATTACHMENT,
    FIREWALL,
    GROUP,
    KEY,
    NET,
    NETWORKED,
    PRIVATE_SERVER,
    SERVER,
    SUBNET,
    VOLUME,
    pool,
    server,
)
from .stack import Killed, Ref, Stack

pytestmark = pytest.mark.slow


def commands(requests):
    return [request.rpartition("/")[2] for request in writes(requests) if "/actions/" in request]


def test_a_private_server_has_its_address_before_it_first_boots(cloud, stack):
    stack.up(NETWORKED | {"server": PRIVATE_SERVER.but(name="s")})
    guest = cloud.guest("s")
    assert (guest.boots, guest.first_boot.private_ips) == (1, ["10.0.1.2"])
    assert stack["server"]["private_ips"] == ["10.0.1.2"]
    assert cloud.all("primary_ips") == []


def test_firewalls_cover_the_first_boot_and_overlap_when_swapped(cloud, stack):
    firewalls = {"old": FIREWALL, "new": FIREWALL}
    stack.up(firewalls | server(firewall_ids=[Ref("old")]))
    assert cloud.guest("s").first_boot.firewalls == [int(stack["old"].id)]
    with cloud.recording() as requests:
        stack.up(firewalls | server(firewall_ids=[Ref("new")]))
    assert commands(requests) == ["apply_to_resources", "remove_from_resources"]


def test_the_root_password_is_kept_and_exists_only_without_keys(stack):
    stack.up(server())
    password = stack["server"]["root_password"]
    stack.refresh()
    stack.up(server(labels={"a": "b"}))
    assert stack["server"]["root_password"] == password
    assert "root_password" not in stack["server"].inputs
    stack.up({"key": KEY} | server(ssh_keys=[Ref("key")], on_ssh_keys_change="replace"))
    assert "root_password" not in stack["server"].outputs


@pytest.mark.parametrize("status", ["running", "off"])
def test_a_resize_shuts_down_gracefully_and_restores_the_power(cloud, stack, status):
    stack.up(server())
    if status == "off":
        cloud.console("POST", f"/servers/{stack['server'].id}/actions/shutdown")
        cloud.time.sleep(60)
    assert stack.up(server(server_type="cpx32")) == {"server": "update"}
    actual = cloud.only("servers")
    assert (actual["server_type"]["name"], actual["status"], actual["primary_disk_size"]) == ("cpx32", status, 80)
    assert cloud.guest("s").power_cuts == 0


def test_a_server_that_ignores_the_signal_is_switched_off_after_a_minute(cloud, stack):
    stack.up(server())
    cloud.faults.ignore_shutdown()
    began = cloud.time.now()
    stack.up(server(server_type="cpx32", keep_disk=False))
    assert 60 <= cloud.time.now() - began < 180
    assert (cloud.guest("s").power_cuts, cloud.only("servers")["primary_disk_size"]) == (1, 160)


def test_a_failed_resize_starts_the_server_again(cloud, stack):
    stack.up(server())
    cloud.faults.sell_out("cpx32")
    with pytest.raises(HetznerError, match="resource_unavailable"):
        stack.up(server(server_type="cpx32"))
    assert cloud.only("servers")["status"] == "running"


@pytest.mark.parametrize("edit", [{"server_type": "cpx32"}, {"public_ipv4": False}])
@pytest.mark.parametrize("reverted", [False, True])
def test_a_killed_restart_is_finished_or_undone_and_leaks_no_address(cloud, edit, reverted):
    def started():
        cloud.emulator.reset()
        stack = cloud.stack()
        stack.up(server())
        return stack

    stack = started()
    with cloud.recording() as requests:
        stack.up(server(**edit))
    for moment in (at + 1 for at, request in enumerate(requests) if writes([request])):
        stack = started()
        with pytest.raises(Killed):
            stack.up(server(**edit), kill_after=moment)
        stack.up(server() if reverted else server(**edit))
        cloud.time.sleep(60)
        assert cloud.only("servers")["status"] == "running"
        assert len(cloud.all("primary_ips")) == (1 if "public_ipv4" in edit and not reverted else 2)


def test_removing_each_argument_undoes_it(cloud, stack):
    shared = NETWORKED | {"firewall": FIREWALL, "group": GROUP, "address": ADDRESS}
    everything = server(
        labels={"a": "b"},
        firewall_ids=[Ref("firewall")],
        placement_group_id=Ref("group"),
        primary_ipv4_id=Ref("address"),
        networks=[{"subnet_id": Ref("subnet"), "alias_ips": ["10.0.1.9"]}],
        backups=True,
        delete_protection=True,
    )
    stack.up(shared | everything)
    assert stack.up(shared | server(name=None))["server"] == "update"
    actual = cloud.only("servers")
    assert actual["name"].startswith("server-")
    assert "a" not in actual["labels"]
    assert actual["public_net"]["ipv4"]["ip"] != stack["address"]["ip_address"]
    assert actual["public_net"]["firewalls"] == actual["private_net"] == []
    assert actual["placement_group"] is actual["backup_window"] is None
    assert actual["protection"] == {"delete": False, "rebuild": False}


def test_a_replacement_gets_the_same_primary_ip(cloud, stack):
    stack.up({"address": ADDRESS} | server(primary_ipv4_id=Ref("address")))
    cloud.faults.slow_action("delete_server", 200)
    stack.up({"address": ADDRESS} | server(primary_ipv4_id=Ref("address"), image="debian-12"))
    assert stack["server"]["ipv4_address"] == stack["address"]["ip_address"]


def test_a_server_moves_to_another_location_with_its_primary_ip(cloud, stack):
    def program(location):
        return {"address": ADDRESS.but(location=location)} | server(primary_ipv4_id=Ref("address"), location=location)

    stack.up(program("fsn1"))
    assert stack.up(program("nbg1")) == {"address": "replace", "server": "replace"}


def test_a_new_network_range_replaces_what_is_in_it_but_a_larger_one_does_not(stack):
    def program(second_octet, prefix):
        net, subnet = (
            NET.but(ip_range=f"10.{second_octet}.0.0/{prefix}"),
            SUBNET.but(ip_range=f"10.{second_octet}.1.0/24"),
        )
        return pool(first_ip=None) | {"net": net, "subnet": subnet}

    stack.up(program(0, 16))
    assert stack.up(program(0, 15)) == {"net": "update", "subnet": "same", "pool": "same"}
    assert set(stack.up(program(8, 16)).values()) == {"replace"}


@pytest.mark.parametrize("lock", [{"code": "locked"}, {"code": "unknown_error", "message": "server is locked"}])
def test_an_attachment_outlasts_a_lock_that_its_action_meets(cloud, stack, lock):
    cloud.faults.fail_action("attach_volume", times=4, **lock)
    second = {"other": VOLUME, "second": ATTACHMENT.but(volume_id=Ref("other"))}
    stack.up(server() | {"volume": VOLUME, "attachment": ATTACHMENT} | second)
    assert len(cloud.only("servers")["volumes"]) == 2


def test_a_sold_out_server_stops_soon_and_offers_alternatives(cloud, stack):
    cloud.faults.sell_out(location="fsn1")
    with (
        cloud.recording() as requests,
        pytest.raises(HetznerError, match=r"no cpx22 in stock in fsn1\. Try cpx22 in .*nbg1"),
    ):
        stack.up(server())
    assert requests.count("POST /servers") == 1


def test_refresh_shows_drift_in_inputs_and_outputs_and_up_repairs_it(cloud, stack):
    stack.up(server(labels={"a": "b"}))
    cloud.console("PUT", f"/servers/{stack['server'].id}", name="renamed", labels={"c": "d"})
    assert stack.refresh() == {"server"}
    assert stack["server"]["name"] == stack["server"].inputs["name"] == "renamed"
    assert stack.up(server(labels={"a": "b"})) == {"server": "update"}
    labels = cloud.servers()["s"]["labels"]
    assert (labels["a"], "c" in labels, "trainshed/owner" in labels) == ("b", False, True)


def test_ignore_changes_leaves_drift_alone(cloud, stack):
    ignoring = {"ignored": ["labels", "image"]}
    stack.up(server(ignoring))
    actual = cloud.only("servers")
    cloud.console("PUT", f"/servers/{actual['id']}", labels=actual["labels"] | {"theirs": "1"})
    cloud.console("POST", f"/servers/{actual['id']}/actions/rebuild", image="debian-12")
    assert stack.changes(server(ignoring)) == {}
    assert stack.up(server(ignoring, backups=True)) == {"server": "update"}
    assert cloud.only("servers")["labels"]["theirs"] == "1"


def test_prices_come_from_the_api_and_add_up_without_counting_an_address_twice(cloud, stack):
    stack.up({"address": ADDRESS, "volume": VOLUME} | server() | pool(size=2))
    pricing = cloud.console("GET", "/pricing")["pricing"]

    def in_fsn1(listed, **match):
        (item,) = (it for it in listed if match.items() <= it.items())
        return next(float(price["price_hourly"]["net"]) for price in item["prices"] if price["location"] == "fsn1")

    machine, ipv4 = in_fsn1(pricing["server_types"], name="cpx22"), in_fsn1(pricing["primary_ips"], type="ipv4")
    volume = 20 * float(pricing["volume"]["price_per_gb_month"]["net"]) / 730
    expected = {"address": ipv4, "volume": volume, "server": machine + ipv4, "pool": 2 * machine}
    assert {name: stack[name]["hourly_price"] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert {stack[name]["currency"] for name in expected} == {pricing["currency"]}

    program = {"address": ADDRESS} | server(primary_ipv4_id=Ref("address"))
    stack.up(program)
    assert stack["server"]["hourly_price"] == pytest.approx(machine)
    stack["server"].outputs["hourly_price"] = 99.0
    assert stack.changes(program) == {}


def test_a_primary_ip_moves_from_a_server_that_is_slow_to_shut_down():
    def program(holder):
        machines = {name: SERVER.but(name=name, primary_ipv4_id=Ref("ip") if name == holder else None) for name in "ab"}
        return {"ip": ADDRESS} | machines

    class Hurried:  # threads that wait for each other need time that passes by itself
        def now(self):
            return time.monotonic() * 100

        def sleep(self, seconds):
            time.sleep(seconds / 100)

    with Emulator(tokens=["token"], clock=Hurried().now) as emulator:
        stack = Stack(emulator.endpoint, Hurried(), timeout=10**6, request_timeout=600)
        stack.up(program("b"))
        emulator.faults.slow_shutdown(60, "b")
        stack.up(program("a"), parallel=True)
        assert [it["status"] for it in emulator.inventory()["servers"]] == ["running"] * 2
    assert stack["a"]["ipv4_address"] == stack["ip"]["ip_address"]


@pytest.mark.parametrize("former", [None, Ref("address")])
def test_a_server_that_cannot_get_its_new_address_runs_on_with_the_old(cloud, stack, former):
    stack.up({"address": ADDRESS} | server(primary_ipv4_id=former))
    new = cloud.make("primary_ips", name="new", type="ipv4", location="fsn1")
    cloud.faults.fail_request(f"POST /primary_ips/{new}/actions/assign", "maintenance")
    with pytest.raises(HetznerError, match="maintenance"):
        stack.up({"address": ADDRESS} | server(primary_ipv4_id=new))
    actual = cloud.servers()["s"]
    assert (actual["status"], actual["public_net"]["ipv4"]["ip"]) == ("running", stack["server"]["ipv4_address"])


def test_an_update_that_runs_out_of_time_restores_the_power(cloud):
    stack = cloud.stack(timeout=100)
    stack.up(server())
    cloud.faults.slow_action("shutdown_server", 120)
    with pytest.raises(HetznerError, match="Gave up"):
        stack.up(server(server_type="cpx32"))
    cloud.time.sleep(60)
    assert cloud.only("servers")["status"] == "running"


@pytest.mark.parametrize("server_stays", [False, True])
def test_a_server_can_be_shut_down_before_its_volume_is_detached(cloud, stack, server_stays):
    machine = server() | {"volume": VOLUME}
    stack.up(machine | {"attachment": ATTACHMENT.but(shutdown_before_detach=True)})
    with cloud.recording() as requests:
        stack.up(machine) if server_stays else stack.destroy()
    assert commands(requests) == ["shutdown", "detach", "poweron"]
    assert not server_stays or stack.changes(machine) == {}


def test_rebuild_protection_is_accepted_beside_delete_protection(cloud, stack):
    stack.up(server(delete_protection=True, rebuild_protection=True))
    assert cloud.only("servers")["protection"] == {"delete": True, "rebuild": True}


def test_an_address_goes_from_protection_to_auto_delete_and_back(cloud, stack):
    for argument in ("delete_protection", "auto_delete", "delete_protection"):
        stack.up({"address": ADDRESS.but(**{argument: True})})
        assert cloud.only("primary_ips")["auto_delete"] == (argument == "auto_delete")


def test_a_range_that_grows_to_another_first_address_is_a_replacement(stack):
    stack.up({"net": NET.but(ip_range="10.1.0.0/16")})
    assert stack.up({"net": NET.but(ip_range="10.0.0.0/8")}) == {"net": "replace"}
