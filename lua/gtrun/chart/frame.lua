-- What every chart has around its data, as SVG: a title, two axes with their titles, and a side panel.

local written = require("gtrun.base.written")

local concat, format, gsub = table.concat, written.format, string.gsub
local ipairs, max, tostring = ipairs, math.max, tostring

local frame = {}

local WIDTH, HEIGHT, TOP, BELOW = 600, 360, 40, 56 -- the data's area, and the room around it
local CHARACTER = 8 -- enough width for an average one
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

frame.TOP, frame.HEIGHT = TOP, HEIGHT

---@class gtrun.chart.Words
---@field title? any
---@field xlabel? any
---@field ylabel? any

---@class gtrun.chart.Frame
---@field parts string[] elements, to which a chart adds its own
---@field across fun(value: number): number pixels
---@field up fun(value: number): number
---@field right number where the data's area ends

---@param x number
---@param y number
---@param attributes string
---@param words any
---@return string element
function frame.text(x, y, attributes, words)
  local escaped = gsub(written.text(tostring(words)), "[&<>]", ENTITIES)
  return format('<text x="%.1f" y="%.1f" %s>%s</text>', x, y, attributes, escaped)
end

---@param texts any[]
---@return number pixels that the longest needs
function frame.widthOf(texts)
  local longest = 0
  for _, text in ipairs(texts) do
    longest = max(longest, utf8.len(written.text(tostring(text))) or 0)
  end
  return longest * CHARACTER
end

---@param axis gtrun.chart.Axis
---@return string[]
function frame.tickTexts(axis)
  local texts = {}
  for i, tick in ipairs(axis.ticks) do
    texts[i] = tick.text
  end
  return texts
end

---@param words gtrun.chart.Words
---@param x gtrun.chart.Axis
---@param y gtrun.chart.Axis
---@param panel number pixels to leave on the right
---@return gtrun.chart.Frame
function frame.begin(words, x, y, panel)
  local left = (words.ylabel and 44 or 20) + frame.widthOf(frame.tickTexts(y))
  local right, bottom = left + WIDTH, TOP + HEIGHT
  local widest = frame.widthOf(frame.tickTexts(x))
  local function across(value)
    return left + x.share(value) * WIDTH
  end
  local function up(value)
    return bottom - y.share(value) * HEIGHT
  end
  local head = '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d"'
    .. ' font-family="sans-serif" font-size="13"><rect width="100%%" height="100%%" fill="white"/>'
  local area = format('x="%d" y="%d" width="%d" height="%d"', left, TOP, WIDTH, HEIGHT)
  local width, height = right + max(panel, widest // 2 + 12), bottom + BELOW
  local parts = {
    format(head, width, height, width, height),
    '<clipPath id="area"><rect ' .. area .. "/></clipPath>",
  }
  for i, tick in ipairs(x.ticks) do
    local at, crowded = across(tick.value), #x.ticks * (widest + 8) > WIDTH
    parts[#parts + 1] = format('<path d="M%.1f %dV%d" stroke="#e4e4e4"/>', at, TOP, bottom + 5)
    if not crowded or i % 2 == 1 then
      parts[#parts + 1] = frame.text(at, bottom + 20, 'text-anchor="middle"', tick.text)
    end
  end
  for _, tick in ipairs(y.ticks) do
    local at = up(tick.value)
    parts[#parts + 1] = format('<path d="M%d %.1fH%d" stroke="#e4e4e4"/>', left - 5, at, right)
    parts[#parts + 1] = frame.text(left - 8, at + 4, 'text-anchor="end"', tick.text)
  end
  parts[#parts + 1] = "<rect " .. area .. ' fill="none" stroke="#888"/>'
  local middle, centred = (left + right) / 2, 'text-anchor="middle" font-size='
  parts[#parts + 1] = words.title and frame.text(middle, TOP - 14, centred .. '"16"', words.title)
  parts[#parts + 1] = words.xlabel
    and frame.text(middle, height - 12, centred .. '"14"', words.xlabel)
  parts[#parts + 1] = words.ylabel
    and frame.text(-(TOP + HEIGHT / 2), 22, centred .. '"14" transform="rotate(-90)"', words.ylabel)
  return { parts = parts, across = across, up = up, right = right }
end

---@param drawn gtrun.chart.Frame
---@return string svg
function frame.finish(drawn)
  return concat(drawn.parts, "\n") .. "\n</svg>\n"
end

return frame
