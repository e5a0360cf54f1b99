-- CSV data as named columns, which csvigo calls tidy, and queries of them.

local dok = require("dok")
local errors = require("gtrun.base.errors")
local records = require("csvigo.records")
local text = require("csvigo.text")

local ipairs, pairs, tonumber, tostring, type = ipairs, pairs, tonumber, tostring, type
local find, max, sort = string.find, math.max, table.sort
local isMissing, isNumber, usedWidth = records.isMissing, records.isNumber, records.usedWidth

local columns = {}

local TITLE_HINT = "if a title comes before the header, pass skip = the number of its lines"

---@param sheet csvigo.Sheet
---@param cells string[]
---@return string[] names only the first may be empty, as it is above pandas' index
local function readHeader(sheet, cells)
  local names, seen = {}, {}
  for i = 1, usedWidth(cells) do
    local name = cells[i]:find("%S") and cells[i]:match("%S.*"):match("^.*%S") or ""
    if name == "" and i > 1 then
      local message = "has no name for column %d in line %d; %s"
      text.fail(sheet.name, message, i, sheet:lineOf(1), TITLE_HINT)
    elseif seen[name] then
      local message = "has two columns named '%s' in line %d; pass header = false if that is data"
      text.fail(sheet.name, message, name, sheet:lineOf(1))
    end
    names[i], seen[name] = name, true
  end
  return names
end

---@param numbers number[]
---@return boolean whether they count from 0, or are years in order, as the names of columns may
local function looksLikeNames(numbers)
  local counts, years = #numbers > 1, true
  for i, number in ipairs(numbers) do
    counts = counts and number == i - 1
    years = years and number > (numbers[i - 1] or 1800) and number < 2200
  end
  return counts or years and #numbers > 1
end

---As in Torch7, a row that starts with a number is data. So is one that has the same kind of cell
---as the next row in every column, unless its numbers could be names.
---@param sheet csvigo.Sheet
---@param first string[]
---@return boolean
local function isHeader(sheet, first)
  if isNumber(first[1]) then
    return false
  end
  local second, numbers, whole, words = sheet:row(2) or {}, {}, true, false
  for i, cell in ipairs(first) do
    local below = second[i] or ""
    if isNumber(cell) then
      numbers[#numbers + 1], whole = tonumber(cell), whole and not find(cell, "[^%d ]")
    elseif not isMissing(cell) then
      if isNumber(below) then
        return true
      end
      words = true
    end
  end
  if #numbers == 0 then
    return words
  elseif whole and looksLikeNames(numbers) then
    return true
  elseif whole and words then
    local message = "is ambiguous: line %d may be names or data; pass header = true or false"
    text.fail(sheet.name, message, sheet:lineOf(1))
  end
  return false
end

---@param sheet csvigo.Sheet
---@param header? boolean nil finds out
---@return table<string, string[]> tidy
---@return string[] names in the file's order
function columns.read(sheet, header)
  local first = sheet:row(1)
  if not first then
    text.fail(sheet.name, "has no rows")
  end
  ---@cast first string[]
  if header == nil then
    header = isHeader(sheet, first)
  end
  local names, tidy = header and readHeader(sheet, first) or {}, {}
  if not header then
    local width = 0
    for row = 1, #sheet.starts do
      width = width < #first and max(width, usedWidth(sheet:row(row) or {})) or width
    end
    for i = 1, math.min(width, #first) do
      names[i] = "var_" .. i
    end
  end
  for _, name in ipairs(names) do
    tidy[name] = {}
  end
  local skipped = header and 1 or 0
  for row = skipped + 1, #sheet.starts do
    local cells = sheet:row(row) or {}
    if #cells < #names or usedWidth(cells) > #names then
      local count = #cells < #names and #cells or usedWidth(cells)
      local hint = row == 2 and count > #names and "; " .. TITLE_HINT or ""
      local message = "has %d cells in line %d, but %d in line %d%s"
      text.fail(sheet.name, message, count, sheet:lineOf(row), #names, sheet:lineOf(1), hint)
    end
    for i, name in ipairs(names) do
      tidy[name][row - skipped] = cells[i]
    end
  end
  return tidy, names
end

---@param tidy table
---@return any[] names sorted
function columns.names(tidy)
  local names = {}
  for name in pairs(tidy) do
    names[#names + 1] = name
  end
  sort(names, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return names
end

---@param tidy table<string, string[]>
---@param names string[]
---@param conditions any a value or a list of values, by column
---@param every boolean whether a row must meet all of them
---@return table<string, string[]>
local function filter(tidy, names, conditions, every)
  if type(conditions) ~= "table" then
    errors.raise("query: expected a table of values by column, got %s", errors.describe(conditions))
  end
  local met, wanted, result = {}, 0, {}
  for name, values in pairs(conditions) do
    if not tidy[name] then
      errors.raise("query: there is no column '%s', only %s", name, table.concat(names, ", "))
    end
    local accepted = {}
    for _, value in ipairs(type(values) == "table" and values or { values }) do
      accepted[tostring(math.type(value) and math.tointeger(value) or value)] = true
    end
    for row, cell in ipairs(tidy[name]) do
      met[row] = (met[row] or 0) + (accepted[cell] and 1 or 0)
    end
    wanted = every and wanted + 1 or 1
  end
  for _, name in ipairs(names) do
    local kept = {}
    for row, count in ipairs(met) do
      kept[#kept + 1] = count >= wanted and tidy[name][row] or nil
    end
    result[name] = kept
  end
  return result
end

---@param tidy table<string, string[]>
---@param names string[]
---@return fun(...): table? query
function columns.query(tidy, names)
  return function(...)
    local arguments, kind, conditions = dok.unpack(
      { ... },
      "query",
      "selects rows, as in query('union', {colour = {'red', 'blue'}, size = 3})",
      { arg = "query", type = "string", help = "all, vars, union, inter or help", default = "all" },
      { arg = "vars", type = "table", help = "a value or a list of values for each column" }
    )
    if kind == "all" then
      return tidy
    elseif kind == "vars" then
      return table.move(names, 1, #names, 1, {})
    elseif kind == "union" or kind == "inter" then
      return filter(tidy, names, conditions, kind == "inter")
    elseif kind ~= "help" then
      errors.raise("query: expected all, vars, union, inter or help, got %s", tostring(kind))
    end
    print(tostring(arguments.usage))
  end
end

return columns
