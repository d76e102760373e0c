-- A tree of rows that fold. It knows nothing of windows.

---@class xrefd.Node
---@field chunks [string, string?][] pieces of text, each with its highlight group
---@field badge? [string, string] stays at the right edge
---@field key? string names the row among its siblings, so that it stays open or shut across a refresh
---@field place? lsp.Location
---@field label? string what the quickfix list shows for the place
---@field children? xrefd.Node[]
---@field load? fun(on_children: fun(children: xrefd.Node[])) fetches the children when it is first opened
---@field open? boolean
---@field parent? xrefd.Node
---@field depth? integer

local M = {}

function M.adopt(parent, children)
  parent.children, parent.load = children, nil
  for _, child in ipairs(children) do
    child.parent, child.depth = parent, parent.depth + 1
    if child.children then
      M.adopt(child, child.children)
    end
  end
end

function M.new(nodes)
  local root = { depth = -1, open = true }
  M.adopt(root, nodes)
  return root
end

function M.can_fold(node)
  return node.load ~= nil or (node.children ~= nil and #node.children > 0)
end

local function collect(node, skip_folded, found)
  for _, child in ipairs((node.open or not skip_folded) and node.children or {}) do
    found[#found + 1] = child
    collect(child, skip_folded, found)
  end
  return found
end

function M.all(root)
  return collect(root, false, {})
end

function M.visible(root)
  return collect(root, true, {})
end

function M.unfold_to(node)
  while node.parent do
    node = node.parent
    node.open = true
  end
end

--- Gives `new` the folds of `old`, and returns its counterpart of the node `followed`.
function M.inherit(new, old, followed)
  local by_key, counterpart = {}, old == followed and new or nil
  for index, child in ipairs(old.children or {}) do
    by_key[child.key or index] = child
  end
  for index, child in ipairs(new.children or {}) do
    local before = by_key[child.key or index]
    if before then
      child.open = before.children == nil and child.open or before.open
      counterpart = M.inherit(child, before, followed) or counterpart
    end
  end
  return counterpart
end

--- The next node with a place, going round at the ends. `step` is 1 or -1.
function M.neighbour(root, from, step)
  local nodes = M.all(root)
  local start = M.index_of(nodes, from) or 0
  for distance = 1, #nodes do
    local node = nodes[(start - 1 + distance * step) % #nodes + 1]
    if node.place then
      return node
    end
  end
end

function M.index_of(nodes, wanted)
  for index, node in ipairs(nodes) do
    if node == wanted then
      return index
    end
  end
end

return M
