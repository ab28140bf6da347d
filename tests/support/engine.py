"""Drives the real Pulumi engine on one project inside a sandbox."""

import json
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from tests.support.startup import other_hash_seed
from trainshed.demo.preview import preview_with_pack
from trainshed.sandbox import Sandbox

ROOT = Path(__file__).parents[2]
PACK = ROOT / "policies"
STACKS = sorted(path.parent.name for path in ROOT.glob("stacks/*/Pulumi.yaml"))
TRAINSHED = Path(sys.executable).parent / "trainshed"


@dataclass
class Project:
    """To change the engine's environment, edit `sandbox.env`."""

    sandbox: Sandbox
    folder: Path

    @classmethod
    def of_stack(cls, sandbox, stack, folder):
        """A copy of a reference stack whose `destroy` leaves nothing, and whose config a test is free to change."""
        shutil.copytree(ROOT / "stacks" / stack, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        if stack != "equinix-fabric":
            config = folder / "Pulumi.sandbox.yaml"
            config.write_text(config.read_text().replace("config:\n", 'config:\n  deleteCheckpoints: "true"\n', 1))
        sandbox.select_stack(folder)
        return cls(sandbox, folder)

    @classmethod
    def of_program(cls, sandbox, program, folder, name="test"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "Pulumi.yaml").write_text(f"name: {name}\nruntime: {{name: python, options: {{toolchain: pip}}}}\n")
        (folder / "__main__.py").write_text(program)
        sandbox.select_stack(folder)
        return cls(sandbox, folder)

    def reseeded(self):
        """This project with another hash seed, so that an input which follows a set's order shows as a change."""
        return replace(self, sandbox=replace(self.sandbox, env=self.sandbox.env | other_hash_seed()))

    def run(self, *arguments):
        """Runs pulumi, which must succeed, and returns its standard output."""
        project = self.reseeded() if "--expect-no-changes" in arguments else self
        done = project.sandbox.pulumi(self.folder, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def fail(self, *arguments):
        """Runs pulumi, which must fail, and returns all that it printed."""
        done = self.sandbox.pulumi(self.folder, *arguments)
        assert done.returncode != 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def configure(self, **values):
        """Stores each value as `pulumi config set` does, without the cost of starting the CLI."""
        file, project = self.folder / "Pulumi.sandbox.yaml", yaml.safe_load((self.folder / "Pulumi.yaml").read_text())
        stack = yaml.safe_load(file.read_text())
        texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
        config = [*(stack.get("config") or {}).items(), *texts.items()]
        stack["config"] = {key if ":" in key else f"{project['name']}:{key}": it for key, it in config}
        file.write_text(yaml.safe_dump(stack, sort_keys=False))

    def up(self, *arguments):
        return self.run("up", "--yes", "--skip-preview", *arguments)

    def destroy(self, *arguments):
        return self.run("destroy", "--yes", "--skip-preview", *arguments)

    def outputs(self):
        return json.loads(self.run("stack", "output", "--json", "--show-secrets"))

    def preview_json(self):
        return json.loads(self.run("preview", "--json", "--show-sames"))

    def export(self):
        return json.loads(self.run("stack", "export"))

    def findings(self, *arguments):
        """What the pack reports in a preview, which must not fail for any other reason."""
        return preview_with_pack(self.sandbox, self.folder, PACK, *arguments).findings
