"""Explains why one job is in its state, following a wait for other jobs to its root."""

import signal

from torc.model.attempts import Measures
from torc.model.records import Job
from torc.model.states import JobStatus
from torc.model.units import format_duration
from torc.services.explain.facts import Facts
from torc.services.explain.held import why_held
from torc.services.explain.ready import why_ready
from torc.services.explain.reason import Reason, name_job, name_runner
from torc.services.explain.transfers import why_in_transfer
from torc.store import Store
from torc.store.jobs.chains import Root
from torc.store.layout.state_codes import StateCode
from torc.util.text import counted

# Of several dependencies, the one that is likeliest to need a person is followed.
_AWAITED = "".join(
    (
        *(StateCode.PENDING_FAILED, StateCode.DISABLED, StateCode.UNINITIALIZED, StateCode.READY),
        *(StateCode.BLOCKED, StateCode.DELAYED, StateCode.STOPPING, StateCode.RUNNING),
        StateCode.AHEAD,
    )
)
_BROKEN = "".join((StateCode.FAILED, StateCode.TERMINATED, StateCode.CANCELED))
_CAUSES = {
    "memory": "it used more memory than it asked for",
    "timeout": "it ran past its timeout",
    "end_time": "its runner's time ran out",
    "runner_lost": "it kept losing its runner",
    "changes_forgotten": "the broker kept forgetting its changes to the workflow",
    "missing_output": "an output file is missing",
    "cut_short": "an idle process that it left still had an output file open",
    "disk_full": "it kept filling its runner's disk",
    "transfer": "its files could not travel",
    "fail_if": "its output matched `fail_if`",
    "pass_if": "its output did not match `pass_if`",
    "launch": "it could not be started",
}


def why_job(store: Store, job_id: int) -> Reason:
    """Say why the job with an id is in its state, and what to do."""
    job = store.jobs.get(job_id)
    return explain_job(Facts(store, store.workflows.get(job.workflow_id)), job)


def explain_job(facts: Facts, job: Job) -> Reason:
    """Say why a job that has been read is in its state, and what to do."""
    subject = f"J{name_job(job)[1:]} "
    if job.status is JobStatus.BLOCKED and not job.retry_at:
        return _blocked(facts, job).after(subject, job.id)
    if job.status is JobStatus.CANCELED:
        return _canceled(facts, job).after(subject, job.id)
    return _own_state(facts, job).after(subject, job.id)


def _blocked(facts: Facts, job: Job) -> Reason:
    chains = facts.store.jobs.chains(job.workflow_id, facts.states)
    found = chains.root(job.index, _AWAITED, through=StateCode.BLOCKED)
    root = _read_root(facts, job, found)
    if root is None:
        return _own_state(facts, job)
    direct = chains.count_upstream(job.index, _AWAITED)
    if found.steps == 1:
        opening = f"{direct:,} jobs, among them " if direct > 1 else ""
        opening += name_job(root)
    else:
        distance = f"{found.steps:,} steps" if found.steps else "far"
        opening = f"{counted(direct, 'job')} and, {distance} upstream, for {name_job(root)}"
    return _own_state(facts, root).after(f"waits for {opening}, which ", root.id)


def _canceled(facts: Facts, job: Job) -> Reason:
    chains = facts.store.jobs.chains(job.workflow_id, facts.states)
    root = _read_root(facts, job, chains.root(job.index, _BROKEN, through=StateCode.CANCELED))
    if root is None or (root.status is JobStatus.CANCELED and facts.workflow.is_canceled):
        return _own_state(facts, job)
    opening = f"was canceled because it depends on {name_job(root)}, which "
    return _own_state(facts, root).after(opening, root.id)


def _read_root(facts: Facts, job: Job, found: Root) -> Job | None:
    if found.steps == 0:
        return None
    return next(facts.store.jobs.read(job.workflow_id, [found.job]), None)


def _own_state(facts: Facts, job: Job) -> Reason:
    """A predicate about the job, whatever its dependencies do."""
    workflow = facts.workflow
    rerun = f"`{workflow.rerun_command}`"
    if workflow.is_changing and job.status is not JobStatus.RUNNING:
        return Reason("changing", "waits while its workflow is being started, reset or canceled")
    match job.status:
        case JobStatus.UNINITIALIZED:
            return why_held(facts).after("is not started, because its workflow ")
        case JobStatus.READY if job.claimed_by:
            return _running(facts, job)
        case JobStatus.READY:
            return why_ready(facts, job).after("is ready, but ")
        case JobStatus.BLOCKED if job.retry_at:
            wait = format_duration(-facts.since(job.retry_at))
            when = f"in {wait}" if job.retry_at > workflow.read_at else "as soon as a runner looks"
            return Reason("retry_delay", f"failed, and gets attempt {job.attempt_id} {when}")
        case JobStatus.BLOCKED:
            return Reason("releasing", "has no unfinished dependency, and is being released")
        case JobStatus.RUNNING:
            return _running(facts, job)
        case JobStatus.COMPLETED:
            return Reason("completed", "has completed")
        case JobStatus.DISABLED:
            advice = f"Enable it with `torc jobs reset-status {job.id} --reinit`."
            return Reason("disabled", "is disabled", advice, is_stuck=True)
        case JobStatus.CANCELED if facts.store.jobs.is_canceled_on_purpose(workflow.id, job.index):
            flag = "" if workflow.settings.driver else " --include-canceled"
            advice = f"Run it again with `{workflow.rerun_command}{flag}`."
            return Reason("canceled", "was canceled", advice)
        case JobStatus.CANCELED if workflow.is_halted and not workflow.is_canceled:
            text = f"was canceled because its workflow {workflow.halt_cause}"
            return Reason("max_failures", text, f"Resume with {rerun}.")
        case JobStatus.CANCELED:
            text = "was canceled with its workflow" if workflow.is_canceled else "was canceled"
            return Reason("canceled", text, f"Run it again with {rerun}.")
    return _failure(facts, job)


def _failure(facts: Facts, job: Job) -> Reason:
    results = list(facts.store.results.read(job.workflow_id, [job.index]))
    measures = results[-1].measures if results else None
    ending, rerun = _ending(measures) if measures else "", f"`{facts.workflow.rerun_command}`"
    match measures and measures.cause:
        case "memory":
            advice = f"`torc recover {job.workflow_id}` runs it again with more."
        case "timeout":
            advice = f"Give it longer with `torc jobs update {job.id} --timeout`, then {rerun}."
        case _:
            advice = f"See `torc jobs logs {job.id} --stderr`, then {rerun}."
    if job.status is JobStatus.PENDING_FAILED:
        text = f"failed{ending} and awaits your decision (pending_failed)"
        return Reason("pending_failed", text, advice, is_stuck=True)
    verb = "failed" if job.status is JobStatus.FAILED else "was terminated"
    return Reason(job.status.value, verb + ending, advice)


def _ending(measures: Measures) -> str:
    code, cause = measures.return_code, _CAUSES.get(measures.cause or "")
    if not cause and code - 128 in set(signal.Signals):
        cause = signal.Signals(code - 128).name
    return f" with exit code {code}" + (f" ({cause})" if cause else "")


def _running(facts: Facts, job: Job) -> Reason:
    runner = facts.store.runners.get(job.runner_id or job.claimed_by or 0)
    where = name_runner(runner)
    if in_transfer := why_in_transfer(facts, job, runner):
        return in_transfer
    if not runner.is_active or runner.is_silent:
        text = f"is on {where}, silent for {format_duration(facts.since(runner.seen_at))}"
        advice = f"If its jobs are dead, say so with `torc compute-nodes evict {runner.id}`."
        if job.profile.on_runner_lost == "hold":
            text += ", and is held there by `on_runner_lost: hold`"
            return Reason("runner_lost", text, advice, is_stuck=True)
        return Reason("runner_lost", f"{text}, and runs again once that is proved lost", advice)
    if job.claimed_by:
        return Reason("starting", f"is claimed by {where}, and starts as its short jobs end")
    if job.is_stopping:
        return Reason("stopping", f"is being stopped by {where}")
    elapsed = format_duration(facts.since(job.started_at or 0))
    advice = f"Follow it with `torc jobs logs {job.id} -f`."
    return Reason("running", f"has been running on {where} for {elapsed}", advice)
