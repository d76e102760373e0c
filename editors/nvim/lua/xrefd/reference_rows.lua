-- Turns an answer to xrefd/references into rows: section, file, function, line.
local text = require('xrefd.text')

-- With more uses than this, a list of files or functions is easier to browse than a list of lines.
local MOST_UNFOLDED = 300
-- How many characters of a line may stand between a function's name and the match.
local LEAD_AFTER_NAME = 12
local BADGES = { write = true, call = true, address = true, implicit = true, macro = true }

local function count_of(owner)
  return { ' ' .. text.figure(owner.count), 'XrefdNote' }
end

local function badge_of(use)
  local roles = vim.tbl_filter(function(role)
    return BADGES[role]
  end, use.roles)
  return roles[1] and { (' %s '):format(table.concat(roles, ' ')), roles[1] == 'write' and 'XrefdWrite' or 'XrefdRole' }
end

--- The end of the text, without a broken word.
local function shortened(lead)
  local extra = vim.str_utfindex(lead, 'utf-32') - LEAD_AFTER_NAME
  return extra > 0 and '…' .. lead:sub(vim.str_byteindex(lead, 'utf-32', extra) + 1):gsub('^[%w_]*%s*', '') or lead
end

local function use_row(file, group, use)
  local start, stop = use.match[1], use.match[2]
  return {
    chunks = {
      { ('%d '):format(use.range.start.line + 1), 'XrefdLineNumber' },
      { use.text:sub(1, start) },
      { use.text:sub(start + 1, stop), 'XrefdMatch' },
      { use.text:sub(stop + 1) },
    },
    badge = badge_of(use),
    place = { uri = file.uri, range = use.range },
    label = group.label .. ': ' .. use.text,
  }
end

local function use_rows(file, group)
  return vim.tbl_map(function(use)
    return use_row(file, group, use)
  end, group.uses)
end

local function group_row(file, group)
  local name, rows = { group.label, 'XrefdFunction' }, use_rows(file, group)
  if group.count > 1 then
    return { key = group.name, chunks = { name, count_of(group) }, children = rows, open = file.count <= MOST_UNFOLDED }
  end
  local row = rows[1]
  local number, lead, match, rest = unpack(row.chunks)
  row.key, row.chunks = group.name, { name, { ' ' }, number, { shortened(lead[1]) }, match, rest }
  return row
end

local function file_row(section, file)
  local children = {}
  for _, group in ipairs(file.groups) do
    vim.list_extend(children, section.kind == 'declarations' and use_rows(file, group) or { group_row(file, group) })
  end
  local folder, name = file.path:match('^(.-)/?([^/]*)$')
  return {
    key = file.uri,
    chunks = { { name, 'XrefdFile' }, count_of(file), { folder ~= '' and ' · ' .. folder or '', 'XrefdNote' } },
    children = children,
    open = section.count <= MOST_UNFOLDED or #section.files == 1,
  }
end

local function section_row(section)
  local children = vim.tbl_map(function(file)
    return file_row(section, file)
  end, section.files)
  local chunks = { { section.title, 'XrefdSection' }, count_of(section) }
  return { key = section.kind, chunks = chunks, children = children, open = true }
end

return function(answer)
  return vim.tbl_map(section_row, answer.sections)
end
