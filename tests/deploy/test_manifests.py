"""The files under deploy/, as the tools that read them see them."""

import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support import ROOT

DEPLOY = ROOT / "deploy"
BIN = Path(sys.executable).parent


@pytest.mark.parametrize("missing", ["TORC_PASSWORD", "TORC_DASHBOARD_TOKEN"])
def test_compose_has_no_default_secret(compose, missing):
    result = compose(**{"TORC_PASSWORD": "a", "TORC_DASHBOARD_TOKEN": "b"} | {missing: ""})
    assert result.returncode != 0
    assert missing in result.stderr


def test_containers_are_unprivileged_checked_and_on_loopback(services):
    for service in services.values():
        assert service["user"].partition(":")[0] not in ("root", "0")
        assert service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert "hunter2" not in str([service.get("command"), service["healthcheck"]])
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
    optional = {name for name, service in services.items() if service.get("profiles")}
    assert optional == {"prometheus", "grafana"}
    assert not {"container_name", "ports"} & set(services["runner"])


def test_kustomize_builds_runners_that_scale_on_ready_jobs(tool, torc):
    result = tool("kustomize", "build", DEPLOY)
    assert (result.returncode, result.stderr) == (0, "")
    objects = list(yaml.safe_load_all(result.stdout))
    [scaled] = [found["spec"] for found in objects if found["kind"] == "ScaledJob"]
    assert scaled["triggers"][0]["metadata"]["query"] == 'sum(torc_ready_jobs{labels=""})'
    owners = [found["spec"] for found in objects if "template" in found.get("spec", {})]
    pods = [owner["template"]["spec"] for owner in [*owners, scaled["jobTargetRef"]]]
    assert all(pod["securityContext"]["runAsNonRoot"] for pod in pods)
    containers = [container for pod in pods for container in pod["containers"]]
    ours = [container for container in containers if container["image"].startswith("torc")]
    assert [container["image"] for container in ours] == ["torc:0.1.0"] * 3
    for program, *args in (container["command"] for container in ours):
        if program == "torc":
            torc(*args, "--help")


def test_a_kubernetes_runner_has_one_job_at_a_time_and_keeps_its_files(torc):
    scaled = yaml.safe_load((DEPLOY / "kubernetes" / "runners.yaml").read_text())
    [container] = scaled["spec"]["jobTargetRef"]["template"]["spec"]["containers"]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/work"]
    alone = {"name": "j{i}", "command": "mkdir only && sleep 0.2 && rmdir only"}
    large = {"name": "large", "command": "true", "resource_requirements": "large"}
    needs = [{"name": "large", "num_cpus": 1, "memory": "5g"}]
    workflow = torc.create(
        [alone | {"parameters": {"i": "1:2"}}, large], resource_requirements=needs
    )
    torc(*container["command"][1:], "--idle-timeout", "0.5")
    counts = torc.json("status", workflow)["jobs_by_status"]
    torc("server", "stop")
    assert (counts["completed"], counts["ready"]) == (2, 1)


@pytest.mark.parametrize("scope", ["system", "user"])
def test_systemd_accepts_the_units(tool, tmp_path, scope):
    for unit in (DEPLOY / "systemd" / scope).iterdir():
        text = unit.read_text().replace("/opt/torc/bin", str(BIN))
        (tmp_path / unit.name).write_text(text.replace("%h/.local/bin", str(BIN)))
    units = list(tmp_path.glob("*.service"))
    runtime = {"XDG_RUNTIME_DIR": str(tmp_path)}
    result = tool("systemd-analyze", f"--{scope}", "verify", *units, env=runtime)
    assert result.returncode == 0, result.stderr
    assert "torc" not in result.stdout + result.stderr


@pytest.mark.slow
def test_the_services_commands_and_flags_exist(torc):
    windows = ElementTree.parse(DEPLOY / "windows" / "torc-runner.xml")
    commands = {windows.findtext("arguments").removeprefix("-m torc ")}
    for unit in DEPLOY.glob("systemd/*/*.service"):
        lines = [line for line in unit.read_text().splitlines() if line.startswith("Exec")]
        commands |= {line.partition("/torc ")[2] for line in lines if "/torc " in line}
    assert len(commands) == 7
    for command in commands:
        torc(*shlex.split(command.replace("$FLAGS", "")), "--help")
