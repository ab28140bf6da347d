"""Programs as data, run through the real resource classes and Pulumi's SDK against the model of the engine."""

import asyncio
import contextvars
import selectors
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from unittest import mock

import grpc
import pulumi
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pulumi.output import Unknown
from pulumi.runtime import resource as registration
from pulumi.runtime import rpc
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.proto import callback_pb2, callback_pb2_grpc, resource_pb2
from pulumi.runtime.proto.source_pb2 import StackTrace
from pulumi.runtime.settings import set_root_resource

import trainshed_hetzner as hetzner
from trainshed_hetzner.retention import watch_parents

from .engine import HETZNER, SINCE_3_133, Entry
from .wire import InTurn

PROJECT = "project"
ROOT = "pulumi:pulumi:Stack"
_SECRET = {rpc._special_sig_key: rpc._special_secret_sig}
# The options that a transform sees, with their names in the request.
_TRANSFORMED = {
    "additional_secret_outputs": "additionalSecretOutputs",
    "aliases": "aliases",
    "custom_timeouts": "customTimeouts",
    "delete_before_replace": "deleteBeforeReplace",
    "deleted_with": "deletedWith",
    "depends_on": "dependencies",
    "ignore_changes": "ignoreChanges",
    "protect": "protect",
    "provider": "provider",
    "replace_with": "replace_with",
    "replacement_trigger": "replacement_trigger",
    "retain_on_delete": "retainOnDelete",
}
_SHORT_NAMES = {"retained": "retain_on_delete", "ignored": "ignore_changes"}


@dataclass(frozen=True)
class Ref:
    """An output of another resource."""

    resource: str
    output: str = "id"
    index: int | None = None

    def __repr__(self):
        return f"{self.resource}.{self.output}" + ("" if self.index is None else f"[{self.index}]")


class Declared:
    """A resource in a program, which is a dict of these by name. Each follows those that it refers to.

    `kind` is a class of the package, `Provider` included, or "Component", or "Stack" for the stack's transformations.
    `options` are those of `pulumi.ResourceOptions`, with names in place of resources, and these:

    - `retained`, `ignored`: short for `retain_on_delete` and `ignore_changes`.
    - `alias`: a former name, or the arguments of `pulumi.Alias`, where `"parent": None` is the stack.
    - `timeouts`: seconds by verb. `secrets`: the arguments that are secret.
    - `provider`: one that the program does not declare is made with no arguments.
    - `transformation`: options that a transformation sets on this resource and those below it.
    - `transform`: the same through `transforms`, which the engine calls back once the constructor has returned.
    - `get`: the id to read.
    """

    def __init__(self, kind, options=None, **arguments):
        self.kind = kind
        self.options = options or {}
        self.arguments = arguments

    def __repr__(self):
        given = [f"{key}={value!r}" for key, value in self.arguments.items() if value is not None]
        return f"Declared({', '.join([repr(self.kind), *([repr(self.options)] if self.options else []), *given])})"

    def but(self, options=None, **arguments):
        return Declared(self.kind, self.options | (options or {}), **self.arguments | arguments)

    def sources(self):
        found = {name: set(_references(value)) for name, value in self.arguments.items()}
        return {name: resources for name, resources in found.items() if resources}


def _references(value):
    if isinstance(value, Ref):
        yield value.resource
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _references(item)


def run(program, deployment, stack, config, parallel=False, order=None, inline=False):
    """Registers each resource once the one before it is done or, if `parallel`, as soon as its inputs are.

    A function is a program too. Its resources race, unless the random generator `order` lets them in one at a time.
    An `inline` one is run by a process that has imported the package before, and not at the top of its file.
    """
    monitor, imports = _Monitor(deployment, stack), (lambda: None) if inline else watch_parents

    async def declare():
        imports()
        if callable(program):
            program()
            return
        resources = _Resources()
        for name, declared in program.items():
            resource = resources.declare(name, declared)
            if resource and not parallel:
                await resource.urn.future()
            if monitor.error:
                break

    async def main():
        set_root_resource(None)
        pulumi.runtime.configure(pulumi.runtime.Settings(PROJECT, stack, monitor, dry_run=deployment.preview))
        pulumi.runtime.set_all_config(config)
        await pulumi.runtime.run_in_stack(declare)

    loop = _Shuffling(order) if order else asyncio.new_event_loop()
    # A transform calls back into the program, which must then be free to answer.
    in_turn = (order or not parallel) and not callable(program) and "'transform'" not in repr(program)
    try:
        # The provider's host has as many threads. Source positions would cost more than the provider does.
        executor = InTurn() if in_turn else ThreadPoolExecutor(128)
        with executor as threads, mock.patch.object(registration, "_get_stack_trace", StackTrace):
            loop.set_default_executor(threads)
            contextvars.copy_context().run(loop.run_until_complete, main())
    except Exception:
        # After its own error the engine would have stopped the program. After the program's, no transform answers.
        if not monitor.error or isinstance(monitor.error, grpc.RpcError):
            raise
    finally:
        if pending := asyncio.all_tasks(loop):  # after the program's own error, which ends its process
            for task in pending:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*pending, return_exceptions=True))
        loop.close()
    if monitor.error:
        raise monitor.error
    return monitor.read


class _Shuffling(asyncio.SelectorEventLoop):
    """Holds the SDK's requests back until the program can do nothing more, and then sends one of them."""

    def __init__(self, order):
        self._order, self._held, self._sent = order, {}, None
        selector = selectors.DefaultSelector()
        select = selector.select
        selector.select = lambda timeout: select(0 if timeout is None and self._send_one() else timeout)
        super().__init__(selector)

    def run_in_executor(self, executor, function, *arguments):
        turn = self.create_future()
        self._held[turn] = self._order.random()  # for good, so that one request may have to wait for all others
        send = super().run_in_executor

        async def in_turn():
            await turn
            self._sent = send(executor, function, *arguments)
            return await self._sent

        return self.create_task(in_turn())

    def _send_one(self):
        if ready := bool(self._held) and (self._sent is None or self._sent.done()):
            turn = min(self._held, key=self._held.get)
            del self._held[turn]
            turn.set_result(None)
        return ready


class _Resources(dict):
    def __missing__(self, name):
        return self.declare(name, Declared("Provider"))

    def declare(self, name, declared):
        if declared.kind == "Stack":
            if options := declared.options.get("transformation"):
                pulumi.runtime.register_stack_transformation(self._transformation(options))
            if options := declared.options.get("transform"):
                pulumi.runtime.register_resource_transform(self._transform(options))
            return None
        opts = self._options(declared.options)
        arguments = self._resolved(declared.arguments)
        arguments |= {key: pulumi.Output.secret(arguments[key]) for key in declared.options.get("secrets", ())}
        if declared.kind == "Component":
            self[name] = pulumi.ComponentResource("test:index:Component", name, None, opts)
        elif "get" in declared.options:
            self[name] = getattr(hetzner, declared.kind).get(name, declared.options["get"], opts)
        else:
            self[name] = getattr(hetzner, declared.kind)(name, opts, **arguments)
        return self[name]

    def _options(self, options):
        keywords = {}
        for key, value in options.items():
            if key in ("parent", "provider", "deleted_with"):
                keywords[key] = value and self[value]
            elif key in ("providers", "depends_on", "replace_with"):
                keywords[key] = [self[name] for name in value]
            elif key == "alias":
                alias = {"name": value} if isinstance(value, str) else value
                keywords["aliases"] = [
                    pulumi.Alias(**alias | ({"parent": self[p]} if (p := alias.get("parent")) else {}))
                ]
            elif key == "timeouts":
                keywords["custom_timeouts"] = pulumi.CustomTimeouts(**{verb: f"{it}s" for verb, it in value.items()})
            elif key == "transformation":
                keywords["transformations"] = [self._transformation(value)]
            elif key == "transform":
                keywords["transforms"] = [self._transform(value)]
            elif key not in ("secrets", "get"):
                keywords[_SHORT_NAMES.get(key, key)] = value
        return pulumi.ResourceOptions(**keywords)

    def _transformation(self, options):
        def transform(args):
            if not isinstance(args.resource, pulumi.dynamic.Resource):
                return None
            opts = pulumi.ResourceOptions.merge(args.opts, self._options(options))
            return pulumi.ResourceTransformationResult(args.props, opts)

        return transform

    def _transform(self, options):
        def transform(args):
            if not args.type_.startswith(HETZNER):
                return None
            return pulumi.ResourceTransformResult(
                args.props, pulumi.ResourceOptions.merge(args.opts, self._options(options))
            )

        return transform

    def _resolved(self, value):
        if isinstance(value, Ref):
            output = getattr(self[value.resource], value.output)
            return output if value.index is None else output.apply(lambda it: it and it[value.index])
        if isinstance(value, Mapping):
            return {key: self._resolved(item) for key, item in value.items()}
        return [self._resolved(item) for item in value] if isinstance(value, list) else value


class _Monitor(MockMonitor):
    """Turns the SDK's requests into the engine's goals. The first error ends the deployment, and is kept."""

    def __init__(self, deployment, stack):
        super().__init__(None)
        self.error = None
        self.read = {}
        self._deployment = deployment
        self._prefix = f"urn:pulumi:{stack}::{PROJECT}::"
        self._uids = {}
        self._callbacks = {}  # by URN: the transforms of the resource and its parents, in the order of their calls
        self._stack_callbacks = []
        self._retains = {}  # by URN

    def GetDeploymentInfo(self, request):
        features = set(super().GetDeploymentInfo(request).supportedFeatures) - {SINCE_3_133}
        return resource_pb2.DeploymentInfo(supportedFeatures=features | self._deployment.engine.features)

    def RegisterStackTransform(self, request):
        self._stack_callbacks.append(request)
        return Empty()

    def RegisterResource(self, request):
        entry = self._goal(request, request.object)
        urn = self._urn(entry)
        if request.type != ROOT:
            entry = self._attempt(self._register, urn, request) or entry
            self._uids[urn] = entry.uid
        return resource_pb2.RegisterResourceResponse(urn=urn, id=entry.id, object=_outputs(entry))

    def _register(self, urn, request):
        self._callbacks[urn] = [*request.transforms, *self._callbacks.get(request.parent, [])]
        self._inherit_retention(request, "before")
        for callback in [*self._callbacks[urn], *self._stack_callbacks]:
            request = _transformed(request, callback)
        self._inherit_retention(request, "after")
        self._retains[urn] = request.retainOnDelete
        goal = replace(
            self._goal(request, request.object),
            sources={key: self._all(it.urns) for key, it in request.propertyDependencies.items()},
            protect=request.protect,
            retain_on_delete=request.retainOnDelete if request.HasField("retainOnDelete") else None,
            ignore_changes=tuple(request.ignoreChanges),
            deleted_with=self._uids.get(request.deletedWith),
            replace_with=self._all(request.replace_with),
            replacement_trigger=MessageToDict(request.replacement_trigger),
            delete_before_replace=request.deleteBeforeReplace,
        )
        return self._deployment.register(goal, [self._alias(request, alias.spec) for alias in request.aliases])

    def _inherit_retention(self, request, when):
        inherits = self._deployment.engine.inherits_retention == when and not request.HasField("retainOnDelete")
        if inherits and self._retains.get(request.parent):
            request.retainOnDelete = True

    def ReadResource(self, request):
        goal = replace(self._goal(request, request.properties), id=request.id)
        self.read[goal.name] = entry = self._attempt(self._deployment.read, goal) or goal
        return resource_pb2.ReadResourceResponse(urn=self._urn(goal), properties=_outputs(entry))

    def _attempt(self, step, *arguments):
        try:
            return None if self.error else step(*arguments)
        except BaseException as error:
            self.error = self.error or error

    def _urn(self, entry):
        return f"{self._prefix}{entry.types}::{entry.name}"

    def _goal(self, request, properties):
        inputs = MessageToDict(properties)
        secrets = {key for key, value in inputs.items() if value != _revealed(value)}
        return Entry(
            _types(request.parent, request.type),
            request.name,
            _revealed(inputs),
            parent=self._uids.get(request.parent),
            provider=self._uids.get(request.provider.rpartition("::")[0]),
            dependencies=self._all(request.dependencies),
            secrets=frozenset({*secrets, *request.additionalSecretOutputs}),
        )

    def _all(self, urns):
        return frozenset(self._uids[urn] for urn in urns if urn in self._uids)

    def _alias(self, request, spec):
        parent = "" if spec.noParent else spec.parentUrn or request.parent
        return _types(parent, spec.type or request.type), spec.name or request.name


def _transformed(request, callback):
    given = {field.name: value for field, value in request.ListFields()}
    asked = resource_pb2.TransformRequest(
        **{name: given.get(name) for name in ("type", "name", "custom", "parent")},
        properties=request.object,
        options={option: given[name] for option, name in _TRANSFORMED.items() if name in given},
    )
    with grpc.insecure_channel(callback.target) as channel:
        call = callback_pb2.CallbackInvokeRequest(token=callback.token, request=asked.SerializeToString())
        answer = resource_pb2.TransformResponse.FromString(
            callback_pb2_grpc.CallbacksStub(channel).Invoke(call).response
        )
    kept = {name: value for name, value in given.items() if name not in _TRANSFORMED.values()}
    answered = answer.options if answer.HasField("options") else asked.options
    options = {_TRANSFORMED[it.name]: value for it, value in answered.ListFields() if it.name in _TRANSFORMED}
    properties = answer.properties if answer.HasField("properties") else request.object
    return resource_pb2.RegisterResourceRequest(**kept | options | {"object": properties})


def _types(parent_urn, own):
    parents = parent_urn.split("::")[2] if parent_urn else ROOT
    return own if parents == ROOT else f"{parents}${own}"


def _revealed(value):
    if isinstance(value, dict):
        if _SECRET.items() <= value.items():
            return _revealed(value["value"])
        return {key: _revealed(item) for key, item in value.items()}
    return [_revealed(item) for item in value] if isinstance(value, list) else value


def _outputs(entry):
    def encoded(value):
        if isinstance(value, dict):
            return {key: encoded(item) for key, item in value.items()}
        if isinstance(value, list):
            return [encoded(item) for item in value]
        return rpc.UNKNOWN if isinstance(value, Unknown) else value

    struct = Struct()
    for key, value in encoded(entry.outputs).items():
        struct[key] = _SECRET | {"value": value} if key in entry.secrets else value
    return struct
