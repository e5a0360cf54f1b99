-- A CSV file as numbered rows, with its separator and its decimal mark worked out.

local decimals = require("csvigo.decimals")
local records = require("csvigo.records")
local text = require("csvigo.text")

local find, gsub, match = string.find, string.gsub, string.match
local ipairs, setmetatable = ipairs, setmetatable

---@class csvigo.Sheet
---@field name string
---@field text string
---@field split csvigo.Splitter
---@field starts integer[] where each row is in the text
---@field separator string
---@field respelling? csvigo.Respelling
local Sheet = {}
Sheet.__index = Sheet

local SEPARATORS = { ",", ";", "\t", "|" }
local SHOWN = { [","] = "','", [";"] = "';'", ["\t"] = "'\\t'", ["|"] = "'|'" }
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

---@param name string
---@param options { separator?: string, decimal?: string, skip?: integer }
---@param header? boolean whether the first row has names, if the caller has said
---@return csvigo.Sheet
function Sheet.open(name, options, header)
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
  self.separator = separator
  local regional = not options.separator and (separator == ";" or separator == "\t")
  if options.decimal or regional and find(bytes, "%d,%d") then
    self.respelling = decimals.plan(self, options.decimal, header)
  end
  return self
end

---@param row integer
---@return integer line
function Sheet:lineOf(row)
  return text.lineAt(self.text, self.starts[row])
end

---@param row integer
---@param quoted? boolean[] gets true for each cell that is in quotes
---@return any cells as written; nil past the last row
function Sheet:cells(row, quoted)
  return self.starts[row] and (self.split(self.text, self.starts[row], quoted))
end

---@param row integer
---@return string[]? cells with numbers as Lua spells them; nil past the last row
function Sheet:row(row)
  local cells, plan = self:cells(row), self.respelling
  if cells and plan and row >= plan.first then
    for _, i in ipairs(plan.columns) do
      cells[i] = cells[i] and (decimals.respell(cells[i], plan.mark) or cells[i])
    end
  end
  return cells
end

return Sheet
