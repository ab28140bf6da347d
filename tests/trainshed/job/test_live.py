"""Whole runs on the real services of a coordinator and its workers. The jobs are per-node, so that no torch loads."""

import ast
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.stacks.bootstrap.test_loader import until
from trainshed.job import waiting
from trainshed_clusters.node.bootstrap.bundle import agent_bundle

# These mostly wait. In one worker, they leave the cores to the other workers.
pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("live")]

HEAD = """import os, pathlib, shutil, subprocess, sys, time
from pathlib import Path
rank, attempt = int(os.environ["NODE_RANK"]), int(os.environ["TRAINSHED_ATTEMPT"])
def show():
    print({str(p): p.read_text() if p.is_file() else None for p in sorted(Path().rglob("*")) if p.name != "train.py"})
def meet(point):
    Path(os.environ["CHECKPOINT_DIR"], f"{attempt}-{point}-{rank}").touch()
    while len(list(Path(os.environ["CHECKPOINT_DIR"]).glob(f"{attempt}-{point}-*"))) < int(os.environ["NNODES"]):
        time.sleep(0.01)
"""
# Makes the shared storage as large as the file `quota` says. The rehearsal fills a real one.
SMALL_DISK = """import os, pathlib
real, quota = os.statvfs, pathlib.Path(__file__).with_name("quota")
def statvfs(path):
    if not quota.exists() or not pathlib.Path(path).is_relative_to(os.environ["SHARED_DIR"]):
        return real(path)
    size, used = int(quota.read_text()), sum(p.stat().st_size for p in pathlib.Path(path).rglob("*") if p.is_file())
    return os.statvfs_result((1, 1, size, size - used, size - used, 0, 0, 0, 0, 255))
os.statvfs = statvfs
"""


class Machines:
    def __init__(self, cluster):
        self.cluster, self.processes = cluster, {}
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        self.settings = {"PATH": os.environ["PATH"], "SHARED_DIR": str(cluster.storage.root), "REPORT_PORT": port}
        self.settings |= {"COORDINATOR": "127.0.0.1", "AGENT": agent_bundle().digest, "PYTHONPATH": str(cluster.folder)}
        (cluster.folder / "sitecustomize.py").write_text(SMALL_DISK)
        cluster.job("stop")
        cluster.socket.unlink()
        self.start("coordinator", ADDRESS="127.0.0.1", STATE_DIR=str(cluster.socket.parent))

    def start(self, name, **settings):
        (disk := self.cluster.folder / name).mkdir(exist_ok=True)
        settings = self.settings | {"NODE_NAME": name, "WORK_DIR": str(disk), "STATE_DIR": str(disk)} | settings
        command = [sys.executable, self.cluster.programs / "loader.py", name.partition("-")[0]]
        self.processes[name] = subprocess.Popen(command, env=settings)

    def add_workers(self, *numbers, **settings):
        for number in numbers:
            self.start(f"worker-{number}", ADDRESS=f"127.0.0.{10 + number}", **settings)
        self.cluster.set_workers([f"127.0.0.{10 + n}" for n in range(len(self.processes) - 1)])

    def cut_power(self, name):
        pids = [self.processes[name].pid]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
            pids += (
                int(n)
                for tasks in Path(f"/proc/{pid}/task").iterdir()
                for n in (tasks / "children").read_text().split()
            )
        for pid in reversed(pids):
            os.kill(pid, signal.SIGKILL)
        self.processes.pop(name).wait()

    def run(self, script, *options, expect=0):
        (self.cluster.code / "train.py").write_text(HEAD + script)
        return self.cluster.start("job", "--per-node", *options, expect=expect)

    def printed(self, attempt):
        logs = sorted(self.cluster.storage.folder("job").glob(f"logs/attempt-{attempt}/rank-*.log"))
        return [log.read_text().partition("\n")[0] for log in logs]

    def stored(self, part):
        root = self.cluster.storage.folder("job") / part
        return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}

    def status(self):
        result = self.cluster.job("status", "--json", expect=None)
        return json.loads(result)


@pytest.fixture
def machines(cluster, monkeypatch):
    monkeypatch.setattr(waiting, "POLL_SECONDS", 0.2)
    yield (machines := Machines(cluster))
    for name in list(machines.processes):
        machines.cut_power(name)


def test_every_attempt_starts_every_worker_from_the_union_of_what_they_left(machines, cluster):
    script = """show()
if attempt == 1:
    Path("both").write_text(f"of {rank}"); Path(f"shard-{rank}").write_text("1"); Path("old").mkdir()
    if rank == 0:
        Path("old/model").write_text("1"); Path("empty").mkdir(); Path("last").symlink_to("both"); os.remove("given")
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    Path(os.environ["CHECKPOINT_DIR"], f"pid-{rank}").write_text(str(child.pid))
if attempt == 2:
    Path(f"shard-{rank}").write_text("2")
    shutil.rmtree("old") if rank == 1 else Path("edited").write_text("by the job")
meet("end")
exit(attempt == 1)
"""
    machines.add_workers(0, 1)
    for name in ("given", "edited"):
        (cluster.code / name).write_text("code")
    said = machines.run(script, "--retries=1", "--wait")
    assert said.index("[rank-1] {") < said.index("Run job succeeded (attempt 2, on 2 workers)")
    first = {"both": "of 0", "edited": "code", "empty": None, "last": "of 0", "old": None, "old/model": "1"}
    assert machines.printed(2) == [str(first | {"shard-0": "1", "shard-1": "1"})] * 2
    assert machines.stored("outputs") == {
        "worker-0/both": "of 0",
        "worker-1/both": "of 1",
        "worker-0/edited": "by the job",
        "worker-0/shard-0": "2",
        "worker-1/shard-1": "2",
    }
    pids = [pid for name, pid in machines.stored("checkpoints").items() if name.startswith("pid")]
    assert [Path("/proc", pid).exists() for pid in pids] == [False, False]

    (cluster.code / "edited").write_text("by the user")
    cluster.job("run", cluster.code, "--name=job", "--resume", "--overwrite", "--wait")
    second = {"both": "of 0", "edited": "by the user", "empty": None, "last": "of 0", "shard-0": "2", "shard-1": "2"}
    assert machines.printed(3) == [str(second)] * 2


def test_after_a_loss_of_power_all_start_from_one_whole_checkpoint(machines, cluster):
    script = """show()
log = open("train.log", "a")
for step in range(1, 10_000 * (attempt == 1)):
    for name in (f"model-{rank}", f"optimizer-{rank}"):
        with open(name, "w") as file:
            file.write("step "); file.flush(); time.sleep(0.1); file.write(str(step))
        time.sleep(0.2)
    for _ in range(20):
        print(step, file=log, flush=True); time.sleep(0.1)
    meet(step)
"""
    machines.add_workers(0, 1)
    machines.run(script)
    until(lambda: "worker-1/optimizer-1" in machines.stored("outputs"))
    assert "The working folder was" in cluster.job("status", expect=3)
    until(
        lambda: (
            (cluster.folder / "worker-0/job/work/code/optimizer-0").read_text()[5:]
            not in ("", machines.stored("outputs")["worker-1/model-1"][5:])
        )
    )
    machines.cut_power("worker-1")
    machines.add_workers(1, 2)
    assert "Run job succeeded (attempt 2, on 2 workers)" in cluster.job("status", "--wait")
    first, second = machines.printed(2)
    restored = {name: text for name, text in ast.literal_eval(first).items() if name != "train.log"}
    assert first == second
    assert list(restored) == ["model-0", "model-1", "optimizer-0", "optimizer-1"]
    (step,) = set(restored.values())
    assert int(step.removeprefix("step ")) >= 1
    assert machines.stored("unfinished")["attempt-1/worker-0/optimizer-0"] != step


def test_a_file_that_a_crash_cut_short_is_kept_but_not_restored(machines, cluster):
    script = """show()
file = open("model", "w"); file.write("half" if attempt == 2 else "whole"); file.flush()
if attempt == 2:
    time.sleep(2); os.kill(os.getpid(), 9)
"""
    machines.add_workers(0)
    machines.run(script, "--wait")
    said = cluster.job("run", "--name=job", "--resume", "--wait", expect=1)
    assert "while it was writing a file. The working folder goes back to its last complete copy" in said
    assert machines.stored("outputs") == {"worker-0/model": "whole"}
    assert machines.stored("unfinished") == {"attempt-2/worker-0/model": "half"}
    cluster.job("run", "--name=job", "--resume", "--wait")
    assert machines.printed(3) == ["{'model': 'whole'}"]


def test_stop_waits_for_the_files_and_a_full_storage_holds_them_until_there_is_room(machines, cluster):
    script = """import signal
def save(*_):
    time.sleep(1); Path(f"small-{attempt}").write_text("x"); Path(f"large-{attempt}").write_text("x" * 900_000); exit()
signal.signal(signal.SIGTERM, save); meet("up"); time.sleep(600)
"""

    def stop_with_no_room(attempt):
        until(lambda: f"{attempt}-up-0" in machines.stored("checkpoints"))
        said = cluster.job("stop", expect=1)
        assert f"On worker-0: 1 file of 0.9 MB left, such as large-{attempt} (No space left on device)" in said
        assert "nodes 0" not in said
        assert machines.stored("unfinished") == {f"attempt-{attempt}/worker-0/small-{attempt}": "x"}

    (cluster.folder / "quota").write_text("920000")
    machines.add_workers(0)
    machines.run(script)
    stop_with_no_room(1)
    assert "not saved yet" in cluster.start("next", expect=2)
    machines.processes["worker-0"].terminate()  # Neither a shutdown nor a loss of power ends the saving.
    machines.processes.pop("worker-0").wait()
    machines.add_workers(0)
    until(lambda: "1 of 1 worker ready" in (said := cluster.job("status", expect=None)) and "No space" in said)
    machines.cut_power("worker-0")
    (left := cluster.storage.folder("job") / "copying/1-7/worker-0").mkdir(parents=True)
    (left / "large-1").write_text("x" * 900_000)  # A copy that the job's end overtook.
    machines.add_workers(0)
    (cluster.folder / "quota").write_text("1500000")
    until(lambda: not machines.status()["saving"])
    assert machines.stored("outputs").keys() == {"worker-0/small-1", "worker-0/large-1"}

    cluster.job("run", "--name=job", "--resume")
    stop_with_no_room(2)
    said = cluster.job("stop", "--discard")
    assert "had not saved were given up" in said
    assert "nodes 0" in said


def test_idle_gpus_and_a_torch_that_cannot_use_them_are_shown_and_a_stall_is_ended(machines, cluster):
    (cluster.folder / "use").write_text("97, 8192, 81920\n0, 1024, 81920\n")
    cluster.program("nvidia-smi", f"cat {cluster.folder}/use")
    machines.add_workers(0, GPU="yes")
    torch = "$VIRTUAL_ENV/lib/python3.*/site-packages"
    build = "__version__ = '2.13.0+cpu'\ncuda: Optional[str] = None"
    setup = f'cd {torch}; mkdir -p torch; touch torch/__init__.py; echo "{build}" >torch/version.py'
    machines.run("print('hello'); time.sleep(600)", "--stall-limit=5s", f"--setup={setup}")
    until(lambda: any((worker["silent_seconds"] or 0) > 6 for worker in machines.status()["workers"]))
    said = cluster.job("status", expect=3)
    assert "worker-0: GPU use 97% 0%, GPU memory 9.0 of 160.0 GiB." in said
    assert "The logs have been silent for 0:00:" in said
    assert "torch 2.13.0+cpu is built for the CPU only" in said
    (cluster.folder / "use").write_text("0, 8192, 81920\n")
    assert "Attempt 1 was silent and idle" in cluster.job("status", "--wait", expect=1)


def test_files_that_found_no_room_during_the_run_outlast_a_loss_of_power(machines, cluster):
    (cluster.folder / "quota").write_text("920000")
    machines.add_workers(0)
    machines.run("if attempt == 1:\n    Path('large').write_text('x' * 900_000); time.sleep(600)")
    until(lambda: "no room" in cluster.job("status", expect=3))
    machines.cut_power("worker-0")
    (cluster.folder / "quota").unlink()
    machines.add_workers(0)
    assert "Run job succeeded (attempt 2" in (said := cluster.job("status", "--wait"))
    assert said.rindex("still saving") < said.index("Its logs and files are saved.")
    assert machines.stored("unfinished") == {"attempt-1/worker-0/large": "x" * 900_000}
