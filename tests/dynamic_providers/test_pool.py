import pytest

from trainshed_hetzner.cloud import payloads
from trainshed_hetzner.errors import HetznerError
from trainshed_hetzner.resources.servers import roster

from .cloud import writes
from .programs import GROUP, NETWORKED, pool
from .stack import Killed, Ref

pytestmark = pytest.mark.slow


def ids(cloud):
    return {name: server["id"] for name, server in cloud.servers().items()}


def addresses(cloud):
    return {name: server["private_net"][0]["ip"] for name, server in cloud.servers().items()}


def test_64_members_cost_three_writes_each_and_wait_together(cloud, stack):
    def run(size):
        stack.up(NETWORKED)
        began = cloud.time.now()
        with cloud.recording() as requests:
            stack.up(pool(size=size))
        return cloud.time.now() - began, requests

    alone, _ = run(1)
    together, requests = run(64)
    assert together <= 1.25 * alone
    assert len(writes(requests)) == 3 * 64 + 1  # the last marks the pool as finished
    assert len(requests) <= 260
    guests = cloud.emulator.guests()
    assert [guests[f"w-{rank}"].first_boot.private_ips for rank in range(64)] == [
        [f"10.0.1.{n}"] for n in range(10, 74)
    ]
    with cloud.recording() as requests:
        stack.refresh()
        assert stack.changes(pool(size=64)) == {}
    assert len(requests) <= 11


def test_growing_and_shrinking_leave_the_others_alone(cloud, stack):
    stack.up(pool(size=2))
    first = ids(cloud)
    with cloud.recording() as requests:
        stack.up(pool(size=4))
        stack.up(pool(size=2))
    assert ids(cloud) == first
    assert not [request for request in writes(requests) if any(str(it) in request for it in first.values())]
    stack.up(pool(size=0))
    assert (cloud.all("servers"), stack["pool"]["members"], stack["pool"]["hourly_price"]) == ([], [], 0)
    assert stack.refresh() == set()


@pytest.mark.parametrize("first_ip", ["10.0.1.10", None])
@pytest.mark.parametrize("refresh", [True, False])
def test_deleted_members_come_back_with_their_ranks_and_addresses(cloud, stack, first_ip, refresh):
    program = pool(size=6, first_ip=first_ip)
    stack.up(program)
    before, planned = ids(cloud), addresses(cloud)
    for rank in (0, 1, 2, 3, 5):
        cloud.console("DELETE", f"/servers/{before[f'w-{rank}']}")
    if refresh:
        assert stack.refresh() == {"pool"}
    assert stack.up(program)["pool"] == "update"
    assert addresses(cloud) == planned
    assert ids(cloud)["w-4"] == before["w-4"]


def test_a_rebuilt_member_is_left_or_with_consent_made_anew_by_itself(cloud, stack, capsys):
    stack.up(pool())
    before = ids(cloud)
    cloud.console("POST", f"/servers/{before['w-1']}/actions/rebuild", image="debian-12")
    stack.refresh()
    assert stack.up(pool())["pool"] == "same"
    assert "rank 1 was rebuilt or given a larger disk outside Pulumi, and stays so" in capsys.readouterr().err
    assert stack.up(pool(allow_data_loss=True))["pool"] == "update"
    assert [name for name, it in ids(cloud).items() if it != before[name]] == ["w-1"]


def test_a_member_without_labels_is_still_a_member(cloud, stack):
    stack.up(pool())
    before = ids(cloud)
    cloud.console("PUT", f"/servers/{before['w-1']}", labels={})
    stack.refresh()
    stack.up(pool())
    assert ids(cloud) == before
    assert cloud.servers()["w-1"]["labels"]["trainshed/rank"] == "1"


def test_a_sold_out_type_falls_back_and_that_is_no_drift(cloud, stack):
    program = pool(size=4, fallback_server_types=["cpx32", "ccx13"])
    cloud.faults.sell_out("cpx22", after=1)
    cloud.faults.sell_out("cpx32")
    stack.up(program)
    assert sorted(it["server_type"] for it in stack["pool"]["members"]) == ["ccx13", "ccx13", "ccx13", "cpx22"]
    cloud.faults.clear()
    assert stack.refresh() == set()
    assert stack.changes(program) == {}


def test_the_whole_pool_moves_to_the_fallback_location_and_grows_there(cloud, stack):
    cloud.faults.sell_out(location="fsn1", after=2)
    stack.up(pool(fallback_locations=["nbg1"]))
    assert stack["pool"]["current_location"] == "nbg1"
    cloud.faults.clear()
    assert stack.refresh() == set()
    assert stack.up(pool(size=4, fallback_locations=["nbg1"]))["pool"] == "update"
    assert [it["location"]["name"] for it in cloud.all("servers")] == ["nbg1"] * 4
    assert stack.preview(pool(size=4))["pool"] == "replace"


OBSTACLES = {
    "no cpx22 in stock in fsn1": lambda faults: faults.sell_out(location="fsn1", after=1),
    "resource_limit_exceeded": lambda faults: faults.set_quota("servers", 3),
    "start_server": lambda faults: faults.fail_action("start_server", code="maintenance", skip=1),
}


@pytest.mark.parametrize("message", OBSTACLES)
@pytest.mark.parametrize("running", [0, 2])
def test_a_failed_create_or_growth_takes_back_its_new_members_and_no_others(cloud, stack, message, running):
    fallbacks = ["nbg1"] if running else []  # running members pin the location
    stack.up(pool(size=running, fallback_locations=fallbacks) if running else NETWORKED)
    before = ids(cloud)
    OBSTACLES[message](cloud.faults)
    with pytest.raises(HetznerError, match=message):
        stack.up(pool(size=5, fallback_locations=fallbacks))
    assert ids(cloud) == before


def killed_growth(cloud, stack):
    stack.up(pool(size=1))
    cloud.faults.slow_action("attach_to_network", 600, times=None)
    with pytest.raises(Killed):
        stack.up(pool(size=3), kill_after=40)
    cloud.faults.clear()
    cloud.emulator.settle()
    assert sorted(it["status"] for it in cloud.all("servers")) == ["off", "off", "running"]


def test_a_killed_growth_cannot_hide_its_extras(cloud, stack):
    killed_growth(cloud, stack)
    assert stack.up(pool(size=1))["pool"] == "update"
    assert list(ids(cloud)) == ["w-0"]


def test_a_killed_growth_is_finished_even_after_a_refresh(cloud, stack):
    killed_growth(cloud, stack)
    before = ids(cloud)
    stack.refresh()
    stack.up(pool(size=3))
    assert ids(cloud) == before
    assert {it["status"] for it in cloud.all("servers")} == {"running"}


def test_destroy_removes_the_extras_too(cloud, stack):
    killed_growth(cloud, stack)
    stack.destroy()
    assert cloud.emulator.is_empty()


def test_members_change_in_place_and_together(cloud, stack):
    stack.up(pool(size=8))
    before, began = ids(cloud), cloud.time.now()
    stack.up(pool(size=8, server_type="cpx32", first_ip="10.0.1.11", public_ipv6=True, labels={"a": "b"}))
    assert ids(cloud) == before
    assert addresses(cloud) == {f"w-{rank}": f"10.0.1.{11 + rank}" for rank in range(8)}
    assert {(it["server_type"]["name"], it["status"]) for it in cloud.all("servers")} == {("cpx32", "running")}
    assert cloud.time.now() - began < 60


def test_a_pool_grows_past_one_placement_group_without_moving_members(cloud, stack):
    groups = {"a": GROUP, "b": GROUP}
    stack.up(groups | pool(size=10, placement_group_ids=[Ref("a")]))
    stack.up(groups | pool(size=12, placement_group_ids=[Ref("a"), Ref("b")]))
    assert [len(group["servers"]) for group in cloud.all("placement_groups")] == [10, 2]
    assert {guest.boots for guest in cloud.emulator.guests().values()} == {1}


def test_a_new_image_replaces_members_whose_snapshot_was_deleted(stack, monkeypatch):
    stack.up(pool(size=1))
    validate = payloads.Server.model_validate
    monkeypatch.setattr(payloads.Server, "model_validate", lambda shown: validate(shown | {"image": None}))
    assert stack.changes(pool(size=1)) == {}
    assert stack.changes(pool(size=1, image="debian-12")) == {"pool": "replace"}


@pytest.mark.parametrize("refresh", [False, True])
def test_the_preview_names_the_ranks_that_an_update_makes_anew(cloud, stack, capsys, refresh):
    stack.up(pool())
    first, second, _ = stack["pool"]["server_ids"]
    cloud.console("DELETE", f"/servers/{first}")
    cloud.console("POST", f"/servers/{second}/actions/rebuild", image="debian-12")
    if refresh:
        stack.refresh()
    assert stack.changes(pool(allow_data_loss=True)) == {"pool": "update"}
    warnings = capsys.readouterr().err
    assert "rank 0 was deleted outside Pulumi" in warnings
    assert "rank 1 was rebuilt or given a larger disk outside Pulumi. `up` deletes" in warnings


def test_waiting_for_the_rate_limit_does_not_use_up_the_deadline(cloud):
    stack = cloud.stack(timeout=120)
    stack.up(pool(size=24))
    cloud.faults.drain_rate_limit()
    began = cloud.time.now()
    stack.up(pool(size=24, server_type="cpx32"))
    assert cloud.time.now() - began > 120
    assert {(it["server_type"]["name"], it["status"]) for it in cloud.all("servers")} == {("cpx32", "running")}


def test_a_resize_goes_in_waves_and_a_failed_one_leaves_no_member_off(cloud, stack, monkeypatch):
    monkeypatch.setattr(roster, "RESTARTS_AT_ONCE", 2)
    stack.up(pool(size=6))
    cloud.faults.fail_request("POST */change_type", "maintenance", skip=3)
    with cloud.recording() as requests, pytest.raises(HetznerError, match="maintenance"):
        stack.up(pool(size=6, server_type="cpx32"))
    assert sum(request.endswith("shutdown") for request in requests) == 4
    assert {it["status"] for it in cloud.all("servers")} == {"running"}


@pytest.mark.parametrize(
    ("argument", "outputs"),
    [("name", {"members"}), ("first_ip", {"members", "private_ips"}), ("location", {"current_location"})],
)
def test_outputs_that_reveal_a_secret_argument_are_secret(stack, argument, outputs):
    stack.up(pool({"secrets": [argument]}, location="fsn1"))
    assert stack["pool"].secrets == {argument, "root_passwords", *outputs}
