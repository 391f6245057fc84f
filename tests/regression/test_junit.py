"""JUnit reports, read back with an XML parser."""

from xml.etree import ElementTree

import pytest

from torc.services.triage import junit

EVERY_BYTE = "".join(f"\\{byte:03o}" for byte in range(256))
ODD_NAME = "a<b>&\"c' ]]> é\uffff"


@pytest.fixture
def report(cli):
    noise = rf"printf '{EVERY_BYTE}\357\277\276\355\240\200\n\033[31mError: <x> & ]]>\n'; exit 3"
    jobs = [
        {"name": "good", "command": "true"},
        {"name": ODD_NAME, "command": noise},
        {"name": "slow", "command": "sleep 600", "timeout": "0.1s"},
        {"name": "after", "command": "true", "depends_on": ["slow"]},
    ]
    jobs[3]["cancel_on_blocking_job_failure"] = True
    cli("run", cli.spec(jobs, name='night & "day"'), code=1)

    def read(*flags):
        text = cli("results", "list", 1, "-f", "junit", *flags).stdout
        (suite,) = ElementTree.fromstring(text.encode())
        return suite

    return read


def test_each_job_is_a_test_case_whatever_it_printed(report):
    suite = report()
    counts = [suite.get(key) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == ["4", "1", "1", "1"]
    assert {case.get("classname") for case in suite} == {suite.get("name")} == {'night & "day"'}
    assert {case.get("name"): [child.tag for child in case] for case in suite} == {
        "good": [],
        ODD_NAME.replace("\uffff", r"\uffff"): ["failure"],
        "slow": ["error"],
        "after": ["skipped"],
    }
    failure = suite.find("testcase/failure")
    assert (failure.get("message"), failure.get("type")) == ("Error: <x> & ]]>", "exit code 3")
    assert failure.text.startswith("Error: <x> & ]]>\n\n\\x00\\x01")
    assert float(suite[2].get("time")) >= 0.1


def test_filters_choose_results_and_names_stay_distinct(cli, report, monkeypatch):
    assert [case.get("name") for case in report("--status", "completed")] == ["good"]
    cli("rerun", 1, code=1)
    assert len({case.get("name") for case in report("--all-runs")}) == 5
    monkeypatch.setattr(junit, "OUTPUT_BYTES", 10)
    assert report().find("testcase/failure").text == "Error: <x> & ]]>"
