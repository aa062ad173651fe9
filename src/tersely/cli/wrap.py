"""`wrap`."""

import os
import shutil
from argparse import ArgumentParser, Namespace

from tersely.cli import child
from tersely.hosts.log import log, start_file_log
from tersely.hosts.setup.launch import program
from tersely.server.codex import Codex
from tersely.server.proxy import Proxy
from tersely.server.rewrite import Rewriter
from tersely.support.errors import HostError
from tersely.support.settings import Settings


def add_wrap(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] codex [--upstream URL] [-- ARGS...]"
    hosts = parser.add_subparsers(metavar="HOST", required=True, prog="tersely wrap")
    codex = hosts.add_parser("codex", help="the one host that needs it", usage="%(prog)s [--upstream URL] [-- ARGS...]")
    codex.add_argument("--upstream", metavar="URL", help="the provider's base URL; by default, the one that Codex uses")
    codex.add_argument("arguments", metavar="ARGS", nargs="...", help="for Codex")
    codex.set_defaults(handler=_wrap_codex)


def _wrap_codex(args: Namespace) -> int:
    """Run Codex with its requests going through our proxy, and end as it did."""
    executable = shutil.which("codex")
    if not executable:
        raise HostError("codex is not on the PATH")
    settings = Settings()
    start_file_log(settings.home)
    codex = Codex(_without_separator(args.arguments), os.environ, args.upstream)
    rewriter = Rewriter(settings, codex.folder, program())
    with Proxy(codex.upstream, rewriter) as proxy, child.SignalForwarder() as signals:
        process = child.start([executable, *codex.redirected_arguments(proxy.url)], _extra_env())
        signals.forward_to(process)
        status = process.wait()
    try:
        rewriter.close()
    except Exception:
        log.warning("wrap could not end its sessions", exc_info=True)
    return child.exit_like_child(status)


def _without_separator(arguments: list[str]) -> list[str]:
    """Drop a leading `--`, which separates Codex's arguments from tersely's."""
    return arguments[1:] if arguments[:1] == ["--"] else arguments


def _extra_env() -> dict[str, str]:
    """Return the variables to add to Codex's environment."""
    variables = {"TERSELY_WRAPPED": "1"}  # tells the hooks to leave results to the proxy
    user_has_proxy = any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ)
    no_proxy_hosts = os.environ.get("NO_PROXY") or os.environ.get("no_proxy")
    if user_has_proxy and no_proxy_hosts != "*":  # Codex must reach tersely's proxy directly
        with_ours = f"{no_proxy_hosts},127.0.0.1" if no_proxy_hosts else "127.0.0.1"
        variables |= {"NO_PROXY": with_ours, "no_proxy": with_ours}
    return variables
