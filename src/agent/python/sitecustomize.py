"""Python runs this at its start, because the agent puts its folder first on PYTHONPATH."""

import os
import sys

import trainrun_stacks

trainrun_stacks.listen()

# The sitecustomize that this one hides takes its place. Where there is none, Python expects the ImportError.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
del sys.modules["sitecustomize"]
__import__("sitecustomize")
