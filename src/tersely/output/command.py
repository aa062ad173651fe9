"""What a command is for, which decides what its output may lose."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

from tersely.output.shell import Simple, parse

READ = "read"  # files, diffs, searches, listings, queries: nothing may be lost
WORK = "work"  # installs, builds, tests, transfers: routine lines may go
SCRIPT = "script"  # anything unknown: only reports of activity may go

MAX_COMMAND = 200_000


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_QUIET = _words(
    "cd pushd popd export unset set source . echo printf true false : test [ [[ for case sleep wait exit mkdir touch rm"
    " cp mv ln chmod chown kill pkill killall alias clear trap read local activate deactivate apply_patch"
)
_SEARCHERS = _words("grep egrep fgrep zgrep rg ag ack")
_LISTERS = _words("ls find fd fdfind locate")
_VIEWERS = _SEARCHERS | _words(
    "cat head tail sed nl less more bat tac zcat awk cut sort uniq diff jq yq xxd od hexdump strings objdump readelf nm"
    " base64 column paste comm man sqlite3 psql mysql duckdb redis-cli journalctl dmesg curl http"
    " Get-Content gunzip bzcat xzcat zstdcat"
)
_REPORTERS = _LISTERS | _words(
    "tree wc stat file du df pwd which whereis type command env printenv ps pgrep free uname id whoami date nproc lscpu"
    " ldd ss netstat lsof md5sum sha1sum sha256sum cmp realpath readlink jobs history hostname"
)
_PASSING = _words("head tail tee cat less more")  # at the end of a pipe these choose no lines by content
_WORKERS = _words(
    "pip uv poetry pipenv pdm conda mamba micromamba apt apt-get aptitude dpkg apk dnf yum zypper pacman brew opam npm"
    " pnpm yarn bun cargo rustup go mvn gradle sbt ant make cmake ninja meson bazel scons configure autoreconf gcc"
    " g++ cc c++ clang clang++ gfortran rustc javac ghc cabal stack dune tsc vite webpack rollup esbuild dotnet mix"
    " swift composer gem bundle rake cpan cpanm docker podman docker-compose git wget rsync scp tar unzip zip 7z"
    " pytest unittest tox nox jest vitest mocha ava rspec phpunit ctest playwright pdflatex xelatex latexmk"
    " sphinx-build ffmpeg setup.py runtests.py"
)
# A worker's subcommand or option that asks a question, or that runs the user's own program.
_QUESTIONS = _words(
    "list ls show freeze info search view tree why outdated metadata env doc help config version status ps images"
    " inspect logs policy audit --help --version --list --collect-only --co --dry-run --just-print --listTests -list"
    " --fixtures --markers top stats history port events diff"
)
_ASKING = _words("log logs logcat tail get describe view show list ls cat diff status query")  # of any other program
_GROUPS = _words("compose image container network volume buildx pip env")  # the subcommand comes next
_VALUED = _words("-C -c -f -n --git-dir --namespace --prefix")
_RUNS = _words("run exec start eval -e")
_TASKS = _words("install build compile test tests")
_PLUGGABLE = _words("cargo go docker podman docker-compose")  # an unknown subcommand is someone's own program
_SUBCOMMANDS = _TASKS | _words(
    "add b bench c check clean clippy fetch generate get mod nextest t update vet +nightly pull push up load"
)
_GIT_WORK = _words("commit clone fetch pull push submodule lfs gc repack")
_INTERPRETERS = _words("python bash sh zsh node ruby perl")


class Command:
    def __init__(self, text: str) -> None:
        self.text = text
        self.simples, self.statements = parse(text[:MAX_COMMAND])
        for simple in self.simples:
            if simple.program in _INTERPRETERS and simple.words[1:]:
                script = simple.words[1].rpartition("/")[2]
                if script in _WORKERS:
                    simple.words[:2] = [script]
        roles = [(simple, _role(simple)) for simple in self.simples]
        kinds = {role for _, role in roles}
        self.programs = list(dict.fromkeys(simple.program for simple, role in roles if role))
        # The one whose rules are learned from this output.
        self.subject = next((s for kind in (SCRIPT, WORK) for s, role in reversed(roles) if role == kind), None)
        self.workers = {simple.program for simple, role in roles if role == WORK}
        name = self.subject.program if self.subject else next(iter(self.programs), "")
        plain = (
            len(name) <= 24 and name.strip("_.+-").replace("-", "_").replace(".", "_").replace("+", "").isidentifier()
        )
        self.name = name if plain else "other"  # for statistics and rules, which must hold nothing private
        if READ in kinds or ("report" in kinds and not self.subject):
            self.kind = READ
        else:
            self.kind = WORK if WORK in kinds and SCRIPT not in kinds else SCRIPT
        self.reports = "report" in kinds
        self.only_works = self.kind == WORK
        self.fetches = self.kind == READ and all(s.program == "curl" for s, role in roles if role == READ)
        self.searches = any(s.program in _SEARCHERS or s.words[:2] == ["git", "grep"] for s in self.simples)
        self.numbers = any(map(_numbers_lines, self.simples))
        self.lists = any(_lists_names(simple) for simple in self.simples)
        self.sorts = any(map(_sorts, self.simples)) or sum(not s.piped and _lists_names(s) for s in self.simples) > 1
        self.several = sum(not simple.piped and simple.program != "cd" for simple in self.simples) > 1
        self.shows_files = any(role == READ and not s.piped and not _lists_names(s) for s, role in roles)
        self.waits = not self.simples or any(simple.program in ("sleep", "wait") for simple in self.simples)
        # Nothing new was started: an empty line, a control key or a pause.
        self.polls = self.waits and not self.programs
        self.polls |= text.strip() in ("C-c", "C-d", "C-z", "^C", "\x03")


@lru_cache(maxsize=32)
def command_of(text: str) -> Command:
    return Command(text)


def _role(simple: Simple) -> str:
    program, arguments = simple.program, simple.words[1:]
    if program in _QUIET or (simple.piped and program in _PASSING):
        return ""
    if program in _VIEWERS:
        if program == "curl" and {"-o", "-O", "-LO", "-Lo", "--output"}.intersection(arguments):
            return WORK
        return "" if simple.silent or (program == "sed" and "-i" in arguments) else READ
    if program in _REPORTERS:
        return READ if "-exec" in arguments else "report"
    verbs = _verbs(arguments)
    if arguments == ["--version"] or (program == "git" and verbs[:1] in (["status"], ["branch"])):
        return "report"
    if program in _INTERPRETERS and _prints_a_file(simple):
        return READ
    if program == "git":
        return WORK if _GIT_WORK.intersection(verbs[:1]) and verbs[1:2] not in (["status"], ["foreach"]) else READ
    if program in _WORKERS:
        return _worker_role(simple, verbs)
    asks = program not in _INTERPRETERS and _ASKING.intersection(verbs[:2])
    return READ if asks or {"--help", "--version"}.intersection(arguments) else SCRIPT


def _prints_a_file(simple: Simple) -> bool:
    if simple.program in ("perl", "ruby") and set(_flags(simple)) & set("np"):
        return True
    code = " ".join(simple.words[2:]) if {"-c", "-e"}.intersection(simple.words[1:2]) else ""
    return any(call in code for call in (".read()", ".read_text(", ".readlines(", "readFileSync("))


def _verbs(arguments: list[str]) -> list[str]:
    """The words that may be subcommands."""
    return [word for before, word in pairwise(["", *arguments[:12]]) if word[:1] != "-" and before not in _VALUED]


def _flags(simple: Simple) -> str:
    """The letters of its short options."""
    return "".join(word[1:] for word in simple.words if word[:1] == "-" and word[1:].rstrip("0123456789").isalpha())


def _worker_role(simple: Simple, verbs: list[str]) -> str:
    program, arguments = simple.program, simple.words[1:]
    while verbs[1:] and verbs[0] in _GROUPS:
        verbs = verbs[1:]
    first, flags = next(iter(verbs), ""), _flags(simple)
    mode = arguments[0].lstrip("-") if arguments else ""
    if first in _QUESTIONS or any(word[:1] == "-" and word in _QUESTIONS for word in arguments):
        return READ
    if program in ("tar", "unzip", "dpkg", "7z") and len(mode) < 6 and set(mode) & set("tlLsSOp"):
        return READ
    if (program in ("make", "rsync") and "n" in flags) or (program == "gradle" and "-m" in arguments):  # a dry run
        return READ
    if program == "tar" and "O" in flags:  # to standard output
        return READ
    if program in ("gcc", "g++", "cc", "c++", "clang", "clang++") and "-E" in arguments:
        return READ
    if {"-O-", "-qO-"}.intersection(arguments) or {("-o", "-"), ("-O", "-")}.intersection(pairwise(arguments)):
        return READ
    if first in _RUNS and program != "vitest":
        return WORK if verbs[1:] and verbs[1].partition(":")[0] in _TASKS else SCRIPT
    if program in _PLUGGABLE and first and first not in _SUBCOMMANDS:
        return SCRIPT
    if program == "pytest" and ("--capture=no" in arguments or any(map(_shows_prints, arguments))):
        return SCRIPT
    return WORK


def _shows_prints(option: str) -> bool:
    return option[:1] == "-" and "s" in option and not option[1:].strip("svxq")


def _sorts(simple: Simple) -> bool:
    """Whether it orders lines by something other than their names."""
    by_option = any(word.startswith(("--sort", "-printf")) for word in simple.words)
    return by_option or (simple.program in ("ls", "sort") and bool(set(_flags(simple)) & set("tSrnkhcuV")))


def _numbers_lines(simple: Simple) -> bool:
    can = simple.program in _SEARCHERS or simple.program == "cat" or simple.words[:2] == ["git", "grep"]
    return simple.program == "nl" or (can and ("n" in _flags(simple) or "--line-number" in simple.words))


def _lists_names(simple: Simple) -> bool:
    if simple.program in _SEARCHERS:
        return "l" in _flags(simple).lower() or "--files" in simple.words
    if simple.program == "git":
        return bool({"ls-files", "--name-only"}.intersection(simple.words))
    return simple.program in _LISTERS and "-exec" not in simple.words
