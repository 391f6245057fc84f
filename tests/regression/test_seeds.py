"""Random seeds, and running one job again."""

import pytest


def sweep(amount, **more):
    parameters = {"test": ["a", "b"], "seed": f"random:{amount}"}
    return [{"name": "{test}_{seed}", "command": "echo {seed}", "parameters": parameters} | more]


def seeds(cli, workflow):
    return [each["seed"] for each in cli.column("parameters", "results", "list", workflow)]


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
