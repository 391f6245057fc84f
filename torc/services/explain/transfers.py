"""Says why the files of a job have not travelled."""

from torc.model.records import Job, Runner
from torc.model.transfers import Transfer
from torc.services.explain.facts import Facts
from torc.services.explain.reason import Reason, command, name_runner


def why_no_inputs(facts: Facts, runner: Runner) -> Reason:
    """Explain, in a clause, a daemon that takes no job because nobody serves the inputs."""
    return _unserved(facts, f"{name_runner(runner)} cannot get the inputs, since")


def why_in_transfer(facts: Facts, job: Job, runner: Runner) -> Reason | None:
    """Explain, in a predicate, a running job that waits for its files. None if it does not."""
    transfer = facts.store.transfers.of_job(job.workflow_id, job.index)
    if transfer is None:
        return None
    where = name_runner(runner)
    if transfer.files == "outputs" and runner.status in ("dead", "left"):
        text = f"has run, but {where} ended before it had sent the outputs home"
        advice = (
            f"Start a runner there with the output folder {runner.offer.output_dir}. "
            "Otherwise the job runs again once the lease is over, or after "
            f"`torc compute-nodes evict {runner.id}`."
        )
        return Reason("files_left_behind", text, advice)
    if not runner.is_active or runner.is_silent:
        return None
    if transfer.files == "inputs":
        return _waiting(facts, transfer, f"waits for its inputs on {where}")
    text = f"has run on {where}, and waits for its {transfer.files} to go home"
    return _waiting(facts, transfer, text)


def _waiting(facts: Facts, transfer: Transfer, text: str) -> Reason:
    match transfer.obstacle:
        case None:
            return Reason("files_moving", text)
        case "link":
            return Reason("files_moving", f"{text}, after a break: {transfer.detail}")
        case "nobody":
            return _unserved(facts, f"{text}, but")
    remedy = "Make room there" if transfer.obstacle == "disk_full" else "Put that right"
    advice = f"{remedy}, and the transfer goes on by itself."
    return Reason("files_blocked", f"{text}: {transfer.detail}", advice, is_stuck=True)


def _unserved(facts: Facts, opening: str) -> Reason:
    settings = facts.workflow.settings
    text = f"{opening} no torc process that sees {settings.folder_path} is running"
    host = settings.folder and settings.folder.hostname
    place = f"On {host}" if host else "Where that folder is"
    advice = f"{place}, start {command('wait', facts.workflow.id)} and leave it running."
    return Reason("files_unserved", text, advice, is_stuck=True)
