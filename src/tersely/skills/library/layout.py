"""Which files of a folder are skills, which are their references, and which can be loaded alone."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tersely.skills.files import normalise, read_skill
from tersely.skills.library.links import MARKDOWN, links
from tersely.skills.scan import Block, scan
from tersely.support.errors import SkillError

_ENTRY_NAMES = ("skill.md", "agents.md", "claude.md", "gemini.md", "copilot-instructions.md")
_NOT_SEARCHED = (".git", ".hg", ".venv", "venv", "node_modules", "__pycache__", ".tox", "site-packages")
_FOR_PEOPLE = re.compile(r"(?i)(?:readme|licen[cs]e|changelog|notice|contributing|code_of_conduct|security)\b")
# Such a file is copied or imitated, so its exact look may be the requirement.
_SHOWN = re.compile(r"(?i)(?:^|[/_. -])(?:templates?|assets?|examples?|samples?|fixtures?|expected)(?:[/_. -]|$)")
# Words by which a file is quoted, compared or addressed by line, so that every character of it counts.
_COPIED = re.compile(
    r"(?i)\b(?:verbatim|word for word|as[ -]is|unchanged|unmodified|exact(?:ly)?|cop(?:y|ie[sd])|paste[sd]?|"
    r"fill (?:in|out)|(?<![/-])templates?(?![/-])|boilerplate|(?:text|contents?|wording) (?:of|in|from)|"
    r"(?:format|layout|shape) of|(?:compare|diff|match)\b.{0,60}\b(?:with|against)|lines? \d+)\b|#L\d"
    r"|`[\w./-]+ [^`]{0,200}\.md\b"  # the argument of a command
    r"|原样|原樣|复制|複製|模板|そのまま|テンプレート|그대로|템플릿"
    r"|(?:^|[-*.:,] )(?:post|send|print|output|append|insert|publish|(?:reply|respond|answer) with|cat|cp)\b"
)
_GENERATED = re.compile(
    r"(?i)\b(?:do not|don't) (?:edit|modify) (?:this file|by hand)|(?-i:DO NOT EDIT)|auto-?generated"
)
_NAMES_IT_AGAIN = re.compile(r"(?i)\b(?:it|its|them|th(?:is|at) file)\b")
_HANDED_OVER = re.compile(r"(?i)\b(?:sub-?agents?|spawn\w*|dispatch\w*|delegat\w+|standalone|on its own)\b|子代理")
_FOR_ANOTHER_AGENT = re.compile(r"(?i)(?:^|[/_-])(?:agents?|subagents?|commands?|prompts?)[/_.-]")
_NAMED = re.compile(r"[\w./-]{1,300}(?:\.(?:md|mdc|markdown)\b|/(?![\w.]))", re.I)
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".ps1", ".json", ".yaml", ".yml", ".toml")


@dataclass
class Skill:
    entry: Path  # the file that is always loaded
    references: list[Path] = field(default_factory=list)  # the Markdown that it leads to, and that may be compressed
    dependent: list[Path] = field(default_factory=list)  # those references that are only ever read after `entry`


def is_entry(path: Path) -> bool:
    return path.name.lower() in _ENTRY_NAMES or path.suffix.lower() == ".mdc"


def has_references(entry: Path) -> bool:
    return entry.name.lower() == "skill.md"


class Library:
    """The skills under a folder, or one file by itself. Symbolic links are not followed, and stay as they are."""

    def __init__(self, root: Path) -> None:
        self.root = root = Path(os.path.abspath(root))
        self.texts: dict[Path, str] = {}
        self.unreadable: dict[Path, str] = {}
        if not root.is_dir():
            self.texts[root] = read_skill(root)
            self.files, self.skills = [root], [Skill(root)]
            return
        self.files = _walk(root)
        markdown = [path for path in self.files if path.suffix.lower() in MARKDOWN and not path.is_symlink()]
        for path in markdown:
            try:
                self.texts[path] = read_skill(path)
            except (SkillError, OSError) as error:
                self.unreadable[path] = str(error)
        self.folders = {path.parent for path in self.files if has_references(path)}
        entries = [path for path in markdown if is_entry(path) and not self.is_material(path)]
        entries = entries or [path for path in markdown if path.parent == root and not _FOR_PEOPLE.match(path.name)]
        if not entries:
            raise SkillError(f"{root} holds no skill: no SKILL.md, AGENTS.md, CLAUDE.md, GEMINI.md or .mdc file")
        self.owned: dict[Path | None, list[Path]] = defaultdict(list)
        for path in self.files:
            self.owned[self.owner(path)].append(path)
        self.known: dict[object, set[Path]] = defaultdict(set)  # by each way to name a file
        for path in markdown:
            for name in path, (path.parent, "/"), (self.owner(path), path.name), path.parts[-3:]:
                self.known[name].add(path)
        self.leads_to = {path: self.named_in(path, text) for path, text in self.texts.items()}
        self.shared = {
            target
            for path, named in self.leads_to.items()
            for target in named
            if self.owner(target) != self.owner(path)
        }
        self.aliased = {Path(os.path.realpath(path)) for path in self.files if path.is_symlink()}
        self.skills = [self.skill(entry) for entry in entries]

    def read(self, path: Path) -> str | None:
        """The text of any Markdown file, in the library or not."""
        with contextlib.suppress(SkillError, OSError, ValueError):
            return self.texts.get(path) or read_skill(path)
        return None

    def owner(self, path: Path) -> Path | None:
        """The folder of the nearest skill."""
        return next((folder for folder in path.parents if folder in self.folders), None)

    def is_material(self, path: Path) -> bool:
        """Whether the file is a template or example within a skill."""
        owner = self.owner(path.parent if has_references(path) else path)
        return bool(owner and _SHOWN.search(path.relative_to(owner).as_posix()))

    def named_in(self, source: Path, text: str) -> set[Path]:
        """The files that a text links to or names, as in `see references/api.md` or `the files in references/`."""
        found = {link.target(source) for link in links(text)} if source in self.texts else set()
        owner = self.owner(source)
        for name in set(_NAMED.findall(text)):
            places = {Path(os.path.normpath(base / name)) for base in (source.parent, owner, self.root) if base}
            if name.endswith("/"):
                found.update(*(self.known[place, "/"] for place in places - {owner, self.root}))
            else:
                parts = tuple(name.split("/"))  # it may start anywhere, as `~/.claude/skills/x/references/a.md` does
                exact = {path for place in places for path in self.known[place]}
                found |= exact or self.known[parts[-3:]] or self.known[owner, parts[-1]]
        return found - {source}

    def named_with(self, words: re.Pattern[str], source: Path) -> set[Path]:
        """The files that `source` names in a passage with such words, or under a lead-in or heading with them."""
        found: set[Path] = set()
        document = scan(normalise(self.texts[source] if self.leads_to.get(source) else ""))
        for block in document.blocks:
            if block.kind == "code":  # a listing of many files says something else of each
                found.update(*(self.named_in(source, line) for line in filter(words.search, block.text.split("\n"))))
            elif _NAMED.search(block.text):
                around = [block.text, *block.scope[1:][-1:], *(lead.text for lead in block.ancestors())]
                if not (block.item or block.kind == "row"):  # the lines of one paragraph may be several blocks
                    near = document.blocks[max(0, block.index - 1) : block.index + 2]
                    around += [b.text for b in near if b.kind == "text" and not b.item and _touch(b, block)]
                    around += [b.text for b in near[-1:] if b.kind == "text" and _NAMES_IT_AGAIN.search(b.text[:40])]
                if any(map(words.search, around)):
                    found |= self.named_in(source, block.text)
        return found

    def skill(self, entry: Path) -> Skill:
        if not has_references(entry):
            return Skill(entry)
        folder = entry.parent
        reached = [entry]
        for path in reached:
            reached += sorted(p for p in self.leads_to.get(path, ()) if self.owner(p) == folder and p not in reached)
        scripts = [path for path in self.owned[folder] if path.suffix in _SCRIPTS]
        exact = {path for script in scripts for path in self.named_in(script, self.read(script) or "")}
        exact |= {path for source in reached for path in self.named_with(_COPIED, source)}
        exact |= {path for path in reached if _GENERATED.search(self.texts.get(path, "")[:300])}
        references = [
            path
            for path in reached
            if (path in self.texts or path in self.unreadable)
            and not (is_entry(path) or self.is_material(path) or _FOR_PEOPLE.match(path.name) or path in exact)
        ]
        alone = [path for path in self.owned[folder] if (path in self.shared or is_entry(path)) and path != entry]
        alone += [path for path in references if path in self.texts and self.stands_alone(path, folder)]
        alone += [path for source in reached for path in self.named_with(_HANDED_OVER, source) if path != entry]
        seen = set(alone)
        for path in alone:  # what such a file leads to can be read without the entry too
            more = [p for p in self.leads_to.get(path, ()) if self.owner(p) == folder and p != entry and p not in seen]
            alone += more
            seen.update(more)
        return Skill(entry, references, [path for path in references if path not in seen])

    def stands_alone(self, path: Path, folder: Path) -> bool:
        text = self.texts[path].lstrip("\ufeff")
        real = Path(os.path.realpath(path))
        return bool(
            text.startswith("---")
            or _FOR_ANOTHER_AGENT.search(path.relative_to(folder).as_posix())
            or _HANDED_OVER.search(text[:500])
            or real in self.aliased
            or real.parent in self.aliased
        )


def _touch(a: Block, b: Block) -> bool:
    return a.end == b.start or b.end == a.start


def _walk(root: Path) -> list[Path]:
    found = []
    for folder, folders, names in os.walk(root):
        aliases = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        found += [Path(folder, name) for name in [*names, *aliases]]
    return sorted(found)
