"""What a digest says, what its id brings back, and what else a message keeps."""

import json

import pytest

from tersely.support.settings import Settings

WRAPS = {
    "plain": str,
    "tags": lambda text: f"<returncode>0</returncode>\n<output>\n{text}</output>",
    "json": lambda text: json.dumps({"returncode": 0, "output": text}),
}
PADDING = "".join(f"the basket holds {i} apples and a few pears\n" for i in range(50))


@pytest.fixture
def eager(agent):
    return lambda *args, **options: agent(*args, settings=Settings(cache_prices="1,1"), **options)


def test_a_digest_says_what_ran_how_it_ended_and_why(eager):
    a = eager()
    a.run("make shop", f"{PADDING}cart.c:7:3: error: unknown type name 'money_t'\nmake: *** [shop] Error 1\n", 2)
    a.run("make till", "till.c:1:1: error: expected ';'\n", 2)
    assert a.until_aged(0).splitlines() == [
        f"[aged make, exit 2; tersely show {a.id(0)}]",
        "cart.c:7:3: error: unknown type name 'money_t'",
        "make: *** [shop] Error 1",
    ]


def test_the_exit_code_may_come_from_the_hosts_wrapping(eager):
    a = eager()
    a.use("bash", {"command": "./check"}, f"<returncode>3</returncode>\n<output>\n{PADDING}</output>")
    a.run("./other", "", 1)
    assert a.until_aged(0).startswith("[aged check, exit 3; ")


def test_names_stay_once_and_data_does_not(eager):
    a = eager()
    rows = "".join(f"row{i} 0x{i * 7919:08x}\n" for i in range(100, 200))
    a.run("cat one.py", f"{PADDING}import tax_tables\nclass PriceList: version = '2.31.0'\nцена_товара\n{rows}")
    a.run("cat two.py", f"{PADDING.upper()}import tax_tables, one.py\n")
    a.until_aged(1)
    words = " ".join(a.results[:2]).split()
    assert [words.count(name) for name in ("tax_tables", "PriceList", "2.31.0", "цена_товара")] == [1, 1, 1, 1]
    assert "one.py" not in words  # the agent typed it, so it is still there
    assert len(words) < 25


def test_found_files_keep_their_folders(eager):
    a = eager()
    a.use(
        "bash", {"command": "grep -rn apples ."}, f"src/shop/cart.py:1:a\nsrc/shop/till.py:2:b\nlib/tax.py:3:{PADDING}"
    )
    assert a.until_aged(0).endswith("\nmentions src/shop/cart.py till.py lib/tax.py")


@pytest.mark.parametrize("wrap", WRAPS)
def test_the_id_of_a_compressed_result_brings_back_the_full_original(eager, cli, wrap):
    a = eager(wrap=WRAPS[wrap])
    a.run("./count", f"{PADDING}" + "waiting for the café to open its doors\n" * 40)
    a.run("./colours", "".join(f"\x1b[32m{line}\x1b[0m\n" for line in PADDING.upper().splitlines()))
    assert a.shown[0] != a.originals[0] and a.shown[1] != a.originals[1]
    a.until_aged(1)
    assert [cli("show", a.id(n)).stdout for n in (0, 1)] == a.originals[:2]


@pytest.mark.parametrize(("style", "kind"), [("chat", "text"), ("responses", "input_text"), ("anthropic", "text")])
def test_images_and_cache_breakpoints_stay(eager, style, kind):
    a = eager(style)
    image, breakpoint = {"type": "image", "source": {"data": "AAAA"}}, {"cache_control": {"type": "ephemeral"}}
    a.add("browse", {}, [{"type": kind, "text": PADDING}, image, {"type": kind, "text": "end", **breakpoint}])
    digest, kept = a.until_aged(0)
    assert kept == image
    assert digest == {"type": kind, "text": digest["text"], **breakpoint}
    assert a.session.recall(digest["text"].rpartition(" ")[2][:-1]) == PADDING + "\nend"


def test_other_fields_and_blocks_stay(eager):
    a = eager("anthropic")
    fields = {"is_error": True, "cache_control": {"type": "ephemeral"}}
    a.add("fetch", {"url": "a"}, PADDING, **fields)
    a.messages[-1]["content"].append({"type": "text", "text": PADDING})
    a.use("fetch", {"url": "b"}, "refused", is_error=True)
    digest = a.until_aged(0)
    assert a.sent[2]["content"] == [
        {"type": "tool_result", "tool_use_id": "c0", "content": digest, **fields},
        {"type": "text", "text": PADDING},
    ]


def test_sdk_objects_and_odd_messages_pass_through(eager):
    from openai.types.chat import ChatCompletionMessage

    a = eager()
    a.add("bash", {"command": "cat cart.py"}, PADDING)
    a.messages[1]["tool_calls"][0]["type"] = "function"
    odd = [
        {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": "bash", "arguments": '{"command": '}}]},
        {"role": "tool", "tool_call_id": "x", "content": None},
        {"role": "tool", "content": [{"type": "image"}]},
        {"role": "user", "content": ["bare", None]},
        *[{"role": "tool", "tool_call_id": "y", "content": "\ud800"}] * 3,
    ]
    messages = [a.messages[0], ChatCompletionMessage(**a.messages[1]), a.messages[2], *odd]
    aged = a.session.age(messages)
    assert aged[2]["content"].startswith("[aged cat; ")
    assert [new is old for new, old in zip(aged, messages, strict=True)] == [n != 2 for n in range(10)]


@pytest.mark.parametrize("wrap", WRAPS)
def test_a_digest_quotes_the_lines_that_are_pointed_to_for_as_long_as_they_are(eager, wrap):
    a = eager(wrap=WRAPS[wrap])
    lines = a.source(77).replace("basket", "panier à fruits").splitlines(keepends=True)
    a.run("cat cart.py", "".join(lines))
    a.work(3)
    a.run("sed -n 21,30p cart.py", "".join(lines[20:30]))
    assert "as in earlier `cat cart.py`" in a.results[4]
    assert a.until_aged(0).endswith("\n…\n" + "".join(lines[20:30]).rstrip())
    a.until_aged(4)
    assert "weigh(" not in a.results[0]


def test_a_new_output_never_points_to_aged_text(eager):
    a = eager()
    a.until_aged(0)
    assert a.run("cat part0.py", a.originals[0])[-1] == a.originals[0]


def test_nothing_ages_under_a_pointer_that_is_still_on_its_way(eager):
    a = eager()
    a.work(5)
    a.add("Read", {"file_path": "a.py"}, "pass")
    assert "lines as" in a.session.observe("cat part0.py", a.originals[0]).text
    a.call()
    assert not a.aged


def test_an_untouched_history_still_gets_pointers(agent):
    a = agent(untouched=True)
    a.until_aged(0)
    a.work(2)
    assert "as in earlier" in a.run("cat copy.py", a.originals[-2])[-1]
