"""Results keep their parameters, requests and metrics, and can be filtered, sorted and analysed."""

import csv
import io
import json
import math

import pytest

from torc import Client, InvalidInput

EXACT = "0.12345678901234567890123"
WRITE = 'printf %s "$METRICS" > "$TORC_METRICS_FILE"'
NEEDS = [{"name": "small", "num_cpus": 1, "memory": "200m", "runtime": "PT5M"}]
SWEEP = {
    "name": "fit_{n}",
    "command": WRITE,
    "env": {"METRICS": '{"loss": {loss}, "fit": {"r2": -0.50}, "status": "ok", "n": {n}}'},
    "resource_requirements": "small",
    "parameter_mode": "zip",
    "parameters": {
        "n": ["10", "9", "-1", "2"],
        "lr": ["1e-3", "0.1", "0.01", "1"],
        "python": ["3.1", "3.10", "3.9", "=1+1"],
        "loss": [EXACT, "NaN", "2", "-Infinity"],
    },
}


@pytest.fixture
def client(cli, redis_url):
    with Client(redis_url) as client:
        yield client


@pytest.fixture
def study(cli):
    workflow = cli.create(
        [SWEEP, {"name": "plain", "command": "true"}], resource_requirements=NEEDS
    )
    cli("run", workflow)
    return workflow


def names(cli, study, *flags):
    listed = cli.json("results", "list", study, *flags)["items"]
    return " ".join(each["job_name"].removeprefix("fit_") for each in listed)


def test_listings_show_every_value_as_it_was_written(cli, study):
    first, *others, plain = csv.DictReader(
        io.StringIO(cli("-f", "csv", "results", "list", study).stdout)
    )
    own = {key: first[key] for key in list(first)[list(first).index("requested_cpus") :]}
    assert own == {
        "requested_cpus": "1",
        "requested_memory_bytes": str(200 * 2**20),
        "requested_gpus": "0",
        "requested_nodes": "1",
        "requested_runtime_seconds": "300",
        "n": "10",
        "lr": "1e-3",
        "python": "3.1",
        "loss": EXACT,
        "metrics.loss": EXACT,
        "fit.r2": "-0.50",
        "metrics.status": "ok",
        "metrics.n": "10",
    }
    assert [(row["n"], row["python"], row["metrics.loss"]) for row in others] == [
        ("9", "3.10", "NaN"),
        ("-1", "3.9", "2"),
        ("2", "'=1+1", "-Infinity"),
    ]
    assert (plain["lr"], plain["requested_memory_bytes"]) == ("", "")
    assert cli("results", "list", study).stdout.count(EXACT) == 2
    document = json.loads(cli("-f", "json", "results", "list", study).stdout, parse_float=str)
    first = document["items"][0]
    assert first["parameters"] == {"n": "10", "lr": "1e-3", "python": "3.1", "loss": EXACT}
    assert first["metrics"] == {"loss": EXACT, "fit": {"r2": "-0.50"}, "status": "ok", "n": 10}
    assert EXACT in cli("results", "get", first["id"]).stdout


def test_results_are_filtered_and_sorted_by_parameters_and_metrics(cli, study):
    for flags, expected in {
        "--where n>2": "10 9",
        "--where lr=0.001": "10",
        "--where python=3.10": "9",
        "--where python=3.1": "10",
        "--where n!=9 --where parameters.lr<1": "10 -1",
        "--where metrics.loss<1": "10 2",
        "--where metrics.loss=NaN": "9",
        "--where fit.r2=-0.5 --offset 1 --limit 2": "9 -1",
        "--where status=completed --reverse-sort --limit 2": "plain 2",
        "--sort-by n": "-1 2 9 10 plain",
        "--sort-by metrics.loss": "2 10 -1 9 plain",
        "--sort-by metrics.loss --reverse-sort": "-1 10 2 9 plain",
        "--sort-by job_name --limit 1": "-1",
    }.items():
        assert names(cli, study, *flags.split()) == expected, flags
    assert (
        "did you mean 'python'"
        in cli("results", "list", study, "--where", "pyton=3", code=1).stderr
    )
    assert "in quotes" in cli("results", "list", study, "--where", "loss", code=1).stderr


def test_pandas_takes_the_rows_as_they_are(client, study):
    import pandas

    frame = pandas.DataFrame(client.result_rows(study, where="n>-5", sort_by="n"))
    assert frame.n.dtype == "int64"
    assert list(frame.lr) == [0.01, 1, 0.1, 0.001]
    assert list(frame.python) == ["3.9", "=1+1", "3.10", "3.1"]
    assert frame["metrics.loss"].dtype == "float64"
    assert frame["metrics.loss"].isna().tolist() == [False, False, True, False]
    assert frame["metrics.loss"].min() == -math.inf
    assert frame.groupby("status")["fit.r2"].sum().to_dict() == {"completed": -2}
    assert len(pandas.DataFrame(client.result_rows(study)).dropna(subset="lr")) == 4


def test_an_export_keeps_them_and_an_edit_leaves_what_was_asked_for(cli, client, study):
    def kept(workflow):
        results = client.results(workflow, all_runs=True)
        return [(each.parameters, each.measures.metrics, each.requested) for each in results]

    before = kept(study)
    (small,) = [row for row in client.requirements.all(study) if row.value.name == "small"]
    cli("resource-requirements", "update", small.id, "--memory", "1g")
    assert kept(study) == before
    export = client.export_workflow(study, results=True)
    assert kept(client.import_workflow(export)) == before
    with pytest.raises(InvalidInput, match="metrics of job"):
        client.import_workflow(export.replace(b"-0.50", b"-"))


def test_a_metrics_file_is_read_however_it_was_saved_or_the_result_says_why_not(cli, client):
    good = {
        "bom": b'\xef\xbb\xbf{"a": 1} \r\n',
        "utf16": '{"a": 1}\r\n'.encode("utf-16"),
        "lines": b'{"a": 5}\n{"a": 1}\n',
        "largest": b'{"a": 1}'.ljust(16 * 1024),
    }
    bad = {
        "too_large": (b'{"a": 1}'.ljust(16 * 1024 + 1), "limit of 16 KiB"),
        "cut": (b'{"a": 1}\n{"b": ', "not valid JSON at line 2, column 7"),
        "number": (b"0.25", "must be a JSON object"),
        "latin": (b'{"\xe9": 1}', "not UTF-8"),
        "surrogate": (b'{"a": "\\ud800"}', "not valid Unicode"),
        "deep": (b'{"a":' + b"[" * 5000 + b"]" * 5000 + b"}", "nested"),
        "long": (b'{"a":' + b"9" * 5000 + b"}", "1000 characters"),
    }
    files = good | {name: content for name, (content, _) in bad.items()} | {"empty": b""}
    for name, content in files.items():
        (cli.cwd / name).write_bytes(content)
    jobs = [{"name": name, "command": f"cp {name} $TORC_METRICS_FILE"} for name in files]
    jobs += [
        {"name": "pipe", "command": "mkfifo $TORC_METRICS_FILE"},
        {"name": "failed", "command": "cp bom $TORC_METRICS_FILE; false"},
    ]
    cli("run", workflow := cli.create(jobs))
    results = {each.job_name: each for each in client.results(workflow)}
    for name in (*good, "failed"):
        assert (results[name].metrics, results[name].measures.cause) == ({"a": 1}, None)
    assert (results["empty"].metrics, results["empty"].measures.cause) == ({}, None)
    for name, (_, note) in (bad | {"pipe": (b"", "not a plain file")}).items():
        result = results[name]
        assert (result.status, result.metrics) == ("completed", {})
        assert result.measures.cause == "bad_metrics"
        assert note in result.measures.tail
    assert "line 2" in cli("jobs", "logs", results["cut"].job_id, "--stderr").stdout


def test_exec_records_its_parameters(cli):
    cli("exec", "-c", "true {i}{s}", "--param", "i=1:2", "--param", "s=[07]", "--", "true", "{i}")
    assert cli.column("parameters", "results", "list", 1) == [
        {"i": i, "s": "07"} for i in ("1", "2", "1", "2")
    ]


def test_a_fraction_of_a_gpu_is_not_rounded(cli, client):
    shared = [NEEDS[0] | {"num_gpus": 0.25}]
    job = {"name": "job", "command": "true", "resource_requirements": "small"}
    cli("run", workflow := cli.create([job], resource_requirements=shared), "--num-gpus", 1)
    copy = client.import_workflow(client.export_workflow(workflow, results=True))
    assert cli.column("requested_gpus", "results", "list", copy) == [0.25]


def test_after_an_edit_of_the_table_each_result_has_the_right_parameters(cli):
    job = {"name": "fit_{id}", "command": "true {rate}", "parameters_file": "runs.csv"}
    spec, table = cli.spec([job]), cli.cwd / "runs.csv"
    table.write_text("id,rate,group\n1,0.1,contorl\n2,0.2,treated\n")
    cli("run", spec)
    table.write_text("id,rate,group\n1,0.1,control\n2,0.3,treated\n")
    cli("rerun", spec)

    def listed(*flags):
        results = cli.items("results", "list", 1, *flags)
        return [(each["run_id"], *each["parameters"].values()) for each in results]

    assert listed() == [(1, "1", "0.1", "control"), (2, "2", "0.3", "treated")]
    assert listed("--all-runs")[1:] == [(1, "2", "0.2", "treated"), (2, "2", "0.3", "treated")]
    assert cli.column("job_name", "results", "list", 1, "--where", "parameters.id=2") == ["fit_2"]
