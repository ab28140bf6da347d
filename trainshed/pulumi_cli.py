"""Finds the Pulumi CLI, or installs one inside this Python environment, and reads a stack with it."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.version import InvalidVersion, Version

from trainshed.errors import UserError

CONDA_PACKAGES = ("pulumi-core", "pulumi-sdk-python")
INSTALL_PAGE = "https://www.pulumi.com/docs/install/"


def find_pulumi() -> Path:
    """Returns the `pulumi` on PATH. If there is none, installs one from conda-forge or with Pulumi's installer."""
    if on_path := shutil.which("pulumi"):
        return Path(on_path).absolute()
    root = Path(sys.prefix, "pulumi")
    if not root.exists():
        print(f"There is no pulumi on PATH. Installing the Pulumi CLI in {root}", file=sys.stderr)
        source = _install(root)
        print(_installed_notice(root / "bin" / "pulumi", source), file=sys.stderr)
    with suppress(OSError):  # the link is optional: it puts `pulumi` on PATH when the environment is active
        _link().symlink_to(root / "bin" / "pulumi")
    return root / "bin" / "pulumi"


def cli_version(pulumi: Path) -> Version | None:
    """Returns the CLI's version, or None if the CLI does not run or prints no release number."""
    env = os.environ | {"PULUMI_SKIP_UPDATE_CHECK": "true"}
    try:
        return Version(subprocess.check_output([pulumi, "version"], env=env, text=True).partition("-")[0])
    except (OSError, subprocess.CalledProcessError, InvalidVersion):
        return None


def read_stack(project: Path, stack: str | None, *arguments: str) -> str:
    """Runs a Pulumi command and returns its output. Its errors reach the terminal."""
    command = [str(find_pulumi()), *arguments, *(["--stack", stack] if stack else [])]
    done = subprocess.run(command, cwd=project, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode:
        raise UserError(
            f"Pulumi could not read the stack in {project.resolve()}; its error is above. "
            "To use another project or stack, pass --cwd or --stack."
        )
    return done.stdout


def unlink_if_superseded() -> None:
    """Removes our link to the CLI that we installed, if the link would hide another `pulumi` on PATH."""
    ours = _link().is_symlink() and _link().resolve().is_relative_to(Path(sys.prefix, "pulumi").resolve())
    found = (shutil.which("pulumi", path=folder) for folder in os.get_exec_path())
    if ours and any(path and Path(path).resolve() != _link().resolve() for path in found):
        _link().unlink()


def _link() -> Path:
    return Path(sys.prefix, "bin", "pulumi")


def _install(root: Path) -> str:
    """Installs the CLI in `root`, and returns the name of the source that worked."""
    from pulumi.automation import InvalidVersionError

    sources = {"conda-forge": _from_conda_forge} if shutil.which("micromamba") else {}
    failures = []
    for source, installer in (sources | {"Pulumi's installer": _from_pulumi}).items():
        try:
            # Installed aside and then renamed, so that an interrupted download is never taken for a CLI.
            with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
                installer(Path(scratch, "pulumi"))
                Path(scratch, "pulumi").rename(root)
        except (OSError, subprocess.SubprocessError, InvalidVersionError) as error:
            failures.append(f"{source} failed: {_reason(error)}")
        if root.exists():  # another command may have installed it meanwhile
            sys.stderr.writelines(f"{failure}\n" for failure in failures)
            return source
    raise UserError(
        f"Could not install the Pulumi CLI in {root}: {'; '.join(failures)}. "
        f"Install it from {INSTALL_PAGE} and put it on PATH."
    )


def _reason(error: Exception) -> str:
    """Returns the last lines of a failed installer's output, which give the cause that the exception leaves out."""
    if isinstance(error, subprocess.CalledProcessError) and error.output:
        return "\n".join(error.output.decode(errors="replace").strip().splitlines()[-10:])
    return str(error)


def _installed_notice(pulumi: Path, source: str) -> str:
    version, sdk = cli_version(pulumi), Version(metadata.version("pulumi"))
    notice = f"Installed Pulumi CLI {version or 'of an unknown version'} from {source}."
    if version and version.release[:2] < sdk.release[:2]:
        notice += (
            f" It is older than your Pulumi SDK, {sdk}, and lacks newer features. "
            f"For a current CLI, see {INSTALL_PAGE}, and then delete {_link()}."
        )
    return notice


def _from_conda_forge(root: Path) -> None:
    # Without --no-deps a second Python would land beside the CLI, and so on PATH.
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    command = ["micromamba", "create", "--prefix", str(root), *options, *CONDA_PACKAGES]
    subprocess.check_output(command, stderr=subprocess.STDOUT)


def _from_pulumi(root: Path) -> None:
    from pulumi.automation import PulumiCommand

    PulumiCommand.install(root=str(root))


if __name__ == "__main__":
    try:
        unlink_if_superseded()
        chosen = find_pulumi()
        print(f"Using Pulumi CLI {cli_version(chosen) or 'of an unknown version'} at {chosen}")
    except UserError as error:
        sys.exit(str(error))
