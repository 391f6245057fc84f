"""The top-level `env` reaches every command of a spec."""

from tests.spec.helpers import job


def test_actions_and_recovery_scripts_get_the_workflows_env(cli):
    start = {"trigger_type": "on_workflow_start", "action_type": "run_commands"}
    rule = {"match_all_exit_codes": True, "recovery_script": "echo $V > recovered"}
    spec = cli.spec(
        [job("a", "test -e recovered", failure_handler="again")],
        env={"V": "3.10"},
        actions=[start | {"commands": ["echo $V > ../started"]}],
        failure_handlers=[{"name": "again", "rules": [rule]}],
    )
    cli("run", spec)
    assert [(cli.cwd / name).read_text() for name in ("started", "recovered")] == ["3.10\n"] * 2
