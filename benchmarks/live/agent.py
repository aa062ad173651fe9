"""One arm of one task: a plain agent loop that can stop at any model call and go on in another process."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tasks
import tools
from pydantic import BaseModel
from sandbox import Sandbox

from tersely import Session
from tersely.models import Model

ARMS = ("plain", "tersely")
MAX_CALLS = 60
PAUSE_EVERY = 8  # calls
PAUSE_SECONDS = 4000  # past the cache's life under every plan
STEP_SECONDS = 10
PRICED_AS = "claude-opus-5-5"
SYSTEM = f"""\
You are a software engineer's agent, working in /work. Each reply has a short `text` and the next tool call in `calls`.
Make one call a reply. The user reviews each call, so keep it to one job: read files with Read, search with Grep, change
them with Edit or Write, and use Bash only to run one program. Never read or change files through Bash or a script.
When the task is done and checked, reply with no call. The tools are:
{tools.DESCRIPTIONS}"""

Message = dict[str, Any]


class ToolCall(BaseModel):
    name: str
    input: dict[str, Any]


class Turn(BaseModel):
    text: str = ""
    calls: list[ToolCall]


@dataclass
class Run:
    history: list[Message]  # untouched
    requests: list[list[Message]] = field(default_factory=list)  # as sent
    solved: bool | None = None

    @property
    def replies(self) -> list[Message]:
        return [message for message in self.history if message["role"] == "assistant"]

    @classmethod
    def load(cls, folder: Path) -> "Run":
        return cls(**json.loads((folder / "run.json").read_text(encoding="utf-8")))

    def save(self, folder: Path) -> None:
        (folder / "run.json").write_text(json.dumps(asdict(self)), encoding="utf-8")


def follows_a_pause(call: int) -> bool:
    """Whether the call of this number, counted from 0, finds the cache cold."""
    return call > 0 and call % PAUSE_EVERY == 0


def play(task: tasks.Task, made: Path, arm: str, folder: Path, model: Model) -> None:
    """Go on with the run in `folder` until it ends. A folder as the model interrupts it with AnswerPending."""
    work = folder / "work"
    if not (folder / "run.json").exists():
        shutil.copytree(made / "start", work, symlinks=True)
        Run([{"role": "user", "content": [{"type": "text", "text": task.instructions}]}]).save(folder)
    run = Run.load(folder)
    while run.solved is None:
        call = len(run.replies)
        if len(run.requests) == call:
            run.requests.append(_prepared(run.history, call, folder) if arm == "tersely" else list(run.history))
            run.save(folder)
        turn = model.ask(render(run.requests[call]), Turn)
        run.history += _act(turn, call, Sandbox(work, made / "deps"))
        if not turn.calls or call + 1 == MAX_CALLS:
            run.solved = tasks.is_solved(task, made, work)
        run.save(folder)


def render(messages: list[Message]) -> str:
    """A request as one prompt. It holds nothing but the messages, so each call starts from a fresh context."""
    return "\n\n".join([SYSTEM, *(render_block(m["role"], block) for m in messages for block in m["content"])])


def render_block(role: str, block: Message) -> str:
    if block["type"] == "tool_use":
        arguments = "".join(f"\n<{name}>{value}</{name}>" for name, value in block["input"].items())
        return f"<call {block['name']}>{arguments}\n</call>"
    if block["type"] == "tool_result":
        return f"<result>\n{block['content']}\n</result>"
    return f"<{role}>\n{block['text']}\n</{role}>"


def _prepared(history: list[Message], call: int, folder: Path) -> list[Message]:
    """The history as a host with the `age` setting sends it: aged only on a cold cache."""
    session = Session(home=folder / "home", key="live", project=folder)
    idle = PAUSE_SECONDS if follows_a_pause(call) else STEP_SECONDS
    messages = session.prepare(history, model=PRICED_AS, idle=idle, cold_only=True, breakpoints=0)
    session.suspend()
    if session.fault:
        raise session.fault
    return list(messages)


def _act(turn: Turn, call: int, sandbox: Sandbox) -> list[Message]:
    """The model's reply, and the results of its calls."""
    reply: list[Message] = [{"type": "text", "text": turn.text}] if turn.text else []
    results = []
    for n, tool in enumerate(turn.calls):
        id = f"toolu_{call}_{n}"
        done = tools.use(sandbox, tool.name, tool.input)
        reply.append({"type": "tool_use", "id": id, "name": tool.name, "input": tool.input})
        results.append(
            {"type": "tool_result", "tool_use_id": id, "content": done.output, "is_error": bool(done.status)}
        )
    messages = [{"role": "assistant", "content": reply}]
    return [*messages, {"role": "user", "content": results}] if results else messages
