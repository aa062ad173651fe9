"""Move long examples and rarely needed sections into reference files, leaving a line that says when to read each."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from tersely.skills.contract import Contract
from tersely.skills.files import like, normalise
from tersely.skills.library.links import links, slug
from tersely.skills.local import subtree
from tersely.skills.prose import LITERAL, hide
from tersely.skills.render import Candidate, render
from tersely.skills.scan import Block
from tersely.skills.scopes import Sections
from tersely.support.tokens import count

FOLDER = "references"
_LEAST = 150  # tokens; reading a file costs the agent a turn, which less does not pay for

# The word must be what the title is about, as it is not in `Sample size` or `Writing examples`.
_EXAMPLES = re.compile(
    r"(?i)^[\W\d]*(?:(?!\w+ing )[\w-]+ (?:(?!for |of |with |on |about |by |in |to )[\w-]+ )?)?"
    r"(?:examples?|(?<=code )samples?)(?: \d+| usage| sessions?)?(?:\W*$|[:：]| [-–—(])"
    r"|(?:示例|範例|例子|使用例|예시|예제)\W*$"
)
_REQUIRED = re.compile(r"(?i)\b(?:templates?|formats?|required|mandatory|critical|must|always|important|never)\b")
_FOLLOW = re.compile(r"(?i)\W*(?:use|follow|match|copy|imitate) (?:this|these|the (?:same|following))\b")
_NEVER = re.compile(r"(?i)\b(?:never|must not)\b|(?:^|[.:] )\W*(?:do not|don't)\b|禁止|不得|금지")
_GUARD = re.compile(r"(?i)\W*(?P<guard>(?:if|when|in case of) .+?)[.:?]*")
# A title is a condition only if it says that something is so or happens; `If statements` names a subject.
_HAPPENS = re.compile(
    r"(?i)^\W*in case of |\b(?:is|are|was|were|has|have|gets?|goes|go|fails?|breaks?|hangs?|crash(?:es)?|occurs?|"
    r"exists?|returns?|asks?|wants?|needs?|times out|cannot|\w+n['’]t|stuck|blocked|missing)\b"
)
# Guards that hold in most tasks, or that the section itself goes on to complete.
_USUAL = re.compile(
    r"(?i)\bwhen (?:not )?to\b|\b(?:should|use[ds]?|appl(?:y|ies)|trigger\w*|activat\w+|ready|unsure|not sure)\b|"
    r"\b(?:this skill|done|finish\w*|complete\w*|start\w*|in doubt|invoked|working|coding|"
    r"writing|editing|changing|committing|responding|you(?: are|'re) an?)\b|…|\.\.\."
)
_TROUBLE = re.compile(
    r"(?i)\W*(?:troubleshooting|(?:common|known) (?:issues|problems|errors)|faq|故障排[除查]|常见问题|疑難排解|"
    r"トラブルシューティング|문제 해결)\W*"
)
# What works only where it stands: imports, link definitions, footnotes, and words that point up or down the file.
_ROOTED = re.compile(r"(?m)(?<![\w`])@[\w.~/]|^ *\[[^\]]+\]:|\]\[|\[\^|\b(?:src|href)=|\]\(<|(?i:\b(?:above|below)\b)")
_FILLED_IN = re.compile(r"\$ARGUMENTS|\$\{CLAUDE_|(?<!\S)!`")  # by the host, and only in the file that it loads


@dataclass(frozen=True)
class Moved:
    name: str  # the new file, from the skill's folder
    text: str
    line: str  # what stands in its place


def split(
    text: str, name: str, linked: Collection[str], is_free: Callable[[str, str], bool]
) -> tuple[str, list[Moved]]:
    """`name` is the skill's file name, `linked` the anchors in it that links name, `is_free` a test of a new file."""
    contract = Contract(normalise(text))
    document = contract.document
    edits: dict[Block, str] = {}
    moves: list[Moved] = []
    for title, blocks, when in _parts(contract, Sections(contract), None):
        body = "\n".join(document.lines[blocks[0].start : blocks[-1].end])
        headings = [slug(block.text) for block in blocks if block.kind == "heading"]
        if count(body) < _LEAST or not _can_move(blocks) or any(a.startswith(tuple(headings)) for a in linked):
            continue
        content = like(text, f"# {title}\n\n{_rebased(contract, blocks, name)}\n")
        stem = re.sub("-+", "-", slug(title))[:40].strip("-") or "section"
        names = (f"{FOLDER}/{stem}{f'-{number}' if number > 1 else ''}.md" for number in range(1, 1 << 20))
        path = next(path for path in names if is_free(path, content) and path not in [move.name for move in moves])
        moves.append(Moved(path, content, f"{when}, read [{path.rpartition('/')[2]}]({path})."))
        gap = "\n" if document.lines[blocks[0].start - 1].strip() and blocks[0].kind == "code" else ""
        after = "\n" if "".join(document.lines[blocks[-1].end : blocks[-1].end + 1]).strip() else ""
        edits |= dict.fromkeys(blocks, "") | {blocks[0]: gap + moves[-1].line + after}
    return (like(text, render(document, [Candidate("share", edits)])) if moves else text), moves


def _parts(contract: Contract, sections: Sections, heading: Block | None) -> Iterator[tuple[str, list[Block], str]]:
    """Each part's title and blocks, and when to read it. Its heading stays, so links to that still work."""
    blocks = subtree(sections, heading)[bool(heading) :]
    while blocks and blocks[-1].kind == "break":
        blocks.pop()
    if heading and heading.section and blocks and not _REQUIRED.search(" ".join([*heading.scope[1:], heading.text])):
        title = heading.text
        guard = _GUARD.fullmatch(title)
        when = ""
        if guard and _HAPPENS.search(title) and not _USUAL.search(title):
            when = guard["guard"][0].upper() + guard["guard"][1:]
        elif _TROUBLE.fullmatch(title) and not _forbids(blocks):
            when = "If something fails"
        elif _EXAMPLES.search(title) and not _commands(contract, blocks):
            when = "When you need an example of this"
        if when:
            yield title, blocks, when
            return
    for tag, run in groupby(sections.body[heading], _example_tag):
        *inside, closer = run
        if (
            tag
            and inside
            and closer.opener is tag
            and closer.text.startswith("</")
            and not _commands(contract, inside)
            and not _REQUIRED.search(" ".join(inside[0].scope[1:]))
        ):
            yield re.split(r"[\s>]", tag.text[1:])[0], inside, "When you need an example of this"
    for block in [block for block in sections.body[heading] if not _example_tag(block)]:
        lead = block.parent.text.strip("*_ :：") if block.parent and block.parent.index + 1 == block.index else ""
        example = len(lead) < 80 and _EXAMPLES.search(lead) and not _REQUIRED.search(" ".join([*block.scope[1:], lead]))
        if example and block.kind == "code" and block.parent and not block.parent.prefix:
            yield f"{heading.text}: {lead}" if heading else lead, [block], "When you need this example"
    for child in sections.children[heading]:
        yield from _parts(contract, sections, child)


def _example_tag(block: Block) -> Block | None:
    """The outermost tag such as `<examples>` around a block, within its section."""
    found, opener = None, block.opener
    while opener and opener.kind != "heading":
        found, opener = opener if re.match(r"<[\w-]*examples?[\s>]", opener.text) else found, opener.opener
    return found


def _commands(contract: Contract, blocks: list[Block]) -> bool:
    """Whether a rule stands among the examples. It holds in tasks that need no example, so it must stay."""
    said = [block for block in blocks if block.kind == "text" and not block.quoted]
    return any(contract.units[b.index].modality.startswith("must") or _FOLLOW.match(b.text) for b in said)


def _forbids(blocks: list[Block]) -> bool:
    """A prohibition must be known before anything has failed."""
    return any(_NEVER.search(hide(block.text)) for block in blocks if block.kind == "text")


def _can_move(blocks: list[Block]) -> bool:
    prose = "\n".join(block.text for block in blocks if block.kind != "code")
    tags = re.findall(r"(?m)^<(/?)([\w:.-]+)[^<>]*(?<!/)>$", prose)
    balanced = sorted(tag for closes, tag in tags if closes) == sorted(tag for closes, tag in tags if not closes)
    marked = any(block.ids or block.text.startswith("<!--") for block in blocks)  # other programs look for these
    filled = any(_FILLED_IN.search(block.text) for block in blocks)
    return balanced and not (marked or filled or _ROOTED.search(prose))


def _rebased(contract: Contract, blocks: list[Block], name: str) -> str:
    """The source of the blocks, with their links as seen from the folder of references."""

    def rebase(match: re.Match[str]) -> str:
        if not (found := links(match[0])):
            return match[0]
        label, _, target = match[0].rpartition("](")
        return f"{label}](../{'' if found[-1].path else name}{target.lstrip()}"

    document = contract.document
    lines = document.lines[: blocks[-1].end]
    for block in blocks:
        if block.kind != "code" and "](" in block.text:
            lines[block.start : block.end] = LITERAL.sub(rebase, document.source(block)).split("\n")
    return "\n".join(lines[blocks[0].start :])
