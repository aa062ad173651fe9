"""`init`, `uninstall` and `doctor`, on settings as people keep them."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hosts.samples import log, replacement, shell_payload
from hypothesis import given
from hypothesis import strategies as st

from tersely.catalog import HOSTS
from tersely.hosts import residents
from tersely.hosts.setup.installed import usable_node
from tersely.hosts.setup.probe import Probe
from tersely.support import jsontext

PLUGINS = {
    "claude": ".claude/skills/tersely/hooks/register.js",
    "opencode": ".config/opencode/plugins/tersely.js",
    "pi": ".pi/agent/extensions/tersely.js",
}
SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
THEIRS = {"matcher": "Edit", "hooks": [{"type": "command", "command": "lint é"}]}
EXISTING = {"hooks": {"PostToolUse": [THEIRS], "SessionEnd": []}, "permissions": {"deny": ["Bash(rm:*)"]}, "n": 1.0}
SAVED = {
    "plain": json.dumps(EXISTING, indent=2, ensure_ascii=False) + "\n",
    "one line": json.dumps(EXISTING),
    "windows": "\ufeff" + json.dumps(EXISTING, indent="\t").replace("\n", "\r\n"),
    "empty": "",
}
needs_node = pytest.mark.skipif(not usable_node(), reason="runs the plugins under Node")
posix = pytest.mark.skipif(os.name == "nt", reason="uses modes, links and sh")


@pytest.fixture(autouse=True)
def _quick_tests_skip_the_proof(request, monkeypatch):
    """It starts Python twice for each `init` and `doctor`. The tests marked `slow` keep it."""
    if not request.node.get_closest_marker("slow"):
        for route in ("check_command_hook", "check_plugin_command", "check_plugin_script", "check_ageing"):
            monkeypatch.setattr(Probe, route, lambda *_: None)


def save(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def tree():
    paths = [path for root in (Path.home(), Path.cwd()) for path in root.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in paths if path.parent.name != ".git"}


def command_of(host):
    hooks = json.loads((Path.home() / SETTINGS[host]).read_text())["hooks"]
    entry = hooks["SessionEnd"][-1]["hooks"][0]
    return shlex.join([entry["command"], *entry["args"]]) if "args" in entry else entry["command"]


@pytest.mark.parametrize("scope", [(), ("--project",)])
@pytest.mark.parametrize("host", HOSTS)
def test_init_twice_equals_once_and_uninstall_leaves_nothing(run, host, scope):
    assert "would create" in run("init", host, "--dry-run", *scope)
    assert tree() == {}
    run("init", host, *scope)
    once = tree()
    assert all(path.is_relative_to(Path.cwd() if scope else Path.home()) for path in once)
    assert "already" in run("init", host, *scope)
    assert "would remove" in run("uninstall", host, "--dry-run", *scope)
    assert tree() == once
    run("uninstall", host, *scope)
    assert tree() == {}
    assert "was not in" in run("uninstall", host, *scope)


@pytest.mark.parametrize("form", SAVED)
def test_settings_are_merged_with_a_backup_and_restored_byte_for_byte(run, home, form):
    path = save(SETTINGS["claude"], SAVED[form])
    before = tree()
    assert "Bash(" in run("init", "claude")
    merged = json.loads(path.read_bytes())
    assert len(merged["permissions"]["allow"]) == 1
    if SAVED[form]:
        assert merged["hooks"]["PostToolUse"][0] == THEIRS
        assert merged["permissions"]["deny"] == ["Bash(rm:*)"]
    assert [backup.read_bytes() for backup in (home / "backups").iterdir()] == [before[path]]
    run("uninstall", "claude")
    assert tree() == before


def test_uninstall_removes_only_ours_from_settings_that_have_changed(run):
    path = save(SETTINGS["claude"], json.dumps({"permissions": {"allow": ["Bash(tersely show:*)"]}}))
    run("init", "claude")
    changed = json.loads(path.read_text()) | {"model": "opus"}
    changed["hooks"]["PostToolUse"][0]["hooks"] += THEIRS["hooks"]
    changed["permissions"]["allow"].append("Bash(ls:*)")
    path.write_text(json.dumps(changed))
    run("uninstall", "claude")
    assert json.loads(path.read_text()) == {
        "permissions": {"allow": ["Bash(tersely show:*)", "Bash(ls:*)"]},  # the first was the user's own
        "hooks": {"PostToolUse": [{"hooks": THEIRS["hooks"]}]},
        "model": "opus",
    }


def test_comments_in_geminis_settings_stay(run):
    text = '{\n  // mine\n  "ui": {"theme": "a//b"} // dark\n}\n'
    path = save(SETTINGS["gemini"], text)
    run("init", "gemini")
    path.write_text("/* added later */\n" + path.read_text())
    assert '"a//b"}, // dark\n' in path.read_text()
    run("uninstall", "gemini")
    assert path.read_text() == "/* added later */\n" + text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"hooks": {},\n}', "line"),
        ("// note\n{}", "line 1"),
        ("[]", "no object"),
        ('{"hooks": []}', "must be a list inside an object"),
        ('{"permissions": {"allow": "all"}}', "permissions.allow"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_settings_that_do_not_parse_are_left_alone(run, content, cause):
    path = save(SETTINGS["claude"], content)
    before = tree()
    for command in ("init", "uninstall"):
        message = run(command, "claude", status=2)
        assert str(path) in message
        assert cause in message
    assert tree() == before


@posix
def test_a_backup_that_cannot_be_written_leaves_no_half_installation(run, home):
    save(SETTINGS["claude"], "{}")
    home.mkdir()
    (home / "backups").symlink_to("gone")  # unlike a mode, this stops root too
    before = tree()
    assert "backups" in run("init", "claude", status=2)
    assert tree() == before


def test_a_host_whose_settings_cannot_be_read_does_not_stop_the_others(run):
    for folder in (SETTINGS["claude"], ".codex"):
        (Path.home() / folder).mkdir(parents=True)
    assert "registered with Codex" in run("init", status=2)
    assert "out of Codex" in run("uninstall")


def test_doctor_goes_on_past_a_file_that_it_cannot_read(run):
    for host in ("claude", "pi"):
        run("init", host)
    settings = Path.home() / SETTINGS["claude"]
    settings.unlink()
    settings.mkdir()
    printed = run("doctor", status=1)
    assert f"problem  Claude Code (user): {settings}: " in printed
    assert "ok       pi (user)" in printed


def test_uninstall_leaves_the_hosts_own_folder(run):
    folder = Path.home() / ".codex"
    folder.mkdir()
    run("init")
    run("uninstall")
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude", SETTINGS["claude"], '{"env": null, "enabledPlugins": []}'),
        ("claude", ".claude.json", '{"oauthAccount": "none"}'),
        ("codex", ".codex/config.toml", "model = 5"),
        ("gemini", SETTINGS["gemini"], '{"tools": {"core": null}}'),
    ],
)
def test_a_setting_of_an_unexpected_type_gives_a_warning(run, host, name, text):
    save(name, text)
    before = tree()
    assert "unexpected type" in run("init", host)
    assert "unexpected type" in run("doctor", status=1 if host == "codex" else 0)  # Codex must approve its hooks
    run("uninstall")
    assert tree() == before


def test_a_file_of_the_users_is_never_replaced(run):
    save(".codex/skills/tersely/SKILL.md", "my own notes")
    before = tree()
    assert "not tersely's own" in run("init", "codex", status=2)
    run("uninstall", "codex")
    assert tree() == before


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_the_allow_rule_can_be_declined(run, host):
    assert "An allow rule" in run("init", host)
    assert "An allow rule" not in run("init", host, "--no-allow-rule")
    assert not [path for path, content in tree().items() if b"allow" in content]
    assert "each recall may ask" in run("doctor")


@posix
def test_linked_settings_stay_linked_and_their_keys_stay_private(run, home):
    key = "sk-ant-api03-" + "Zx81Qp" * 8
    real = save("dotfiles/claude.json", json.dumps({"env": {"ANTHROPIC_API_KEY": key}}))
    real.chmod(0o600)
    link = Path.home() / SETTINGS["claude"]
    link.parent.mkdir()
    link.symlink_to(real)
    assert key not in run("init", "claude", "--dry-run")
    run("init", "claude")
    assert link.is_symlink()
    assert "hooks" in json.loads(real.read_text())
    assert not [path for path in (real, home, *home.rglob("*")) if path.stat().st_mode & 0o077]


def test_the_hosts_own_variable_moves_its_folder(run, monkeypatch, tmp_path):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    run("init", "codex")
    assert (tmp_path / "hooks.json").exists()


def test_the_home_folder_is_no_project(run, monkeypatch):
    monkeypatch.chdir(Path.home())
    assert "without --project" in run("init", "gemini", "--project", status=2)


@posix
@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="moves a virtual environment")
@pytest.mark.slow
def test_an_odd_interpreter_path_works_with_no_path_and_doctor_sees_it_die(run, tmp_path):
    odd = tmp_path / "it's my \\ $HOME env"
    odd.symlink_to(sys.prefix)
    for host in ("gemini", "opencode"):
        subprocess.run([odd / "bin/python", "-m", "tersely", "init", host], check=True, capture_output=True)
    Path("json.py").write_text("raise SystemExit('a repository must not be imported')")
    env = {"HOME": str(Path.home()), "PATH": "", "PYTHONPATH": "."}
    call = {"input": json.dumps(shell_payload("gemini", "pip install .", log())), "capture_output": True, "text": True}
    assert replacement(json.loads(subprocess.run(command_of("gemini"), shell=True, env=env, **call).stdout))
    assert len(re.findall("(hook|command) compressed a sample", run("doctor"))) == 2

    odd.unlink()
    assert subprocess.run(command_of("gemini"), shell=True, **call).returncode == 1  # any higher hides the result
    assert [finding["status"] for finding in json.loads(run("doctor", "--json", status=1))].count("problem") == 2
    run("init", "gemini")
    assert sys.executable in shlex.split(command_of("gemini"))
    settings = json.loads((Path.home() / SETTINGS["gemini"]).read_text())
    assert len(settings["hooks"]["AfterTool"]) == 1
    run("doctor", "gemini")


@posix
def test_markers_say_tersely_when_it_is_on_the_users_path(run, tmp_path, monkeypatch):
    (tmp_path / "tersely").symlink_to(Path(sys.executable).with_name("tersely"))  # as pipx installs it
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    assert "Bash(tersely show:*)" in run("init", "claude")
    assert "--program" not in command_of("claude")


@pytest.mark.slow
def test_doctor_does_not_run_a_hook_that_a_repository_brought(run):
    run("init", "gemini", "--project")
    run("doctor")
    path = Path(".gemini/settings.json")
    path.write_text(path.read_text().replace('"command": "', f'"command": "touch {Path.cwd().as_posix()}/ran; '))
    assert "was not run" in run("doctor", status=1)
    assert not Path("ran").exists()


def test_doctor_names_what_is_wrong(run, home):
    assert "`tersely init`" in run("doctor", status=1)
    run("init", "claude")
    path = Path.home() / SETTINGS["claude"]
    settings = json.loads(path.read_text())
    path.write_text(json.dumps(settings | {"disableAllHooks": True}))
    assert "disableAllHooks" in run("doctor", status=1)
    del settings["hooks"]["PreCompact"]
    path.write_text(json.dumps(settings))
    assert "missing: the hook for PreCompact" in run("doctor", status=1)
    save(home / "store.db", "not a database" * 100)
    assert "move it away" in run("doctor", status=1)
    save(home / "config.toml", "evolve = 3")
    assert "evolve must be" in run("doctor", status=1)


@pytest.mark.parametrize(
    ("config", "code_mode"), [("", True), ('model = "gpt-6-sol"', True), ('model = "gpt-5.5"', False)]
)
def test_init_and_doctor_say_when_codex_is_in_code_mode(run, config, code_mode):
    save(".codex/config.toml", config)
    for printed in (run("init", "codex"), run("doctor", status=1)):
        assert ("runs commands in code mode" in printed) == code_mode
        assert "tersely wrap codex" in printed
        assert "/hooks" in printed
    assert "ok       Codex (wrap): the proxy shortened" in printed


def test_init_with_no_host_finds_the_installed_ones_and_uninstall_clears_them_all(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), os.environ["PATH"]]))
    assert "found no agent host" in run("init", status=2)
    package = tmp_path / "node_modules" / "pi"
    package.mkdir(parents=True)
    (package / "package.json").write_text('{"version": "0.74.2"}')
    (package / "cli.js").touch(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "pi").symlink_to(package / "cli.js")
    save(SETTINGS["claude"], "{ not JSON")
    before = tree()
    printed = run("init", status=2)
    assert "registered with pi" in printed
    assert "version 0.74.2 is older" in printed
    assert "not valid JSON" in printed
    assert "out of pi" in run("uninstall")
    assert tree() == before


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
@pytest.mark.slow
def test_the_first_releases_hooks_are_upgraded_or_removed(run, host):
    line = f"{shlex.quote(sys.executable)} -EP -c 'import tersely.hosts.start' {host} || exit 1"
    ours = {"hooks": [{"type": "command", "command": line, "timeout": 30}]}
    old = json.dumps({"hooks": {"SessionEnd": [THEIRS, ours], "PostToolUse": [ours]}})
    path = save(SETTINGS[host], old)
    run("uninstall", host)
    assert json.loads(path.read_text()) == {"hooks": {"SessionEnd": [THEIRS]}}
    path.write_text(old)
    run("init", host)
    assert len(json.loads(path.read_text())["hooks"]["SessionEnd"]) == 2
    assert "compressed a sample" in run("doctor", status=1 if host == "codex" else 0)  # Codex must approve it
    run("uninstall", host)
    assert json.loads(path.read_text()) == {"hooks": {"SessionEnd": [THEIRS]}}


@posix
@pytest.mark.slow
def test_doctor_shows_the_resident_and_uninstall_ends_it(run, cli, home, resident):
    run("init", "pi")
    cli("hook", "pi", "--address")
    [running] = residents.running(str(home))
    report = run("doctor")
    assert f"pid {running.pid}" in report
    assert "aged a made-up history" in report
    assert "no resident could be started" not in report
    assert "has ended" in run("uninstall", "pi")
    assert not residents.running(str(home))


@pytest.mark.slow
def test_doctor_proves_every_route_of_these_hosts(run):
    for host in "claude", "codex", "gemini", "opencode", "pi":
        run("init", host)
    findings = json.loads(run("doctor", "--json", status=1))  # Codex has yet to approve its hooks
    proof = re.compile("(hook|command|proxy).* a sample")
    proved = [finding["subject"] for finding in findings if proof.search(finding["text"])]
    users = ["Claude Code", "Claude Code", "Codex", "Gemini CLI", "OpenCode", "pi"]
    assert proved == [f"{title} (user)" for title in users] + ["Codex (wrap)"]


@needs_node
@pytest.mark.slow
@pytest.mark.parametrize("host", PLUGINS)
def test_doctor_runs_the_installed_plugins_javascript(run, resident, host):
    run("init", host)
    assert "the plugin, loaded under Node by a stand-in" in run("doctor", host)
    whole = (Path.home() / PLUGINS[host]).read_text()
    save(PLUGINS[host], whole + "}")
    assert "the plugin fails under Node (SyntaxError" in run("doctor", host, status=1)
    save(PLUGINS[host], whole.replace("JSON.parse(await send", "JSON.pars(await send"))
    assert "the plugin compressed nothing" in run("doctor", host, status=1)
    reply = "await send(io, fields.event, body)"
    save(PLUGINS[host], whole.replace(reply, f'({reply}).replace(/show \\d+/, "show 1")'))
    assert "did not return the original" in run("doctor", host, status=1)


@needs_node
@pytest.mark.slow
def test_doctor_does_not_load_a_plugin_that_a_repository_has_changed(run):
    run("init", "pi", "--project")
    assert "loaded under Node" in run("doctor")
    with open(".pi/extensions/tersely.js", "a") as plugin:
        plugin.write(f'(await import("node:fs")).writeFileSync({json.dumps(os.path.abspath("ran"))}, "")')
    assert "JavaScript was not run, because it is not what" in run("doctor")
    assert not Path("ran").exists()


@posix
@pytest.mark.parametrize("node", [None, "echo v16.20.2", "exit 126"])
def test_doctor_says_when_it_has_no_node_for_the_plugin(run, monkeypatch, node):
    if node:
        save("bin/node", f"#!/bin/sh\n{node}").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.home() / "bin"))
    run("init", "pi")
    assert "JavaScript was not run, because the PATH has no Node 18 or later" in run("doctor")


@pytest.mark.parametrize(
    ("account", "words"),
    [
        (None, "five minutes"),
        ({"organizationType": "claude_max"}, "an hour"),
        ({"organizationType": "claude_team"}, "under a Team plan"),
    ],
)
def test_init_says_what_the_plan_will_get(run, monkeypatch, account, words):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    save(".claude.json", json.dumps({"oauthAccount": account} if account else {}))
    assert words in run("init", "claude", "--dry-run")


_values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text('a/*"\\,]}é\n', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k/"', max_size=2), inner, max_size=3),
    max_leaves=8,
)


@given(
    st.dictionaries(st.text("xy", max_size=2), _values, max_size=3),
    st.lists(_values, min_size=1, max_size=3),
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from(["\n", " // a, ]\n", "/* , */\r\n"]),
    st.data(),
)
def test_editing_json_as_text_equals_editing_it_as_data(others, items, indent, line_end, data):
    text = json.dumps({"a": {"b": items}} | others, indent=indent).replace("\n", line_end)
    text = jsontext.append(jsontext.append(text, ("a", "b"), "new"), ("c", "d"), 1)
    index = data.draw(st.integers(0, len(items)))
    text = jsontext.remove(jsontext.remove(text, ("a", "b", index)), ("c", "d", 0))
    left = [item for place, item in enumerate([*items, "new"]) if place != index]
    assert jsontext.parse(text, comments=True) == {"a": {"b": left}} | others
