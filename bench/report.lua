-- The results of timing training steps: one as a JSON line, and all as tables in Markdown.

local json = require("gtrun.base.json")

---@class bench.Result
---@field workload string
---@field mode string
---@field step_ms number
---@field first_step_s? number from the start of the process
---@field peak_mib? integer
---@field loss? number
---@field parameters? integer
---@field batch? integer absent for the workload's own
---@field device? string

---@alias bench.Results table<string, table<string, bench.Result>> by workload, then by mode

local report = {}

local FIRST_FIELDS = { "workload", "mode", "step_ms", "first_step_s", "peak_mib", "loss" }

---@param result bench.Result
---@return string
function report.line(result)
  return json.encode(result, { comma = ", ", colon = ": ", order = FIRST_FIELDS })
end

---Profiles one call, if a file is given for its trace. The tables go to standard error.
---@param file? string
---@param step function
function report.trace(file, step)
  if file then
    local profile = require("gt").profile
    profile.start({ trace = file, rows = 40 })
    step()
    profile.stop()
  end
end

---@param result? bench.Result
---@param field string
---@param format string
---@return string cell empty if that was not measured
local function cell(result, field, format)
  local value = result and result[field]
  return type(value) == "number" and format:format(value) or ""
end

---@param rows string[][] the first is the heading
local function printTable(rows)
  local widths = {}
  for _, cells in ipairs(rows) do
    for i, text in ipairs(cells) do
      widths[i] = math.max(widths[i] or 0, #text)
    end
  end
  local rule = {}
  for i, width in ipairs(widths) do
    rule[i] = ("-"):rep(width - 1) .. (i > 1 and ":" or "-")
  end
  table.insert(rows, 2, rule)
  for _, cells in ipairs(rows) do
    for i, text in ipairs(cells) do
      cells[i] = ("%" .. (i > 1 and "" or "-") .. widths[i] .. "s"):format(text)
    end
    print("| " .. table.concat(cells, " | ") .. " |")
  end
end

---@param runs table<string, bench.Result>
---@return bench.Result? best PyTorch's fastest
local function bestOf(runs)
  local best
  for _, mode in ipairs({ "eager", "nchw", "graph", "compile" }) do
    if runs[mode] and not (best and best.step_ms <= runs[mode].step_ms) then
      best = runs[mode]
    end
  end
  return best
end

---@param names string[]
---@param results bench.Results
local function printSpeeds(names, results)
  local rows = { { "Step", "gtrun, ms", "PyTorch's best, ms", "its mode", "Speed", "Eager, ms" } }
  local logSum, count = 0, 0
  for _, name in ipairs(names) do
    local runs = results[name]
    local ours, best = runs.gtrun or runs.cold, bestOf(runs)
    local speed = ours and best and best.step_ms / ours.step_ms
    if speed then
      logSum, count = logSum + math.log(speed), count + 1
    end
    rows[#rows + 1] = {
      name,
      cell(ours, "step_ms", "%.3f"),
      cell(best, "step_ms", "%.3f"),
      best and best.mode or "",
      speed and ("%.2fx"):format(speed) or "",
      cell(runs.eager, "step_ms", "%.3f"),
    }
  end
  if count > 1 then
    local mean = ("%.2fx"):format(math.exp(logSum / count))
    rows[#rows + 1] = { ("geometric mean of %d"):format(count), "", "", "", mean, "" }
  end
  printTable(rows)
end

---@param names string[]
---@param results bench.Results
local function printCosts(names, results)
  local rows = {
    {
      "Step",
      "Peak, MiB",
      "shared",
      "PyTorch's best",
      "eager",
      "First step, s",
      "empty cache",
      "PyTorch eager",
    },
  }
  for _, name in ipairs(names) do
    local runs = results[name]
    rows[#rows + 1] = {
      name,
      cell(runs.gtrun or runs.cold, "peak_mib", "%.0f"),
      cell(runs.shared, "peak_mib", "%.0f"),
      cell(bestOf(runs), "peak_mib", "%.0f"),
      cell(runs.eager, "peak_mib", "%.0f"),
      cell(runs.gtrun, "first_step_s", "%.1f"),
      cell(runs.cold, "first_step_s", "%.1f"),
      cell(runs.eager, "first_step_s", "%.1f"),
    }
  end
  printTable(rows)
end

---Names what makes a row mislead: runs that are not of one thing, and a loss that is not finite.
---@param name string
---@param runs table<string, bench.Result>
local function printDoubts(name, runs)
  for _, field in ipairs({ "device", "batch", "parameters" }) do
    local seen = {}
    for _, result in pairs(runs) do
      local value = result[field] ~= json.null and result[field]
      if value or field == "batch" then
        seen[tostring(value or "the workload's own")] = true
      end
    end
    local values = json.keys(seen)
    if #values > 1 then
      print(("\n%s: the runs differ in %s: %s"):format(name, field, table.concat(values, ", ")))
    end
  end
  for _, mode in ipairs(json.keys(runs)) do
    local loss = runs[mode].loss
    if loss == json.null or loss and loss - loss ~= 0 then
      print(("\n%s: the loss of the %s run is not finite"):format(name, mode))
    end
  end
end

---@param names string[] workloads, in the order of the rows
---@param results bench.Results
function report.print(names, results)
  printSpeeds(names, results)
  print()
  printCosts(names, results)
  for _, name in ipairs(names) do
    printDoubts(name, results[name])
  end
end

return report
