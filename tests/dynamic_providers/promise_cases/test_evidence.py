"""Deletion needs positive evidence."""

from contextlib import suppress
from functools import partial

import pulumi
import pytest

import trainshed_hetzner as hetzner
from trainshed_hetzner.errors import HetznerError

from ..cloud import writes
from ..programs import (
    ADDRESS,
    ATTACHMENT,
    EVERY_KIND,
    NET,
    VOLUME,
    server,
)
from ..stack import CURRENT, OLD, Ref, Refused
from .common import (
    LONE_POOL,
    MACHINE,
    SOME_KINDS,
    as_of_an_earlier_release,
    following,
    ids,
    protect,
    refusal,
    with_token,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("times", [1, None])
@pytest.mark.parametrize("kind", ["Volume", "Server", "NetworkRoute"])
def test_a_false_not_found_costs_nothing(cloud, stack, kind, times):
    program = EVERY_KIND[kind][0]
    stack.up(program)
    for run in (lambda: stack.up(program), stack.refresh):
        for collection in ("volumes", "servers", "networks"):
            cloud.faults.fail_request(f"GET /{collection}/[0-9]*", "not_found", times=times)
        with cloud.recording() as requests:
            run()
        assert (writes(requests), stack.state.keys()) == ([], program.keys())


def test_a_false_not_found_on_delete_leaves_nothing_billed(cloud, stack):
    stack.up({"volume": VOLUME})
    cloud.faults.fail_request("DELETE *", "not_found")
    stack.destroy()
    assert cloud.emulator.is_empty()


@SOME_KINDS
def test_another_projects_token_stops_every_command(cloud, stack, kind):
    program = EVERY_KIND[kind][0]
    stack.up(program)
    cloud.emulator.other_project("other")
    wrong, before = with_token(stack, cloud, "other"), ids(cloud)
    with cloud.recording() as requests:
        for run in (wrong.refresh, wrong.destroy, lambda: wrong.up(program)):
            message = refusal(run)
            assert "is not the one that last saw them" in message
    assert (writes(requests), stack.changes(program)) == ([], {})
    with following(wrong, message):
        wrong.destroy()
    assert (wrong.state, ids(cloud)) == ({}, before)


def test_what_the_wrong_token_made_is_no_sign_of_the_right_project(cloud, stack):
    stack.up({"volume": VOLUME})
    cloud.emulator.other_project("other")
    wrong = with_token(stack, cloud, "other")
    for _ in range(2):
        assert "TRAINSHED_GONE" in refusal(wrong.up, {"net": NET, "volume": VOLUME})


def test_growth_in_a_sold_out_location_keeps_members_that_the_state_lacks(cloud, stack):
    program = {"pool": LONE_POOL.but(size=2, fallback_locations=["nbg1"])}
    stack.up(program)
    cloud.emulator.other_project("other")
    with suppress(HetznerError):
        with_token(stack, cloud, "other").refresh()
    stack["pool"].outputs.update(members=[], server_ids=[])  # as 0.2.0 left it after that refresh
    before = ids(cloud)
    cloud.faults.sell_out(location="fsn1")
    refusal(stack.up, {"pool": program["pool"].but(size=3)})
    assert ids(cloud) == before


@pytest.mark.parametrize("giver", [{"public_ipv4": False}, {"image": "debian-12"}], ids=str)
def test_an_address_that_moves_to_another_server_is_not_deleted(cloud, stack, giver):
    def program(a, b):  # one after the other, so that the provider hears of the second too late
        first = hetzner.Server("a", name="a", **MACHINE | a)
        hetzner.Server("b", pulumi.ResourceOptions(depends_on=[first]), name="b", **MACHINE | b)

    stack.up(lambda: program({}, {}))
    address = cloud.servers()["a"]["public_net"]["ipv4"]
    stack.up(lambda: program(giver, {"primary_ipv4_id": str(address["id"])}))
    assert address["id"] in ids(cloud)["primary_ips"]
    assert cloud.servers()["b"]["public_net"]["ipv4"]["ip"] == address["ip"]


def test_an_address_that_the_program_names_too_late_stops_the_preview(cloud, stack):
    stack.up(server())
    heir = server(name="heir", primary_ipv4_id=str(cloud.only("servers")["public_net"]["ipv4"]["id"]))["server"]
    for edit in ({"public_ipv4": False}, {"replace_trigger": "new"}):
        assert "PrimaryIp(adopt_id=" in refusal(stack.preview, server(**edit) | {"heir": heir})


@pytest.mark.parametrize(
    ("way", "heirs_provider", "late"),
    [
        ("move", "third", True),
        ("move", "new", False),
        ("move and edit", "new", False),
        ("forced", "old", True),
        ("forced", "third", True),
        ("forced", "third", False),
        ("edit", "third", True),
        ("subnet", "third", False),
    ],
)
def test_a_replaced_server_does_not_take_along_an_address_that_another_names(cloud, way, heirs_provider, late):
    stack = cloud.stack(engine=OLD if way == "move" else CURRENT)

    def program(*, adopt=None, heir=None):
        providers = {name: hetzner.Provider(name) for name in ("old", "new", "third")}
        under = {name: pulumi.ResourceOptions(provider=it) for name, it in providers.items()}
        net = hetzner.Network("net", under["old"], ip_range="10.0.0.0/16")
        ip_range = "10.0.2.0/24" if heir and way == "subnet" else "10.0.1.0/24"
        subnet = hetzner.NetworkSubnet(
            "subnet", under["old"], network_id=net.id, ip_range=ip_range, network_zone="eu-central"
        )
        edit = {"replace_trigger": "new"} if heir and "edit" in way else {}
        opts = under["new" if heir and "move" in way else "old"]
        giver = hetzner.Server("giver", opts, name="giver", networks=[{"subnet_id": subnet.id}], **MACHINE | edit)
        if adopt:
            hetzner.PrimaryIp("address", under[heirs_provider], adopt_id=adopt, auto_delete=False)

        def declare(_=None):
            opts = under[heirs_provider].merge(pulumi.ResourceOptions(depends_on=[giver]))
            hetzner.Server("heir", opts, name="heir", primary_ipv4_id=heir, **MACHINE)

        if heir:
            giver.urn.apply(declare) if late else declare()

    stack.up(program)
    address = str(cloud.only("servers")["public_net"]["ipv4"]["id"])
    moving, options = partial(program, heir=address), {"replace": ["giver"] if way == "forced" else []}
    try:
        stack.preview(moving, **options)
    except Refused:
        assert f'PrimaryIp(adopt_id="{address}"' in refusal(stack.preview, moving, **options)
        stack.up(partial(program, adopt=address))
        moving = partial(moving, adopt=address)
        if way == "forced":  # a check cannot tell that --replace frees it, so that takes an `up` of its own
            stack.up(partial(program, adopt=address), replace=options.pop("replace"))
        stack.preview(moving, **options)
    stack.up(moving, **options)
    assert str(cloud.servers()["heir"]["public_net"]["ipv4"]["id"]) == address


def test_an_address_is_not_adopted_after_another_provider_has_deleted_it(cloud, stack):
    stack.up(server())
    address = ADDRESS.but({"provider": "other"}, adopt_id=str(cloud.only("servers")["public_net"]["ipv4"]["id"]))
    program = server(replace_trigger="new") | {"address": address.but(auto_delete=False)}
    assert "outside any `apply`" in refusal(stack.preview, program)


def test_a_provider_move_does_not_cost_a_server_its_address_with_auto_delete(cloud):
    stack, address = cloud.stack(engine=OLD), ADDRESS.but(auto_delete=True)
    stack.up({"address": address} | server(primary_ipv4_id=Ref("address")))
    moved = server({"provider": "new"}, primary_ipv4_id=Ref("address"))
    assert "auto_delete=False" in refusal(stack.up, {"address": address} | moved)
    stack.up({"address": ADDRESS.but(auto_delete=False)} | server(primary_ipv4_id=Ref("address")))
    assert stack.up({"address": ADDRESS.but(auto_delete=False)} | moved) == {"address": "same", "server": "replace"}


def test_an_address_with_auto_delete_outlives_a_replacement_of_its_server(stack):
    address = {"address": ADDRESS.but(auto_delete=True)}
    stack.up(address | server(primary_ipv4_id=Ref("address")))
    edited = address | server(primary_ipv4_id=Ref("address"), image="debian-12")
    assert stack.up(edited) == {"address": "same", "server": "replace"}
    assert (stack["server"]["ipv4_address"], stack.changes(edited)) == (stack["address"]["ip_address"], {})


def test_a_retained_address_outlives_its_server_in_spite_of_auto_delete(cloud, stack):
    stack.up({"address": ADDRESS.but({"retained": True})} | server(primary_ipv4_id=Ref("address")))
    address_id = stack["address"].id
    cloud.console("PUT", f"/primary_ips/{address_id}", auto_delete=True)
    stack.destroy()
    assert ids(cloud) == {"primary_ips": [int(address_id)]}


def test_a_server_is_not_replaced_if_its_successor_may_land_away_from_its_volume(cloud, stack):
    def program(**arguments):
        volume = VOLUME.but(location=Ref("server", "current_location"))
        return server(**{"fallback_locations": ["nbg1"]} | arguments) | {"volume": volume, "attachment": ATTACHMENT}

    cloud.faults.sell_out(location="fsn1")
    stack.up(program())
    before = ids(cloud)
    assert "Set location='nbg1'" in refusal(stack.up, program(image="debian-12"))
    assert ids(cloud) == before
    stack.up(program(image="debian-12", location="nbg1", fallback_locations=None))
    assert cloud.only("servers")["volumes"] == before["volumes"]


def test_a_destroy_does_not_shut_down_a_server_that_it_cannot_delete(cloud, stack):
    stack.up(server() | {"volume": VOLUME, "attachment": ATTACHMENT.but(shutdown_before_detach=True)})
    protect(cloud, "servers", stack["server"].id)
    with cloud.recording() as requests:
        assert "shut down s, which is protected" in refusal(stack.destroy)
    assert writes(requests) == []


@pytest.mark.parametrize("earlier_release", [False, True])
@pytest.mark.parametrize("program", [server(), {"pool": LONE_POOL}], ids=["server", "pool"])
def test_a_server_with_copied_labels_is_neither_used_nor_deleted(cloud, stack, program, earlier_release):
    stack.up(program)
    if earlier_release:
        as_of_an_earlier_release(cloud, stack)
    copy = cloud.make("servers", name="copy", labels=cloud.all("servers")[0]["labels"])
    stack.up(program)
    stack.up(program, replace=list(program))
    stack.destroy()
    assert (str(cloud.only("servers")["id"]), cloud.only("servers")["name"]) == (copy, "copy")
