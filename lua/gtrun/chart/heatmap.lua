-- Draws a matrix as an SVG chart of coloured cells, with the first row on top, beside its scale.

local frame = require("gtrun.chart.frame")
local newAxis = require("gtrun.chart.axis")
local torch = require("torch")

local concat, format = table.concat, require("gtrun.base.written").format
local floor, ipairs, min = math.floor, ipairs, math.min

local LEVELS = 256
local MOST_CELLS = 360 -- along a side, which is as many as there are pixels for

-- Both get lighter all the way, so that they read the same without colour vision.
local GREY = { { 0, 0, 0 }, { 255, 255, 255 } }
local COLOUR =
  { { 40, 10, 90 }, { 45, 90, 160 }, { 30, 155, 145 }, { 120, 205, 80 }, { 250, 235, 50 } }

---@param palette integer[][]
---@param level integer from 0
---@return string colour
local function colourOf(palette, level)
  local place = level / (LEVELS - 1) * (#palette - 1) + 1
  local index = min(floor(place), #palette - 1)
  local channels = {}
  for i, from in ipairs(palette[index]) do
    channels[i] = floor(from + (palette[index + 1][i] - from) * (place - index) + 0.5)
  end
  return format("#%02x%02x%02x", table.unpack(channels))
end

---@param matrix torch.Tensor
---@param dim integer
---@return torch.Tensor matrix with evenly spaced slices, if it has too many
local function thinned(matrix, dim)
  local size = matrix:size(dim)
  return size <= MOST_CELLS and matrix
    or matrix:index(dim, torch.DoubleTensor():linspace(1, size, MOST_CELLS):round():long())
end

---@param count integer
---@return gtrun.chart.Axis
local function indexAxis(count)
  return newAxis({ low = 0.5, high = count + 0.5, whole = true, tight = true })
end

---@param drawn gtrun.chart.Frame
---@param scale gtrun.chart.Axis
---@param palette integer[][]
local function addScale(drawn, scale, palette)
  local parts, left, stops = drawn.parts, drawn.right + 16, {}
  for i, stop in ipairs(palette) do
    local element = '<stop offset="%.2f" stop-color="#%02x%02x%02x"/>'
    stops[i] = format(element, (i - 1) / (#palette - 1), table.unpack(stop))
  end
  parts[#parts + 1] = '<linearGradient id="scale" x1="0" y1="1" x2="0" y2="0">'
    .. concat(stops)
    .. "</linearGradient>"
  local bar = '<rect x="%d" y="%d" width="16" height="%d" fill="url(#scale)" stroke="#888"/>'
  parts[#parts + 1] = format(bar, left, frame.TOP, frame.HEIGHT)
  for _, tick in ipairs(scale.ticks) do
    local at = frame.TOP + (1 - scale.share(tick.value)) * frame.HEIGHT
    parts[#parts + 1] = format('<path d="M%d %.1fh4" stroke="#888"/>', left + 16, at)
    parts[#parts + 1] = frame.text(left + 24, at + 4, "", tick.text)
  end
end

---@param matrix torch.Tensor of doubles; those that are not finite are left blank
---@param words gtrun.chart.Words
---@param grey? boolean
---@return string svg
return function(matrix, words, grey)
  local finite, palette = matrix[(matrix * 0):eq(0)], grey and GREY or COLOUR
  finite = finite:nElement() > 0 and finite or torch.DoubleTensor({ 0 })
  local scale = newAxis({ low = finite:min(), high = finite:max(), tight = true })
  local rising = indexAxis(matrix:size(1))
  local falling = { ticks = rising.ticks }
  function falling.share(value)
    return 1 - rising.share(value)
  end
  local drawn = frame.begin(
    words,
    indexAxis(matrix:size(2)),
    falling,
    frame.widthOf(frame.tickTexts(scale)) + 52
  )
  local rows, cells = thinned(thinned(matrix, 1), 2):totable(), {}
  for y, row in ipairs(rows) do
    for x, value in ipairs(row) do
      if value - value == 0 then
        local level = floor(min(math.max(scale.share(value), 0), 1) * (LEVELS - 1) + 0.5)
        cells[level] = cells[level] or {}
        table.insert(cells[level], ("M%d %dh1v1h-1z"):format(x - 1, y - 1))
      end
    end
  end
  local parts, left = drawn.parts, drawn.across(0.5)
  local group = '<g transform="translate(%.1f %d) scale(%.6f %.6f)" shape-rendering="crispEdges">'
  parts[#parts + 1] =
    format(group, left, frame.TOP, (drawn.right - left) / #rows[1], frame.HEIGHT / #rows)
  for level = 0, LEVELS - 1 do
    parts[#parts + 1] = cells[level]
      and '<path d="' .. concat(cells[level]) .. '" fill="' .. colourOf(palette, level) .. '"/>'
  end
  parts[#parts + 1] = "</g>"
  addScale(drawn, scale, palette)
  return frame.finish(drawn)
end
