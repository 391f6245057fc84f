"""Explains why a ready job has not started, by wording the claim script's verdicts.

Every text is a clause that suits one job as well as a queue of them.
"""

from collections import defaultdict

from torc.model.labels import covers
from torc.model.records import Job, Runner, Verdict
from torc.model.resources import MIB, Shape
from torc.model.units import format_duration, format_memory
from torc.services.explain.allocations import why_no_allocation
from torc.services.explain.exclusions import why_excluded
from torc.services.explain.facts import Facts
from torc.services.explain.labels import uncovered
from torc.services.explain.limits import why_limit_too_small, why_limit_used_up
from torc.services.explain.reason import Reason, name_runner, run_command
from torc.services.explain.transfers import why_no_inputs
from torc.util.text import counted

_PASSING = ("", "limit", "reserved", "busy")

Judged = dict[str, list[tuple[Runner, Verdict]]]


def why_ready(facts: Facts, job: Job) -> Reason:
    """Say what keeps a ready job from starting, in a clause."""
    labels, shape = job.profile.labels, job.profile.shape
    if too_small := why_limit_too_small(facts, shape):
        return too_small
    matching = {each.id: each for each in facts.runners if covers(each.offer.labels, labels)}
    judged: Judged = defaultdict(list)
    for verdict in facts.store.jobs.explain(job.workflow_id, job.index, list(matching)):
        runner = matching[verdict.runner_id]
        is_benched = runner.note and verdict.obstacle in _PASSING
        judged["benched" if is_benched else verdict.obstacle].append((runner, verdict))
    if any(obstacle in judged for obstacle in _PASSING):
        return _waits_its_turn(facts, shape, judged)
    if setting_up := judged.pop("setup", None):
        return Reason("setup", f"{name_runner(setting_up[0][0])} is running the workflow's setup")
    if without_inputs := judged.pop("files", None):
        return why_no_inputs(facts, without_inputs[0][0])
    for exclusion in ("unshared", "folder"):  # It began after the runners were read.
        judged.pop(exclusion, None)
    if not labels and (expected := why_no_allocation(facts, shape)):
        return expected
    if not (labels or judged) and (excluded := why_excluded(facts)):
        return excluded
    return _unfit(facts, job, judged) if judged else uncovered(facts, labels, job.id)


def _waits_its_turn(facts: Facts, shape: Shape, judged: Judged) -> Reason:
    able = [pair for obstacle in _PASSING for pair in judged.get(obstacle, ())]
    ahead = min(verdict.jobs_ahead for _, verdict in able)
    line = f", with {counted(ahead, 'job')} ahead" if ahead else ""
    sooner = "Start more runners" + (", or raise its priority." if ahead else " to go faster.")
    if free := judged.get(""):
        runner = max((runner for runner, _ in free), key=lambda runner: runner.seen_at)
        if not runner.is_silent:
            return Reason("starting", f"{name_runner(runner)} has room and has yet to claim{line}")
        text = f"{name_runner(runner)}, which has room, has been silent for "
        advice = f"If it is dead, say so with `torc compute-nodes evict {runner.id}`."
        return Reason("runner_silent", text + format_duration(facts.since(runner.seen_at)), advice)
    if "limit" in judged:
        return why_limit_used_up(facts, shape, line)
    if holder := next((runner for runner, verdict in able if verdict.has_reserved), None):
        text = f"room is short; {name_runner(holder)} is keeping it free as running jobs end{line}"
        return Reason("gathering_room", text)
    if reserving := judged.get("reserved"):
        text = f"{name_runner(reserving[0][0])} keeps its free room for a larger job{line}"
        advice = "A job passes it if it has a higher priority, or its `runtime` ends in time."
        return Reason("room_held", text, advice)
    busy = f"all {len(able):,} matching runners are"
    if len(able) == 1:
        busy = f"{name_runner(able[0][0])}, the only one that fits, is"
    return Reason("busy", f"{busy} busy{line}", sooner)


def _unfit(facts: Facts, job: Job, judged: Judged) -> Reason:
    """Runners have the labels, and none will take it."""
    start = f"Start another runner with {run_command(job.workflow_id, job.profile.labels)}"
    if benched := judged.get("benched"):
        runner = benched[0][0]
        text = f"{name_runner(runner)} has stopped claiming: {runner.note}"
        advice = "Mend that on its host, and it carries on by itself."
        return Reason("runner_benched", text, advice, is_stuck=True)
    if draining := judged.get("draining"):
        text = f"{name_runner(draining[0][0])} is draining, and no other runner fits"
        return Reason("draining", text, f"{start}.", is_stuck=True)

    kinds = sorted(judged, key=lambda obstacle: -len(judged[obstacle]))
    shortfalls = [
        _shortfall(facts, kind, job.profile.shape, [runner for runner, _ in judged[kind]])
        for kind in kinds
    ]
    text = f"no matching runner has {shortfalls[0]}"
    if len(kinds) > 1:
        parts = (
            f"{len(judged[kind]):,} {'lacks' if len(judged[kind]) == 1 else 'lack'} {shortfall}"
            for kind, shortfall in zip(kinds, shortfalls, strict=True)
        )
        text = f"no matching runner fits: {'; '.join(parts)}"
    advice = f"{start} where that is to be had, or ask for less in the job's requirements."
    if kinds[0] in ("placement", "scheduler", "undeclared"):
        advice = f"Ask for such an allocation with `torc submit {job.workflow_id}`."
    return Reason(kinds[0], text, advice, is_stuck=True)


def _shortfall(facts: Facts, obstacle: str, shape: Shape, runners: list[Runner]) -> str:
    """What is needed, beside the most that these runners have."""

    def most(amount: str) -> int:
        return max(getattr(runner.offer.capacity, amount) or 0 for runner in runners)

    match obstacle:
        case "placement":
            return f"the allocation that the resource tag needs ({shape.placement})"
        case "scheduler":
            return f"an allocation of the scheduler {shape.scheduler!r}"
        case "undeclared":
            return "an allocation that was sized for jobs without a requirement"
        case "memory":
            needed = f"{format_memory(shape.memory_mib * MIB)} of memory"
            best = format_memory(most("memory_mib") * MIB)
        case "time":
            needed = f"{format_duration(shape.runtime_seconds)} of time left"
            best = format_duration(-facts.since(max(each.claims_until or 0 for each in runners)))
        case _:
            noun = {"cpus": "CPU", "gpus": "GPU", "nodes": "node"}[obstacle]
            needed = counted(getattr(shape, f"num_{obstacle}"), noun)
            best = str(most(f"num_{obstacle}"))
    return f"{needed} (the most is {best})"
