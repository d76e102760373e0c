-- Trees of callers, callees, base classes and derived classes. A row fetches its children when it is unfolded.
local panel = require('xrefd.panel')
local server = require('xrefd.server')
local status = require('xrefd.status')
local text = require('xrefd.text')

local M = {}

local CALLS, TYPES = 'textDocument/prepareCallHierarchy', 'textDocument/prepareTypeHierarchy'
local DIRECTIONS = {
  callers = { title = 'Callers of', prepare = CALLS, method = 'callHierarchy/incomingCalls', opposite = 'callees' },
  callees = { title = 'Calls from', prepare = CALLS, method = 'callHierarchy/outgoingCalls', opposite = 'callers' },
  supertypes = { title = 'Bases of', prepare = TYPES, method = 'typeHierarchy/supertypes', opposite = 'subtypes' },
  subtypes = { title = 'Derived from', prepare = TYPES, method = 'typeHierarchy/subtypes', opposite = 'supertypes' },
}

local function is_above(node, item)
  return node ~= nil and node.item ~= nil and (vim.deep_equal(node.item.data, item.data) or is_above(node.parent, item))
end

--- `entry` is a call, or an item by itself. A caller leads to its first call, and anything else to its definition.
local function row_of(client, direction, entry, parent)
  local item, sites = entry.from or entry.to or entry, entry.fromRanges or {}
  local is_recursive = is_above(parent, item)
  local node = {
    item = item,
    chunks = {
      { item.name, 'XrefdFunction' },
      { #sites > 1 and ' ×' .. #sites or '' },
      { is_recursive and ' (recursion)' or '' },
      { ' ' .. item.detail, 'XrefdNote' },
    },
    place = { uri = item.uri, range = entry.from and sites[1] or item.selectionRange },
    label = item.name,
  }
  if not is_recursive then
    function node.load(on_children)
      server.request(client, direction.method, { item = item }, function(entries)
        on_children(vim.tbl_map(function(child)
          return row_of(client, direction, child, node)
        end, entries or {}))
      end)
    end
  end
  return node
end

local function show(client, direction, items)
  local nodes = vim.tbl_map(function(item)
    return row_of(client, direction, item)
  end, items)
  panel.open({
    title = direction.title .. ' ' .. items[1].name,
    note = 's: ' .. direction.opposite,
    partial = (status.of(client) or {}).partial,
    nodes = nodes,
    swap = function(node)
      show(client, DIRECTIONS[direction.opposite], { node.item })
    end,
  })
  panel.set_open(nodes[1], true)
end

function M.open(client, params, name)
  local direction = DIRECTIONS[name]
  server.request(client, direction.prepare, params, function(items)
    if not items then
      return text.say(direction.prepare == CALLS and 'no function here' or 'no class here')
    end
    show(client, direction, items)
  end)
end

function M.swap()
  local node = panel.selected()
  if not (node and panel.view().swap) then
    return text.say('the panel shows no hierarchy')
  end
  panel.view().swap(node)
end

return M
