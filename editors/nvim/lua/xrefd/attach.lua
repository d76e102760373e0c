-- Sets up a buffer when a language server attaches to it.
local options = require('xrefd.options')
local server = require('xrefd.server')

local M = {}

-- Neovim asks every server for these, and lists the same place twice. The panel needs none of them.
local LEFT_TO_THE_OTHER_SERVER = {
  'callHierarchyProvider',
  'declarationProvider',
  'definitionProvider',
  'documentHighlightProvider',
  'documentSymbolProvider',
  'hoverProvider',
  'implementationProvider',
  'referencesProvider',
  'typeDefinitionProvider',
  'typeHierarchyProvider',
  'workspaceSymbolProvider',
}
local KEYS = { grr = 'references', [']r'] = 'next', ['[r'] = 'previous' }

--- The name of another C and C++ server in the buffer.
function M.other_server(buffer)
  return vim.iter(options().beside):find(function(name)
    return #vim.lsp.get_clients({ name = name, bufnr = buffer }) > 0
  end)
end

local function map_keys(buffer)
  local taken = {}
  for _, map in ipairs(vim.api.nvim_buf_get_keymap(buffer, 'n')) do
    taken[map.lhs] = true
  end
  for key, action in pairs(KEYS) do
    if not taken[key] then
      vim.keymap.set('n', key, ('<Cmd>Xrefd %s<CR>'):format(action), { buffer = buffer, desc = 'xrefd: ' .. action })
    end
  end
end

local function show_lenses(buffer)
  if vim.lsp.codelens.enable then
    return vim.lsp.codelens.enable(true, { bufnr = buffer })
  end
  -- Neovim 0.11 does not refresh them by itself.
  local function refresh()
    if vim.api.nvim_buf_is_loaded(buffer) and server.clients(buffer)[1] then
      vim.lsp.codelens.refresh({ bufnr = buffer })
    end
  end
  local group = vim.api.nvim_create_augroup('xrefd.lenses.' .. buffer, {})
  vim.api.nvim_create_autocmd({ 'BufEnter', 'InsertLeave' }, { group = group, buffer = buffer, callback = refresh })
  vim.api.nvim_create_autocmd('User', { group = group, pattern = 'XrefdIndexed', callback = refresh })
  vim.schedule(refresh)
end

local function set_up(buffer)
  if options().keymaps then
    map_keys(buffer)
  end
  if options().code_lens then
    show_lenses(buffer)
  end
end

--- Either server may be the first to attach.
function M.attached(buffer, client_id)
  local client = vim.lsp.get_client_by_id(client_id)
  local own = client.name == 'xrefd' and client or server.clients(buffer)[1]
  if own == client then
    set_up(buffer)
  end
  if own and (vim.list_contains(options().beside, client.name) or M.other_server(buffer)) then
    for _, capability in ipairs(LEFT_TO_THE_OTHER_SERVER) do
      own.server_capabilities[capability] = nil
    end
  end
end

return M
