"""Which files of a folder are skills, and which are references that may be compressed with them."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tersely.skills.files import normalise, read_skill
from tersely.skills.parse.links import MARKDOWN, links
from tersely.skills.parse.scan import Block, Kind, scan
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
GENERATED = re.compile(
    r"(?i)\b(?:do not|don't) (?:edit|modify) (?:this file|by hand)|(?-i:DO NOT EDIT)|auto-?generated"
)
_NAMES_IT_AGAIN = re.compile(r"(?i)\b(?:it|its|them|th(?:is|at) file)\b")
_NAMED = re.compile(r"[\w./-]{1,300}(?:\.(?:md|mdc|markdown)\b|/(?![\w.]))", re.I)
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".ps1", ".json", ".yaml", ".yml", ".toml")


@dataclass
class Skill:
    entry: Path  # the file that is always loaded
    references: list[Path] = field(default_factory=list)  # the Markdown that it leads to, and that may be compressed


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
            self.files = [root]
            self.skills = [Skill(root)]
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
        self.leads_to = {path: self._named_in(path, text) for path, text in self.texts.items()}
        self.skills = [self._skill(entry) for entry in entries]

    def read(self, path: Path) -> str | None:
        """The text of any file, in the library or not."""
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

    def _skill(self, entry: Path) -> Skill:
        if not has_references(entry):
            return Skill(entry)
        reached = [entry]
        for path in reached:
            own = [named for named in self.leads_to.get(path, ()) if self.owner(named) == entry.parent]
            reached += sorted(named for named in own if named not in reached)
        exact = {path for source in reached for path in self._named_as_text_to_copy(source)}
        for script in self.owned[entry.parent]:
            if script.suffix in _SCRIPTS:
                exact |= self._named_in(script, self.read(script) or "")
        return Skill(entry, [path for path in reached if path not in exact and self._holds_instructions(path)])

    def _holds_instructions(self, path: Path) -> bool:
        if path not in self.texts and path not in self.unreadable:
            return False
        is_generated = GENERATED.search(self.texts.get(path, "")[:300])
        return not (is_entry(path) or self.is_material(path) or _FOR_PEOPLE.match(path.name) or is_generated)

    def _named_in(self, source: Path, text: str) -> set[Path]:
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

    def _named_as_text_to_copy(self, source: Path) -> set[Path]:
        """The files that `source` names in or under a passage that speaks of copying, posting or comparing."""
        if not self.leads_to.get(source):
            return set()
        found: set[Path] = set()
        blocks = scan(normalise(self.texts[source])).blocks
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            if block.kind is Kind.CODE:  # a listing of many files says something else of each
                for line in filter(_COPIED.search, block.text.split("\n")):
                    found |= self._named_in(source, line)
            elif _NAMED.search(block.text) and any(map(_COPIED.search, _said_of(block, following))):
                found |= self._named_in(source, block.text)
        return found


def _said_of(block: Block, following: Block | None) -> list[str]:
    """The texts that may say what is to be done with a file that the block names."""
    texts = [*block.text.split("\n"), *block.titles[1:][-1:], *(lead_in.text for lead_in in block.ancestors())]
    if following and not block.item and _NAMES_IT_AGAIN.search(following.text[:40]):
        texts.append(following.text)
    return texts


def _walk(root: Path) -> list[Path]:
    found = []
    for folder, folders, names in os.walk(root):
        aliases = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
        found += [Path(folder, name) for name in [*names, *aliases]]
    return sorted(found)
