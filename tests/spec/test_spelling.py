"""A value reaches the command as it was written, from every source."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.helpers import graph, job, seeded
from torc.parsing.scalars import compact_json
from torc.spec.dump import dump_spec
from torc.spec.formats import json as json_format

IN_JSON = ["3.10", "3e10", "1.0", "1E-5", "-0", "0.10000000000000000001", "12345678901234567890123"]
IN_JSON5 = [*IN_JSON, "+1", ".50", "5.", "0x1F"]
IN_KDL = [*IN_JSON, "007", "+1", "1_000", "0xff", "0o17", "0b10"]
IN_TEXT = [*IN_JSON5, "007", "02134", "1234e56", "1_000", "True", "NULL", "no", "inf"]
ENTRY = {"name": "a{x}", "command": "{x}"}


@pytest.mark.parametrize(
    ("name", "head", "row", "values"),
    [
        ("t.csv", "x", "{}", IN_TEXT),
        ("t.tsv", "y\tx", "1\t{}", IN_TEXT),
        ("t.jsonl", "", '{{"x": {}}}', IN_JSON5),
    ],
)
def test_tables(write, name, head, row, values):
    write(name, "\n".join([head, *map(row.format, values)]))
    assert graph(ENTRY | {"parameters_file": name}).jobs.commands == values


def test_a_json_table(write):
    values = [*IN_JSON, '{"a":[1.50,2]}']
    write("t.json", "[" + ",".join(f'{{"x": {value}}}' for value in values) + "]")
    assert graph(ENTRY | {"parameters_file": "t.json"}).jobs.commands == values


def test_lists_in_text_and_single_values(write):
    write("values.txt", "\n".join(IN_TEXT))
    for written in ("@values.txt", f"[{', '.join(IN_TEXT)}]"):
        assert graph(ENTRY | {"parameters": {"x": written}}).jobs.commands == IN_TEXT
    for value in IN_TEXT:
        assert graph(ENTRY | {"parameters": {"x": value}}).jobs.commands == [value]


@pytest.mark.parametrize(
    ("name", "text", "separator", "values"),
    [
        (
            "a.yaml",
            "name: 1.10\nvariables: {v: 2.20}\nenv: {E: 3.30}\njobs:\n"
            "- {name: 'a{x}', command: '{x} {v}', timeout: 1.50, parameters: {x: [LIST]}}",
            ", ",
            IN_TEXT,
        ),
        (
            "a.json5",
            "{name: 1.10, /* 9.9 */ variables: {v: 2.20}, env: {E: 3.30}, jobs: [{name: 'a{x}',"
            "command: '{x} {v}', timeout: 1.50, parameters: {x: [LIST]}}]}",
            ", ",
            IN_JSON5,
        ),
        (
            "a.kdl",
            'name 1.10\nvariables v=2.20 /-w=9.9\nenv { E (f32)3.30; }\njob "a{x}" timeout=1.50 {\n'
            'command "{x} {v}"\nparameters { x LIST; }\n}',
            " ",
            IN_KDL,
        ),
    ],
)
def test_literals_of_each_format_even_when_written_back(load, name, text, separator, values):
    loaded = load(text.replace("LIST", separator.join(values)), name)
    result = loaded.graph
    assert result.jobs.commands == [f"{value} 2.20" for value in values]
    assert (result.settings.name, result.settings.env) == ("1.10", {"E": "3.30"})
    assert result.jobs.profiles[0].timeout_seconds == 1.5
    for format in ("yaml", "json"):
        assert load(dump_spec(loaded.tree, format), f"copy.{format}").graph == result


def test_a_format_makes_a_number_of_a_variable():
    result = graph(job("a", "{v} {v:.1f} {v:>6}"), variables={"v": "03.10"})
    assert result.jobs.commands == ["03.10 3.1  03.10"]


def test_task_parameters(load):
    text = '{"tasks": [{"name": "a", "run": "v${{ v }}", "with": {"v": [3.10, 1e3]}}]}'
    assert load(text, "flow.json").graph.jobs.commands == ["v3.10 1e3"]


_TEXTS = st.text(alphabet="1.0 \"'\\/*,:NaN", max_size=6).map(json.dumps)
_DOCUMENTS = st.recursive(
    st.sampled_from([*IN_JSON, "7", "true", "null"]) | _TEXTS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | st.dictionaries(_TEXTS, inner, max_size=3).map(
            lambda pairs: "{" + ",".join(f"{key}:{item}" for key, item in pairs.items()) + "}"
        )
    ),
)


@seeded
@given(_DOCUMENTS)
def test_any_json_is_read_without_a_change(text):
    assert compact_json(json_format.parse(text)) == text


def test_numbers_are_told_from_json5_keys_and_comments():
    tree = json_format.parse("{a1: 1.0, // 2.0\n NaN: NaN, Infinity: [-Infinity, 3.0]}")
    assert repr(tree) == "{'a1': 1.0, 'NaN': NaN, 'Infinity': [-Infinity, 3.0]}"
