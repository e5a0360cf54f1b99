-- A CSV file as numbered rows, with its separator and its decimal mark worked out.

local records = require("csvigo.records")
local text = require("csvigo.text")

local find, gsub, match = string.find, string.gsub, string.match
local ipairs, setmetatable = ipairs, setmetatable

---@class csvigo.Sheet
---@field name string
---@field text string
---@field split csvigo.Splitter
---@field starts integer[] where each row is in the text
---@field decimal? string the mark by which numbers are respelt; nil leaves them alone
local Sheet = {}
Sheet.__index = Sheet

local SEPARATORS = { ",", ";", "\t", "|" }
local SHOWN = { [","] = "','", [";"] = "';'", ["\t"] = "'\\t'", ["|"] = "'|'" }
local NO_BREAK_SPACES = { "\u{A0}", "\u{202F}" } -- between thousands
local SAMPLE_ROWS = 100

---@param bytes string
---@param at integer
---@param separator string
---@return number share of the first rows that it splits, or 2 if it splits all of them alike
local function fitness(bytes, at, separator)
  local split, rows, divided, width, even = records.splitter(separator), 0, 0, nil, true
  while at <= #bytes and rows < SAMPLE_ROWS do
    local cells, after = split(bytes, at)
    if not cells then
      -- The mistake is reported later, by the separator that reads as far as it.
      return (divided + (find(match(bytes, "[^\n]*", at), separator, 1, true) and 0.5 or 0))
        / (rows + 1)
    elseif not records.isEmpty(cells, bytes, at) then
      rows, divided = rows + 1, divided + (#cells > 1 and 1 or 0)
      width, even = #cells, even and #cells > 1 and #cells == (width or #cells)
    end
    at = after
  end
  return rows == 0 and 0 or even and 2 or divided / rows
end

---@param name string
---@param bytes string
---@param at integer
---@return string separator
local function chooseSeparator(name, bytes, at)
  local best, most = ",", fitness(bytes, at, ",")
  for i = 2, #SEPARATORS do
    local separator = SEPARATORS[i]
    local score = fitness(bytes, at, separator)
    if score == 2 and most == 2 and separator ~= "|" then
      local message =
        "is ambiguous: both %s and %s split every row alike; pass separator = one of them"
      text.fail(name, message, SHOWN[best], SHOWN[separator])
    elseif score > most and score > 0.5 then
      best, most = separator, score
    end
  end
  return best
end

---@param bytes string
---@param at integer
---@param separator string
---@return boolean whether the first line has a space after each separator, as people type it
local function isPadded(bytes, at, separator)
  local line, mark = match(bytes, "[^\n]+", at) or "", gsub(separator, "%p", "%%%0")
  return find(line, mark .. " ") ~= nil and not find(line, mark .. "[^ ]")
end

---@param cell string
---@param decimal string
---@return string? number as Lua spells it, if the cell is one with this decimal mark
local function respell(cell, decimal)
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

---Files that commas do not separate come from places that write 1,5 as well as from others.
---@param self csvigo.Sheet
---@return string? decimal
local function chooseDecimal(self)
  local comma, point, doubtful, doubtfulRow, doubtfulComma
  for row, at in ipairs(self.starts) do
    for _, cell in ipairs(self.split(self.text, at) or {}) do
      if find(cell, "%d[.,]%d") then
        local byComma, byPoint = respell(cell, ","), respell(cell, ".")
        if byComma and byPoint and not doubtfulComma then
          doubtful, doubtfulRow, doubtfulComma = cell, row, find(cell, ",")
        end
        comma, point = comma or byComma and not byPoint, point or byPoint and not byComma
      end
    end
  end
  if comma and point then
    text.fail(self.name, "has both decimal commas and decimal points; pass decimal = ',' or '.'")
  elseif doubtful and (doubtfulComma and not comma or comma and not doubtfulComma) then
    local message =
      "is ambiguous: %s in line %d may be a fraction or thousands; pass decimal = ',' or '.'"
    text.fail(self.name, message, doubtful, self:lineOf(doubtfulRow))
  end
  return comma and "," or nil
end

---@param name string
---@param options { separator?: string, decimal?: string, skip?: integer }
---@return csvigo.Sheet
function Sheet.open(name, options)
  local bytes = text.read(name)
  local declared, at = match(bytes, '^"?sep=([^\n])"?\n()')
  at = at or 1
  for _ = 1, options.skip or 0 do
    if at > #bytes then
      break
    end
    at = find(bytes, "\n", at, true) + 1
  end
  local separator = options.separator or declared or chooseSeparator(name, bytes, at)
  local split, starts = records.splitter(separator, isPadded(bytes, at, separator)), {}
  while at <= #bytes do
    local cells, after, problem = split(bytes, at)
    if not cells then
      text.fail(name, "has %s in line %d", problem, text.lineAt(bytes, after))
    elseif not records.isEmpty(cells, bytes, at) then
      starts[#starts + 1] = at
    end
    at = after
  end
  local self = setmetatable({ name = name, text = bytes, split = split, starts = starts }, Sheet)
  local regional = not options.separator and (separator == ";" or separator == "\t")
  self.decimal = options.decimal or regional and find(bytes, "%d,%d") and chooseDecimal(self) or nil
  return self
end

---@param row integer
---@return integer line
function Sheet:lineOf(row)
  return text.lineAt(self.text, self.starts[row])
end

---@param row integer
---@return string[]? cells nil past the last row
function Sheet:row(row)
  local cells, decimal = self.starts[row] and self.split(self.text, self.starts[row]), self.decimal
  if cells and decimal then
    for i, cell in ipairs(cells) do
      cells[i] = respell(cell, decimal) or cell
    end
  end
  return cells
end

return Sheet
