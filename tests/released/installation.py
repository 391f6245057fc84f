"""A Python environment that holds the released torc, and can be upgraded to the present one."""

import json
import os
import subprocess
import sysconfig
import venv
from pathlib import Path

from tests.support import ROOT, Torc

RELEASE = "5a1ef92"
HERE = Path(__file__).parent


class Installation(Torc):
    """Runs `torc` from the source in `source`. The libraries are those of the tests."""

    def __init__(self, folder, source, cwd, **env):
        venv.create(folder, symlinks=True)
        self.python, self.program = folder / "bin/python", str(folder / "bin/torc")
        for name in ("torc", "pytorc"):
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec "{self.python}" -P -m torc "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        super().__init__(cwd, **env)
        self.env["PATH"] = f"{folder}/bin:{env.get('PATH', os.environ['PATH'])}"
        self._paths = next(folder.glob("lib/*/site-packages")) / "torc.pth"
        self.install(source)

    def install(self, source):
        """Replace the code, as `pip install` would. Processes that are running keep theirs."""
        self._paths.write_text(f"{source}\n{source}/workers\n{sysconfig.get_path('purelib')}\n")
        assert Path(self.run_python("-Pc", "import torc; print(*torc.__path__)")) == source / "torc"

    def upgrade(self):
        self.install(ROOT)

    def run_python(self, *args, input=None, env=None):
        """Run this environment's Python, and return what it prints."""
        ended = subprocess.run(
            [self.python, *args],
            cwd=self.cwd,
            env=os.environ | self.env | (env or {}),
            input=input,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout.removesuffix("\n")

    def try_each(self, commands, **env):
        """Run command lines in one process, which is quick, and map each to how it ended."""
        printed = self.run_python(
            "-P", HERE / "run_commands.py", input="\n".join(commands), env=env
        )
        return {
            line: subprocess.CompletedProcess(line, *rest) for line, *rest in json.loads(printed)
        }

    def each(self, commands, **env):
        """Run command lines that must succeed, and map each to its output, parsed if it is JSON."""
        outputs = {}
        for line, ended in self.try_each(commands, **env).items():
            assert ended.returncode == 0, f"torc {line}\n{ended.stderr}"
            outputs[line] = json.loads(ended.stdout) if "-f json" in line else ended.stdout
        return outputs

    def settings(self, flags="", **env):
        """The value of every setting."""
        (shown,) = self.each([f"-f json config show {flags}"], **env).values()
        return {item["key"]: item["value"] for item in shown["items"]}


def differences(old, new, ignored, path=""):
    """Describe each value of `old` that `new` lacks or has changed. New keys are no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, old[key], new.get(key, "<absent>")) for key in old if key not in ignored]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = zip(range(len(old)), old, new, strict=True)
    else:
        return [] if old == new else [f"{path}: {old!r:.300} became {new!r:.300}"]
    return [line for key, *both in pairs for line in differences(*both, ignored, f"{path}/{key}")]


def assert_kept(old, new, ignored=()):
    """Fail with a list of all differences. The keys in `ignored` do not count, at any depth."""
    found = differences(old, new, ignored)
    assert not found, "\n".join(found)
