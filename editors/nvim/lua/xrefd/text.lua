-- Wording that several views share.
local M = {}

function M.figure(count)
  return (tostring(count):reverse():gsub('(%d%d%d)', '%1,'):reverse():gsub('^,', ''))
end

function M.counted(count, noun)
  return ('%s %s%s'):format(M.figure(count), noun, count == 1 and '' or 's')
end

function M.say(message, level)
  vim.notify('xrefd: ' .. message, level or vim.log.levels.INFO)
end

--- Lines of a buffer cannot hold a newline.
function M.one_line(text)
  return (text:gsub('%c', ' '))
end

function M.for_statusline(text)
  return (M.one_line(text):gsub('%%', '%%%%'))
end

return M
