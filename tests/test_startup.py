"""The fork server gives a process what a fresh Python would, and leaves any other environment alone."""

import os
import subprocess
import sys

import pytest

from tests.support.startup import FRESH_START, other_hash_seed

pytestmark = [
    pytest.mark.engine,
    pytest.mark.skipif(not os.environ.get("TESTS_STARTUP_DIR"), reason="the fork server is off"),
]

REPORT = """
import os, sys
print("pulumi" in sys.modules, sys.argv[1:], os.getcwd(), sys.path[0], os.environ["GREETING"], input(), sep="|")
"""


def start(folder, ending, variables):
    """Returns whether the SDK was imported already, and all else that the process showed."""
    script = folder / "pulumi-language-python-exec"
    script.write_text(REPORT + ending)
    env = os.environ | {"GREETING": "hello"} | variables
    done = subprocess.run(
        [sys.executable, "-u", script, "a b"], cwd=folder, env=env, input="typed\n", capture_output=True, text=True
    )
    imported, _, shown = done.stdout.partition("|")
    return imported, (shown, done.returncode, done.stderr.splitlines()[-1:])


@pytest.mark.parametrize("ending", ["", "sys.exit(32)", "sys.exit('refused')", "raise ValueError('bug')"])
def test_a_fork_shows_what_a_fresh_process_does(tmp_path, ending):
    forked, fresh = (start(tmp_path, ending, variables) for variables in ({}, FRESH_START))
    assert (forked[0], fresh[0]) == ("True", "False")
    assert forked[1] == fresh[1]


def test_the_second_server_has_another_hash_seed(tmp_path):
    first, again, other = (start(tmp_path, "print(hash('a'))", it) for it in ({}, {}, other_hash_seed()))
    assert first == again != other
    assert other[0] == "True"


@pytest.mark.parametrize("variables", [{"PYTHONHASHSEED": "7"}, {"PYTHONWARNINGS": "ignore::ResourceWarning"}])
def test_a_python_with_other_settings_starts_fresh(tmp_path, variables):
    assert start(tmp_path, "", variables)[0] == "False"
