"""Classify what one program prints, by its name and arguments.

"Work" is an install, build, test run, transfer or deployment, and a "worker" is a program that does it. Only work may
lose lines, so a gap in these lists costs tokens and nothing more.
"""

from __future__ import annotations

import re
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise

from tersely.output.shell import SimpleCommand


class OutputType(Enum):
    """What a program prints."""

    NOTHING = auto()  # or a word or two
    FILES = auto()  # files, diffs or search hits
    REPORT = auto()  # a listing or a status
    ANSWER = auto()  # a log, a query's result or an HTTP body
    WORK = auto()  # the steps of an install, build, test run, transfer or deployment
    UNKNOWN = auto()


def _words(text: str) -> frozenset[str]:
    """Return the set of the words in a text."""
    return frozenset(text.split())


SEARCHERS = _words("grep egrep fgrep zgrep rg ag ack Select-String")
LISTERS = _words("ls find fd fdfind locate")
PASS_THROUGH = _words("head tail tee cat less more")  # after a pipe, these choose no lines by their content
DATABASES = _words("sqlite3 psql mysql duckdb redis-cli")
_QUIET = _words(
    "cd pushd popd export unset set source . echo printf true false : test [ [[ for case sleep wait exit mkdir touch rm"
    " cp mv ln chmod chown kill pkill killall alias clear trap read local activate deactivate apply_patch yes"
)
_VIEWERS = SEARCHERS | _words(
    "cat head tail sed nl less more bat tac zcat awk cut sort uniq diff xxd od hexdump base64 column paste comm man"
    " Get-Content gunzip bzcat xzcat zstdcat"
)
_QUERY_TOOLS = DATABASES | _words("curl jq yq strings objdump readelf nm journalctl dmesg http")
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
_WORK_VERBS = _words(
    "install reinstall uninstall build rebuild compile test tests deploy"
)  # these mean work in any program
_WORK_SUBCOMMANDS = _WORK_VERBS | _words(
    "add remove purge autoremove update upgrade dist-upgrade sync lock ci i download wheel create init setup restore"
    " require publish pack b c t bench check clean clippy nextest fetch generate get mod vet pull push up down load"
    " plan apply destroy bud deps.get build-dep groupinstall toolchain target component default"
)
_QUERY_SUBCOMMANDS = _words(
    "list ls show freeze info search view tree why outdated metadata doc help config version status ps images inspect"
    " log logs logcat tail describe cat query policy audit top stats history port events diff"
)
_QUERY_OPTIONS = _words(
    "--help --version --list --collect-only --co --dry-run --dryrun --just-print --listTests -list --fixtures --markers"
    " --list-tests --list-tasks --list-hosts --log --log-failed"
)
_SUBCOMMAND_GROUPS = _words("compose image container buildx pip env tool artisan")  # the subcommand comes next
# Options that take a value.
_OPTIONS_WITH_VALUE = _words(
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
_LISTING_MODES = "tlLsS"  # an archiver's or dpkg's letters for a listing, a status or a search
_MAX_MODE_LETTERS = 5
_MAX_ARGUMENTS = 16  # that are searched for operands


def without_launcher(command: SimpleCommand) -> SimpleCommand:
    """Drop a program that only starts a known tool: `python setup.py build` gives `setup.py build`."""
    if command.program in ("pnpm", "yarn"):  # `yarn jest` or `yarn exec jest`
        subcommand, next_word = _first_two(operands(command))
        tool = next_word if subcommand == "exec" else subcommand
        if tool in _WORKERS:
            tool_position = command.words.index(tool)
            return replace(command, words=command.words[tool_position:])
    if command.program in _INTERPRETERS and command.arguments:
        script_path, *script_arguments = command.arguments
        _, _, script = script_path.rpartition("/")
        if script in _WORKERS or script in _ENTRY_POINTS:
            return replace(command, words=[script, *script_arguments])
    return command


def is_runner(command: SimpleCommand) -> bool:
    """Return whether this is a tool like `cargo`, which prints its own steps before it runs the user's program."""
    return command.program in _RUNNERS


def operands(command: SimpleCommand) -> list[str]:
    """Return the arguments that are neither options nor their values: `git -C src log -p a.py` gives `log a.py`."""
    pairs = pairwise(["", *command.arguments[:_MAX_ARGUMENTS]])
    return [word for previous, word in pairs if not is_option(word) and previous not in _OPTIONS_WITH_VALUE]


def is_option(word: str) -> bool:
    """Return whether an argument is an option, such as `-n` or `+5`."""
    return word.startswith(("-", "+"))


def output_type(command: SimpleCommand) -> OutputType:
    """Classify what a command prints: FILES for `cat a.py`, WORK for `pip install a`, and so on."""
    utility_output = _utility_output(command)
    return _tool_output(command) if utility_output is None else utility_output


def _utility_output(command: SimpleCommand) -> OutputType | None:
    """Classify the output of a shell utility such as `cd`, `cat` or `curl`. Return None for other programs."""
    program = command.program
    if program in _QUIET or _sets_up_environment(command):
        names_each_file = program in ("rm", "cp", "mv") and "v" in command.flags
        return OutputType.UNKNOWN if names_each_file else OutputType.NOTHING
    if program in _VIEWERS:
        return _viewer_output(command)
    if _downloads_to_file(command):
        return OutputType.WORK
    if program in _QUERY_TOOLS:
        return OutputType.NOTHING if command.is_redirected else OutputType.ANSWER
    if program in _REPORTERS:  # such as `ls` or `ps`; but `find -exec` may run a program that prints files
        return OutputType.FILES if "-exec" in command.words else OutputType.REPORT
    return None


def _tool_output(command: SimpleCommand) -> OutputType:
    """Classify the output of a developer's tool, an interpreter or an unknown program."""
    if command.arguments == ["--version"]:
        return OutputType.REPORT
    if command.program == "git":
        return _git_output(command)
    if _runs_tests_or_install(command):
        return OutputType.WORK
    if command.program in _INTERPRETERS:
        return OutputType.FILES if _is_file_reading_one_liner(command) else OutputType.UNKNOWN
    if _QUERY_OPTIONS.intersection(command.arguments):  # such as --help
        return OutputType.ANSWER
    if command.program in _WORKERS:
        return _worker_output(command)
    return _subcommand_output(command)


def _sets_up_environment(command: SimpleCommand) -> bool:
    """Return whether the command has the form of `eval "$(pyenv init -)"`."""
    return command.program == "eval" and command.first_argument.startswith("$(")


def _downloads_to_file(command: SimpleCommand) -> bool:
    """Return whether this is curl, told to save the body and not to print it."""
    return command.program == "curl" and ("--output" in command.words or command.has_any_flag("oO"))


def _runs_tests_or_install(command: SimpleCommand) -> bool:
    """Return whether an interpreter is run as a test runner or installer, as in `node --test`."""
    if command.program in ("node", "tsx"):
        return "--test" in command.arguments
    if command.program == "deno":
        return command.first_argument in ("test", "check", "install")
    return command.words[:3] == ["R", "CMD", "INSTALL"]


def _viewer_output(command: SimpleCommand) -> OutputType:
    """Classify the output of a program like `cat`, `sed` or `grep`. A log counts as an answer, not a file."""
    edits_in_place = command.program == "sed" and "-i" in command.words
    if command.is_redirected or edits_in_place:
        return OutputType.NOTHING
    files = [word for word in command.arguments if not is_option(word) and not word.isdecimal()]
    are_all_logs = bool(files) and all(map(_LOG_FILE.search, files))
    if command.program in ("cat", "head", "tail") and are_all_logs:
        return OutputType.ANSWER
    return OutputType.FILES


def _git_output(command: SimpleCommand) -> OutputType:
    """Classify git's output by its subcommand. An unknown subcommand may print files, so it counts as FILES."""
    subcommand, next_word = _first_two(operands(command))
    if subcommand in _GIT_REPORTS or (subcommand == "submodule" and next_word == "status"):
        return OutputType.REPORT
    if "--dry-run" in command.words:
        return OutputType.FILES
    if subcommand in _GIT_WORK or (subcommand in ("submodule", "lfs") and next_word in _WORK_SUBCOMMANDS):
        return OutputType.WORK
    if subcommand in _GIT_QUIET or (subcommand == "stash" and next_word not in ("list", "show")):
        has_option_that_prints = command.has_any_flag("nvp")  # a dry run, verbose, or patch by patch
        return OutputType.UNKNOWN if has_option_that_prints else OutputType.NOTHING
    return OutputType.FILES


def _is_file_reading_one_liner(command: SimpleCommand) -> bool:
    """Return whether an interpreter is given code that reads a file, as in `perl -ne ...`."""
    if command.program in ("perl", "ruby") and command.has_any_flag("np"):  # which loop over a file's lines
        return True
    if command.first_argument not in ("-c", "-e"):
        return False
    code = " ".join(command.arguments[1:])
    return any(call in code for call in _FILE_READS)


def _worker_output(command: SimpleCommand) -> OutputType:
    """Classify the output of a tool like `make`, `tar` or `pytest`. It is WORK, unless the arguments ask for more."""
    if _writes_file_to_stdout(command):
        return OutputType.FILES
    if _is_listing_or_dry_run(command):
        return OutputType.ANSWER
    shows_test_prints = command.program == "pytest" and any(map(_disables_capture, command.arguments))
    runs_user_program = command.program in ("make", "gradle", "sbt") and "run" in operands(command)
    if shows_test_prints or runs_user_program:
        return OutputType.UNKNOWN
    return OutputType.WORK


def _writes_file_to_stdout(command: SimpleCommand) -> bool:
    """Return whether a tool sends a file's content to standard output, as `wget -O -` does."""
    arguments = command.arguments
    if command.program == "tar":
        return "O" in command.flags or "O" in _mode_letters(command) or "--to-stdout" in arguments
    if command.program == "unzip":
        return command.has_any_flag("pc")
    if command.program in _COMPILERS and "-E" in arguments:  # it only preprocesses
        return True
    if "-O-" in arguments or "-qO-" in arguments:
        return True
    return any(option in ("-o", "-O") and file == "-" for option, file in pairwise(arguments))


def _is_listing_or_dry_run(command: SimpleCommand) -> bool:
    """Return whether a tool only lists things, as `tar -t` does, or its plans, as `make -n` does."""
    if command.program in ("tar", "unzip", "dpkg", "7z"):
        return any(letter in _LISTING_MODES for letter in _mode_letters(command))
    if command.program in ("make", "rsync"):
        return "n" in command.flags
    if command.program == "gradle":
        return "-m" in command.arguments  # its short form of --dry-run
    subcommand, _ = _first_two(operands(command))
    return subcommand in _QUERY_SUBCOMMANDS


def _mode_letters(command: SimpleCommand) -> str:
    """Return the letters that an archiver takes first: "xzf" for `tar xzf` or `tar -xzf`. "" if it has none."""
    letters = command.first_argument.lstrip("-")
    return letters if len(letters) <= _MAX_MODE_LETTERS and letters.isalpha() else ""


def _disables_capture(option: str) -> bool:
    """Return whether a pytest option lets the tests' own prints through: `-s`, `-xvs` or `--capture=no`."""
    if option == "--capture=no":
        return True
    letters = set(option.removeprefix("-"))
    return option.startswith("-") and "s" in letters and letters.issubset("svxq")


def _subcommand_output(command: SimpleCommand) -> OutputType:
    """Classify the output of a package manager, a task runner or an unknown program by its subcommand."""
    words = operands(command)
    while len(words) > 1 and words[0] in _SUBCOMMAND_GROUPS:
        words = words[1:]  # in `docker compose up`, the subcommand is `up`
    subcommand, next_word = _first_two(words)
    if _watches_progress(command, subcommand, next_word):
        return OutputType.WORK
    if subcommand in ("cat", "diff", "blame", "grep"):
        return OutputType.FILES
    if subcommand in _QUERY_SUBCOMMANDS:
        return OutputType.ANSWER
    if subcommand == "run" and command.program not in _RUN_PROGRAMS:  # as in `npm run build`
        return _task_output(command, next_word)
    if command.program in _MANAGERS:
        return _manager_output(command, subcommand)
    if subcommand == "get" or next_word in _QUERY_SUBCOMMANDS:  # as in `kubectl get pods` or `gh pr list`
        return OutputType.ANSWER
    return _task_output(command, subcommand)


def _first_two(words: list[str]) -> tuple[str, str]:
    """Return the first two words, with "" for each that is missing."""
    first, second, *_ = [*words, "", ""]
    return first, second


def _manager_output(command: SimpleCommand, subcommand: str) -> OutputType:
    """Classify the output of a package manager or a container tool. `subcommand` is "" if it has none."""
    if subcommand == "up" and "d" not in command.flags:  # without -d, `compose up` prints the services' logs
        return OutputType.UNKNOWN
    is_bare_install = not subcommand and command.program in ("yarn", "bundle")
    does_work = subcommand in _WORK_SUBCOMMANDS or _is_work_task(subcommand) or is_bare_install
    return OutputType.WORK if does_work else OutputType.UNKNOWN


def _task_output(command: SimpleCommand, task: str) -> OutputType:
    """Classify the output of a named task: WORK for one like `build`, unless the user's own script runs it."""
    is_script = "." in command.program and command.program not in _ENTRY_POINTS  # such as `ci.sh`
    return OutputType.WORK if _is_work_task(task) and not is_script else OutputType.UNKNOWN


def _is_work_task(name: str) -> bool:
    """Return whether a task's name starts with a verb of work, as `test:unit` and `buildDocs` do."""
    first_word, *_ = re.split(r"[:A-Z-]", name, maxsplit=1)  # it ends at a colon, a capital or a dash
    return first_word in _WORK_VERBS


def _watches_progress(command: SimpleCommand, subcommand: str, next_word: str) -> bool:
    """Return whether the command follows a deployment or a CI job, as `gh run watch` does."""
    if command.program == "kubectl":
        return subcommand == "rollout" and next_word == "status"
    return command.program == "gh" and (next_word == "watch" or "--watch" in command.words)
