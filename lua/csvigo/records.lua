-- Splitting CSV text into cells, and joining cells into a line.

local written = require("gtrun.base.written")

local concat, tonumber, tostring = table.concat, tonumber, tostring
local byte, find, format, gsub, sub =
  string.byte, string.find, written.format, string.gsub, string.sub
local mathType = math.type

local records = {}

local QUOTE, NEWLINE = byte('"'), byte("\n")

---@alias csvigo.Splitter fun(text: string, at: integer, quoted?: boolean[]): string[]?, integer, string?

---Makes a function that reads the record at a position of text that ends in a newline. It returns
---the cells and the next position; or nil, the position of a mistake and what that is. It
---marks in `quoted` the cells that were.
---@param separator string one character; a space stands for any run of spaces and tabs
---@param padded? boolean spaces before a cell are no part of it
---@return csvigo.Splitter
function records.splitter(separator, padded)
  local spaced = separator == " "
  local stop = spaced and "[ \t\n]" or "[\n" .. gsub(separator, "%p", "%%%0") .. "]"
  local mark = byte(separator)
  return function(text, at, quoted)
    local cells, count = {}, 0
    while true do
      local first = find(text, spaced and "[^ \t]" or "[^ ]", at) --[[@as integer]]
      local last
      count = count + 1
      if byte(text, first) == QUOTE then
        local closing = find(text, '"', first + 1, true)
        while closing and byte(text, closing + 1) == QUOTE do
          closing = find(text, '"', closing + 2, true)
        end
        if not closing then
          return nil, first, "a quote that is never closed"
        end
        last = spaced and closing + 1 or find(text, "[^ ]", closing + 1) --[[@as integer]]
        if byte(text, last) ~= mark and find(text, stop, last) ~= last then
          return nil, first, "a quoted cell with text after its closing quote"
        end
        cells[count] = gsub(sub(text, first + 1, closing - 1), '""', '"')
        if quoted then
          quoted[count] = true
        end
      elseif spaced and byte(text, first) == NEWLINE then
        return cells, first + 1
      else
        at = (spaced or padded) and first or at
        last = find(text, stop, at) --[[@as integer]]
        cells[count] = sub(text, at, last - 1)
      end
      if byte(text, last) == NEWLINE then
        return cells, last + 1
      end
      at = last + 1
    end
  end
end

---Whether a record is one of the empty rows that spreadsheets leave. A row of missing values, as
---`records.join` writes it, is not.
---@param cells string[]
---@param text string
---@param at integer where the record starts
---@return boolean
function records.isEmpty(cells, text, at)
  for i = 1, #cells do
    if find(cells[i], "%S") then
      return false
    end
  end
  return not find(text, '^""[^"\n]*\n', at)
end

---@param cells string[]
---@return integer count up to the last cell that has something in it
function records.usedWidth(cells)
  local count = #cells
  while count > 0 and not find(cells[count], "%S") do
    count = count - 1
  end
  return count
end

local MISSING = {}
for word in ("- ? na n/a #n/a nan -nan inf -inf +inf null none"):gmatch("%S+") do
  MISSING[word] = true
end

---@param cell string
---@return boolean missing whether it is blank, or a word that stands where a number would
function records.isMissing(cell)
  local word, rest = cell:match("(%S+)(.*)")
  return not word or MISSING[word:lower()] == true and not rest:find("%S")
end

---@param cell string
---@return boolean number whether it is one in every locale
function records.isNumber(cell)
  return tonumber(cell) ~= nil and not find(cell, ",", 1, true)
end

---@param value number
---@return string digits enough to read the same number back
local function spell(value)
  if mathType(value) == "integer" then
    return format("%d", value)
  end
  for digits = 15, 16 do
    local spelt = format("%." .. digits .. "g", value)
    if tonumber(spelt) == value then
      return spelt
    end
  end
  return value ~= value and "nan" or format("%.17g", value)
end

---@param cells any[]
---@param separator string
---@param nanAsMissing? boolean
---@return string line with its newline
function records.join(cells, separator, nanAsMissing)
  local texts, blank = {}, true
  for i = 1, #cells do
    local cell = cells[i]
    if cell == nil or nanAsMissing and cell ~= cell then
      cell = ""
    end
    cell = mathType(cell) and spell(cell --[[@as number]]) or tostring(cell)
    blank = blank and not find(cell, "%S")
    -- The other usual separators are quoted too, so that a reader never has to choose.
    local quoted = find(cell, '[",;\t\r\n]') or find(cell, separator, 1, true) or find(cell, "^ ")
    texts[i] = (quoted or cell == "" and separator == " ") and '"' .. gsub(cell, '"', '""') .. '"'
      or cell
  end
  texts[1] = blank and texts[1] and '""' or texts[1]
  return concat(texts, separator) .. "\n"
end

return records
