"""`enrol`."""

import argparse

from tersely.hosts.setup.enrolment import enrol, unenrol
from tersely.support.errors import HostError


def add_enrol(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a Markdown file or a skill's folder; none to list")
    parser.add_argument("--remove", action="store_true", help="end the enrolment; the file stays as it is")
    parser.set_defaults(handler=_enrol)


def _enrol(args: argparse.Namespace) -> int:
    """Enrol or remove the given skills, and list those that are enrolled."""
    skills = _remove(args.paths) if args.remove else enrol(args.paths)
    print("\n".join(f"enrolled {skill}" for skill in skills) or "No skill is enrolled.")
    return 0


def _remove(paths: list[str]) -> list[str]:
    """End these enrolments and say so. Return the skills that are still enrolled."""
    if not paths:
        raise HostError("--remove needs the PATH of an enrolled skill")
    remaining = unenrol(paths)
    for path in paths:
        print(f"{path} is no longer enrolled; the file stays as it is")
    return remaining
