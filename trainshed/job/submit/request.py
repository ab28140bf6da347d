"""The command `trainshed job run`, whose options are the fields of one request."""

from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from trainshed.job.options import Identity, Wait
from trainshed.options import Project, StackName


@dataclass(frozen=True)
class RunRequest:
    """Send a folder to the cluster, and run a script under torchrun.

    The run displaces the example job, but is refused while one of your own runs is under way. Everything after `--`
    goes to the job word by word, so do not quote it as a whole. Each argument or variable may hold 100,000 bytes, and
    all together 1,000,000.

    --release runs `pulumi up` on the stack that was selected at the start, without prompts and without a policy pack.
    So put any passphrase in PULUMI_CONFIG_PASSPHRASE, and deploy pending changes first. Edits that you make during the
    run are not deployed.

    --release sets `nodes` to 0 once the run has ended and its files are saved. It ends the run on Ctrl-C, SIGTERM or a
    closed terminal, and when the run cannot go on or has waited an hour for workers that exist. On GCP that hour counts
    only while some worker reports. It keeps this computer awake on macOS and Linux, and waits out a lost connection.
    The workers stay if another run has started. They also stay if they cannot save, if the cluster cannot be asked
    about that, or if Pulumi fails four times. The command then says so, and exits with 2.
    """

    folder: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, show_default=False, help="The folder that holds your code."),
    ] = None
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="-- SCRIPT ARGS",
            show_default=False,
            help="A .py or .sh file in the folder, -m MODULE or any program, and then its arguments. Workers fill in "
            "$NAME and ${NAME} for CHECKPOINT_DIR, DATA_DIR, SCRATCH_DIR, TRAINSHED_RUN, TRAINSHED_ATTEMPT, "
            "MASTER_ADDR, MASTER_PORT and the variables of --per-node. Put those in single quotes.",
        ),
    ] = None
    name: Annotated[str | None, typer.Option(help="The run's name. By default, one made from the time.")] = None
    env: Annotated[
        list[str] | None,
        typer.Option(
            "--env",
            "-e",
            metavar="NAME[=VALUE]",
            help="Give the job a variable. NAME alone takes the value from this shell, which keeps a secret out of "
            "the process list.",
        ),
    ] = None
    env_file: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="Give the job the variables in a dotenv file. Here and in --env, only the names "
            "that arguments may use are filled in.",
        ),
    ] = None
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Continue the run named by --name, from its checkpoints and its working folder. It keeps its code, "
            "command, options and number of workers, except those that you give again. Its --env NAME and --env-file "
            "are read again.",
        ),
    ] = False
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite",
            help="With --resume, let each file that you have edited or added since replace the run's version, which "
            "stays under outputs/.",
        ),
    ] = False
    unset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave out a variable of --env-file or of a resumed run.")
    ] = None
    per_node: Annotated[
        bool,
        typer.Option(
            "--per-node",
            help="Start the command once on each worker, without torchrun, for your own launcher. The command gets "
            "NODE_RANK, NNODES, MASTER_ADDR (worker 0), MASTER_PORT, NODE_ADDRESSES (in order, with commas), "
            "NPROC_PER_NODE and NPROC_TOTAL. A plain `torchrun train.py` uses them by default. Each worker counts as "
            "one rank, and the run succeeds when the command exits with 0 on all of them.",
        ),
    ] = False
    setup: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="A bash command that each worker runs in the folder, after installing the project. "
            "There, pip installs into the run's environment.",
        ),
    ] = None
    time_limit: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Stop the run this long after its first attempt began, such as 90m or 2h30m. Waits for lost workers "
            "count. Ranks get SIGTERM, and 30 seconds to exit. With --resume, `none` lifts a limit.",
        ),
    ] = None
    stall_limit: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="End an attempt, as a crash, when for this long it has printed nothing and every GPU has been under "
            "5%. On workers without a GPU, the job's use of the CPU counts.",
        ),
    ] = None
    release: Annotated[
        bool,
        typer.Option("--release", help="Set `nodes` to the run's number, wait for the run, and then set it to 0."),
    ] = False
    nodes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="How many workers to run on. By default the stack's number, or with --release and no workers, the "
            "latest run's.",
        ),
    ] = None
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the files that would be sent, and start nothing. Needs no stack.")
    ] = False
    retries: Annotated[
        int | None,
        typer.Option(
            min=0, max=100, help="How often to restart after a crash. By default never. A lost worker does not count."
        ),
    ] = None
    min_nodes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Let the number of workers change: go on with as few as this after a loss, and take in new ones. "
            "By default the number is fixed.",
        ),
    ] = None
    processes: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, help="How many processes each worker starts. By default one for each GPU, or else one."
        ),
    ] = None
    wait: Wait = False
    stack: StackName = None
    project: Project = Path()
    identity: Identity = None


@wraps(RunRequest, updated=())  # Typer reads the options and the help from the class.
def run(**options: Any) -> None:
    from trainshed.job.submit.submission import submit

    raise typer.Exit(submit(RunRequest(**options)))
