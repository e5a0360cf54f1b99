-- The profiler: sums the runtime's record of launches by op and by layer, and writes the trace.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local layers = require("gt.profile.layers")
local report = require("gt.profile.report")
local Trace = require("gt.profile.trace")

local error, ipairs, pcall, setmetatable, type = error, ipairs, pcall, setmetatable, type
local gethook, sethook = debug.gethook, debug.sethook
local os, stderr, stdout = os, io.stderr, io.stdout

local DEFAULT_ROWS, MOST_OP_ROWS = 20, 4096
-- The record holds 65,536 launches. It is looked at every so many Lua instructions.
local DRAIN_LAUNCHES, POLL_INSTRUCTIONS = 4096, 5000

local ROWS, FILE =
  fields.whole(0), fields.kind("an open file", function(value)
    return io.type(value) == "file" or type(value) == "table" and value.write
  end)
local OPTIONS = {
  trace = fields.orFalse(fields.text),
  rows = { ROWS, optional = true },
  output = { fields.either(FILE, fields.oneOf(false)), stderr },
}

local profile = {}

---@class gt.profile.Options
---@field trace? string a file for the Chrome trace
---@field rows? integer rows shown in each table; by default GTRUN_PROFILE_ROWS, or 20
---@field output? file*|false where the tables go; by default standard error

---@class gt.profile.Sum
---@field seconds number
---@field launches integer
---@field bytes integer
---@field ops integer
---@field fusedOps integer ops that shared a launch
---@field replayedLaunches integer

---@class gt.profile.Row : gt.profile.Sum
---@field name string the ops of one launch joined by +, or a layer's path
---@field device? integer of an op; 0 is the CPU
---@field class? string of a layer
---@field backwardSeconds? number a layer's share of `seconds`

---@class gt.profile.Run
---@field rows integer
---@field output file*|false
---@field trace? gt.profile.Trace
---@field started number
---@field setupBefore number[] the seconds spent compiling and tuning by then
---@field byOp table<string, gt.profile.Row>
---@field opCount integer
---@field byLayer table<gt.profile.Layer, gt.profile.Row>
---@field cpu gt.profile.Sum
---@field cuda gt.profile.Sum
---@field dropped integer launches that found the record full
---@field wholeScript? boolean

---@type gt.profile.Run?
local current

---@param row table
---@return gt.profile.Row
local function zeroed(row)
  row.seconds, row.launches, row.bytes = 0, 0, 0
  row.ops, row.fusedOps, row.replayedLaunches = 0, 0, 0
  return row
end

---@param sum gt.profile.Sum
---@param launch table an entry of core.profile_take
local function add(sum, launch)
  sum.seconds = sum.seconds + launch.seconds
  sum.launches = sum.launches + 1
  sum.bytes = sum.bytes + launch.bytes
  sum.ops = sum.ops + launch.ops
  sum.fusedOps = sum.fusedOps + (launch.ops > 1 and launch.ops or 0)
  sum.replayedLaunches = sum.replayedLaunches + (launch.replayed and 1 or 0)
end

---@param run gt.profile.Run
---@param name string
---@param device integer
---@return gt.profile.Row
local function opRow(run, name, device)
  if run.opCount >= MOST_OP_ROWS and not run.byOp[name .. "@" .. device] then
    name = "(other ops)"
  end
  local key = name .. "@" .. device
  if not run.byOp[key] then
    run.byOp[key], run.opCount = zeroed({ name = name, device = device }), run.opCount + 1
  end
  return run.byOp[key]
end

---Empties the runtime's record into the sums and the trace.
---@param run gt.profile.Run
local function drain(run)
  local launches, dropped = core.profile_take()
  run.dropped = run.dropped + dropped
  for _, launch in ipairs(launches) do
    local layer, backward = layers.ofScope(launch.scope)
    local row = run.byLayer[layer]
      or zeroed({ name = layer.path, class = layer.class, backwardSeconds = 0 })
    run.byLayer[layer] = row
    row.backwardSeconds = row.backwardSeconds + (backward and launch.seconds or 0)
    add(row, launch)
    add(opRow(run, launch.name, launch.device), launch)
    add(launch.device == 0 and run.cpu or run.cuda, launch)
    if run.trace then
      run.trace:add(launch, layer, backward)
    end
  end
end

local function poll()
  local scope, waiting = core.profile_scope(0)
  core.profile_scope(scope)
  if current and waiting >= DRAIN_LAUNCHES then
    drain(current)
  end
end

---Starts profiling. Under `gtrun --profile`, which covers the whole script, it does nothing.
---@param options? gt.profile.Options
function profile.start(options)
  if current and current.wholeScript then
    return
  elseif current then
    errors.raise("profile.start: the profiler is already running")
  end
  options = fields.options("profile.start", options, OPTIONS)
  local rows = options.rows
    or fields.environment("profile", "GTRUN_PROFILE_ROWS", ROWS, DEFAULT_ROWS)
  local started = core.times()
  local trace = options.trace and Trace.open(options.trace, started) or nil
  core.profile(true)
  current = {
    rows = rows,
    output = options.output,
    trace = trace,
    started = started,
    setupBefore = { core.setup_times() },
    byOp = {},
    opCount = 0,
    byLayer = {},
    cpu = zeroed({}),
    cuda = zeroed({}),
    dropped = 0,
  }
  layers.watch(poll)
  if not gethook() then -- a debugger's hook stays; the layers' calls still poll
    sethook(poll, "", POLL_INSTRUCTIONS)
  end
end

---@param run gt.profile.Run
---@return gt.profile.Summary
local function finish(run)
  local launched, problem = pcall(core.flush) -- what did run is reported all the same
  if gethook() == poll then
    sethook()
  end
  current = nil
  drain(run)
  core.profile(false)
  layers.release()
  local summary = report.summarise(run, core.times() - run.started)
  local traceNote = run.trace and run.trace:close()
  if run.output then
    stdout:flush()
    run.output:write(report.text(summary, run.rows), traceNote and traceNote .. "\n" or "")
  end
  if not launched then
    error(problem, 0)
  end
  return summary
end

---Stops profiling and prints the tables. Under `gtrun --profile` it only gives the sums so far.
---@return gt.profile.Summary
function profile.stop()
  local run = current
  if not run then
    errors.raise("profile.stop: the profiler is not running; call gt.profile.start() first")
  end
  ---@cast run -?
  if not run.wholeScript then
    return finish(run)
  end
  local seconds = core.times() - run.started
  drain(run)
  return report.summarise(run, seconds)
end

---For `gtrun --profile`: profiles until the result is closed or the script calls os.exit.
---@param trace string
---@return table closable
function profile.ofScript(trace)
  profile.start({ trace = trace })
  current.wholeScript = true
  local function close()
    if current then
      finish(current)
    end
  end
  local exit = os.exit
  rawset(os, "exit", function(...)
    close()
    return exit(...)
  end)
  return setmetatable({}, { __close = close })
end

return fields.strictAll("profile.", profile)
