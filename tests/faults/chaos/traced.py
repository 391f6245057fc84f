"""The function of the chaos run's calls. Workers import it, so it imports little."""

import os
import time

TRACE = "call_trace"


def traced(number, ticks, failures, padding, *inputs):
    """Write signs of life to the trace. Return the attempt's token, a sum and `padding`."""
    token, attempt = os.environ["TORC_ATTEMPT_TOKEN"], int(os.environ["TORC_ATTEMPT_ID"])
    with open(TRACE, "ab", buffering=0) as trace:
        trace.write(f"start {number} {token}\n".encode())
        for _ in range(
            ticks if attempt <= 3 else 1
        ):  # So that none is likely to lose five runners.
            time.sleep(0.05)
            trace.write(f"tick {number} {token}\n".encode())
        trace.write(f"end {number} {token}\n".encode())
    if attempt <= failures:
        os._exit(1) if number % 2 else 1 / 0
    return token, number + sum(each[1] for each in inputs), padding
