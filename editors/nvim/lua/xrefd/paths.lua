-- "Call paths from here to…": each chain of calls, with its call sites beneath.
local panel = require('xrefd.panel')
local server = require('xrefd.server')
local text = require('xrefd.text')

local M = {}

local function step_row(step)
  local via = server.optional(step.via) and ' via ' .. step.via or ''
  return {
    chunks = {
      { step.caller.name .. ' → ' },
      { step.callee.name, 'XrefdFunction' },
      { ('%s %s:%d'):format(text.one_line(via), step.path, step.range.start.line + 1), 'XrefdNote' },
    },
    place = { uri = step.uri, range = step.range },
    label = step.caller.name .. ': ' .. step.text,
  }
end

local function path_row(steps)
  local chunks = { { text.counted(#steps, 'call'), 'XrefdSection' } }
  return { chunks = chunks, children = vim.tbl_map(step_row, steps), open = true }
end

local function show(answer)
  vim.cmd.echo()
  panel.open({
    title = ('%s from %s to %s'):format(text.counted(#answer.paths, 'path'), answer.from, answer.to),
    partial = answer.partial,
    nodes = vim.tbl_map(path_row, answer.paths),
  })
end

function M.open(client, params, ...)
  local function ask(to)
    if to and to ~= '' then
      vim.api.nvim_echo({ { 'xrefd: searching…' } }, false, {}) -- it can take seconds
      server.request(client, 'xrefd/callPaths', vim.tbl_extend('force', params, { to = to }), show)
    end
  end
  if ... then
    return ask(table.concat({ ... }, ' '))
  end
  vim.ui.input({ prompt = 'Call paths from here to: ' }, ask)
end

return M
