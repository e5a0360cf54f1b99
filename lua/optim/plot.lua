-- Draws a logger's columns as an SVG chart.

local written = require("gtrun.base.written")

local concat, format, gsub = table.concat, written.format, string.gsub
local huge, log, max, min = math.huge, math.log, math.max, math.min
local ipairs, tostring, type = ipairs, tostring, type

local WIDTH, HEIGHT, TICKS = 720, 440, 4
local LEFT, RIGHT, TOP, BOTTOM = 80, 700, 20, 400
local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9" }
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

---@class optim.Curve
---@field name any
---@field values any[] those that are not finite numbers are left out
---@field style string "-" or "~" a line, "+" or "." points, "+-" both, "|" bars
---@field rows? integer[] the only rows to draw, in order; they include the lowest and the highest

---@param value any
---@param logscale? boolean
---@return number? height nil if it cannot be drawn
local function heightOf(value, logscale)
  local height = type(value) == "number" and (logscale and log(value, 10) or value)
  return height and height - height == 0 and height or nil
end

---@param curves optim.Curve[]
---@param logscale? boolean
---@return number low
---@return number high above low
---@return integer rows at least 2
local function extent(curves, logscale)
  local low, high, rows = huge, -huge, 2
  for _, curve in ipairs(curves) do
    rows = max(rows, #curve.values)
    local values, chosen = curve.values, curve.rows
    for i = 1, #(chosen or values) do
      local height = heightOf(values[chosen and chosen[i] or i], logscale)
      low, high = min(low, height or low), max(high, height or high)
    end
  end
  if low >= high then
    local middle = low == high and low or 0
    low, high = middle - max(1, math.abs(middle)), middle + max(1, math.abs(middle))
  end
  return low, high, rows
end

---@param x number
---@param y number
---@param anchor string
---@param colour string
---@param words any
---@return string
local function label(x, y, anchor, colour, words)
  local element = '<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>'
  return format(
    element,
    x,
    y,
    anchor,
    colour,
    (gsub(written.text(tostring(words)), "[&<>]", ENTITIES))
  )
end

---@param style string
---@param points number[][]
---@return string path the `d` attribute
local function trace(style, points)
  local line, marks, dots, bars = {}, {}, style:find("[+.]"), style == "|"
  local joined = style:find("[-~]") or not (dots or bars)
  for i, point in ipairs(points) do
    local place = format("%.1f %.1f", point[1], point[2])
    line[i] = joined and (i == 1 and "M" or "L") .. place or ""
    marks[i] = bars and format("M%sV%d", place, BOTTOM)
      or (dots or #points == 1) and format("M%sm-3 0h6m-3-3v6", place)
      or ""
  end
  return concat(line) .. concat(marks)
end

---@param curves optim.Curve[]
---@param logscale? boolean
---@param places? number[] where each row lies across the chart; by default, at its number
---@param title? string
---@return string svg
return function(curves, logscale, places, title)
  local low, high, rows = extent(curves, logscale)
  local first, last = 1, rows
  if places then
    first, last = extent({ { name = "", style = "", values = places } })
  end
  local function across(place)
    return LEFT + (place - first) / (last - first) * (RIGHT - LEFT)
  end
  local function up(height)
    return BOTTOM - (height - low) / (high - low) * (BOTTOM - TOP)
  end
  local parts = {
    format('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"', WIDTH, HEIGHT),
    ' font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
    title and label((LEFT + RIGHT) / 2, TOP - 6, "middle", "black", title),
  }
  for tick = 0, TICKS do
    local height, span = low + (high - low) * tick / TICKS, (last - first) * tick
    local place = first + (places and span / TICKS or span // TICKS)
    local figure = format("%.4g", logscale and 10 ^ height or height)
    parts[#parts + 1] = format('<path d="M%d %.1fH%d" stroke="#ddd"/>', LEFT, up(height), RIGHT)
      .. label(LEFT - 8, up(height) + 4, "end", "black", figure)
      .. label(across(place), BOTTOM + 22, "middle", "black", format("%.7g", place))
  end
  for i, curve in ipairs(curves) do
    local points, colour = {}, COLOURS[(i - 1) % #COLOURS + 1]
    for k = 1, #(curve.rows or curve.values) do
      local row = curve.rows and curve.rows[k] or k
      local height = heightOf(curve.values[row], logscale)
      points[#points + 1] = height and { across(places and places[row] or row), up(height) }
    end
    local element = '<path d="%s" fill="none" stroke="%s" stroke-width="1.5"/>'
    parts[#parts + 1] = format(element, trace(curve.style, points), colour)
      .. label(RIGHT - 8, TOP + 18 * i, "end", colour, curve.name)
  end
  return concat(parts, "\n") .. "\n</svg>\n"
end
