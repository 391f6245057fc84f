import pytest

from tests.spec.helpers import graph, job, loaded
from torc.spec import SpecError


@pytest.fixture
def table(write):
    def table(name, text, command="{learning_rate}"):
        write(name, text.encode())
        return loaded(job("{model}", command, parameters_file=name))

    return table


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "model,learning_rate\na,0.1\nb,2"),
        ("T.CSV", "\ufeffmodel,learning_rate\r\na,0.1\r\nb,2\r\n"),
        ("t.csv", "sep=;\nModel;Learning Rate\na;0.1\n;\n\nb;2\n"),
        ("t.csv", 'Runs, March\n\n"model", "learning_rate",\n a , 0.1,\nb,2,\n'),
        ("t.csv", "What,How\nmodel,learning_rate\na,0.1\nmodel,learning_rate\nb,2\n"),
        ("t.csv", ',model,note,learning_rate\n0,a,"x;\n""y""",0.1\n1,b,,2\n'),
        ("t.tsv", "model\tlearning_rate\na\t0.1\nb\t2\n"),
        ("t.json", '[{"model": "a", "learning_rate": 0.1}, {"learning_rate": 2, "model": "b"}]'),
        ("t.jsonl", '{"model":"a","learning_rate":0.1}\n\n# x\n{"model":"b","learning_rate":2}'),
        ("t.ndjson", '[{"model":"a","learning_rate":0.1},\n{"model":"b","learning_rate":2}]'),
    ],
)
def test_however_it_was_saved(table, name, text):
    jobs = table(name, text).graph.jobs
    assert (jobs.names, jobs.commands) == (["a", "b"], ["0.1", "2"])


def test_a_row_that_may_be_a_total_is_neither_dropped_nor_run(table):
    with pytest.raises(SpecError, match=r"t\.csv:4.*may be a total"):
        table("t.csv", "model,learning_rate\nmin,1\nmax,2\nsum,3\n")
    moved = table("t.csv", "model,learning_rate\nsum,3\nmin,1\nmax,2\n")
    assert moved.graph.jobs.names == ["sum", "min", "max"]


def test_one_column_is_not_split_at_other_delimiters(table):
    assert table("t.csv", "model\na;b\nc;d\n", "x").graph.jobs.names == ["a;b", "c;d"]


def test_braces_with_spaces_inside_are_left_alone(table):
    assert table("t.csv", "model\na\n", "{ model }").graph.jobs.commands == ["{ model }"]


def test_json_rows_may_differ_in_keys_that_the_spec_does_not_use(table):
    rows = '[{"model": "007", "x": {"a": [true]}}, {"model": 1.0, "x": null, "y": 1}]'
    jobs = table("t.json", rows, "{x}").graph.jobs
    assert (jobs.names, jobs.commands) == (["007", "1.0"], ['{"a":[true]}', "null"])


def test_a_row_that_may_hold_units_is_neither_dropped_nor_run(table):
    with pytest.raises(SpecError, match=r"t\.csv:2.*may hold units"):
        table("t.csv", "model,learning_rate\nname,1/s\na,1\nb,2\n")
    moved = table("t.csv", "model,learning_rate\na,1\nb,2\nc,auto\n")
    assert moved.graph.jobs.commands == ["1", "2", "auto"]


def test_the_error_of_a_formula_is_refused_in_a_column_that_is_used(table):
    with pytest.raises(SpecError, match=r"t\.csv:3: 'learning_rate' is #DIV/0!"):
        table("t.csv", "model,learning_rate\na,1\nb,#DIV/0!\n")
    unused = table("t.csv", "model,learning_rate,note\na,1,#N/A\n")
    assert unused.graph.jobs.commands == ["1"]


def test_a_gap_among_numbers_gets_a_warning(table):
    (warning,) = table("t.csv", "model,learning_rate\na,1\nb,\n", "x {learning_rate}").warnings
    assert "t.csv:3: 'learning_rate' is empty" in warning


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "model,learning_rate\n", "t.csv:1: the table has no rows"),
        ("t.csv", "", "t.csv:1: the table has no rows"),
        ("t.csv", "model,learning_rate\na,1\nb\n", "t.csv:3: the row has 1 cell"),
        ("t.csv", "model,learning_rate\na,0,1\n", "t.csv:2: the row has 3 cells"),
        ("t.csv", 'model,learning_rate\na,"1\nb,2\n', "t.csv:2: a quote is never closed"),
        ("t.csv", "model;learning_rate\na;0,1\n", "t.csv:2: '0,1' may be a number"),
        ("t.csv", "model,model\na,b\n", "t.csv:1: two columns"),
        ("t.csv", "a,1\nb,2\nc,3\n", "{model} is not one of its parameters"),
        ("t.csv", "model,learning_rate\n,1\n", "empty after expansion"),
        ("t.json", '[{"model": 1},\n2]', "t.json:2: a row must be an object"),
        ("t.jsonl", '{"model": 1}\n{"model": [NaN]}', "t.jsonl:2: nan"),
        ("t.jsonl", '{"model":1}\n\n{"other":2}', "t.jsonl:3: this row has no 'model'"),
        ("t.json", '[{"other":1},\n{"model":2}]', "t.json:1: this row has no 'model'"),
        ("t.jsonl", '{"model":1}\n{"model":', "t.jsonl:2: not valid JSON"),
        ("t.xlsx", "", "must end in"),
    ],
)
def test_bad_tables(table, name, text, message):
    with pytest.raises(SpecError) as caught:
        table(name, text)
    assert message in str(caught.value)


def test_a_shared_table(write):
    write("t.csv", "n\n1\n2\n")
    result = graph(
        job("a{n}", use_parameters_file=True),
        files=[{"name": "f{n}", "path": "{n}.txt", "use_parameters_file": True}],
        parameters_file="t.csv",
    )
    assert (result.jobs.names, result.files[1].path) == (["a1", "a2"], "2.txt")


@pytest.mark.parametrize(
    ("fields", "top", "cause"),
    [
        ({"use_parameters_file": True}, {}, "needs a 'parameters_file'"),
        ({"parameters_file": "t.csv", "use_parameters_file": True}, {}, "not both"),
        ({"parameters_file": "t.csv", "parameters": {"i": 1}}, {}, "cannot be combined"),
        ({}, {"parameters_file": "t.csv", "parameters": {"i": 1}}, "not both"),
    ],
)
def test_a_table_excludes_other_parameters(fields, top, cause):
    with pytest.raises(SpecError, match=cause):
        graph(job("a", **fields), **top)


def test_a_missing_column_gets_a_warning(table):
    (warning,) = table("t.csv", "model,lr\na,1\n", "{learning_rate} | awk '{print}'").warnings
    assert "{learning_rate}" in warning
