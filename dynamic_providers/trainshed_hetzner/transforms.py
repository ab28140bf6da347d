"""Runs a last transform on the options that the engine has settled on. This runs in the user's program.

It speaks the engine's protocol itself, because a transform that goes through the SDK loses `replace_with` and the
dependencies of each property, and fails on `replacement_trigger`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import grpc
import pulumi
from pulumi.runtime._callbacks import _CallbackServicer
from pulumi.runtime.proto import callback_pb2, callback_pb2_grpc
from pulumi.runtime.proto.resource_pb2 import TransformRequest, TransformResponse
from pulumi.runtime.settings import get_monitor

Transform = Callable[[TransformRequest], TransformResponse]  # an empty response changes nothing


def has_transforms(opts: pulumi.ResourceOptions) -> bool:
    servers = [it for it in _CallbackServicer._servicers if it._monitor is get_monitor()]
    return bool(opts.transforms) or any(it._transforms for it in servers)


def register_last(transform: Transform) -> None:
    """Has the engine call it for each later resource, after the transforms that are registered by now."""
    if monitor := get_monitor():
        monitor.RegisterStackTransform(_server(transform).callback)


class _Server(callback_pb2_grpc.CallbacksServicer):
    def __init__(self, transform: Transform) -> None:
        self._transform = transform
        self._grpc = grpc.server(ThreadPoolExecutor(1), options=[("grpc.max_receive_message_length", -1)])
        callback_pb2_grpc.add_CallbacksServicer_to_server(self, self._grpc)
        target = f"127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}"
        self.callback = callback_pb2.Callback(target=target, token="last", accepts_byte_string=True)
        self._grpc.start()

    def Invoke(self, call: callback_pb2.CallbackInvokeRequest, _: object) -> callback_pb2.CallbackInvokeResponse:
        response = self._transform(TransformRequest.FromString(call.request))
        return callback_pb2.CallbackInvokeResponse(response=response.SerializeToString())


_server = cache(_Server)  # one serves all runs of an inline program
