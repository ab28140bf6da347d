"""The explicit provider, which carries the token and the deadlines on any version of the CLI."""

from typing import Any

import pulumi

from .cloud.session import seconds
from .errors import HetznerError
from .runs import once_per_run

SHARED_PROVIDER = "trainshed-hetzner"  # part of the stored format: another name would replace every resource


class Provider(pulumi.ProviderResource):
    """Access to one Hetzner project. Pass it as `opts=pulumi.ResourceOptions(provider=...)`.

    A parent's `providers` works too. Resources without one share a provider. A setting that is left out comes from the
    stack's config, and `token` and `endpoint` then from the environment. A token that is stored is encrypted.

    :param token: The API token (`hcloud:token`, `HCLOUD_TOKEN`).
    :param endpoint: The API's address (`hcloud:endpoint`, `HCLOUD_ENDPOINT`).
    :param scope: Tells apart stacks of the same name in different backends (`trainshed:scope`).
    :param timeout: How long one operation may take, as seconds or as in "20m"; 30 minutes by default
        (`trainshed:timeout`). Cleaning up after a failure gets the same time again.
    :param request_timeout: How long one request may take; 60 seconds by default (`trainshed:requestTimeout`).
    """

    def __init__(
        self,
        resource_name: str,
        opts: pulumi.ResourceOptions | None = None,
        *,
        token: pulumi.Input[str] | None = None,
        endpoint: pulumi.Input[str] | None = None,
        scope: str | None = None,
        timeout: float | str | None = None,
        request_timeout: float | str | None = None,
    ) -> None:
        self._resource_name = resource_name
        self._parent = opts.parent if opts else None
        self._scope = (pulumi.Config("trainshed").get("scope", "") if scope is None else scope).strip()
        self._settings = _settings(token, endpoint, timeout, request_timeout)
        scoped = {"trainshed:scope": self._scope} if self._scope else {}  # for `trainshed orphans`
        super().__init__("pulumi-python", resource_name, self._settings | scoped, opts)


def _settings(
    token: object = None, endpoint: object = None, timeout: object = None, request_timeout: object = None
) -> dict[str, Any]:
    hcloud, ours = pulumi.Config("hcloud"), pulumi.Config("trainshed")
    inputs = {
        "hcloud:token": hcloud.get_secret("token") if token is None else pulumi.Output.secret(token),
        "hcloud:endpoint": hcloud.get("endpoint") if endpoint is None else endpoint,
        "trainshed:timeout": duration(ours.get("timeout") if timeout is None else timeout, "timeout"),
        "trainshed:requestTimeout": duration(
            ours.get("requestTimeout") if request_timeout is None else request_timeout, "request_timeout"
        ),
    }
    return {key: value for key, value in inputs.items() if value is not None}


def settings_for(opts: pulumi.InvokeOptions | None) -> pulumi.Output[dict[str, Any]]:
    """The settings of a look-up's provider, or else those that the shared provider has."""
    provider = opts and (opts.provider or (opts.parent and opts.parent.get_provider("pulumi-python:dynamic:Resource")))
    if opts and opts.provider and not isinstance(provider, Provider):
        raise pulumi.RunError("The provider of a look-up must be a trainshed_hetzner.Provider.")
    return pulumi.Output.from_input(provider._settings if isinstance(provider, Provider) else _settings())


def is_mocked() -> bool:
    """Whether the program runs in a unit test, under `pulumi.runtime.set_mocks`."""
    return getattr(pulumi.runtime.settings.get_monitor(), "mocks", None) is not None


def duration(value: object, setting: str) -> float | None:
    try:
        return None if value is None else seconds(value, setting)
    except HetznerError as error:
        raise pulumi.RunError(str(error)) from None


def provider_for(type_token: str, opts: pulumi.ResourceOptions) -> Provider:
    """The provider that the options or the parent name, or else the one that the whole stack shares."""
    if opts.provider is not None and opts.provider.package == "pulumi-python":
        if not isinstance(opts.provider, Provider):
            raise pulumi.RunError(f"The provider of a {type_token} must be a trainshed_hetzner.Provider.")
        return opts.provider
    listed = opts.providers.values() if isinstance(opts.providers, dict) else opts.providers or []
    inherited = opts.parent.get_provider(type_token) if opts.parent else None
    for candidate in (*listed, inherited):
        if isinstance(candidate, Provider):
            return candidate
    if pulumi.runtime.get_root_resource() is None:
        raise pulumi.RunError("Hetzner resources can only be declared in a Pulumi program.")
    return once_per_run("provider", lambda: Provider(SHARED_PROVIDER))
