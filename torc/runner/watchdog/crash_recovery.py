"""Delivers what a runner left behind: its results, and the word that its jobs are dead."""

import logging
import os
import shutil
import socket
import time
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any

import msgspec

from torc.model.attempts import Report
from torc.model.errors import BrokerError, BrokerGone
from torc.runner.broker import journal
from torc.runner.broker.journal import Author
from torc.runner.jobs import scratch
from torc.runner.logs.files import save_spooled
from torc.runner.travel.outbox import take_reports_without_outputs
from torc.schedulers.ssh import LINK_VARIABLE
from torc.store import Store

log = logging.getLogger(__name__)

_LONG_TIMEOUT_SECONDS = 20 * 60
_LONGEST_PAUSE_SECONDS = 5


def report_runner_death(temp_folder: str, journal_path: str, *, had_jobs: bool) -> None:
    """Send a dead runner's results to the broker, and tell it that the runner's jobs are dead.

    If the broker stays out of reach, a later runner can `adopt` the results.
    """
    author, reports = journal.read(journal_path)
    author = msgspec.structs.replace(author, ended=True)
    reports += take_reports_without_outputs(author)
    # An idle runner's end is worth no long wait: its lease says the same in time.
    is_urgent = had_jobs or os.path.exists(author.offline_path)
    timeout = _LONG_TIMEOUT_SECONDS if is_urgent else _LONGEST_PAUSE_SECONDS
    is_saved = journal.save_offline(author, reports)
    for stream in (1, 2):  # They lead into the temporary folder, and Windows removes no open file.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    remove_temporary_files(temp_folder, author.output_dir)
    began = time.monotonic()
    store = _store_of_environment()
    while (waited := time.monotonic() - began) < timeout:
        with suppress(BrokerError), store.without_retries():
            with suppress(BrokerGone):
                _deliver(store, author, reports)
            return
        if is_saved and not os.path.exists(author.offline_path):
            return  # Adopted, or thrown away.
        if (link := os.environ.get(LINK_VARIABLE)) and not _is_listening(link):
            return  # An SSH link never comes back. The host's next runner adopts the results.
        time.sleep(min(0.1 + waited / 10, _LONGEST_PAUSE_SECONDS))


def remove_temporary_files(temp_folder: str, output_dir: str) -> None:
    """Remove a runner's temporary folder and its jobs' scratch folders. Logs in it are saved."""
    scratch.remove_all(temp_folder)
    save_spooled(temp_folder, output_dir)
    shutil.rmtree(temp_folder, ignore_errors=True)


def adopt(store: Store, output_dir: str) -> None:
    """Deliver the journals that other runners left in this output folder during an outage."""
    folder = os.path.join(output_dir, journal.OFFLINE_FOLDER)
    for name in glob("*.jsonl", root_dir=folder):
        path = os.path.join(folder, name)
        with suppress(OSError, msgspec.DecodeError):
            author, reports = journal.read(path)
            if _deliver(store, msgspec.structs.replace(author, output_dir=output_dir), reports):
                log.info("Delivered the results that runner %d had saved", author.runner_id)


def _is_listening(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


def _store_of_environment() -> Store:
    """The runner's broker. Settings files may have changed since it started, so none is read."""
    from torc.server import open_store
    from torc.settings import Settings

    env = os.environ
    paths = {"home": env.get("TORC_HOME"), "access_file": env.get("TORC_ACCESS_FILE")}
    given: dict[str, Any] = {name: Path(path) for name, path in paths.items() if path}
    return open_store(Settings(url=env["TORC_API_URL"], namespace=env["TORC_NAMESPACE"], **given))


def _deliver(store: Store, author: Author, reports: list[Report]) -> bool:
    """Send a journal's results. Returns False if the journal is for another broker."""
    for runner in store.runners.read([author.runner_id]):
        if (runner.offer.hostname, runner.offer.pid) == (author.hostname, author.pid):
            if author.ended:
                store.runners.lose(runner.id, reports=reports, started=author.started)
            else:
                store.runners.deliver(runner.id, reports)
            journal.discard(author.offline_path)
            return True
    return False
