"""What `init` registers: `python -c "import tersely.hosts.start" HOST` is `tersely hook HOST`, but quicker.

The process lives for milliseconds, so it does without `runpy`, garbage collection and the interpreter's teardown.
"""

import gc
import os
import sys

if sys.argv[0] == "-c":
    gc.disable()
    from tersely.hosts.hooks.hook import main

    status = main(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(status)
