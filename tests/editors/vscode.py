"""VS Code (code-server) in Chromium. Both run in a network namespace that has only loopback."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from support.client import PATIENCE

from editors.programs import REPOSITORY, editor_environment, eventually, find, missing, wait_for, wait_for_part

EXTENSION = REPOSITORY / "editors" / "vscode"
_ADDRESS = "127.0.0.1:8080"  # free, since the namespace is new
_FLAGS = [
    *("--auth", "none", "--bind-addr", _ADDRESS, "--disable-telemetry", "--disable-update-check"),
    *("--disable-getting-started-override", "--disable-proxy"),
]
_SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "security.workspace.trust.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
_PROMPT = ".quick-input-box input:focus"
_ROWS = ".sidebar .customview-tree .monaco-list-rows > .monaco-list-row[aria-level]"
# Rows are recycled, so their order in the page is not their order on screen.
_READ_ROWS = """rows => rows.sort((a, b) => a.dataset.index - b.dataset.index).map(row => {
    const parts = [...row.querySelectorAll('.label-name, .label-description')].map(part => part.textContent);
    return '  '.repeat(Math.max(row.ariaLevel - 1, 0)) + parts.filter(Boolean).join(' ');
})"""


def package(folder):
    """Builds the .vsix as a user does, but in a copy, since several test processes may do so at once."""
    if not (EXTENSION / "node_modules").is_dir():
        missing("editors/vscode/node_modules")
    copy = shutil.copytree(
        EXTENSION, folder / "source", ignore=shutil.ignore_patterns("node_modules", "dist", "*.vsix")
    )
    (copy / "node_modules").symlink_to(EXTENSION / "node_modules")
    subprocess.run([shutil.which("npm") or missing("npm"), "run", "package"], cwd=copy, check=True)
    return copy / "xrefd.vsix"


def _playwright():
    try:
        from playwright import sync_api
    except ImportError:
        missing("the Python package playwright")
    return sync_api


def _unshare():
    command = [find("unshare"), "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        missing("permission to make a network namespace")
    return command


def _code_server(home):
    return [find("code-server"), "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]


def _environment(env, home):
    # Without VSCODE_CLI, extensions get the PATH of a login shell.
    env = editor_environment(env, home) | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    return env | {"PATH": os.pathsep.join([os.path.dirname(find("code-server")), env["PATH"]])}  # for its own node


@contextmanager
def _serving(home, env, extensions):
    offline = [*_unshare(), "sh", "-c", f'{find("ip")} link set lo up && exec "$@"', "sh", *_code_server(home)]
    installs = [word for extension in extensions for word in ("--install-extension", extension)]
    subprocess.run([*offline, *installs], env=env, check=True, timeout=PATIENCE)
    log = home / "code-server.log"
    with log.open("w") as output:
        process = subprocess.Popen([*offline, *_FLAGS], env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_for_part(log.read_text, "HTTP server listening")
        yield process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def _browsing(home, neighbour):
    """A Chromium in the network namespace of the process `neighbour`."""
    as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
    command = [find("nsenter"), "--target", str(neighbour), "--net", *as_user, find("chromium", "chromium-browser")]
    launcher = home / "chromium"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)
    with _playwright().sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=launcher, args=["--disable-lcd-text"])


@contextmanager
def open_vscode(root, env, home, extensions, settings=None, **page_options):
    env = _environment(env, home)
    (home / "data" / "User").mkdir(parents=True)
    (home / "data" / "User" / "settings.json").write_text(json.dumps(_SETTINGS | (settings or {})))
    with ExitStack() as stack:
        browser = stack.enter_context(_browsing(home, stack.enter_context(_serving(home, env, extensions))))
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}} | page_options)
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"http://{_ADDRESS}/?folder={root}")
        page.locator(".explorer-folders-view .monaco-list-row").first.wait_for()
        yield VSCode(page, Path(root))


class VSCode:
    def __init__(self, page, root):
        self.page, self.root = page, root
        self.press = page.keyboard.press

    def text(self, selector):
        return " ".join(" ".join(self.page.locator(selector).all_inner_texts()).split())

    def status(self):
        return self.text("[id='xrefd.xrefd.status']")

    def message(self):
        return self.text(".sidebar .tree-explorer-viewlet-tree-view > .message")

    def notifications(self):
        return self.text(".notification-list-item-message")

    def hover(self):
        return self.text(".monaco-editor .monaco-hover:visible")

    def cursor(self):
        return self.text(".tab.active .label-name"), self.text("[id='status.editor.selection']")

    def rows(self):
        return [row.replace("\xa0", " ") for row in self.page.eval_on_selector_all(_ROWS, _READ_ROWS)]

    def row(self, text):
        return self.page.locator(_ROWS, has_text=text).first

    def answer(self, text):
        """Types into the prompt, once it is there."""
        self.page.locator(_PROMPT).fill(text)

    def _pick(self, typed, label, then=None):
        """A view that takes the focus closes the palette, and so it may take several tries."""
        limits = count(5000, 5000)  # a busy machine needs longer, and each try starts the search afresh

        def attempt():
            limit = next(limits)
            self.press("Escape")
            self.press("F1")
            self.page.locator(_PROMPT).fill(typed, timeout=limit)
            self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first.click(timeout=limit)
            if then:
                self.page.locator(then).wait_for(timeout=limit)

        eventually(attempt, _playwright().TimeoutError)

    def run(self, command):
        self._pick(f">{command}", command)

    def go_to(self, name, text):
        content = (self.root / name).read_text()
        before = content[: content.index(text)].split("\n")
        line, column = len(before), len(before[-1]) + 1
        editor = f".monaco-editor.focused[data-uri$='/{name}']"
        self._pick(f"{self.root / name}:{line}:{column}", Path(name).name, then=editor)
        wait_for_part(lambda: self.cursor()[1], f"Ln {line},")

    def find_references(self, name, text):
        self.go_to(name, text)
        wait_for(self.status, "xrefd")
        self.press("Shift+Alt+F12")
