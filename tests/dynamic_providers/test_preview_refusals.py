"""What the preview can know, `up` does not fail on, least of all after a deletion."""

import pytest

from .programs import ADDRESS, ATTACHMENT, FIREWALL, GROUP, KEY, SERVER, SNAPSHOT, SUBNET, VOLUME, pool, public_key
from .stack import REFUSALS, Declared, Ref, refused


@pytest.mark.parametrize("how", ["trigger", "drift"])
def test_a_member_is_not_deleted_if_its_successor_needs_a_deleted_key(cloud, stack, how):
    key = cloud.make("ssh_keys", name="colleague", public_key=public_key(2))
    given = {"ssh_keys": [Ref("key"), "colleague"] if how == "trigger" else ["colleague"], "allow_data_loss": True}
    stack.up({"key": KEY} | pool(**given))
    cloud.console("DELETE", f"/ssh_keys/{key}")
    if how == "drift":
        cloud.console("POST", f"/servers/{cloud.server_ids()['w-1']}/actions/rebuild", image="debian-12")
    with pytest.raises(REFUSALS, match="no SSH key 'colleague'"):
        stack.up({"key": KEY} | pool(**given, member_triggers={"1": "bad"} if how == "trigger" else None))
    assert len(cloud.server_ids()) == 3


@pytest.mark.parametrize("wrong", [[Ref("firewall"), "999"], [Ref("group")]], ids=["beside an output", "of a group"])
def test_a_replacement_does_not_delete_first_for_a_firewall_that_does_not_exist(cloud, stack, wrong):
    others = {"firewall": FIREWALL, "group": GROUP}
    stack.up(others | pool(public_ipv4=True))
    with pytest.raises(REFUSALS, match="does not exist"):
        stack.up(others | pool(public_ipv4=True, image="debian-12", firewall_ids=wrong))
    assert len(cloud.server_ids()) == 3


@pytest.mark.parametrize("how", ["pool image", "pool trigger", "subnet", "--replace", "console"])
def test_a_successor_stays_with_its_volumes(cloud, stack, how):
    if how.startswith("pool"):
        holder, program = "pool", pool(size=1, fallback_locations=["nbg1"])
        attachment = ATTACHMENT.but(server_id=Ref("pool", "server_ids", 0))
    else:
        holder, attachment = "server", ATTACHMENT
        program = pool(size=0) | {
            "server": SERVER.but(networks=[{"subnet_id": Ref("subnet")}], fallback_locations=["nbg1"])
        }
    program |= {"volume": VOLUME.but(location=Ref(holder, "current_location")), "attachment": attachment}
    cloud.faults.sell_out(location="fsn1")
    stack.up(program)
    cloud.faults.clear()
    if how == "console":
        cloud.console("DELETE", f"/servers/{stack['server'].id}")
    elif how == "subnet":
        program |= {"subnet": SUBNET.but(ip_range="10.0.0.0/23")}
    elif how != "--replace":
        edit = {"image": "debian-12"} if how == "pool image" else {"member_triggers": {"0": "bad"}}
        program["pool"] = program["pool"].but(**edit)
    if how in ("console", "pool trigger"):
        stack.up(program)
        assert cloud.only("volumes")["server"] == cloud.only("servers")["id"]
        return
    refused(stack, "but its volumes are in nbg1", program, replace=["server"] if how == "--replace" else [])


@pytest.mark.parametrize("edit", [{"image": "debian-12"}, {"member_triggers": {"0": "bad"}}], ids=str)
def test_the_preview_knows_that_a_snapshots_member_goes(stack, edit):
    snapshot = {"snapshot": SNAPSHOT.but(server_id=Ref("pool", "server_ids", 0))}
    stack.up(pool() | snapshot)
    refused(stack, "names another server", pool(**edit) | snapshot)


@pytest.mark.parametrize("how", ["replaced", "joins", "renamed"])
def test_the_preview_counts_the_servers_that_a_group_already_holds(cloud, stack, how):
    grouped = pool(size=6, placement_group_ids=[Ref("group")])
    if how == "renamed":
        stack.up({"group": GROUP} | grouped)
        grouped["heir"] = grouped.pop("pool").but(name="x", first_ip="10.0.1.50")
        refused(stack, "this one is full", {"group": GROUP} | grouped)
        return
    group = cloud.make("placement_groups", name="shared", type="spread")
    for number in range(8):
        cloud.make("servers", name=f"theirs-{number}", placement_group=int(group))
    stack.up(pool())
    refused(
        stack,
        "this one is full",
        pool(placement_group_ids=[group], image="debian-12" if how == "replaced" else "ubuntu-24.04"),
    )


@pytest.mark.parametrize("how", ["image", "stock", "resize", "group"])
def test_a_repair_is_checked_in_the_preview_though_nothing_was_edited(cloud, stack, how):
    group = cloud.make("placement_groups", name="shared", type="spread")
    program = pool(placement_group_ids=[group])
    stack.up(program)
    member = cloud.server_ids()["w-1"]
    if how == "resize":
        cloud.console("POST", f"/servers/{member}/actions/poweroff")
        cloud.console("POST", f"/servers/{member}/actions/change_type", server_type="cpx32", upgrade_disk=False)
    elif how == "group":
        for it in cloud.server_ids().values():
            cloud.console("POST", f"/servers/{it}/actions/poweroff")
            cloud.console("POST", f"/servers/{it}/actions/remove_from_placement_group")
        cloud.console("DELETE", f"/placement_groups/{group}")
    else:
        cloud.console("DELETE", f"/servers/{member}")
    if how == "image":
        cloud.faults.withdraw_image("ubuntu-24.04")
    elif how != "group":
        cloud.faults.sell_out("cpx22", shown=True)
    refused(stack, "withdrawn|cannot be ordered|does not exist", program)


@pytest.mark.parametrize("link", ["firewall", "group"])
@pytest.mark.parametrize("how", ["provider", "--replace"])
def test_a_firewall_or_group_in_use_is_not_replaced(cloud, stack, link, how):
    linked = {"firewall_ids": [Ref(link)]} if link == "firewall" else {"placement_group_id": Ref(link)}
    program = {"other": SERVER, link: FIREWALL if link == "firewall" else GROUP, "server": SERVER.but(**linked)}
    stack.up(program)
    if how == "provider":
        program = {name: it.but({"provider": "prod"}) for name, it in program.items()}
    refused(stack, "while it has servers", program, replace=[link] if how == "--replace" else [])


@pytest.mark.parametrize("why", ["protected", "small disk"])
def test_the_preview_judges_a_rebuild_from_a_snapshot_to_come(cloud, stack, why):
    stack.up(pool())
    rolling = {"on_image_change": "rebuild", "server_type": "cpx32"}
    stack.up(pool(**rolling))
    if why == "protected":
        cloud.console(
            "POST", f"/servers/{cloud.server_ids()['w-1']}/actions/change_protection", delete=True, rebuild=True
        )
    baked = {"server": SERVER.but(server_type="cpx32" if why == "small disk" else "cpx22"), "snapshot": SNAPSHOT}
    refused(stack, "is protected|needs a disk", baked | pool(**rolling, image=Ref("snapshot")))


@pytest.mark.parametrize("first", ["pool", "heir"])
@pytest.mark.parametrize("size", [2, 3])
def test_a_member_that_the_program_adopts_is_not_deleted(cloud, stack, first, size):
    stack.up(pool(public_ipv4=True))
    member = cloud.server_ids()["w-2"]
    heir, smaller = {"heir": SERVER.but(adopt_id=member, public_ipv6=False)}, pool(size=size, public_ipv4=True)
    refused(stack, "cannot adopt it", smaller | heir if first == "pool" else heir | smaller)
    assert member in cloud.server_ids().values()


@pytest.mark.parametrize("replaced", [False, True])
def test_the_preview_knows_that_the_next_volume_is_in_use(cloud, stack, replaced):
    theirs = cloud.make("volumes", name="data", size=20, server=int(cloud.make("servers", name="theirs")))
    stack.up({"volume": VOLUME, "server": SERVER, "attachment": ATTACHMENT})
    program = {"volume": Declared("Volume", {"get": theirs}), "attachment": ATTACHMENT}
    refused(
        stack, "is attached to server", {"server": SERVER.but(replace_trigger=theirs if replaced else None)} | program
    )


def test_a_pool_is_not_deleted_for_a_snapshot_that_the_same_run_deletes(cloud, stack):
    baked = {"server": SERVER, "snapshot": SNAPSHOT.but(allow_data_loss=True)}
    stack.up(baked)
    image = stack["snapshot"].id  # as get_image gives it
    stack.up(baked | pool(image=image))
    program = {"first": SERVER.but(image=image)} | baked | {"server": SERVER.but(image="debian-12")}
    with pytest.raises(REFUSALS, match="which this run may delete"):
        stack.preview(program := program | pool(image=image, replace_trigger="again"))
    assert "w-0" in cloud.server_ids()


@pytest.mark.parametrize("how", ["id", "get"])
def test_a_volume_that_the_program_still_attaches_is_not_deleted(cloud, stack, how):
    stack.up({"server": SERVER, "volume": VOLUME, "attachment": ATTACHMENT})
    volume = stack["volume"].id
    read = {"shared": Declared("Volume", {"get": volume})} if how == "get" else {}
    with pytest.raises(REFUSALS, match="still uses"):
        stack.up(
            {"server": SERVER} | read | {"attachment": ATTACHMENT.but(volume_id=Ref("shared") if read else volume)}
        )
    assert cloud.all("volumes")


def test_the_preview_knows_that_a_fallback_cannot_hold_the_rebuild(cloud, stack):
    builder = cloud.make("servers", name="builder", server_type="cpx42")
    image = cloud.console("POST", f"/servers/{builder}/actions/create_image", type="snapshot")["image"]["id"]
    stack.up(pool())
    cloud.faults.sell_out("cpx42", shown=True)
    refused(
        stack,
        "needs a disk",
        pool(
            image=str(image),
            on_image_change="rebuild",
            server_type="cpx42",
            fallback_server_types=["cpx32"],
            keep_disk=False,
        ),
    )


def test_stock_of_a_fallback_that_cannot_fit_does_not_count(cloud, stack):
    stack.up(pool(server_type="cpx32"))
    cloud.faults.sell_out("cpx42", shown=True)
    refused(stack, "cannot be ordered", pool(server_type="cpx42", fallback_server_types=["cpx22"]))


def test_firewalls_from_the_console_count_in_the_preview(cloud, stack):
    stack.up({"server": SERVER})
    target = [{"type": "server", "server": {"id": int(stack["server"].id)}}]
    for n in range(5):
        cloud.make("firewalls", name=f"f{n}", apply_to=target)
    refused(stack, "at most 5", {"firewall": FIREWALL, "server": SERVER.but(firewall_ids=[Ref("firewall")])})


def test_a_subnet_is_not_replaced_around_a_retained_server(stack):
    program = pool() | {"server": SERVER.but({"retained": True}, networks=[{"subnet_id": Ref("subnet")}])}
    stack.up(program)
    refused(stack, "this run would not delete: server-", program | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})


def test_an_address_in_use_does_not_move_to_another_provider(stack):
    program = {"address": ADDRESS, "server": SERVER.but(primary_ipv4_id=Ref("address"))}
    stack.up(program)
    refused(stack, "Give the provider an alias", {name: it.but({"provider": "b"}) for name, it in program.items()})


def test_a_subnet_is_not_replaced_around_a_server_that_the_state_lacks(stack):
    program = pool() | {"server": SERVER.but(networks=[{"subnet_id": Ref("subnet")}])}
    stack.up(program)
    stack.forget("server")
    refused(stack, "state does not show that server-", program | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")})


def test_a_subnet_is_not_replaced_in_the_run_in_which_a_server_leaves_it_first(stack):
    """Had the subnet come first, as it may in `up`, the engine would have deleted the server."""
    stack.up(pool(size=0) | {"server": SERVER.but(networks=[{"subnet_id": Ref("subnet")}])})
    edited = {"server": SERVER} | pool(size=0) | {"subnet": SUBNET.but(ip_range="10.0.0.0/23")}
    refused(stack, "Detach them in an `up` of its own", edited)


def test_a_snapshot_that_the_program_still_boots_from_is_not_deleted(cloud, stack):
    stack.up({"server": SERVER, "snapshot": SNAPSHOT})
    with pytest.raises(REFUSALS, match="still uses"):
        stack.up(pool(size=0, image=stack["snapshot"].id))
    assert cloud.all("images")
