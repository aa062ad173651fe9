import argparse
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from scripted import ScriptedModel

from tersely.cli.options import add_model_options, model_from
from tersely.models import ask_folder, open_model
from tersely.models.cache import Cache
from tersely.support.errors import AnswerPending, ModelError


class Audit(BaseModel):
    lost: list[str] = []


@pytest.mark.parametrize(
    "reply",
    [
        '{"lost": ["a"]}',
        'Sure! Here it is:\n```json\n{"lost": ["a"]}\n```\nAnything {else}?',
        '<think>maybe {"lost": []}, or {"lost</think>\n{"lost": ["a"]}',
        '{"level": "info"}\n{"lost": ["a"]}\nAgain: {"lost": ["a"]}',
    ],
)
def test_the_answer_is_found_among_chatter(reply):
    assert ScriptedModel([reply]).ask("q", Audit).lost == ["a"]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I would use {} here.",
        '{"result": {"lost": []}, "more": [',
        '{"type": "object", "properties": {"lost": []}}',
        '{"lost": ["a"]} or, if all were well, {"lost": []}',
        '{"lost": 3}',
        '{"lost": ["\\ud800"]}',
        pytest.param('{"lost":' * 100_000, id="deep"),
    ],
)
def test_a_doubtful_reply_never_reads_as_an_empty_answer(reply):
    model = ScriptedModel(lambda prompt: reply)
    with pytest.raises(ModelError, match="scripted: the answer"):
        model.ask("q", Audit)
    assert model.usage.calls == 2


def test_an_empty_object_alone_takes_the_defaults():
    assert ScriptedModel(["```json\n{}\n```"]).ask("q", Audit) == Audit()


@given(st.lists(st.text()))
def test_any_text_survives_as_a_value(lost):
    assert ScriptedModel([Audit(lost=lost)]).ask("q", Audit).lost == lost


def test_the_second_attempt_is_told_the_fault():
    model = ScriptedModel([{"lost": 3}, {"lost": ["a"]}])
    assert model.ask("q", Audit).lost == ["a"]
    assert "lost: Input should be a valid" in model.prompts[1]


def test_prompts_are_masked_and_made_valid_text():
    model = ScriptedModel([{}])
    model.ask("DB_PASSWORD=hunter2 caf\udce9", Audit)
    assert model.prompts == ["DB_PASSWORD=[masked] caf?"]


def test_an_oversized_prompt_is_not_sent():
    model = ScriptedModel([{}])
    with pytest.raises(ModelError, match="limit"):
        model.ask("x" * 2_000_001, Audit)
    assert not model.prompts


def test_a_cached_answer_is_free_and_private(home):
    ScriptedModel([{"lost": ["a"]}], Cache(home)).ask("the question", Audit)
    again = ScriptedModel([], Cache(home))
    assert again.ask("the question", Audit).lost == ["a"]
    assert again.usage.calls == again.usage.tokens == 0
    [entry] = (home / "model-cache").iterdir()
    assert "the question" not in entry.read_text()
    assert os.name == "nt" or not any(path.stat().st_mode & 0o077 for path in (home, entry.parent, entry))


def test_a_damaged_or_unwritable_cache_is_a_miss(home, tmp_path):
    model = ScriptedModel(lambda prompt: {"lost": ["a"]}, Cache(home))
    model.ask("q", Audit)
    next((home / "model-cache").iterdir()).write_text('{"lo')
    assert model.ask("q", Audit).lost == ["a"]
    (tmp_path / "file").touch()
    assert ScriptedModel([{}], Cache(tmp_path / "file")).ask("q", Audit) == Audit()


@pytest.mark.parametrize("bound", [{"max_entries": 2}, {"max_bytes": 25}])
def test_the_cache_drops_what_was_used_least_recently(home, bound):
    cache = Cache(home, **bound)
    for key in "ab":
        cache.put(key, "0123456789")
    for entry in (home / "model-cache").iterdir():
        os.utime(entry, (1, 1))
    cache.get("a")
    cache.put("c", "0123456789")
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]


def pending(folder):
    with pytest.raises(AnswerPending) as waiting:
        ask_folder(folder).ask("What was lost? --password hunter2", Audit)
    [request] = folder.iterdir()
    answer = request.with_name(request.name.replace("request.md", "answer.json"))
    assert str(answer) in str(waiting.value)
    return request, answer


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "ask").touch()
    with pytest.raises(ModelError, match="ask: it is not a folder"):
        ask_folder(tmp_path / "ask").ask("What was lost?", Audit)


def test_a_folder_waits_for_its_answer(tmp_path):
    request, answer = pending(tmp_path / "ask")
    assert pending(tmp_path / "ask") == (request, answer)
    text = request.read_text()
    assert answer.name in text and "What was lost?" in text and '"lost"' in text and "hunter2" not in text
    answer.write_bytes('\ufeff{\r\n"lost": ["é"]}\r\n'.encode())
    model = ask_folder(tmp_path / "ask")
    assert model.ask("What was lost? --password hunter2", Audit).lost == ["é"]
    assert model.usage.input_tokens > model.usage.output_tokens > 0


@pytest.mark.parametrize(
    "content", [b"", b'{"lost": 1}', '{"lost": []}'.encode("utf-16"), pytest.param(b" " * 4_000_001, id="huge")]
)
def test_a_bad_answer_file_is_named_and_kept(tmp_path, content):
    _, answer = pending(tmp_path)
    answer.write_bytes(content)
    with pytest.raises(ModelError, match=answer.name):
        ask_folder(tmp_path).ask("What was lost? --password hunter2", Audit)
    assert answer.read_bytes() == content


@pytest.mark.parametrize(
    "spec",
    [
        "gpt",
        "openai:",
        "command:'open",
        "openai:http://127.0.0.1:1/v1",
        "openai:m@localhost:1/v1",
        "openai:m@ftp://127.0.0.1/v1",
        "openai:m@http://127.0.0.1:port/v1",
        "openai:m@http://me:hunter2@127.0.0.1:1/v1",
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_sent(spec):
    with pytest.raises(ModelError) as error:
        open_model(spec)
    assert "hunter2" not in str(error.value)


def test_options_come_before_the_setting(tmp_path, monkeypatch):
    parser = argparse.ArgumentParser()
    add_model_options(parser)
    assert model_from(parser.parse_args([])) is None
    monkeypatch.setenv("TERSELY_MODEL", f"ask:{tmp_path}/setting")
    assert model_from(parser.parse_args(["--model", "none"])) is None
    for folder, argv in ("setting", []), ("a", ["--ask", f"{tmp_path}/a"]), ("m", ["--model", f"ask:{tmp_path}/m"]):
        with pytest.raises(AnswerPending):
            model_from(parser.parse_args(argv)).ask("q", Audit)
        assert any((tmp_path / folder).iterdir())


def test_a_session_without_a_model_imports_none_of_its_libraries():
    code = "import sys, tersely; tersely.Session().observe('make', 'done'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tersely.models", "pydantic", "aiohttp"} & set(loaded)
