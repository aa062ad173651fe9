"""Options that several commands share."""

from __future__ import annotations

import argparse

from tersely.cli.arguments import positive
from tersely.models import SPEC_FORMS, Model, ask_folder, open_model
from tersely.support.errors import ModelError
from tersely.support.settings import Settings


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add `--model` and `--ask`, of which only one may be given."""
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--model", metavar="SPEC", help=f"{SPEC_FORMS}; none to ignore the model setting")
    choice.add_argument("--ask", metavar="DIR", help="write each request to DIR and exit 75 until it has an answer")


def model_from(args: argparse.Namespace) -> Model | None:
    """Return the model that the options name, or else the `model` setting. Return None if there is none."""
    if args.ask:
        return ask_folder(args.ask)
    spec = Settings().model if args.model is None else args.model
    return None if spec in ("", "none") else open_model(spec)


def add_audit_model_option(parser: argparse.ArgumentParser) -> None:
    """Add `--audit-model`."""
    parser.add_argument("--audit-model", metavar="SPEC", help="another model for the audit (default: the same)")


def audit_model_from(args: argparse.Namespace, model: Model | None) -> Model | None:
    """Return the model that `--audit-model` names, or None. It needs a main `model` whose text it checks."""
    if args.audit_model and model is None:
        raise ModelError("--audit-model checks another model's text; add --model or --ask")
    return open_model(args.audit_model) if args.audit_model else None


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    """Add `--jobs` and `--cluster`, whose values are meant for `workers.open_workers`."""
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--jobs", metavar="N", type=positive, help="local processes (default: one a core)")
    choice.add_argument("--cluster", metavar="ADDRESS", help="work on this Dask scheduler, such as tcp://HOST:8786")
