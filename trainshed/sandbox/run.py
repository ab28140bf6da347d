"""`trainshed sandbox`: runs one command in the sandbox, and passes its input, output and exit status through."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from trainshed.errors import UserError
from trainshed.sandbox.folder import DEFAULT_NAME, turn
from trainshed.sandbox.project import config_left_as_found, find_project, project_setting, require_own_environment
from trainshed.sandbox.session import Terminal
from trainshed.sandbox.sharing import join_sandbox


def run_in_sandbox(command: Sequence[str], chosen: Path | None, tidy: Callable[[Path], None]) -> int:
    """`tidy` is given the sandbox's folder when the command has ended."""
    project = find_project(_working_folder(command))
    folder = chosen or (project or Path.cwd()) / DEFAULT_NAME
    status = _run_in(command, folder, project, chosen)
    tidy(folder)
    return status


def _run_in(command: Sequence[str], folder: Path, project: Path | None, chosen: Path | None) -> int:
    if str(folder.resolve()) == os.environ.get("TRAINSHED_SANDBOX_DIR"):
        return _run(command, os.environ)  # already inside, as in `trainshed sandbox -- bash`
    with join_sandbox(folder, project) as sandbox:
        if project is None:
            return _run(command, sandbox.env)
        require_own_environment(project)
        if chosen is None:
            _refuse_a_copied_sandbox(sandbox, project)
        with config_left_as_found(project):
            with turn(sandbox.folder):
                sandbox.select_stack(project)
            return _run(command, sandbox.env)


def _refuse_a_copied_sandbox(sandbox: Terminal, project: Path) -> None:
    """Refuses a sandbox that holds another project's resources, as when `pulumi new` copied it from a template."""
    name, owners = project_setting(project, "name"), sandbox.projects()
    if name and owners and name not in owners and sandbox.contents():
        raise UserError(
            f"The sandbox in {sandbox.folder} holds resources of another project, {owners[0]!r}, perhaps because "
            "`pulumi new` copied the folder here. Delete the folder to start afresh, or pass it as --dir to share "
            "the sandbox between both projects."
        )


def _working_folder(command: Sequence[str]) -> Path:
    """Where the command will look for its project, which `pulumi --cwd` moves."""
    if Path(command[0]).name == "pulumi":
        words = [part for word in command for part in (word.split("=", 1) if word.startswith("-") else [word])]
        for flag, value in pairwise(words):
            if flag in ("-C", "--cwd"):
                return Path(value).resolve()
    return Path.cwd()


def _run(command: Sequence[str], env: Mapping[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=env)
    except FileNotFoundError:
        raise UserError(f"{command[0]}: command not found", exit_code=127) from None
    except OSError as error:
        raise UserError(f"{command[0]}: {error.strerror}", exit_code=126) from None
    # The terminal sends Ctrl-C to the command as well, and the emulator must outlive its clean-up.
    signal.signal(signal.SIGINT, lambda *_: None)
    for passed_on in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(passed_on, lambda number, _: child.send_signal(number))
    status = child.wait()
    return status if status >= 0 else 128 - status
