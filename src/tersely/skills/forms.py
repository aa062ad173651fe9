"""The three kinds of reference that we write, each beside the code that reads it back."""

from __future__ import annotations

import re

from tersely.skills.prose import join, sentences, split_guard

_LIFTED = re.compile(r'Under ((?:"[^"]+"(?:, | and ))+"[^"]+"):|((?:「[^「」]+」){2,})：')
_STEPS = re.compile(r'Steps \d+-\d+: as (?:steps )?(\d{1,4})-(\d{1,4}) under "([^"]+)"\.')
_VARIANT = re.compile(r'the same, with "([^"]+)" in place of "([^"]+)"\.')


def lift(titles: list[str]) -> str:
    """The lead-in of lifted rules. It names the sections, so that one added later is not drawn in."""
    if not any(title.isascii() for title in titles):
        return "".join(f"「{title}」" for title in titles) + "："
    *most, last = (f'"{title}"' for title in titles)
    return f"Under {', '.join(most)} and {last}:"


def lifted_to(text: str) -> list[str]:
    match = _LIFTED.fullmatch(text)
    return re.findall('"([^"]+)"' if match[1] else "「([^」]+)」", text) if match else []


def refer_to_steps(own: range, title: str, theirs: range) -> str:
    return f'Steps {own[0]}-{own[-1]}: as steps {theirs[0]}-{theirs[-1]} under "{title}".'


def referred_steps(text: str) -> tuple[str, range] | None:
    match = _STEPS.fullmatch(text)
    return (match[3], range(int(match[1]), int(match[2]) + 1)) if match else None


def variant(guard: str, new: str, old: str) -> str:
    """A sentence that follows a guarded rule and states its exception."""
    return f'{guard}: the same, with "{new}" in place of "{old}".' if old else f"{guard}: the same."


def is_reference(text: str) -> bool:
    return bool(lifted_to(text) or referred_steps(text))


def spell_out(text: str) -> list[str]:
    """The rules that a text states: itself, or the rule and each of its variants in full."""
    if ": the same" not in text:
        return [text]
    parts = re.split(r'(?<=: the same\.) |(?<="\.) (?=[^.]+: the same)', text)
    parts = [sentence for part in parts for sentence in sentences(part)]
    variants = []
    while len(parts) > 1:
        guard, _, rest = split_guard(parts[-1])
        if not guard or not ((swap := _VARIANT.fullmatch(rest)) or rest == "the same."):
            break
        variants.append((guard, swap))
        parts.pop()
    rule = join(parts)
    body = split_guard(rule)[2]
    return [rule, *(f"{guard}: {body.replace(swap[2], swap[1]) if swap else body}" for guard, swap in variants[::-1])]
