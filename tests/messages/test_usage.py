"""`Session.record_usage` takes each provider's own counts."""

from types import SimpleNamespace

import pytest

from tersely import Session
from tersely.messages.usage import usage_of
from tersely.store.events import Usage

ANTHROPIC = {"input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 0, "output_tokens": 5}
CHAT = {"prompt_tokens": 90, "prompt_tokens_details": {"cached_tokens": 80}, "completion_tokens": 5}
RESPONSES = {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 80}, "output_tokens": 5}
GEMINI = {"promptTokenCount": 90, "cachedContentTokenCount": 80, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}
GEMINI_SDK = {"prompt_token_count": 90, "cached_content_token_count": 80, "candidates_token_count": 5}


@pytest.mark.parametrize("counts", [ANTHROPIC, CHAT, RESPONSES, GEMINI, GEMINI_SDK, ANTHROPIC | CHAT])
def test_each_providers_counts_give_the_same_usage(counts):
    expected = Usage(fresh=10, read=80, output=5)
    assert usage_of(counts) == expected
    assert usage_of(SimpleNamespace(**counts)) == expected


def test_a_count_may_be_a_float():
    assert usage_of(CHAT | {"prompt_tokens": 90.0}) == usage_of(CHAT)


@pytest.mark.parametrize(
    "counts",
    [None, {}, {"prompt_tokens": None}, {"prompt_tokens": -1}, {"output_tokens": 15}, {"trafficType": "ON_DEMAND"}],
)
def test_a_reply_with_no_counts_has_no_usage(counts):
    assert usage_of(counts) is None


@pytest.mark.parametrize("counts", [90, "90", {"inputTokens": 90}, {"usage": CHAT}, {"input_tokens": "90"}])
def test_counts_that_cannot_be_used_are_an_error(counts):
    with Session() as session, pytest.raises(TypeError, match="usage"):
        session.record_usage("gpt-5.5", counts)
