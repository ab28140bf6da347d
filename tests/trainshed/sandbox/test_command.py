import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.command import output_of, trainshed
from tests.support.engine import TRAINSHED, Project
from trainshed.sandbox import open_sandbox

pytestmark = pytest.mark.engine

CLIENT = (
    "import hcloud, os; api = hcloud.Client(os.environ['HCLOUD_TOKEN'], api_endpoint=os.environ['HCLOUD_ENDPOINT'])"
)
CREATE = [sys.executable, "-c", f"{CLIENT}; api.networks.create('kept', '10.0.0.0/16')"]
LIST = [sys.executable, "-c", f"{CLIENT}; print([n.name for n in api.networks.get_all()])"]


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", 143)])
def test_status_and_output_are_the_commands_own(tmp_path, script, status):
    done = trainshed("sandbox", "--", "sh", "-c", f"echo out; echo err >&2; {script}", cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (status, "out\n", "err\n")


def test_an_unknown_command_is_one_line(tmp_path):
    done = trainshed("sandbox", "--", "no-such-program", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (127, "error: no-such-program: command not found\n")


def test_state_lasts_between_commands_and_belongs_to_its_folder(tmp_path):
    awkward = tmp_path / "my box's ü $HOME"
    output_of(trainshed("sandbox", "--dir", awkward, "--", *CREATE, cwd=tmp_path))
    assert output_of(trainshed("sandbox", "--dir", awkward, "--", *LIST, cwd=tmp_path)) == "['kept']\n"
    assert output_of(trainshed("sandbox", "--", *LIST, cwd=tmp_path)) == "[]\n"


def test_a_sandbox_inside_itself_is_the_same_one(tmp_path):
    output_of(trainshed("sandbox", "--", TRAINSHED, "sandbox", "--", *CREATE, cwd=tmp_path))
    assert output_of(trainshed("sandbox", "--", *LIST, cwd=tmp_path)) == "['kept']\n"


def test_a_sandbox_that_a_program_has_to_itself_is_refused(sandbox, tmp_path):
    assert "to itself" in trainshed("sandbox", "--dir", sandbox.folder, "--", "true", cwd=tmp_path).stderr


def test_terminals_share_a_sandbox_until_the_last_one_ends(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: mine\nruntime: python\n")
    command = [TRAINSHED, "sandbox", "--", sys.executable, "-c", f"print(flush=True); open(0).read(); {LIST[-1]}"]
    options = {"cwd": tmp_path, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options, start_new_session=True) as first:
        first.stdout.readline()
        with subprocess.Popen(command, **options) as second:
            output_of(trainshed("sandbox", "--", *CREATE, cwd=tmp_path))
            second.stdout.readline()
            os.killpg(first.pid, signal.SIGKILL)
            assert (second.communicate()[0], second.returncode) == ("['kept']\n", 0)
    with open_sandbox(tmp_path / ".sandbox") as sandbox:
        assert sandbox.contents() == ["networks kept"]


def test_a_command_can_delete_its_sandbox(tmp_path):
    output_of(trainshed("sandbox", "--", "rm", "-r", ".sandbox", cwd=tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"notes.txt": "mine"}, "is not a sandbox"),
        ({"sandbox-format": "2"}, "Upgrade Trainshed"),
        ({"sandbox-format": "1", "hetzner.json": "{broken"}, "hetzner.json"),
    ],
)
def test_a_folder_that_cannot_be_opened_keeps_its_files(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = trainshed("sandbox", "--dir", ".", "--", "true", cwd=tmp_path)
    assert done.returncode == 1
    assert expected in done.stderr
    assert "Traceback" not in done.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_the_backend_writes_no_metadata_that_a_kill_could_leave_empty(sandbox, tmp_path):
    Project.of_program(sandbox, "", tmp_path / "project")
    assert {path.suffix for path in (sandbox.folder / "backend").rglob("sandbox.*")} == {".json"}


def test_a_missing_virtualenv_is_named_before_pulumi_tries_to_download(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: mine\nruntime: {name: python, options: {virtualenv: venv}}\n")
    assert "Run `pulumi install` first" in trainshed("sandbox", "--", "pulumi", "preview", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGHUP), (os.killpg, signal.SIGHUP)],
)
def test_the_emulator_outlives_a_signal_while_the_command_cleans_up(tmp_path, send, number):
    wait = f"pthread_sigmask(SIG_BLOCK, [{number}]); print(flush=True); assert sigtimedwait([{number}], 30)"
    command = [TRAINSHED, "sandbox", "--", sys.executable, "-c", f"from signal import *; {wait}; {LIST[-1]}"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert (process.stdout.read(), process.wait()) == ("[]\n", 0)


def test_it_selects_the_stack_and_changes_no_tracked_file(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "Pulumi.yaml").write_text("name: mine\nruntime: python\n")
    (project / "Pulumi.sandbox.yaml").write_bytes(b"# no salt here\r\nconfig:\r\n  nodes: 3\r\n")
    subprocess.run("git init -q && git add .", shell=True, cwd=project, check=True)

    assert output_of(trainshed("sandbox", "pulumi", "-C", project, "stack", "--show-name", cwd=tmp_path)) == "sandbox\n"
    assert (
        subprocess.check_output(["git", "ls-files", "--modified", "--others", "--exclude-standard"], cwd=project) == b""
    )

    output_of(trainshed("sandbox", "--", "pulumi", "config", "set", "nodes", "5", cwd=project))
    assert output_of(trainshed("sandbox", "--", "pulumi", "config", "get", "nodes", cwd=project)) == "5\n"


def test_a_real_stacks_config_gets_no_sandbox_salt_and_an_edit_stays(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: mine\nruntime: python\n")
    real = "config:\n  tags: {team: ml, cost: 1}\n"
    (tmp_path / "Pulumi.prod.yaml").write_text(real)
    output_of(trainshed("sandbox", "--", "pulumi", "stack", "init", "prod", cwd=tmp_path))
    assert (tmp_path / "Pulumi.prod.yaml").read_text() == real
    output_of(trainshed("sandbox", "--", "sh", "-c", "pulumi stack rm prod --yes", cwd=tmp_path))
    assert (tmp_path / "Pulumi.prod.yaml").read_text() == real

    output_of(trainshed("sandbox", "--", "sh", "-c", "echo '# my note' >> Pulumi.sandbox.yaml", cwd=tmp_path))
    assert (tmp_path / "Pulumi.sandbox.yaml").read_text().endswith("# my note\n")


def test_a_sandbox_that_came_with_a_template_is_named(tmp_path):
    template = tmp_path / "template"
    template.mkdir()
    (template / "Pulumi.yaml").write_text("name: template\nruntime: python\n")
    output_of(trainshed("sandbox", "--", *CREATE, cwd=template))
    mine = shutil.copytree(template, tmp_path / "mine")
    (mine / "Pulumi.yaml").write_text("name: mine\nruntime: python\n")

    assert "another project, 'template'" in trainshed("sandbox", "--", *LIST, cwd=mine).stderr
    assert output_of(trainshed("sandbox", "--dir", ".sandbox", "--", *LIST, cwd=mine)) == "['kept']\n"
