-- :checkhealth xrefd
local server = require('xrefd.server')
local status = require('xrefd.status')
local text = require('xrefd.text')

local M = {}

local function check_program()
  local program = server.program()
  if not program then
    return vim.health.info('The server is started by a function')
  elseif vim.fn.executable(program) == 0 then
    return vim.health.error(('Cannot find "%s"'):format(program), server.INSTALL_ADVICE)
  end
  local done = vim.system({ program, '--version' }, { text = true }):wait(10000)
  if done.code == 0 then
    vim.health.ok(('%s at %s'):format(vim.trim(done.stdout), vim.fn.exepath(program)))
  else
    vim.health.error(('"%s --version" failed: %s'):format(program, done.stderr), server.INSTALL_ADVICE)
  end
end

local function check_client(client)
  local state = status.of(client) or { units = 0, failed = 0, withErrors = 0 }
  local line = ('%s: %s, %s'):format(client.root_dir, text.counted(state.units, 'unit'), status.describe(client))
  if server.optional(state.error) or state.failed + state.withErrors > 0 then
    vim.health.warn(line, 'Run `xrefd status` in that folder to see why')
  else
    vim.health.ok(line)
  end
  local other = require('xrefd.attach').other_server(next(client.attached_buffers))
  if other then
    vim.health.info(('Definitions, hover and symbols are left to %s. See :help xrefd-beside'):format(other))
  end
end

function M.check()
  vim.health.start('Program')
  check_program()
  vim.health.start('Projects')
  local clients = server.clients()
  if #clients == 0 then
    vim.health.info('No server is running. One starts when you open a C or C++ file')
  end
  vim.iter(clients):each(check_client)
end

return M
