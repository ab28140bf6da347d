"""Requests, retries and waits, all within one operation's deadline."""

import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol, TypeVar

import hcloud
import requests

from ..errors import NO_ANSWER, ApiError, HetznerError, Remedy
from .batches import next_page
from .payloads import Action, P, parse
from .retries import ATTEMPTS, BUSY, HELD, RATE_LIMITED, UNCERTAIN, failure_of, refusal
from .sdk import Arguments, Request, request_of
from .session import Session

T = TypeVar("T")

_READ_ATTEMPTS = 6
_SURVEYED = (
    *("locations", "server_types", "servers", "volumes", "networks"),
    *("firewalls", "primary_ips", "placement_groups", "ssh_keys"),
)


def actions_in(reply: Mapping[str, Any]) -> list[Action]:
    found = [reply.get("action"), *(reply.get("actions") or []), *(reply.get("next_actions") or [])]
    return [parse(Action, action) for action in found if action]


def _paged(page: int, query: Mapping[str, Any]) -> dict[str, Any]:
    return {"page": page, "per_page": 50, **query}


class Guard(Protocol):
    """What `Api` needs of `core.gate.Gate`."""

    def admit(self, request: Request) -> None: ...
    def witness(self, request: Request, reply: Mapping[str, Any] | None) -> None: ...


class Api:
    def __init__(
        self, session: Session, timeout: float | None = None, gate: Guard | None = None, *, remembers: bool = False
    ) -> None:
        """Without a gate it only reads. With `remembers`, each GET is sent once, which suits a check."""
        self._gate = gate
        self._replies: dict[str, dict[str, Any]] | None = {} if remembers else None
        self._shares = False
        self.writes = 0
        self.session = session
        self.timeout = timeout or session.settings.timeout
        self.now = session.clock.now
        self.renew_deadline()

    def renew_deadline(self) -> None:
        """Starts the time limit again, as for the next turn of a roll."""
        self._deadline = self.now() + self.timeout - self.session.throttled

    def get(self, path: str, **query: Any) -> dict[str, Any]:
        replies, key = self._replies if self._replies is not None else {}, f"{path}{query}"
        if key not in replies:
            replies[key] = self.send(Request("GET", path, {"params": query}))
        return replies[key]

    def one(self, model: type[P], collection: str, object_id: str) -> P | None:
        """The object, or None if a listing lacks it too. One `not_found` can be wrong, and would cost the object."""
        listing = self.session.listing(collection)
        if self._shares and (item := listing.item(object_id, partial(self._page, collection))):
            return parse(model, item)
        try:
            reply, key = self.get(f"/{collection}/{object_id}"), collection.removesuffix("s")
            found = parse(model, reply, key)
            listing.note(reply[key])
            return found
        except ApiError as error:
            if error.code != "not_found":
                raise
        return next((parse(model, it) for it in self._pages(collection) if str(it["id"]) == object_id), None)

    def all(self, model: type[P], path: str, **query: Any) -> list[P]:
        return [parse(model, item) for item in self._pages(path, **query)]

    def _pages(self, path: str, **query: Any) -> list[dict[str, Any]]:
        replies = [self._page(path, 1, **query)]
        while page := next_page(replies[-1]):
            replies.append(self._page(path, page, **query))
        totals = {it.get("meta", {}).get("pagination", {}).get("total_entries") for it in replies}
        # A deletion meanwhile moves later objects to a page that was read already. Reading backwards misses none.
        if self.session.has_written or len(totals) > 1:
            for page in range(len(replies) - 1, 0, -1):  # not by `get`, which may remember the first answer
                replies.append(self.send(Request("GET", f"/{path}", {"params": _paged(page, query)})))
        found = {item["id"]: item for reply in replies for item in reply[path.rpartition("/")[2]]}
        for item in found.values() if path in _SURVEYED else ():
            self.session.listing(path).note(item)
        return list(found.values())

    def _page(self, path: str, page: int, **query: Any) -> dict[str, Any]:
        return self.get(f"/{path}", **_paged(page, query))

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Lets `one` and `listed` answer from the process's listings, which may be stale. Nothing may be written."""
        self._shares = True
        try:
            yield
        finally:
            self._shares = False

    def survey(self) -> None:
        """Starts the listings that checks need, all at once, since Pulumi checks one resource at a time."""

        def begin() -> None:
            with ThreadPoolExecutor(len(_SURVEYED)) as threads:
                list(threads.map(lambda it: self.session.listing(it).begin(partial(self._page, it)), _SURVEYED))

        self.session.cached("survey", begin)

    def listed(self, model: type[P], collection: str, **query: str) -> list[P]:
        """Like `all`, but inside `sharing` it filters the shared listing by `name` or `label_selector`."""
        listing = self.session.listing(collection)
        items = listing.matching(partial(self._page, collection), **query) if self._shares else None
        return self.all(model, collection, **query) if items is None else [parse(model, it) for it in items]

    def start(self, call: Callable[Arguments, object], *args: Arguments.args, **kw: Arguments.kwargs) -> list[Action]:
        """Sends what a method of `SDK` builds, and returns the actions that this has started."""
        return actions_in(self.send(request_of(call, *args, **kw)))

    def run(self, call: Callable[Arguments, object], *args: Arguments.args, **kw: Arguments.kwargs) -> None:
        self.finish(self.start(call, *args, **kw))

    def finish(self, actions: Iterable[Action]) -> None:
        for action in self.wait(actions).values():
            if failure := failure_of(action):
                raise failure

    def wait(self, actions: Iterable[Action]) -> dict[str, Action]:
        """Waits until no action is running. Returns the actions by id."""

        def poll(ids: list[str]) -> list[Action]:
            self.session.has_written = True
            self._replies = None  # what a check has remembered is out of date now
            return self.all(Action, "actions", id=ids)

        return self.session.watcher.wait(actions, poll, self.pause)

    def settle(self, collection: str, ids: Collection[str]) -> bool:
        """Waits for whatever is still running on these objects, as after a lost reply. True if there was something."""
        running = self.all(Action, f"{collection}/actions", status="running") if ids else []
        return bool(self.wait(a for a in running if any(resource.id in ids for resource in a.resources)))

    def wait_for_all(self, collection: str, *commands: str) -> bool:
        """Waits for the running actions with these commands, whoever started them. True if there were any."""
        running = self.all(Action, f"{collection}/actions", status="running")
        return bool(self.wait(action for action in running if action.command in commands))

    def retry_step(self, step: Callable[[], T], locks: Collection[tuple[str, str]]) -> T:
        """Repeats a step that looks before it writes, for as long as its errors may pass."""
        met: Counter[str] = Counter()
        working = self.session.working
        working.add(self)
        try:
            while True:
                try:
                    with self.session.holding(locks):
                        return step()
                except ApiError as error:
                    met[error.code] += 1
                    if error.code in HELD:
                        working.discard(self)
                        met[error.code] = min(met[error.code], 3) if working else met[error.code]
                    if met[error.code] >= ATTEMPTS.get(error.code, 1):
                        raise
                    self._back_off(met[error.code], error)
        finally:
            working.discard(self)

    def pause(self, seconds: float, waiting_for: str) -> None:
        if seconds:
            self.session.clock.sleep(min(seconds, self._time_left(waiting_for)))
        self._time_left(waiting_for)

    def send(self, request: Request) -> dict[str, Any]:
        if request.method != "GET" and (self._shares or not self._gate):
            raise RuntimeError(f"{request} writes, so it must pass a gate, and rest on a fresh look.")
        if self._gate:
            self._gate.admit(request)
        if request.method != "GET":
            self.writes += 1
            self.session.has_written = True
        attempt, began = 0, self.now()
        while True:
            try:
                reply = self._send_once(request)
                if self._gate:
                    self._gate.witness(request, reply)
                return reply
            except ApiError as error:
                if self._gate and error.code in UNCERTAIN:
                    self._gate.witness(request, None)
                attempt += 1
                failed_read = request.method == "GET" and error.code in UNCERTAIN
                if failed_read and attempt >= _READ_ATTEMPTS:
                    raise HetznerError(f"{error} Check the endpoint and your connection, then try again.") from None
                if not failed_read and error.code not in BUSY:
                    raise
                # A large pool needs more requests than an hour's limit, so waiting for them costs no deadline.
                self._back_off(attempt, error, free=error.code == RATE_LIMITED and self.now() - began < self.timeout)

    def _time_left(self, waiting_for: str) -> float:
        if (left := self._deadline + self.session.throttled - self.now()) <= 0:
            raise HetznerError(
                f"Gave up after {self.timeout:g} s, waiting for {waiting_for}. Run the command again.",
                remedy=Remedy.MORE_TIME,
            )
        return left

    def _back_off(self, attempt: int, error: ApiError, *, free: bool = False) -> None:
        seconds = min(0.5 * 2 ** min(attempt - 1, 5), 10) * random.uniform(0.75, 1.25)
        if free:
            self.session.wait_for_rate_limit(seconds)
        else:
            self.pause(seconds, f"this to pass: {str(error).rstrip('.')}")

    def _send_once(self, request: Request) -> dict[str, Any]:
        settings = self.session.settings
        timeout = min(settings.request_timeout, self._time_left(str(request)))

        def send(it: Request) -> dict[str, Any]:
            with self.session.client() as client:
                return client.request(it.method, it.path, timeout=timeout, **it.options)

        try:
            is_list = request.method == "GET" and "page" in request.options.get("params", ())
            return self.session.batches.read(request, send, timeout) if is_list else send(request)
        except (requests.RequestException, TimeoutError) as error:
            message = f"{settings.endpoint} did not answer {request} ({type(error).__name__})."
            raise ApiError(NO_ANSWER, message) from None
        except hcloud.APIException as error:
            raise refusal(settings, request, error) from None
