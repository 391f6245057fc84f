from decimal import Decimal
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.helpers import graph, job, loaded, seeded
from torc.spec import SpecError, spec_from_data
from torc.spec.sweeps.parameters import make_grid


@pytest.mark.parametrize(
    ("written", "template", "expected"),
    [
        ("1:3", "{x}", "1 2 3"),
        ("{1:3}", "{x:03d}", "001 002 003"),
        ("10:1:-4", "{x}", "10 6 2"),
        ("0.1:0.3:0.1", "{x}", "0.1 0.2 0.3"),
        ("0:1:0.5", "{x:.2f}", "0.00 0.50 1.00"),
        ("1.0:2.0", "{x} {x:02d}", "1 01 2 02"),
        ("1e-5:2e-5:1e-5", "{x}", "0.00001 0.00002"),
        ("[1.0, 1e-5, 007, a b, '5', 'c,d',]", "{x}", "1.0 1e-5 007 a b 5 c,d"),
        ("[007, 3.10]", "{x:s}", "007 3.10"),
        ("[1, 0.5, word]", "{x:.2f}", "1.00 0.50 word"),
        ([1.0, "http://a", True, [1, 2]], "{x}", "1.0 http://a true [1,2]"),
        (255, "{x:#x} {x:>4} {x:.1e}", "0xff  255 2.6e+02"),
        (
            "word",
            "${x} ${x:-a} {y} {{x}} {x: 1} ${A:-{x}}",
            "${x} ${x:-a} {y} {word} {x: 1} ${A:-word}",
        ),
        (["{x}"], "{x}", "{x}"),
        ("[007, 3e10, 1e23, 0.5]", "{x:d}", f"7 30000000000 1{'0' * 23} 0.5"),
        ("[007, 3.10]", "{x:_>5} {x:05}", "__007 00007 _3.10 003.1"),
        ("[1234e56, 9f86d08]", "{x:.4}", "1234 9f86"),
        ("{word}", "{x}", "{word}"),
        (range(2), "{x}", "0 1"),
    ],
)
def test_values(written, template, expected):
    assert " ".join(make_grid({"x": written}).fill(template)) == expected


@pytest.mark.parametrize(
    ("written", "template", "cause"),
    [
        ("5:1", "{x}", "is empty"),
        ("1:5:0", "{x}", "step of zero"),
        ("http://a", "{x}", "write a list"),
        ("1:2:3:4", "{x}", "not a range"),
        ("0:1e300:1e-300", "{x}", "limit"),
        ("1:99999999999", "{x}", "limit"),
        ("@nowhere", "{x}", "no file 'nowhere'"),
        (None, "{x}", "needs a value"),
        ("1:2", "{x:03z}", "not a format"),
        ("1:2", "{x:0999999999d}", "limit"),
        (["a\0"], "{x}", "NUL"),
    ],
)
def test_bad_values(written, template, cause):
    with pytest.raises(SpecError, match=cause):
        make_grid({"x": written}).fill(template)


@seeded
@given(
    st.integers(-999, 999), st.integers(-99, 99).filter(bool), st.integers(1, 40), st.integers(0, 6)
)
def test_ranges_do_not_drift(start, step, count, places):
    exact = [Decimal(start + n * step).scaleb(-places) for n in range(count)]
    written = f"{exact[0]:f}:{exact[-1]:f}:{Decimal(step).scaleb(-places):f}"
    assert list(map(Decimal, make_grid({"x": written}).fill("{x}"))) == exact


@seeded
@given(st.lists(st.lists(st.integers(0, 99), max_size=3), min_size=3, max_size=3))
def test_a_product_is_in_the_order_written(axes):
    filled = make_grid(dict(zip("cab", axes, strict=True))).fill("{a}-{c:02d}-{b}-{a}.")
    assert filled == [f"{a}-{c:02d}-{b}-{a}." for c, a, b in product(*axes)]


def test_zip():
    entry = job("{a}{b}", parameters={"a": "1:2", "b": "[x,y]"}, parameter_mode="zip")
    assert graph(entry).jobs.names == ["1x", "2y"]
    with pytest.raises(SpecError, match="'a' has 3, 'b' has 2"):
        graph(entry | {"parameters": {"a": "1:3", "b": "[x,y]"}})


def test_shared_parameters_need_opting_in():
    spec = loaded(
        job("a{i}", use_parameters=["i", "ii"]),
        job("b{i}{j}", use_parameters=["j"], parameters={"i": 7}),
        job("c{i}"),
        parameters={"i": "1:2", "j": "[5]"},
        env={"I": "{i}", "J": "{j:02d}"},
    )
    assert spec.graph.jobs.names == ["a1", "a2", "b75", "c{i}"]
    assert spec.graph.settings.env == {"I": "1:2", "J": "05"}
    assert "'ii'" in spec.warnings[0]
    assert "{i} in the name" in spec.warnings[1]


def test_an_entry_has_both_its_own_parameters_and_the_shared_ones_that_it_uses():
    entry = job("{a}{b}{c}", use_parameters=["a", "b", "unused"], parameters={"b": 0, "c": "1:2"})
    shared = {"a": "[x,y]", "b": "1:9", "unused": "1:9"}
    assert graph(entry, parameters=shared).jobs.names == ["x01", "x02", "y01", "y02"]
    with pytest.raises(SpecError, match=r"'seeds', which is not among.*did you mean 'seed'"):
        graph(job("a", "run {seeds}", use_parameters=["seeds"]), parameters={"seed": 1})


def test_a_bad_shared_parameter_is_blamed_where_it_is_written(refusal):
    error = refusal(
        "name: a\nparameters:\n  i: 5:1\njobs:\n- {name: a, command: b, use_parameters: [i]}"
    )
    assert error.line == 3


def test_an_empty_list_leaves_its_entry_out_with_a_warning():
    spec = loaded(job("a{i}", parameters={"i": []}), job("b"))
    assert (spec.graph.jobs.names, len(spec.warnings)) == (["b"], 1)


def test_parameters_fill_every_text_of_a_job():
    entry = job(
        "a_{os}",
        labels=["{os}"],
        env={"OS": "{os}", "FIXED": "1"},
        workdir="/{os}",
        invocation_script="run",
        tags=[{"std.ResourceTag": {"resource_class": "big_{os}"}}],
        parameters={"os": ["x", "y"]},
    )
    jobs = graph(entry).jobs
    profile, details = jobs.profiles[1], jobs.details_of(0, len(jobs))[1]
    assert (profile.labels, profile.tag.resource_class) == (("y",), "big_y")
    assert (profile.env, profile.invocation_script) == ((("FIXED", "1"),), "run")
    assert (details.env, details.workdir) == ((("OS", "y"),), "/y")


@pytest.mark.parametrize(
    "jobs",
    [
        [job("{a}{b}{c}", parameters=dict.fromkeys("abc", "1:9999999"))],
        [job("{a}{b}", parameters=dict.fromkeys("ab", "0:1:0.0001"))],
        [job(name + "{i}", parameters={"i": "1:6000000"}) for name in "ab"],
    ],
)
def test_too_many_jobs_are_refused_before_expanding(jobs):
    with pytest.raises(SpecError, match="the limit is 10,000,000"):
        graph(*jobs)


def test_too_much_text_is_refused_before_expanding():
    with pytest.raises(SpecError, match="characters"):
        graph(job("{i}", "x" * 10**6 + "{i}", parameters={"i": "1:10000"}))


def test_files_are_found_beside_the_spec_then_in_the_working_directory(write, load):
    write("a.txt", "wrong")
    write("specs/a.txt", b"\xef\xbb\xbf# note\r\n one \r\n\r\n2\r\n")
    write("b.txt", "x")
    text = "name: a\njobs: [{name: '{a}{b}', command: c, parameters: {a: '@a.txt', b: '@b.txt'}}]"
    assert load(text, "specs/spec.yaml").graph.jobs.names == ["onex", "2x"]


def test_variables(monkeypatch):
    monkeypatch.setenv("ROOT", "/data")
    result = graph(
        job("a{i}", "{root}/{i} ${root} {} {n:02d}", priority="{n}", parameters={"i": "1:{n}"}),
        variables={"root": "${env:ROOT}/x", "n": 2},
    )
    assert result.jobs.commands == ["/data/x/1 ${root} {} 02", "/data/x/2 ${root} {} 02"]
    assert result.jobs.priorities == [2, 2]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"roots": "a"}, r"jobs\[0\].command: .* 'root'; did you mean 'roots'"),
        ({"root": "a", "i": "b"}, "both a variable and a parameter"),
        ({"root": "{other}"}, "cannot refer"),
        ({"a-b": "c"}, "letters, digits"),
        ({"root": "${env:TORC_NO_A}", "b": "${env:TORC_NO_B}"}, "TORC_NO_A, TORC_NO_B"),
    ],
)
def test_bad_variables(variables, cause):
    with pytest.raises(SpecError, match=cause):
        graph(job("a{i}", "{root}", parameters={"i": "1:2"}), variables=variables)


def test_loading_leaves_the_tree_as_it_was():
    tree = {"name": "{v}", "variables": {"v": "x"}, "jobs": []}
    assert spec_from_data(tree).tree == {"name": "{v}", "variables": {"v": "x"}, "jobs": []}


def test_a_swept_variable_reaches_each_job_however_the_jobs_are_sliced():
    env = {"N": "{i}", "OUT": "out/{i}", "ALL": "same"}
    jobs = graph(job("a"), job("b{i}", env=env, parameters={"i": "1:3"}), job("c")).jobs
    expected = [(), *((("N", n), ("OUT", f"out/{n}")) for n in "123"), ()]
    for start in range(6):
        for stop in range(start, 7):
            assert [each.env for each in jobs.details_of(start, stop)] == expected[start:stop]
    assert jobs.profiles[1].env == (("ALL", "same"),)
