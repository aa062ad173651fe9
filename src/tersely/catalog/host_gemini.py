"""Gemini CLI. A hook replaces a result by having the host read a file in its place, which it calls a tail call."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tersely.catalog import shells
from tersely.catalog.events import Agent, Answer, End, Event, Prompt, Request, ToolResult, never, with_notice
from tersely.catalog.facts import Ageing, Env, Folder, Instructions, Reach, Transcripts
from tersely.catalog.host import HOOK_SECONDS, SIGNATURE, Finding, Host, Registered, Sample, Site, Status
from tersely.catalog.payloads import agent_of, specific_output, text_of
from tersely.catalog.reading import read_settings, read_text
from tersely.messages.parts import Call, Json

_SHELL = "run_shell_command"
_OPEN, _CLOSE = "<untrusted_context>\n", "\n</untrusted_context>"
_CUT_CHARS = 40_000  # of a shell's or an MCP tool's result, after the hook
_READ_LINES, _READ_WIDTH, _READ_BYTES = 2000, 2000, 65_536  # past these, read_file cuts
_INTACT_BYTES = 160_000  # of transcript; the host cuts old results, with no signal, only in a much longer history
_OUR_FILES = "tersely-"
_HOST_PID = "TERSELY_GEMINI_PID"
# Not an entry in `tools.allowed`: one shell command there makes Gemini deny all others.
_POLICY = f"""# {SIGNATURE}. It has the priority of an entry in tools.allowed.
[[rule]]
toolName = "run_shell_command"
commandPrefix = "tersely show"
decision = "allow"
priority = 300
"""


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    tested = ("0.72.0",)
    folder = Folder("", "GEMINI_CLI_HOME", subfolder=".gemini")
    project_folder = ".gemini"
    hook_file = "settings.json"
    events = ("BeforeAgent", "AfterTool", "SessionEnd")
    settings_have_comments = True
    policy_file = "policies/tersely.toml"
    # No `skill_folders`: it misses the skills of the folders above the one that it starts in.
    instructions = Instructions(names=("GEMINI.md",), loads_nested=True, traces=("GEMINI.md",))
    transcripts = Transcripts("Gemini CLI", ("tmp/*/chats/**/*.json*",))
    reach = Reach(Ageing.NEVER, prompt_tokens=9_200)
    harbor_name = "gemini-cli"

    def in_markers(self, program: str) -> str:
        """Gemini asks before it runs a path that it read in an output. Off the PATH, the hook answers a recall."""
        return "tersely"

    def read(self, request: Request) -> Sequence[Event]:
        fields = request.fields
        agent = agent_of(request)
        match fields["hook_event_name"]:
            case "BeforeAgent":
                return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # nothing tells of a rewind
            case "AfterTool" if fields.get("original_request_name"):
                _remove_delivered(fields)
            case "AfterTool":
                return [self._result(agent, request)]
            case "SessionEnd":
                return [End(agent=agent)]
        return []

    def reply(self, request: Request, answer: Answer) -> Json:
        if answer.replacement is None:
            return specific_output("AfterTool", answer.notice)
        text = with_notice(_framed(request.fields, answer.replacement), answer.notice)
        path = Path(_temp_folder(request.fields), f"{_OUR_FILES}{os.urandom(8).hex()}.txt")
        path.touch(0o600, exist_ok=False)
        # The host drops the byte order mark, and never takes a file that has one for binary.
        path.write_bytes(text.encode("utf-8-sig", "replace"))
        tail_call = {"name": "read_file", "args": {"file_path": str(path)}}
        return specific_output("AfterTool", "", tailToolCallRequest=tail_call)

    def entry(self, event: str, argv: list[str]) -> Json:
        # Gemini fills in $NAME in its settings, and hides a result when a hook's status is over 1, as a dead one's is.
        posix = shlex.join(argv).replace("$", "$''")
        line = shells.powershell_line(argv) if os.name == "nt" else f"{_HOST_PID}=$PPID {posix} || exit 1"
        return {"name": "tersely", "type": "command", "command": line, "timeout": HOOK_SECONDS * 1000}

    def files(self, site: Site) -> dict[str, str]:
        return {} if site.for_project else {self.policy_file: _POLICY}  # it loads no policy from a project

    def sample(self, sample: Sample) -> Json:
        shown = f"{_OPEN}Output: {sample.output}\nExit Code: 1\nProcess Group PGID: 1{_CLOSE}"
        return {
            "hook_event_name": "AfterTool",
            "tool_name": _SHELL,
            "tool_input": {"command": sample.command},
            "tool_response": {"llmContent": shown},
            "transcript_path": str(sample.folder / "chats" / "session.jsonl"),
        }

    def shown_after(self, reply: Json) -> str:
        tail_call = reply.get("hookSpecificOutput", {}).get("tailToolCallRequest")
        return read_text(Path(tail_call["args"]["file_path"])) if tail_call else ""

    def findings(self, site: Site, hooks: list[Registered], *, ageing: bool) -> Iterator[Finding]:
        folders = self._folders(site.env, site.cwd)
        switches = read_settings(*(folder / self.hook_file for folder in folders)).get("hooksConfig", {})
        if switches.get("enabled") is False or "tersely" in switches.get("disabled", []):
            yield Finding(Status.PROBLEM, "hooksConfig turns the hook off; run /hooks enable tersely in Gemini CLI")
        if site.for_project:
            yield Finding(
                Status.WARNING, "Gemini takes no allow rule from a project; allow `tersely show` when it asks"
            )
        if site.program != "tersely":
            text = "tersely is not on the PATH for good (use pipx), so a recall can't be piped or pass 64 KB"
            yield Finding(Status.WARNING, text)
        if obstacle := self._obstacle(site.env, site.cwd, _SHELL):
            yield Finding(Status.WARNING, f"in this folder shell output passes through unchanged: {obstacle}")
        else:
            text = "every tool's result is compressed at first sight, except in subagents and with `-o stream-json`"
            yield Finding(Status.OK, f"{text}. Nothing is aged, because Gemini CLI cuts old results itself")

    def _result(self, agent: Agent, request: Request) -> ToolResult:
        fields = request.fields
        call = Call(os.urandom(8).hex(), fields["tool_name"], fields["tool_input"])  # the payload has no call id
        shown = text_of(fields["tool_response"].get("llmContent"))
        failed = bool(fields["tool_response"].get("error"))
        if _in_subagent(fields):
            agent = replace(agent, subagent="any")  # so that the parent gets no pointer to what this one wrote
        if shown is None or failed or agent.subagent:
            return ToolResult(agent=agent, call=call, text="", fits=never, is_error=failed)
        transcript = Path(fields.get("transcript_path") or "")
        intact = transcript.is_file() and transcript.stat().st_size < _INTACT_BYTES
        result = ToolResult(agent=agent, call=call, text=_unframed(fields, shown), in_step=intact)
        if call.name == _SHELL and "\nProcess Group PGID: " in shown and not re.search("\n(Exit Code|Signal): ", shown):
            result.exit_code = 0  # the host names only other statuses
        if call.name == _SHELL or call.name.startswith("mcp_"):
            result.baseline = self._cut(result.text, request.env, Path(agent.cwd))
        deliverable = _temp_folder(fields) and not _streams_json(request.env)
        if deliverable and not self._obstacle(request.env, Path(agent.cwd), call.name):
            result.fits = lambda replacement: _is_readable(_framed(fields, replacement))
        else:
            result.fits = never
        return result

    def _folders(self, env: Env, project: Path) -> list[Path]:
        return [self.user_folder(env), project / self.project_folder]

    def _cut(self, text: str, env: Env, project: Path) -> str | None:
        """What the host would show of a long result."""
        limit = _CUT_CHARS
        for folder in self._folders(env, project):
            limit = read_settings(folder / self.hook_file).get("tools", {}).get("truncateToolOutputThreshold", limit)
        if not 0 < limit < len(text):
            return None
        head = limit // 5
        return f"{text[:head]}\n\n... [{len(text) - limit:,} characters omitted] ...\n\n{text[head - limit :]}"

    def _obstacle(self, env: Env, project: Path, tool: str) -> str:
        """Why a tail call might do harm here. Its error would take the result's place, so we don't try it."""
        if self.user_folder(env).resolve().is_relative_to(project.resolve()):
            return "the project holds Gemini's own folder, so its ignore files may hide a replacement"
        for folder in self._folders(env, project):
            if _restricts_reading(read_settings(folder / self.hook_file).get("tools", {})):
                return "the settings restrict the read_file tool, which delivers a replacement"
            for path in folder.glob("policies/*"):
                if any(_rule_restricts_reading(rule) for rule in read_text(path).split("[[rule]]")):
                    return f"{path} restricts the read_file tool, which delivers a replacement"
            for path in [folder / self.hook_file, *folder.glob("extensions/*/hooks/hooks.json")]:
                if _has_other_hook(read_settings(path), tool):
                    return f"{path} has another AfterTool hook, and a replacement would erase what that adds"
        return ""


def _has_bare_frame(fields: Json) -> bool:
    """Whether the result is marked as untrusted, in a frame that the table of tools doesn't know for this tool."""
    shown = text_of(fields["tool_response"]["llmContent"]) or ""
    return fields["tool_name"] != _SHELL and shown.startswith(_OPEN) and shown.endswith(_CLOSE)


def _unframed(fields: Json, shown: str) -> str:
    return shown[len(_OPEN) : -len(_CLOSE)] if _has_bare_frame(fields) else shown


def _framed(fields: Json, text: str) -> str:
    return _OPEN + text + _CLOSE if _has_bare_frame(fields) else text


def _is_readable(text: str) -> bool:
    """Whether read_file would give the text whole, and no output in it could close the host's frame early."""
    lines = text.split("\n")
    widest = max(len(line.encode("utf-16-le", "replace")) // 2 for line in lines)  # as JavaScript counts
    within_limits = len(lines) <= _READ_LINES and widest <= _READ_WIDTH
    framed_once = not text.startswith(_OPEN) or text.count(_CLOSE.strip()) == 1
    return within_limits and framed_once and len(text.encode(errors="replace")) <= _READ_BYTES


def _restricts_reading(tools: Json) -> bool:
    def names_reading(key: str) -> bool:
        return any(re.fullmatch(r"read_file|ReadFile\w*", name) for name in tools.get(key, []))

    left_out = "core" in tools and not names_reading("core")
    return left_out or names_reading("exclude") or names_reading("confirmationRequired")


def _rule_restricts_reading(rule: str) -> bool:
    return bool(re.search(r"""["'](read_file|\*)["']""", rule) and re.search(r"""["'](deny|ask_user)["']""", rule))


def _has_other_hook(settings: Json, tool: str) -> bool:
    for group in settings.get("hooks", {}).get("AfterTool", []):
        theirs = any(hook.get("name") != "tersely" for hook in group.get("hooks", []))
        if theirs and _matches(group.get("matcher") or "", tool):
            return True
    return False


def _matches(matcher: str, tool: str) -> bool:
    try:
        return bool(re.search(matcher, tool))
    except re.error:  # such as "*", or a pattern that only JavaScript reads
        return True


def _streams_json(env: Env) -> bool:
    """Whether the host prints its events for a program, which would get an empty output in place of a replaced one."""
    pid = env.get(_HOST_PID, "")
    if not pid.isdecimal():
        return False
    if os.path.isdir("/proc/self"):
        return "stream-json" in read_text(Path("/proc", pid, "cmdline"))
    return b"stream-json" in subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True).stdout


def _in_subagent(fields: Json) -> bool:
    """A subagent may lack read_file. Its events look like its parent's, but its transcript is the newer one."""
    main = Path(fields.get("transcript_path") or "")
    if not main.is_file():
        return False
    others = (main.parent / fields["session_id"]).glob("*")
    return any(other.stat().st_mtime >= main.stat().st_mtime for other in others)


def _temp_folder(fields: Json) -> str:
    """The one folder outside the project that read_file may read."""
    chats = Path(fields.get("transcript_path") or "").parent
    return str(chats.parent) if chats.name == "chats" else ""


def _remove_delivered(fields: Json) -> None:
    """Delete the file that a finished tail call has read, if it is one of ours."""
    path = Path(fields["tool_input"].get("file_path", ""))
    if str(path.parent) == _temp_folder(fields) and path.name.startswith(_OUR_FILES):
        path.unlink(missing_ok=True)


HOST = Gemini()
