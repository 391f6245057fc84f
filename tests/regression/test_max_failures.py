"""`max_failures`."""

import random

import pytest
from msgspec.structs import replace

from tests.store.audit import audit
from tests.store.helpers import Player, graph, job, report, statuses
from torc.model.attempts import AheadRequest, Outcome
from torc.model.states import JobStatus

FAIL = {"outcome": Outcome.FAILED}
REGARDLESS = {"cancel_on_blocking_job_failure": False}


@pytest.fixture
def create(store):
    def make(limit, *jobs, **options):
        made = graph(*jobs)
        made.settings = replace(made.settings, max_failures=limit)
        return store.workflows.create(made, **options)

    yield make
    audit(store)


def sweep(count):
    return [job(f"t{number}") for number in range(count)]


def counts(store, workflow):
    store.maintain()
    return {status.value: n for status, n in store.workflows.get(workflow).counts.items() if n}


@pytest.mark.parametrize(
    ("limit", "size", "failed"), [(3, 9, 3), ("25%", 10, 3), ("0.7%", 1000, 7), (2, 9000, 2)]
)
def test_the_report_that_reaches_the_limit_claims_nothing(store, create, limit, size, failed):
    workflow = create(limit, *sweep(size))
    player, other = Player(store, workflow), Player(store, workflow)
    player.claim()
    for _ in range(failed - 1):
        assert player.finish(*player.held, **FAIL)
    assert not store.workflows.get(workflow).is_halted
    assert player.finish(*player.held, **FAIL) == other.claim() == []
    assert counts(store, workflow) == {"failed": failed, "canceled": size - failed}
    ended = store.workflows.get(workflow)
    assert ended.is_halted and ended.is_complete and not ended.is_canceled


def test_running_jobs_finish_and_a_report_waits_for_them(store, create):
    chain = [job("slow"), job("bad"), job("next", ["slow"]), job("other")]
    workflow = create(1, *chain, job("report", ["next", "bad", "other"], **REGARDLESS))
    player = Player(store, workflow, cpus=2)
    assert sorted(player.claim()) == ["bad", "slow"]
    player.finish("bad", **FAIL)
    store.maintain()
    assert player.claim() == [] and not player.turn.stop
    assert player.finish("slow") == ["report"]
    assert statuses(store, workflow)["next"] is JobStatus.CANCELED


def test_a_retry_is_no_failure_and_none_starts_after_the_limit(store, create):
    workflow = create(1, *sweep(4))
    player = Player(store, workflow, cpus=4)
    player.claim()
    assert player.finish("t0", outcome=Outcome.RETRY) == ["t0"]
    player.finish("t0", outcome=Outcome.RETRY, delay=1000)
    player.finish("t1", outcome=Outcome.TERMINATED)
    player.finish("t2", outcome=Outcome.RETRY, delay=1000)
    assert player.finish("t3", outcome=Outcome.RETRY) == []
    assert counts(store, workflow) == {"terminated": 1, "canceled": 3}


@pytest.mark.parametrize(("limit", "ahead"), [(None, 5), (3, 0)])
def test_nothing_is_claimed_ahead_under_a_limit(store, create, limit, ahead):
    workflow = create(limit, *sweep(20))
    session = Player(store, workflow).session
    [first] = session.exchange([]).claims
    request = AheadRequest(5, [(workflow, first.queue)])
    _, *held = session.exchange([report(first)], ahead=request).claims
    assert len(held) == ahead


def test_jobs_claimed_ahead_before_there_was_a_limit_are_canceled_when_handed_back(store, create):
    workflow = create(None, *sweep(20))
    session = Player(store, workflow).session
    [first] = session.exchange([]).claims
    request = AheadRequest(5, [(workflow, first.queue)])
    second, *held = session.exchange([report(first)], ahead=request).claims
    store.workflows.update(workflow, lambda settings: replace(settings, max_failures=1))
    turn = session.exchange([report(second, Outcome.FAILED)], ahead=request)
    assert turn.hand_back and not turn.claims
    session.exchange([report(claim, Outcome.UNSTARTED) for claim in held])
    assert counts(store, workflow) == {"completed": 1, "failed": 1, "canceled": 18}


def test_a_new_run_counts_only_its_own_failures(store, create):
    workflow = create(2, *sweep(5))
    player = Player(store, workflow, cpus=2)
    player.claim()
    player.finish(*player.held, **FAIL)
    store.workflows.reset(workflow, [2, 3, 4], start=True)
    assert player.claim() == ["t2", "t3"]
    assert player.finish("t2", **FAIL) == ["t4"]


def regression(cli, **keys):
    told = "echo $TORC_WORKFLOW_STATUS $TORC_MAX_FAILURES_REACHED $TORC_JOBS_COMPLETED"
    action = {"trigger_type": "on_workflow_complete", "action_type": "run_commands"}
    action["commands"] = [f"{told} $TORC_JOBS_FAILED $TORC_JOBS_CANCELED >> {cli.cwd}/told"]
    jobs = [
        {"name": "t{i}", "command": "test -e fixed", "parameters": {"i": "1:6"}},
        {"name": "report", "command": "true", "depends_on_regexes": ["^t"], **REGARDLESS},
    ]
    return cli.spec(jobs, actions=[action], **keys)


def test_a_halted_run_is_explained_and_a_rerun_resumes_it(cli):
    ran = cli("run", regression(cli, max_failures=2), "-j", 1, code=1)
    assert "max_failures (2)" in ran.stdout
    assert "max_failures (2)" in cli("status", 1).stdout
    assert cli.json("status", 1)["reason"]["kind"] == "max_failures"
    assert "max_failures (2)" in cli("why", "t6").stdout
    assert cli.column("data", "events", "list", 1, "-t", "workflow_halted") == [{"failures": 2}]
    cli("rerun", 1, "-j", 1, "--max-failures", "50%", code=1)
    (cli.cwd / "fixed").touch()
    cli("rerun", 1)
    told = (cli.cwd / "told").read_text().splitlines()
    assert told == ["failed 1 1 2 4", "failed 1 1 4 2", "completed 0 7 0 0"]


def test_the_flag_overrules_the_spec_and_works_on_a_stored_workflow(cli):
    spec = regression(cli, max_failures=5)
    cli("run", spec, "-j", 1, "--max-failures", 1, code=1)
    cli("create", spec, "--max-failures", 4)
    cli("run", 2, "-j", 1, "--max-failures", 2)
    cli("exec", "-j", 1, "--max-failures", 3, "-c", "exit 1 {i}", "--param", "i=1:9", code=1)
    failed = [cli.json("status", each)["jobs_by_status"]["failed"] for each in (1, 2, 3)]
    assert failed == [1, 2, 3]


def test_short_jobs_stop_at_exactly_the_limit(cli):
    command = "test {i} -le 100"
    cli("exec", "-j", 1, "--max-failures", 2, "-c", command, "--param", "i=1:300", code=1)
    assert len(cli.items("results", "list", 1)) == 102


def test_the_failures_of_an_import_do_not_halt_it(cli):
    cli("run", regression(cli, max_failures=1), "-j", 1, code=1)
    (cli.cwd / "1.json").write_text(cli("workflows", "export", 1, "--include-results").stdout)
    cli("workflows", "import", "1.json")
    assert not cli.items("events", "list", 2, "-t", "workflow_halted")
    assert cli.json("workflows", "get", 2)["max_failures"] == 1


@pytest.mark.parametrize("limit", ["0", "-1", "0%", "101%", "0.5", "some", ""])
def test_a_bad_limit_is_refused(cli, limit):
    cause = "max_failures must be a count"
    assert cause in cli.refuses("create", regression(cli, max_failures=limit))
    assert cause in cli.refuses("run", regression(cli), f"--max-failures={limit}")
    assert not cli.items("workflows", "list")


@pytest.mark.parametrize("seed", range(20))
def test_in_a_random_graph_only_reports_start_after_the_limit(store, create, seed):
    chance, jobs, before, reports = random.Random(seed), [], {}, set()
    for name in (f"t{number}" for number in range(30)):
        after = chance.sample(sorted(before), min(len(before), chance.choice([0, 0, 1, 3])))
        before[name] = set(after).union(*map(before.get, after))
        reports |= {name} if chance.random() < 0.2 else set()
        jobs.append(job(name, after, cancel_on_blocking_job_failure=name not in reports))
    workflow, failures, ran = create(3, *jobs), 0, set()
    players = [Player(store, workflow, cpus=2) for _ in range(2)]
    for _ in range(1000):
        player = chance.choice(players)
        ending = list(player.held)[: chance.randrange(2)]
        fails = chance.random() < 0.4
        failures += len(ending) * fails
        for name in player.finish(*ending, **FAIL if fails else {}):
            assert name not in ran and (failures < 3 or name in reports)
            assert before[name].isdisjoint(players[0].held | players[1].held)
            ran.add(name)
        if chance.random() < 0.3:
            store.maintain()
        if player.turn.workflow_over:
            break
    assert reports <= ran and store.workflows.get(workflow).is_complete
