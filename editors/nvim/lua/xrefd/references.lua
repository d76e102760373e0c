-- One search for references: its filter, and keeping its tree up to date.
local panel = require('xrefd.panel')
local rows_of = require('xrefd.reference_rows')
local server = require('xrefd.server')
local text = require('xrefd.text')
local tree = require('xrefd.tree')

local M = {}

local cancels = {}

--- A request replaces the one before it that had the same purpose.
local function ask(purpose, client, params, on_answer)
  if cancels[purpose] then
    cancels[purpose]()
  end
  cancels[purpose] = server.request(client, 'xrefd/references', params, on_answer)
end

local function describe(filter)
  local conditions = {}
  for _, field in ipairs({ 'role', 'path', 'text' }) do
    if (filter[field] or '') ~= '' then
      table.insert(conditions, field .. ': ' .. filter[field])
    end
  end
  return table.concat(conditions, ', ')
end

local function view_of(search, answer)
  return {
    title = answer and answer.name .. ': ' .. answer.summary or search.name .. ' is no longer in the index',
    note = describe(search.filter),
    partial = answer and answer.partial,
    nodes = answer and rows_of(answer) or {},
    search = search,
  }
end

--- The row of the use that the search began at, or the nearest in its file.
local function nearest(nodes, params)
  local best, least = nil, math.huge
  for _, node in ipairs(tree.all({ children = nodes })) do
    if node.place and node.place.uri == params.textDocument.uri then
      local distance = math.abs(node.place.range.start.line - params.position.line)
      if distance < least then
        best, least = node, distance
      end
    end
  end
  return best
end

local function current_search()
  return panel.is_open() and panel.view().search or nil
end

local function refresh(search)
  local filter = search.filter
  -- By handle, because after an edit some other name may stand at the position.
  local params = { textDocument = search.document, handle = search.handle, path = filter.path, text = filter.text }
  params.roles = filter.role and vim.split(filter.role, '[%s,]+', { trimempty = true })
  -- The server may have been restarted.
  local client = vim.iter(server.clients()):find(function(candidate)
    return candidate.root_dir == search.root
  end)
  if client then
    ask('refresh', client, params, function(answer)
      if current_search() == search then
        panel.update(view_of(search, answer), filter == search.shown_filter)
        search.shown_filter = filter
      end
    end)
  end
end

function M.open(client, params)
  ask('open', client, params, function(answer)
    if not answer then
      return text.say('no symbol here')
    end
    local search = { root = client.root_dir, document = params.textDocument, handle = answer.handle, name = answer.name }
    search.filter = {}
    search.shown_filter = search.filter
    local view = view_of(search, answer)
    panel.open(view, nearest(view.nodes, params))
  end)
end

M.ROLES = { 'read', 'write', 'call', 'address', 'implicit' }

local PROMPTS = {
  text = 'Text in the line or function: ',
  path = 'Part of a path, a pattern, or !either: ',
}

local function prompt(field, before, on_value)
  if field == 'role' then
    return vim.ui.select({ 'any', unpack(M.ROLES) }, { prompt = 'Role:' }, function(role)
      on_value(role == 'any' and '' or role)
    end)
  end
  vim.ui.input({ prompt = PROMPTS[field], default = before }, on_value)
end

local function unknown_role(value)
  return vim.iter(value:gmatch('[^%s,]+')):find(function(role)
    return not vim.list_contains(M.ROLES, role)
  end)
end

local function narrow(search, field, value)
  local unknown = field == 'role' and unknown_role(value)
  if unknown then
    return text.say(('%s is not one of %s'):format(unknown, table.concat(M.ROLES, ', ')), vim.log.levels.WARN)
  end
  search.filter = field and vim.tbl_extend('force', search.filter, { [field] = value }) or {}
  refresh(search)
end

--- With no field, clears every filter. With no value, asks for one.
function M.filter(field, ...)
  local search = current_search()
  if not search then
    return text.say('the panel shows no references')
  elseif field and field ~= 'role' and not PROMPTS[field] then
    return text.say('filter by role, path or text', vim.log.levels.WARN)
  elseif not field or ... then
    return narrow(search, field, table.concat({ ... }, ' '))
  end
  prompt(field, search.filter[field], function(value)
    if value then
      narrow(search, field, value)
    end
  end)
end

-- Scheduled, so that the server hears of the save first.
local refresh_current = vim.schedule_wrap(function()
  if current_search() then
    refresh(current_search())
  end
end)
local group = vim.api.nvim_create_augroup('xrefd.references', {})
vim.api.nvim_create_autocmd('User', { group = group, pattern = 'XrefdIndexed', callback = refresh_current })
vim.api.nvim_create_autocmd('BufWritePost', {
  group = group,
  callback = function(event)
    if server.clients(event.buf)[1] then
      refresh_current()
    end
  end,
})

return M
