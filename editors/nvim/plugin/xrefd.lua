if vim.g.loaded_xrefd then
  return
end
vim.g.loaded_xrefd = true

if vim.fn.has('nvim-0.11') == 0 then
  vim.notify('xrefd needs Neovim 0.11 or later', vim.log.levels.WARN)
  return
end

vim.api.nvim_create_user_command('Xrefd', function(call)
  require('xrefd.command').run(call.fargs)
end, {
  nargs = '*',
  desc = 'References, calls and the state of the index',
  complete = function(lead, line)
    return require('xrefd.command').complete(lead, line)
  end,
})

local group = vim.api.nvim_create_augroup('xrefd', {})

vim.api.nvim_create_autocmd('LspAttach', {
  group = group,
  callback = function(event)
    require('xrefd.attach').attached(event.buf, event.data.client_id)
  end,
})

-- Neovim only writes to its log when a server's program is missing.
vim.api.nvim_create_autocmd('FileType', {
  group = group,
  pattern = { 'c', 'cpp' },
  once = true,
  callback = vim.schedule_wrap(function()
    require('xrefd.server').warn_if_missing()
  end),
})

vim.lsp.enable('xrefd')
