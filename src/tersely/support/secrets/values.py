"""Whether a value that a pattern has found is a secret, and not a placeholder, code or prose."""

from __future__ import annotations

import re

_MIN_PASSWORD_LETTERS = 6  # for a plain word to count as a password

# What stands where a secret would, and is none.
_PLACEHOLDER = re.compile(
    r"""(?ix)
    \$[{(].* | \$(?-i:[A-Z_][A-Z0-9_]*)\W* | \$\d | %\w+% | \$env:\w+           # a variable
    | \$(?:[a-z_]*(?:pass|pwd|secret|token|key|cred|auth|hash)[a-z_]*|this\W.*)  # in lower case, by its name
    | %(?:\(\w+\))?s | \{.*[{}] | \+.*\+                                        # a template
    | <.* | \[masked.* | \W+ | x+ | .*(?:\.\.\.|…) | your[\W_].* | [\s),].*     # a blank to fill in
    | (?:~|\.{0,2})/[a-z._-]+(?:/[\w.-]*)*                                      # a path
    | str|string|bytes|int|bool|boolean|any|text|value|await|new                # a type or a keyword
    | true|false|null|nil|none|undefined|yes|no|on|off|[01]                     # a state
    | required|optional|missing|invalid|unset|empty|hidden|redacted|include|omit|read|write
    """
)
_CODE = re.compile(
    r"""(?x) \$?[A-Za-z_](?:[\w.]|::)*+[(\[].*     # a call or an index
    | [*&][a-z_]++                                 # a pointer
    | [A-Za-z_]++(?:\.[A-Za-z_]++\d?)+             # an attribute
    """
)
_KEY_CHARACTERS = re.compile(r"[\w.~+/=%:&$#@!^*-]{8,}", re.ASCII)
# A letter beside a digit, or a capital that starts no word.
_CHANGE_OF_CLASS = re.compile(r"[A-Za-z][0-9]|[0-9][A-Za-z]|[a-z][A-Z](?![a-z]{2})")
# Part of a variable's name that shows its key or token to be no credential, as in SORT_KEY or EOS_TOKEN.
_HARMLESS_NAME = re.compile("(?:SORT|CACHE|PRIMARY|FOREIGN|PARTITION|PUBLIC|GPG|[BE]OS|PAD|UNK)_")
# What follows a flag in a usage line, or in a sentence about it.
_ABOUT_A_FLAG = re.compile(r"[A-Z_]+\W*|(?:flag|option|argument|to|is|and|or|for|with|if)\W*")

Match = re.Match[str]


def is_always_secret(value: str, match: Match) -> bool:
    """Accept every match, for the patterns that match nothing but secrets."""
    return True


def is_literal(value: str, match: Match) -> bool:
    """Return whether the value is real, and not a placeholder like `$TOKEN`, `<password>` or `xxx`."""
    return not _PLACEHOLDER.fullmatch(value)


def looks_random(value: str, match: Match) -> bool:
    """Return whether the value looks generated, like `a8Kq2ZxT`, and unlike a word, a number or a name."""
    if not _KEY_CHARACTERS.fullmatch(value) or not is_literal(value, match):
        return False
    changes = len(_CHANGE_OF_CLASS.findall(value))  # between letters and digits, or to a capital within a word
    is_long_and_mixed = len(value) >= 12 and value.isalnum() and not value.isalpha()
    return changes >= 3 or (changes > 0 and is_long_and_mixed)


def is_secret_in_prose(value: str, match: Match) -> bool:
    """Return whether the value in a sentence or table is a secret, unlike in "the password is wrong"."""
    is_word = re.fullmatch(r"[A-Za-z_-]+\W*", value)
    return is_literal(value, match) and not is_word and not _CODE.fullmatch(value)


def _is_code(value: str, match: Match) -> bool:
    """Return whether the value has no quotes and reads as an expression, like `config.key` or `get_key(`."""
    return bool(match["bare"] and _CODE.fullmatch(value))


def is_secret_variable(value: str, match: Match) -> bool:
    """Return whether the value in `NAME=value` is a secret."""
    return is_literal(value, match) and not _is_code(value, match) and not _HARMLESS_NAME.search(match["name"])


def is_secret_by_name(value: str, match: Match) -> bool:
    """Return whether a named value is a secret. Under an ambiguous name like `key`, it has to look random."""
    name_means_secret = bool(match["sure"])  # such as `password`
    return is_literal(value, match) if name_means_secret else looks_random(value, match)


def is_secret_field(value: str, match: Match) -> bool:
    """Return whether the value in `name: value` or `name = value` is a secret."""
    if _is_code(value, match) or not is_literal(value, match):
        return False
    name_means_secret = bool(match["sure"])  # `password` does, but `key` may mean other things
    if not name_means_secret:
        return looks_random(value, match)

    is_unquoted = bool(match["bare"])
    is_only_words = re.fullmatch(r"[A-Za-z_ :.-]+", value)
    if is_only_words and re.search("(?i)password|secret|key|token", value):
        # A value that mentions a secret is mostly a variable or a label: db_password, "API_KEY", "Your password".
        is_variable_or_label = is_unquoted or value.isupper() or " " in value
        return not is_variable_or_label

    is_lone_word = is_unquoted and re.fullmatch(r"[A-Za-z_]+[.:?]?", value)
    if is_lone_word:
        return _is_setting_value(value, match)
    return True


def _is_setting_value(word: str, match: Match) -> bool:
    """Return whether an unquoted word is a value as in a settings file, and not a variable, a type or prose."""
    next_character = match.string[match.end() : match.end() + 1]
    if match["sign"] == "=":  # `password=swordfish` is a value, but `connect(password=given)` passes a variable
        is_argument_of_a_call = next_character in (",", ")")
        return not is_argument_of_a_call
    # `password: swordfish` is a value, but `password: SecretStr` and `password: enter it below` are not.
    ends_the_line = next_character in ("", "\r", "\n")
    return ends_the_line and word.isalpha() and word.islower() and len(word) >= _MIN_PASSWORD_LETTERS


def is_secret_option(value: str, match: Match) -> bool:
    """Return whether the value in `--password value` is a secret."""
    is_unquoted = bool(match["bare"])
    if is_unquoted and _ABOUT_A_FLAG.fullmatch(value):  # as in "--password PASSWORD" or "the --password option"
        return False
    return is_literal(value, match)


def is_netrc_password(value: str, match: Match) -> bool:
    """Return whether the value in `machine HOST password value` is a secret. With no `login`, it may be prose."""
    if "login" in match[0]:
        return is_literal(value, match)
    return is_secret_in_prose(value, match)
