"""Converts reports and claims to and from the forms that the runners' scripts use."""

from collections.abc import Collection
from typing import Any

import msgspec

from torc.model.attempts import Claim, Report
from torc.store.connection.broker import Broker
from torc.store.jobs.shared_inputs import unpack
from torc.store.layout.rows import JobRow, encode_lines, read_profile

REPORTS_PER_CALL = 256


class _Claimed(msgspec.Struct, array_like=True, gc=False):
    """A claim as lua/lib/claims.lua writes it."""

    token: str
    workflow_id: int
    index: int
    run_id: int
    attempt_id: int
    retries_used: int
    row: JobRow
    origin: str
    versions: str
    added_after: int
    gpu_group: int
    is_ahead: bool
    is_awaited: bool


class Reply(msgspec.Struct, array_like=True):
    """The answer of lua/exchange.lua."""

    claims: list[_Claimed]
    stop: list[str]
    refused: list[str]
    draining: bool
    workflow_over: bool
    maintenance_in: int | None = None
    has_more: bool = False
    hand_back: bool = False


_decode_reply = msgspec.json.Decoder(Reply).decode


def read_reply(broker: Broker, answer: list[bytes]) -> tuple[Reply, list[Claim]]:
    """Decode the answer of an exchange. Long lists of inputs, which rows only name, are fetched."""
    reply, claims = _decode_reply(answer[0]), []
    profiles = {
        digest.decode(): (read_profile(text), text.partition(b" ")[0].decode())
        for digest, text in zip(answer[1::2], answer[2::2], strict=True)
    }
    for each in reply.claims:
        row, details = each.row, each.row.details
        profile, queue = profiles[row.profile]
        claim = Claim(
            each.token,
            each.workflow_id,
            each.index,
            each.run_id,
            each.attempt_id,
            each.retries_used,
            row.id,
            row.name,
            row.command,
            profile,
            unpack(broker, each.workflow_id, details) if details.shared_inputs else details,
            each.origin,
            each.gpu_group,
            queue,
            each.is_ahead,
            each.is_awaited,
            each.versions,
            each.added_after,
        )
        claims.append(claim)
    return reply, claims


def report_fields(reports: Collection[Report]) -> list[tuple[str | float, ...]]:
    """Convert reports to the form that the scripts read."""
    texts = encode_lines([report.measures for report in reports])
    return [
        (
            report.claim.token,
            report.outcome,
            report.measures.exec_seconds,
            report.retry_delay_seconds,
            measures.decode(),
            report.changes,
            int(report.started_at * 1000),
            int(report.ended_at * 1000),
        )
        for report, measures in zip(reports, texts, strict=True)
    ]


def reassertion(claim: Claim) -> dict[str, Any]:
    """Convert a claim to the form that lua/reassert.lua reads."""
    return {
        "token": claim.token,
        "workflow": claim.workflow_id,
        "origin": claim.origin,
        "index": claim.index,
        "added_after": claim.added_after,
        "run": claim.run_id,
        "attempt": claim.attempt_id,
        "retries": claim.retries_used,
        "name": claim.name,
        "command": claim.command,
        "gpu_group": claim.gpu_group,
    }
