-- The user's choices in vim.g.xrefd, over the defaults.
local DEFAULTS = { keymaps = true, code_lens = true, preview = true, width = 64, beside = { 'clangd', 'ccls' } }

return function()
  return vim.tbl_extend('force', DEFAULTS, vim.g.xrefd or {})
end
