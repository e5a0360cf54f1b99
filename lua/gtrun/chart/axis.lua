-- An axis of a chart: its range, its round ticks, and where a value lies along it.

local format = require("gtrun.base.written").format

local abs, ceil, floor, huge, log, max, min =
  math.abs, math.ceil, math.floor, math.huge, math.log, math.max, math.min

local MOST_STEPS = 8
local SLACK = 1e-9 -- of a step, so that 0.3 counts as a multiple of 0.1

---@class gtrun.chart.Range
---@field low number the least value to show; infinite if there is none
---@field high number
---@field whole? boolean ticks are whole numbers
---@field logarithmic? boolean
---@field fixedLow? number an end that must not move
---@field fixedHigh? number
---@field tight? boolean the ends stay where they are, and do not grow to the next ticks

---@class gtrun.chart.Axis
---@field ticks { value: number, text: string }[]
---@field share fun(value: number): number 0 at the low end, and 1 at the high one

---@param span number
---@return number step 1, 2 or 5 times a power of ten
local function roundStep(span)
  local least = span / MOST_STEPS
  local power = 10.0 ^ floor(log(least, 10))
  for _, factor in ipairs({ 1, 2, 5 }) do
    if factor * power >= least * (1 - SLACK) then
      return factor * power
    end
  end
  return 10 * power
end

---All of an axis's ticks have as many digits as the step between them needs.
---@param value number
---@param step number
---@param largest number magnitude on the axis
---@return string
local function tickText(value, step, largest)
  local last, first = floor(log(step, 10) + SLACK), floor(log(largest, 10) + SLACK)
  if value == 0 then
    return "0"
  elseif first >= 7 or first < -4 then
    return format("%." .. min(first - last + 1, 17) .. "g", value)
  end
  return format("%." .. max(-last, 0) .. "f", value)
end

---@param range gtrun.chart.Range
---@param low number
---@param high number
---@return number low
---@return number high
---@return table[] ticks
local function evenTicks(range, low, high)
  local step, ticks = max(roundStep(high - low), range.whole and 1 or 0), {}
  if not range.tight then
    local below = floor(low / step + SLACK) * step
    low = range.fixedLow or range.logarithmic and below <= 0 and low or below
    high = range.fixedHigh or ceil(high / step - SLACK) * step
  end
  for count = ceil(low / step - SLACK), floor(high / step + SLACK) do
    local value = count * step
    ticks[#ticks + 1] = { value = value, text = tickText(value, step, max(abs(low), abs(high))) }
  end
  return low, high, ticks
end

---@param range gtrun.chart.Range
---@param low number
---@param high number at least ten times as much
---@return number low
---@return number high
---@return table[] ticks at powers of ten, and over few of those also at twice and five times them
local function logarithmicTicks(range, low, high)
  local first, last = floor(log(low, 10) + SLACK), ceil(log(high, 10) - SLACK)
  local values, ticks, stride = {}, {}, ceil((last - first) / MOST_STEPS)
  for power = first, last + stride - 1, stride do
    for _, factor in ipairs(last - first <= 3 and { 1, 2, 5 } or { 1 }) do
      values[#values + 1] = factor * 10.0 ^ power
    end
  end
  local from, to = low, high
  for i, value in ipairs(values) do
    from = value <= low * (1 + SLACK) and value or from
    to = value < high * (1 - SLACK) and values[i + 1] or to
  end
  from, to = range.fixedLow or from, range.fixedHigh or min(to, 1e308)
  for _, value in ipairs(values) do
    local shown = value >= from * (1 - SLACK) and value <= to * (1 + SLACK)
    ticks[#ticks + 1] = shown and { value = value, text = format("%g", value) } or nil
  end
  return from, to, ticks
end

---@param range gtrun.chart.Range
---@return gtrun.chart.Axis
return function(range)
  -- Within these bounds, no difference overflows and no step rounds to nothing.
  local low = max(range.fixedLow or range.low, -1e300) + 0.0
  local high = min(range.fixedHigh or range.high, 1e300) + 0.0
  if high - low <= max(abs(high) * 1e-12, 1e-300) then
    local middle = range.fixedLow or range.fixedHigh or abs(low) < huge and low or 1
    local margin = abs(middle) < 1e-290 and 1 or abs(middle) / 2
    low, high = range.fixedLow or middle - margin, range.fixedHigh or middle + margin
  end
  local function scale(value)
    return range.logarithmic and log(value) or value
  end
  local choose = range.logarithmic and high >= 10 * low and logarithmicTicks or evenTicks
  local from, to, ticks = choose(range, low, high)
  from, to = scale(from), scale(to)
  return {
    ticks = ticks,
    share = function(value)
      return (scale(value) - from) / (to - from)
    end,
  }
end
