"""Defines every setting and its default. The larger sections have modules of their own."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs

from torc.model.context import DEFAULT_OUTPUT_DIR
from torc.model.errors import InvalidInput
from torc.settings import cluster
from torc.settings.merge import APPENDED, BESIDE_FILE
from torc.settings.sections import Amount, Count
from torc.settings.supervisor import SupervisorSettings


class RunSettings(msgspec.Struct, frozen=True):
    """Defaults for the `torc run` flags of the same names. None means detect."""

    max_parallel_jobs: Count | None = None
    num_cpus: Count | None = None
    memory_gb: Annotated[float, msgspec.Meta(gt=0)] | None = None
    num_gpus: Amount | None = None
    pin: bool = False


def _default_home() -> Path:
    return platformdirs.user_state_path("torc", appauthor=False)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The value of every setting, after all layers are merged."""

    url: str = ""
    """The broker. Empty means the access file's, or else the embedded server."""
    password: str = ""
    access_file: Annotated[Path | None, BESIDE_FILE] = None
    namespace: str = "default"
    home: Annotated[Path, BESIDE_FILE] = msgspec.field(default_factory=_default_home)
    listen: str = ""
    """HOST[:PORT] of the embedded server's listener, for when it is turned on."""
    server_program: str = ""
    trusted_folders: Annotated[tuple[Path, ...], APPENDED, BESIDE_FILE] = ()
    format: Literal["table", "json", "csv"] = "table"
    log_level: Literal["error", "warn", "warning", "info", "debug", "trace"] = "info"
    output_dir: Path = Path(DEFAULT_OUTPUT_DIR)
    task_libraries: Annotated[tuple[Path, ...], APPENDED, BESIDE_FILE] = ()
    file_cache_dir: Annotated[Path | None, BESIDE_FILE] = None
    """Where a runner keeps the inputs that it has been sent. None is `file_cache` in `home`."""
    file_cache_gb: Annotated[float, msgspec.Meta(ge=0, le=2**30)] = 10
    run: RunSettings = RunSettings()
    runner: cluster.RunnerSettings = msgspec.field(default_factory=cluster.RunnerSettings)
    hpc: cluster.HpcSettings = msgspec.field(default_factory=cluster.HpcSettings)
    supervisor: SupervisorSettings = SupervisorSettings()
    _origins: dict[str, str] = {}
    _config_file: str = ""

    def __post_init__(self) -> None:
        # The name becomes part of every key, and of the pattern in an ACL.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", self.namespace):
            raise InvalidInput(
                f"namespace {self.namespace!r} must be 1 to 64 letters, digits, '_', '.' or '-', "
                "and start with a letter or digit"
            )

    def __repr__(self) -> str:
        return f"Settings(namespace={self.namespace!r}, home={self.home!r}, ...)"

    @property
    def config_file(self) -> str:
        """The absolute path of the file that was named with --config or TORC_CONFIG, if any."""
        return self._config_file

    def origin(self, key: str) -> str:
        """The file, variable or flag that a dotted key's value came from, or `default`."""
        while key and key not in self._origins:
            key = key.rpartition(".")[0]
        return self._origins.get(key, "default")
