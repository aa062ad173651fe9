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
                _delete_replacement_file(fields)
            case "AfterTool":
                return [self._tool_result(agent, request)]
            case "SessionEnd":
                return [End(agent=agent)]
        return []

    def reply(self, request: HookRequest, answer: Answer) -> Json:
        """Write the replacement to a file, and ask the host to read that in the result's place."""
        if answer.replacement is None:
            return hook_specific_output("AfterTool", answer.notice)
        text = with_notice(_rewrap_tags(request.fields, answer.replacement), answer.notice)
        path = Path(_temp_folder(request.fields), f"{_REPLACEMENT_FILE_PREFIX}{os.urandom(8).hex()}.txt")
        path.touch(0o600, exist_ok=False)
        # The host drops the byte order mark, and never takes a file that has one for binary.
        path.write_bytes(text.encode("utf-8-sig", "replace"))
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
        files = [folder / self.hook_file for folder in self._settings_folders(site.env, site.cwd)]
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
        if obstacle := self._tail_call_obstacle(site.env, site.cwd, _SHELL):
            yield Diagnosis(Status.WARNING, f"in this folder shell output passes through unchanged: {obstacle}")
        else:
            text = "every tool's result is compressed at first sight, except in subagents and with `-o stream-json`"
            yield Diagnosis(Status.OK, f"{text}. Nothing is aged, because Gemini CLI cuts old results itself")

    def _tool_result(self, agent: Agent, request: HookRequest) -> ToolResult:
        """Parse the tool result in an AfterTool payload.

        A result that can't be replaced is returned without text, because its call may still have edited a file.
        """
        fields = request.fields
        call = Call(os.urandom(8).hex(), fields["tool_name"], fields["tool_input"])  # the payload has no call id
        shown = text_of(fields["tool_response"].get("llmContent"))
        failed = bool(fields["tool_response"].get("error"))
        if _is_from_subagent(fields):
            # Subagents have no id here. Keep them out of the parent's session, whose context lacks their results.
            agent = replace(agent, subagent="any")
        if shown is None or failed or agent.subagent:
            return ToolResult(agent=agent, call=call, text="", fits=accept_none, is_error=failed)

        project = Path(agent.cwd)
        result = ToolResult(agent=agent, call=call, text=_unwrap_tags(fields, shown), in_step=_is_history_whole(fields))
        if call.name == _SHELL and _shows_success(shown):
            result.exit_code = 0
        if call.name == _SHELL or call.name.startswith("mcp_"):
            result.baseline = _truncated_by_host(result.text, self._truncation_limit(request.env, project))
        if self._can_replace(request, project):
            result.fits = lambda replacement: _survives_read_file(_rewrap_tags(fields, replacement))
        else:
            result.forbid_replacement()
        return result

    def _settings_folders(self, env: Env, project: Path) -> list[Path]:
        """Return the user's folder of settings, and then the project's."""
        return [self.user_folder(env), project / self.project_folder]

    def _truncation_limit(self, env: Env, project: Path) -> int:
        """Return the length in characters above which Gemini truncates a result, as configured."""
        limit = _CUT_CHARS
        for folder in self._settings_folders(env, project):
            tools = read_settings(folder / self.hook_file).get("tools", {})
            limit = tools.get("truncateToolOutputThreshold", limit)
        return limit

    def _can_replace(self, request: HookRequest, project: Path) -> bool:
        """Return whether this result can safely be replaced by a tail call to read_file."""
        if not _temp_folder(request.fields) or _streams_json(request.env):
            return False
        return not self._tail_call_obstacle(request.env, project, request.fields["tool_name"])

    def _tail_call_obstacle(self, env: Env, project: Path, tool: str) -> str:
        """Return the reason why a tail call to read_file might fail in this project, or "" if there is none.

        A failed tail call would show its error message in place of the tool's result.
        """
        if self.user_folder(env).resolve().is_relative_to(project.resolve()):
            return "the project holds Gemini's own folder, so its ignore files may hide a replacement"
        for folder in self._settings_folders(env, project):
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


def _posix_hook_line(argv: list[str]) -> str:
    """Return the hook's command line for a Unix shell, which also passes on the host's process id."""
    # Gemini expands $NAME in its settings. It leaves $''NAME alone, and the shell drops the empty quotes.
    command = shlex.join(argv).replace("$", "$''")
    # Gemini hides the tool's result if a hook exits with 2 or more, as one does after tersely is removed.
    return f"{_HOST_PID}=$PPID {command} || exit 1"


def _is_history_whole(fields: Json) -> bool:
    """Return whether the transcript is so short that the host can't have cut old results yet."""
    transcript = _transcript(fields)
    return transcript.is_file() and transcript.stat().st_size < _INTACT_BYTES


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


def _needs_unwrapping(fields: Json) -> bool:
    """Return whether this result, of a tool other than the shell, is wrapped in <untrusted_context> tags.

    messages/tools.toml knows those tags only for the shell, so for other tools they are removed and restored here.
    """
    shown = text_of(fields["tool_response"]["llmContent"]) or ""
    return fields["tool_name"] != _SHELL and shown.startswith(_OPEN_TAG) and shown.endswith(_CLOSE_TAG)


def _unwrap_tags(fields: Json, shown: str) -> str:
    """Return the result without its <untrusted_context> tags, if it has them and is not the shell's."""
    return shown[len(_OPEN_TAG) : -len(_CLOSE_TAG)] if _needs_unwrapping(fields) else shown


def _rewrap_tags(fields: Json, text: str) -> str:
    """Put the tags that `_unwrap_tags` removed from the result back around its replacement."""
    return f"{_OPEN_TAG}{text}{_CLOSE_TAG}" if _needs_unwrapping(fields) else text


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


def _streams_json(env: Env) -> bool:
    """Return whether Gemini was started with `-o stream-json`, in which a replaced result is reported as empty."""
    pid = env.get(_HOST_PID, "")
    if not pid.isdecimal():
        return False
    if os.path.isdir("/proc/self"):
        return "stream-json" in read_text(Path("/proc", pid, "cmdline"))
    listing = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True)
    return b"stream-json" in listing.stdout


def _transcript(fields: Json) -> Path:
    """Return the path of the main agent's transcript."""
    return Path(fields.get("transcript_path") or "")


def _is_from_subagent(fields: Json) -> bool:
    """Return whether the payload comes from a subagent, which may not have the read_file tool.

    The payload doesn't say so. The sign is that a subagent's transcript is at least as new as the main one.
    """
    main = _transcript(fields)
    if not main.is_file():
        return False
    subagent_transcripts = (main.parent / fields["session_id"]).glob("*")
    return any(other.stat().st_mtime >= main.stat().st_mtime for other in subagent_transcripts)


def _temp_folder(fields: Json) -> str:
    """Return Gemini's temporary folder, the only one outside the project that read_file may read.

    The transcript is at TEMP/chats/NAME. Return "" if its path has another shape.
    """
    chats = _transcript(fields).parent
    return str(chats.parent) if chats.name == "chats" else ""


def _delete_replacement_file(fields: Json) -> None:
    """Delete the file that a finished tail call has read, if tersely wrote it."""
    path = Path(fields["tool_input"].get("file_path", ""))
    if str(path.parent) == _temp_folder(fields) and path.name.startswith(_REPLACEMENT_FILE_PREFIX):
        path.unlink(missing_ok=True)


HOST = Gemini()
