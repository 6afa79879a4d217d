"""The script that starts a warm server. Its module is emptied, and becomes each rank's `__main__`."""

import sys

AT_START = frozenset(sys.modules)
sys.path.insert(0, __file__.rpartition("/")[0])

import trainrun_server  # noqa: E402

del sys.path[0]
trainrun_server.main(AT_START)
