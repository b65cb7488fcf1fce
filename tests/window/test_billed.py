import pytest

from fourfold.core.window.calibration import billed
from fourfold_schemas.turns import Usage


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 10, "cache_read_input_tokens": 80},
        {"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": 80}},
        {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 80}},
    ],
)
def test_each_providers_usage_gives_the_same_bill(usage):
    assert billed(Usage(**usage)).model_dump() == {"fresh": 10, "cache_read": 80, "cache_write": 0}
