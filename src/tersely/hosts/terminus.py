"""Harbor's Terminus-2: `harbor run --agent tersely.hosts.terminus:Terminus2`. It overrides private methods."""

from __future__ import annotations

import asyncio
import itertools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from harbor.agents.terminus_2 import terminus_2
from pydantic import Field

from tersely.hosts import turns
from tersely.hosts.turns import ResultTurn, TextTurn, Turn
from tersely.messages.parts import Call
from tersely.session import Session, prepare
from tersely.support.errors import TerselyError

T = TypeVar("T")

_LIMIT = 10_000  # bytes
_NOT_FOUND = 127  # the status of a shell that lacks our command, on which the session answers a recall itself
_TASK_HEADING = "Task Description:\n"
_FULL_OUTPUT_OFFER = "Output may be shortened. To see the last one in full, add {} to your response.\n\n"
_FULL_OUTPUT_SYNTAX = {"json": '"full_output": true', "xml": "<full_output/>"}
_FULL_OUTPUT_REQUEST = re.compile(
    r'(?<!\\)"full_output"\s*:\s*true\b|<full_output\s*/>|<full_output>\s*true\s*</full_output>'
)
_UNKNOWN_TAG = re.compile(r"- Unknown tag found: <full_output/?>.*\n?")
_RECALL = re.compile(r"""tersely show (?:[^\n|;&<>$`'"]|'[^'\n]*'|"[^"\n$`]*")+\n?""")


class _Reply(NamedTuple):
    """The model's parsed reply: names for the tuple that Terminus's `_handle_llm_interaction` returns."""

    commands: list[Any]
    is_task_complete: bool
    feedback: str  # the parser's errors and warnings, which the model is shown next
    analysis: str
    plan: str
    response: Any  # the raw reply; its text is `content`


class Options(terminus_2.Terminus2Options):  # type: ignore[misc, unused-ignore]
    age: bool = Field(default=False, description="Replace old terminal output with digests that can be recalled.")


class Terminus2(terminus_2.Terminus2):  # type: ignore[misc, unused-ignore]
    """Terminus-2 with its screens compressed, and a way for the model to ask for one in full."""

    options_model = Options

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offer = _FULL_OUTPUT_OFFER.format(_FULL_OUTPUT_SYNTAX[self.options.parser_name])
        self._prompt_template: str = self._prompt_template.replace(_TASK_HEADING, offer + _TASK_HEADING, 1)

    @staticmethod
    def name() -> str:
        return "terminus-2-tersely"

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        """Run the task with a session of its own."""
        self._tersely = Session(instruction, limit=_LIMIT, private=True)
        self._worker = ThreadPoolExecutor(1)  # trials share an event loop, and the store or a model may keep us waiting
        self._wants_full_output = False  # whether the latest reply asked for the last output in full
        self._shortened_screen_id: str | None = None  # None if the last screen was shown whole
        self._observation = ""
        self._pending_keys: str | None = None  # the keys whose result the next prompt holds
        self._calls_by_message_index: dict[int, Call] = {}  # for each message that holds a screen
        self._call_ids = itertools.count()
        try:
            await super().run(instruction, environment, context)
        finally:
            await self._run_in_worker(self._tersely.close)
            self._worker.shutdown(wait=False)

    async def _run_in_worker(self, work: Callable[..., T], *args: Any) -> T:
        """Run a function on the session's thread, so that other trials go on meanwhile."""
        return await asyncio.wrap_future(self._worker.submit(work, *args))

    async def _handle_llm_interaction(self, chat: Any, prompt: str, *args: Any, **kwargs: Any) -> _Reply:
        """Query the model as Terminus does, with the history aged first, and take note of what the reply says."""
        self._link_prompt_to_typed_keys(chat)
        await self._run_in_worker(self._age_history, chat, prompt)

        reply = _Reply(*await super()._handle_llm_interaction(chat, prompt, *args, **kwargs))

        reasoning = f"{reply.analysis}\n{reply.plan}"
        await self._run_in_worker(self._tersely.note, reasoning)
        self._wants_full_output = _asks_for_full_output(reply.response.content, reply.commands)
        return reply._replace(feedback=_without_full_output_warning(reply.feedback))

    def _link_prompt_to_typed_keys(self, chat: Any) -> None:
        """Record that the next prompt is the result of the keys typed since the last query, if there are any.

        Terminus sends a screen as a plain user message. Ageing needs to know which command produced it.
        """
        if self._pending_keys is None:
            return
        call_id = next(self._call_ids)
        prompt_index = len(chat.messages)  # Terminus is about to append the prompt to the messages
        self._calls_by_message_index[prompt_index] = turns.shell_call(call_id, self._pending_keys)
        self._pending_keys = None

    def _age_history(self, chat: Any, prompt: str) -> None:
        """Age the chat's messages in place. `prompt` is the message that is about to be added."""
        history = list(self._turns([*chat.messages, {"role": "user", "content": prompt}]))
        options = prepare.Options(self._model_name, age=self.options.age, unattended=True, first_sight=False)
        texts = turns.revise(self._tersely, history, options).texts
        for index, call in self._calls_by_message_index.items():
            is_in_chat = index < len(chat.messages)  # the prompt is not there yet
            if call.id in texts and is_in_chat:
                chat.messages[index] = {**chat.messages[index], "content": texts[call.id]}
                chat.reset_response_chain()  # or the provider would go on from its stored, unaged history

    def _turns(self, messages: list[Any]) -> Iterator[Turn]:
        """Convert each message to a turn. A message that holds a screen is the result of the keys that were typed."""
        for index, message in enumerate(messages):
            if index in self._calls_by_message_index:
                yield ResultTurn(self._calls_by_message_index[index], message["content"])
            else:
                yield TextTurn(message["content"] or "", from_model=message["role"] == "assistant")

    async def _execute_commands(self, commands: list[Any], session: Any) -> tuple[bool, str]:
        """Answer the recalls among the commands, type the others, and return what the model is to read."""
        # The terminal is in a container without us, and may be running an editor, so a recall is never typed.
        recalls = [command.keystrokes for command in commands if _RECALL.fullmatch(command.keystrokes)]
        to_type = [command for command in commands if command.keystrokes not in recalls]
        pieces = await self._run_in_worker(self._requested_originals, recalls)
        timed_out = False
        if to_type or not pieces:  # a reply with no commands and no recalls still gets the screen
            timed_out, screen = await self._type_commands(to_type, session)
            pieces.append(screen)
        self._pending_keys = "".join([*recalls, _as_lines(to_type)]).strip()
        self._observation = "\n\n".join(pieces)
        return timed_out, self._observation

    def _requested_originals(self, recalls: list[str]) -> list[str]:
        """Return the originals that the model has asked for: the last output in full, and those of its recalls."""
        originals = [self._full_output()] if self._wants_full_output else []
        return originals + [self._recall(keys) for keys in recalls]

    async def _type_commands(self, commands: list[Any], terminal: Any) -> tuple[bool, str]:
        """Have Terminus type the commands. Returns whether they timed out, and the compressed screen."""
        keys = _as_lines(commands).removesuffix("\n")

        async def read_compressed() -> str:
            screen = await terminal.get_incremental_output()
            return await self._run_in_worker(self._compress_screen, keys, screen)

        # Terminus reads the screen through this stand-in, so it gets the compressed text before it cuts anything.
        stand_in = SimpleNamespace(send_keys=terminal.send_keys, get_incremental_output=read_compressed)
        timed_out, screen = await super()._execute_commands(commands, stand_in)
        return timed_out, screen

    def _compress_screen(self, keys: str, screen: str) -> str:
        """Compress the screen that these keys led to. Its title stays."""
        title, newline, output = screen.partition("\n")  # such as "New Terminal Output:"
        head = title + newline
        cut = self._cut_to_limit(screen)

        def is_within_limit(text: str) -> bool:
            return self._cut_to_limit(head + text) == head + text

        seen = self._tersely.observe(
            keys,
            output,
            baseline=None if cut == screen else cut.removeprefix(head),
            fits=is_within_limit,
        )
        self._shortened_screen_id = seen.id if seen.text != output else None
        return head + turns.shown_text(seen)

    def _recall(self, keys: str) -> str:
        """Answer a `tersely show` command, cut to Terminus's limit."""
        # Report the command as not found, which makes the session supply the original itself.
        text = self._tersely.observe(keys, "", _NOT_FOUND).text or "tersely: nothing to show"
        cut = self._cut_to_limit(text)
        if cut != text:
            self._tersely.forget(compacted=False)  # or a later repeat could point into the cut
        return cut

    def _full_output(self) -> str:
        """Return the original of the last screen, which the model has asked for."""
        if not self._shortened_screen_id:
            return "tersely left nothing out of the previous output."
        try:
            return "Previous output in full:\n" + self._cut_to_limit(self._tersely.complain(self._shortened_screen_id))
        except TerselyError as error:
            return f"tersely: {error}"

    def _cut_to_limit(self, text: str) -> str:
        """Return the text as Terminus would cut it to its limit."""
        return str(super()._limit_output_length(text.encode(errors="replace").decode()))

    def _limit_output_length(self, output: str, *args: Any, **kwargs: Any) -> Any:
        """Cut an output as Terminus does, unless it is this adapter's observation, whose pieces are already cut."""
        return output if output is self._observation else super()._limit_output_length(output, *args, **kwargs)

    async def _summarize(self, *args: Any, **kwargs: Any) -> Any:
        self._forget_history()
        return await super()._summarize(*args, **kwargs)

    def _unwind_messages_to_free_tokens(self, *args: Any, **kwargs: Any) -> None:
        self._forget_history()
        super()._unwind_messages_to_free_tokens(*args, **kwargs)

    def _forget_history(self) -> None:
        """Forget the history, which Terminus is about to shorten."""
        self._tersely.forget()
        self._calls_by_message_index = {}
        self._pending_keys = None


def _as_lines(commands: list[Any]) -> str:
    """Return the keys of these commands, each ending in one line break."""
    return "".join(command.keystrokes.removesuffix("\n") + "\n" for command in commands if command.keystrokes)


def _without_full_output_warning(feedback: str) -> str:
    """Return the XML parser's feedback without its warning that <full_output/> is an unknown tag."""
    remaining = _UNKNOWN_TAG.sub("", feedback)
    return remaining.removesuffix("WARNINGS: ")  # the heading, if no other warning is left under it


def _asks_for_full_output(reply: str, commands: list[Any]) -> bool:
    """Return whether the model's reply asks for the last output in full, outside the keys that it types."""
    for command in commands:  # a file that the agent writes may hold the same words
        reply = reply.replace(command.keystrokes, "", 1)
    return bool(_FULL_OUTPUT_REQUEST.search(reply))
