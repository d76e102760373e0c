-- :Xrefd and its subcommands.
local hierarchy = require('xrefd.hierarchy')
local panel = require('xrefd.panel')
local paths = require('xrefd.paths')
local references = require('xrefd.references')
local server = require('xrefd.server')
local text = require('xrefd.text')

local M = {}

local function at_cursor(action, fixed)
  return function(...)
    local client = server.attached()
    if client then
      action(client, server.cursor_params(), unpack(fixed and { fixed } or { ... }))
    end
  end
end

local function peek(client, params)
  server.request(client, 'textDocument/hover', params, function(hover)
    if not hover then
      return text.say('no symbol here')
    end
    local lines = vim.lsp.util.convert_input_to_markdown_lines(hover.contents)
    vim.lsp.util.open_floating_preview(lines, 'markdown', { focus_id = 'xrefd.peek' })
  end)
end

local function reindex(client)
  server.request(client, 'xrefd/reindex', vim.empty_dict(), function()
    text.say('rebuilding the index')
  end)
end

local ACTIONS = {
  references = at_cursor(references.open),
  callers = at_cursor(hierarchy.open, 'callers'),
  callees = at_cursor(hierarchy.open, 'callees'),
  supertypes = at_cursor(hierarchy.open, 'supertypes'),
  subtypes = at_cursor(hierarchy.open, 'subtypes'),
  paths = at_cursor(paths.open),
  peek = at_cursor(peek),
  reindex = at_cursor(reindex),
  filter = references.filter,
  swap = hierarchy.swap,
  quickfix = panel.to_quickfix,
  close = panel.close,
  restart = server.restart,
  next = function()
    panel.step(1)
  end,
  previous = function()
    panel.step(-1)
  end,
  log = function()
    vim.cmd.tabedit(vim.fn.fnameescape(vim.lsp.log.get_filename()))
  end,
}

function M.run(words)
  local action = ACTIONS[words[1] or 'references']
  if not action then
    return text.say(('no command "%s". See :help :Xrefd'):format(words[1]), vim.log.levels.WARN)
  end
  action(unpack(words, 2))
end

local function choices(line)
  if line:match('%sfilter%s+role%s') then
    return references.ROLES
  elseif line:match('%sfilter%s+%S*$') then
    return { 'role', 'path', 'text' }
  end
  return line:match('^%s*%S+%s+%S*$') and vim.tbl_keys(ACTIONS) or {}
end

function M.complete(lead, line)
  return vim.fn.sort(vim.tbl_filter(function(choice)
    return vim.startswith(choice, lead)
  end, choices(line)))
end

return M
