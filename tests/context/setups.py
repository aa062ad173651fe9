"""Five set-ups for each host. A path starts at the folder that holds `home` and `project`.

In a text, % stands for a mark that names the file, and & for some paragraphs of rules.
"""

import json
import random
import re
import subprocess

MARK = re.compile(r"MARK\d+X")
PLAIN_GIT = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_TEMPLATE_DIR": ""}
WORDS = [
    "build",
    "test",
    "release",
    "branch",
    "module",
    "handler",
    "request",
    "cache",
    "schema",
    "review",
    "commit",
    "deploy",
    "check",
    "value",
]


def write(top, files):
    """Write a set-up, and return the mark of each file. A tuple holds the target of a symbolic link."""
    subprocess.run(["git", "init", "-q", top / "project"], check=True)
    marks = {}
    for number, (name, text) in enumerate(files.items()):
        path = top / name.replace("$KEY", re.sub(r"[^A-Za-z0-9]", "-", str(top / "project")))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(text, tuple):
            path.symlink_to(text[0])
            continue
        marks[path] = f"MARK{number}X"
        text = json.dumps(text) if isinstance(text, dict) else text
        path.write_bytes(text.replace("$TOP", str(top)).replace("%", marks[path]).replace("&", prose(number)).encode())
    return marks


def prose(seed, lines=100):
    rng = random.Random(seed)
    return "".join(f"- Keep the {' '.join(rng.choices(WORDS, k=9))} small.\n" for _ in range(lines))


def described(name, more="", words=40):
    description = " ".join(random.Random(name).choices(WORDS, k=words))
    return f"---\nname: {name}\ndescription: % Use for {description}\n{more}---\n&"


def skills(folder, *names, **options):
    return {f"{folder}/{name}/SKILL.md": described(name, **options) for name in names}


def each(*names):
    return dict.fromkeys(names, "%\n&")


def lists(user, project):
    """Skills in every host's folders, of which a host must take its own."""
    return {
        **skills(f"home/{user}/skills", "mine", "both"),
        **skills(f"project/{project}/skills", "ours", "theirs"),
        **skills(f"project/{project}/skills", "manual", more="disable-model-invocation: true\n"),
        **skills("project/.agents/skills", "common"),
        **skills("project/.agents/skills/group", "nested"),
        **skills("home/.agents/skills", "everywhere"),
        **skills("project/.claude/skills", "claudes"),
        f"project/{project}/skills/colon/SKILL.md": "---\nname: colon\ndescription: % Use for: this\n---\n&",
        **each("project/AGENTS.md", "project/GEMINI.md", "project/CLAUDE.md"),
    }


NAMES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/a.md", "AGENTS.md", "GEMINI.md")
USERS = (
    ".claude/CLAUDE.md",
    ".codex/AGENTS.md",
    ".gemini/GEMINI.md",
    ".config/opencode/AGENTS.md",
    ".pi/agent/AGENTS.md",
)
# The host starts in `project/start` where a set-up has that folder.
TREE = each(
    *(folder + name for folder in ("", "project/", "project/start/", "project/start/below/") for name in NAMES),
    *(f"home/{name}" for name in USERS),
)
IMPORTING = (
    "---\nowner: us\n---\n%\r\n&\n<!--\n&-->\n\nSee @docs/a.md and @docs/b.md, `@docs/code.md` @gone.md @~/mine.md\n"
    "@data.json @docs/1.md **@docs/bold.md**\n\n```\n@docs/fenced.md\n```\n"
)
IMPORTS = {
    **dict.fromkeys(["project/CLAUDE.md", "project/GEMINI.md", "project/AGENTS.md"], IMPORTING),
    **each("project/docs/b.md", "project/docs/code.md", "project/docs/fenced.md", "project/docs/bold.md"),
    **each("home/mine.md", "project/data.json"),
    "project/docs/a.md": "%\n&\n@loop.md\n",
    "project/docs/loop.md": "%\n&\n@a.md\n",
    **{f"project/docs/{depth}.md": f"%\n&\n@{depth + 1}.md\n" for depth in range(1, 8)},
}
LINKED = {
    **each("project/AGENTS.md", "project/shared/style.md", "home/.claude/CLAUDE.md"),
    "project/CLAUDE.md": ("AGENTS.md",),
    "project/GEMINI.md": ("AGENTS.md",),
    "project/.claude/rules/shared": ("../../shared",),
    **skills("project/.agents/skills", "one", "two"),
    "project/.claude/skills": ("../.agents/skills",),
}

SETUPS = {
    "claude": {
        "tree": TREE | {"project/CLAUDE.md": "%\n&\n@up.md", **each("project/up.md")},
        "imports": IMPORTS,
        "links": LINKED,
        "lists": lists(".claude", ".claude")
        | skills("project/.claude/skills", "both")
        | skills("project/.claude/skills", *(f"long-{number:02}" for number in range(18)), words=300)
        | skills("project/.claude/skills", "waits", more='paths: "**/*.py"\n')
        | {"project/.claude/agents/helper.md": described("helper"), "project/.claude/commands/a/b.md": "% go\n&"},
        "memory": {
            **each("project/AGENTS.md", "home/.claude/rules/mine.md", "project/.claude/rules/excluded.md"),
            "project/.claude/rules/python.md": '---\npaths:\n  - "**/*.{py,pyi}"\n---\n%\n&',
            "home/.claude/projects/$KEY/memory/MEMORY.md": "%\n&&&",
            "home/.claude/projects/$KEY/memory/topic.md": "%\n&",
            "project/.claude/settings.json": {"claudeMdExcludes": ["**/excluded.md"]},
        },
    },
    "codex": {
        "tree": TREE,
        "imports": IMPORTS,
        "lists": lists(".codex", ".codex"),
        "cut": {"project/AGENTS.md": "%\n&&&", "project/start/AGENTS.md": "%\n&&&"},
        "overrides": {
            **each("project/AGENTS.md", "project/AGENTS.override.md", "project/start/TEAM.md"),
            **each("home/.codex/AGENTS.md", "home/.codex/AGENTS.override.md"),
            **skills("project/.agents/skills", "one", "two"),
            "project/.codex/config.toml": 'project_doc_fallback_filenames = ["TEAM.md"]\n'
            "features.omit_skill_descriptions = false\n",
        },
    },
    "gemini": {
        "tree": TREE,
        "imports": IMPORTS,
        "links": LINKED | {"project/AGENTS.md": "%\n&&&&&&&&"},
        "lists": lists(".gemini", ".gemini")
        | {"home/.gemini/agents/helper.md": described("helper"), "project/GEMINI.md": "%\n&&&&&&&&"},
        "settings": {
            **each("project/AGENTS.md", "project/GEMINI.md", "home/.gemini/extensions/kit/NOTES.md"),
            "project/.gemini/settings.json": '// ours\n{"context": {"fileName": ["AGENTS.md"]}}',
            "home/.gemini/extensions/kit/gemini-extension.json": {
                "name": "kit",
                "version": "1.0.0",
                "contextFileName": "NOTES.md",
            },
            "home/.gemini/projects.json": {"projects": {"$TOP/project": "project"}},
            **each("home/.gemini/tmp/project/memory/MEMORY.md"),
        },
    },
    "opencode": {
        "tree": TREE,
        "imports": IMPORTS,
        "links": LINKED,
        "lists": lists(".config/opencode", ".opencode") | {"project/.opencode/agents/helper.md": described("helper")},
        "settings": {
            **each("project/CLAUDE.md", "project/rules/a.md", "project/rules/b.md", "project/rules/c.txt"),
            **each("home/mine.md"),
            "project/opencode.jsonc": '{"instructions": ["rules/*.md", "~/mine.md",], // ours\n}',
        },
    },
    "pi": {
        "tree": TREE,
        "imports": IMPORTS,
        "links": LINKED | {"project/AGENTS.md": "%\n&&&"},
        "lists": lists(".pi/agent", ".pi") | {"project/AGENTS.md": "%\n&&&"},
        "overrides": {
            **each("CLAUDE.md", "project/AGENTS.md", "project/AGENTS.override.md"),
            **each("project/.pi/APPEND_SYSTEM.md", "home/.pi/agent/APPEND_SYSTEM.md"),
        },
    },
}
