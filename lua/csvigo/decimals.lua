-- Numbers as other countries write them, such as 1,5 and 1.234,5. A column is respelt only if it
-- holds nothing but numbers, so that lists, versions and names stay as they were written.

local records = require("csvigo.records")
local text = require("csvigo.text")

local find, gsub, match = string.find, string.gsub, string.match
local ipairs = ipairs

local decimals = {}

local NO_BREAK_SPACES = { "\u{A0}", "\u{202F}" } -- between thousands

---@param cell string
---@param decimal string
---@return string? number as Lua spells it, if the cell is one with this decimal mark
function decimals.respell(cell, decimal)
  for _, space in ipairs(find(cell, "[\194\226]") and NO_BREAK_SPACES or {}) do
    cell = gsub(cell, space, decimal == "," and "." or ",")
  end
  local sign, whole, rest = match(cell, "^ *([-+]?)(%d[%d.,]*)(.-) *$")
  if not sign or rest ~= "" and not find(rest, "^[eE][-+]?%d+$") then
    return nil
  end
  local group = decimal == "," and "%.%d%d%d" or ",%d%d%d"
  local integer, fraction = match(whole, "^([^" .. decimal .. "]*)%" .. decimal .. "(%d+)$")
  integer = integer or whole
  local groups = match(integer, "^[1-9]%d?%d?(.*)$")
  if find(integer, "%D") and not (groups and gsub(groups, group, "") == "") then
    return nil
  end
  return sign .. gsub(integer, "%D", "") .. (fraction and "." .. fraction or "") .. rest
end

---@alias csvigo.Example { cell: string, row: integer }

---What the cells of a column are, each by its first example.
---@class csvigo.Column
---@field words? boolean one is no number
---@field quoted? boolean one that has a comma is in quotes
---@field comma? csvigo.Example a number only if the comma is the decimal mark
---@field point? csvigo.Example a number only if the point is
---@field either? csvigo.Example two different numbers; one with a comma, if there is such
---@field unlikeList? boolean one has what a list of ids has not, such as a sign

---@param column csvigo.Column
---@param cell string
---@param row integer
local function note(column, cell, row)
  if column.words or find(cell, "^%d+$") or records.isMissing(cell) then
    return
  end
  local byComma, byPoint = decimals.respell(cell, ","), decimals.respell(cell, ".")
  if not (byComma or byPoint) then
    column.words = not records.isNumber(cell)
  elseif byComma ~= byPoint then
    local kind = byComma and byPoint and "either" or byComma and "comma" or "point"
    if not column[kind] or find(cell, ",") and not find(column[kind].cell, ",") then
      column[kind] = { cell = cell, row = row }
    end
    column.unlikeList = column.unlikeList or (find(cell, "[^%d, ]") or find(cell, ",0%d")) ~= nil
  end
end

---Titles, and the first row of several cells, may be names; so they say nothing of their columns.
---@param sheet csvigo.Sheet
---@return integer row the last of those
local function headingEnd(sheet)
  for row = 1, #sheet.starts do
    if records.usedWidth(sheet:cells(row)) > 1 then
      return row
    end
  end
  return 1
end

---@param sheet csvigo.Sheet
---@param first integer row
---@return csvigo.Column[]
local function survey(sheet, first)
  local columns, anyBare = {}, false
  for row = 1, #sheet.starts do
    local quoted = {}
    for i, cell in ipairs(sheet:cells(row, quoted)) do
      columns[i], anyBare = columns[i] or {}, anyBare or not quoted[i] and cell ~= ""
      if row >= first then
        note(columns[i], cell, row)
        columns[i].quoted = columns[i].quoted or quoted[i] and find(cell, ",") ~= nil
      end
    end
  end
  for _, column in ipairs(columns) do -- quotes mark text, unless every cell has them
    column.words = column.words or column.quoted and anyBare
  end
  return columns
end

---@param sheet csvigo.Sheet
---@param columns csvigo.Column[]
---@return string? decimal nil if nothing needs respelling
local function chooseMark(sheet, columns)
  local comma, point, either, unlikeList
  for _, column in ipairs(columns) do
    if not column.words then
      comma, point = comma or column.comma, point or column.point
      unlikeList = unlikeList or column.comma and column.unlikeList
      either = either and find(either.cell, ",") and either or column.either or either
    end
  end
  local function ambiguous(example, readings)
    local message = "is ambiguous: %s in line %d may be %s"
    text.fail(sheet.name, message, example.cell, sheet:lineOf(example.row), readings)
  end
  if comma and point then
    text.fail(sheet.name, "has both decimal commas and decimal points; pass decimal = ',' or '.'")
  elseif either and (find(either.cell, ",") ~= nil) == not comma then
    ambiguous(either, "a fraction or thousands; pass decimal = ',' or '.'")
  elseif comma and sheet.separator == "\t" and not unlikeList then
    -- Semicolons are chosen because of decimal commas. Tabs are as often chosen because of lists.
    ambiguous(comma, "a fraction or a list; pass decimal = ',', or separator = '\\t' to keep it")
  end
  return comma and "," or nil
end

---@class csvigo.Respelling
---@field mark string the decimal one
---@field columns integer[]
---@field first integer the first row

---@param sheet csvigo.Sheet
---@param mark? string found out if not given
---@param header? boolean whether the first row has names, if the caller has said
---@return csvigo.Respelling?
function decimals.plan(sheet, mark, header)
  local last = headingEnd(sheet)
  local heading = sheet:cells(last) or {}
  local numbers, words = false, false
  for _, cell in ipairs(heading) do
    local number = (decimals.respell(cell, ",") or decimals.respell(cell, ".")) ~= nil
    numbers, words = numbers or number, words or not (number or records.isMissing(cell))
  end
  local columns = survey(sheet, last + 1)
  local isData = header == false or header == nil and numbers
  for i, cell in ipairs(isData and header == nil and words and heading or {}) do
    local overNumbers = not columns[i].words and #sheet.starts > last
    isData = isData and not (overNumbers and find(cell, "^%s*%a") and not records.isMissing(cell))
  end
  for i, cell in ipairs(isData and heading or {}) do
    note(columns[i], cell, last)
  end
  mark = mark or chooseMark(sheet, columns)
  local chosen = {}
  for i, column in ipairs(columns) do
    if not (column.words or column[mark == "," and "point" or "comma"]) then
      chosen[#chosen + 1] = i
    end
  end
  return mark and { mark = mark, columns = chosen, first = isData and last or last + 1 } or nil
end

return decimals
