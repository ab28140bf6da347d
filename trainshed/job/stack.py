"""The Pulumi stack whose cluster a command works on."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trainshed.errors import UserError
from trainshed.job import JobError
from trainshed.job.local import sandbox_folder
from trainshed.output import write_atomically
from trainshed.pulumi_cli import find_pulumi, read_stack

SANDBOX_STACK = "sandbox"


@dataclass(frozen=True)
class Stack:
    project: Path
    name: str | None = None

    def pinned(self) -> "Stack":
        """The stack by its full name, so that a later `pulumi stack select` cannot point a command at another."""
        if self.name:
            return self
        return replace(self, name=self._full_name())

    def read(self, *arguments: str) -> str:
        """Runs a Pulumi command that changes nothing, with its errors on the terminal."""
        if self._seems_sandbox_only():
            try:
                return self.run(*arguments)
            except JobError:
                raise JobError(
                    f"The project in {self.project.resolve()} has only a sandbox stack. Put `trainshed sandbox --` "
                    "before this command to use it, or make a real one with `pulumi stack init` and `pulumi up`."
                ) from None
        try:
            return read_stack(self.project, self.name, *arguments)
        except UserError as error:
            raise JobError(str(error)) from None

    def run(self, *arguments: str) -> str:
        """Runs Pulumi with no prompts, in a session of its own, so that Ctrl-C cannot leave an update half done."""
        done = subprocess.run(
            self.command(*arguments, "--non-interactive", "--color=never"),
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            check=False,
        )
        if done.returncode:
            raise JobError(f"`pulumi {arguments[0]}` failed:\n{(_diagnostics(done.stdout) + done.stderr).strip()}")
        return done.stdout

    def command(self, *arguments: str) -> list[str]:
        return [str(find_pulumi()), *arguments, *(["--stack", self.name] if self.name else [])]

    def outputs(self) -> dict[str, Any]:
        outputs: dict[str, Any] = json.loads(self.read("stack", "output", "--json", "--show-secrets"))
        return outputs

    def resources(self) -> list[dict[str, Any]]:
        return list(json.loads(self.read("stack", "export"))["deployment"].get("resources") or ())

    def changes(self) -> dict[str, object]:
        """What `pulumi up` would do now, by URN."""
        steps = json.loads(self.run("preview", "--json")).get("steps") or ()
        return {
            step["urn"]: (step["op"], (step.get("newState") or {}).get("inputs"))
            for step in steps
            if step["op"] not in ("same", "read", "refresh")
        }

    def sandbox_cluster(self) -> Path | None:
        """The folder of this stack's cluster in a sandbox. The first stack to ask gets the one named `cluster`."""
        if not (first := sandbox_folder()):
            return None
        names = [f"{path.parent.name}/{path.stem}" for path in first.parent.glob("backend/.pulumi/stacks/*/*.json")]
        name = names[0] if len(names) == 1 else self._full_name().partition("/")[2]
        own, owner = first.with_name(f"cluster-{name.replace('/', '-')}"), first.with_name("cluster.owner")
        if not own.exists() and (not owner.exists() or owner.read_text() not in names):  # It may have been renamed.
            write_atomically(owner, name)
        return first if not own.exists() and owner.read_text() == name else own

    def _full_name(self) -> str:
        return self.read("stack", "--show-name", "--fully-qualify-stack-names").strip()

    def _seems_sandbox_only(self) -> bool:
        if sandbox_folder() or self.name not in (None, SANDBOX_STACK):
            return False
        here = self.project.resolve()
        root = next((folder for folder in (here, *here.parents) if any(folder.glob("Pulumi.*"))), here)
        stacks = {path.stem.partition(".")[2] for path in root.glob("Pulumi.*.*")}
        return stacks == {SANDBOX_STACK} or (not stacks and (root / ".sandbox").is_dir())


def _diagnostics(output: str) -> str:
    try:
        return "".join(item["message"] for item in json.loads(output)["diagnostics"])
    except (ValueError, KeyError, TypeError):
        return output[-4000:]
