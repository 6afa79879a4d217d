"""Python runs this at its start, because the agent puts its folder first on PYTHONPATH. It leaves no trace of that."""

import os
import sys

OUR_FOLDER = os.path.dirname(__file__)
ANSWER_FILE = os.environ.pop("TRAINRUN_STACKS", "")

# Only this file must run in any Python.
if sys.version_info >= (3, 7):
    import trainrun_stacks

    trainrun_stacks.listen(ANSWER_FILE)
sys.path[:] = [folder for folder in sys.path if folder != OUR_FOLDER]
others = [folder for folder in os.environ.pop("PYTHONPATH", "").split(":") if folder != OUR_FOLDER]
if others:
    os.environ["PYTHONPATH"] = ":".join(others)

# The sitecustomize that this one hides takes its place. Where there is none, Python expects the ImportError.
del sys.modules["sitecustomize"]
__import__("sitecustomize")
