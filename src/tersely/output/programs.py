"""What one program prints. Only a known worker may lose lines, so a gap in these lists costs tokens and no more."""

from __future__ import annotations

import re
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise

from tersely.output.shell import Simple


class Prints(Enum):
    NOTHING = auto()  # or a word or two
    FILES = auto()  # files, diffs or search hits
    REPORT = auto()  # a listing or a status
    ANSWER = auto()  # a log, a query's result or an HTTP body
    WORK = auto()  # the steps of an install, build, test run, transfer or deployment
    UNKNOWN = auto()


def _words(text: str) -> frozenset[str]:
    """The set of the words in a text."""
    return frozenset(text.split())


SEARCHERS = _words("grep egrep fgrep zgrep rg ag ack Select-String")
LISTERS = _words("ls find fd fdfind locate")
PASSING = _words("head tail tee cat less more")  # after a pipe, these choose no lines by their content
_QUIET = _words(
    "cd pushd popd export unset set source . echo printf true false : test [ [[ for case sleep wait exit mkdir touch rm"
    " cp mv ln chmod chown kill pkill killall alias clear trap read local activate deactivate apply_patch yes"
)
_VIEWERS = SEARCHERS | _words(
    "cat head tail sed nl less more bat tac zcat awk cut sort uniq diff xxd od hexdump base64 column paste comm man"
    " Get-Content gunzip bzcat xzcat zstdcat"
)
_ANSWERERS = _words("jq yq strings objdump readelf nm sqlite3 psql mysql duckdb redis-cli journalctl dmesg http")
_REPORTERS = LISTERS | _words(
    "tree wc stat file du df pwd which whereis type command env printenv ps pgrep free uname id whoami date nproc lscpu"
    " ldd ss netstat lsof md5sum sha1sum sha256sum cmp realpath readlink jobs history hostname"
)
_INTERPRETERS = _words("python bash sh zsh node ruby perl php java pwsh powershell Rscript deno")
_COMPILERS = _words("gcc g++ cc c++ clang clang++ gfortran")
# These do work whatever their arguments are, unless an option asks a question.
_WORKERS = _COMPILERS | _words(
    "dpkg pacman mvn ant make cmake ninja scons configure autoreconf rustc javac ghc tsc vite webpack rollup esbuild"
    " cpan cpanm wget rsync scp tar unzip zip 7z pytest unittest tox nox jest vitest mocha ava rspec phpunit pest ctest"
    " pdflatex xelatex latexmk sphinx-build ffmpeg setup.py runtests.py ansible-playbook gradle sbt"
    " mvnd paratest gotestsum nose2 lualatex add-apt-repository pyproject-build"
)
# These do work when they are given one of the subcommands below.
_MANAGERS = _words(
    "pip uv poetry pipenv pdm conda mamba micromamba apt apt-get aptitude apk dnf yum zypper brew opam npm pnpm yarn"
    " bun cargo rustup go meson bazel cabal stack dune dotnet mix swift composer gem bundle rake docker podman"
    " docker-compose playwright terraform tofu terragrunt helm buildah microdnf"
)
_RUNNERS = _words("cargo go dotnet npm pnpm yarn make gradle sbt pytest")
_VERBS = _words("install reinstall uninstall build rebuild compile test tests deploy")  # these mean work in any program
_SUBCOMMANDS = _VERBS | _words(
    "add remove purge autoremove update upgrade dist-upgrade sync lock ci i download wheel create init setup restore"
    " require publish pack b c t bench check clean clippy nextest fetch generate get mod vet pull push up down load"
    " plan apply destroy bud deps.get build-dep groupinstall toolchain target component default"
)
_QUESTIONS = _words(
    "list ls show freeze info search view tree why outdated metadata doc help config version status ps images inspect"
    " log logs logcat tail describe cat query policy audit top stats history port events diff"
)
_ASKING_OPTIONS = _words(
    "--help --version --list --collect-only --co --dry-run --dryrun --just-print --listTests -list --fixtures --markers"
    " --list-tests --list-tasks --list-hosts --log --log-failed"
)
_GROUPS = _words("compose image container buildx pip env tool artisan")  # the subcommand comes next
# Options that take a value.
_VALUED = _words(
    "-C -c -f -n -p -F --git-dir --namespace --prefix --file --project-name --profile --env-file --context --filter"
    " --workspace --dir --cwd --manifest-path"
)
_GIT_REPORTS = _words("status branch rev-parse ls-files")
_GIT_WORK = _words("commit clone fetch pull push gc repack")
_GIT_QUIET = _words("add checkout switch restore reset rm mv init apply")
_FILE_READS = (".read()", ".read_text(", ".readlines(", "readFileSync(")
_LOG_FILE = re.compile(r"\.log(?:\.\d+)?$")
# Scripts that frameworks write, which take a verb like any tool.
_ENTRY_POINTS = _words("manage.py artisan django-admin.py")
_RUN_PROGRAMS = _words("docker podman docker-compose go cargo dotnet")  # their `run` starts a program, not a task
_LOOKING_MODES = "tlLsS"  # an archiver's or dpkg's letters for a listing, a status or a search
_MODE_LETTERS = 5  # at most
_READ_ARGUMENTS = 16


def without_launcher(simple: Simple) -> Simple:
    """The command without a launcher before a known tool: `setup.py build` for `python setup.py build`."""
    if simple.program in ("pnpm", "yarn"):
        verb, detail = _verb_and_detail(operands(simple))
        tool = detail if verb == "exec" else verb
        if tool in _WORKERS:
            return replace(simple, words=simple.words[simple.words.index(tool) :])
    if simple.program in _INTERPRETERS and simple.arguments:
        script = simple.arguments[0].rpartition("/")[2]
        if script in _WORKERS or script in _ENTRY_POINTS:
            return replace(simple, words=[script, *simple.arguments[1:]])
    return simple


def is_tool(simple: Simple) -> bool:
    """Whether it is a known tool, which prints its own steps even when it goes on to run the user's program."""
    return simple.program in _RUNNERS


def operands(simple: Simple) -> list[str]:
    """The first arguments that are neither options nor their values."""
    pairs = pairwise(["", *simple.arguments[:_READ_ARGUMENTS]])
    return [word for before, word in pairs if not is_option(word) and before not in _VALUED]


def is_option(word: str) -> bool:
    """Whether an argument is an option, such as `-n` or `+5`."""
    return word.startswith(("-", "+"))


def prints(simple: Simple) -> Prints:
    """What a simple command prints."""
    return _utility_prints(simple) or _tool_prints(simple)


def _utility_prints(simple: Simple) -> Prints | None:
    """What one of the shell's everyday programs prints. None for any other."""
    program = simple.program
    if program in _QUIET or _sets_up_environment(simple):
        names_each_file = program in ("rm", "cp", "mv") and "v" in simple.flags
        return Prints.UNKNOWN if names_each_file else Prints.NOTHING
    if program in _VIEWERS:
        return _viewer_prints(simple)
    if program == "curl" and ("--output" in simple.words or simple.has_any_flag("oO")):
        return Prints.WORK  # it saves the body to a file
    if program == "curl" or program in _ANSWERERS:
        return Prints.NOTHING if simple.silent else Prints.ANSWER
    if program in _REPORTERS:
        return Prints.FILES if "-exec" in simple.words else Prints.REPORT
    return None


def _tool_prints(simple: Simple) -> Prints:
    """What a developer's tool, an interpreter or an unknown program prints."""
    if simple.arguments == ["--version"]:
        return Prints.REPORT
    if simple.program == "git":
        return _git_prints(simple)
    if _has_work_mode(simple):
        return Prints.WORK
    if simple.program in _INTERPRETERS:
        return Prints.FILES if _prints_a_file(simple) else Prints.UNKNOWN
    if _ASKING_OPTIONS.intersection(simple.arguments):
        return Prints.ANSWER
    if simple.program in _WORKERS:
        return _worker_prints(simple)
    return _subcommand_prints(simple)


def _sets_up_environment(simple: Simple) -> bool:
    """Whether it has the form of `eval "$(pyenv init -)"`."""
    return simple.program == "eval" and simple.first_argument.startswith("$(")


def _has_work_mode(simple: Simple) -> bool:
    """Whether an interpreter is run as a test runner or installer."""
    if simple.program in ("node", "tsx"):
        return "--test" in simple.arguments
    if simple.program == "deno":
        return simple.first_argument in ("test", "check", "install")
    return simple.words[:3] == ["R", "CMD", "INSTALL"]


def _viewer_prints(simple: Simple) -> Prints:
    """What a program such as `cat`, `sed` or `grep` prints. A log counts as an answer, not as a file."""
    edits_in_place = simple.program == "sed" and "-i" in simple.words
    if simple.silent or edits_in_place:
        return Prints.NOTHING
    files = [word for word in simple.arguments if not is_option(word) and not word.isdecimal()]
    are_all_logs = bool(files) and all(map(_LOG_FILE.search, files))
    if simple.program in ("cat", "head", "tail") and are_all_logs:
        return Prints.ANSWER
    return Prints.FILES


def _git_prints(simple: Simple) -> Prints:
    """What git prints, by its subcommand. One that we don't know may print files."""
    verb, detail = _verb_and_detail(operands(simple))
    if verb in _GIT_REPORTS or (verb == "submodule" and detail == "status"):
        return Prints.REPORT
    if "--dry-run" in simple.words:
        return Prints.FILES
    if verb in _GIT_WORK or (verb in ("submodule", "lfs") and detail in _SUBCOMMANDS):
        return Prints.WORK
    if verb in _GIT_QUIET or (verb == "stash" and detail not in ("list", "show")):
        is_asked_to_speak = simple.has_any_flag("nvp")  # a dry run, verbose, or patch by patch
        return Prints.UNKNOWN if is_asked_to_speak else Prints.NOTHING
    return Prints.FILES


def _prints_a_file(simple: Simple) -> bool:
    """Whether an interpreter is given a one-liner that reads a file."""
    if simple.program in ("perl", "ruby") and simple.has_any_flag("np"):  # which loop over a file's lines
        return True
    if simple.first_argument not in ("-c", "-e"):
        return False
    code = " ".join(simple.arguments[1:])
    return any(call in code for call in _FILE_READS)


def _worker_prints(simple: Simple) -> Prints:
    """What a tool that does work prints: its steps, unless its arguments ask for something else."""
    program = simple.program
    if _writes_to_output(simple):
        return Prints.FILES
    if _only_looks(simple):
        return Prints.ANSWER
    if program == "pytest" and any(map(_shows_prints, simple.arguments)):
        return Prints.UNKNOWN
    if program in ("make", "gradle", "sbt") and "run" in operands(simple):
        return Prints.UNKNOWN
    return Prints.WORK


def _writes_to_output(simple: Simple) -> bool:
    """Whether a tool sends a file's content to standard output."""
    arguments = simple.arguments
    if simple.program == "tar":
        return "O" in simple.flags + _mode(simple) or "--to-stdout" in arguments
    if simple.program == "unzip":
        return simple.has_any_flag("pc")
    if simple.program in _COMPILERS and "-E" in arguments:  # it only preprocesses
        return True
    if "-O-" in arguments or "-qO-" in arguments:
        return True
    return any(option in ("-o", "-O") and file == "-" for option, file in pairwise(arguments))


def _only_looks(simple: Simple) -> bool:
    """Whether a tool lists what there is, or what it would do."""
    if simple.program in ("tar", "unzip", "dpkg", "7z"):
        return any(letter in _LOOKING_MODES for letter in _mode(simple))
    if simple.program in ("make", "rsync"):
        return "n" in simple.flags
    if simple.program == "gradle":
        return "-m" in simple.arguments
    verb, _ = _verb_and_detail(operands(simple))
    return verb in _QUESTIONS


def _mode(simple: Simple) -> str:
    """The letters that an archiver takes first, with or without a dash, as in `tar xzf`."""
    letters = simple.first_argument.lstrip("-")
    return letters if len(letters) <= _MODE_LETTERS and letters.isalpha() else ""


def _shows_prints(option: str) -> bool:
    """Whether an option of pytest lets the tests' own prints through: `-s`, also as in `-xvs`, or its long form."""
    is_bundle_of_flags = option.startswith("-") and not option[1:].strip("svxq")
    return (is_bundle_of_flags and "s" in option) or option == "--capture=no"


def _subcommand_prints(simple: Simple) -> Prints:
    """What a package manager, a task runner or an unknown program prints, by its verb."""
    words = operands(simple)
    while len(words) > 1 and words[0] in _GROUPS:
        words = words[1:]
    verb, detail = _verb_and_detail(words)
    if _watches(simple, verb, detail):
        return Prints.WORK
    if verb in ("cat", "diff", "blame", "grep"):
        return Prints.FILES
    if verb in _QUESTIONS:
        return Prints.ANSWER
    if verb == "run" and simple.program not in _RUN_PROGRAMS:
        return _task_prints(simple, detail)
    if simple.program in _MANAGERS:
        return _manager_prints(simple, verb)
    if verb == "get" or detail in _QUESTIONS:
        return Prints.ANSWER
    return _task_prints(simple, verb)


def _verb_and_detail(words: list[str]) -> tuple[str, str]:
    """The first two words, each empty if it is missing."""
    verb, detail, *_ = [*words, "", ""]
    return verb, detail


def _manager_prints(simple: Simple, verb: str) -> Prints:
    """What a package manager or a container tool prints for this verb."""
    if verb == "up" and "d" not in simple.flags:  # the services' own logs follow
        return Prints.UNKNOWN
    is_bare_install = not verb and simple.program in ("yarn", "bundle")
    does_work = verb in _SUBCOMMANDS or _is_task(verb) or is_bare_install
    return Prints.WORK if does_work else Prints.UNKNOWN


def _task_prints(simple: Simple, task: str) -> Prints:
    """What a program prints when it is given a task's name. The user's own script may print anything."""
    is_script = "." in simple.program and simple.program not in _ENTRY_POINTS
    return Prints.WORK if _is_task(task) and not is_script else Prints.UNKNOWN


def _is_task(name: str) -> bool:
    """Whether a task's name starts with a verb of work, as `test:unit` and `buildDocs` do."""
    first_word = re.split(r"[:A-Z-]", name, maxsplit=1)[0]
    return first_word in _VERBS


def _watches(simple: Simple, verb: str, detail: str) -> bool:
    """Whether it waits for a deployment or a CI job, and prints its progress."""
    if simple.program == "kubectl":
        return verb == "rollout" and detail == "status"
    return simple.program == "gh" and (detail == "watch" or "--watch" in simple.words)
