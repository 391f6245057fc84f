import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.helpers import seeded
from torc.model import units
from torc.model.errors import InvalidInput

MIB, GIB, HOUR = 1024**2, 1024**3, 3600


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        *((units.parse_memory, text, 2 * GIB) for text in ("2g", "2GB", "2Gi", " 2 G", 2 * GIB)),
        (units.parse_memory, "1.5g", 1536 * MIB),
        (lambda text: units.parse_memory(text, "MB"), "512", 512 * MIB),
        (units.parse_duration, "P0DT1H30M", 5400),
        (units.parse_duration, "1h 30m", 5400),
        (units.parse_duration, "P1W", 168 * HOUR),
        (units.parse_duration, "0.5s", 0.5),
        *((units.parse_walltime, text, 4 * HOUR) for text in ("04:00:00", "0-4", "PT4H", "4h")),
        *((units.parse_tag_walltime, text, 4 * HOUR) for text in ("4:00", "04:00", "PT4H", 240)),
        (units.parse_tag_walltime, "0:90", 5400),
        (units.gpus_in_gres, "gpu", 1),
        (units.gpus_in_gres, "gpu:4", 4),
        (units.gpus_in_gres, "gpu:a100", 1),
        (units.gpus_in_gres, "gpu:a100:2,lustre:9,gpu:2080:1", 3),
        (units.gpus_in_gres, "shard:2", 0),
    ],
)
def test_reads(parse, text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (units.parse_memory, "1024", "add a unit"),
        (units.parse_memory, "0g", "more than zero"),
        (units.parse_memory, "lots", "not an amount"),
        (units.parse_duration, "30", "with a unit"),
        (units.parse_duration, "P", "not a duration"),
        (units.parse_walltime, "4:00", "ambiguous"),
        (units.parse_walltime, 240, "ambiguous"),
        (units.parse_tag_walltime, "1:30:00", "H:MM"),
    ],
)
def test_refuses(parse, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse(text)


@seeded
@given(st.integers(1, 10**9))
def test_what_is_printed_reads_back(amount):
    assert units.parse_memory(units.format_memory(amount)) == amount
    assert units.parse_duration(units.format_duration(amount)) == amount
    assert units.parse_duration(units.format_iso_duration(amount)) == amount
    assert units.parse_walltime(units.format_walltime(amount)) == amount
