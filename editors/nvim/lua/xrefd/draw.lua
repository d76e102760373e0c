-- Writes the rows of a tree into a buffer, and colours them.
local tree = require('xrefd.tree')

local M = {}

local LINKS = {
  XrefdSection = 'Title',
  XrefdFile = 'Directory',
  XrefdFunction = 'Function',
  XrefdNote = 'Comment',
  XrefdLineNumber = 'LineNr',
  XrefdMatch = 'Search',
  XrefdRole = 'Type',
  XrefdWrite = 'DiagnosticWarn',
  XrefdPartial = 'WarningMsg',
}

local namespace = vim.api.nvim_create_namespace('xrefd.draw')
local drawn = { buffer = nil, rows = {} }

local function margin(node)
  local marker = tree.can_fold(node) and (node.open and '▾ ' or '▸ ') or '  '
  return ('  '):rep(node.depth) .. marker
end

local function line_of(node)
  local line = margin(node)
  for _, chunk in ipairs(node.chunks) do
    line = line .. chunk[1]
  end
  return line
end

local function colour_line(_, _, buffer, row)
  local node = drawn.rows[row + 1]
  if not node then
    return
  end
  local column = #margin(node)
  for _, chunk in ipairs(node.chunks) do
    local mark = { end_col = column + #chunk[1], hl_group = chunk[2], ephemeral = true, strict = false }
    vim.api.nvim_buf_set_extmark(buffer, namespace, row, column, mark)
    column = mark.end_col
  end
  if node.badge then
    local mark = { virt_text = { node.badge }, virt_text_pos = 'right_align', hl_mode = 'combine', ephemeral = true }
    vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, mark)
  end
end

-- Only the lines on screen are coloured, so the size of a result does not matter.
vim.api.nvim_set_decoration_provider(namespace, {
  on_win = function(_, _, buffer)
    return buffer == drawn.buffer
  end,
  on_line = colour_line,
})

function M.rows(buffer, rows)
  for group, link in pairs(LINKS) do
    vim.api.nvim_set_hl(0, group, { link = link, default = true })
  end
  drawn = { buffer = buffer, rows = rows }
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.tbl_map(line_of, rows))
  vim.bo[buffer].modifiable = false
end

return M
