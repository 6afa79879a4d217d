"""Pressing Tab in real bash and zsh, on a terminal."""

import os
import pty
import select
import shutil

import pytest

from support import ROOT, TRAINRUN, wait_until

COMPLETION = ROOT / "scripts/completion"
# Ctrl-T prints the line as it stands, so that nothing typed is ever run.
BASHRC = f"""
source '{COMPLETION}/trainrun.bash'
bind -x '"\\C-t": printf "\\nline=[%s]\\n" "$READLINE_LINE"'
PS1='ready> '
"""
ZSHRC = """
fpath=(~/functions $fpath)
autoload -U compinit && compinit -Du
show() { printf '\\nline=[%s]\\n' "$BUFFER" }
zle -N show && bindkey -e && bindkey '^T' show
PS1='ready> '
"""
RECIPE = """version: 1
options:
  warmup_steps: {type: int, default: 1}
command: [worker]
"""


@pytest.fixture(params=["bash", "zsh"])
def complete(request, box):
    """A function from typed keys to the line and the screen that they lead to."""
    (box.path / "bin/trainrun").symlink_to(TRAINRUN)
    box.write("home/.bashrc", BASHRC)
    box.write("home/.zshrc", ZSHRC)
    shutil.copy(COMPLETION / "trainrun.zsh", box.write("home/functions/_trainrun", ""))
    for name in ("finetune.py", "describe.py", "home/mine.yaml", "my recipe.yaml"):
        box.write(name, RECIPE)
    terminal, side = pty.openpty()
    box.spawn(["setsid", "--ctty", request.param, "-i"], env={"TERM": "vt100", "COLUMNS": 200},
              stdin=side, stdout=side, stderr=side, start_new_session=False)
    screen = bytearray()

    def read_until(found):
        def look():
            if select.select([terminal], [], [], 0)[0]:
                screen.extend(os.read(terminal, 65536))
            return found(screen.decode(errors="replace"))
        return wait_until(look, screen)

    def press(keys):
        read_until(lambda text: "ready> " in text)
        os.write(terminal, keys.encode() + b"\x14")
        read_until(lambda text: "]\r" in text.partition("line=[")[2])
        shown, _, line = screen.decode(errors="replace").partition("line=[")
        return line.partition("]")[0], shown

    yield press
    os.close(terminal)
    os.close(side)


@pytest.mark.parametrize("typed, completed", [
    ("--global-b", "--global-batch-size "),
    ("-n 2 torch-r", "-n 2 torch-resnet "),
    ("--precision b", "--precision bf16 "),
    ("--precision=b", "--precision=bf16 "),
    ("--hosts a:2,b:2 --dry-run=json vn", "--hosts a:2,b:2 --dry-run=json vnet "),
    ("torch-resnet --checkpoint-e", "torch-resnet --checkpoint-every "),
    ("~/mine.yaml --warm", "~/mine.yaml --warmup-steps "),
    ("'my recipe.yaml' --warm", "'my recipe.yaml' --warmup-steps "),
    ("-n 2 finet", "-n 2 finetune.py "),
    ("--hostfile=finet", "--hostfile=finetune.py "),
    ("my", "my\\ recipe.yaml "),
])
def test_a_unique_word_is_completed(complete, typed, completed):
    assert complete(f"trainrun {typed}\t")[0] == f"trainrun {completed}"


def test_recipes_and_scripts_are_offered_together(complete):
    _, screen = complete("trainrun de\t\t")
    assert "demo" in screen and "describe.py" in screen


def test_choices_are_offered_without_files(complete):
    assert complete("trainrun --precision f\t")[0] == "trainrun --precision fp"
