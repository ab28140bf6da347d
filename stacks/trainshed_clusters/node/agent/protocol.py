"""Every message between `trainshed job`, the coordinator, the workers and their ranks.

All of them run the same release: see bootstrap/loader.py. But `trainshed job` also reads from a coordinator that has
not changed over yet, so the requests that only read keep their shape, and a field that is added needs a default.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Generic, TypeVar, get_args, get_type_hints

PROTOCOL = 2  # In the coordinator's SSH greeting. Machines of protocol 1 have no loader.
REPORT_PORT, RENDEZVOUS_PORT = 29399, 29400
EXAMPLE = "example"  # The name of the example's code.
STUCK = 10  # Failures at one stage of the boot after which nobody waits for a machine.
INSTALL_FAILED = 78  # An attempt's exit status when trying again would not help.
RENEW = "`trainshed job renew` replaces the machines and keeps the storage"
# What a worker fills in within arguments and variables. Not the run's own, since a command line holds no secrets.
EXPANDED = (
    r"\$(\{)?(CHECKPOINT_DIR|DATA_DIR|SCRATCH_DIR|TRAINSHED_RUN|TRAINSHED_ATTEMPT|MASTER_ADDR|MASTER_PORT"
    r"|NODE_RANK|NNODES|NODE_ADDRESSES|NPROC_PER_NODE|NPROC_TOTAL)\b(?(1)\})"
)

T = TypeVar("T")


def encode(message: Any) -> Any:
    if isinstance(message, list):
        return [encode(item) for item in message]
    if not is_dataclass(message):
        return message
    encoded = {f.name: encode(getattr(message, f.name)) for f in fields(message)}
    return {"do": message.do, **encoded} if isinstance(message, Request) else encoded


def decode(kind: type[T], encoded: dict[str, Any]) -> T:
    """Builds a message, and ignores the fields that a later release has added."""
    hints, values = get_type_hints(kind), {}
    for name in encoded.keys() & field_names(kind):
        value = encoded[name]
        inner: Any = next(filter(is_dataclass, (hints[name], *get_args(hints[name]))), None)
        if inner and value is not None:
            value = [decode(inner, item) for item in value] if isinstance(value, list) else decode(inner, value)
        values[name] = value
    return kind(**values)


def field_names(kind: Any) -> set[str]:
    return {f.name for f in fields(kind)}


@dataclass(frozen=True)
class Job:
    """What the user asked for."""

    code: str  # The archive's name under code/.
    command: list[str]
    retries: int = 0
    processes: int = 0  # On each worker. 0 is one for each GPU, or one.
    nodes: int = 0  # How many workers to wait for. 0 is as many as turn up.
    min_nodes: int = 0  # With more than 0, the number of workers may change between attempts.
    per_node: bool = False
    found_launcher: bool = False  # True if `per_node` comes from the code, and not from the user.
    setup: str = ""
    time_limit: int = 0  # In seconds, like the next two. 0 is none.
    stall_limit: int = 0
    wait_limit: int = 0  # For a missing worker, while another is up.
    worker_price: float = 0.0  # One worker's share of the cluster's hourly price.
    currency: str = ""

    @property
    def least_nodes(self) -> int:
        return self.min_nodes or self.nodes or 1


@dataclass(frozen=True, kw_only=True)
class Run(Job):
    name: str
    id: str = ""  # Tells runs of one name apart. A resumed run keeps it.
    cluster: str = ""  # Several clusters may share one storage.
    state: str = "waiting"
    attempt: int = 0
    crashes: int = 0
    note: str = ""
    variables: list[str] | None = None  # Their names, if they were recorded.
    submitted: float = 0.0
    seconds: float = 0.0  # Since the first attempt began.
    cost: float = 0.0
    members: list[str] = field(default_factory=list)  # The latest attempt's workers, until their files are kept.
    kept: int = 0  # How many files of the working folder the storage has.
    setback: str = ""  # What of the latest attempt's files was not kept, or will not be restored.

    @property
    def finished(self) -> bool:
        return self.state not in ("waiting", "running")


@dataclass(frozen=True)
class Variables:
    """A run's own variables, which only the coordinator stores. `read` is forgotten when the run ends."""

    typed: dict[str, str] = field(default_factory=dict)  # From --env NAME=VALUE.
    read: dict[str, str] = field(default_factory=dict)  # From `shell` and `files`, which --resume reads again.
    shell: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    unset: list[str] = field(default_factory=list)

    @property
    def values(self) -> dict[str, str]:
        return self.read | self.typed


@dataclass(frozen=True)
class Gpu:
    percent: int | None
    used_mib: int | None
    total_mib: int | None


@dataclass(frozen=True)
class Progress:
    """How far an attempt is on one worker."""

    started: bool = False  # True from when the job itself runs.
    exit: int | None = None  # Set when it has ended, before its files are saved.
    wrote: bool = False  # True once it has written more than logs to the working folder.
    copied: int = 0  # The latest round that this worker has made its copy for.
    refused: int = 0  # The latest that it could not.
    problem: str = ""  # Why it cannot copy, or once the job has ended, why it cannot save.
    saved_bytes: int = 0
    total_bytes: int = 0
    silent_seconds: float = 0.0
    idle_seconds: float = 0.0
    cpu_only_torch: str = ""  # Its version, on a worker with GPUs.


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a worker tells the coordinator every second. Until the agent runs, boot.sh and the loader send it."""

    name: str
    stage: str
    failures: int = 0
    failure: str = ""
    session: str = ""  # New whenever the worker's service starts.
    attempt: str | None = None  # The id of the attempt that it holds, until it has saved that attempt's files.
    progress: Progress = Progress()
    agent: str = ""  # The digest of the agent that it runs.
    login: bool = False
    gpus: list[Gpu] = field(default_factory=list)
    slice: int = 0  # The number of hosts of its TPU slice, which cannot run in part.


@dataclass(frozen=True, kw_only=True)
class WorkerStatus(Report):
    """A worker's latest report, and what the coordinator makes of it."""

    address: str
    seen: float
    silent: bool = False
    stuck: bool = False

    @property
    def present(self) -> bool:
        return not self.silent and self.stage != "stopping"


@dataclass(frozen=True)
class Order:
    """All that a worker needs to start an attempt."""

    id: str
    run: Run
    addresses: list[str]  # Of the attempt's workers, by node rank.
    variables: dict[str, str]


@dataclass(frozen=True)
class Round:
    """The coordinator's call for all workers to copy their folders as they are at one moment."""

    number: int = 0
    open: bool = False
    delay: float = 0.0  # Until that moment, since the machines' clocks may differ.
    committed: int = 0


@dataclass(frozen=True, kw_only=True)
class ReportReply:
    agent: str
    attempt: str | None = None  # The id of the attempt that the worker should be running.
    order: Order | None = None  # Sent until the worker holds that attempt.
    round: Round = Round()
    discard: bool = False  # The user has given up the files that are not saved.


@dataclass(frozen=True)
class Activity:
    """What `idle` needs to know in order to size the workers' group."""

    running: bool  # A run needs workers.
    attended: bool  # Somebody is logged in, or a run's files are still being saved.
    unsaved: list[str]  # The workers that hold the only copy of files.


@dataclass(frozen=True)
class Launch:
    """What an attempt hands to each of its ranks."""

    command: list[str]
    environment: dict[str, str]
    folder: str
    logs: str


@dataclass(frozen=True)
class RankExit:
    status: int  # Negative for a signal.
    stopped: bool  # True if it had been told to end.
    out_of_memory: bool


@dataclass(frozen=True)
class Failure:
    kind: str  # install, launcher, exception, memory, signal or exit
    rank: int | None
    status: int
    lines: list[str]
    time: float  # When its log was last written.
    doubt: int = 0  # Higher for a failure that probably only follows from another.


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended on one worker. The worker stores it beside the attempt's logs."""

    worker: str
    failure: Failure | None
    notes: list[str] = field(default_factory=list)  # About files that were not saved as they are, or not as usual.


@dataclass(frozen=True)
class Unsaved:
    """What a worker needs to go on saving an attempt's files after a reboot."""

    order: Order  # Without the run's variables, but for the secrets that saving must hide.
    copier: dict[str, Any]
    status: int = 1
    failure: Failure | None = None
    torn: bool = True  # Until the job has ended and its files are flushed, a loss of power may cut any short.


@dataclass(frozen=True)
class Done:
    pass


@dataclass(frozen=True)
class Admitted:
    """The run that is resumed, and its variables if the coordinator has them."""

    earlier: Run | None
    variables: Variables | None


@dataclass(frozen=True)
class Estate:
    """What `trainshed job renew` carries from the old coordinator to the new one."""

    run: str  # The name of the run that is under way, if one is.
    variables: dict[str, Any]  # By the runs' ids.


@dataclass(frozen=True)
class Stopped:
    name: str


@dataclass(frozen=True)
class StatusReply:
    run: Run
    workers: list[WorkerStatus]
    busy: bool  # True until the cluster's latest run has ended and its files are kept.
    agent: str = ""
    idle_error: str = ""
    saving: bool = False  # True from the end of an attempt until its files are kept.
    unsaved: dict[str, str] = field(default_factory=dict)  # The machines that cannot save, each with the reason.
    missing: list[str] = field(default_factory=list)  # The variables that the run waits for.
    copied_seconds_ago: float | None = None


@dataclass(frozen=True)
class RunList:
    runs: list[Run]


@dataclass(frozen=True)
class FileList:
    files: dict[str, list[int]]  # Each file's size, and its time in microseconds.


@dataclass(frozen=True)
class Chunk:
    bytes: str  # In Latin-1.


class Request(Generic[T]):
    """What `trainshed job` asks of the coordinator, whose answer is a `reply`."""

    do: ClassVar[str]
    reply: ClassVar[Any] = Done


@dataclass(frozen=True)
class Status(Request[StatusReply]):
    do, reply = "status", StatusReply
    name: str | None = None


@dataclass(frozen=True)
class Switch(Request[Done]):
    """Has the cluster change over to this agent, unless a run is under way."""

    do = "switch"
    agent: str


@dataclass(frozen=True)
class Admit(Request[Admitted]):
    do, reply = "admit", Admitted
    name: str
    resume: bool


@dataclass(frozen=True)
class Submit(Request[Done]):
    do = "submit"
    name: str
    resume: bool
    run: Job
    variables: Variables
    overwrite: list[str] = field(default_factory=list)  # Files of the code that take the place of a resumed run's.


@dataclass(frozen=True)
class Stop(Request[Stopped]):
    do, reply = "stop", Stopped
    discard: bool = False


@dataclass(frozen=True)
class HandOver(Request[Estate]):
    """Ends the attempt, so that its files are saved, and starts no other until `TakeOver`."""

    do, reply = "hand-over", Estate


@dataclass(frozen=True)
class TakeOver(Request[Done]):
    do = "take-over"
    estate: Estate


@dataclass(frozen=True)
class ListRuns(Request[RunList]):
    do, reply = "runs", RunList


@dataclass(frozen=True)
class Remove(Request[Done]):
    do = "remove"
    name: str


@dataclass(frozen=True)
class ListFiles(Request[FileList]):
    do, reply = "list", FileList
    path: str


@dataclass(frozen=True)
class Read(Request[Chunk]):
    do, reply = "read", Chunk
    path: str
    offset: int


@dataclass(frozen=True)
class Put(Request[Done]):
    """The files' bytes follow the request."""

    do = "put"
    path: str


@dataclass(frozen=True)
class Get(Request[None]):
    """The files' bytes are the answer."""

    do = "get"
    path: str
    names: list[str]


@dataclass(frozen=True)
class Delete(Request[Done]):
    """Deletes files and empty folders under a path."""

    do = "delete"
    path: str
    names: list[str]


REQUESTS = {kind.do: kind for kind in Request.__subclasses__()}
