"""Converts a runner's offer to the form that the claim script reads."""

from typing import Any

from torc.model.attempts import Offer
from torc.store.layout.rows import digest, encode, escape, label_text

UNLIMITED = 10**12


def script_offer(offer: Offer) -> dict[str, Any]:
    """Work out a runner's class, its capacity by node and in total, and its lease."""
    capacity = offer.capacity
    cpus, memory, jobs = (
        UNLIMITED if amount is None else amount
        for amount in (capacity.num_cpus, capacity.memory_mib, capacity.max_parallel_jobs)
    )
    node = {
        "cpus": cpus,
        "memory": memory,
        "gpus": capacity.num_gpus,
        "nodes": capacity.num_nodes,
        "labels": f",{label_text(offer.labels)},",
        "placement": escape(offer.placement),
        "only": escape(offer.scheduler) if offer.strict_scheduler else "",
    }
    if offer.declared_only:
        node["declared"] = True
    shared = capacity.num_nodes if capacity.spreads else 1
    pooled = (min(amount * shared, UNLIMITED) for amount in (cpus, memory, capacity.num_gpus))
    fields: dict[str, Any] = {
        "scope": str(offer.workflow_id or 0),
        "class": digest(encode((offer.workflow_id, class_of(node)))),
        "node": node,
        "total": [*pooled, jobs],
        "scheduler": escape(offer.scheduler),
    }
    if capacity.spreads:
        fields["whole_gpus"] = True  # Slurm gives no step a part of a device.
    if offer.lease_seconds is not None:
        fields["lease"] = round(offer.lease_seconds * 1000)
    return fields


def class_of(node: dict[str, Any]) -> dict[str, Any]:
    """The node of a runner's class. Like machines differ by a few MiB, so memory is rounded up."""
    step = 2 ** max(int(node["memory"]).bit_length() - 3, 0)
    return node | {"memory": -(-node["memory"] // step) * step}
