"""What `init` registers: `python -c "import tersely.hosts.start" HOST` is `tersely hook HOST`, without `runpy`."""

import os
import sys

from tersely.hosts.client import hook

if sys.argv[0] == "-c":
    os._exit(hook(*sys.argv[1:]))  # the reply is flushed, and the interpreter's teardown would only add time
