"""The coordinator: it hears the workers, answers `trainshed job`, and alone writes the runs' records and outputs."""

import json
import logging
import re
import secrets
import tarfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import protocol
from .kept import FINAL, KeptFolder
from .machine import AGENT, HOME, has_login
from .protocol import EXAMPLE, Admit, ListRuns, Remove, Report, Run, Status, Stop, Submit, Variables, decode
from .storage import SAVE_EVERY, Refusal, Storage, removed
from .supervisor import Supervisor
from .variables import VariableStore

HAND_OVER_SECONDS = 3600  # After these the run goes on, in case `trainshed job renew` was killed.
Message = dict[str, Any]


class Coordinator:
    def __init__(self, storage: Storage, own_disk: Path, example: Path = HOME / "example.py") -> None:
        self.storage, self.variables = storage, VariableStore(own_disk)
        self.lock = threading.Lock()
        self.agent = self.next_agent = AGENT
        self.idle_error = self.keep_error = ""
        self.paused_until = 0.0
        run = storage.current() or self._example()
        if run.code == EXAMPLE and not storage.archive(EXAMPLE).exists():
            storage.archive(EXAMPLE).parent.mkdir(exist_ok=True)
            with tarfile.open(storage.archive(EXAMPLE), "w") as archive:
                archive.add(example, "example.py")
        if run.cluster != storage.cluster and (run.members or not run.finished):
            run = replace(run, state="elsewhere", note="", members=[])
        self.saved, self.saved_at = run, 0.0
        self.supervisor = Supervisor(self._opened(run), time.monotonic())

    def tick(self) -> None:
        with self.lock:
            now = time.monotonic()
            self.supervisor.tick(now, now >= self.paused_until and not self.variables.missing(self.supervisor.run))
            self._save()

    def keep_files(self) -> None:
        """Commits what the workers have copied. It can take long, so it works outside the lock."""
        supervisor = self.supervisor
        with self.lock:
            run, attempt, writers = supervisor.run, supervisor.attempt, set(supervisor.writers)
            saving, all_have_saved = supervisor.saving, supervisor.all_have_saved(time.monotonic())
        kept = KeptFolder(self.storage.folder(run.name))
        try:
            if attempt and attempt.rounds.complete:
                number = attempt.rounds.number
                if offers := kept.offers(run.attempt, number, run.members):
                    kept.commit(run.attempt, number, offers)
                with self.lock:
                    attempt.rounds.commit(time.monotonic(), bool(offers))
            elif all_have_saved:
                self._settle(kept, run, writers)
            elif saving:
                kept.clear_rounds()
            self.keep_error = ""
        except Exception as error:  # Whatever it is, the user must hear of it.
            self.keep_error = str(error)
            logging.error("cannot keep the files of run %s: %s", run.name, error)
            if all_have_saved and supervisor.discarding:
                self._settled(run, setback=f"The files of attempt {run.attempt} were given up.")

    def activity(self) -> protocol.Activity:
        with self.lock:
            now, supervisor = time.monotonic(), self.supervisor
            present = [worker for worker in supervisor.statuses(now) if worker.present]
            return protocol.Activity(
                running=not supervisor.run.finished and not self.variables.missing(supervisor.run),
                attended=has_login() or any(worker.login or worker.attempt for worker in present),
                unsaved=[worker.name for worker in supervisor.holders(now) if supervisor.saving],
            )

    def on_report(self, message: Message, address: str) -> object:
        report, now = decode(Report, message), time.monotonic()
        report = replace(report, name=re.sub(r"^\.|/", "_", report.name))  # It names folders.
        if report.session and report.agent != self.agent:  # It must not count as ready.
            report = replace(report, stage="agent")
            if not report.agent:
                report = replace(report, failures=protocol.STUCK, failure=f"agent: it is too old; {protocol.RENEW}")
        with self.lock:
            attempt, run = self.supervisor.on_report(address, report, now), self.supervisor.run
            reply = protocol.ReportReply(agent=self.agent, discard=self.supervisor.discarding)
            if attempt:
                reply = replace(reply, attempt=attempt.id, round=attempt.rounds.call(now))
            if attempt and report.attempt != attempt.id:
                order = protocol.Order(attempt.id, run, list(attempt.sessions), self.variables.values(run))
                reply = replace(reply, order=order)
        return {"bundle": (HOME / "bundle").read_text()} if message.get("wants_agent") else reply

    def on_request(self, message: Message, _address: str = "") -> object:
        quick: dict[type, Callable[[Any], object]]
        quick = {Status: self._status, Admit: self._admit, Submit: self._submit, Stop: self._stop}
        quick |= {protocol.Switch: self._switch, protocol.HandOver: self._hand_over, protocol.TakeOver: self._take_over}
        try:
            if message["do"] not in protocol.REQUESTS:
                raise Refusal("The run under way was started by an older Trainshed. Try again once it has ended.")
            request = decode(protocol.REQUESTS[message["do"]], message)
            # These take long, and under the lock they would make every worker seem lost.
            if isinstance(request, ListRuns):
                return self._runs()
            if isinstance(request, Remove):
                return self._remove(request.name)
            if isinstance(request, Admit) and request.resume:
                with self.lock:
                    earlier = self._admit(request).earlier
                KeptFolder(self.storage.folder(request.name)).adopt(earlier.attempt if earlier else 0)
            with self.lock:
                return quick[type(request)](request)
        except (Refusal, OSError) as error:
            return {"error": str(error)}

    def _settle(self, kept: KeptFolder, run: Run, writers: set[str]) -> None:
        """Commits the workers' final copies, unless the folder would then hold a part of a checkpoint."""
        offers, setback = kept.offers(run.attempt, FINAL, run.members), ""
        if lost := [name for name in run.members if name in writers and name not in offers]:
            how = "were given up" if self.supervisor.discarding else "were lost with it"
            setback = f"The files that {', '.join(lost)} had not saved {how}."
        elif torn := [name for name, manifest in offers.items() if manifest["torn"]]:
            setback = f"The job ended on {', '.join(torn)} while it was writing a file."
        whole = not setback or run.state == "succeeded"
        settled = kept.settle(run.attempt, offers if whole else {})
        if not whole:
            setback += " The working folder goes back to its last complete copy."
        if settled.left_out:
            setback += f" The newer files are under unfinished/attempt-{run.attempt}."
        self._settled(run, kept=settled.files, setback=setback.strip())
        kept.clear(run.attempt)

    def _settled(self, run: Run, **changes: Any) -> None:
        with self.lock, suppress(OSError):  # The next tick saves the record if this cannot.
            if self.supervisor.run.id == run.id:
                self.supervisor.update(members=[], **changes)
                self._save()

    def _status(self, request: Status) -> protocol.StatusReply:
        supervisor, now = self.supervisor, time.monotonic()
        run, current = supervisor.run, request.name in (None, supervisor.run.name)
        ended = [worker for worker in supervisor.holders(now) if worker.progress.exit is not None]
        unsaved = {worker.name: worker.progress.problem for worker in ended if worker.progress.problem}
        saving = supervisor.saving or bool(unsaved and not supervisor.attempt)  # One may be back that seemed lost.
        busy = saving or not run.finished
        found = (run if busy else self._as_it_is_now(run)) if current else self.storage.load(str(request.name))
        if not found:
            raise self._no_run(request.name)
        reply = protocol.StatusReply(found, supervisor.statuses(now), busy, self.agent, self.idle_error)
        if not current:
            return reply
        copied_at = supervisor.attempt.rounds.copied_at if supervisor.attempt else None
        return replace(
            reply,
            saving=saving,
            unsaved=unsaved | ({"the coordinator": self.keep_error} if self.keep_error and supervisor.saving else {}),
            missing=self.variables.missing(run),
            copied_seconds_ago=None if copied_at is None else now - copied_at,
        )

    def _as_it_is_now(self, ended: Run) -> Run:
        """Another cluster may have resumed or removed the run since, or given its name to a new one."""
        with suppress(Refusal, OSError):
            stored = self.storage.load(ended.name) or removed(ended.name)
            if (stored.id, stored.cluster) != (ended.id, ended.cluster):
                return stored
        return ended

    def _refuse_while_busy(self, resumed: str | None = None) -> None:
        """The example gives way, and so does a run that is resumed to give it the variables that it waits for."""
        run = self.supervisor.run
        if run.code == EXAMPLE:
            return
        if not run.finished and not (resumed == run.name and self.variables.missing(run)):
            raise Refusal(f"Run {run.name!r} is still {run.state}. Wait for it, or use `trainshed job stop`.")
        if run.members:
            raise Refusal(f"The files of run {run.name!r} are not saved yet. See `trainshed job status --wait`.")

    def _switch(self, request: protocol.Switch) -> protocol.Done:
        self._refuse_while_busy(self.supervisor.run.name)
        self.next_agent = request.agent
        return protocol.Done()

    def _admit(self, request: Admit | Submit) -> protocol.Admitted:
        name, earlier = request.name, self.storage.load(request.name)
        self._refuse_while_busy(name if request.resume else None)
        if earlier and not request.resume:
            raise Refusal(f"There is already a run named {name!r}. Choose another --name, or add --resume.")
        if request.resume and not earlier:
            raise self._no_run(name, " to resume")
        self._refuse_if_elsewhere(earlier)
        return protocol.Admitted(earlier, self.variables.get(earlier) if earlier else None)

    def _refuse_if_elsewhere(self, run: Run | None) -> None:
        if run and run.cluster != self.storage.cluster and self.storage.is_tended(run):
            raise Refusal(f"Another cluster on this storage is at work on run {run.name!r}. Stop it there first.")

    def _submit(self, request: Submit) -> protocol.Done:
        earlier = self._admit(request).earlier or Run("", [], name=request.name, id=secrets.token_hex(8))
        run = Run(
            **vars(request.run),
            name=request.name,
            id=earlier.id,
            cluster=self.storage.cluster,
            attempt=earlier.attempt,
            variables=sorted(request.variables.values),
            submitted=time.time(),
            cost=earlier.cost if earlier.currency == request.run.currency else 0.0,
            kept=earlier.kept,
            members=earlier.members,  # Another cluster may have ended before it had kept their files.
        )
        if self.supervisor.run.code == EXAMPLE:  # It writes nothing to its working folder.
            self.supervisor.update(members=[])
        if not self.supervisor.run.finished:
            self.supervisor.end("stopped", "", time.monotonic())
        self._save()
        self.variables.put(run, request.variables)
        if request.overwrite:
            KeptFolder(self.storage.folder(run.name)).forget(set(request.overwrite))
        self.storage.make_current(run)
        self.storage.old_variables(run.name).unlink(missing_ok=True)
        self.supervisor.follow(run, time.monotonic())
        self.paused_until = 0.0
        return protocol.Done()

    def _stop(self, request: Stop) -> protocol.Stopped:
        run = self.supervisor.run
        if run.finished and not (run.members or self.supervisor.holders(time.monotonic())):
            raise Refusal(f"Nothing is running: the latest run, {run.name!r}, has ended.")
        if not run.finished:
            self.supervisor.end("stopped", "", time.monotonic())
        self.supervisor.discarding |= request.discard
        with suppress(OSError):  # The next tick tries again.
            self._save()
        return protocol.Stopped(run.name)

    def _hand_over(self, _request: protocol.HandOver) -> protocol.Estate:
        run, now = self.supervisor.run, time.monotonic()
        self.paused_until = now + HAND_OVER_SECONDS
        if self.supervisor.attempt:
            self.supervisor.end("waiting", f"attempt {run.attempt} was ended to renew the machines", now)
        return protocol.Estate("" if run.finished else run.name, self.variables.by_run)

    def _take_over(self, request: protocol.TakeOver) -> protocol.Done:
        self.variables.store(request.estate.variables | self.variables.by_run)
        self.paused_until = 0.0
        run = self.storage.load(request.estate.run) if self.supervisor.run.state == "elsewhere" else None
        if run and not run.finished:  # Its predecessor had no id.
            self.storage.make_current(run := replace(run, cluster=self.storage.cluster))
            self.supervisor.follow(self._opened(run), time.monotonic())
        return protocol.Done()

    def _opened(self, run: Run) -> Run:
        """Takes over a run that a release up to 0.2.0 left unfinished, and moves its variables off the storage."""
        if not run.finished and (old := self.storage.old_variables(run.name)).exists():
            values = json.loads(old.read_bytes())
            self.variables.put(run, Variables(read=values))
            KeptFolder(self.storage.folder(run.name)).adopt(run.attempt)
            self.storage.save(run := replace(run, variables=sorted(values)))
            old.unlink()
        return run

    def _runs(self) -> protocol.RunList:
        current = self.supervisor.run
        own = current.state != "elsewhere" and not current.finished
        return protocol.RunList([current if own and run.name == current.name else run for run in self.storage.runs()])

    def _remove(self, name: str) -> protocol.Done:
        run = next((run for run in self.storage.runs() if run.name == name), None)
        if not run:
            raise self._no_run(name)
        self._refuse_if_elsewhere(run)
        with self.lock:
            if self.supervisor.run.name == name:
                if not self.supervisor.run.finished:
                    raise Refusal(f"Run {name!r} has not ended. Use `trainshed job stop` first.")
                if self.supervisor.holders(time.monotonic()):
                    raise Refusal(
                        f"The workers are still saving the files of run {name!r}. See `trainshed job status`."
                    )
                self.supervisor.follow(removed(name), time.monotonic())
            self.variables.put(run, None)
        self.storage.remove(name)
        return protocol.Done()

    def _no_run(self, name: str | None, purpose: str = "") -> Refusal:
        names = ", ".join(self.storage.names()) or "none"
        return Refusal(f"There is no run named {name!r}{purpose}. The runs are: {names}.")

    def _save(self) -> None:
        run, now = self.supervisor.run, time.monotonic()
        if run.state in ("removed", "elsewhere"):
            return
        if run.finished:
            self.variables.forget_what_was_read(run)
        changed = replace(run, seconds=0, cost=0) != replace(self.saved, seconds=0, cost=0)
        if changed or ((run.members or not run.finished) and now - self.saved_at >= SAVE_EVERY):
            self.storage.save(run)
            self.saved, self.saved_at = run, now
            if changed:
                logging.info("run %s, attempt %d: %s. %s", run.name, run.attempt, run.state, run.note)

    def _example(self) -> Run:
        cluster = self.storage.cluster
        name = f"{EXAMPLE}-{cluster}" if EXAMPLE in self.storage.names() else EXAMPLE
        run = Run(
            EXAMPLE, ["example.py"], min_nodes=1, name=name, id=secrets.token_hex(8), cluster=cluster, variables=[]
        )
        self.storage.make_current(run)
        return run
