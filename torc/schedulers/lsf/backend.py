"""Implements the back end for LSF, which calls `bsub`, `bjobs` and `bkill`.

Their exit codes mislead, so their words decide.
"""

import math
import os
import re
import time
from collections.abc import Collection, Mapping, Sequence

from torc.model.workflow import WorkflowSettings
from torc.schedulers.backend import AllocationStatus, Backend, Submission, phases
from torc.schedulers.commands import Reply, call
from torc.schedulers.current import CurrentAllocation, positive
from torc.schedulers.errors import NoAnswer, QuotaReached, SchedulerError, WalltimeRefused
from torc.schedulers.quoting import all_of
from torc.schedulers.request import Request
from torc.settings.cluster import LsfSettings

_PHASES = phases(
    pending="PEND PROV WAIT PSUSP",
    active="RUN USUSP SSUSP",
    complete="DONE PDONE",
    failed="EXIT PERR",
)
_FIELDS = "jobid stat job_name exit_reason pend_reason delimiter='^'"
_ROW = re.compile(r"^(\d+)\^(\w+)\^([^^\n]*)\^([^^\n]*)\^(.*)$", re.MULTILINE)
_NONE_FOUND = re.compile(r"is not found|No (\w+ )?job found")
_TOO_LATE = re.compile(r"is being terminated|already finished|No matching job|in progress")
_MIB_PER_UNIT = {"KB": 1 / 1024, "MB": 1, "GB": 1024}
_TIME_LEFT = re.compile(r"\s*(\d+):(\d+) L")
# Without a number of tries, LSF's commands wait for ever for an absent master.
_TRIES = {"LSB_NTRIES": "3"}
_REFUSALS = {
    WalltimeRefused: re.compile(r"RUNLIMIT"),
    QuotaReached: re.compile(r"job limit|pending job|temporarily", re.IGNORECASE),
    SchedulerError: re.compile(r"Job not submitted"),
}


class LsfAllocation(CurrentAllocation):
    """An LSF job, as seen from inside."""

    def end_time(self, *, ask: bool = False) -> float | None:
        """LSF counts whole minutes, so it is asked only whether `bmod` has raised the limit."""
        if not ask:
            return None
        question = ["bjobs", "-noheader", "-o", "time_left", self.id]
        try:
            left = _TIME_LEFT.match(call(question, _TRIES | dict(os.environ), 20).out)
        except SchedulerError:
            return None
        return time.time() + 60 * (60 * int(left[1]) + int(left[2]) - 1) if left else None


class Lsf(Backend[LsfSettings]):
    """The back end for LSF."""

    settings_type = LsfSettings
    predicates_key = "resource_select"
    # bjobs has been known to list nothing while jobs were running.
    misses_to_forget = 3
    hidden_variables = re.compile(
        r"BSUB_QUIET.*|LSB_BJOBS_FORMAT|LSB_(JOBID|JOBINDEX|JOBNAME|QUEUE|HOSTS|MCPU_HOSTS|DJOB_.*)"
        r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES"
    )

    @property
    def programs(self) -> dict[str, str]:
        return {key: getattr(self.settings, key) for key in ("bsub_cmd", "bjobs_cmd", "bkill_cmd")}

    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        hours, minutes = divmod(math.ceil(request.walltime_seconds / 60), 60)
        log = os.path.join(self.site.output_dir, f"lsf_output_wf{workflow_id}_{name}.o")
        options = {
            "-J": name,
            "-n": str(request.cpus),
            "-W": f"{hours}:{minutes:02}",
            "-M": self._memory(request, self.settings.memory_per == "slot"),
            "-R": self._requirement(request),
            # LSF would otherwise give the same GPUs to other jobs.
            "-gpu": f"num={request.gpus}:j_exclusive=yes" if request.gpus else "",
            "-q": request.queue,
            "-P": request.account,
            "-o": log,
        }
        # The user's own -gpu or -P replaces torc's. Several -R add up.
        extra = [word for word in self.settings.bsub_extra if word != "-r"]
        given = set(extra) - {"-R", "-J"}
        words = [w for pair in options.items() if pair[1] and pair[0] not in given for w in pair]
        # -rn: a rerun would bring back an allocation whose end was taken as proof.
        return [self.settings.bsub_cmd, *words, "-rn", *extra], log

    def warnings(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        is_rerun = "-r" in self.settings.bsub_extra
        return ["bsub's -r is ignored, since torc passes -rn"] if is_rerun else []

    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        reply = self.run(submission.command, environment, submission.script)
        if accepted := re.search(r"Job <([1-9]\d*)> is submitted", reply.out):
            return accepted[1]
        kinds = (kind for kind, words in _REFUSALS.items() if words.search(reply.err + reply.out))
        raise next(kinds, NoAnswer)(reply.message)

    def query(self, users: Collection[str]) -> list[AllocationStatus]:
        whose = next(iter(users)) if len(users) == 1 else "all"
        question = [self.settings.bjobs_cmd, "-a", "-u", whose, "-noheader", "-o", _FIELDS]
        reply = self.run(question)
        rows = _ROW.findall(reply.out)
        if not rows and not _NONE_FOUND.search(reply.err + reply.out):
            raise NoAnswer(reply.message)
        return [_status(*row) for row in rows]

    def cancel(self, ids: Collection[str]) -> None:
        # To bkill, the id 0 means every job of the user.
        if real := [id for id in ids if id.strip("0")]:
            reply = self.run([self.settings.bkill_cmd, *real])
            if not _TOO_LATE.search(reply.out + reply.err):
                reply.checked()

    @classmethod
    def detect(cls, environment: Mapping[str, str]) -> CurrentAllocation | None:
        """LSF tells a job neither its memory nor its end. Scripts from torc pass both as flags."""
        if not environment.get("LSB_JOBID"):
            return None
        first_host = re.match(r"\s*\S+ (\d+)", environment.get("LSB_MCPU_HOSTS", ""))
        cpus = int(first_host[1]) if first_host else positive(environment, "LSB_DJOB_NUMPROC")
        return LsfAllocation("lsf", environment["LSB_JOBID"], cpus)

    def run(
        self, command: Sequence[str], environment: Mapping[str, str] = os.environ, stdin: str = ""
    ) -> Reply:
        return super().run(command, _TRIES | dict(environment), stdin)

    def _requirement(self, request: Request) -> str:
        suffix = self.settings.reservation_suffix
        memory = self._memory(request, self.settings.memory_per == "slot" and not suffix)
        select = f"select[{all_of(request.predicates, ' && ')}] " if request.predicates else ""
        return f"{select}rusage[mem={memory}{suffix}] span[hosts=1]"

    def _memory(self, request: Request, per_slot: bool) -> str:
        mib = (request.reserved_mib or 1) / ((request.cpus or 1) if per_slot else 1)
        unit = self.settings.bare_memory_unit
        return str(math.ceil(mib / _MIB_PER_UNIT[unit])) if unit else f"{math.ceil(mib)}MB"


def _status(id: str, state: str, name: str, exit_reason: str, pend_reason: str) -> AllocationStatus:
    phase = _PHASES.get(state, "unknown")
    reason = (pend_reason if phase == "pending" else exit_reason).strip("- ;")
    if reason.startswith(("TERM_OWNER", "TERM_ADMIN", "TERM_PREEMPT")):
        phase = "canceled"
    elif reason.startswith("TERM_RUNLIMIT"):
        phase = "complete"
    reason = state if phase == "unknown" else reason
    return AllocationStatus(id, name, phase, reason, reason.startswith("TERM_MEMLIMIT"))
