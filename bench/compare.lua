-- Runs steps.lua and pytorch_steps.py one after the other, and prints the comparison in Markdown.
--
--   gtrun bench/compare.lua [--modes eager,best] [--python PROGRAM] [--cpu] [--share] [WORKLOAD...]

local json = require("gtrun.base.json")
local lapp = require("pl.lapp")
local tablex = require("pl.tablex")
local utils = require("pl.utils")
local workloads = require("./workloads")

local opt = lapp([[
Times training steps in gtrun and in PyTorch.
  --modes (default '')        PyTorch's, from eager,nchw,graph,compile,best; by default eager,best
  --python (default python3)  a Python that has torch, and torchvision for the large nets
  --cpu                       run both on the CPU; the default mode is then nchw
  --share                     let gtrun's models share their buffers
  <workloads...> (optional string)  by default all of them
]])

local MODES = { "eager", "nchw", "graph", "compile", "best" }
local HERE = paths.dirname(arg[0])

---@param names string[]
---@param known string[]
---@return string[] names
local function checked(names, known)
  for _, name in ipairs(names) do
    local message = ("expected one of %s, got '%s'"):format(table.concat(known, ", "), name)
    lapp.assert(tablex.find(known, name), message)
  end
  return names
end

local chosen = checked(opt.workloads[1] and opt.workloads or workloads.names, workloads.names)
local defaultModes = opt.cpu and "nchw" or "eager,best"
local modes = checked(utils.split(opt.modes ~= "" and opt.modes or defaultModes, ","), MODES)

local failures = 0

---A program's own messages pass through, as does its JSON line.
---@param command string[]
---@return table? result nil if it failed
local function measure(command)
  command[#command + 1] = opt.cpu and "cpu" or nil
  local pipe = assert(io.popen(utils.quote_arg(command)))
  local line = pipe:read("a"):match("({[^\n]*})%s*$")
  local result = pipe:close() and line and json.decode(line)
  io.stderr:write(result and line or "failed: " .. utils.quote_arg(command), "\n")
  failures = failures + (result and 0 or 1)
  return result --[[@as table?]] or nil
end

---@param workload string
---@return table? result
local function measureGtrun(workload)
  local command = {}
  for i = -1, -math.huge, -1 do -- this gtrun, with the options that it was given
    if not arg[i] then
      break
    end
    table.insert(command, 1, arg[i])
  end
  tablex.insertvalues(command, { HERE .. "/steps.lua", workload, opt.share and "--share" or nil })
  return measure(command)
end

---@param workload string
---@param mode string
---@return table? result
local function measurePytorch(workload, mode)
  if mode == "best" then -- the fastest for each workload on an H100
    mode = workload == "charlstm" and "graph" or "compile"
  end
  return measure({ opt.python, HERE .. "/pytorch_steps.py", workload, mode })
end

---@param format string
---@param value? number
---@return string
local function cell(format, value)
  return value and format:format(value) or ""
end

---@param workload string
---@param side string
---@param result? table
---@param ours? table gtrun's result, to compare a PyTorch one with
---@return string[]
local function row(workload, side, result, ours)
  if not result then
    return { workload, side, "failed", "", "", "", "" }
  end
  return {
    workload,
    side,
    cell("%.3f", result.step_ms),
    cell("%.2fx", ours and result.step_ms / ours.step_ms),
    cell("%.2f", result.first_step_s),
    cell("%d", result.peak_mib),
    tonumber(result.loss) and cell("%.3f", result.loss) or "nan",
  }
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
    rule[i] = ("-"):rep(width - 1) .. (i > 2 and ":" or "-")
  end
  table.insert(rows, 2, rule)
  for _, cells in ipairs(rows) do
    for i, text in ipairs(cells) do
      cells[i] = ("%" .. (i > 2 and "" or "-") .. widths[i] .. "s"):format(text)
    end
    print("| " .. table.concat(cells, " | ") .. " |")
  end
end

local rows =
  { { "Workload", "Runtime", "Step, ms", "gtrun's speed", "First step, s", "Peak, MiB", "Loss" } }
for _, workload in ipairs(chosen) do
  local ours = measureGtrun(workload)
  rows[#rows + 1] = row(workload, "gtrun", ours)
  for _, mode in ipairs(modes) do
    local theirs = measurePytorch(workload, mode)
    rows[#rows + 1] = row(workload, "PyTorch " .. (theirs and theirs.mode or mode), theirs, ours)
  end
end
printTable(rows)
os.exit(failures == 0, true)
