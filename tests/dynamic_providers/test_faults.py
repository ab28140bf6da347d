"""Any call may die."""

import pytest

from trainshed_hetzner.errors import HetznerError

from .cloud import writes
from .programs import EVERY_KIND, NET, NETWORKED, SERVER, VOLUME, pool, server
from .stack import Killed, Ref, Refused, Stack

pytestmark = [pytest.mark.slow, pytest.mark.http]


def census(cloud):
    inventory = cloud.emulator.inventory()
    return (
        {collection: len(found) for collection, found in inventory.items()},
        [(len(network["subnets"]), len(network["routes"])) for network in inventory["networks"]],
        sorted((it["name"], it["status"], len(it["private_net"]), len(it["volumes"])) for it in inventory["servers"]),
    )


def clean_run(cloud, program):
    """What an undisturbed run makes, and the requests of its `up` and `destroy`."""
    stack = cloud.stack()
    with cloud.recording() as up:
        stack.up(program)
    made = census(cloud)
    with cloud.recording() as destroy:
        stack.destroy()
    return made, up, destroy


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_lost_reply_to_any_write_does_no_harm(cloud, kind):
    program = EVERY_KIND[kind][0]
    made, up, destroy = clean_run(cloud, program)
    for nth in range(max(len(writes(up)), len(writes(destroy)))):
        stack = cloud.stack()
        lost = cloud.faults.lose_reply("WRITE *", skip=nth)
        stack.up(program)
        assert lost.hits == (nth < len(writes(up)))
        assert census(cloud) == made
        cloud.faults.clear()
        cloud.faults.lose_reply("WRITE *", skip=nth)
        stack.destroy()
        cloud.faults.clear()
        assert cloud.emulator.is_empty()


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_run_after_a_kill_converges(cloud, kind):
    program = EVERY_KIND[kind][0]
    made, up, _ = clean_run(cloud, program)
    after_each_write = [at + 1 for at, request in enumerate(up) if writes([request])]
    for moment in after_each_write[-6:]:
        stack = cloud.stack()
        if moment < len(up):
            with pytest.raises(Killed):
                stack.up(program, kill_after=moment)
        else:  # the create is done, and the engine dies before it records that
            stack.up(program)
            stack.forget(list(program)[-1])
        stack.up(program)
        assert census(cloud) == made
        stack.destroy()
        assert cloud.emulator.is_empty()


@pytest.mark.parametrize("error", [500, 502, 504, "server_error", "unavailable", "timeout"])
@pytest.mark.parametrize("after_write", [False, True])
def test_a_failed_write_is_sent_again_only_after_a_look(cloud, stack, error, after_write):
    cloud.faults.fail_request("POST /volumes", error, after_write=after_write)
    with cloud.recording() as requests:
        stack.up({"volume": VOLUME})
    assert requests[requests.index("POST /volumes") + 1] == "GET /volumes"
    assert requests.count("POST /volumes") == (1 if after_write else 2)
    assert stack["volume"].id == str(cloud.only("volumes")["id"])


def test_a_request_that_hangs_is_given_up_and_not_resent_by_the_sdk(cloud):
    stack = cloud.stack(request_timeout=1)
    cloud.faults.delay_reply("POST /networks", 3)
    with cloud.recording() as requests:
        stack.up({"net": NET})
    assert requests.count("POST /networks") == 1
    assert stack["net"].id == str(cloud.only("networks")["id"])


@pytest.mark.parametrize("error", ["locked", "conflict", "rate_limit_exceeded", 429])
def test_a_busy_api_is_waited_for(cloud, stack, error):
    cloud.faults.fail_request("POST /networks", error, times=15)
    stack.up({"net": NET})
    assert len(cloud.all("networks")) == 1


def test_an_empty_rate_limit_costs_seconds_and_not_the_hour_until_it_is_full(cloud, stack):
    cloud.faults.drain_rate_limit()
    began = cloud.time.now()
    stack.up(server())
    assert 5 < cloud.time.now() - began < 120


def test_other_errors_are_not_retried_and_keep_their_code(cloud, stack):
    refusal = cloud.faults.fail_request("POST /networks", "maintenance", times=None)
    with pytest.raises(HetznerError, match=r"Cannot create Network 'net'.*maintenance, correlation id \w+"):
        stack.up({"net": NET})
    assert refusal.hits == 1


@pytest.mark.parametrize("command", ["create_server", "attach_to_network", "start_server", "change_protection"])
def test_a_create_that_fails_at_a_later_step_leaves_nothing_billed(cloud, stack, command):
    program = NETWORKED | {"server": EVERY_KIND["Server"][0]["server"].but(delete_protection=True)}
    stack.up(NETWORKED)
    cloud.faults.fail_action(command, times=None)
    with pytest.raises(HetznerError, match=command):
        stack.up(program)
    assert cloud.all("servers") == []


@pytest.mark.parametrize(("program", "command"), [(server(), "create_server"), ({"volume": VOLUME}, "create_volume")])
def test_an_object_whose_creation_failed_unseen_is_made_anew(cloud, stack, program, command):
    collection = command.removeprefix("create_") + "s"
    cloud.faults.fail_action(command)
    cloud.faults.lose_reply(f"POST /{collection}")
    with cloud.recording() as requests:
        stack.up(program)
    assert requests.count(f"POST /{collection}") == 2
    assert cloud.only(collection)["status"] in ("running", "available")


def test_a_failed_clean_up_says_so_and_the_next_run_converges(cloud, stack):
    cloud.faults.fail_action("enable_backup", code="maintenance")
    cloud.faults.fail_request("DELETE *", "maintenance")
    with pytest.raises(HetznerError, match=r"enable_backup.*Cleaning up failed too.*trainshed orphans"):
        stack.up(server(backups=True))
    left = cloud.only("servers")["id"]
    stack.up(server(backups=True))
    assert stack["server"].id == str(left)


def test_a_quota_is_named(cloud, stack):
    cloud.faults.set_quota("servers", 0)
    with pytest.raises(HetznerError, match=r"resource_limit_exceeded.*higher limit"):
        stack.up(server())


@pytest.mark.parametrize("settings", [{"stack": {"timeout": 90}}, {"options": {"timeouts": {"create": 90}}}])
def test_a_slow_action_meets_the_users_deadline(cloud, settings):
    stack = cloud.stack(**settings.get("stack", {}))
    cloud.faults.slow_action("create_server", 100)
    with pytest.raises(HetznerError, match="Gave up after 90 s, waiting for the action create_server"):
        stack.up(server(settings.get("options")))
    assert cloud.all("servers") == []


def test_a_lock_that_never_opens_meets_the_deadline(cloud):
    stack = cloud.stack(timeout=60)
    cloud.faults.fail_request("POST /networks", "locked", times=None)
    with pytest.raises(HetznerError, match=r"Gave up after 60 s.*locked"):
        stack.up({"net": NET})


def test_slow_servers_are_polled_in_batches_and_ever_less_often(cloud, stack):
    cloud.faults.slow_action("create_server", 600, times=None)
    with cloud.recording() as requests:
        stack.up(pool(size=32))
    assert requests.count("GET /actions") < 100
    assert [it["status"] for it in cloud.all("servers")] == ["running"] * 32


def test_an_endpoint_that_does_not_answer_is_named(cloud):
    cloud.faults.lose_reply("GET *", times=None)
    with pytest.raises(Refused, match=r"127\.0\.0\.1:\d+/v1 did not answer .* Check the endpoint"):
        cloud.stack().preview({"net": NET})


def test_a_404_that_is_not_the_apis_does_not_mean_gone(cloud, stack):
    stack.up({"net": NET})
    cloud.faults.fail_request("GET /networks*", 404)
    with pytest.raises(HetznerError, match="HTTP 404"):
        stack.refresh()


def test_a_killed_create_is_made_anew_if_the_program_has_changed_since(cloud, stack):
    for edit in ({"image": "debian-12"}, {"user_data": "#cloud-config\n"}):
        _, up, _ = clean_run(cloud, server())
        with pytest.raises(Killed):
            stack.up(server(), kill_after=up.index("POST /servers") + 1)
        stack.up(server(**edit))
        assert cloud.only("servers")["image"]["name"] == edit.get("image", SERVER.arguments["image"])
        assert (cloud.guest("s").user_data or None) == edit.get("user_data")
        stack.destroy()


@pytest.mark.parametrize(
    ("token", "message"), [("", "No Hetzner API token"), ("sec ret", "odd"), ("secret", "rejected")]
)
def test_a_bad_token_is_one_message_that_does_not_show_it(cloud, token, message):
    with pytest.raises(Refused, match=message) as refusal:
        Stack(cloud.emulator.endpoint, cloud.time, token=token).preview(server())
    assert "\n" not in str(refusal.value)
    assert "sec" not in str(refusal.value).replace("--secret", "")


@pytest.mark.parametrize(
    ("request_", "code", "times"),
    [
        ("POST /networks", "robot_unavailable", 2),
        ("POST */add_subnet", "vswitch_id_already_used", 4),
        ("POST */poweron", "unknown_error", 4),
        ("DELETE /primary_ips/*", "must_be_unassigned", 9),
        ("DELETE /firewalls/*", "resource_in_use", 9),
    ],
)
def test_what_hetzners_own_clients_retry_is_retried(cloud, stack, request_, code, times):
    fault = cloud.faults.fail_request(request_, code, times=times)
    stack.up(EVERY_KIND["Server"][0] | EVERY_KIND["PrimaryIp"][0] | EVERY_KIND["Firewall"][0])
    stack.destroy()
    assert (fault.hits, cloud.emulator.is_empty()) == (times, True)


@pytest.mark.parametrize(
    ("action", "code"),
    [
        ("remove_from_resources", "firewall_resource_not_found"),
        ("remove_from_resources", "firewall_already_removed"),
        ("detach_from_network", "server_not_attached_to_network"),
    ],
)
def test_what_hetzners_own_clients_take_as_done_is_done(cloud, stack, action, code):
    shared = NETWORKED | EVERY_KIND["Firewall"][0]
    stack.up(shared | server(firewall_ids=[Ref("firewall")], networks=[{"subnet_id": Ref("subnet")}]))
    fault = cloud.faults.fail_request(f"POST */{action}", code, after_write=True)
    stack.up(shared | server())
    assert (fault.hits, stack.changes(shared | server())) == (1, {})
