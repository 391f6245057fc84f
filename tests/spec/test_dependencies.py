import graphlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.helpers import graph, job, loaded, seeded, upstream
from torc.spec import SpecError
from torc.spec.cycles import find_cycle
from torc.spec.patterns import search_all


def files(*names):
    return [{"name": name, "path": f"/{name}"} for name in names]


def test_names_and_patterns_add_up():
    result = graph(
        job("last", depends_on=["b", "b", "a1"], depends_on_regexes=["a1", r"\d$"]),
        job("a{i}", parameters={"i": "1:2"}),
        job("b", depends_on="a2"),
    )
    assert upstream(result) == {"last": ["a1", "a2", "b"], "a1": [], "a2": [], "b": ["a2"]}


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ([job("first"), job("b", depends_on=["frist"])], "did you mean 'first'"),
        ([job("a", depends_on_regexes=["b"])], "matches no job"),
        ([job("a", depends_on_regexes=["("])], "not a valid regular expression"),
        ([job("a"), job("b", depends_on_regexes=["(?!b)a"])], "not a valid regular expression"),
        ([job("a", depends_on_regexes=["a"])], "a -> a"),
        ([job(a, depends_on=[b]) for a, b in ("xa", "ab", "bc", "ca")], "a -> b -> c -> a"),
        ([job("a", parameters={"i": "1:2"})], "each combination of i"),
    ],
)
def test_bad_graphs(jobs, message):
    with pytest.raises(SpecError, match=message):
        graph(*jobs)


def test_a_duplicate_name_gives_both_lines(refusal):
    error = refusal("""\
        name: a
        jobs:
          - {name: "a{i}", command: x, parameters: {i: "1:3"}}
          - {name: b, command: x}
          - {name: a2, command: x}
    """)
    assert str(error) == "spec.yaml:5: duplicate job name 'a2' (first on line 3)"


def test_an_error_is_placed_at_the_first_job_that_has_it():
    jobs = [job("a"), job("b", labels=["x,y"]), job("c"), job("d", labels=["x,y"])]
    with pytest.raises(SpecError, match=r"^jobs\[1\].labels: "):
        graph(*jobs)


def test_readers_wait_for_writers():
    spec = loaded(
        job("read", input_files=["f", "given"], input_user_data_regexes=["^u"]),
        job("write", output_file_regexes=["^f$"], output_user_data=["u"]),
        job("update", input_files=["g"], output_files=["g"]),
        job("set", output_user_data=["u"]),
        files=files("f", "g", "given"),
        user_data=[{"name": "u"}, {"data": 1}, {"data": 2}],
    )
    assert upstream(spec.graph) == {"read": ["write", "set"], "write": [], "update": [], "set": []}
    assert spec.summary["dependency_count"] == 2
    assert spec.graph.jobs.details[0].input_files == (0, 2)


def test_a_cycle_through_files():
    jobs = [job(a, input_files=[a], output_files=[b]) for a, b in ("ab", "ba")]
    with pytest.raises(SpecError, match="a -> b -> a"):
        graph(*jobs, files=files("a", "b"))


def test_tokens_are_filled_and_linked():
    spec = loaded(
        job("w{i}", "make ${files.output.f{i}}", parameters={"i": "1:2"}),
        job("r", "${user_data.input.u} ${files.input.f1}", input_files=["f2"]),
        job("s{i}", invocation_script="sh ${files.input.f2}", parameters={"i": 1}),
        files=files("f1", "f2"),
        user_data=[{"name": "u", "data": {"a": [1, "b"]}}],
    )
    jobs = spec.graph.jobs
    assert jobs.commands[1:3] == ["make /f2", '{"a":[1,"b"]} /f1']
    assert jobs.details[3].invocation_script == "sh /f2"
    assert jobs.dependencies[2:] == [(0, 1), (1,)]


def test_a_token_has_the_data_as_it_was_spelled_or_else_the_name(load):
    result = load("""
        name: a
        user_data: [{name: set, data: [3.10, 3e10, 007]}, {name: unset}]
        jobs:
          - {name: read, command: "${user_data.input.set} ${user_data.input.unset}"}
          - {name: write, command: "${user_data.output.unset}"}
    """).graph
    assert result.jobs.commands == ['[3.10,3e10,"007"] unset', "unset"]
    assert upstream(result)["read"] == ["write"]


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        ("${files.input.tabel}", "unknown file 'tabel'; did you mean 'table'"),
        ("${user_data.output.12}", "taken for an id"),
    ],
)
def test_a_token_that_cannot_be_filled_is_refused(token, cause):
    with pytest.raises(SpecError, match=cause):
        graph(job("a", token), files=files("table"), user_data=[{"name": "12"}])


def test_user_data_is_expanded_in_values_only():
    entry = {"name": "u{i}", "data": {"{i}": ["{i}", 5]}, "parameters": {"i": "1:2"}}
    assert graph(user_data=[entry]).user_data[1].data == {"{i}": ["2", 5]}


@pytest.mark.parametrize("swept", [True, False])
@pytest.mark.parametrize(
    "link",
    [
        {"depends_on": [f"a{i}" for i in range(5000)]},
        {"depends_on_regexes": ["^a"], "depends_on": ["a1"]},
        {"input_file_regexes": ["^f"]},
        {"input_files": ["all"], "depends_on": ["a1"]},
    ],
)
def test_many_after_many_share_one_tuple(link, swept):
    each = {"parameters": {"i": "0:4999"}}
    after = [job("b{i}", **each, **link)] if swept else [job(f"b{i}", **link) for i in range(5000)]
    spec = loaded(
        job("a{i}", output_files=["f{i}", "all"], **each),
        *after,
        files=[{"name": "f{i}", "path": "{i}", **each}, *files("all")],
    )
    jobs = spec.graph.jobs
    assert spec.summary["dependency_count"] == 25_000_000
    assert len(set(map(id, jobs.dependencies[5000:]))) == 1
    assert len(set(map(id, jobs.profiles))) == (1 if swept else 2)  # With and without parameters.


def test_an_aliased_list_is_shared_too(load):
    names = ", ".join(f"a{i}" for i in range(5000))
    jobs = [
        "{name: 'a{i}', command: x, parameters: {i: '0:4999'}}",
        f"{{name: b, command: x, depends_on: &all [{names}]}}",
        *(f"{{name: b{i}, command: x, depends_on: *all}}" for i in range(4999)),
    ]
    spec = load("name: a\njobs:\n- " + "\n- ".join(jobs))
    assert spec.summary["dependency_count"] == 25_000_000


def test_a_deep_chain_and_a_deep_cycle():
    parameters = {"i": "1:50000", "next": "2:50001"}
    links = job("c{i}", depends_on=["c{next}"], parameters=parameters, parameter_mode="zip")
    assert loaded(links, job("c50001")).summary["dependency_count"] == 50_000
    with pytest.raises(SpecError, match=r"c10 -> \(49,986 more\) -> .* -> c50001 -> c1 "):
        graph(links, job("c50001", depends_on=["c1"]))


def test_each_instance_may_have_its_own_pattern():
    result = graph(
        job("sim_{i}_{k}", parameters={"i": "1:20000", "k": "1:2"}),
        job("post_{i}", depends_on_regexes=["^sim_{i}_.*$"], parameters={"i": "1:20000"}),
    )
    assert result.jobs.dependencies[40_000:] == [(n, n + 1) for n in range(0, 40_000, 2)]


@pytest.mark.parametrize(
    "pattern", ["^(a+)+$", "(a|aa)*$b", "a*" * 30 + "b", "a?" * 60 + "a" * 60 + "b"]
)
def test_a_catastrophic_pattern_ends(pattern):
    with pytest.raises(SpecError, match="matches no job"):
        graph(job("a" * 60 + "!"), job("x", depends_on_regexes=[pattern]))


@pytest.mark.parametrize("pattern", ["^[[:alpha:]]1", r"\p{Ll}1\z", "(?i)A1", r"(?P<n>a)\d"])
def test_re2_syntax(pattern):
    assert graph(job("a1"), job("b", depends_on_regexes=[pattern])).jobs.dependencies[1] == (0,)


pieces = st.sampled_from(
    [*"ab1_.^$|", "ab", r"\.", r"\d", ".*", "a+", "b?", "1{2}", "[a1]", "[^]a]", "(a|b)", "(?:_1)?"]
)


@seeded
@given(
    st.sets(st.lists(pieces, min_size=1, max_size=5).map("".join), min_size=6, max_size=15),
    st.lists(st.text("ab1_.", min_size=1, max_size=6), min_size=10, max_size=30),
)
def test_searching_many_patterns_equals_searching_each(patterns, names):
    for pattern, found in search_all(patterns, names):
        assert set(found) == {n for n, name in enumerate(names) if re.search(pattern, name)}


@seeded
@given(st.data())
def test_find_cycle_agrees_with_graphlib(data):
    size = data.draw(st.integers(1, 12))
    sets = data.draw(st.lists(st.lists(st.integers(0, size - 1), max_size=2), min_size=1))
    dependencies = [data.draw(st.sampled_from([[], *sets])) for _ in range(size)]
    cycle = find_cycle(dependencies)
    if cycle is None:
        graphlib.TopologicalSorter(dict(enumerate(dependencies))).prepare()
    else:
        assert all(cycle[n] in dependencies[cycle[n - 1]] for n in range(len(cycle)))
