"""Reproduce the headline figures: fetch the public runs in manifest.tsv with git, and give them to `tersely replay`."""

import argparse
import csv
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Figure:
    data: str  # a set of the manifest
    route: str
    model: str
    plan: str


FIGURES = {
    "claude-key": Figure("sessions", "claude", "claude-opus-5-5", "key"),
    "claude-login": Figure("sessions", "claude", "claude-opus-5-5", "login"),
    "codex": Figure("sessions", "codex", "gpt-6.3-astra", "key"),
    "gemini": Figure("sessions", "gemini", "gemini-4-argon", "key"),
    "opencode-pi-key": Figure("sessions", "pi", "claude-opus-5-5", "key"),
    "python-key": Figure("sessions", "python", "claude-opus-5-5", "key"),
    "python-login": Figure("sessions", "python", "claude-opus-5-5", "login"),
    "unattended-key": Figure("runs", "python", "claude-opus-5-5", "key"),
    "unattended-implicit": Figure("runs", "python", "gemini-2.5-flash", "key"),
}


@dataclass(frozen=True)
class Source:
    """A row of the manifest."""

    set: str
    repository: str
    commit: str
    path: str
    licence: str

    @property
    def name(self) -> str:
        return hashlib.sha256(f"{self.repository} {self.commit} {self.path}".encode()).hexdigest()[:16]


def git(folder: Path, *words: str) -> bytes:
    done = subprocess.run(
        ["git", "-C", folder, *words], capture_output=True, env=os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    )
    if done.returncode:
        sys.exit(f"git {' '.join(words)} failed for {folder}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def fetch(sources: list[Source], cache: Path, remote: str) -> None:
    """Put each file that the cache lacks under its set. Only these files are downloaded, not their repositories."""
    fetched = set()
    for source in sources:
        target = cache / source.set / source.name
        if target.exists():
            continue
        clone = cache / "git" / source.repository
        if (source.repository, source.commit) not in fetched:
            print(f"fetching from {source.repository} (licence: {source.licence})", file=sys.stderr)
            clone.mkdir(parents=True, exist_ok=True)
            git(clone, "init", "--bare", "--quiet")
            git(clone, "config", "remote.origin.url", f"{remote}/{source.repository}")
            git(clone, "fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", source.commit)
            fetched.add((source.repository, source.commit))
        partial = cache / "partial"
        partial.write_bytes(git(clone, "cat-file", "blob", f"{source.commit}:{source.path}"))
        target.parent.mkdir(exist_ok=True)
        partial.replace(target)


def replay(figure: Figure, paths: list[Path]) -> dict:
    """With default settings and no learned rules, whatever this user has."""
    options = ["--route", figure.route, "--price-as", figure.model, "--plan", figure.plan, "--json"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("TERSELY_")}
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "tersely", "replay", *paths, *options]
        done = subprocess.run(command, stdout=subprocess.PIPE, env=env | {"TERSELY_HOME": home})
    if done.returncode:
        sys.exit(done.returncode)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks/figures", description=__doc__)
    parser.add_argument("names", metavar="FIGURE", nargs="*", help=f"any of {', '.join(FIGURES)} (default: all)")
    parser.add_argument("--manifest", type=Path, default=HERE / "manifest.tsv")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "tersely-figures", help="%(default)s")
    parser.add_argument("--remote", default="https://github.com", help="where the repositories are (%(default)s)")
    parser.add_argument("--data", type=Path, help="fetch nothing, and read the folders `sessions` and `runs` here")
    args = parser.parse_args()
    if unknown := set(args.names) - set(FIGURES):
        parser.error(f"no such figure: {', '.join(sorted(unknown))}")
    figures = {name: FIGURES[name] for name in args.names or FIGURES}

    with args.manifest.open(encoding="utf-8-sig", newline="") as file:
        sources = [Source(**row) for row in csv.DictReader(file, delimiter="\t")]
    if not args.data:
        wanted = {figure.data for figure in figures.values()}
        fetch([source for source in sources if source.set in wanted], args.cache, args.remote)

    print("| Figure | Priced as | Runs | Calls | Bill | Saved, % | With ageing, % | Recalls | Shell output saved, % |")
    print("| --- | --- |" + " ---: |" * 7)
    for name, figure in figures.items():
        listed = [args.cache / source.set / source.name for source in sources if source.set == figure.data]
        report = replay(figure, [args.data / figure.data] if args.data else listed)
        bill, plain, aged = (report[key] for key in ("bill", "without_age", "with_age"))
        cells = [name, figure.model, bill["runs"], bill["calls"], f"${bill['dollars']:,.2f}"]
        cells += [plain["cost_saved"], aged["cost_saved"], f"{plain['recalls']} / {aged['recalls']}"]
        print("|", " | ".join(map(str, [*cells, report["output_saved"]])), "|", flush=True)


if __name__ == "__main__":
    main()
