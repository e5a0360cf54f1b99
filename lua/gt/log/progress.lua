-- Makes a progress bar, with the rate and the time left.

local core = require("gtrun.core")
local fields = require("gtrun.base.fields")
local written = require("gtrun.base.written")

local floor, format, max, min = math.floor, written.format, math.max, math.min

local REDRAW_SECONDS, LOG_SECONDS, MEMORY_SECONDS = 0.1, 30, 10
local NARROWEST_BAR, WIDEST_BAR = 8, 30

---@class gt.log.ProgressOptions
---@field label? string starts the line
---@field unit? string what is counted; "steps" by default. With "B", amounts are in kB, MB and GB
---@field start? number what an earlier run has done, which does not count towards the rate
---@field quiet? boolean draws nothing, as all processes but one should
---@field stream? file* standard error by default

---A bar from `gt.log.progress`. Its `values` are shown by name until they are replaced. One may be a
---tensor of one element, which is read only when a line is drawn, so that the steps in between do not
---wait for the GPU.
---@class gt.log.Progress
---@field count number
---@field total? number
---@field private options table
---@field package terminal boolean
---@field private values table<string, any>
---@field private started number
---@field private shown? number when a line was last written
---@field private marks { time: number, count: number }[] two recent moments, to take the rate from
---@field private closed? boolean
local Progress = {}
Progress.__index = Progress

---@param seconds number
---@return string text such as "0:07" or "2:05:00"
local function clock(seconds)
  local whole = floor(min(max(seconds, 0), 1e9) + 0.5)
  return whole < 3600 and format("%d:%02d", whole // 60, whole % 60)
    or format("%d:%02d:%02d", whole // 3600, whole // 60 % 60, whole % 60)
end

---@param amount number
---@return string digits three of them
---@return string prefix
local function scaled(amount)
  local power = 0
  while amount >= 999.5 and power < 4 do
    amount, power = amount / 1000, power + 1
  end
  return format("%.3g", amount), ("kMGT"):sub(power, power)
end

---@param amount number
---@return string text such as "46.8 MB"
local function bytes(amount)
  return format("%s %sB", scaled(amount))
end

---@param rate number
---@param unit string
---@return string
local function speed(rate, unit)
  if unit == "B" then
    return bytes(rate) .. "/s"
  end
  local digits, prefix = scaled(rate)
  return format("%s%s %s/s", digits, prefix, unit)
end

---@param value any a tensor is read only here, so that steps in between do not wait for a device
---@return string
local function valueText(value)
  if type(value) == "userdata" and value.nElement and value:nElement() == 1 then
    value = value:sum()
  end
  return math.type(value) == "float" and format("%.4g", value) or tostring(value)
end

---@private
---@param now number
---@return string
function Progress:describe(now)
  local unit, total, count = self.options.unit, self.total, self.count
  local since = self.closed and { time = self.started, count = self.options.start } or self.marks[1]
  local rate = now > since.time and (count - since.count) / (now - since.time) or 0
  local amount = unit == "B" and bytes or function(number)
    return format("%.14g", number)
  end
  local parts = { amount(count) .. (total and "/" .. amount(total) or "") }
  if total then
    parts[1] = format("%3d%% %s", count < total and floor(100 * count / total) or 100, parts[1])
  end
  parts[#parts + 1] = rate > 0 and speed(rate, unit) or nil
  if self.closed or not total then
    parts[#parts + 1] = "in " .. clock(now - self.started)
  elseif rate > 0 then
    parts[#parts + 1] = clock((total - count) / rate) .. " left"
  end
  local values = {}
  for name, value in pairs(self.values) do
    values[#values + 1] = format("%s %s", name, valueText(value))
  end
  table.sort(values)
  return table.concat(table.move(values, 1, #values, #parts + 1, parts), "  ")
end

---A line that wrapped could not be redrawn, so the bar gives way to the text, and the text is cut.
---@param label string
---@param text string
---@param fraction? number
---@return string
local function fit(label, text, fraction)
  local columns = max(floor(tonumber(os.getenv("COLUMNS") or "") or 80), 2) - 1
  local width = min(columns - #label - #text - 3, WIDEST_BAR)
  if fraction and width >= NARROWEST_BAR then
    local filled = floor(fraction * width)
    text = format("[%s%s] %s", ("="):rep(filled), (" "):rep(width - filled), text)
  end
  local line = label .. text
  return (utf8.len(line) or 0) > columns and line:sub(1, utf8.offset(line, columns + 1) - 1) or line
end

---@package
---@param now number
function Progress:draw(now)
  local options, total = self.options, self.total
  self.shown = now
  if options.quiet then
    return
  end
  local label, text = options.label and options.label .. " " or "", self:describe(now)
  if self.terminal then
    local line = fit(label, text, total and (self.count < total and self.count / total or 1))
    options.stream:write("\r", line, "\27[K", self.closed and "\n" or "")
  else
    options.stream:write(label, text, "\n")
  end
  options.stream:flush()
end

---Sets how far the work has come. Reaching the total closes the bar.
---@param count number
---@param values? table<string, any> shown by name after the times, until they are replaced
function Progress:update(count, values)
  count = fields.one("update", "the count", fields.amount, count)
  if self.closed then
    return
  end
  self.count = count
  for name, value in pairs(fields.one("update", "the values", fields.table, values or {})) do
    self.values[name] = value
  end
  local now, marks = core.now(), self.marks
  if now - marks[2].time >= MEMORY_SECONDS then
    marks[1], marks[2] = marks[2], { time = now, count = count }
  end
  if self.total and count >= self.total then
    self:close()
  elseif
    now - (self.shown or self.started) >= (self.terminal and REDRAW_SECONDS or LOG_SECONDS)
  then
    self:draw(now)
  end
end

---Adds to the count.
---@param amount? number 1 by default
---@param values? table<string, any> as for `update`
function Progress:add(amount, values)
  self:update(self.count + fields.one("add", "the amount", fields.amount, amount or 1), values)
end

---Prints to standard output, as `print` does, without mixing the line with the bar's.
---@param ... any
function Progress:print(...)
  local drawn = self.terminal and not (self.closed or self.options.quiet)
  if drawn then
    self.options.stream:write("\r\27[K"):flush()
  end
  print(...)
  if drawn then
    self:draw(core.now())
  end
end

---Writes the last line, with the mean rate and the time taken. Later calls do nothing.
function Progress:close()
  if not self.closed then
    self.closed = true
    self:draw(core.now())
  end
end

Progress.__close = Progress.close
fields.strictAll("", Progress)

local OPTIONS = {
  label = { fields.text, optional = true },
  unit = { fields.text, "steps" },
  start = { fields.amount, 0 },
  quiet = { fields.flag, false },
  stream = {
    fields.kind("an open file", function(value)
      return io.type(value) == "file"
    end),
    optional = true,
  },
}

---    train [==========               ]  42% 420/1000  31.5 steps/s  0:18 left  loss 2.31
---
---On a terminal it is redrawn ten times a second, within `$COLUMNS` or else 80 columns. In a file or a
---pipe it writes a plain line every 30 seconds, and one at the end. The rate is that of the last 10 to
---20 seconds, and the closing line has the mean.
---@param total? number nil if it is not known
---@param given? gt.log.ProgressOptions
---@return gt.log.Progress
local function newProgress(total, given)
  local options, now = fields.options("log.progress", given, OPTIONS), core.now()
  options.stream = options.stream or io.stderr
  local descriptor = options.stream == io.stdout and 1 or options.stream == io.stderr and 2
  local mark = { time = now, count = options.start }
  local bar = setmetatable({
    total = total ~= nil and fields.one("log.progress", "the total", fields.amount, total) or nil,
    count = options.start,
    options = options,
    terminal = descriptor and core.isatty(descriptor),
    values = {},
    started = now,
    marks = { mark, mark },
  }, Progress)
  if bar.terminal then
    bar:draw(now)
  end
  return bar
end

return fields.strict("log.progress", newProgress)
