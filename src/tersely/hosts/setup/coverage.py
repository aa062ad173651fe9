"""What `init` and `doctor` tell the user to expect from a host, by its version and its settings."""

from collections.abc import Iterator

from tersely.catalog.host import Diagnosis, Host, Status
from tersely.hosts.setup import changes
from tersely.hosts.setup.installed import version_of
from tersely.hosts.setup.plan import InstallPlan
from tersely.support.errors import TerselyError
from tersely.support.settings import Settings


def describe_coverage(plan: InstallPlan) -> Iterator[Diagnosis]:
    """Yield what tersely can and can't do in this host, given its version and settings."""
    yield from _check_version(plan.host)
    try:
        ageing = Settings().ages
    except TerselyError:  # reported with tersely's own findings
        ageing = False
    hooks = changes.registered_hooks(plan)
    try:
        yield from plan.host.findings(plan.site, hooks, ageing=ageing)
    except (AttributeError, TypeError):  # any key of a host's settings may hold any value
        cause = f"a setting of {plan.host.title} has an unexpected type"
        yield Diagnosis(Status.WARNING, f"{cause}, so tersely can't tell what it will compress there")


def _check_version(host: Host) -> Iterator[Diagnosis]:
    """Compare the host's installed version, if that can be told, with those that tersely is tested with."""
    version = version_of(host.name)
    if not version:
        return
    tested = " and ".join(host.tested)
    if version in host.tested:
        yield Diagnosis(Status.OK, f"version {version} is the one that tersely is tested with")
    elif _version_numbers(version) < _version_numbers(host.tested[0]):
        yield Diagnosis(Status.WARNING, f"version {version} is older than {tested}, and may not offer all that follows")
    else:
        yield Diagnosis(Status.OK, f"version {version} is installed; tersely is tested with {tested}")


def _version_numbers(version: str) -> list[int]:
    """Split a version into numbers for comparison: "1.2.3-beta" gives [1, 2, 3]."""
    release, _, _ = version.partition("-")
    return [int(part) for part in release.split(".") if part.isdecimal()]
