"""Gemini CLI. A hook replaces a result by having the host read a file in its place, which it calls a tail call.

`Gemini` is the host. `_ToolPayload` reads a result and writes its replacement. `_Settings` says if a tail call is safe.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tersely.catalog import shells
from tersely.catalog.events import Agent, Answer, End, Event, HookRequest, Prompt, ToolResult, accept_none, with_notice
from tersely.catalog.facts import Ageing, Env, Instructions, Reach, Transcripts, UserFolder
from tersely.catalog.host import HOOK_SECONDS, SIGNATURE, Diagnosis, Host, InstallSite, RegisteredHook, Sample, Status
from tersely.catalog.payloads import agent_of, hook_specific_output, text_of
from tersely.catalog.reading import read_settings, read_text
from tersely.messages.parts import Call, Json

_SHELL = "run_shell_command"
_OPEN_TAG = "<untrusted_context>\n"
_CLOSE_TAG = "\n</untrusted_context>"
_CUT_CHARS = 40_000  # of a shell's or an MCP tool's result, after the hook
_READ_LINES = 2000  # past any of these three, read_file cuts
_READ_WIDTH = 2000
_READ_BYTES = 65_536
_INTACT_BYTES = 160_000  # of transcript; the host cuts old results, with no signal, only in a much longer history
_REPLACEMENT_FILE_PREFIX = "tersely-"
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
        """Return plain `tersely`, because Gemini asks permission to run a path that it read in an output.

        If `tersely` is not on the PATH, the command fails and the hook supplies its result.
        """
        return "tersely"

    def read(self, request: HookRequest) -> Sequence[Event]:
        """Translate a hook's payload into our events."""
        fields = request.fields
        agent = agent_of(request)
        match fields["hook_event_name"]:
            case "BeforeAgent":
                return [Prompt(agent=agent, text=fields["prompt"], in_step=False)]  # a rewind fires no hook
            case "AfterTool" if fields.get("original_request_name"):  # the end of a tail call
                _ToolPayload(fields).delete_replacement_file()
            case "AfterTool":
                return [_tool_result(agent, request)]
            case "SessionEnd":
                return [End(agent=agent)]
        return []

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Write the replacement to a file, and ask the host to read that in the result's place."""
        if answer.replacement is None:
            return hook_specific_output("AfterTool", answer.notice)
        payload = _ToolPayload(request.fields)
        text = with_notice(payload.rewrap(answer.replacement), answer.notice)
        path = payload.write_replacement_file(text)
        tail_call = {"name": "read_file", "args": {"file_path": str(path)}}
        return hook_specific_output("AfterTool", "", tailToolCallRequest=tail_call)

    def hook_entry(self, event: str, argv: list[str]) -> Json:
        timeout_ms = HOOK_SECONDS * 1000
        line = shells.powershell_line(argv) if os.name == "nt" else _posix_hook_line(argv)
        return {"name": "tersely", "type": "command", "command": line, "timeout": timeout_ms}

    def files(self, site: InstallSite) -> dict[str, str]:
        """Return the policy that allows recalls. Gemini loads none from a project."""
        return {} if site.for_project else {self.policy_file: _POLICY}

    def sample_payload(self, sample: Sample) -> Json:
        shown = f"{_OPEN_TAG}Output: {sample.output}\nExit Code: 1\nProcess Group PGID: 1{_CLOSE_TAG}"
        return {
            "hook_event_name": "AfterTool",
            "tool_name": _SHELL,
            "tool_input": {"command": sample.command},
            "tool_response": {"llmContent": shown},
            "transcript_path": str(sample.folder / "chats" / "session.jsonl"),
        }

    def text_after_reply(self, reply: Json) -> str:
        """Return the text of the file that the reply asks the host to read."""
        tail_call = reply.get("hookSpecificOutput", {}).get("tailToolCallRequest")
        return read_text(Path(tail_call["args"]["file_path"])) if tail_call else ""

    def findings(self, site: InstallSite, hooks: list[RegisteredHook], *, ageing: bool) -> Iterator[Diagnosis]:
        """Yield warnings about settings, or a PATH, that would block replacements or recalls."""
        settings = _Settings(site.env, site.cwd)
        if settings.turn_our_hook_off():
            yield Diagnosis(Status.PROBLEM, "hooksConfig turns the hook off; run /hooks enable tersely in Gemini CLI")
        if site.for_project:
            text = "Gemini takes no allow rule from a project; allow `tersely show` when it asks"
            yield Diagnosis(Status.WARNING, text)
        if site.program != "tersely":
            text = "tersely is not on the PATH for good (use pipx), so a recall can't be piped or pass 64 KB"
            yield Diagnosis(Status.WARNING, text)
        if obstacle := settings.tail_call_obstacle(_SHELL):
            yield Diagnosis(Status.WARNING, f"in this folder shell output passes through unchanged: {obstacle}")
        else:
            text = "every tool's result is compressed at first sight, except in subagents and with `-o stream-json`"
            yield Diagnosis(Status.OK, f"{text}. Nothing is aged, because Gemini CLI cuts old results itself")


def _posix_hook_line(argv: list[str]) -> str:
    """Return the hook's command line for a Unix shell, which also passes on the host's process id."""
    # Gemini expands $NAME in its settings. It leaves $''NAME alone, and the shell drops the empty quotes.
    command = shlex.join(argv).replace("$", "$''")
    # Gemini hides the tool's result if a hook exits with 2 or more, as one does after tersely is removed.
    return f"{_HOST_PID}=$PPID {command} || exit 1"


def _tool_result(agent: Agent, request: HookRequest) -> ToolResult:
    """Parse the tool result in an AfterTool payload.

    A result that can't be replaced is returned without text, because its call may still have edited a file.
    """
    fields = request.fields
    payload = _ToolPayload(fields)
    call = Call(os.urandom(8).hex(), fields["tool_name"], fields["tool_input"])  # the payload has no call id
    failed = bool(fields["tool_response"].get("error"))
    if payload.is_from_subagent():
        # Subagents have no id here. Keep them out of the parent's session, whose context lacks their results.
        agent = replace(agent, subagent="any")
    if payload.shown is None or failed or agent.subagent:
        return ToolResult(agent=agent, call=call, text="", fits=accept_none, is_error=failed)

    settings = _Settings(request.env, Path(agent.cwd))
    result = ToolResult(agent=agent, call=call, text=payload.unwrap(payload.shown), in_step=payload.is_history_whole())
    if call.name == _SHELL and _shows_success(payload.shown):
        result.exit_code = 0
    if call.name == _SHELL or call.name.startswith("mcp_"):
        result.baseline = _truncated_by_host(result.text, settings.truncation_limit())
    if not payload.temp_folder or _streams_json(request.env) or settings.tail_call_obstacle(call.name):
        result.forbid_replacement()
    else:
        result.fits = lambda replacement: _survives_read_file(payload.rewrap(replacement))
    return result


def _shows_success(shown: str) -> bool:
    """Return whether a shell result shows exit status 0. Gemini prints an exit code only if it is not 0."""
    has_ended = "\nProcess Group PGID: " in shown
    return has_ended and not re.search("\n(Exit Code|Signal): ", shown)


def _truncated_by_host(text: str, limit: int) -> str | None:
    """Return the text as Gemini would truncate it to `limit` characters, or None if it would show all of it."""
    if limit <= 0 or len(text) <= limit:
        return None
    head_length = limit // 5  # Gemini keeps a fifth from the start, and the rest from the end
    tail_length = limit - head_length
    return f"{text[:head_length]}\n\n... [{len(text) - limit:,} characters omitted] ...\n\n{text[-tail_length:]}"


def _survives_read_file(text: str) -> bool:
    """Return whether read_file would return the text uncut, with no extra </untrusted_context> tag inside it."""
    lines = text.split("\n")
    widest = max(_length_in_javascript(line) for line in lines)
    size = len(text.encode(errors="replace"))
    within_limits = len(lines) <= _READ_LINES and widest <= _READ_WIDTH and size <= _READ_BYTES
    closes_early = text.startswith(_OPEN_TAG) and text.count(_CLOSE_TAG.strip()) != 1
    return within_limits and not closes_early


def _length_in_javascript(text: str) -> int:
    """Return the number of UTF-16 units in a text, of two bytes each."""
    return len(text.encode("utf-16-le", "replace")) // 2


def _streams_json(env: Env) -> bool:
    """Return whether Gemini was started with `-o stream-json`, in which a replaced result is reported as empty."""
    pid = env.get(_HOST_PID, "")
    if not pid.isdecimal():
        return False
    if os.path.isdir("/proc/self"):
        return "stream-json" in read_text(Path("/proc", pid, "cmdline"))
    listing = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True)
    return b"stream-json" in listing.stdout


class _ToolPayload:
    """An AfterTool payload, with what the files beside its transcript tell."""

    def __init__(self, fields: Json) -> None:
        self._fields = fields
        self._transcript = Path(fields.get("transcript_path") or "")  # the main agent's, at TEMP/chats/NAME
        chats = self._transcript.parent
        # The only folder outside the project that read_file may read. None if the path has another shape.
        self.temp_folder = chats.parent if chats.name == "chats" else None

    @cached_property
    def shown(self) -> str | None:
        """The result as the model would read it, or None if it is not all text."""
        return text_of(self._fields["tool_response"].get("llmContent"))

    def unwrap(self, text: str) -> str:
        """Return the result's text without the tags that tersely must handle here."""
        return text[len(_OPEN_TAG) : -len(_CLOSE_TAG)] if self._has_unknown_tags() else text

    def rewrap(self, replacement: str) -> str:
        """Put the tags that `unwrap` removed back around a replacement."""
        return f"{_OPEN_TAG}{replacement}{_CLOSE_TAG}" if self._has_unknown_tags() else replacement

    def _has_unknown_tags(self) -> bool:
        """Return whether the result is in <untrusted_context> tags, which tools.toml knows only for the shell."""
        shown = self.shown or ""
        return self._fields["tool_name"] != _SHELL and shown.startswith(_OPEN_TAG) and shown.endswith(_CLOSE_TAG)

    def is_history_whole(self) -> bool:
        """Return whether the transcript is so short that the host can't have cut old results yet."""
        return self._transcript.is_file() and self._transcript.stat().st_size < _INTACT_BYTES

    def is_from_subagent(self) -> bool:
        """Return whether the payload comes from a subagent, which may not have the read_file tool.

        The payload doesn't say so. The sign is that a subagent's transcript is at least as new as the main one.
        """
        main = self._transcript
        if not main.is_file():
            return False
        subagent_transcripts = (main.parent / self._fields["session_id"]).glob("*")
        return any(other.stat().st_mtime >= main.stat().st_mtime for other in subagent_transcripts)

    def write_replacement_file(self, text: str) -> Path:
        """Write the text to a new private file for a tail call to read, and return its path."""
        path = Path(self.temp_folder or "", f"{_REPLACEMENT_FILE_PREFIX}{os.urandom(8).hex()}.txt")
        path.touch(0o600, exist_ok=False)
        # The host drops the byte order mark, and never takes a file that has one for binary.
        path.write_bytes(text.encode("utf-8-sig", "replace"))
        return path

    def delete_replacement_file(self) -> None:
        """Delete the file that a finished tail call has read, if tersely wrote it."""
        path = Path(self._fields["tool_input"].get("file_path", ""))
        if path.parent == self.temp_folder and path.name.startswith(_REPLACEMENT_FILE_PREFIX):
            path.unlink(missing_ok=True)


class _Settings:
    """Gemini's settings, policies and extensions: the user's, and then the project's."""

    def __init__(self, env: Env, project: Path) -> None:
        self._project = project
        self._user_folder = Gemini.folder.path(env)
        self._folders = [self._user_folder, project / Gemini.project_folder]

    def turn_our_hook_off(self) -> bool:
        """Return whether `hooksConfig` disables all hooks, or ours."""
        files = [folder / Gemini.hook_file for folder in self._folders]
        switches = read_settings(*files).get("hooksConfig", {})
        return switches.get("enabled") is False or "tersely" in switches.get("disabled", [])

    def truncation_limit(self) -> int:
        """Return the length in characters above which Gemini truncates a result."""
        limit = _CUT_CHARS
        for folder in self._folders:
            tools = read_settings(folder / Gemini.hook_file).get("tools", {})
            limit = tools.get("truncateToolOutputThreshold", limit)
        return limit

    def tail_call_obstacle(self, tool: str) -> str:
        """Return the reason why a tail call to read_file might fail after `tool`, or "" if there is none.

        A failed tail call would show its error message in place of the tool's result.
        """
        if self._user_folder.resolve().is_relative_to(self._project.resolve()):
            return "the project holds Gemini's own folder, so its ignore files may hide a replacement"
        for folder in self._folders:
            if obstacle := _tail_call_obstacle_in(folder, tool):
                return obstacle
        return ""


def _tail_call_obstacle_in(folder: Path, tool: str) -> str:
    """Return the reason why one settings folder rules out a tail call after `tool`, or "" if there is none."""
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


def _restricts_reading(tools: Json) -> bool:
    """Return whether the `tools` settings leave read_file out, exclude it, or have it confirmed."""

    def lists_read_file(key: str) -> bool:
        return any(re.fullmatch(r"read_file|ReadFile\w*", name) for name in tools.get(key, []))

    left_out = "core" in tools and not lists_read_file("core")
    return left_out or lists_read_file("exclude") or lists_read_file("confirmationRequired")


def _rule_restricts_reading(rule: str) -> bool:
    """Return whether the text of a policy's rule may deny read_file, or have it confirmed."""
    covers_read_file = re.search(r"""["'](read_file|\*)["']""", rule)
    restricts = re.search(r"""["'](deny|ask_user)["']""", rule)
    return bool(covers_read_file and restricts)


def _has_other_hook(settings: Json, tool: str) -> bool:
    """Return whether the settings run a hook that is not ours after this tool."""
    for group in settings.get("hooks", {}).get("AfterTool", []):
        has_other = any(hook.get("name") != "tersely" for hook in group.get("hooks", []))
        if has_other and _may_match(group.get("matcher") or "", tool):
            return True
    return False


def _may_match(matcher: str, tool: str) -> bool:
    """Return whether a hook's matcher may cover this tool. An invalid regex, such as "*", counts as a match."""
    try:
        return bool(re.search(matcher, tool))
    except re.error:
        return True


HOST = Gemini()
