"""Settings files as people write them."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torc.model.errors import InvalidInput
from torc.settings import load_settings


def test_yaml_scalars_keep_their_spelling(write):
    write("project", "runner:\n  defaults: {walltime: 4:00}\n  lsf: {queue: no, project: 007}")
    runner = load_settings().runner
    assert (runner.defaults.walltime, runner.lsf.queue, runner.lsf.project) == ("4:00", "no", "007")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("torc.yaml", "\ufeffrunner:\r\n  type: LSF\r\n"),
        ("torc.yml", "---\n# site\nrunner:\n\n  default: lsf  \n  pool:\n...\n"),
        ("torc.yaml", "runner: {type: lsf, default: slurm}"),
        ("torc.toml", "\ufeff[runner]\r\ntype = 'Lsf'\r\n"),
        ("torc.toml", "[runner]\rtype = 'lsf'\r"),
    ],
)
def test_files_as_editors_save_them(write, name, text):
    write("project", text, name)
    assert load_settings().runner.type == "lsf"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "torc.yaml",
            "runner:\n  # qeue: x\n  lsf:\n    qeue: x",
            ":4: unknown setting 'runner.lsf.qeue'; did you mean 'queue'?",
        ),
        (
            "torc.toml",
            "[runner.pool]\n\nmax_workers = 0",
            ":3: runner.pool.max_workers must be at least 1",
        ),
        ("torc.yaml", "\nrunner: {defaults: {memory: lots}}", ":2: runner.defaults.memory:"),
        ("torc.yaml", "run: {num_cpus: 2.5}", ":1: run.num_cpus must be a whole number, not '2.5'"),
        ("torc.yaml", "run: {memory_gb: 4g}", ":1: run.memory_gb must be a number, not '4g'"),
        ("torc.toml", "run.memory_gb = inf", ":1: run.memory_gb must be a number, not 'inf'"),
        ("torc.toml", "runner.defaults.walltime = 04:00:00", ":1: runner.defaults.walltime must"),
        ("torc.yaml", 'task_libraries: "~\\0"', ":1: task_libraries must be text"),
        ("torc.yaml", "url: embedded://here", ": a project's file may not choose the embedded"),
        ("torc.yaml", "format: xml", ":1: format must be one of table, json, csv, not 'xml'"),
        ("torc.yaml", "runner: lsf", ":1: runner must be a mapping of keys to values"),
        ("torc.yaml", "namespace: a}b", ":1: namespace: namespace 'a}b' must be"),
        ("torc.yaml", "url: a\nurl: b", ":2: 'url' is given twice"),
        (
            "torc.toml",
            "url =\xa0'a'",
            ": Invalid value (at line 1, column 6); line 1 has a no-break space",
        ),
        ("torc.yaml", "- a", ": a settings file must hold keys and values"),
        ("torc.yaml", "url: x".encode("utf-16"), ":1: the file is not UTF-8 text"),
        pytest.param("torc.yaml", "a: " + "{a: " * 2000, ":1: values are nested", id="deep"),
        pytest.param("torc.toml", "a = " + "[" * 2000, ": values are nested", id="deep TOML"),
        pytest.param("torc.toml", "#" * 2**21, ": the file may be at most", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_place(write, name, content, message):
    path = write("project", content, name)
    with pytest.raises(InvalidInput, match=re.escape(f"{path}{message}")):
        load_settings()


def test_toml_numbers_stand_for_text(write):
    write("project", "[runner.resource_classes.a]\nmemory = 2048\nqueue = 3.10", "torc.toml")
    entry = load_settings().runner.resource_classes["a"]
    assert (entry.memory, entry.queue) == ("2048", "3.10")


@pytest.mark.parametrize("hook", ["https://h/hunter2", "{url: 'ftp://h/hunter2'}"])
def test_an_error_does_not_repeat_a_webhook(write, hook):
    write("user", f"supervisor:\n  webhooks: [{hook}]")
    with pytest.raises(InvalidInput, match=r"torc.yaml:2: .* must ") as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_a_tab_is_named(write):
    write("project", "run:\n\tnum_cpus: 1")
    with pytest.raises(InvalidInput, match=r"torc.yaml:2: .*indent with spaces, not tabs"):
        load_settings()


def test_two_files_in_one_folder_are_refused(write):
    write("project", "", "torc.yaml")
    write("project", "", "torc.toml")
    with pytest.raises(InvalidInput, match="keep one of them"):
        load_settings()


@pytest.mark.parametrize(
    "value", ["*hunter2", "!hunter2 x", '"hunter2', "[hunter2]", "{hunter2}", "@hunter2"]
)
def test_an_error_does_not_repeat_a_password(write, value):
    write("user", f"password: {value}")
    with pytest.raises(InvalidInput) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


_NAMES = """runner pool lsf max_workers resource_classes bsub_extra memory defaults home url client
    run trusted_folders hpc custom_profiles partitions supervisor webhooks format output_dir"""
_KEYS = st.sampled_from(_NAMES.split())
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
)


@settings(
    derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.dictionaries(_KEYS, _VALUES, max_size=2))
def test_any_document_loads_or_is_refused(write, document):
    write("user", json.dumps(document))
    with suppress(InvalidInput):
        assert load_settings().namespace == "default"
