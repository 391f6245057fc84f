"""Calls on a real Windows Python, under Wine."""

import json
import sys

from tests.executor.functions import add
from tests.runner.conftest import site  # noqa: F401
from tests.runner.test_windows import WINE, pytestmark, windows  # noqa: F401
from tests.support import TIMEOUT
from torc import CallFailed, Executor

SCRIPT = """
import json, os, time, torc

def speak(number):
    print("said", number)
    return os.getpid()

with torc.Executor(1) as executor:
    spoken = [executor.submit(speak, number) for number in range(3)]
    answers = {
        "workers": len({each.result() for each in spoken}),
        "logs": [b"".join(torc.Client().log(each.job_id)).decode().split() for each in spoken],
        "large": len(executor.submit(bytes.upper, executor.submit(bytes, 99_999)).result()),
        "sum": executor.submit(sum, [executor.submit(abs, n) for n in range(500)]).result(),
        "error": type(executor.submit(divmod, 1, 0).exception()).__name__,
        "crash": executor.submit(os._exit, 5).exception().return_code,
        "timeout": executor.options(timeout=2).submit(time.sleep, 99).exception().cause,
    }
json.dump(answers, open("answers.json", "w"))
"""


def test_an_executor_works_on_windows(torc, windows):  # noqa: F811
    (torc.cwd / "script.py").write_text(SCRIPT)
    torc("run", WINE, "script.py")
    assert json.loads((torc.cwd / "answers.json").read_text()) == {
        "workers": 1,
        "logs": [["said", str(number)] for number in range(3)],
        "large": 99_999,
        "sum": sum(range(500)),
        "error": "ZeroDivisionError",
        "crash": 5,
        "timeout": "timeout",
    }


def test_a_windows_daemon_makes_calls_only_from_its_version_of_python(client, torc, windows):  # noqa: F811
    version = torc("run", WINE, "-V").stdout.split()[1].rpartition(".")[0]
    windows("--persistent")
    with Executor() as executor:
        future = executor.options(labels=["windows"]).submit(add, 1)
        error = future.exception(2 * TIMEOUT)
    if version == "{}.{}".format(*sys.version_info):
        assert future.result() == 2
    else:
        assert isinstance(error, CallFailed) and f"its runner has cpython {version}" in str(error)
