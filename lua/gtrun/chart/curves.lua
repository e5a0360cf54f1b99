-- Draws lines, points and bars as an SVG chart.

local frame = require("gtrun.chart.frame")
local newAxis = require("gtrun.chart.axis")

local concat, format = table.concat, require("gtrun.base.written").format
local abs, huge, max, min = math.abs, math.huge, math.max, math.min
local ipairs, type = ipairs, type

local COLOURS = { "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9" }
local SMALLEST = 1e-290 -- on a logarithmic axis
local BAR_SHARE = 0.8 -- of the distance between neighbours
local FARTHEST = 1e5 -- pixels; viewers mishandle a path that goes much farther

---@class gtrun.chart.Curve
---@field name any for the legend, unless it is empty
---@field ys any[] those that are not finite numbers are left out
---@field xs? any[] 1, 2, 3 and so on by default
---@field style string "-" or "~" a line, "+" or "." points, "+-" both, "|" bars
---@field rows? integer[] the only rows to draw, in order; they include the lowest and the highest
---@field barWidth? number in the units of xs

---@class gtrun.chart.Chart : gtrun.chart.Words
---@field curves gtrun.chart.Curve[]
---@field logscale? boolean of the vertical axis
---@field limits? (number|false)[] the ends of the horizontal axis, and then of the vertical one

---@param value any
---@return boolean
local function isFinite(value)
  return type(value) == "number" and value - value == 0
end

---@param curve gtrun.chart.Curve
---@param logscale? boolean
---@return number[][] points those that can be drawn
local function pointsOf(curve, logscale)
  local points = {}
  for i = 1, #(curve.rows or curve.ys) do
    local row = curve.rows and curve.rows[i] or i
    local x, y = curve.xs and curve.xs[row] or row, curve.ys[row]
    if isFinite(x) and isFinite(y) and (y > SMALLEST or not logscale) then
      points[#points + 1] = { x, y }
    end
  end
  return points
end

---@param points number[][]
---@return number width that keeps bars apart
local function barWidthOf(points)
  local gap = huge
  for i = 2, #points do
    local distance = abs(points[i][1] - points[i - 1][1])
    gap = distance > 0 and min(gap, distance) or gap
  end
  return BAR_SHARE * (gap < huge and gap or 1)
end

---@param chart gtrun.chart.Chart
---@param series table[] of points and, for bars, their width
---@return gtrun.chart.Axis x
---@return gtrun.chart.Axis y which includes 0 if there are bars
local function axesOf(chart, series)
  local limits, logscale = chart.limits or {}, chart.logscale
  local function fixed(place)
    local limit = limits[place]
    return limit and (place <= 2 or limit > 0 or not logscale) and limit or nil
  end
  local x = { low = huge, high = -huge, whole = true, fixedLow = fixed(1), fixedHigh = fixed(2) }
  local y = { low = huge, high = -huge, whole = true, fixedLow = fixed(3), fixedHigh = fixed(4) }
  y.logarithmic = logscale
  for _, one in ipairs(series) do
    local reach = one.width and one.width / BAR_SHARE / 2 or 0
    x.tight = x.tight or one.width ~= nil
    for _, point in ipairs(one.points) do
      local base = one.width and (logscale and point[2] / 2 or 0) or point[2]
      x.low, x.high = min(x.low, point[1] - reach), max(x.high, point[1] + reach)
      y.low, y.high = min(y.low, point[2], base), max(y.high, point[2], base)
      x.whole, y.whole = x.whole and point[1] % 1 == 0, y.whole and point[2] % 1 == 0
    end
  end
  return newAxis(x), newAxis(y)
end

---@param pixel number
---@return number
local function near(pixel)
  return min(max(pixel, -FARTHEST), FARTHEST)
end

---@param drawn gtrun.chart.Frame
---@param points number[][]
---@param style string
---@return string attributes of a path
local function trace(drawn, points, style)
  local line, marks, dots = {}, {}, style:find("[+.]") or #points == 1
  local joined = style:find("[-~]") or not dots
  for i, point in ipairs(points) do
    local place = format("%.1f %.1f", near(drawn.across(point[1])), near(drawn.up(point[2])))
    line[i] = joined and (i == 1 and "M" or "L") .. place or ""
    marks[i] = dots and "M" .. place .. "m-3 0h6m-3-3v6" or ""
  end
  return 'd="' .. concat(line) .. concat(marks) .. '" fill="none" stroke-width="1.5" stroke'
end

---Bars rise from 0, or on a logarithmic axis from its low end. Those of several curves stand side by side.
---@param drawn gtrun.chart.Frame
---@param one table a series
---@param count integer of the series that are bars
---@param logscale? boolean
---@return string attributes of a path
local function bars(drawn, one, count, logscale)
  local base, shapes = logscale and frame.TOP + frame.HEIGHT or near(drawn.up(0)), {}
  for i, point in ipairs(one.points) do
    local first = point[1] + one.width * ((one.place - 1) / count - 0.5)
    local left, right = near(drawn.across(first)), near(drawn.across(first + one.width / count))
    right = max(right, left + 0.5)
    shapes[i] =
      format("M%.1f %.1fV%.1fH%.1fV%.1fz", left, base, near(drawn.up(point[2])), right, base)
  end
  return 'd="' .. concat(shapes) .. '" fill'
end

---@param chart gtrun.chart.Chart
---@return string svg
return function(chart)
  local series, names, barCount = {}, {}, 0
  for i, curve in ipairs(chart.curves) do
    series[i] = { points = pointsOf(curve, chart.logscale) }
    names[#names + 1] = curve.name ~= "" and curve.name or nil
    if curve.style == "|" then
      barCount = barCount + 1
      series[i].place, series[i].width = barCount, curve.barWidth or barWidthOf(series[i].points)
    end
  end
  local x, y = axesOf(chart, series)
  local drawn = frame.begin(chart, x, y, names[1] and frame.widthOf(names) + 48 or 0)
  local parts, legendAt = drawn.parts, frame.TOP + 8
  for i, curve in ipairs(chart.curves) do
    local one, colour = series[i], COLOURS[(i - 1) % #COLOURS + 1]
    local shape = one.width and bars(drawn, one, barCount, chart.logscale)
      or trace(drawn, one.points, curve.style)
    local clip = chart.limits and ' clip-path="url(#area)"' or ""
    parts[#parts + 1] = format('<path %s="%s"%s/>', shape, colour, clip)
    if curve.name ~= "" then
      local swatch = '<path d="M%d %dh18" stroke="%s" stroke-width="4"/>'
      parts[#parts + 1] = format(swatch, drawn.right + 12, legendAt, colour)
      parts[#parts + 1] = frame.text(drawn.right + 36, legendAt + 4, "", curve.name)
      legendAt = legendAt + 20
    end
  end
  return frame.finish(drawn)
end
