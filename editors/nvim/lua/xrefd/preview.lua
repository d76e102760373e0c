-- Shows a place in a floating window. It uses a copy of the text, so browsing opens no buffers.
local api = vim.api

local M = {}

local WINDOW_OPTIONS = {
  cursorline = true,
  number = true,
  winhighlight = 'NormalFloat:Normal,FloatBorder:Comment',
  wrap = false,
}

local namespace = api.nvim_create_namespace('xrefd.preview')
local shown = {}

local function lines_of(path)
  if vim.fn.bufloaded(path) == 1 then
    return api.nvim_buf_get_lines(vim.fn.bufadd(path), 0, -1, false)
  end
  return vim.fn.filereadable(path) == 1 and vim.fn.readfile(path) or {}
end

local function open(over, path)
  local buffer = api.nvim_create_buf(false, true)
  vim.fn.setbufline(buffer, 1, lines_of(path))
  vim.bo[buffer].bufhidden = 'wipe'
  vim.bo[buffer].syntax = vim.filetype.match({ filename = path }) or 'cpp'
  local window = api.nvim_open_win(buffer, false, {
    relative = 'win',
    win = over,
    row = 0,
    col = 0,
    width = math.max(api.nvim_win_get_width(over) - 2, 1),
    height = math.max(api.nvim_win_get_height(over) - 2, 1),
    border = 'rounded',
    title = (' %s '):format(vim.fn.strtrans(vim.fn.fnamemodify(path, ':~:.'))),
    style = 'minimal',
    focusable = false,
    noautocmd = true,
  })
  for name, value in pairs(WINDOW_OPTIONS) do
    vim.wo[window][0][name] = value
  end
  return { path = path, buffer = buffer, window = window }
end

function M.close()
  if shown.window and api.nvim_win_is_valid(shown.window) then
    api.nvim_win_close(shown.window, true)
  end
  shown = {}
end

function M.show(over, place)
  local path, start = vim.uri_to_fname(place.uri), place.range.start
  if path ~= shown.path or not api.nvim_win_is_valid(shown.window) then
    M.close()
    shown = open(over, path)
  end
  local mark = { id = 1, end_col = place.range['end'].character, hl_group = 'XrefdMatch', strict = false }
  api.nvim_buf_set_extmark(shown.buffer, namespace, start.line, start.character, mark)
  api.nvim_win_call(shown.window, function()
    vim.fn.cursor(start.line + 1, start.character + 1)
    vim.cmd('normal! zz')
  end)
end

return M
