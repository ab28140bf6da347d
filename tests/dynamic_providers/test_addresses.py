"""An address that the program names goes to its server, or the preview refuses."""

from random import Random

import pytest

from .programs import ADDRESS, NET, NETWORKED, POOL, SERVER, SUBNET
from .stack import Ref, refused


def at(ip=None, **arguments):
    return SERVER.but({}, networks=[{"subnet_id": Ref("subnet"), "ip": ip}], **arguments)


@pytest.mark.parametrize("order", range(4))
@pytest.mark.parametrize(
    "unnamed",
    [POOL.but(first_ip=None), at(), SERVER.but({"depends_on": ["subnet"]}, networks=[{"network_id": Ref("net")}])],
    ids=["pool", "subnet", "network"],
)
def test_hetzner_picks_no_address_that_a_later_resource_names(stack, unnamed, order):
    later = {"depends_on": ["early"]}
    program = NETWORKED | {
        "early": unnamed,
        "gateway": SERVER.but(
            later, networks=[{"subnet_id": Ref("subnet"), "ip": "10.0.1.1", "alias_ips": ["10.0.1.2"]}]
        ),
        "pool": POOL.but(later, first_ip="10.0.1.3", size="2"),
    }
    stack.up(program, parallel=True, order=Random(order))
    assert stack["early"]["private_ips"][0] == "10.0.1.5"
    assert not stack.changes(program)


def test_a_full_subnet_is_used_to_its_last_address(stack):
    program = {"net": NET, "subnet": SUBNET.but(ip_range="10.0.1.0/29"), "pool": POOL.but(first_ip=None, size=5)}
    stack.up(program | {"gateway": at("10.0.1.2")}, parallel=True, order=Random(0))
    assert sorted(stack["pool"]["private_ips"]) == [f"10.0.1.{host}" for host in (1, 3, 4, 5, 6)]


def test_a_new_member_leaves_a_lost_members_address_to_it(cloud, stack):
    program = NETWORKED | {"pool": POOL.but(first_ip=None, size=2)}
    stack.up(program)
    before = stack["pool"]["private_ips"]
    cloud.console("DELETE", f"/servers/{stack['pool']['server_ids'][1]}")
    cloud.faults.slow_action(command="create_server", seconds=30)
    stack.up(NETWORKED | {"pool": POOL.but(first_ip=None, size=6)})
    assert stack["pool"]["private_ips"][:2] == before


@pytest.mark.parametrize("edit", [{}, {"image": "debian-12"}], ids=["edit", "replacement"])
def test_the_preview_refuses_an_address_of_someone_elses_server(cloud, stack, edit):
    stack.up(NETWORKED | {"server": at("10.0.1.9")})
    theirs = cloud.make("servers", name="theirs", networks=[int(stack["net"].id)])
    refused(stack, rf"theirs \({theirs}\) has the address 10.0.1.1", NETWORKED | {"server": at("10.0.1.1", **edit)})
    address = str(cloud.servers()["theirs"]["public_net"]["ipv4"]["id"])
    refused(stack, f"has primary IP {address}", NETWORKED | {"server": at("10.0.1.9", primary_ipv4_id=address, **edit)})


@pytest.mark.parametrize("names", [("pool", "gateway"), ("gateway", "pool")], ids="-".join)
def test_the_preview_refuses_an_address_that_a_member_keeps(stack, names):
    resources = {"pool": POOL.but(first_ip=None), "gateway": at("10.0.1.2")}
    stack.up(NETWORKED | {"pool": resources["pool"]})
    refused(stack, "the address 10.0.1.2", NETWORKED | {name: resources[name] for name in names})


def test_the_preview_refuses_the_address_of_a_server_that_is_deleted_only_afterwards(stack):
    stack.up(NETWORKED | {"old": at("10.0.1.2")})
    refused(
        stack,
        "first free it in an `up` of its own",
        NETWORKED | {"new": at("10.0.1.2")},
        order=Random(0),
        parallel=True,
    )


def test_a_server_is_not_deleted_for_an_address_that_may_stay_taken(stack):
    program = NETWORKED | {
        "address": ADDRESS,
        "first": at("10.0.1.2"),
        "second": at("10.0.1.3", primary_ipv4_id=Ref("address")),
    }
    stack.up(program)
    program |= {"first": at("10.0.1.2", image="debian-12", primary_ipv4_id=Ref("address")), "second": at("10.0.1.3")}
    program["second"].options["depends_on"] = ["first"]
    refused(stack, "a replacement would delete first-", program, order=Random(0), parallel=True)


def test_the_preview_refuses_a_network_that_overlaps_one_which_the_server_stays_in(cloud, stack):
    subnets = [{"type": "cloud", "network_zone": "eu-central", "ip_range": "10.0.0.0/24"}]
    theirs = cloud.make("networks", name="theirs", ip_range="10.0.0.0/16", subnets=subnets)
    adopted = cloud.make("servers", name="adopted", networks=[int(theirs)])
    refused(stack, "in the network theirs", NETWORKED | {"server": at(adopt_id=adopted)})
    stack.up({"server": SERVER})
    cloud.console("POST", f"/servers/{stack['server'].id}/actions/attach_to_network", network=int(theirs))
    refused(stack, "in the network theirs", NETWORKED | {"server": at()})
    stack.up({"net": NET.but(adopt_id=theirs), "subnet": SUBNET, "server": at()})


def test_the_refusals_step_moves_the_address_of_a_server_that_leaves_the_program(cloud, stack):
    stack.up({"old": SERVER.but(name="old")})
    address = cloud.only("servers")["public_net"]["ipv4"]
    heir = SERVER.but(primary_ipv4_id=str(address["id"]))
    refused(stack, rf'PrimaryIp\(adopt_id="{address["id"]}", auto_delete=False\) keeps it', {"heir": heir})
    kept = {"address": ADDRESS.but(adopt_id=address["id"], auto_delete=False)}
    stack.up(kept)
    stack.up(kept | {"heir": heir})
    assert cloud.only("servers")["public_net"]["ipv4"]["ip"] == address["ip"]


def test_the_preview_refuses_the_address_of_an_unedited_server_that_comes_later(stack):
    stack.up(NETWORKED | {"first": at("10.0.1.2"), "second": at("10.0.1.3")})
    edited = NETWORKED | {
        "first": at("10.0.1.3"),
        "second": SERVER.but({"depends_on": ["first"]}, **at("10.0.1.3").arguments),
    }
    refused(stack, "'first' has the address 10.0.1.3 too", edited, parallel=True)


def test_a_server_gets_a_new_address_after_it_has_passed_one_on(cloud, stack):
    stack.up({"server": SERVER.but(public_ipv4=False)})
    stack.up({"server": SERVER})
    first = str(cloud.only("servers")["public_net"]["ipv4"]["id"])
    kept = {"address": ADDRESS.but(adopt_id=first, auto_delete=False)}
    for public in (False, True, False, True):
        stack.up(kept | {"server": SERVER.but(public_ipv4=public)})
    assert len([it for it in cloud.all("primary_ips") if it["type"] == "ipv4"]) == 2
    stack.destroy()
    assert cloud.emulator.is_empty()
