-- The profiler's sums as sorted lists, and as the tables that it prints.

local core = require("gtrun.core")

local ipairs, pairs = ipairs, pairs
local concat, format, sort = table.concat, string.format, table.sort

local report = {}

---@class gt.profile.Summary
---@field seconds number on the wall clock
---@field ops gt.profile.Row[] slowest first
---@field layers gt.profile.Row[] slowest first; a container's row leaves out its children
---@field cpu gt.profile.Sum
---@field cuda gt.profile.Sum
---@field compiling number seconds spent on new kernels, which no row includes
---@field tuning number likewise on choosing the libraries' plans
---@field dropped integer launches that are missing from the sums

---@param source table
---@return table
local function copyOf(source)
  local copy = {}
  for key, value in pairs(source) do
    copy[key] = value
  end
  return copy
end

---@param rows table<any, gt.profile.Row>
---@return gt.profile.Row[]
local function slowestFirst(rows)
  local list = {}
  for _, row in pairs(rows) do
    list[#list + 1] = copyOf(row)
  end
  sort(list, function(a, b)
    return a.seconds > b.seconds or a.seconds == b.seconds and a.name < b.name
  end)
  return list
end

---@param run gt.profile.Run
---@param seconds number
---@return gt.profile.Summary
function report.summarise(run, seconds)
  local compiling, tuning = core.setup_times()
  return {
    seconds = seconds,
    compiling = compiling - run.setupBefore[1],
    tuning = tuning - run.setupBefore[2],
    ops = slowestFirst(run.byOp),
    layers = slowestFirst(run.byLayer),
    cpu = copyOf(run.cpu),
    cuda = copyOf(run.cuda),
    dropped = run.dropped,
  }
end

---@param part number
---@param whole number
---@return number
local function percent(part, whole)
  return whole > 0 and 100 * part / whole or 0
end

local HEADINGS =
  format("%10s %6s %9s %9s %10s %8s", "ms", "share", "launches", "us each", "MB", "GB/s")

---@param row gt.profile.Row
---@param total number seconds
---@return string
local function figures(row, total)
  return format(
    "%10.3f %5.1f%% %9d %9.1f %10.1f %8.1f",
    row.seconds * 1e3,
    percent(row.seconds, total),
    row.launches,
    row.seconds * 1e6 / row.launches,
    row.bytes / 1e6,
    row.seconds > 0 and row.bytes / 1e9 / row.seconds or 0
  )
end

---@param row gt.profile.Row
---@return string
local function opLabel(row)
  return format("%6s  %s", row.device == 0 and "cpu" or format("%d", row.device), row.name)
end

---@param row gt.profile.Row
---@return string
local function layerLabel(row)
  local plain = row.class == "" or row.class == row.name
  local name = plain and row.name or row.name .. "  " .. row.class
  return format("%7.0f%%  %s", percent(row.backwardSeconds, row.seconds), name)
end

---@param summary gt.profile.Summary
---@param most integer rows in each table
---@return string
function report.text(summary, most)
  local cpu, cuda = summary.cpu, summary.cuda
  local total = cpu.seconds + cuda.seconds
  local lines = { format("\nProfile of %.3f s", summary.seconds) }
  local function say(...)
    lines[#lines + 1] = format(...)
  end
  local function list(heading, rows, label)
    say("\n%s %s", HEADINGS, heading)
    local rest = 0
    for i, row in ipairs(rows) do
      if i <= most then
        say("%s %s", figures(row, total), label(row))
      else
        rest = rest + row.seconds
      end
    end
    if #rows > most then
      local note = "%10.3f %5.1f%% in %d more rows (GTRUN_PROFILE_ROWS shows more)"
      say(note, rest * 1e3, percent(rest, total), #rows - most)
    end
  end

  say("  CPU:  %.3f s in %d ops, %.1f MB moved", cpu.seconds, cpu.ops, cpu.bytes / 1e6)
  if cuda.launches > 0 then
    say(
      "  Cuda: %.3f s in %d launches of %d ops, %.1f MB moved; "
        .. "%.0f%% of ops fused, %.0f%% of launches replayed",
      cuda.seconds,
      cuda.launches,
      cuda.ops,
      cuda.bytes / 1e6,
      percent(cuda.fusedOps, cuda.ops),
      percent(cuda.replayedLaunches, cuda.launches)
    )
  end
  if summary.compiling + summary.tuning > 0 then
    say(
      "  First use: %.3f s compiling kernels and %.3f s tuning, left out below",
      summary.compiling,
      summary.tuning
    )
  end
  if summary.dropped > 0 then
    say("  %d more launches came too fast to be recorded", summary.dropped)
  end
  list("device  op", summary.ops, opLabel)
  list("backward  module", summary.layers, layerLabel)
  return concat(lines, "\n") .. "\n"
end

return report
