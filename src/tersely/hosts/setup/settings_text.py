"""Find, add and remove tersely's entries in the text of a host's settings. The rest of the text stays as it is."""

from collections.abc import Iterator

from tersely.catalog.host import RegisteredHook
from tersely.hosts.setup.launch import starts_hook
from tersely.hosts.setup.plan import RULE_KEYS, InstallPlan, is_our_rule
from tersely.messages.parts import Json, strings
from tersely.support import jsontext
from tersely.support.errors import HostError

_EMPTY = "{}\n"


def with_tersely(plan: InstallPlan, current: str | None, original: str | None, *, allow: bool) -> str:
    """Return the `current` settings with the plan's hooks added, and its allow rules too if `allow`.

    Allow rules from an earlier `init` are removed, unless they are in `original`, the user's settings before tersely.
    """
    text = _with_hooks(plan, _or_empty_object(current))
    wanted = plan.rules if allow else []
    text = _without_rules(plan, text, keep=[*allow_rules_in(plan, original), *wanted])
    for rule in wanted:
        if rule not in allow_rules_in(plan, text):
            text = jsontext.append(text, RULE_KEYS, rule)
    return text


def restored(plan: InstallPlan, current: str, original: str | None) -> str | None:
    """Return the settings' text with tersely removed, or None if the file is to be deleted.

    If nobody else has edited the file since `init`, that is `original`, the text from before, byte for byte.
    """
    cleaned = _without_tersely(plan, current, original)
    if cleaned == current:
        return current
    # To detect the user's edits, replay the install on the original and compare both without tersely's entries.
    has_our_rule = any(is_our_rule(rule) for rule in allow_rules_in(plan, current))
    as_installed = with_tersely(plan, original, original, allow=has_our_rule)
    is_untouched = cleaned == _without_tersely(plan, as_installed, original)
    return original if is_untouched else cleaned


def tersely_hooks_in(plan: InstallPlan, text: str | None) -> list[RegisteredHook]:
    """Return tersely's hooks in the text of a settings file."""
    hooks: list[RegisteredHook] = []
    for event, groups in _parse(plan, text).get("hooks", {}).items():
        hooks += _hooks_for(event, groups)
    return [hook for hook in hooks if _is_tersely_hook(hook, plan.host.name)]


def allow_rules_in(plan: InstallPlan, text: str | None) -> list[object]:
    """Return all entries of `permissions.allow` in the settings, or [] if this host gets no allow rules."""
    if not plan.rules:
        return []
    section, name = RULE_KEYS
    return list(_parse(plan, text).get(section, {}).get(name, []))


def _with_hooks(plan: InstallPlan, text: str) -> str:
    """Return the settings with the plan's hooks, which replace any earlier tersely hooks."""
    present = tersely_hooks_in(plan, text)
    entries = {hook.event: hook.entry for hook in present}
    if len(present) == len(plan.hooks) and entries == plan.hooks:
        return text  # they must not move, because Codex ties the user's approval to their position
    text = _without_hooks(plan, text)
    for event, entry in plan.hooks.items():
        text = jsontext.append(text, ("hooks", event), {"hooks": [entry]})
    return text


def _without_tersely(plan: InstallPlan, text: str, original: str | None) -> str:
    """Return the settings without tersely's hooks and allow rules. Rules that were in `original` are kept."""
    text = _without_rules(plan, text, keep=allow_rules_in(plan, original))
    return _without_hooks(plan, text)


def _without_hooks(plan: InstallPlan, text: str) -> str:
    """Return the settings without tersely's hooks. A group that held only such a hook is removed too."""
    for hook in reversed(tersely_hooks_in(plan, text)):  # from the end, so that the positions hold
        group_path = ("hooks", hook.event, hook.group)
        entry_path = (*group_path, "hooks", hook.position)
        text = jsontext.remove(text, group_path if hook.is_alone_in_group else entry_path)
    return text


def _without_rules(plan: InstallPlan, text: str, *, keep: list[object]) -> str:
    """Return the settings without tersely's allow rules, except those in `keep`."""
    numbered = list(enumerate(allow_rules_in(plan, text)))
    for index, rule in reversed(numbered):  # from the end, so that the positions hold
        if is_our_rule(rule) and rule not in keep:
            text = jsontext.remove(text, (*RULE_KEYS, index))
    return text


def _parse(plan: InstallPlan, text: str | None) -> Json:
    """Parse the settings. Raise HostError if they aren't JSON, or if a key that tersely appends to is not a list."""
    try:
        data = jsontext.parse(_or_empty_object(text), comments=plan.host.settings_have_comments)
    except (ValueError, RecursionError) as error:
        raise HostError(f"{plan.settings} is not valid JSON, so it was left alone: {error}") from None
    our_lists = [("hooks", event) for event in plan.hooks]
    if plan.rules:
        our_lists.append(RULE_KEYS)
    for section, name in our_lists:
        parent = data.get(section, {})
        if not isinstance(parent, dict) or not isinstance(parent.get(name, []), list):
            raise HostError(f"{plan.settings} was left alone: {section}.{name} must be a list inside an object")
    return data


def _or_empty_object(text: str | None) -> str:
    """Return the text of the settings, or an empty object in place of a missing or blank file."""
    is_blank = not (text or "").strip("\ufeff \t\r\n")
    return _EMPTY if text is None or is_blank else text


def _is_tersely_hook(hook: RegisteredHook, host_name: str) -> bool:
    """Return whether a hook's command or arguments start tersely for this host."""
    entry_text = "\n".join(strings(hook.entry))
    return starts_hook(entry_text, host_name)


def _hooks_for(event: str, groups: object) -> Iterator[RegisteredHook]:
    """Yield every hook, tersely's or not, in one event's groups. Malformed entries are skipped."""
    for index, group in enumerate(_as_list(groups)):
        entries = _as_list(group.get("hooks")) if isinstance(group, dict) else []
        for position, entry in enumerate(entries):
            if isinstance(entry, dict):
                yield RegisteredHook(event, index, position, entry, is_alone_in_group=len(entries) == 1)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
