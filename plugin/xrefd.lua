-- Neovim's plugin managers install a whole repository. This points Neovim at the plugin inside it.
local here = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p:h:h')
local plugin = here .. '/editors/nvim'
vim.opt.runtimepath:prepend(plugin)
dofile(plugin .. '/plugin/xrefd.lua')
