"""Gemini CLI. A hook replaces a result by having the host read a file in its place, which it calls a tail call."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tersely.catalog import shells
from tersely.catalog.events import Agent, Answer, End, Event, HookRequest, Prompt, ToolResult, accept_none, with_notice
from tersely.catalog.facts import Ageing, Env, Instructions, Reach, Transcripts, UserFolder
from tersely.catalog.host import HOOK_SECONDS, SIGNATURE, Diagnosis, Host, InstallSite, RegisteredHook, Sample, Status
from tersely.catalog.payloads import agent_of, hook_specific_output, text_of
from tersely.catalog.reading import read_settings, read_text
from tersely.messages.parts import Call, Json

_SHELL = "run_shell_command"
_OPEN = "<untrusted_context>\n"
_CLOSE = "\n</untrusted_context>"
_CUT_CHARS = 40_000  # of a shell's or an MCP tool's result, after the hook
_READ_LINES = 2000  # past any of these three, read_file cuts
_READ_WIDTH = 2000
_READ_BYTES = 65_536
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
    folder = UserFolder("", "GEMINI_CLI_HOME", subfolder=".gemini")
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

    def command_in_markers(self, program: str) -> str:
        """Always plain `tersely`, as Gemini asks before it runs a path that it read in an output.

        Where that is not on the PATH, the hook answers the recall.
        """
        return "tersely"

    def read(self, request: HookRequest) -> Sequence[Event]:
        """Translate a hook's payload into our events."""
        fields = request.fields
        agent = agent_of(request)
        match fields["hook_event_name"]:
            case "BeforeAgent":
                return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # nothing tells of a rewind
            case "AfterTool" if fields.get("original_request_name"):  # the end of a tail call
                _remove_delivered(fields)
            case "AfterTool":
                return [self._tool_result(agent, request)]
            case "SessionEnd":
                return [End(agent=agent)]
        return []

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Write the replacement to a file, and ask the host to read that in the result's place."""
        if answer.replacement is None:
            return hook_specific_output("AfterTool", answer.notice)
        text = with_notice(_framed(request.fields, answer.replacement), answer.notice)
        path = Path(_temp_folder(request.fields), f"{_OUR_FILES}{os.urandom(8).hex()}.txt")
        path.touch(0o600, exist_ok=False)
        # The host drops the byte order mark, and never takes a file that has one for binary.
        path.write_bytes(text.encode("utf-8-sig", "replace"))
        tail_call = {"name": "read_file", "args": {"file_path": str(path)}}
        return hook_specific_output("AfterTool", "", tailToolCallRequest=tail_call)

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        line = shells.powershell_line(argv) if os.name == "nt" else _posix_line(argv)
        return {"name": "tersely", "type": "command", "command": line, "timeout": HOOK_SECONDS * 1000}

    def files(self, site: InstallSite) -> dict[str, str]:
        """The policy that allows recalls. Gemini loads none from a project."""
        return {} if site.for_project else {self.policy_file: _POLICY}

    def sample_payload(self, sample: Sample) -> Json:
        shown = f"{_OPEN}Output: {sample.output}\nExit Code: 1\nProcess Group PGID: 1{_CLOSE}"
        return {
            "hook_event_name": "AfterTool",
            "tool_name": _SHELL,
            "tool_input": {"command": sample.command},
            "tool_response": {"llmContent": shown},
            "transcript_path": str(sample.folder / "chats" / "session.jsonl"),
        }

    def text_after_reply(self, reply: Json) -> str:
        """The text of the file that the reply asks the host to read."""
        tail_call = reply.get("hookSpecificOutput", {}).get("tailToolCallRequest")
        return read_text(Path(tail_call["args"]["file_path"])) if tail_call else ""

    def findings(self, site: InstallSite, hooks: list[RegisteredHook], *, ageing: bool) -> Iterator[Diagnosis]:
        """Say what in the settings or the PATH would keep a replacement or a recall from the model."""
        files = [folder / self.hook_file for folder in self._folders(site.env, site.cwd)]
        switches = read_settings(*files).get("hooksConfig", {})
        if switches.get("enabled") is False or "tersely" in switches.get("disabled", []):
            yield Diagnosis(Status.PROBLEM, "hooksConfig turns the hook off; run /hooks enable tersely in Gemini CLI")
        if site.for_project:
            yield Diagnosis(
                Status.WARNING, "Gemini takes no allow rule from a project; allow `tersely show` when it asks"
            )
        if site.program != "tersely":
            text = "tersely is not on the PATH for good (use pipx), so a recall can't be piped or pass 64 KB"
            yield Diagnosis(Status.WARNING, text)
        if obstacle := self._obstacle(site.env, site.cwd, _SHELL):
            yield Diagnosis(Status.WARNING, f"in this folder shell output passes through unchanged: {obstacle}")
        else:
            text = "every tool's result is compressed at first sight, except in subagents and with `-o stream-json`"
            yield Diagnosis(Status.OK, f"{text}. Nothing is aged, because Gemini CLI cuts old results itself")

    def _tool_result(self, agent: Agent, request: HookRequest) -> ToolResult:
        """The result in an AfterTool payload. One that we can't replace has no text, but its call may have edited."""
        fields = request.fields
        call = Call(os.urandom(8).hex(), fields["tool_name"], fields["tool_input"])  # the payload has no call id
        shown = text_of(fields["tool_response"].get("llmContent"))
        failed = bool(fields["tool_response"].get("error"))
        if _is_from_subagent(fields):
            agent = replace(agent, subagent="any")  # so that the parent gets no pointer to what this one wrote
        if shown is None or failed or agent.subagent:
            return ToolResult(agent=agent, call=call, text="", fits=accept_none, is_error=failed)

        project = Path(agent.cwd)
        result = ToolResult(agent=agent, call=call, text=_unframed(fields, shown), in_step=_is_history_whole(fields))
        if call.name == _SHELL and _shows_success(shown):
            result.exit_code = 0
        if call.name == _SHELL or call.name.startswith("mcp_"):
            result.baseline = _as_cut(result.text, self._cut_limit(request.env, project))
        if self._can_replace(request, project):
            result.fits = lambda replacement: _is_readable(_framed(fields, replacement))
        else:
            result.fits = accept_none
        return result

    def _folders(self, env: Env, project: Path) -> list[Path]:
        """The user's folder of settings, and then the project's."""
        return [self.user_folder(env), project / self.project_folder]

    def _cut_limit(self, env: Env, project: Path) -> int:
        """The characters past which the host cuts a result, by its settings."""
        limit = _CUT_CHARS
        for folder in self._folders(env, project):
            tools = read_settings(folder / self.hook_file).get("tools", {})
            limit = tools.get("truncateToolOutputThreshold", limit)
        return limit

    def _can_replace(self, request: HookRequest, project: Path) -> bool:
        """Whether a tail call would deliver a replacement for this result, and do no harm."""
        if not _temp_folder(request.fields) or _streams_json(request.env):
            return False
        return not self._obstacle(request.env, project, request.fields["tool_name"])

    def _obstacle(self, env: Env, project: Path, tool: str) -> str:
        """Why a tail call might fail here, which would put its error in the result's place. Empty if it won't."""
        if self.user_folder(env).resolve().is_relative_to(project.resolve()):
            return "the project holds Gemini's own folder, so its ignore files may hide a replacement"
        for folder in self._folders(env, project):
            if obstacle := _obstacle_in(folder, tool):
                return obstacle
        return ""


def _obstacle_in(folder: Path, tool: str) -> str:
    """What in one folder of settings stands in the way of a tail call after this tool. Empty if nothing does."""
    settings_file = folder / Gemini.hook_file
    if _restricts_reading(read_settings(settings_file).get("tools", {})):
        return "the settings restrict the read_file tool, which delivers a replacement"
    for path in folder.glob("policies/*"):
        rules = read_text(path).split("[[rule]]")
        if any(_rule_restricts_reading(rule) for rule in rules):
            return f"{path} restricts the read_file tool, which delivers a replacement"
    for path in [settings_file, *folder.glob("extensions/*/hooks/hooks.json")]:
        if _has_other_hook(read_settings(path), tool):
            return f"{path} has another AfterTool hook, and a replacement would erase what that adds"
    return ""


def _posix_line(argv: list[str]) -> str:
    """The hook's command line for a Unix shell, which also passes on the host's process id."""
    command = shlex.join(argv).replace("$", "$''")  # Gemini fills in $NAME in its settings
    return f"{_HOST_PID}=$PPID {command} || exit 1"  # it hides a result after a higher status, as of a dead hook


def _is_history_whole(fields: Json) -> bool:
    """Whether the transcript is so short that the host can't have cut old results yet."""
    transcript = _transcript(fields)
    return transcript.is_file() and transcript.stat().st_size < _INTACT_BYTES


def _shows_success(shown: str) -> bool:
    """Whether a shell's result is that of a command which ended with status 0. The host names only other statuses."""
    has_ended = "\nProcess Group PGID: " in shown
    return has_ended and not re.search("\n(Exit Code|Signal): ", shown)


def _as_cut(text: str, limit: int) -> str | None:
    """What the host would show of a text over the limit: its start and its end. None if it would show all."""
    if limit <= 0 or len(text) <= limit:
        return None
    head_length = limit // 5
    tail_length = limit - head_length
    return f"{text[:head_length]}\n\n... [{len(text) - limit:,} characters omitted] ...\n\n{text[-tail_length:]}"


def _has_bare_frame(fields: Json) -> bool:
    """Return whether this result, of a tool other than the shell, is wrapped in <untrusted_context> tags.

    messages/tools.toml knows those tags only for the shell, so for other tools they are removed and restored here.
    """
    shown = text_of(fields["tool_response"]["llmContent"]) or ""
    return fields["tool_name"] != _SHELL and shown.startswith(_OPEN) and shown.endswith(_CLOSE)


def _unframed(fields: Json, shown: str) -> str:
    """Return the result without its <untrusted_context> tags, if it has them and is not the shell's."""
    return shown[len(_OPEN) : -len(_CLOSE)] if _has_bare_frame(fields) else shown


def _framed(fields: Json, text: str) -> str:
    """Put the tags that `_unframed` removed from the result back around its replacement."""
    return _OPEN + text + _CLOSE if _has_bare_frame(fields) else text


def _is_readable(text: str) -> bool:
    """Whether read_file would give the text whole, and no output in it could close the host's frame early."""
    lines = text.split("\n")
    widest = max(_length_in_javascript(line) for line in lines)
    size = len(text.encode(errors="replace"))
    within_limits = len(lines) <= _READ_LINES and widest <= _READ_WIDTH and size <= _READ_BYTES
    closes_early = text.startswith(_OPEN) and text.count(_CLOSE.strip()) != 1
    return within_limits and not closes_early


def _length_in_javascript(text: str) -> int:
    """The number of UTF-16 units in a text, of two bytes each."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _restricts_reading(tools: Json) -> bool:
    """Whether the `tools` settings leave read_file out, exclude it, or have it confirmed."""

    def lists_read_file(key: str) -> bool:
        return any(re.fullmatch(r"read_file|ReadFile\w*", name) for name in tools.get(key, []))

    left_out = "core" in tools and not lists_read_file("core")
    return left_out or lists_read_file("exclude") or lists_read_file("confirmationRequired")


def _rule_restricts_reading(rule: str) -> bool:
    """Whether the text of a policy's rule may deny read_file, or have it confirmed."""
    covers_read_file = re.search(r"""["'](read_file|\*)["']""", rule)
    restricts = re.search(r"""["'](deny|ask_user)["']""", rule)
    return bool(covers_read_file and restricts)


def _has_other_hook(settings: Json, tool: str) -> bool:
    """Whether the settings run a hook that is not ours after this tool."""
    for group in settings.get("hooks", {}).get("AfterTool", []):
        has_other = any(hook.get("name") != "tersely" for hook in group.get("hooks", []))
        if has_other and _may_match(group.get("matcher") or "", tool):
            return True
    return False


def _may_match(matcher: str, tool: str) -> bool:
    """Whether a hook's matcher covers a tool. One that Python can't read, such as "*", is taken to."""
    try:
        return bool(re.search(matcher, tool))
    except re.error:
        return True


def _streams_json(env: Env) -> bool:
    """Whether the host prints its events for a program, which would get an empty output in place of a replaced one."""
    pid = env.get(_HOST_PID, "")
    if not pid.isdecimal():
        return False
    if os.path.isdir("/proc/self"):
        return "stream-json" in read_text(Path("/proc", pid, "cmdline"))
    listing = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True)
    return b"stream-json" in listing.stdout


def _transcript(fields: Json) -> Path:
    """The path of the main agent's transcript."""
    return Path(fields.get("transcript_path") or "")


def _is_from_subagent(fields: Json) -> bool:
    """Whether an event is that of a subagent, which may lack read_file.

    Its events look like its parent's, but its transcript is the one that was written to last.
    """
    main = _transcript(fields)
    if not main.is_file():
        return False
    of_subagents = (main.parent / fields["session_id"]).glob("*")
    return any(other.stat().st_mtime >= main.stat().st_mtime for other in of_subagents)


def _temp_folder(fields: Json) -> str:
    """The one folder outside the project that read_file may read. Empty if the payload doesn't show it."""
    chats = _transcript(fields).parent
    return str(chats.parent) if chats.name == "chats" else ""


def _remove_delivered(fields: Json) -> None:
    """Delete the file that a finished tail call has read, if it is one of ours."""
    path = Path(fields["tool_input"].get("file_path", ""))
    if str(path.parent) == _temp_folder(fields) and path.name.startswith(_OUR_FILES):
        path.unlink(missing_ok=True)


HOST = Gemini()
