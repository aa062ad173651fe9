"""`python -m tersely.hosts.swebench`: mini-swe-agent's SWE-bench runner, with the same options."""

from minisweagent.run.benchmarks import swebench
from minisweagent.run.benchmarks.utils.common import ProgressTrackingAgent

from tersely.hosts.mini import Terse


class BatchAgent(Terse, ProgressTrackingAgent):  # type: ignore[misc, unused-ignore]
    private = True


if __name__ == "__main__":
    swebench.ProgressTrackingAgent = BatchAgent  # the runner has no option for the agent's class
    swebench.app()
