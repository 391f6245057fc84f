"""Which layer wins, and how each kind of value merges."""

from pathlib import Path

import pytest

from torc.model.errors import InvalidInput
from torc.settings import load_settings


def test_each_layer_overrides_the_one_before(write, monkeypatch, tmp_path):
    def winner(**flags):
        settings = load_settings(**flags)
        return settings.namespace, settings.origin("namespace")

    assert winner() == ("default", "default")
    for layer in ("system", "user", "project"):
        path = write(layer, f"namespace: {layer}")
        assert winner() == (layer, str(path))
    named = tmp_path / "more.toml"
    named.write_text('namespace = "named"')
    assert winner(config=named) == ("named", str(named))
    monkeypatch.setenv("TORC_NAMESPACE", "variable")
    assert winner(config=named, namespace=None) == ("variable", "TORC_NAMESPACE")
    assert winner(config=named, namespace="flag") == ("flag", "the command line")


def test_sections_merge_by_key_predicates_add_up_and_a_class_is_replaced_whole(write):
    site = write(
        "system",
        """
        runner:
          lsf: {queue: normal, project: chip, resource_select: "type==X86_64"}
          resource_classes:
            large: {cores: 8, memory: 32G}
            small: {cores: 1}
        """,
    )
    own = write(
        "project",
        """
        [runner.lsf]
        queue = "short"
        resource_select = ["rhel9"]
        [runner.resource_classes.large]
        cores = 16
        """,
        "torc.toml",
    )
    settings = load_settings()
    lsf, classes = settings.runner.lsf, settings.runner.resource_classes
    assert (lsf.queue, lsf.project) == ("short", "chip")
    assert lsf.resource_select == ("type==X86_64", "rhel9")
    assert settings.origin("runner.lsf.resource_select") == f"{site}, {own}"
    assert (classes["large"].cores, classes["large"].memory) == (16, None)
    assert settings.origin("runner.resource_classes.small.cores") == str(site)


def test_any_setting_has_a_variable(monkeypatch):
    monkeypatch.setenv("TORC_RUNNER__POOL__MAX_WORKERS", "3")
    assert load_settings().runner.pool.max_workers == 3


def test_a_path_is_relative_to_its_file(write):
    path = write("user", "task_libraries: [tasks, ~/tasks]\naccess_file: ''")
    settings = load_settings()
    assert settings.task_libraries == (path.parent / "tasks", Path.home() / "tasks")
    assert settings.access_file is None


def test_an_access_file_overrides_the_url_of_a_lower_layer(write):
    write("user", "url: redis://127.0.0.1:1")
    assert load_settings(access_file="access.json").url == ""


def test_the_original_torcs_settings_are_read(write, monkeypatch, caplog):
    text = "[client]\nformat = 'json'\n[client.run]\npoll_interval = 5\nnum_cpus = 4"
    write("user", text, "config.toml")
    monkeypatch.setenv("TORC_CLIENT__RUN__OUTPUT_DIR", "out")
    settings = load_settings()
    assert (settings.format, settings.run.num_cpus) == ("json", 4)
    assert settings.output_dir == Path("out")
    assert "only the original Torc uses client.run.poll_interval" in caplog.text


@pytest.mark.parametrize("key", ["home", "server_program", "trusted_folders"])
def test_a_projects_file_needs_trust_to_choose_a_program(write, key):
    path = write("project", f"{key}: /opt/x")
    with pytest.raises(InvalidInput, match=f"may not set {key}"):
        load_settings()
    assert load_settings(path).origin(key) == str(path)
    write("user", f"trusted_folders: [{path.parent}]")
    assert str(path) in load_settings().origin(key)


@pytest.mark.parametrize("line", ["url: redis://127.0.0.1:1", "access_file: access.json"])
def test_a_projects_file_may_name_a_broker_but_not_for_the_users_password(write, monkeypatch, line):
    path = write("project", line)
    assert load_settings().origin(line.partition(":")[0]) == str(path)
    monkeypatch.setenv("TORC_PASSWORD", "mine")
    with pytest.raises(InvalidInput, match="gets the password from TORC_PASSWORD"):
        load_settings()
    assert load_settings(url="redis://127.0.0.1:2").password == "mine"
