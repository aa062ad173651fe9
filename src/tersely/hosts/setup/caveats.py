"""What, in a host's own settings, keeps a working hook from having its effect."""

from __future__ import annotations

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tersely.hosts.hooks import host_codex as codex
from tersely.hosts.hooks import host_gemini as gemini
from tersely.hosts.hooks import jsontext
from tersely.hosts.hooks.events import host_module, read_text
from tersely.hosts.setup import changes, launch
from tersely.hosts.setup.plan import Plan

_CODE_MODE = re.compile(r"gpt-(5\.[6-9]|[6-9]|daybreak)|codex-auto")  # as of the catalog in Codex 0.177


class Finding(NamedTuple):
    status: str  # ok, warning or problem
    text: str


def caveats(plan: Plan) -> Iterator[Finding]:
    if plan.host == "codex":
        yield from _codex(plan)
    if plan.host == "claude":
        settings = _merged(plan, "settings.json", "settings.local.json")
        if settings.get("disableAllHooks"):
            yield Finding("problem", "disableAllHooks is set, so Claude Code runs no hook")
        if settings.get("enabledPlugins", {}).get("tersely@skills-dir") is False:
            yield Finding("warning", "the tersely plugin is disabled, so failing commands pass through unchanged")
    if plan.host == "gemini":
        switches = _merged(plan, "settings.json").get("hooksConfig", {})
        if switches.get("enabled") is False or "tersely" in switches.get("disabled", []):
            yield Finding("problem", "hooksConfig turns the hook off; run /hooks enable tersely in Gemini CLI")
        if plan.project:
            yield Finding("warning", "Gemini takes no allow rule from a project; allow `tersely show` when it asks")
        if launch.program() != "tersely":
            yield Finding(
                "warning",
                "tersely is not on the PATH for good (use pipx), so a recall can't be piped or pass 64 KB",
            )
        if obstacle := gemini.obstacle(str(Path.cwd())):
            yield Finding("warning", f"in this folder every result passes through unchanged: {obstacle}")


def _merged(plan: Plan, *names: str) -> dict[str, Any]:
    """The user's settings, overlaid by this project's."""
    host = host_module(plan.host)
    merged: dict[str, Any] = {}
    for path in Path(host.user_folder(), names[0]), *(Path(host.FOLDER, name) for name in names):
        text = read_text(str(path)).removeprefix("\ufeff")
        try:
            merged |= tomllib.loads(text) if path.suffix == ".toml" else jsontext.parse(text, comments=True)
        except ValueError:  # missing, or the host's to complain about
            continue
    return merged


def _codex(plan: Plan) -> Iterator[Finding]:
    config = _merged(plan, "config.toml")
    if config.get("features", {}).get("hooks") is False:
        yield Finding("problem", "features.hooks is off, so Codex runs no hook")
    if not _approved(plan, config.get("hooks", {}).get("state", {})):
        yield Finding("problem", "Codex runs no hook until you approve it: start Codex and approve ours in /hooks")
    model = config.get("model")
    if _in_code_mode(model, config):
        which = f"The model {model}" if model else "Codex's default model"
        yield Finding(
            "warning",
            f"{which} runs commands in code mode, where tersely compresses nothing: every result passes through. "
            "Only a model with direct tools, such as gpt-5.5, gets compressed output",
        )
    else:
        yield Finding("ok", f"{model} has direct tools; with a model in code mode, tersely compresses nothing")


def _approved(plan: Plan, state: dict[str, Any]) -> bool:
    """Codex keeps a hash of each approved hook under its file, event and position."""
    assert plan.settings
    for keys, hook in changes.our_hooks(plan, changes.parse(plan, changes.read(plan.settings))):
        event = re.sub(r"\B([A-Z])", r"_\1", str(keys[1])).lower()
        identity = {"event_name": event, "hooks": [{"async": False, **hook}]}
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        place = f"{event}:{keys[2]}:{keys[4] if keys[3:] else 0}"
        stored = state.get(f"{plan.settings}:{place}") or state.get(f"{plan.settings.resolve()}:{place}", {})
        digest = "sha256:" + hashlib.sha256(text.encode()).hexdigest()
        if stored.get("trusted_hash") != digest or stored.get("enabled") is False:
            return False
    return True


def _in_code_mode(model: str | None, config: dict[str, Any]) -> bool:
    if not model or config.get("features", {}).get("code_mode_only"):
        return True
    catalog = Path(codex.user_folder(), config.get("model_catalog_json", "models_cache.json"))
    try:
        modes = {entry["slug"]: entry.get("tool_mode") for entry in json.loads(read_text(str(catalog)))["models"]}
        return str(modes[model]).startswith("code_mode")
    except (ValueError, LookupError, TypeError):
        return bool(_CODE_MODE.match(model))
