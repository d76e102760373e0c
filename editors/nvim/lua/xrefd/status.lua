-- What each server last said about its index.
local server = require('xrefd.server')
local text = require('xrefd.text')

local M = {}

local latest = {}

function M.receive(client_id, status)
  local was_indexing = latest[client_id] and latest[client_id].indexing
  latest[client_id] = status
  vim.api.nvim_exec_autocmds('User', { pattern = 'XrefdStatus', modeline = false })
  if was_indexing and not status.indexing then
    vim.api.nvim_exec_autocmds('User', { pattern = 'XrefdIndexed', modeline = false })
  end
  vim.cmd.redrawstatus({ bang = true })
end

function M.of(client)
  return latest[client.id]
end

--- Progress and trouble, in a few words.
function M.describe(client)
  local status = M.of(client)
  if not status or server.optional(status.error) then
    return status and 'cannot index: ' .. status.error or 'starting'
  end
  local notes = {}
  if status.indexing then
    notes[1] = status.outstanding > 0 and text.figure(status.outstanding) .. ' to index' or 'scanning'
  end
  if status.failed > 0 then
    table.insert(notes, text.figure(status.failed) .. ' failed')
  end
  if status.withErrors > 0 then
    table.insert(notes, text.figure(status.withErrors) .. ' with errors')
  end
  return #notes > 0 and table.concat(notes, ', ') or 'ready'
end

return M
