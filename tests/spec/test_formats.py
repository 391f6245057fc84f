"""Each format gives the same graph, and each error the right line."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.helpers import job, seeded
from torc.spec import SpecError, load_spec, spec_from_data
from torc.spec.dump import dump_spec
from torc.spec.formats import Document
from torc.spec.formats import json as json_format
from torc.spec.formats import kdl as kdl_format
from torc.spec.formats import yaml as yaml_format

EXAMPLES = Path(__file__).parents[2] / "examples"
LABELED = sorted(EXAMPLES.glob("*/labeled_jobs.*"))
each_format = pytest.mark.parametrize("path", LABELED, ids=lambda path: path.suffix)


@each_format
def test_formats_agree(path):
    assert load_spec(path).graph == load_spec(EXAMPLES / "yaml/labeled_jobs.yaml").graph


@each_format
def test_stdin(path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert load_spec("-").graph == load_spec(path).graph


@each_format
@pytest.mark.parametrize("name", ["SPEC{}", "spec.txt"])
def test_as_windows_saves_it(path, name, load):
    saved = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    assert load(saved, name.format(path.suffix.upper())).graph == load_spec(path).graph


@each_format
@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("depends_on_regexes", "depends_on_regexs", "did you mean 'depends_on_regexes'?"),
        ("^simulate_", "^simulated_", "matches no job"),
        ("256m", "256x", "not an amount of memory"),
        ("1:4", "4:1", "is empty"),
    ],
)
def test_an_error_has_file_line_and_cause(path, right, wrong, cause, refusal):
    text = path.read_text()
    error = refusal(text.replace(right, wrong), path.name)
    assert str(error).startswith(f"{path.name}:{text[: text.index(right)].count(chr(10)) + 1}: ")
    assert cause in error.cause


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("a.yaml", "name: a\njobs: []\nname: b\n", 3, "on line 1 and line 3"),
        ("a.json", '{"name": "a:",\n"jobs": [],\n"name": "b"}', 3, "on line 1 and line 3"),
        ("a.json5", "{name: 'a', // a: b\njobs: [],\n'name': 'b'}", 3, "on line 1 and line 3"),
        ("a.kdl", 'name "a"\n\nname "b"', 3, "on line 1 and line 3"),
        ("a.kdl", 'name "a"\nfile "f" path="a" path="b"', 2, "'path' is given twice"),
        ("a.yaml", "name: a\njobs:\n\t- name: b\n", 3, "not tabs"),
        ("a.yaml", "name: a\nuser:\xa0b\njobs: []\n", 3, "no-break space"),
        ("a.yaml", "name: a\njobs: []\n---\nname: b\n", 3, "a second starts here"),
        ("a.yaml", "name: a\njobs: !!python/object:os.system []\n", 2, "not supported"),
        ("a.yaml", "name: a\njobs: &jobs [*jobs]\n", 2, "no finished anchor"),
        ("a.yaml", "name: a\njobs:\n- name: {i}\n  command: x\n", 3, "quote text"),
        ("a.yaml", "name: a\n\njobs: \x1b\n", 3, "control characters"),
        ("a.yaml", "- name: a\n", 1, "must be a mapping"),
        ("a.yaml", "```yaml\nname: a\n```", 1, "remove the ``` lines"),
        ("a.yaml", "# nothing\n", 1, "empty"),
        ("a.yaml", "name: é\njobs: []".encode("latin-1"), 1, "save it as UTF-8"),
        ("a.yaml", "name: a\njobs: []".encode("utf-16"), 1, "save it as UTF-8"),
        ("a.json", '{"name": "a",\n"jobs": [}\n', 2, "not valid JSON"),
        ("a.json", '{"jobs": [],\n"name": [3.10]}', 2, "must be text, not a list"),
        ("a.kdl", 'name "a"\njob "b" {\n  command "x"\n', 2, "never closed"),
        ("a.kdl", 'name "a"\n}\n', 2, "closes nothing"),
        ("a.kdl", 'name "a"\njob "b" {\n  priority 1x\n}\n', 3, "not valid KDL"),
        ("a.kdl", '/* a\n/* b */ */\n/-job "a" {\n x 1\n}\nname r#"\n"{"#\nusr "b"', 8, "'user'"),
    ],
)
def test_bad_files(refusal, name, text, line, cause):
    error = refusal(text, name)
    assert (error.file, error.line) == (name, line)
    assert cause in error.cause


def test_a_no_break_space_in_a_command_gets_a_warning(load):
    (warning,) = load("name: a\njobs:\n- {name: a, command: ls\xa0-l}").warnings
    assert warning.startswith("line 3 has a no-break space")


def test_a_missing_file(tmp_path):
    with pytest.raises(SpecError, match=r"none.yaml: cannot read the file: No such"):
        load_spec(tmp_path / "none.yaml")


def test_yaml_scalars_keep_their_spelling(load):
    graph = load("""
        name: 007
        metadata: {id: 007, rate: 1e-3, on: no, flag: True}
        jobs:
          - name: a_{i}_{v}
            command: true
            labels: [no, on, 3.10, 010]
            priority: 1e1
            cancel_on_blocking_job_failure: no
            env: {A: 1e-3, B: 4:00, C: 12, D: False}
            parameters: {i: 1:2, v: [3.10, 1e-3]}
    """).graph
    jobs = graph.jobs
    assert graph.settings.name == "007"
    assert graph.settings.metadata == {"id": "007", "rate": 0.001, "on": "no", "flag": True}
    assert jobs.names == ["a_1_3.10", "a_1_1e-3", "a_2_3.10", "a_2_1e-3"]
    assert (jobs.commands[0], jobs.priorities[0]) == ("true", 10)
    assert jobs.profiles[0].labels == ("010", "3.10", "no", "on")
    assert not jobs.profiles[0].cancel_on_blocking_job_failure
    assert dict(jobs.profiles[0].env) == {"A": "1e-3", "B": "4:00", "C": "12", "D": "False"}


def test_yaml_merges(load):
    jobs = load("""
        name: a
        jobs:
          - &first {name: a, command: one, priority: 1}
          - &second {name: b, command: two, labels: [x]}
          - {name: c, <<: [*first, *second]}
    """).graph.jobs
    assert (jobs.names[2], jobs.commands[2], jobs.profiles[2].labels) == ("c", "one", ("x",))


def test_alias_bombs_are_refused(refusal):
    levels = "".join(f"  l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(12))
    error = refusal(f"name: a\njobs: []\nmetadata:\n  l0: &l0 [x]\n{levels}")
    assert "aliases expand" in error.cause


def test_deep_aliases_are_refused(refusal):
    levels = "".join(f"  l{n + 1}: &l{n + 1} {'[' * 50}*l{n}{']' * 50}\n" for n in range(40))
    assert "nested" in refusal(f"name: a\njobs: []\nmetadata:\n  l0: &l0 x\n{levels}").cause


@pytest.mark.parametrize(
    ("name", "opener", "closer"), [("a.yaml", "[", "]"), ("a.json", "[", "]"), ("a.kdl", "a{", "}")]
)
def test_absurd_nesting_is_refused(refusal, name, opener, closer):
    assert "nest" in refusal(opener * 200_000 + closer * 200_000, name).cause


@pytest.mark.parametrize(("true", "raw"), [("true", 'r#"^a\\d"#'), ("#true", '#"^a\\d"#')])
def test_kdl_takes_every_field_in_both_versions(load, true, raw):
    from_kdl = load(
        f"""
        name "k"; project "p"
        metadata {{ owner "x"; sizes 1 2; }}
        dynamic_jobs max_iterations=5
        files {{ file "f" path="p"; file "g" {{ path "q"; }}; }}
        user_data "u" {{ data "{{\\"n\\": 1}}"; is_ephemeral {true}; }}
        failure_handler "h" {{ rule {{ exit_codes 1 2; }}; rule delay="5s"; }}
        job "a{{i}}" command="x" priority=3 {{ parameters {{ i 1 2; }}; }}
        job "b" {{
            command "y"
            depends_on_job "a1"
            depends_on "a2" "a1"
            depends_on_regex {raw}
            input_files "f" "g"
            limits vcs=1
            tags {{ std.ResourceTag cores=4 {{ memory "8G"; }}; }}
        }}
        action {{ trigger_type "on_jobs_ready"; action_type "run_commands"; job "b"; command "z"; }}
        """,
        "spec.kdl",
    )
    tags = [{"std.ResourceTag": {"cores": 4, "memory": "8G"}}]
    action = {"trigger_type": "on_jobs_ready", "action_type": "run_commands"}
    assert from_kdl.tree == {
        "name": "k",
        "project": "p",
        "metadata": {"owner": "x", "sizes": [1, 2]},
        "dynamic_jobs": {"max_iterations": 5},
        "files": [{"name": "f", "path": "p"}, {"name": "g", "path": "q"}],
        "user_data": [{"name": "u", "data": {"n": 1}, "is_ephemeral": True}],
        "failure_handlers": [{"name": "h", "rules": [{"exit_codes": [1, 2]}, {"delay": "5s"}]}],
        "jobs": [
            job("a{i}", "x", priority=3, parameters={"i": [1, 2]}),
            job("b", "y", depends_on=["a1", "a2", "a1"], depends_on_regexes=[r"^a\d"])
            | {"input_files": ["f", "g"], "limits": {"vcs": 1}, "tags": tags},
        ],
        "actions": [action | {"jobs": ["b"], "commands": ["z"]}],
    }


def test_a_kdl_spec_may_have_no_jobs(load):
    assert load('name "a"', "a.kdl").summary["job_count"] == 0


def test_a_small_spec_imports_no_other_parser():
    script = "import sys, torc.spec; torc.spec.load_spec(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, EXAMPLES / "yaml/labeled_jobs.yaml"]
    modules = subprocess.check_output(command, text=True).split()
    assert not {"ckdl", "pyjson5", "re2", "pydantic", "redis", "csv"} & set(modules)


texts = st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=8
) | st.sampled_from(
    ["true", "null", "1e3", "007", "4:00", "no", "a: b", "<<", "// x", "/*", '"', "1.0", "~"]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | texts | st.floats(-1e30, 1e30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=10,
)


@seeded
@given(values, texts.filter(bool))
def test_any_data_survives_each_format(data, command):
    tree = {"name": "a", "jobs": [job("a", command)], "user_data": [{"name": "u", "data": data}]}
    expected = spec_from_data(tree).graph
    assert expected.user_data[0].data == data
    assert spec_from_data(json_format.parse(json.dumps(tree))).graph == expected
    for format, reader in (("yaml", yaml_format), ("json", json_format)):
        assert spec_from_data(reader.parse(dump_spec(tree, format))).graph == expected


@seeded
@given(st.lists(texts.filter(bool), min_size=1, max_size=5), st.data())
def test_lines_are_found_whatever_the_strings_hold(commands, data):
    position = data.draw(st.integers(0, len(commands) - 1))
    names = [f"job_number_{n}" for n in range(len(commands))]
    tree = {"name": "a", "jobs": list(map(job, names, commands))}
    escaped = [re.sub(r"[^ -~]|[\\\"]", lambda c: f"\\u{{{ord(c[0]):x}}}", c) for c in commands]
    nodes = map('job "{}" {{\n  command "{}"\n}}\n'.format, names, escaped)
    for format, text in {
        "json": json.dumps(tree, indent=1),
        "yaml": yaml.safe_dump(tree),
        "kdl": "".join(nodes),
    }.items():
        line = Document("spec", Path(), text, format).line_of(("jobs", position, "name"))
        assert names[position] in text.split("\n")[line - 1]


@each_format
@seeded
@given(st.data())
def test_a_damaged_file_raises_nothing_but_spec_errors(path, data):
    text = path.read_text()
    start = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.text("{}[]:,\"'\\/*&!#=-;\n 1a?|>%.", max_size=4))
    text = text[:start] + noise + text[start + data.draw(st.integers(0, 12)) :]
    reader = {".yaml": yaml_format, ".kdl": kdl_format}.get(path.suffix, json_format)
    document = Document("spec", Path(), text, path.suffix[1:])
    try:
        with document.blamed():
            tree = reader.parse(text)
            if isinstance(tree, dict):
                spec_from_data(tree)
    except SpecError as error:
        assert 1 <= error.line <= text.count("\n") + 2


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("workdir: echo result: 1", "quote text that holds ': '"),
        ("depends_on: [x_{i}]", "quote text that holds a brace"),
        ('depends_on_regexes: ["x_\\d"]', "in single quotes"),
        ("workdir: {top}/a", "quote text that starts with '{'"),
        ("resource_requirements: {num_cpus: 2}", "takes a name"),
        ("memory: 4g", "an entry of 'resource_requirements'"),
        ("retries: 2", "an entry of 'failure_handlers'"),
        ("depends_on: [x_*]", "a pattern such as '^x_' in 'depends_on_regexes'"),
        ("depends_on: ['x_{i}']", "a pattern such as '^x_' in 'depends_on_regexes'"),
        ("output_files: [out.csv]", "under 'files'"),
        ("parameters_file: .", "no file '.'"),
    ],
)
def test_a_common_slip_gets_advice(refusal, written, advice):
    error = refusal(f"name: a\njobs:\n- name: x_1\n  command: x\n  {written}\n")
    assert (error.file, error.line) == ("spec.yaml", 5)
    assert advice in error.cause


def test_kdl_gets_the_same_advice(refusal):
    assert "'execution_config'" in refusal('name "a"\nslurm_config', "a.kdl").cause
