import json
import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support.project import XREFD, Project

from editors import sample
from editors.programs import find, find_clangd, wait_for, wait_for_part
from editors.vscode import EXTENSION, open_vscode, package

ROWS = [
    "Definitions and declarations 2",
    "  count.c 1",
    "    int total; :2",
    "  count.h 1",
    "    extern int total; :1",
    "Uses 5",
    "  main.c 2 · app",
    "    main() 2",
    '      …*seen = /*é😀*/ &total; puts("$(zap) 100%"); :6',
    "      return total; :8",
    "  count.c 3",
    "    add() 2",
    "      int before = total; :4",
    "      total = before + amount; :5",
    "    reset() · …(void) { total = 0; } :7",
    "Unconfirmed: in code that is not compiled 1",
    "  main.c 1 · app",
    "    (file scope) · …) { return total; } :11",
]


@pytest.fixture(scope="module")
def vsix(tmp_path_factory):
    find("code-server")
    return package(tmp_path_factory.mktemp("vsix"))


@contextmanager
def opened(project, extensions, settings=None):
    with open_vscode(project.root, project.env, project.root.parent / "home", extensions, settings) as editor:
        yield editor


@pytest.fixture
def clangd_vsix(tmp_path):
    folder = tmp_path / "clangd"
    folder.mkdir()
    manifest = {"publisher": "llvm-vs-code-extensions", "name": "vscode-clangd", "version": "0.0.1", "main": "main.js"}
    manifest |= {"engines": {"vscode": "^1.91.0"}, "activationEvents": ["onLanguage:c"], "files": ["main.js"]}
    (folder / "package.json").write_text(json.dumps(manifest))
    tools, source = EXTENSION / "node_modules", Path(__file__).with_name("clangd_extension.js")
    bundle = ["--bundle", "--platform=node", "--external:vscode", "--outfile=main.js"]
    bundle += [f"--define:process.env.CLANGD={json.dumps(find_clangd())}"]
    pack = ["package", "--no-dependencies", "--allow-missing-repository", "--skip-license", "--out", "clangd.vsix"]
    for command in ([tools / ".bin/esbuild", source, *bundle], [tools / ".bin/vsce", *pack]):
        subprocess.run(command, cwd=folder, env=os.environ | {"NODE_PATH": str(tools)}, check=True)
    return folder / "clangd.vsix"


def show_total(editor):
    editor.find_references("count.c", "total = before")
    wait_for(editor.message, sample.SUMMARY)
    wait_for(editor.rows, ROWS)
    editor.page.locator(".sidebar .monaco-list-row.selected", has_text="before + amount").wait_for()


def badge(row):
    label = row.locator(".monaco-icon-label")
    return label.evaluate("label => getComputedStyle(label, '::after').content").strip('"')


class TestAlone:
    """These share a window, which takes long to open. Each leaves the files as it found them."""

    @pytest.fixture(scope="class")
    @classmethod
    def editor(cls, vsix, tmp_path_factory):
        with closing(Project(tmp_path_factory.mktemp("alone"))) as project:
            project.create(sample.FILES | sample.HUGE)
            with opened(project, [vsix]) as editor:
                yield editor

    @pytest.fixture(autouse=True)
    def empty_view(self, editor):
        """An earlier result must not pass for the next one."""
        yield
        editor.page.locator(".sidebar").get_by_role("button", name="Clear", exact=True).click()
        wait_for_part(editor.message, "No results")

    def test_references_tree(self, editor):
        show_total(editor)
        assert editor.row("$(zap)").locator(".highlight").inner_text() == "total"
        assert editor.row("reset()").locator(".highlight").inner_text() == "total"
        wait_for(lambda: [badge(editor.row(text)) for text in ("$(zap)", "reset()")], ["&", "W"])

    def test_stepping(self, editor):
        show_total(editor)
        editor.press("F4")
        wait_for(editor.cursor, ("count.c", "Ln 7, Col 20"))
        editor.row("return total;").click()
        wait_for(editor.cursor, ("main.c", "Ln 8, Col 12"))
        editor.press("Shift+F4")
        wait_for_part(lambda: editor.cursor()[1], "Ln 6,")

    def test_filters(self, editor):
        show_total(editor)
        editor.page.get_by_role("button", name="Filter by Role").click()
        editor.page.locator(".quick-input-list .monaco-list-row", has_text="write").click()
        editor.page.get_by_role("button", name="OK", exact=True).click()
        wait_for(editor.message, "total: 2 uses in 2 functions in 1 file (role: write)")
        editor.page.get_by_role("button", name="Clear Filters").click()
        wait_for(editor.rows, ROWS)

        editor.page.get_by_role("button", name="Filter by Path").click()
        editor.answer("!app")
        wait_for(editor.message, "total: 3 uses in 2 functions in 1 file (path: !app)")
        editor.press("Escape")
        wait_for(editor.message, sample.SUMMARY)

        editor.page.get_by_role("button", name="Filter by Text").click()
        editor.answer("[a](command:b) $(zap)")
        wait_for_part(lambda: editor.message().replace("\u200b", ""), "(text: [a](command:b) $(zap))")
        editor.answer("$(zap)")
        editor.press("Enter")
        wait_for_part(editor.message, "total: 1 use in 1 function in 1 file")

    def test_a_save_changes_the_answer(self, editor):
        show_total(editor)
        editor.go_to("count.c", "void add")
        editor.page.keyboard.insert_text(sample.NEW_USE + "\n")
        editor.press("Control+s")
        wait_for(editor.message, sample.SUMMARY_WITH_NEW_USE)
        wait_for_part(editor.rows, "    peek() · …) { return total; } :3")
        for keys in ("ArrowUp", "Control+Shift+K", "Control+s"):  # deletes the line again
            editor.press(keys)
        wait_for(editor.rows, ROWS)

    def test_hover_definition_and_lens(self, editor):
        editor.go_to("app/main.c", "add(1)")
        wait_for(editor.status, "xrefd")
        editor.run("Show or Focus Hover")
        wait_for_part(editor.hover, "Adds to the total")
        editor.go_to("app/main.c", "add(1)")
        editor.press("F12")
        wait_for(editor.cursor, ("count.c", "Ln 3, Col 6"))
        editor.page.locator(".codelens-decoration a", has_text="2 references in 1 function").click()
        wait_for(editor.message, "add: 2 uses in 1 function in 1 file")

    def test_hierarchies(self, editor):
        editor.go_to("count.c", "add(")
        wait_for(editor.status, "xrefd")
        editor.press("Shift+Alt+H")
        wait_for(editor.rows, ["add count.c", "  twice app/main.c"])
        editor.go_to("shapes.cpp", "Shape {")
        editor.run("Types: Show Type Hierarchy")
        wait_for(editor.rows, ["Shape shapes.cpp", "  Square shapes.cpp"])

    def test_call_paths(self, editor):
        editor.go_to("app/main.c", "return total")
        editor.run("xrefd: Find Call Paths from Here to…")
        editor.page.get_by_text("The function to reach").wait_for()
        editor.answer("add")
        editor.press("Enter")
        steps = ["  main → twice app/main.c:5", "  twice → add app/main.c:3"]
        wait_for(editor.rows, ["main → twice → add 2 calls", *steps])

    def test_fifty_thousand_uses(self, editor):
        editor.find_references("huge.c", "hit")
        wait_for(editor.message, sample.HUGE_SUMMARY)
        editor.page.locator(".sidebar .monaco-list-row.selected", has_text="void hit").wait_for()
        editor.press("Shift+F4")
        wait_for(editor.cursor, ("huge.c", "Ln 50002, Col 1"))

    def test_restart_and_log(self, editor):
        show_total(editor)
        editor.run("xrefd: Restart the Server")
        editor.run("xrefd: Show the Log")
        wait_for(lambda: editor.text(".panel .view-lines").count("Starting"), 2)
        editor.run("View: Toggle Panel Visibility")
        wait_for(editor.status, "xrefd")
        editor.page.get_by_role("button", name="Filter by Text").click()
        editor.answer("before")
        wait_for_part(editor.message, "total: 2 uses")
        editor.press("Escape")


def test_beside_clangd(project, vsix, clangd_vsix):
    with opened(project.create(sample.FILES), [vsix, clangd_vsix]) as editor:
        show_total(editor)

        def hover():
            editor.go_to("count.c", "add(")
            editor.run("Show or Focus Hover")
            wait_for_part(editor.hover, "2 uses in 1 function")
            return editor.hover()

        wait_for_part(hover, "Parameters:")  # which only clangd says
        assert editor.hover().count("Adds to the total") == 1

        editor.go_to("count.c", "add(")
        editor.press("Shift+Alt+H")
        wait_for(editor.rows, ["add count.c", "  twice app/main.c"])
        editor.run("Go to Symbol in Editor...")
        wait_for_part(lambda: editor.text(".quick-input-list"), "symbols (3)")


def test_a_workspace_chooses_the_executable_only_once_trusted(project, vsix):
    project.create(sample.FILES | {"broken.c": "int broken = ;", ".vscode/settings.json": '{"xrefd.path": "./own"}'})
    project.write("own", f'#!/bin/sh\ntouch "{project / "ran"}"\nexec "{XREFD}" "$@"\n').chmod(0o755)
    settings = {"xrefd.path": "no-such-xrefd", "security.workspace.trust.enabled": True}
    with opened(project, [vsix], settings | {"security.workspace.trust.startupPrompt": "never"}) as editor:
        editor.go_to("count.c", "total")
        wait_for_part(editor.notifications, 'Cannot find "no-such-xrefd". Install xrefd with "pipx install ."')
        assert editor.status() == "xrefd: stopped"
        assert not (project / "ran").exists()

        editor.page.locator(".statusbar-item", has_text="Restricted Mode").click()
        editor.page.locator(".workspace-trust-editor .monaco-button", has_text="Trust").first.click()
        wait_for(editor.status, "xrefd: 1 with errors")
        assert (project / "ran").exists()
