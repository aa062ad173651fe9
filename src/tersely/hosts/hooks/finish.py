"""Close a session, given its key and its project. The hook starts this in a process that no host waits for."""

import sys

from tersely.session.session import Session

if __name__ == "__main__":
    Session(key=sys.argv[1], project=sys.argv[2]).close()
