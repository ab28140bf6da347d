"""Runs a Pulumi program in this process against the stand-ins, which is far quicker than the engine.

It shows what a program registers. What the engine does about a change needs `tests.support.engine`.
"""

import asyncio
import contextvars
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import pulumi
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import resource as registration
from pulumi.runtime import rpc, settings, stack
from pulumi.runtime.mocks import MockEngine, MockMonitor
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.proto.source_pb2 import StackTrace

from trainshed.standins.resource_type import RefusalError
from trainshed.standins.standin import StandIn
from trainshed.standins.store import Store

UNKNOWN = rpc.UNKNOWN


@dataclass
class Resource:
    urn: str
    type: str
    name: str
    id: str
    inputs: dict  # with secrets in plain text
    outputs: dict
    request: object  # as the engine would get it, for options such as `retainOnDelete` and `ignoreChanges`

    @property
    def external(self):
        """Whether it was only read, with `get`."""
        return isinstance(self.request, resource_pb2.ReadResourceRequest)

    def state(self):
        """As the engine prints it."""
        inputs = _plain(self.request.properties if self.external else self.request.object, hide=True)
        links = {} if self.external else self.request.propertyDependencies
        state = {
            "urn": self.urn,
            "type": self.type,
            "custom": self.external or self.request.custom,
            "external": self.external,
            "parent": self.request.parent,
            "inputs": inputs,
            "dependencies": list(self.request.dependencies),
            "propertyDependencies": {key: list(value.urns) for key, value in links.items()},
            "ignoreChanges": [] if self.external else list(self.request.ignoreChanges),
            "retainOnDelete": not self.external and self.request.retainOnDelete,
        }
        return state | ({"id": self.id, "outputs": self.outputs} if self.id else {})


@dataclass
class Run:
    preview: bool
    resources: list[Resource] = field(default_factory=list)
    outputs: dict = field(default_factory=dict)  # the stack's, with secrets in plain text
    secret_outputs: set = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    def all(self, kind):
        """The resources whose type token ends in `:kind`."""
        return [resource for resource in self.resources if resource.type.endswith(f":{kind}")]

    def one(self, kind, name=""):
        [found] = [resource for resource in self.all(kind) if resource.name.endswith(name)]
        return found

    def waits_for(self, resource):
        """The URNs of all that must exist before the resource is created."""
        by_urn = {other.urn: other for other in self.resources}
        direct = {*resource.request.dependencies, resource.request.provider.rpartition("::")[0]} - {""}
        return direct.union(*(self.waits_for(by_urn[urn]) for urn in direct))

    def document(self):
        """In the shape of `pulumi preview --json` after a preview, and else of `pulumi stack export`."""
        states = [resource.state() for resource in self.resources]
        if not self.preview:
            return {"version": 3, "deployment": {"resources": states}}
        steps = [{"op": "read" if s["external"] else "create", "urn": s["urn"], "newState": s} for s in states]
        return {"steps": steps, "changeSummary": {"create": sum(step["op"] == "create" for step in steps)}}


def run_program(program, *, preview=False, config=None, store=None, project="test", stack_name="sandbox"):
    """A first `up`, or a first preview, in which ids and computed outputs are unknown.

    `config` has full keys, such as `gcp:project`. A `Store` holds what exists already, and keeps what is made.
    """
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        monitor = _Monitor(Run(preview), config or {}, store or Store(Path(folder)), project, stack_name)
        # The SDK records the call stack of every resource, which is slow, and which only the engine reads.
        with mock.patch.object(registration, "_get_stack_trace", StackTrace):
            thread.submit(contextvars.Context().run, _run, program, monitor).result()
    return monitor.run


def _run(program, monitor):
    async def main():
        engine = MockEngine(None)
        engine.Log = monitor.log
        # Not the SDK's MockSettings, which would inherit the unfinished outputs of a run that failed.
        settings.configure(
            settings.Settings(monitor.project, monitor.stack_name, monitor, engine, dry_run=monitor.run.preview)
        )
        pulumi.runtime.set_all_config(monitor.config)
        await asyncio.wait_for(stack.run_in_stack(program), timeout=180)

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(main())


class _Monitor(MockMonitor):
    """Takes the engine's place, on the wire's own values, so that unknowns and options are kept."""

    def __init__(self, run, config, store, project, stack_name):
        super().__init__(None)
        self.run, self.config, self.store, self.project, self.stack_name = run, config, store, project, stack_name

    def make_urn(self, parent, type_, name):
        parents = "" if "pulumi:pulumi:Stack" in parent or not parent else parent.split("::")[2] + "$"
        return f"urn:pulumi:{self.stack_name}::{self.project}::{parents}{type_}::{name}"

    def log(self, request):
        if request.severity == pulumi.runtime.proto.engine_pb2.WARNING:
            self.run.warnings.append(request.message)

    def RegisterResource(self, request):
        urn = self.make_urn(request.parent, request.type, request.name)
        assert all(other.urn != urn for other in self.run.resources), f"duplicate URN {urn}"
        inputs = _plain(request.object)
        resource = Resource(urn, request.type, request.name, "", inputs, inputs, request)
        if request.type.startswith("pulumi:providers:"):
            resource.id = "" if self.run.preview else "provider-id"
        elif request.custom:
            self._create(resource, request.importId)
        self.run.resources.append(resource)
        return resource_pb2.RegisterResourceResponse(urn=urn, id=resource.id, object=_struct(resource.outputs))

    def ReadResource(self, request):
        urn = self.make_urn(request.parent, request.type, request.name)
        unknown = self.run.preview and request.id in ("", UNKNOWN)  # the engine then reads nothing
        record = {"outputs": {}} if unknown else self._existing(urn, request.type, request.id)
        self.run.resources.append(Resource(urn, request.type, request.name, request.id, {}, record["outputs"], request))
        return resource_pb2.ReadResourceResponse(urn=urn, properties=_struct(record["outputs"]))

    def RegisterResourceOutputs(self, request):
        if "pulumi:pulumi:Stack" in request.urn:
            self.run.outputs = _plain(request.outputs)
            hidden = _plain(request.outputs, hide=True)
            self.run.secret_outputs = {key for key, value in hidden.items() if "[secret]" in json.dumps(value)}
        return Empty()

    def Invoke(self, request):
        try:
            result = self._standin(request.tok).invoke(request.tok, _plain(request.args))
        except RefusalError as refusal:
            return resource_pb2.ResourceInvokeResponse(failures=[{"reason": str(refusal)}])
        return resource_pb2.ResourceInvokeResponse(**{"return": _struct(result)})

    def _create(self, resource, import_id):
        standin = self._standin(resource.type)
        resource.inputs = resource.outputs = standin.check(resource.urn, resource.inputs)
        if import_id:
            resource.id, resource.outputs = import_id, self._existing(resource.urn, resource.type, import_id)["outputs"]
        elif not self.run.preview:
            record = standin.create(resource.urn, resource.inputs)
            resource.id, resource.outputs = record["id"], record["outputs"]

    def _existing(self, urn, token, object_id):
        record = self._standin(token).read(urn, object_id)
        if record is None:
            raise LookupError(f"{token} {object_id} does not exist")
        return record

    def _standin(self, token):
        package = token.split(":")[0]
        standin = StandIn(package, self.store)
        own = (key for key in self.config if key.startswith(f"{package}:"))
        standin.config = {key.removeprefix(f"{package}:"): self.config[key] for key in own}
        return standin


def _plain(struct, hide=False):
    def convert(value):
        if isinstance(value, dict) and value.get(rpc._special_sig_key) == rpc._special_secret_sig:
            return "[secret]" if hide else convert(value["value"])
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [convert(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return convert(MessageToDict(struct))


def _struct(properties):
    struct = Struct()
    struct.update(properties)
    return struct
