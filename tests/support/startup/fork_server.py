"""Runs Pulumi's Python processes as forks of one that has imported the SDKs already.

Each update starts a program, providers and a policy pack, and imports are most of their work. The engine still starts
each process. `sitecustomize.py` then sends us its command, folder, variables and standard streams, and waits for the
fork's exit status.

The demo's tests and those that kill processes go without this server, so they cover a fresh start.
"""

import atexit
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from sitecustomize import ENVIRONMENT, SCRATCH

# What to import for a command or a program that holds the given text. An SDK loads each service when it is first used.
GCP = "pulumi_gcp.compute pulumi_gcp.organizations pulumi_gcp.projects pulumi_gcp.serviceaccount pulumi_gcp.storage"
GCP += " pulumi_gcp.cloudquota"
OCI = "pulumi_oci.bastion pulumi_oci.core pulumi_oci.filestorage pulumi_oci.identity pulumi_oci.limits"
KUBERNETES = "pulumi_kubernetes.batch.v1 pulumi_kubernetes.core.v1 pulumi_kubernetes.networking.v1"
IMPORTS = {
    "": "pulumi grpc._channel grpc._server cryptography.hazmat.primitives.serialization",
    "pulumi.dynamic": "trainshed_hetzner",
    "pulumi.policy": "trainshed_policies.pack trainshed_policies.engine.analyzer",
    "trainshed.standins": "trainshed.standins.standin trainshed.standins.gcp trainshed.standins.oci",
    "trainshed_clusters.equinix_fabric": "trainshed_clusters.equinix_fabric pulumi_equinix.fabric",
    "trainshed_clusters.equinix_metal": "trainshed_clusters.equinix_metal pulumi_equinix.metal",
    "trainshed_clusters.gcp": f"trainshed_clusters.gcp {GCP}",
    "trainshed_clusters.gke": f"trainshed_clusters.gke {GCP} pulumi_gcp.container {KUBERNETES}",
    "trainshed_clusters.hetzner": "trainshed_clusters.hetzner",
    "trainshed_clusters.oci": f"trainshed_clusters.oci {OCI}",
}


def serve(listener):
    """Returns in each fork, with its request. The server itself exits once pytest closes its standard input."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, streams = listener.accept()[0], []
        with suppress(EOFError, ConnectionError):  # The client was killed.
            streams = socket.recv_fds(client, 1, 3)[1]
            with client.makefile("rb") as request:
                words, folder, variables = marshal.load(request)
            import_for(words, Path(folder))
            if os.fork() == 0:
                listener.close()
                return client, streams, words, folder, variables
        client.close()
        for stream in streams:
            os.close(stream)
    os._exit(0)


def import_for(words, folder):
    text = " ".join(words)
    with suppress(OSError):
        text += (folder / "__main__.py").read_text(errors="replace")
    for module in (module for mark, modules in IMPORTS.items() if mark in text for module in modules.split()):
        with suppress(Exception):  # The fork meets the same error, where its test sees it.
            dir(import_module(module))
    gc.freeze()


def become(client, streams, words, folder, variables):
    """Does what the client's Python would have done."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    threading.Thread(target=die_with, args=[client], daemon=True).start()
    status = 1
    atexit.register(lambda: leave(client, status))  # Python first prints any exception and waits for threads.
    try:
        run(words)
        status = 0
    except SystemExit as end:
        if isinstance(end.code, int | None):
            status = end.code or 0
        else:
            print(end.code, file=sys.stderr)


def run(words):
    safe_path = "-P" in words[:1]
    first, *rest = words[1:] if words[0] in ("-u", "-P") else words
    if not safe_path:
        sys.path.insert(0, str(Path.cwd() if first == "-m" else Path(first).resolve().parent))
    if first == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = [first, *rest]
        runpy.run_path(first, run_name="__main__")


def die_with(client):
    with suppress(OSError):
        client.recv(1)
    os._exit(1)


def leave(client, status):
    with suppress(OSError):
        client.send(bytes([status % 256]))
    os._exit(status)  # Freeing every module would take longer than many programs do.


if __name__ == "__main__":
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{os.environ[SCRATCH]}/{ENVIRONMENT}")
    listener.listen(64)
    become(*serve(listener))
