"""Says why the daemons that are running do not take a workflow's unlabeled jobs."""

from torc.services.explain.facts import Facts
from torc.services.explain.reason import Reason, command, name_runner


def why_excluded(facts: Facts) -> Reason | None:
    """Explain the first daemon that the claim keeps from the workflow, if there is one."""
    workflow, run = facts.workflow, command("run", facts.workflow.id)
    exclusions = facts.store.runners.exclusions(workflow.id, facts.all_runners)
    for runner in facts.all_runners:
        daemon = f"daemon {name_runner(runner).removeprefix('runner ')}"
        if exclusions.get(runner.id) == "unshared":
            text = f"the workflow was started for runners of its own, so {daemon} takes no job"
            own = command("submit", workflow.id) if facts.ledger.site else run
            share = command("rerun", workflow.id, "--no-run")
            advice = f"Carry on with {own}, or leave it to daemons with {share}."
            return Reason("not_shared", text, advice, is_stuck=True)
        if exclusions.get(runner.id) == "folder":
            folder = workflow.settings.folder
            host = f" on {folder.hostname}" if folder and folder.hostname else ""
            text = (
                f"{daemon} does not see the workflow's folder, "
                f"{workflow.settings.folder_path or 'since it has none'}{host}"
            )
            move = command("rerun", workflow.id, "--no-run", "--workdir", "FOLDER")
            advice = (
                f"If the folder has moved, say so with {move}. "
                f"Or use {run} where the jobs are to run, or give the daemon a `--workdir`."
            )
            return Reason("folder_not_seen", text, advice, is_stuck=True)
    return None
