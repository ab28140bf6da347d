"""Real processes, held by a cgroup and by a subreaper."""

import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.tools import missing
from trainshed_clusters.node import agent

pytestmark = pytest.mark.engine

# Stands for an attempt. It runs the script until its own input ends, and then ends the job.
ATTEMPT = """
import os, subprocess, sys
from agent import processes
if unit := os.environ['UNIT']:
    with open(unit + "/cgroup.procs", "w") as members:
        members.write("0")
with processes.Processes() as job:
    if job.cgroup and os.environ['ALONE']:
        processes._prctl(processes.PR_SET_CHILD_SUBREAPER, 0)
    own = subprocess.Popen(["sleep", "60"])
    print(bool(job.cgroup), flush=True)
    job.start(sys.argv[2:], stdin=subprocess.DEVNULL)
    sys.stdin.read()
    job.end(float(sys.argv[1]))
assert own.poll() is None, "the agent's own child was ended"
own.kill()
assert not job.cgroup or not job.cgroup.exists()
"""
RANK = "import sys; from agent.processes import Processes; print(Processes().run(sys.argv[1:], 30))"
TRAINER = """
import os, signal, sys, time
if not (loader := os.fork()):
    time.sleep(60)
signals = []
signal.signal(signal.SIGTERM, lambda *_: signals.append(1))
open("ready", "w").close()
while not signals:
    time.sleep(0.01)
time.sleep(0.3)
print("saving", flush=True)
open("saved", "w").write(f"signals={len(signals)} loader={os.waitpid(loader, os.WNOHANG) == (0, 0)}")
"""
SAVED = "signals=1 loader=True"


@pytest.fixture(params=["cgroup", "subreaper"])
def attempt(request, tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    unit = make_unit() if request.param == "cgroup" else None

    def run(*command, seconds=30, cgroup_alone=""):
        variables = {"PYTHONPATH": Path(agent.__file__).parents[1], "PYTHON": sys.executable, "ALONE": cgroup_alone}
        with subprocess.Popen(
            [sys.executable, "-Sc", ATTEMPT, str(seconds), *command],
            cwd=tmp_path,
            env=os.environ | variables | {"UNIT": unit or ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stdout.readline() == f"{bool(unit)}\n"
            wait_until((tmp_path / "ready").exists)
            said = process.communicate(timeout=25)[0]
        assert process.returncode == 0
        return said

    yield run
    if unit:
        wait_until(lambda: not (unit / "cgroup.procs").read_text())
        unit.rmdir()


def make_unit():
    """A cgroup that is named as systemd names the agent's."""
    try:
        root = next(m[1] for m in map(str.split, Path("/proc/mounts").read_text().splitlines()) if m[2] == "cgroup2")
        own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
        (unit := Path(root + own, f"trainshed-job-{secrets.token_hex(4)}.service")).mkdir()
    except (OSError, StopIteration):
        missing("a writable cgroup v2")
    return unit


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_no_child_outlives_the_job_however_it_left_its_parent(attempt, tmp_path):
    child = "sh -c '{}echo $$ >>pids; exec sleep 60'".format
    deaf = child('trap "" TERM; ')
    script = f"touch pids; setsid {child('')} & (setsid env -i {deaf} &); nohup {child('')} >/dev/null 2>&1 &"
    attempt(
        "bash",
        "-c",
        script + " until [ $(wc -l <pids) = 3 ]; do sleep 0.01; done; touch ready",
        seconds=0.3,
        cgroup_alone="1",
    )
    assert [is_running(pid) for pid in (tmp_path / "pids").read_text().split()] == [False] * 3


@pytest.mark.parametrize(
    "script",
    [
        "exec $PYTHON -S train.py",
        "$PYTHON -S train.py; touch next",
        "sh -c '$PYTHON -S train.py; touch next' 2>&1 | tee log; touch next",
        "setsid $PYTHON -S train.py & wait; touch next",
        "trap 'sleep 0.2 && mv saved copied && mv copied saved; exit' TERM; $PYTHON -S train.py; touch next",
        '$PYTHON -Sc \'import subprocess, sys; subprocess.run([sys.executable, "-S", "train.py"])\'; touch next',
    ],
)
def test_a_trainer_under_a_script_gets_one_signal_and_time_to_save(attempt, tmp_path, script):
    assert attempt("bash", "-c", script) == "saving\n"
    assert (tmp_path / "saved").read_text() == SAVED
    assert not (tmp_path / "next").exists()


def test_a_rank_waits_for_its_trainer_and_tells_that_it_was_stopped(attempt, tmp_path):
    said = attempt(sys.executable, "-Sc", RANK, "bash", "-c", "$PYTHON -S train.py; touch next")
    assert said == "saving\n(-15, True)\n"
    assert (tmp_path / "saved").read_text() == SAVED


def test_what_a_killed_rank_leaves_is_ended_too(attempt, tmp_path):
    attempt(sys.executable, "-Sc", RANK, "bash", "-c", "setsid $PYTHON -S train.py & kill -9 $PPID; wait")
    assert (tmp_path / "saved").read_text() == SAVED


def test_the_signal_does_not_land_inside_a_short_write(attempt, tmp_path):
    script = """import time
while True:
    with open("model", "w") as file:
        open("ready", "w").close()
        time.sleep(0.1)
        file.write("whole")
    time.sleep(0.01)
"""
    attempt(sys.executable, "-Sc", script)
    assert (tmp_path / "model").read_text() == "whole"
