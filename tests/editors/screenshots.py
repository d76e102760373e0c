"""Makes the pictures in docs/images, from LLVM's AArch64 back end.

    pip install pillow
    PYTHONPATH=tests python -m editors.screenshots LLVM_ROOT DATABASE_FOLDER

Neovim runs in VS Code's terminal, which saves a second way of drawing a screen.
"""

import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from support.project import XREFD

from editors.programs import REPOSITORY, find_neovim, wait_for, wait_for_part
from editors.vscode import open_vscode, package

IMAGES = REPOSITORY / "docs" / "images"
FILE = "llvm/lib/Target/AArch64/AArch64ExpandPseudoInsts.cpp"
PLACE = "BuildMI(MBB, MBBI, DL, TII->get(OpCode1)"
SETTINGS = {
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.activityBar.location": "hidden",
    "window.commandCenter": False,
    "editor.fontSize": 13,
    "terminal.integrated.defaultLocation": "editor",
    "terminal.integrated.fontSize": 13,
    "terminal.integrated.gpuAcceleration": "off",
    "terminal.integrated.minimumContrastRatio": 1,
    "terminal.integrated.shellIntegration.enabled": False,
}


def save(area, name):
    """With a palette, which takes a third of the space."""
    Image.open(io.BytesIO(area.screenshot())).convert("RGB").quantize(dither=Image.Dither.NONE).save(
        IMAGES / name, optimize=True
    )


def widen_side_bar(page, width):
    box = page.locator(".part.sidebar").bounding_box()
    page.mouse.move(box["x"] + box["width"], 400)
    page.mouse.down()
    page.mouse.move(width, 400)
    page.mouse.up()
    page.mouse.move(0, 0)


def picture_vscode(editor):
    widen_side_bar(editor.page, 600)
    editor.find_references(FILE, PLACE)
    editor.page.locator(".sidebar .monaco-list-row.selected", has_text="BuildMI").wait_for()
    save(editor.page, "vscode-references.png")


def picture_neovim(editor, home, command):
    (home / "init.lua").write_text(f"""
        vim.opt.runtimepath:prepend({json.dumps(str(REPOSITORY))})
        vim.lsp.config('xrefd', {{ cmd = vim.json.decode([=[{json.dumps(command)}]=]) }})
        vim.g.xrefd = {{ width = 76 }}
        vim.o.termguicolors, vim.o.number, vim.o.wrap = true, true, false
        vim.o.statusline = "%t %= %{{%v:lua.require'xrefd'.status()%}}"
        vim.cmd.colorscheme('habamax')
    """)
    editor.run("View: Close Primary Side Bar")
    editor.run("Terminal: Create New Terminal in Editor Area")
    editor.page.locator(".xterm.focus").wait_for()
    start = [find_neovim(), "-R", "-n", "-u", str(home / "init.lua"), f"+call search('\\V{PLACE}')", FILE]
    editor.page.keyboard.type(shlex.join(start) + "\n")

    def screen():
        return editor.text(".xterm-rows")

    wait_for_part(screen, "xrefd: ready")
    editor.page.keyboard.type(":echo\ngrr")  # clears any message from the start
    wait_for_part(screen, " uses in ")
    wait_for(lambda: "╭" in screen(), True)
    save(editor.page.locator(".xterm-screen"), "neovim-references.png")


def main(root, database):
    arguments = ["-p", os.path.abspath(database)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        env = {"XREFD_CACHE_DIR": str(home / "cache"), **os.environ}
        subprocess.run([XREFD, "index", *arguments], cwd=root, env=env, check=True)
        settings = SETTINGS | {"xrefd.arguments": arguments}
        with open_vscode(os.path.abspath(root), env, home, [package(home)], settings) as editor:
            picture_vscode(editor)
            picture_neovim(editor, home, [XREFD, "serve", *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
