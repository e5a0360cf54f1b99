-- The progress bar behind xlua.progress. On a terminal it redraws one line; in a log or a pipe
-- it writes a plain line now and then, and one at the end.

local core = require("gtrun.core")

local error, tonumber, tostring = error, tonumber, tostring
local floor, max, min = math.floor, math.max, math.min
local format, rep, sub = string.format, string.rep, string.sub

local REDRAW_SECONDS, LOG_SECONDS = 0.1, 30
local MAX_WIDTH, TIMES_WIDTH = 100, 34

local UNITS = { { "D", 86400000 }, { "h", 3600000 }, { "m", 60000 }, { "s", 1000 }, { "ms", 1 } }

local M = {}

---@param seconds number
---@return string text the two largest units, such as "1m5s" or "20ms"
function M.formatTime(seconds)
  local rest, text, used = floor(seconds * 1000 + 0.5), "", 0
  for i = 1, #UNITS do
    local name, size = UNITS[i][1], UNITS[i][2]
    if rest >= size and used < 2 then
      text = text .. format("%.0f%s", rest // size, name)
    end
    rest, used = rest % size, text ~= "" and used + 1 or 0
  end
  return text ~= "" and text or "0ms"
end

---@param count string written over the middle of the bar
---@param fraction number
---@return string
local function bar(count, fraction)
  local columns = floor(tonumber(os.getenv("COLUMNS") or "") or 80)
  local width = max(min(columns, MAX_WIDTH) - TIMES_WIDTH - 4, #count + 4)
  local filled = floor(max(fraction, 0) * (width - 1))
  local cells = rep("=", filled) .. ">" .. rep(".", width - 1 - filled)
  local left = (width - #count - 2) // 2
  return format(" [%s %s %s]", sub(cells, 1, left), count, sub(cells, left + #count + 3))
end

---@type { goal: number, first: number, last: number, started: number, shown: number? }?
local run

---Shows how far a loop has come. A new goal, or a step back, starts a new bar.
---@param current number
---@param goal number
function M.show(current, goal)
  local step, steps = tonumber(current), tonumber(goal)
  if not (step and steps and step - step == 0 and steps - steps == 0) then
    local got = tostring(current) .. " and " .. tostring(goal)
    error("xlua.progress: expected two finite numbers, got " .. got, 2)
  end
  local now, terminal, done = core.now(), core.isatty(1), step >= steps
  if not run or run.goal ~= steps or step < run.last then
    run = { goal = steps, first = step, last = step, started = now }
  elseif run.last >= steps then
    return -- the closing line has been written
  end
  run.last = step
  local quiet = now - (run.shown or run.started) < (terminal and REDRAW_SECONDS or LOG_SECONDS)
  if quiet and not done and (run.shown or not terminal) then
    return
  end
  run.shown = now
  local elapsed = now - run.started
  local perStep = step > run.first and elapsed / (step - run.first) or 0
  local times = format(
    "%s: %s | Step: %s",
    done and "Tot" or "ETA",
    M.formatTime(done and elapsed or perStep * (steps - step)),
    M.formatTime(perStep)
  )
  local count = format("%.14g/%.14g", step, steps)
  if terminal then
    local fraction = (done or steps <= 0) and 1 or step / steps
    io.write("\r", bar(count, fraction), "  ", times, "\27[K", done and "\n" or "\r")
  else
    io.write(count, "  ", times, "\n")
  end
  io.flush()
end

return M
