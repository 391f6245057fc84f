"""Decodes the record of a workflow's stage, counts and times."""

import msgspec


class WorkflowRecord(msgspec.Struct):
    """A workflow's record as lua/lib/workflows.lua stores it. Times are in milliseconds."""

    stage: str
    run: int
    counts: dict[str, int]
    exec_seconds: float
    created_at: int
    started: bool = False
    canceled: bool = False
    halted: bool = False
    plan: str = ""
    unshared: bool = False
    dropped: int = 0
    flaky: int = 0
    author: str = ""
    revision: int = 0
    first_claim_at: int | None = None
    finished_at: int | None = None
    active_since: int | None = None
    active_ms: int = 0
    editing: bool = False
    additions: list[tuple[int, str]] = []
    """For each restart of the broker, the index of the first job added after it, and its time."""


decode_record = msgspec.json.Decoder(WorkflowRecord, strict=False).decode
