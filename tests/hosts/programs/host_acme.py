"""Acme Agent, an invented host with command hooks. In tersely/catalog/, this one file is all that it needs."""

from collections.abc import Sequence
from typing import ClassVar

from tersely.catalog.events import Agent, Answer, End, Event, HookRequest, Prompt, ToolResult
from tersely.catalog.facts import Instructions, Reach, ToolAlias, Transcripts, UserFolder
from tersely.catalog.host import Host, Sample
from tersely.messages.parts import Call, Json


class Acme(Host):
    name = "acme"
    title = "Acme Agent"
    tested = ("1.0.0",)
    folder = UserFolder(".acme")
    project_folder = ".acme"
    hook_file = "hooks.json"
    events = ("Asked", "ToolDone", "Closed")
    tools: ClassVar = {"Launch": ToolAlias("bash", {"line": "command"}), "Peek": ToolAlias("read", {"file": "path"})}
    instructions = Instructions(
        names=("ACME.md",), fallback_names=("AGENTS.md",), loads_nested=True, skill_folders=(".acme/skills",)
    )
    transcripts = Transcripts("Claude Code", ("history/*.jsonl",))
    reach = Reach(prompt_tokens=4_000)

    def read(self, request: HookRequest) -> Sequence[Event]:
        fields = request.fields
        agent = Agent(session=fields["chat"], cwd=request.cwd, project=request.cwd)
        match fields["on"]:
            case "Asked":
                return [Prompt(agent=agent, text=fields["words"], in_step=False)]
            case "ToolDone":
                call = Call(fields["id"], fields["tool"], fields["given"])
                return [ToolResult(agent=agent, call=call, text=fields["printed"], exit_code=fields.get("status"))]
            case "Closed":
                return [End(agent=agent)]
        return []

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        words = {"show": answer.replacement, "tell": answer.notice}
        return {key: text for key, text in words.items() if text}

    def sample_payload(self, sample: Sample) -> Json:
        call = {"id": "sample", "tool": "Launch", "given": {"line": sample.command}}
        return {"on": "ToolDone", "chat": "sample", **call, "printed": sample.output, "status": 1}


HOST = Acme()
