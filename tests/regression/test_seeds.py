"""Random seeds, and running one job again."""

import pytest


def sweep(amount, **more):
    parameters = {"test": ["a", "b"], "seed": f"random:{amount}"}
    return [{"name": "{test}_{seed}", "command": "echo {seed}", "parameters": parameters} | more]


def seeds(cli, workflow):
    found = cli.column("parameters", "results", "list", workflow)
    return [each["seed"] for each in found if each]


def test_each_workflow_draws_its_own_and_an_edit_keeps_them(cli):
    for _ in range(2):
        cli("run", cli.spec(sweep(3)))
    first = seeds(cli, 1)
    assert first[:3] == first[3:] and len({*first, *seeds(cli, 2)}) == 6
    assert all(0 < int(seed) < 2**31 for seed in first)
    assert "nothing to run again" in cli("rerun", 1, "--spec", cli.spec(sweep(3))).stdout
    assert "2 jobs added, 0 removed" in cli("rerun", 1, "--spec", cli.spec(sweep(4))).stderr
    assert seeds(cli, 1)[:6] == first


def test_exec_takes_them(cli):
    cli("exec", "-c", "echo {seed}", "--param", "seed=random:3")
    assert len(set(seeds(cli, 1))) == 3


@pytest.mark.parametrize("amount", ["0", "many", "", "99999999999"])
def test_a_bad_amount_is_refused(cli, amount):
    assert "needs a number of seeds" in cli.refuses("create", cli.spec(sweep(amount)))


def test_one_failing_seed_runs_again_alone_with_waves(cli):
    command = "echo {test} {seed} $WAVES >> ran; test {test} = b"
    report = {"name": "report", "command": "true", "depends_on_regexes": ["_"]}
    report["cancel_on_blocking_job_failure"] = False
    cli("run", cli.spec([*sweep(3, command=command), report]), code=1)
    seed, ran = seeds(cli, 1)[1], cli.cwd / "ran"
    ran.unlink()
    flags = "--job", f"a_{seed}", "--env", "WAVES=1"
    assert cli.column("name", "rerun", 1, *flags, "--dry-run") == [f"a_{seed}", "report"]
    cli("rerun", 1, *flags, code=1)
    cli("rerun", 1, "--job", f"b_{seed}", code=1)
    assert ran.read_text() == f"a {seed} 1\nb {seed}\n"
    assert "no job of workflow 1 matches" in cli.refuses("rerun", 1, "--job", "c_*")
    assert "name no jobs" in cli.refuses("rerun", 1, *flags, "--spec", cli.spec(sweep(3)))


def test_an_import_keeps_them_through_an_edit(cli):
    cli("run", cli.spec(sweep(3)))
    (cli.cwd / "1.json").write_text(cli("workflows", "export", 1).stdout)
    cli("workflows", "import", "1.json")
    cli("rerun", 2, "--spec", cli.spec(sweep(4)))
    assert set(seeds(cli, 1)) < set(seeds(cli, 2))
