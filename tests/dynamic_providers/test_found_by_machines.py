"""Short forms of histories that once broke the promise. A seed names another history once the generator changes."""

import itertools
import re
from dataclasses import replace

import pytest
from pulumi import RunError

import trainshed_hetzner as hetzner
from trainshed_hetzner.errors import HetznerError

from .programs import ADDRESS, ATTACHMENT, KEY, NET, ROUTE, SERVER, SNAPSHOT, SUBNET, VOLUME, pool
from .stack import Killed, Ref, Refused
from .user import STEP


def test_a_provider_move_cannot_cost_an_address_that_a_later_server_asks_for(cloud, stack):
    stack.up({"server": SERVER.but(public_ipv6=False)})
    moved = {"server": SERVER.but({"provider": "prod"}, public_ipv6=False)}
    with pytest.raises(Refused, match="would be deleted by the server that gives it up"):
        stack.preview(
            moved | {"heir": SERVER.but({"provider": "prod"}, primary_ipv4_id=str(cloud.only("primary_ips")["id"]))}
        )


def test_a_retained_resource_says_that_its_replacement_is_uncertain(stack, capsys):
    subnet = SUBNET.but({"retained": True})
    stack.up(program := {"net": NET, "subnet": subnet})
    stack.preview({"net": NET, "route": ROUTE} | program | {"subnet": subnet.but(ip_range=Ref("route"))})
    assert "'subnet': `up` may replace it, because of ip_range, which is not known yet." in capsys.readouterr().err


def test_a_hand_over_replaces_nothing_that_reads_the_id(stack):
    stack.up(pool())
    heir = {"heir": NET.but(adopt_id=stack["net"].id), "subnet": SUBNET.but(network_id=Ref("heir"))}
    assert stack.changes(heir | {"pool": pool()["pool"]}) == {"heir": "create", "net": "delete"}


def test_a_routes_killed_replacement_can_be_undone(cloud, stack):
    stack.up(program := {"net": NET, "route": ROUTE})
    with pytest.raises(Killed):
        stack.up(program | {"route": ROUTE.but(gateway="10.0.1.3")}, kill_unrecorded=1)
    stack.up(program)
    assert cloud.only("networks")["routes"] == [{"destination": "0.0.0.0/0", "gateway": "10.0.1.2"}]


def test_the_preview_refuses_a_leftover_snapshot_of_another_server(stack):
    stack.up({"server": SERVER, "snapshot": SNAPSHOT})
    stack.forget("snapshot")
    with pytest.raises(Refused, match="left from an earlier run"):
        stack.preview({"other": SERVER, "snapshot": SNAPSHOT.but(server_id=Ref("other"))})


def test_one_step_declares_the_objects_of_a_renamed_stack_gone(cloud, stack):
    stack.up({"volume": VOLUME})
    cloud.console("DELETE", f"/volumes/{stack['volume'].id}")
    stack.name, stack.settings = "renamed", replace(stack.settings, token="new")
    with pytest.raises(HetznerError) as refusal:
        stack.up({"volume": VOLUME})
    stack.environment = dict(re.findall(r"(TRAINSHED_GONE)=([\w-]+)", str(refusal.value)))
    assert stack.up({"volume": VOLUME}) == {"volume": "replace"}


@pytest.mark.parametrize("image", ["debian-12", "ubuntu-24.04"])
def test_a_pools_killed_replacement_recovers_by_itself(cloud, stack, image):
    stack.up(pool(size=2))
    with pytest.raises(Killed):
        stack.up(pool(size=2, replace_trigger="again", image="debian-12"), kill_unrecorded=1)
    for server in cloud.all("servers")[:1]:  # as if the kill had come before the create's last request
        cloud.console("PUT", f"/servers/{server['id']}", labels=server["labels"] | {"trainshed/creating": "new"})
    stack.up(pool(size=2, image=image))
    assert [it["image"]["name"] for it in cloud.all("servers")] == [image] * 2


def test_the_preview_refuses_to_attach_an_adopted_volume_that_is_in_use(cloud, stack):
    theirs = cloud.make("servers", name="theirs")
    volume = cloud.make("volumes", name="data", size=20, format="ext4", server=int(theirs))
    with pytest.raises(Refused, match=f"attached to server {theirs}"):
        stack.preview({"server": SERVER, "volume": VOLUME.but(adopt_id=volume), "attachment": ATTACHMENT})


def test_the_preview_refuses_a_leftover_attachment_of_another_volume(stack):
    program = {"server": SERVER, "volume": VOLUME, "attachment": ATTACHMENT}
    stack.up(program)
    stack.forget("attachment")
    with pytest.raises(Refused, match="Detach it first"):
        stack.preview({"other": VOLUME} | program | {"attachment": ATTACHMENT.but(volume_id=Ref("other"))})


def test_consent_that_an_edit_withdraws_does_not_replace_a_rebuilt_dependant(cloud, stack):
    server = SERVER.but(ssh_keys=[Ref("key")], on_ssh_keys_change="keep")
    stack.up({"key": KEY, "server": server.but(allow_data_loss=True)})
    rebuilt = stack["server"].id
    cloud.console("POST", f"/servers/{rebuilt}/actions/rebuild", image="debian-13")
    stack.up({"key": KEY, "server": server}, replace=["key"])
    assert stack["server"].id == rebuilt


def test_a_server_gets_the_address_that_a_killed_run_made(cloud, stack):
    program = {"address": ADDRESS, "server": SERVER.but(primary_ipv4_id=Ref("address"), public_ipv6=False)}
    with pytest.raises(Killed):
        stack.up(program, kill_unrecorded=0)
    stack.up(program)
    assert str(cloud.only("primary_ips")["assignee_id"]) == stack["server"].id


def test_a_take_over_does_not_let_a_provider_move_delete_an_adopted_object(cloud, stack):
    adopted = NET.but(adopt_id=cloud.make("networks", name="theirs", ip_range="10.0.0.0/16"))
    stack.up({"net": adopted})
    stack.environment = {"TRAINSHED_TAKE_OVER": cloud.only("networks")["labels"]["trainshed/stack"]}
    with pytest.raises(Refused, match="Remove adopt_id"):
        stack.up({"net": adopted.but({"provider": "prod"})})
    assert cloud.only("networks")["name"] == "theirs"


def test_an_unused_volume_that_is_found_keeps_labels_that_the_program_lacks(cloud, stack):
    volume = VOLUME.but(replace_if_unused=True)
    stack.up({"volume": volume.but(labels={"team": "ml"})})
    stack.forget("volume")
    stack.up({"volume": volume})
    assert cloud.only("volumes")["labels"]["team"] == "ml"


def test_the_preview_refuses_a_target_that_moves_away_from_its_dependant(stack):
    program = {"address": ADDRESS, "server": SERVER.but(primary_ipv4_id=Ref("address"))}
    stack.up(program)
    assert stack.preview(program, replace=["address"], target=["address"])["server"] == "replace"
    moved = {name: declared.but(location="nbg1") for name, declared in program.items()}
    with pytest.raises(RunError, match=r"Server 'server' would be deleted with 'address'.*--target-dependents"):
        stack.preview(moved, target=["address"])
    assert stack.preview(moved, target=["address", "server"]) == {"address": "replace", "server": "replace"}


def test_a_killed_replacement_recovers_under_a_new_name(cloud, stack):
    stack.up({"server": SERVER})
    with pytest.raises(Killed):
        stack.up({"server": SERVER}, replace=["server"], kill_unrecorded=1)
    successor = cloud.only("servers")["id"]
    stack.up({"renamed": SERVER.but({"alias": "server"})})
    assert cloud.only("servers")["id"] == successor == int(stack["renamed"].id)


def test_ignored_labels_take_nothing_off_a_retained_object(cloud, stack):
    stack.up({"volume": VOLUME.but({"retained": True}, labels={"team": "ml"})})
    stack.destroy()
    stack.up({"volume": VOLUME.but({"ignored": ["labels"]}, labels={"other": "x"})})
    assert cloud.only("volumes")["labels"]["team"] == "ml"


def test_ignored_drift_of_one_member_spreads_to_no_other(cloud, stack):
    program = pool({"ignored": ["public_ipv4", "labels"]}, size=2, public_ipv4=True)
    stack.up(program)
    first = cloud.servers()["w-0"]
    cloud.console("PUT", f"/servers/{first['id']}", labels=first["labels"] | {"odd": "one"})
    cloud.console("POST", f"/servers/{first['id']}/actions/poweroff")
    cloud.console("POST", f"/primary_ips/{first['public_net']['ipv4']['id']}/actions/unassign")
    stack.up(program | {"pool": program["pool"].but(size=3)})
    members = [(bool(it["public_net"]["ipv4"]), "odd" in it["labels"]) for _, it in sorted(cloud.servers().items())]
    assert members == [(False, True), (True, False), (True, False)]


def test_a_team_mates_refresh_does_not_make_a_deleted_object_doubtful(cloud, stack):
    stack.up({"volume": VOLUME})
    own, stack.settings = stack.settings, replace(stack.settings, token="new")
    stack.refresh()
    cloud.console("DELETE", f"/volumes/{stack['volume'].id}")
    stack.settings = own
    assert stack.up({"volume": VOLUME}) == {"volume": "replace"}


def test_an_attachment_does_not_shut_down_a_server_that_another_state_has_taken_over(cloud, stack):
    stack.up({"server": SERVER, "volume": VOLUME, "attachment": ATTACHMENT.but(shutdown_before_detach=True)})
    other = cloud.stack()
    other.environment = {"TRAINSHED_TAKE_OVER": cloud.only("servers")["labels"]["trainshed/stack"]}
    other.up({"server": SERVER, "volume": VOLUME})
    stack.destroy()
    assert cloud.only("servers")["status"] == "running"


def test_a_killed_adoption_leaves_the_object_in_no_state_unseen(cloud, stack):
    stack.up({"volume": VOLUME})
    heir, adoption = cloud.stack(name="heir"), {"volume": VOLUME.but(adopt_id=stack["volume"].id)}
    for requests in itertools.count(1):
        with pytest.raises(Killed):
            heir.up(adoption, kill_after=requests)
        if "trainshed/creating" in cloud.only("volumes")["labels"]:
            break
    with pytest.raises(HetznerError, match="began to adopt") as refusal:
        stack.destroy()
    stack.environment = dict(re.findall(r"(TRAINSHED_TAKE_OVER)=([\w-]+)", str(refusal.value)))
    stack.up({"volume": VOLUME})
    stack.environment = {}
    stack.destroy()
    assert cloud.emulator.is_empty()


def test_only_a_subnet_that_was_retained_is_used_by_another_state(cloud, stack):
    subnet = SUBNET.but(network_id=cloud.make("networks", name="shared", ip_range="10.0.0.0/16"))
    kept = {"subnet": subnet.but({"retained": True})}
    stack.up({"subnet": subnet})
    with pytest.raises(Refused, match="another state"):
        cloud.stack().up(kept)
    stack.up(kept)
    stack.destroy()
    assert cloud.stack().up({"subnet": subnet}) == {"subnet": "create"}


def test_a_failed_take_over_leaves_the_members_to_the_state_that_records_them(cloud, stack):
    lone = {"pool": pool(subnet_id=None, first_ip=None, public_ipv4=True)["pool"]}
    stack.up(lone)
    other = cloud.stack()
    other.environment = {"TRAINSHED_TAKE_OVER": cloud.all("servers")[0]["labels"]["trainshed/stack"]}
    cloud.faults.sell_out()
    with pytest.raises(HetznerError, match="in stock"):
        other.up({"pool": lone["pool"].but(size=4)})
    stack.destroy()
    assert cloud.emulator.is_empty()


def killed_during(cloud, command, program, before=None):
    """A stack whose `up` was killed just after it had started this slow action."""
    for requests in itertools.count(1):
        cloud.emulator.reset()
        stack = cloud.stack()
        if before:
            stack.up(before)
        cloud.faults.slow_action(command, 20)
        with pytest.raises(Killed):
            stack.up(program, kill_after=requests)
        if any(command in str(it) for it in cloud.emulator.requests):
            break
    return stack


def test_a_protection_that_a_killed_create_is_still_setting_stays(cloud):
    killed_during(cloud, "change_protection", {"net": NET.but(delete_protection=True)}).up({"net": NET})
    assert cloud.only("networks")["protection"]["delete"]


def test_the_preview_waits_for_the_backups_that_a_killed_create_is_switching_on(cloud, capsys):
    stack = killed_during(cloud, "enable_backup", {"server": SERVER.but(backups=True)})
    stack.preview({"server": SERVER})
    assert "will wipe the backups" in capsys.readouterr().err
    stack.up({"server": SERVER})


def test_the_preview_waits_for_the_protection_that_a_killed_update_is_setting(cloud):
    stack = killed_during(cloud, "change_protection", pool() | {"net": NET.but(delete_protection=True)}, before=pool())
    with pytest.raises(Refused, match="which is protected"):
        stack.preview(pool() | {"net": NET.but(ip_range="10.0.0.0/20")})


def test_a_replacement_is_refused_if_a_leftover_has_the_successors_place(cloud, stack):
    stack.up({"old": SERVER})
    earlier = dict(stack.entries)
    stack.forget("old")
    stack.up({"new": SERVER})
    stack.entries = earlier
    stack.up({"new": (renamed := SERVER.but({"alias": "old"}))})
    before = cloud.server_ids()
    with pytest.raises(Refused, match="would be taken for the successor"):
        stack.up({"new": renamed.but(image="debian-12")})
    assert cloud.server_ids() == before


def test_the_preview_refuses_to_replace_a_found_server_whose_snapshot_is_made_anew(cloud, stack):
    program = {"server": SERVER, "snapshot": SNAPSHOT.but(allow_data_loss=True)}
    program["clone"] = SERVER.but(image=Ref("snapshot"))
    stack.up({name: it.but({"retained": True}) for name, it in program.items()})
    (other := cloud.stack()).up(program)
    cloud.console("DELETE", f"/images/{stack['snapshot'].id}")
    with pytest.raises(HetznerError, match="This state found server clone"):
        other.preview(program)


def test_a_network_is_not_replaced_around_a_pool_that_a_killed_run_made(cloud, stack):
    stack.up(program := pool())
    edited = program | {"pool": program["pool"].but(image="debian-12")}
    with pytest.raises(Killed):
        stack.up(edited, kill_unrecorded=1)
    before, moved = cloud.emulator.inventory(), {"net": NET.but(ip_range="10.0.0.0/17")}
    with pytest.raises(Refused, match="Undo that edit and run `pulumi up`"):
        stack.preview(edited | moved)
    assert cloud.emulator.inventory() == before
    stack.up(edited)
    assert stack.up(edited | moved)["pool"] == "replace"


def test_an_image_that_only_derives_from_a_new_object_may_stay_the_same(stack, capsys):
    def program(range_):
        def declare():
            image = hetzner.Network("net", ip_range=range_).id.apply(lambda _: "ubuntu-24.04")
            hetzner.Server("server", server_type="cpx22", image=image)

        return declare

    stack.up(program("10.0.0.0/16"))
    stack.preview(program("10.1.0.0/16"))
    assert "`up` may delete server" in capsys.readouterr().err


def test_a_pool_without_members_takes_new_ssh_keys(cloud, stack):
    stack.up(program := {"key": KEY} | pool(size=0))
    stack.up(program | {"pool": program["pool"].but(size=1, ssh_keys=[Ref("key")])})
    assert [len(it.ssh_keys) for it in cloud.emulator.guests().values()] == [1]


@pytest.mark.parametrize("forced", [[], ["web"]])
def test_a_replacement_does_not_take_a_retained_namesake_for_its_successor(cloud, stack, forced):
    volume = VOLUME.but(size=20, allow_data_loss=True)
    stack.up({"web": volume.but({"retained": True}, size=10), "next": volume})
    stack.up({"next": volume})
    stack.up({"web": (renamed := volume.but({"alias": "next"}))})
    with pytest.raises(Refused, match="would be taken for the successor"):
        stack.up({"web": renamed.but(size=15)}, replace=forced)
    assert len(cloud.all("volumes")) == 2


@pytest.mark.parametrize("step", [1, -1])
def test_a_server_is_not_deleted_for_a_key_name_that_the_same_run_takes_away(stack, step):
    key, server = KEY.but(name="mine"), SERVER.but(ssh_keys=["mine"])
    stack.up({"key": key, "server": server})
    edited = {"key": key.but(name="ours"), "server": server.but(image="debian-12")}
    with pytest.raises(Refused, match="this run changes the key 'key'"):
        stack.preview(dict(list(edited.items())[::step]))


def test_a_subnet_is_not_replaced_around_servers_that_a_failed_take_over_did_not_reach(cloud, stack):
    stack.up(program := pool())
    with pytest.raises(Refused) as refusal:
        (second := cloud.stack()).preview(program)
    second.environment = dict([STEP.search(str(refusal.value)).groups()])
    second.up(program, target=["net", "subnet"])
    second.environment = {}
    with pytest.raises((Refused, HetznerError), match="Take the stack over"):
        second.preview({"net": NET, "subnet": SUBNET.but(ip_range="10.0.2.0/24")})


def test_a_server_may_name_a_key_whose_new_name_the_program_ignores(cloud, stack):
    stack.up(program := {"key": KEY.but({"ignored": ["name"]}, name="mine")})
    cloud.console("PUT", f"/ssh_keys/{stack['key'].id}", name="laptop")
    assert stack.up(program | {"server": SERVER.but(ssh_keys=["laptop"])})["server"] == "create"


def test_a_kept_image_whose_labels_are_gone_costs_no_server_when_the_policy_changes(cloud, stack):
    stack.up({"server": (server := SERVER.but(on_image_change="keep"))})
    stack.up({"server": (server := server.but(image="debian-12"))})
    cloud.console("PUT", f"/servers/{stack['server'].id}", labels={})
    assert stack.up({"server": server.but(on_image_change="rebuild")}) == {"server": "update"}


def test_the_preview_refuses_to_repair_a_targeted_pool_whose_network_is_gone(cloud, stack):
    stack.up(program := pool(public_ipv4=True))
    cloud.console("DELETE", f"/networks/{stack['net'].id}")
    with pytest.raises(HetznerError, match=stack["net"].id):
        stack.preview(program, target=["pool"])


def test_the_preview_refuses_an_attachment_whose_successor_a_restored_state_does_not_record(cloud, stack):
    stack.up(first := {"volume": VOLUME, "server": SERVER, "attachment": ATTACHMENT})
    backup = dict(stack.entries)
    stack.up({"other": VOLUME, "server": SERVER, "attachment": ATTACHMENT.but(volume_id=Ref("other"))})
    stack.entries = backup
    with pytest.raises(Refused, match="An earlier run attached volume"):
        stack.preview(first)
