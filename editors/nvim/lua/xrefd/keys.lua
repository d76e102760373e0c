-- The keys of the panel.
local panel = require('xrefd.panel')
local tree = require('xrefd.tree')

local M = {}

local function on_row(action)
  return function()
    local node = panel.selected()
    if node then
      action(node)
    end
  end
end

local function toggle(node)
  panel.set_open(node, not node.open)
end

local function enter(node)
  if node.place then
    panel.jump(node)
  else
    toggle(node)
  end
end

local function unfold(node)
  panel.set_open(node, true)
end

local function fold(node)
  local is_itself = node.depth == 0 or (node.open and tree.can_fold(node))
  panel.set_open(is_itself and node or node.parent, false)
end

local function with(action, argument)
  return function()
    action(argument)
  end
end

local function command(words)
  return ('<Cmd>Xrefd %s<CR>'):format(words)
end

local KEYS = {
  { { '<CR>', '<2-LeftMouse>' }, on_row(enter), 'Go to the place' },
  { { '<Tab>', 'za' }, on_row(toggle), 'Fold or unfold' },
  { { 'l', 'zo' }, on_row(unfold), 'Unfold' },
  { { 'h', 'zc' }, on_row(fold), 'Fold' },
  { { 'zR' }, with(panel.set_all_open, true), 'Unfold all' },
  { { 'zM' }, with(panel.set_all_open, false), 'Fold all' },
  { { ']r' }, command('next'), 'Next place' },
  { { '[r' }, command('previous'), 'Previous place' },
  { { 'p' }, panel.toggle_preview, 'Preview on or off' },
  { { 'f' }, command('filter text'), 'Filter by text' },
  { { 'F' }, command('filter path'), 'Filter by path' },
  { { 'r' }, command('filter role'), 'Filter by role' },
  { { 'x' }, command('filter'), 'Clear the filters' },
  { { 's' }, command('swap'), 'Turn the hierarchy round at this row' },
  { { 'Q' }, command('quickfix'), 'Move to the quickfix list' },
  { { 'q' }, panel.close, 'Close' },
  { { 'g?' }, '<Cmd>botright help xrefd-panel<CR>', 'Help' },
}

function M.map(buffer)
  for _, entry in ipairs(KEYS) do
    for _, key in ipairs(entry[1]) do
      vim.keymap.set('n', key, entry[2], { buffer = buffer, desc = entry[3], nowait = true })
    end
  end
end

return M
