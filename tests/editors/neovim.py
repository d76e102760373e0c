"""A headless Neovim with the plugin, driven through its socket."""

import json
import subprocess
import tempfile
from pathlib import Path

from support.client import PATIENCE

from editors.programs import REPOSITORY, editor_environment, wait_for

_PANEL = "vim.fn.bufwinid('xrefd://panel')"


class Neovim:
    def __init__(self, program, project, file, configuration=""):
        self._program, self._project = program, project
        home = project.root.parent / "home"
        self._env = editor_environment(project.env, home)
        # The repository's root goes on the runtime path, as a plugin manager would put it.
        (home / "init.lua").write_text(f"""
            vim.opt.runtimepath:prepend({json.dumps(str(REPOSITORY))})
            vim.o.columns, vim.o.lines = 160, 40
            _G.notices = {{}}
            vim.notify = function(message) table.insert(_G.notices, message) end
            {configuration}
        """)
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._socket = Path(self._folder.name) / "socket"
        command = [program, "--headless", "-n", "-u", home / "init.lua", "--listen", self._socket, file]
        self._process = subprocess.Popen(command, cwd=project.root, env=self._env, stdin=subprocess.DEVNULL)
        wait_for(self._socket.exists, True)
        wait_for(lambda: self.lua("vim.v.vim_did_enter"), 1)

    def close(self):
        self._process.terminate()
        self._process.wait()
        self._folder.cleanup()

    def _remote(self, *arguments):
        command = [self._program, "--clean", "--headless", "--server", self._socket, *arguments]
        done = subprocess.run(command, env=self._env, capture_output=True, encoding="utf-8", timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def lua(self, expression):
        quoted = f"vim.json.encode({{ {expression} }})".replace("'", "''")
        return next(iter(json.loads(self._remote("--remote-expr", f"luaeval('{quoted}')"))), None)

    def type(self, keys):
        self._remote("--remote-send", keys)

    def status(self):
        return self.lua("require('xrefd').status()")

    def notices(self):
        return "\n".join(self.lua("_G.notices"))

    def go_to(self, name, text):
        path, line, character = self._project.place(name, text)
        self.type(f"<C-w>b:edit {path}<CR>{line + 1}G{character + 1}|")
        wait_for(self.cursor, [name, line + 1])
        wait_for(self.status, "xrefd: ready")

    def cursor(self):
        return self.lua("{ vim.fn.expand('%:.'), vim.fn.line('.') }")

    def rows(self):
        return self.lua("vim.fn.getbufline('xrefd://panel', 1, '$')") or []

    def title(self):
        return self.lua(
            f"{_PANEL} > 0 and vim.api.nvim_eval_statusline(vim.wo[{_PANEL}].winbar, {{}}).str or ''"
        ).strip()

    def select(self, text):
        """Moves the panel's cursor to the first row with this text."""
        self.type(f"{next(number for number, row in enumerate(self.rows(), 1) if text in row)}G")

    def floating_text(self):
        windows = "vim.iter(vim.api.nvim_list_wins()):filter(function(w) return vim.fn.win_gettype(w) == 'popup' end)"
        texts = self.lua(
            f"{windows}:map(function(w) return vim.fn.getbufline(vim.fn.winbufnr(w), 1, '$') end):totable()"
        )
        return "\n".join(line for lines in texts for line in lines)

    def screen(self):
        """Each line of the screen, as (character, attribute) cells."""
        return self.lua("""(function()
            vim.cmd('redraw!')
            return vim.tbl_map(function(row)
                return vim.tbl_map(function(column)
                    return { vim.fn.screenstring(row, column), vim.fn.screenattr(row, column) }
                end, vim.fn.range(1, vim.o.columns))
            end, vim.fn.range(1, vim.o.lines))
        end)()""")
