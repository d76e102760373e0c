-- Finds and asks the language server.
local text = require('xrefd.text')

local M = {}

M.INSTALL_ADVICE = 'Install xrefd with `pipx install .` in a clone of its repository. See :help xrefd-install'

-- Earlier ones win, however far up they are.
local ROOT_MARKERS = { '.xrefd.toml', 'compile_commands.json', '.git', 'compile_flags.txt' }

function M.clients(buffer)
  return vim.lsp.get_clients({ name = 'xrefd', bufnr = buffer })
end

--- The working folder if it holds the file, unless that would index everything the user has.
local function unmarked_root(path)
  local working = vim.fn.getcwd()
  local is_too_wide = vim.fs.relpath(working, vim.uv.os_homedir()) ~= nil
  return not is_too_wide and vim.fs.relpath(working, path) and working or vim.fs.dirname(vim.fs.abspath(path))
end

function M.root_of(buffer)
  local path = vim.api.nvim_buf_get_name(buffer)
  local running = M.clients()
  -- A generated file lies beside build/compile_commands.json, but is no project of its own.
  for _, client in ipairs(running) do
    if client.root_dir and vim.fs.relpath(client.root_dir, path) then
      return client.root_dir
    end
  end
  for _, marker in ipairs(ROOT_MARKERS) do
    local root = vim.fs.root(buffer, marker)
    if root then
      return root
    end
  end
  -- A system header belongs to the project that led to it.
  return running[1] and running[1].root_dir or unmarked_root(path)
end

--- The program's name, unless the user starts it with a function.
function M.program()
  local command = vim.lsp.config.xrefd.cmd
  return type(command) == 'table' and command[1] or nil
end

function M.warn_if_missing()
  local program = M.program()
  if program and vim.fn.executable(program) == 0 then
    text.say(('cannot find "%s". %s'):format(program, M.INSTALL_ADVICE), vim.log.levels.WARN)
  end
end

--- The current buffer's client. Says so if there is none.
function M.attached()
  local client = M.clients(0)[1]
  if not client then
    text.say('no server is attached to this buffer. See :checkhealth xrefd', vim.log.levels.WARN)
  end
  return client
end

function M.cursor_params()
  return vim.lsp.util.make_position_params(0, 'utf-8')
end

--- Calls `on_answer` unless the request fails. Returns a function that cancels it.
function M.request(client, method, params, on_answer)
  local is_settled = false
  local is_sent, id = client:request(method, params, function(failure, answer)
    if is_settled then
      return
    end
    is_settled = true
    if failure then
      return text.say(failure.message, vim.log.levels.WARN)
    end
    on_answer(M.optional(answer))
  end)
  if not is_sent then
    text.say('the server has stopped. Try :Xrefd restart', vim.log.levels.WARN)
  end
  return function()
    if is_sent and not is_settled then
      is_settled = true
      client:cancel_request(id)
    end
  end
end

--- JSON's null is nil in some versions of Neovim, and vim.NIL in others.
function M.optional(value)
  return value ~= vim.NIL and value or nil
end

local function start_again(config, buffers)
  for _, buffer in ipairs(buffers) do
    if vim.api.nvim_buf_is_loaded(buffer) then
      vim.lsp.start(config, { bufnr = buffer })
    end
  end
end

function M.restart()
  local clients = M.clients()
  if #clients == 0 then
    M.warn_if_missing()
    return vim.cmd.doautoall('nvim.lsp.enable FileType')
  end
  for _, client in ipairs(clients) do
    local buffers = vim.tbl_keys(client.attached_buffers)
    client:stop()
    vim.wait(5000, function()
      return vim.lsp.get_client_by_id(client.id) == nil
    end)
    start_again(client.config, buffers)
  end
end

return M
