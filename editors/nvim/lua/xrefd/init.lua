-- What a configuration may call. Everything else goes through :Xrefd.
local M = {}

--- Text for a status line, with % escaped. Empty in a buffer that xrefd does not serve.
function M.status()
  local client = require('xrefd.server').clients(0)[1]
  return client and require('xrefd.text').for_statusline('xrefd: ' .. require('xrefd.status').describe(client)) or ''
end

return M
