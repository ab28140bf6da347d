"""Drift, leftovers and resource options destroy nothing unasked, under either engine."""

import pytest

from trainshed_hetzner.errors import HetznerError

from .cloud import writes
from .programs import (
    ADDRESS,
    ATTACHMENT,
    NET,
    NETWORKED,
    PRIVATE_SERVER,
    ROUTE,
    SUBNET,
    VOLUME,
    pool,
    public_key,
    server,
)
from .stack import ENGINES, OLD, Declared, Killed, Ref, Refused

pytestmark = pytest.mark.slow

MACHINES = pytest.mark.parametrize("machine", [server, pool])
REFRESH = pytest.mark.parametrize("refresh", [False, True])
LARGER_DISK = {"server_type": "cpx32", "upgrade_disk": True}
WAYS = {
    "directly": lambda options: options,
    "by a transformation": lambda options: {"transformation": options},
    "by a transform": lambda options: {"transform": options},
}


@pytest.fixture(params=ENGINES, ids=["old", "current"])
def stack(request, cloud):
    return cloud.stack(engine=request.param)


def act(cloud, server_id, action, **body):
    cloud.console("POST", f"/servers/{server_id}/actions/{action}", **body)


def ids(cloud):
    return sorted(it["id"] for it in cloud.all("servers"))


@REFRESH
def test_backups_from_the_console_outlast_other_edits_until_the_program_switches_them_off(
    cloud, stack, capsys, refresh
):
    stack.up(server())
    act(cloud, stack["server"].id, "enable_backup")
    cloud.console("PUT", f"/servers/{stack['server'].id}", name="renamed")
    cloud.emulator.back_up()
    stack.up(server(labels={"a": "b"}, allow_data_loss=True), refresh=refresh)
    warnings = capsys.readouterr().err
    assert "stays so: changing backups from True to False" in warnings
    assert refresh or "`up` changes name from renamed to s" in warnings
    assert stack.changes(server(labels={"a": "b"}, allow_data_loss=True), refresh=refresh) == {}
    stack.up(server(backups=True))
    assert cloud.emulator.backups()
    stack.up(server())
    assert not cloud.emulator.backups()


@MACHINES
@REFRESH
@pytest.mark.parametrize("drift", ["rebuild", "change_type"])
def test_a_machine_that_only_a_replacement_could_repair_needs_consent(cloud, stack, capsys, machine, refresh, drift):
    stack.up(machine())
    before = ids(cloud)
    act(cloud, before[0], "poweroff")
    act(cloud, before[0], drift, **{"image": "debian-12"} if drift == "rebuild" else LARGER_DISK)
    stack.up(machine(labels={"a": "b"}), refresh=refresh)
    assert "stays so" in capsys.readouterr().err
    assert stack.changes(machine(labels={"a": "b"}), refresh=refresh) == {}
    assert ids(cloud) == before
    assert [it["server_type"]["name"] for it in cloud.all("servers") if it["id"] != before[0]] in ([], ["cpx22"] * 2)
    stack.up(machine(allow_data_loss=True))
    assert set(before) - set(ids(cloud)) == {before[0]}


def test_an_edit_of_the_image_still_replaces_a_rebuilt_server(cloud, stack):
    stack.up(server())
    act(cloud, stack["server"].id, "rebuild", image="debian-12")
    assert stack.up(server(image="debian-13"), refresh=True) == {"server": "replace"}


@REFRESH
def test_a_range_or_route_from_the_console_stays(cloud, stack, refresh):
    program = NETWORKED | {"route": ROUTE, "server": PRIVATE_SERVER}
    stack.up(program)
    path = f"/networks/{stack['net'].id}/actions"
    cloud.console("POST", f"{path}/change_ip_range", ip_range="10.0.0.0/14")
    cloud.console("POST", f"{path}/delete_route", destination="0.0.0.0/0", gateway="10.0.1.2")
    cloud.console("POST", f"{path}/add_route", destination="0.0.0.0/0", gateway="10.0.1.9")
    with cloud.recording() as requests:
        stack.up(program | {"net": NET.but(ip_range="10.0.0.0/15")}, refresh=refresh)
    assert writes(requests) == []


@MACHINES
@pytest.mark.parametrize("way", WAYS)
def test_ignoring_everything_counts_however_it_is_set(cloud, stack, machine, way):
    stack.up(machine(allow_data_loss=True))
    before = ids(cloud)
    act(cloud, before[0], "rebuild", image="debian-12")
    for refresh in (False, True):
        stack.up(machine(WAYS[way]({"ignored": ["*"]}), allow_data_loss=True), refresh=refresh)
    assert ids(cloud) == before


@pytest.mark.parametrize("up_after_rename", [False, True])
def test_a_renamed_empty_pool_leaves_the_members_of_a_new_one_with_its_former_name(cloud, stack, up_after_rename):
    empty = {"pool": pool(size=0, subnet_id=None, first_ip=None, public_ipv4=True)["pool"]}
    stack.up(empty)
    former, stack.name = stack.name, "old"
    if up_after_rename:
        stack.up(empty)
    cloud.stack(name=former).up({"pool": empty["pool"].but(size=3)})
    stack.up(empty, refresh=True) if up_after_rename else stack.refresh()
    stack.destroy()
    assert len(cloud.all("servers")) == 3


def test_a_new_stack_with_a_former_name_cannot_take_a_subnet_in_a_shared_network(cloud, stack):
    program = {"subnet": SUBNET.but(network_id=cloud.make("networks", name="shared", ip_range="10.0.0.0/16"))}
    stack.up(program)
    former, stack.name = stack.name, "old"
    stack.up(program)
    with pytest.raises(Refused, match="once had this one's name"):
        cloud.stack(name=former).up(program)


def test_a_provider_may_move_with_an_alias_but_never_takes_a_volume_with_it(cloud, stack):
    def program(name, options):
        return {
            "part": Declared("Component"),
            name: Declared("Provider", options),
            "volume": VOLUME.but({"provider": name}),
        }

    stack.up(program("prod", {}))
    if stack.engine is OLD:
        with pytest.raises(Refused, match="Another parent for 'prod' makes Pulumi replace the volume"):
            stack.up(program("prod", {"parent": "part"}))
    else:
        assert stack.up(program("prod", {"parent": "part"})) == {"volume": "update"}  # its label
        stack.up(program("prod", {}))
    assert stack.up(program("renamed", {"alias": "prod"})) == {"volume": "same"}


@pytest.mark.parametrize("edit", [{}, {"labels": {"a": "b"}}])
def test_a_forced_replacement_of_an_adopted_object_stops_the_preview(cloud, stack, edit):
    server_id = cloud.make("servers", name="s")
    stack.up(server(adopt_id=server_id))
    with pytest.raises(Refused, match="Remove adopt_id"):
        stack.preview(server(adopt_id=server_id, **edit), replace=["server"])
    stack.name = "renamed"  # so that the labels no longer give it away
    with pytest.raises(HetznerError, match="cannot be replaced"):
        stack.up(server(adopt_id=server_id, **edit), replace=["server"])
    assert ids(cloud) == [int(server_id)]


def test_an_adopted_server_is_not_deleted_ahead_of_its_subnet(cloud, stack):
    program = NETWORKED | {"server": PRIVATE_SERVER}
    stack.up(program)
    program["server"] = PRIVATE_SERVER.but(adopt_id=stack["server"].id)
    stack.up(program)
    with pytest.raises(HetznerError, match="The adopted Server"):
        stack.up(program | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})
    assert len(cloud.all("servers")) == 1


def test_an_interrupted_adoption_can_be_run_again(cloud, stack):
    program = server(adopt_id=cloud.make("servers", name="s"), backups=True)
    cloud.faults.fail_action("enable_backup", code="maintenance")
    with pytest.raises(HetznerError):
        stack.up(program)
    assert stack.up(program) == {"server": "create"}


def test_the_warning_before_a_forced_replacement_says_that_the_volume_goes(stack, capsys):
    stack.up({"volume": VOLUME})
    stack.preview({"volume": VOLUME}, replace=["volume"])
    assert "If the plan says replace, `up` deletes volume volume-" in capsys.readouterr().err


@MACHINES
@pytest.mark.parametrize("way", [*WAYS, "not at all"])
@pytest.mark.parametrize("edit", [{"user_data": "new", "on_user_data_change": "replace"}, {"image": "debian-12"}])
def test_a_create_refuses_a_finished_machine_that_does_not_fit(cloud, stack, machine, way, edit):
    name = machine.__name__
    stack.up(machine(WAYS[way]({"retained": True}) if way in WAYS else {}))
    before = ids(cloud)
    stack.up(NETWORKED) if way in WAYS else stack.forget(name)
    with pytest.raises(Refused if way in WAYS else HetznerError, match=r"is left from an earlier run.*match it"):
        stack.up(machine(allow_data_loss=True, **edit))
    stack.up(machine())
    assert ids(cloud) == before


def test_a_create_refuses_a_kept_pool_that_is_too_large_and_a_kept_subnet_of_another_range(cloud, stack):
    stack.up(pool())
    stack.forget("pool")
    with pytest.raises(HetznerError, match="size from 3 to 2"):
        stack.up(pool(size=2))
    stack.forget("subnet")
    with pytest.raises(HetznerError, match="is left from an earlier run"):
        stack.up({"net": NET, "subnet": SUBNET.but(ip_range="10.0.2.0/24")})
    assert len(cloud.all("servers")) == 3


def test_a_killed_pool_create_is_made_anew_for_another_image(cloud, stack):
    stack.up(NETWORKED)
    cloud.faults.slow_action("create_server", 600, times=None)
    with pytest.raises(Killed):
        stack.up(pool(), kill_after=30)
    cloud.faults.clear()
    assert len(cloud.all("servers")) == 3
    stack.up(pool(image="debian-12"))
    assert [it["image"]["name"] for it in cloud.all("servers")] == ["debian-12"] * 3


def test_a_server_that_only_reads_a_lost_volume_is_not_replaced_with_it(cloud, stack):
    program = {"volume": VOLUME} | server(location=Ref("volume", "location"))
    stack.up(program)
    cloud.console("DELETE", f"/volumes/{stack['volume'].id}")
    assert stack.up(program) == {"volume": "replace", "server": "same"}


@pytest.mark.parametrize("retained", [False, True])
def test_replace_if_unused_covers_only_a_volume_that_was_never_attached(cloud, stack, retained):
    volume = VOLUME.but({"retained": retained}, replace_if_unused=True)
    stack.up({"volume": volume.but(location="nbg1")})
    stack.up({"volume": volume} | server() | {"attachment": ATTACHMENT})
    stack.up({"volume": volume})
    with pytest.raises(Refused, match="needs a new, empty volume"):
        stack.up({"volume": volume.but(location="nbg1")})
    assert cloud.only("volumes")["location"]["name"] == "fsn1"


def test_an_address_that_someone_unassigned_comes_back(cloud, stack):
    stack.up(server(public_ipv4=False))
    stack.up(server())
    address = cloud.only("servers")["public_net"]["ipv4"]["id"]
    act(cloud, stack["server"].id, "poweroff")
    cloud.console("POST", f"/primary_ips/{address}/actions/unassign")
    stack.up(server())
    assert cloud.only("servers")["public_net"]["ipv4"]["id"] == address


@pytest.mark.parametrize("target", ["server", "address"])
def test_a_targeted_replacement_gives_its_dependants_the_new_id(cloud, stack, target):
    program = (
        {"address": ADDRESS, "volume": VOLUME} | server(primary_ipv4_id=Ref("address")) | {"attachment": ATTACHMENT}
    )
    stack.up(program)
    stack.up(program, replace=[target], target=[target])
    assert cloud.only("volumes")["server"] == cloud.only("servers")["id"]
    assert stack.changes(program) == {}


@MACHINES
def test_a_failed_up_after_a_stack_rename_loses_no_object(cloud, stack, machine):
    stack.up(machine())
    stack.name = "renamed"
    cloud.faults.sell_out("cpx32")
    with pytest.raises(HetznerError):
        stack.up(machine(server_type="cpx32"))
    stack.destroy()
    assert cloud.emulator.is_empty()


def test_a_stack_that_found_an_object_lets_go_once_the_renamed_stack_has_labelled_it(cloud, stack):
    stack.up(server({"retained": True}))
    second, stack.name = cloud.stack(name=stack.name), "old"
    second.up(server())
    second.up(server(labels={"a": "b"}))
    stack.up(server())
    second.destroy()
    assert len(cloud.all("servers")) == 1


def test_a_server_kept_under_a_former_name_is_not_used_for_other_user_data(stack):
    stack.up(server({"retained": True}))
    stack.name = "renamed"
    stack.up(server({"retained": True}))
    stack.destroy()
    with pytest.raises(Refused, match="to change user_data"):
        stack.up(server(user_data="new"))


def test_one_members_larger_disk_does_not_spread_with_an_edit(cloud, stack):
    stack.up(pool())
    act(cloud, ids(cloud)[0], "poweroff")
    act(cloud, ids(cloud)[0], "change_type", **LARGER_DISK)
    stack.up(pool(fallback_server_types=["ccx13"]))
    assert sorted(it["server_type"]["name"] for it in cloud.all("servers")) == ["cpx22", "cpx22", "cpx32"]


@pytest.mark.parametrize(("options", "consent"), [({}, False), ({"ignored": ["*"]}, True)])
def test_a_key_that_was_swapped_in_the_console_replaces_no_server(cloud, stack, options, consent):
    key_id = cloud.make("ssh_keys", name="k", public_key=public_key(1))
    program = server(options, ssh_keys=["k"], on_ssh_keys_change="replace", allow_data_loss=consent)
    stack.up(program)
    cloud.console("DELETE", f"/ssh_keys/{key_id}")
    cloud.make("ssh_keys", name="k", public_key=public_key(2))
    assert stack.up(program) == {"server": "same"}


def test_a_network_is_not_deleted_with_another_stacks_subnet_in_it(cloud, stack):
    stack.up({"net": NET, "subnet": SUBNET.but({"deleted_with": "net"})})
    other = cloud.stack(name="other")
    other.up({"subnet": SUBNET.but(network_id=stack["net"].id, ip_range="10.0.2.0/24")})
    with pytest.raises(HetznerError, match=r"another stack's subnet 10\.0\.2\.0/24"):
        stack.destroy()
    other.destroy()
    stack.destroy()
    assert cloud.emulator.is_empty()


@REFRESH
def test_a_network_that_another_stack_adopts_costs_the_giver_no_server(cloud, stack, refresh):
    program = NETWORKED | {"server": PRIVATE_SERVER}
    stack.up(program)
    before, network_id = ids(cloud), stack["net"].id
    cloud.stack(name="taker").up({"net": NET.but(adopt_id=network_id)})
    with pytest.raises(Refused, match=r"now belongs to another resource.*`get`"):
        stack.up(program, refresh=refresh)
    assert ids(cloud) == before


def test_the_advice_for_replacing_a_retained_server_works(stack):
    stack.up(server({"retained": True}))
    for options in ({"retained": True}, {}):
        with pytest.raises(Refused, match="Undo the edit, remove that option"):
            stack.up(server(options, image="debian-12"))
    stack.up(server())
    assert stack.up(server(image="debian-12")) == {"server": "replace"}


def provided(program):
    return {"prod": Declared("Provider")} | {name: it.but({"provider": "prod"}) for name, it in program.items()}


@pytest.mark.parametrize("way", ["forced", "by another provider"])
def test_a_protected_network_that_cannot_be_replaced_costs_no_server(cloud, way):
    stack, program = cloud.stack(engine=OLD), pool() | {"net": NET.but(delete_protection=True)}
    stack.up(program)
    before = ids(cloud)
    with pytest.raises((Refused, HetznerError), match=r"protected.*Set delete_protection=False"):
        stack.up(program, replace=["net"]) if way == "forced" else stack.up(provided(program))
    assert ids(cloud) == before


def test_a_network_in_use_does_not_move_to_another_provider(cloud):
    stack = cloud.stack(engine=OLD)
    stack.up(pool(size=2))
    before = ids(cloud)
    with pytest.raises(Refused, match="Give the provider an alias"):
        stack.up(provided(pool(size=2)), target=["net"])
    assert sorted(cloud.only("networks")["servers"]) == ids(cloud) == before


def test_a_protected_network_may_be_adopted_under_an_existing_subnet(cloud, stack):
    network = cloud.make("networks", name="theirs", ip_range="10.0.0.0/16")
    cloud.console("POST", f"/networks/{network}/actions/change_protection", delete=True)
    stack.up({"subnet": SUBNET.but(network_id=network)})
    program = NETWORKED | {"net": NET.but(adopt_id=network, delete_protection=True)}
    stack.preview(program)
    assert stack.up(program) == {"net": "create", "subnet": "same"}
