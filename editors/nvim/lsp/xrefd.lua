return {
  cmd = { 'xrefd', 'serve' },
  filetypes = { 'c', 'cpp' },
  root_dir = function(buffer, on_root)
    on_root(require('xrefd.server').root_of(buffer))
  end,
  -- The panel takes every column as a count of bytes.
  capabilities = { general = { positionEncodings = { 'utf-8' } } },
  init_options = { codeLensCommand = 'xrefd.references' },
  commands = {
    ['xrefd.references'] = function(command, context)
      local uri, position = unpack(command.arguments)
      local client = vim.lsp.get_client_by_id(context.client_id)
      require('xrefd.references').open(client, { textDocument = { uri = uri }, position = position })
    end,
  },
  handlers = {
    ['xrefd/status'] = function(_, status, context)
      require('xrefd.status').receive(context.client_id, status)
    end,
  },
}
