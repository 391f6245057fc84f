"""Starts the process of a job or a recovery script, in the right folder and environment."""

import os
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from torc.model.attempts import Claim
from torc.model.file_paths import job_folder
from torc.model.graph import Environment
from torc.model.resources import Requirement, Shape
from torc.runner.broker import http_url
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.host.cores import pinned
from torc.runner.host.gpu_variables import DEVICE_VARIABLES
from torc.runner.host.survey import Host
from torc.runner.jobs import metrics_file, run_directories, scratch, steps
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.environment import LINEAGE_VARIABLE, OPENMP_VARIABLE, with_resources
from torc.runner.logs.files import LogFiles, check_writable
from torc.runner.logs.pipes import pipe_into
from torc.runner.options import RunnerOptions
from torc.runner.processes.direct_start import DirectStart, drop_what_bash_drops
from torc.runner.processes.interface import HostFault, Launch, NoPermit
from torc.runner.temp_folder import TempFolder
from torc.runner.watchdog import start_permit
from torc.runner.watchdog.process_table import TOKEN_VARIABLE
from torc.runner.workers.pool import WorkerPool
from torc.runner.workers.worker import worker_command
from torc.store.workflows.change_counts import COUNT_VARIABLE, count_path, take_count

_ENSURE_SECONDS = 0.1
_OWN_VARIABLES = (
    *("TORC_JOB_ID", "TORC_JOB_NAME", "TORC_ATTEMPT_ID"),
    *(TOKEN_VARIABLE, COUNT_VARIABLE, metrics_file.VARIABLE, http_url.VARIABLE),
)
"""Those that differ among the calls which one worker makes."""

_Share = tuple[Shape, tuple[str, ...]]
"""A job's size, and the nodes that it has in an allocation."""


class NoRoom(Exception):
    """No node has room for a job until another ends, although their sum has."""


class _Setting(NamedTuple):
    """What jobs with the same workflow, `env`, requirement and folder have in common."""

    env: dict[str, str]
    cwd: str | None
    direct: DirectStart


class Launcher:
    """Starts attempts, and hands out the GPUs, CPUs and scratch folders that they need."""

    def __init__(
        self,
        options: RunnerOptions,
        processes: WorkerPool,
        logs: LogFiles,
        host: Host,
        temp_folder: TempFolder,
    ) -> None:
        self._options = options
        self._processes = processes
        self._logs = logs
        self._host = host
        self._temp_folder = temp_folder
        self._permit = start_permit.path_in(temp_folder.path)
        self._ensure_temp_folder_at = 0.0
        self._gpus = host.gpus
        self.allocation = host.allocation
        self._setting = lru_cache(256)(self._new_setting)

    def workdir(self, claim: Claim, workflow: WorkflowRun) -> str:
        """The folder in which a job runs."""
        return job_folder(workflow.workdir, claim.details.workdir or claim.profile.workdir)

    def check_host(self) -> None:
        """Raise HostFault if something here would fail any job."""
        check_folders(self._logs.root, self._options.workdir)
        self._temp_folder.ensure()

    def start_job(self, attempt: Attempt, unless: Callable[[], bool]) -> int | None:
        """Start an attempt's command and return its process id, or None if `unless` says no.

        `unless` is asked at the last moment, since opening a file can take any time.
        """
        if attempt.workflow.setup_failure:
            raise ValueError(attempt.workflow.setup_failure)
        claim = attempt.claim
        profile, details = claim.profile, claim.details
        settings = attempt.workflow.settings
        command, script = claim.command, details.invocation_script
        if attempt.declared:
            command, script = attempt.declared.command, attempt.declared.invocation_script
        if script := script or profile.invocation_script:
            command = f"{script} {command}"
        prefix, share = self._place(attempt) if self.allocation else ([], None)
        setting = self._setting(
            attempt.workflow,
            profile.env + details.env,
            attempt.workdir,
            profile.requirement,
            OPENMP_VARIABLE in command,
            share,
        )
        env = self._with_identity(setting.env, claim)
        attempt.workflow.http_urls.add_to(env, claim)
        if details.lineage is not None:
            env[LINEAGE_VARIABLE] = details.lineage
        attempt.is_step = bool(prefix)
        attempt.metrics_file = env[metrics_file.VARIABLE] = self._metrics_path(attempt)
        if profile.requirement.num_gpus and not prefix:
            self._gpus.show(env, self._devices_for(attempt))
        if self._host.cores and not prefix and profile.requirement.num_nodes == 1:
            attempt.cpus = self._host.cores.take(profile.requirement.num_cpus)
            env["TORC_CPU_IDS"] = ",".join(map(str, attempt.cpus))
        with_scratch = settings.scratch if profile.scratch is None else profile.scratch
        if prefix:
            prefix = [*prefix, *steps.wrapper(with_scratch=with_scratch)]
        elif with_scratch:
            attempt.scratch = scratch.make(env, self._temp_folder.ensure())
        strict = settings.strict if profile.strict is None else profile.strict
        direct = None if prefix or profile.shell else setting.direct
        if (function := profile.function) and function.command == claim.command:

            def start_worker(stdin: int, stdout: int, stderr: int) -> int:
                line = f"{script or ''} {worker_command(function.python, once=not key)}"
                launch = Launch(line, env, setting.cwd, stdout, stderr, None, prefix, stdin=stdin)
                return self._start(attempt, launch)

            key: object = function.python.id, setting, attempt.gpus, attempt.cpus, details.lineage
            if prefix or script or with_scratch:  # These hold for a process, and so for one call.
                key = None
            own = {name: env[name] for name in _OWN_VARIABLES if name in env}
            return self._processes.call(attempt, key, own, start_worker, unless)
        if attempt.gpus:
            self._processes.free_gpus(attempt.gpus)
        stdout, stderr = self._logs.open(attempt.logs, fresh=True)
        try:
            if profile.has_patterns and not prefix and sys.platform != "win32":
                _pipe_output(attempt, stdout, stderr)  # A step's output is piped already.
            if details.creates_workdir:
                env |= run_directories.enter(attempt)
            launch = Launch(
                command, env, setting.cwd, stdout, stderr, profile.shell, prefix, direct, strict
            )
            launch.permit = self._permit
            while not unless():
                try:
                    return self._start(attempt, launch)
                except NoPermit:
                    self._grant_permit()
            return None
        finally:
            os.close(stdout)
            os.close(stderr)

    def start_recovery(self, attempt: Attempt, script: str, code: int) -> int:
        """Start a recovery script, whose output is added to the failed attempt's."""
        claim, workflow = attempt.claim, attempt.workflow
        setting = self._setting(workflow, claim.profile.env + claim.details.env, workflow.workdir)
        env = self._with_identity(setting.env, claim) | {"TORC_RETURN_CODE": str(code)}
        paths = (None, None) if attempt.stdio.mode == "packed" else attempt.logs
        stdout, stderr = self._logs.open(paths, fresh=False)
        try:
            return self._start(attempt, Launch(script, env, setting.cwd, stdout, stderr))
        finally:
            os.close(stdout)
            os.close(stderr)

    def free_resources(self, attempt: Attempt) -> None:
        """Take back the nodes, GPUs, CPUs, pipes and scratch folder of an ended attempt."""
        for pipe in attempt.pipes:
            pipe.close()
        if attempt.nodes and self.allocation:
            self.allocation.release(attempt.claim.profile.shape, attempt.nodes)
        if attempt.gpus:
            self._gpus.give_back(attempt.claim, attempt.gpus)
        if attempt.cpus and self._host.cores:
            self._host.cores.give_back(attempt.cpus)
        if attempt.scratch:
            scratch.remove(attempt.scratch, self._temp_folder.path)

    def action_environment(self, workflow: WorkflowRun) -> dict[str, str]:
        """The environment of a workflow's `run_commands` actions."""
        return self._new_setting(workflow, (), self._logs.root).env

    def take_changes(self, claim: Claim) -> int:
        """The number of changes that an attempt which has ended made to its workflow."""
        return take_count(count_path(self._temp_folder.path, claim))

    def _place(self, attempt: Attempt) -> tuple[list[str], _Share]:
        """Find a job room in the allocation, and return the words that start it there."""
        assert self.allocation
        shape, config = attempt.claim.profile.shape, self._host.config
        if (nodes := self.allocation.reserve(shape, config)) is None:
            raise NoRoom
        attempt.nodes = nodes
        if self._host.uses_steps:
            return self.allocation.step_prefix(attempt.claim, nodes, config), (shape, nodes)
        return [], (shape, nodes)

    def _start(self, attempt: Attempt, launch: Launch) -> int:
        if not attempt.cpus:
            return self._processes.start(launch)
        with pinned(attempt.cpus):
            return self._processes.start(launch)

    def _grant_permit(self) -> None:
        folder = self._temp_folder.ensure()
        try:
            start_permit.grant(folder)
        except OSError as error:
            raise HostFault(f"cannot write to {folder}: {error.strerror}") from error

    def _with_identity(self, env: dict[str, str], claim: Claim) -> dict[str, str]:
        env = env.copy()
        env["TORC_JOB_ID"] = str(claim.job_id)
        env["TORC_JOB_NAME"] = claim.name
        env["TORC_ATTEMPT_ID"] = str(claim.attempt_id)
        env[TOKEN_VARIABLE] = claim.token
        env[COUNT_VARIABLE] = count_path(self._temp_folder.path, claim)
        return env

    def _metrics_path(self, attempt: Attempt) -> str:
        """A step may run on another node, which shares only the output folder with this one."""
        if attempt.is_step:
            return f"{self._logs.root}{os.sep}.{attempt.claim.token}.metrics.json"
        if attempt.started > self._ensure_temp_folder_at:  # A cleaner may have removed it.
            self._ensure_temp_folder_at = attempt.started + _ENSURE_SECONDS
            self._temp_folder.ensure()
        return f"{self._temp_folder.path}{os.sep}{attempt.claim.token}.metrics.json"

    def _devices_for(self, attempt: Attempt) -> list[str]:
        needs = attempt.claim.profile.requirement
        if needs.num_nodes > 1:
            return self._gpus.devices  # It has whole nodes, and this one may not be among them.
        attempt.gpus = self._gpus.take(attempt.claim)
        return attempt.gpus

    def _new_setting(
        self,
        workflow: WorkflowRun,
        job_env: Environment,
        folder: str,
        needs: Requirement | None = None,
        sets_openmp: bool = False,
        share: _Share | None = None,
    ) -> _Setting:
        """Work out a job's setting, or without `needs` that of a script which is not a job."""
        env = dict(workflow.env)
        declared = workflow.settings.env | dict(job_env)
        if sys.platform == "win32":
            declared = {name.upper(): value for name, value in declared.items()}
        # Slurm chooses a step's devices, and a job's `env` may choose its own.
        if needs and not self._host.uses_steps and declared.keys().isdisjoint(DEVICE_VARIABLES):
            self._gpus.show(env, [])
        if share and self.allocation:
            self.allocation.narrow(env, *share, self._host.config)
        env |= declared
        if needs:
            env = with_resources(env, needs, sets_openmp=sets_openmp)
        is_elsewhere = not _is_current_folder(folder)
        env["TORC_WORKFLOW_ID"] = str(workflow.id)
        env["TORC_RUN_ID"] = str(workflow.run_id)
        env["TORC_OUTPUT_DIR"] = self._logs.root if is_elsewhere else str(self._options.output_dir)
        if workflow.settings.submission_dir:
            env["TORC_WORKFLOW_SUBMISSION_DIR"] = workflow.settings.submission_dir
        if not os.path.isabs(pwd := env.get("PWD", "")) or os.path.realpath(pwd) != folder:
            env["PWD"] = folder
        drop_what_bash_drops(env)
        return _Setting(env, folder if is_elsewhere else None, DirectStart(env))


def check_folders(output_dir: str, workdir: str | Path | None) -> None:
    """Raise HostFault unless the working directory exists and the output folder is writable."""
    if workdir and not os.path.isdir(workdir):
        raise HostFault(f"the working directory {workdir} does not exist")
    check_writable(output_dir)


def _pipe_output(attempt: Attempt, stdout: int, stderr: int) -> None:
    """Turn the descriptors of an attempt's logs into those of pipes which lead there."""
    attempt.pipes = (pipe_into(stdout),)
    if attempt.logs[0] == attempt.logs[1]:  # One pipe keeps the order of the lines.
        os.dup2(stdout, stderr, inheritable=False)
    else:
        attempt.pipes += (pipe_into(stderr),)


def _is_current_folder(path: str) -> bool:
    """Names cannot tell, since the runner's folder may have been renamed and replaced."""
    try:
        return os.path.samefile(path, os.curdir)
    except OSError:
        return False
