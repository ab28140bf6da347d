"""Many operations at once: the host's pool of threads, and what a process shares among them."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tests.support.engine import Project
from tests.support.processes import aim_at
from trainshed.emulator import Emulator
from trainshed_hetzner import host
from trainshed_hetzner.cloud.api import Api
from trainshed_hetzner.cloud.payloads import Action, Named
from trainshed_hetzner.cloud.session import Session, Settings
from trainshed_hetzner.errors import HetznerError

from . import runtime
from .cloud import writes
from .engine import over_the_wire
from .programs import ATTACHMENT, KEY, NET, PRIVATE_SERVER, SERVER, SUBNET, VOLUME
from .stack import Ref, Stack

pytestmark = pytest.mark.http

LOOP = """
import trainshed_hetzner as hetzner

for rank in range({count}):
    hetzner.Server(f"node-{{rank}}", server_type="cpx22", image="ubuntu-24.04")
"""


def boot_together(emulator, count):
    """No server finishes its boot until `count` have been ordered, so with fewer threads the run times out."""

    def watch(exchange):
        if str(exchange) == "POST /servers" and exchange.status == 201:
            ordered.append(exchange)
            if len(ordered) >= count:
                emulator.settle()

    ordered = []
    emulator.watch(watch)


def run_a_loop_of_servers(sandbox, folder, count=12):
    project = Project.of_program(sandbox, LOOP.format(count=count), folder)
    project.configure(**{"trainshed:timeout": "90"})
    with Emulator(boot_seconds=1000) as emulator:
        aim_at(sandbox, emulator)
        boot_together(emulator, count)
        project.up(f"--parallel={count}")
        assert [it["status"] for it in emulator.inventory()["servers"]] == ["running"] * count


def test_the_real_host_runs_more_than_four_operations_at_once(sandbox, tmp_path):
    run_a_loop_of_servers(sandbox, tmp_path / "project")


def test_calls_that_were_queued_before_the_pool_was_widened_get_threads_too():
    queued, all_running = threading.Event(), threading.Barrier(100, timeout=60)
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(lambda: queued.wait() and host.widen_pool())
        calls = [pool.submit(all_running.wait) for _ in range(100)]
        queued.set()
        first.result()
        assert sorted(it.result() for it in calls) == list(range(100))


@pytest.mark.parametrize("moved", [(), ("no pool",), (lambda: None,), (object,)])
def test_a_pool_that_has_moved_is_left_at_four_threads(moved):
    def configure():
        with mock.patch.object(threading.current_thread(), "_args", moved):
            host.widen_pool()

    with ThreadPoolExecutor(4) as pool:
        pool.submit(configure).result()
        assert pool._max_workers == 4


def wide_program():
    program = {"key": KEY}
    for n in range(2):
        program[f"net-{n}"] = NET
        program[f"subnet-{n}"] = SUBNET.but(network_id=Ref(f"net-{n}"))
    for rank in range(host.THREADS):
        networks = [{"subnet_id": Ref(f"subnet-{rank % 2}"), "ip": f"10.0.1.{10 + rank // 2}"}]
        program[f"s{rank}"] = PRIVATE_SERVER.but(name=f"s{rank}", networks=networks, ssh_keys=[Ref("key")])
    for n in range(8):  # four on each of two servers, whose labels hold their claims
        program[f"v{n}"] = VOLUME
        program[f"a{n}"] = ATTACHMENT.but(server_id=Ref(f"s{n % 2}"), volume_id=Ref(f"v{n}"))
    return program


@pytest.fixture
def restless_threads():
    """Switches threads far more often than usual, so that races show."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    with mock.patch.object(runtime, "ThreadPoolExecutor", side_effect=lambda _: ThreadPoolExecutor(host.THREADS)):
        yield
    sys.setswitchinterval(usual)


@pytest.mark.slow
def test_128_servers_come_up_and_go_down_at_once_in_spite_of_faults(restless_threads):
    def requests_of(command):
        before = emulator.request_count
        command()
        return emulator.requests[before:]

    def at_once(verb, *kinds):
        provider, entries = stack.provider(), [it for it in stack.state.values() if it.kind in kinds]
        with ThreadPoolExecutor(host.THREADS) as threads:
            return list(threads.map(lambda it: getattr(provider, verb)(it.id, over_the_wire(it.outputs)), entries))

    with Emulator(boot_seconds=1000, latency=0.02) as emulator:
        stack, program = Stack(emulator.endpoint, timeout=300), wide_program()
        boot_together(emulator, host.THREADS)
        emulator.faults.lose_reply("POST /servers/*/actions/attach_to_network", times=3)
        emulator.faults.fail_request("GET /actions", 503, times=2)
        emulator.faults.fail_request("PUT /servers/*", "rate_limit_exceeded", times=5)
        up = requests_of(lambda: stack.up(program, parallel=True))
        servers = {it["name"]: it for it in emulator.inventory()["servers"]}
        for name in (f"s{rank}" for rank in range(host.THREADS)):
            assert (str(servers[name]["id"]), servers[name]["status"]) == (stack[name].id, "running")
            assert servers[name]["private_net"][0]["ip"] == program[name].arguments["networks"][0]["ip"]
        assert len(servers) == host.THREADS
        assert max(len(it.query["id"]) for it in up if it.path == "/actions") == 25
        assert not [it for it in up if it.method == "DELETE"]

        changes = {}
        assert len(requests_of(lambda: changes.update(stack.changes(program, parallel=True)))) <= 15
        assert not changes
        read = []
        assert len(requests_of(lambda: read.extend(at_once("read", "Server")))) <= 6
        assert {it.id for it in read} == {str(it["id"]) for it in servers.values()}

        at_once("delete", "VolumeAttachment")
        down = requests_of(lambda: at_once("delete", "Server"))
        assert not emulator.inventory()["servers"]
        assert any(" in (" in selector for it in down for selector in it.query.get("label_selector", ()))
        assert len(down) < 4 * host.THREADS  # each would need seven by itself


def _hide(item, items):
    items.remove(item)


def _move(item, _):
    item["location"] = item["location"] | {"name": "hel1"}


def _give_away(item, _):
    item["labels"] = item["labels"] | {"trainshed/owner": "another"}


@pytest.mark.parametrize("spoil", [_hide, _move, _give_away])
def test_a_stale_listing_is_no_evidence_for_a_deletion(cloud, stack, capsys, spoil):
    def watch(exchange):
        if str(exchange) == "GET /servers" and "label_selector" not in exchange.query:
            spoil(exchange.response["servers"][0], exchange.response["servers"])
            spoilt.append(exchange)

    program, spoilt = {"server": SERVER.but(allow_data_loss=True)}, []
    stack.up(program)
    with mock.patch.object(cloud, "witness", mock.Mock(see=watch)), cloud.recording() as requests:
        assert stack.up(program) == {"server": "same"}
        assert not stack.refresh()
        assert stack.up(program) == {"server": "same"}
    assert len(spoilt) == 3
    assert not writes(requests)
    assert "`up`" not in capsys.readouterr().err


def test_a_list_misses_no_object_when_others_are_deleted_between_its_pages(cloud, stack):
    def delete_one(_):
        cloud.console("DELETE", f"/volumes/{ids.pop(0)}")

    ids = [cloud.make("volumes", name=f"v{n}", size=10, location="fsn1") for n in range(110)]
    with mock.patch.object(cloud, "witness", mock.Mock(see=delete_one)):
        listed = Api(Session(stack.settings, cloud.time)).all(Named, "volumes")
    assert {it.id for it in listed} >= set(ids)


def test_only_a_run_that_is_both_large_and_wide_gives_up_speed_to_save_requests(cloud, stack):
    def spend(requests):
        for _ in range(requests):
            with session.client():
                pass
        return session.batching_delay()

    session = Session(stack.settings, cloud.time)
    session.working.update(range(64))
    assert (spend(400), spend(200), spend(1000)) == (0, 0.5, 1)
    cloud.time.sleep(1000)
    assert session.batching_delay() == 0.5
    session.working.clear()
    assert session.batching_delay() == 0


def test_threads_that_wait_for_a_shared_read_share_its_failure():
    def load():
        attempts.append(None)
        while sum(frame.f_code.co_name == "take" for frame in sys._current_frames().values()) < 15:
            time.sleep(0.01)
        raise HetznerError("No answer.")

    session, attempts = Session(Settings("token", "HCLOUD_TOKEN", "unused")), []
    with ThreadPoolExecutor(16) as threads:
        reads = [threads.submit(session.cached, "prices", lambda: attempts or load()) for _ in range(16)]
    assert {str(it.exception()) for it in reads} == {"No answer."}


def test_a_wait_keeps_its_own_deadline_and_its_own_error_while_another_polls():
    def poll(ids):
        polling.set()
        status = "success" if done.is_set() else "running"
        return [Action(id=it, command="create_server", status=status) for it in ids if it != "3"]

    def wait(action_id, timeout):
        action = Action(id=action_id, command="create_server", status="running")
        return session.watcher.wait([action], poll, Api(session, timeout).pause)

    session = Session(Settings("token", "HCLOUD_TOKEN", "unused"))
    polling, done = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as threads:
        patient = threads.submit(wait, "1", 60)
        polling.wait()
        hasty, unreported = threads.submit(wait, "2", 0.2), threads.submit(wait, "3", 60)
        with pytest.raises(HetznerError, match=r"Gave up after 0\.2 s, waiting for the action create_server"):
            hasty.result()
        with pytest.raises(HetznerError, match="does not report on its action 3"):
            unreported.result()
        done.set()
        assert patient.result()["1"].status == "success"
