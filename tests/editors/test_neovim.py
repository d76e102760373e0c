from contextlib import ExitStack, closing
from itertools import groupby

import pytest

from editors import sample
from editors.neovim import Neovim
from editors.programs import NEWEST, OLDEST, find_clangd, find_neovim, wait_for, wait_for_part

ROWS = [
    "▾ Definitions and declarations 2",
    "  ▾ count.c 1",
    "      2 int total;",
    "  ▾ count.h 1",
    "      1 extern int total;",
    "▾ Uses 5",
    "  ▾ main.c 2 · app",
    "    ▾ main() 2",
    '        6 int *seen = /*é😀*/ &total; puts("$(zap) 100%");',
    "        8 return total;",
    "  ▾ count.c 3",
    "    ▾ add() 2",
    "        4 int before = total;",
    "        5 total = before + amount;",
    "      reset() 7 …(void) { total = 0; }",
    "▾ Unconfirmed: in code that is not compiled 1",
    "  ▾ main.c 1 · app",
    "      (file scope) 11 …) { return total; }",
]


@pytest.fixture(params=[NEWEST, OLDEST], ids=["newest", "oldest"])
def start(request, project):
    program = find_neovim(request.param)
    with ExitStack() as stack:

        def start(configuration="", files=sample.FILES, file="count.c"):
            return stack.enter_context(closing(Neovim(program, project.create(files), file, configuration)))

        yield start


def show_total(editor):
    editor.go_to("count.c", "total = before")
    editor.type("grr")
    wait_for(editor.title, sample.SUMMARY)
    return editor


def test_references_tree(start):
    editor = show_total(start())
    assert editor.rows() == ROWS
    assert editor.lua("vim.fn.getline('.')") == "        5 total = before + amount;"

    runs = [["".join(cell[0] for cell in run) for _, run in groupby(line, lambda c: c[1])] for line in editor.screen()]
    wide_row = next(row for row in runs if "$(zap)" in "".join(row))
    assert "total" in wide_row
    assert " address " in wide_row

    editor.type("zM")
    wait_for_part(editor.rows, "  ▸ count.c 3")
    editor.type("zR")
    wait_for(editor.rows, ROWS)


def test_preview_stepping_and_quickfix(start):
    editor = show_total(start())
    editor.select("return total;")
    wait_for_part(editor.floating_text, "static void twice(void)")
    assert editor.lua("vim.fn.bufexists('app/main.c')") == 0
    editor.type("<CR>")
    wait_for(editor.cursor, ["app/main.c", 8])
    assert editor.floating_text() == ""
    wait_for(editor.status, "xrefd: ready")
    editor.type("]r")
    wait_for(editor.cursor, ["count.c", 4])
    editor.type("[r[r")
    wait_for(editor.cursor, ["app/main.c", 6])
    assert editor.lua("vim.fn.expand('<cword>')") == "total"

    editor.type(":Xrefd quickfix<CR>")
    wait_for(lambda: editor.lua("#vim.fn.getqflist()"), 8)
    item = editor.lua("vim.fn.getqflist()[6]")
    assert (item["lnum"], item["col"], item["text"]) == (5, 5, "add(): total = before + amount;")


def test_filters(start):
    editor = show_total(start())
    editor.type(":Xrefd filter role write<CR>")
    wait_for(editor.title, "total: 2 uses in 2 functions in 1 file")
    editor.type("x:Xrefd filter path !app<CR>")
    wait_for(editor.title, "total: 3 uses in 2 functions in 1 file")
    editor.type("xf100%<CR>")
    wait_for(editor.title, "total: 1 use in 1 function in 1 file")
    assert "text: 100% " in editor.lua("vim.api.nvim_eval_statusline(vim.wo.statusline, {}).str")
    editor.type(":Xrefd filter role wrte<CR>x")
    wait_for(editor.rows, ROWS)
    assert "wrte is not one of" in editor.notices()


def test_a_save_changes_the_answer_and_keeps_the_folds(start):
    editor = show_total(start())
    editor.select("main.c 2")
    editor.type(f"h<C-w>pggo{sample.NEW_USE}<Esc>:w<CR>")
    wait_for(editor.title, sample.SUMMARY_WITH_NEW_USE)
    assert "  ▸ main.c 2 · app" in editor.rows()
    assert editor.cursor() == ["count.c", 2]


def test_definition_hover_and_lens(start):
    editor = start()
    editor.go_to("app/main.c", "add(1)")
    editor.type("K")
    wait_for_part(editor.floating_text, "Adds to the total")
    editor.type("<C-]>")
    wait_for(editor.cursor, ["count.c", 3])
    wait_for_part(lambda: str(editor.lua("vim.lsp.codelens.get(vim.lsp.codelens.enable and {} or 0)")), "2 references")
    editor.type(":lua vim.lsp.codelens.run()<CR>")
    wait_for(editor.title, "add: 2 uses in 1 function in 1 file")


def test_call_tree(start):
    editor = start()
    editor.go_to("count.c", "add(")
    editor.type(":Xrefd callers<CR>")
    wait_for(editor.rows, ["▾ add count.c", "  ▸ twice ×2 app/main.c"])  # noqa: RUF001
    editor.type("jl")
    wait_for_part(editor.rows, "    ▸ main app/main.c")
    editor.type("jl")
    wait_for_part(editor.rows, "        main (recursion) app/main.c")
    editor.type("ks")
    wait_for(editor.rows, ["▾ twice app/main.c", "  ▸ add ×2 count.c"])  # noqa: RUF001
    assert editor.title() == "Calls from twice"


def test_call_paths_and_type_tree(start):
    editor = start()
    editor.go_to("app/main.c", "twice();")
    editor.type("0:Xrefd paths nowhere<CR>")
    wait_for_part(editor.notices, "no function named nowhere")
    editor.type(":Xrefd paths add<CR>")
    wait_for(editor.rows, ["▾ 2 calls", "    main → twice app/main.c:5", "    twice → add app/main.c:3"])
    editor.go_to("shapes.cpp", "Shape {")
    editor.type(":Xrefd subtypes<CR>")
    wait_for(editor.rows, ["▾ Shape shapes.cpp", "  ▸ Square shapes.cpp"])


def test_beside_clangd(start):
    editor = start(f"""
        vim.lsp.config('clangd', {{ cmd = {{ '{find_clangd()}' }}, filetypes = {{ 'c' }} }})
        vim.lsp.enable('clangd')
    """)
    wait_for(lambda: editor.lua("#vim.lsp.get_clients({ bufnr = 0 })"), 2)
    editor.go_to("count.c", "before + amount")
    editor.type(":lua vim.lsp.buf.references(nil, { on_list = function(list) _G.found = #list.items end })<CR>")
    wait_for(lambda: editor.lua("_G.found"), 2)
    assert show_total(editor).rows() == ROWS
    editor.type("q:Xrefd peek<CR>")
    wait_for_part(editor.floating_text, "5 uses in 3 functions")


def test_fifty_thousand_uses(start):
    editor = start(files=sample.HUGE, file="huge.c")
    editor.go_to("huge.c", "hit")
    editor.type("grr")
    wait_for(editor.title, sample.HUGE_SUMMARY)
    editor.type("zRG<CR>")
    wait_for(editor.cursor, ["huge.c", 50_002])


def test_restart_health_and_help(start):
    editor = start(files=sample.FILES | {"broken.c": "int broken = ;"})
    wait_for(editor.status, "xrefd: 1 with errors")
    editor.type(":Xrefd restart<CR>")
    wait_for(lambda: editor.lua("vim.tbl_map(function(client) return client.id end, vim.lsp.get_clients())"), [2])
    wait_for(editor.status, "xrefd: 1 with errors")
    editor.type(":checkhealth xrefd<CR>")
    wait_for_part(lambda: "\n".join(editor.lua("vim.fn.getline(1, '$')")), "4 units, 1 with errors")
    editor.type(":help xrefd-panel<CR>")
    wait_for_part(lambda: editor.lua("vim.fn.getline('.')"), "*xrefd-panel*")


def test_without_markers_the_working_folder_is_the_project(start):
    editor = start("os.remove('compile_commands.json')", file="app/main.c")
    editor.go_to("app/main.c", "add(1)")
    editor.type("grr")
    wait_for_part(editor.rows, "  ▾ count.c 1")


def test_a_missing_program_is_explained(start):
    editor = start("vim.lsp.config('xrefd', { cmd = { 'no-such-xrefd', 'serve' } })")
    wait_for_part(editor.notices, 'cannot find "no-such-xrefd". Install xrefd with `pipx install .`')
