"""Makes the processes that tests start quicker to start."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
# In a command's environment, this makes Pulumi's processes start as they do for a user.
FRESH_START = {"TESTS_STARTUP_DIR": ""}


def other_hash_seed():
    """Variables that choose a second server. One server's forks share a hash seed, which hides a set's order."""
    folder = os.environ.get("TESTS_STARTUP_DIR")
    return {"TESTS_STARTUP_DIR": f"{folder}/other"} if folder else {}


@contextmanager
def quick_starts():
    with ExitStack() as held:
        path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
        # Pulumi's Go programs, too, spend a third of their start on searching for garbage.
        held.enter_context(mock.patch.dict(os.environ, PYTHONPATH=path, GOGC="off", GOMEMLIMIT="512MiB"))
        # Elsewhere a fork is not safe. An empty TESTS_STARTUP_DIR turns the server off, to rule it out as a cause.
        if sys.platform == "linux" and "TESTS_STARTUP_DIR" not in os.environ:
            os.environ["TESTS_STARTUP_DIR"] = held.enter_context(tempfile.TemporaryDirectory())
            server = [sys.executable, "-uP", HERE / "fork_server.py"]
            for env in (os.environ, os.environ | other_hash_seed()):
                Path(env["TESTS_STARTUP_DIR"]).mkdir(exist_ok=True)
                held.enter_context(subprocess.Popen(server, env=env, stdin=subprocess.PIPE, start_new_session=True))
        yield
