-- The side window that shows one tree at a time.
local api = vim.api
local draw = require('xrefd.draw')
local options = require('xrefd.options')
local preview = require('xrefd.preview')
local text = require('xrefd.text')
local tree = require('xrefd.tree')

---@class xrefd.View what the panel shows, and what can be done with it
---@field title string
---@field note? string for the status line
---@field partial? boolean
---@field nodes xrefd.Node[]
---@field search? table set for references
---@field swap? fun(node: xrefd.Node) set for a hierarchy

local M = {}

local WINDOW_OPTIONS = {
  cursorline = true,
  foldcolumn = '0',
  foldenable = false,
  list = false,
  number = false,
  relativenumber = false,
  signcolumn = 'no',
  spell = false,
  winfixbuf = true,
  winfixwidth = true,
  wrap = false,
}

local buffer, source_window, view, wants_preview
local root, rows = tree.new({}), {}

local function window()
  local found = buffer and vim.fn.bufwinid(buffer) or -1
  return found ~= -1 and found or nil
end

local function is_for_files(candidate)
  return candidate
    and vim.list_contains(api.nvim_tabpage_list_wins(0), candidate)
    and api.nvim_win_get_config(candidate).relative == ''
    and vim.bo[api.nvim_win_get_buf(candidate)].buftype == ''
end

local function file_window()
  return is_for_files(source_window) and source_window or vim.iter(api.nvim_tabpage_list_wins(0)):find(is_for_files)
end

function M.selected()
  return window() and rows[api.nvim_win_get_cursor(window())[1]]
end

function M.view()
  return view
end

function M.is_open()
  return window() ~= nil
end

local function update_preview()
  local node, over = M.selected(), file_window()
  while node and not node.place do
    node = node.children and node.children[1]
  end
  if wants_preview and node and over and api.nvim_get_current_buf() == buffer then
    preview.show(over, node.place)
  else
    preview.close()
  end
end

local function redraw(selected)
  if selected then
    tree.unfold_to(selected)
  end
  rows = tree.visible(root)
  draw.rows(buffer, rows)
  local line = tree.index_of(rows, selected)
  if window() and line then
    api.nvim_win_set_cursor(window(), { line, 0 })
  end
  update_preview()
end

local function make_buffer()
  buffer, wants_preview = api.nvim_create_buf(false, true), options().preview
  api.nvim_buf_set_name(buffer, 'xrefd://panel')
  vim.bo[buffer].undolevels = -1
  require('xrefd.keys').map(buffer)
  api.nvim_create_autocmd({ 'CursorMoved', 'WinEnter' }, { buffer = buffer, callback = update_preview })
  api.nvim_create_autocmd({ 'WinLeave', 'BufWinLeave' }, { buffer = buffer, callback = preview.close })
  vim.bo[buffer].filetype = 'xrefd'
end

local function focus()
  if is_for_files(api.nvim_get_current_win()) then
    source_window = api.nvim_get_current_win()
  end
  if not (buffer and api.nvim_buf_is_loaded(buffer)) then
    pcall(api.nvim_buf_delete, buffer or -1, { force = true }) -- an unloaded one still holds the name
    make_buffer()
  end
  if not window() then
    local width = math.min(options().width, math.floor(vim.o.columns / 2))
    local opened = api.nvim_open_win(buffer, false, { split = 'left', win = -1, width = width })
    for name, value in pairs(WINDOW_OPTIONS) do
      vim.wo[opened][0][name] = value
    end
  end
  api.nvim_set_current_win(window())
end

local function write_bars()
  local partial = view.partial and '%#XrefdPartial#(partial)%* ' or ''
  vim.wo[window()][0].winbar = ' ' .. partial .. text.for_statusline(view.title) .. '%<'
  vim.wo[window()][0].statusline = ' ' .. text.for_statusline(view.note or '') .. '%<%= g? help '
end

--- Opens the panel on a new view, with the cursor on `selected` or the first row.
function M.open(new_view, selected)
  view, root, rows = new_view, tree.new(new_view.nodes), {}
  focus()
  write_bars()
  redraw(selected or view.nodes[1])
end

--- Replaces the view without moving the focus.
function M.update(new_view, keep_folds)
  local new_root = tree.new(new_view.nodes)
  local selected = new_view.nodes[1]
  if keep_folds then
    selected = tree.inherit(new_root, root, M.selected())
  end
  view, root = new_view, new_root
  if window() then
    write_bars()
    preview.close() -- its copy of the text may be old
    redraw(selected)
  end
end

function M.close()
  if window() and not pcall(api.nvim_win_close, window(), true) then
    vim.cmd.quit() -- it is the last window
  end
end

function M.toggle_preview()
  wants_preview = not wants_preview
  update_preview()
end

function M.set_open(node, is_open)
  node.open = is_open
  local load, asked_in = node.load, root
  if not (is_open and load) then
    return redraw(node)
  end
  load(function(children)
    tree.adopt(node, children)
    if root == asked_in and window() then
      redraw(M.selected())
    end
  end)
end

--- Folding all leaves the top rows open, which gives a list of files. It never fetches: calls can recurse.
function M.set_all_open(is_open)
  local selected = M.selected()
  for _, node in ipairs(tree.all(root)) do
    node.open = node.children ~= nil and (is_open or node.depth == 0)
  end
  while selected and not is_open and selected.depth > 1 do
    selected = selected.parent
  end
  redraw(selected)
end

function M.jump(node)
  local target = file_window()
  if target then
    api.nvim_set_current_win(target)
  else
    vim.cmd('botright vnew')
  end
  vim.lsp.util.show_document(node.place, 'utf-8', { focus = true })
end

function M.step(direction)
  if not M.is_open() then
    return text.say('the panel is not open')
  end
  local node = tree.neighbour(root, M.selected(), direction)
  if node then
    redraw(node)
    if api.nvim_get_current_buf() ~= buffer then
      source_window = api.nvim_get_current_win()
      M.jump(node)
    end
  end
end

function M.to_quickfix()
  if not view then
    return text.say('there is no result yet')
  end
  local items = {}
  for _, node in ipairs(tree.all(root)) do
    local start = node.place and node.place.range.start
    if start then
      local path = vim.uri_to_fname(node.place.uri)
      items[#items + 1] = { filename = path, lnum = start.line + 1, col = start.character + 1, text = node.label }
    end
  end
  vim.fn.setqflist({}, ' ', { title = view.title .. (view.partial and ' (partial)' or ''), items = items })
  vim.cmd('botright copen')
  M.close()
end

return M
