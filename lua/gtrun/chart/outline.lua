-- Chooses the rows to draw of a column that keeps growing, at a cost that does not grow with it:
-- the lowest and the highest of each run of rows, so that no spike is lost.

local max, min, type = math.max, math.min, type

local MOST_RUNS = 256

---@class optim.Outline
---@field seen integer rows looked at so far
---@field width integer rows in a run
---@field positive boolean whether only values above 0 can be drawn
---@field low table<integer, integer> run -> row of its lowest value
---@field high table<integer, integer>

---@type table<any[], optim.Outline>
local outlines = setmetatable({}, { __mode = "k" })

---@param outline optim.Outline
---@param values any[]
---@param row integer
local function note(outline, values, row)
  local low, high, run = outline.low, outline.high, (row - 1) // outline.width + 1
  if not low[run] or values[row] < values[low[run]] then
    low[run] = row
  end
  if not high[run] or values[row] > values[high[run]] then
    high[run] = row
  end
end

---@param outline optim.Outline
---@param values any[]
local function widen(outline, values)
  local low, high = outline.low, outline.high
  outline.low, outline.high, outline.width = {}, {}, 2 * outline.width
  for run = 1, MOST_RUNS do
    if low[run] then
      note(outline, values, low[run])
      note(outline, values, high[run])
    end
  end
end

---@param values any[] rows that were there at the last call are taken to be unchanged
---@param logscale? boolean
---@return integer[]? rows nil while there are few enough to draw them all
return function(values, logscale)
  if #values <= 2 * MOST_RUNS then
    outlines[values] = nil
    return nil
  end
  local outline, positive = outlines[values], logscale and true or false
  if not outline or outline.positive ~= positive or outline.seen > #values then
    outline = { seen = 0, width = 1, positive = positive, low = {}, high = {} }
    outlines[values] = outline
  end
  for row = outline.seen + 1, #values do
    local value = values[row]
    if row > MOST_RUNS * outline.width then
      widen(outline, values)
    end
    if type(value) == "number" and value - value == 0 and (value > 0 or not positive) then
      note(outline, values, row)
    end
  end
  outline.seen = #values
  local rows = { 1 }
  local function add(row)
    rows[#rows + 1] = row > rows[#rows] and row or nil
  end
  for run = 1, MOST_RUNS do
    local low, high = outline.low[run], outline.high[run]
    if low then
      add(min(low, high))
      add(max(low, high))
    end
  end
  add(#values)
  return rows
end
