"""Failures that a test can ask for: failed requests, lost replies, failed actions, and sold-out servers."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, validate_call

from . import catalogue

RATE_LIMIT = 3600

RequestPattern = Annotated[str, Field(pattern=r"^(\*|(\*|GET|POST|PUT|DELETE|WRITE) [/*]\S*)$")]
Times = NonNegativeInt | None
Quota = Literal["servers", "cores", "primary_ips", "volumes", "networks", "firewalls", "placement_groups", "ssh_keys"]


@dataclass
class Fault:
    pattern: str
    times: int | None
    skip: int
    hits: int = field(default=0, init=False)

    def strikes(self, *names: str) -> bool:
        if self.hits == self.times or not any(fnmatchcase(name, self.pattern) for name in names):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True


@dataclass
class RequestFault(Fault):
    after_write: bool
    error: str | int | None = None
    drop: bool = False
    delay: float = 0


@dataclass
class ActionFault(Fault):
    error: dict[str, str] | None = None
    delay: float = 0
    discard: bool = False


@dataclass
class Shortage:
    server_type: str | None
    location: str | None
    stock: int
    shown: bool

    def covers(self, server_type: str, location: str) -> bool:
        return self.server_type in (None, server_type) and self.location in (None, location)


@dataclass
class Omission:
    field: str
    request: str
    null: bool
    hits: int = 0

    def applied(self, value: Any, path: str = "$") -> Any:
        """The reply without the field. What is changed is copied."""
        if isinstance(value, list):
            return [self.applied(item, path) for item in value]
        if not isinstance(value, dict) or (self.field.startswith("$.") and not self.field.startswith(path)):
            return value
        omitted = [key for key in value if f".{path}.{key}".endswith(f".{self.field}")]
        self.hits += len(omitted)
        kept = {key: self.applied(item, f"{path}.{key}") for key, item in value.items() if key not in omitted}
        return kept | dict.fromkeys(omitted if self.null else ())


F = TypeVar("F", bound=Fault)


def _added(faults: list[F], fault: F) -> F:
    faults.append(fault)
    return fault


class Faults:
    """Makes the emulator fail on purpose. Each method adds one fault; call it on `emulator.faults`.

    `request` is a glob over "METHOD /path" without `/v1` or the query, such as `POST /servers/*/actions/poweron`. The
    method `WRITE` matches any but GET. `command` is a glob over actions' commands, such as `create_server`.

    A fault lets `skip` matches pass and then strikes `times` times, or for ever if `times` is None. With `after_write`
    the request takes effect before it fails. The returned object's `hits` counts how often the fault has struck.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Take back every fault, and refill the rate limit."""
        self.on_requests: list[RequestFault] = []
        self.on_actions: list[ActionFault] = []
        self.shortages: list[Shortage] = []
        self.quotas: dict[str, int] = {"firewalls": 50, "placement_groups": 50}
        self.withdrawn: set[tuple[str, str]] = set()
        self.withdrawn_images: set[str] = set()
        self.deaf_guests: list[str] = []
        self.slow_guests: dict[str, float] = {}
        self.without_volumes: set[str] = set()
        self.omissions: list[Omission] = []
        self.gone_servers: list[int] = []
        self.requests_left: float = RATE_LIMIT
        self.just_drained = False

    @validate_call
    def fail_request(
        self,
        request: RequestPattern,
        error: str | Annotated[int, Field(ge=400, le=599)],
        *,
        after_write: bool = False,
        times: Times = 1,
        skip: NonNegativeInt = 0,
    ) -> RequestFault:
        """Answer with an API error code such as "locked" or, given a number, with that status and an HTML body.

        The answer need not be true: "not_found" denies an object that exists.
        """
        return _added(self.on_requests, RequestFault(request, times, skip, after_write, error=error))

    @validate_call
    def lose_reply(
        self, request: RequestPattern, *, after_write: bool = True, times: Times = 1, skip: NonNegativeInt = 0
    ) -> RequestFault:
        """Close the connection without an answer."""
        return _added(self.on_requests, RequestFault(request, times, skip, after_write, drop=True))

    @validate_call
    def delay_reply(
        self, request: RequestPattern, seconds: NonNegativeFloat, *, times: Times = 1, skip: NonNegativeInt = 0
    ) -> RequestFault:
        """Do the work, then hold the answer back for some real seconds."""
        return _added(self.on_requests, RequestFault(request, times, skip, after_write=True, delay=seconds))

    @validate_call
    def fail_action(
        self,
        command: str,
        code: str = "action_failed",
        message: str = "Action failed",
        *,
        discard: bool = False,
        times: Times = 1,
        skip: NonNegativeInt = 0,
    ) -> ActionFault:
        """Accept the call, and fail its action. A failed create leaves its server or volume unless `discard` is set."""
        error = {"code": code, "message": message}
        return _added(self.on_actions, ActionFault(command, times, skip, error=error, discard=discard))

    @validate_call
    def slow_action(
        self, command: str, seconds: NonNegativeFloat, *, times: Times = 1, skip: NonNegativeInt = 0
    ) -> ActionFault:
        """Make an action take that much longer."""
        return _added(self.on_actions, ActionFault(command, times, skip, delay=seconds))

    @validate_call
    def sell_out(
        self,
        server_type: str | None = None,
        location: str | None = None,
        *,
        after: NonNegativeInt = 0,
        shown: bool = False,
    ) -> None:
        """Answer `resource_unavailable` for a server type, a location or both, once `after` more servers are made.

        The catalogue goes on listing the type as available, unless `shown` is set.
        """
        kind = catalogue.server_type(server_type).name if server_type else None
        self.shortages.append(Shortage(kind, catalogue.location(location) if location else None, after, shown))

    @validate_call
    def close_location(self, location: str, *, volumes: bool = False) -> None:
        """Refuse new servers in a location and, with `volumes`, new volumes. The catalogue still shows stock there."""
        self.sell_out(location=location)
        if volumes:
            self.without_volumes.add(catalogue.location(location))

    @validate_call
    def set_quota(self, kind: Quota, most: NonNegativeInt) -> None:
        """Limit how many `cores`, or objects of a kind such as `servers` or `primary_ips`, the project may hold."""
        self.quotas[kind] = most

    @validate_call
    def withdraw_type(self, server_type: str, location: str | None = None) -> None:
        """End the sale of a type, in one location or all. Servers that have it keep running."""
        kind = catalogue.server_type(server_type)
        places = [catalogue.location(location)] if location else kind.family.locations
        self.withdrawn |= {(kind.name, place) for place in places}

    @validate_call
    def withdraw_image(self, image: str) -> None:
        """Refuse an image for new servers. Servers that have it keep running."""
        self.withdrawn_images.add(catalogue.image(image, "x86").name)

    @validate_call
    def ignore_shutdown(self, server: str = "*") -> None:
        """Make the servers whose names match a glob ignore ACPI, so that `shutdown` succeeds and stops nothing."""
        self.deaf_guests.append(server)

    @validate_call
    def slow_shutdown(self, seconds: NonNegativeFloat, server: str = "*") -> None:
        """Make the servers whose names match a glob take that much longer to obey `shutdown`."""
        self.slow_guests[server] = seconds

    @validate_call
    def omit_field(self, field: str, request: RequestPattern = "*", *, null: bool = False) -> Omission:
        """Leave a field out of replies, or make it null.

        `field` is the end of a dotted path, such as `private_net.alias_ips`. `$.server` starts at the reply's root.
        """
        self.omissions.append(Omission(field, request, null))
        return self.omissions[-1]

    @validate_call
    def list_gone_server(self, server: PositiveInt) -> None:
        """Make every firewall's `applied_to` list the id of a server that no longer exists. It holds no firewall."""
        self.gone_servers.append(server)

    @validate_call
    def drain_rate_limit(self, remaining: Annotated[int, Field(ge=0, le=RATE_LIMIT)] = 0) -> None:
        """Use up all but `remaining` of the project's 3,600 requests. One request comes back each second."""
        self.requests_left, self.just_drained = remaining, True
