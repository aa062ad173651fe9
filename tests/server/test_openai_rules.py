"""The scripted server must notice each fault that the tests with Codex rely on it to notice."""

import pytest
from server.openai_rules import Rules

DAMAGES = {
    "reasoning that was altered": lambda items: items[0].update(encrypted_content="other"),
    "reasoning without the item that it led to": lambda items: items[1].update(arguments="{}"),
    "reasoning that is repeated or out of order": lambda items: items.extend(items[:3]),
    "an output without its call": lambda items: items.append(items[2]),
    "a call without its output": lambda items: items.pop(2),
    "a call without its reasoning": lambda items: items.pop(3),
}


@pytest.mark.parametrize("fault", DAMAGES)
def test_each_fault_is_named(fault):
    rules = Rules()
    items = []
    for number in (1, 2):
        call = {"type": "function_call", "call_id": f"call_{number}", "name": "shell", "arguments": '{"cmd": "ls"}'}
        items += map(dict, rules.reply(call, number))
        items.append({"type": "function_call_output", "call_id": f"call_{number}", "output": "Makefile"})
    assert rules.faults(items) == rules.faults(items[3:]) == []  # a whole exchange may go
    DAMAGES[fault](items)
    assert rules.faults(items) == [fault]
