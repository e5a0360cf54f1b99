-- Times one of the reference training steps, and prints the JSON line that pytorch_steps.py does.

local core = require("gtrun.core")
local gt = require("gt")
local workloads = require("./workloads")

local USAGE = "usage: gtrun bench/steps.lua %s [cpu] [--share]\n"

---@return string name
---@return table<string, boolean> flags
local function readArguments()
  local known, flags, valid = {}, {}, true
  for _, name in ipairs(workloads.names) do
    known[name] = true
  end
  for i = 2, #arg do
    flags[arg[i]], valid = true, valid and (arg[i] == "cpu" or arg[i] == "--share")
  end
  if not (valid and known[arg[1]]) then
    io.stderr:write(USAGE:format(table.concat(workloads.names, "|")))
    os.exit(2)
  end
  return arg[1], flags
end

---@param name string
---@return string
local function contents(name)
  local file <close> = assert(io.open(name))
  return file:read("a")
end

---@return number seconds since the kernel started this process
local function processAge()
  local afterName = contents("/proc/self/stat"):match("^.*%) (.*)")
  local startTicks = afterName:match(("%S+ "):rep(19) .. "(%d+)")
  return contents("/proc/uptime"):match("%S+") - startTicks / 100
end

local name, flags = readArguments()
if flags.cpu then
  pcall(core.cuda.use_host, 1) -- so that cudnn.LSTM loads without a GPU
end
gt.setPrecision("tf32")
local train, model = workloads.build(name, { cpu = flags.cpu })
if flags["--share"] then
  gt.shareBuffers(model)
end

---@return number loss
local function step()
  local loss = train()
  if not flags.cpu then
    cutorch.synchronize()
  end
  return loss
end

local loss = step()
local firstStep = processAge()
for _ = 1, 10 do
  step()
end

local peak = "null"
if not flags.cpu then
  collectgarbage() -- the tensors that getParameters replaced
  gt.memory(nil, true)
  step()
  peak = tostring(select(2, gt.memory()) >> 20)
end

local times, deadline = {}, core.now() + 1.5
while #times < 20 or core.now() < deadline do
  local before = core.now()
  loss = step()
  times[#times + 1] = core.now() - before
end
table.sort(times)
local median = (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2

io.write(
  ('{"workload": "%s", "mode": "gtrun", "step_ms": %.3f, '):format(name, 1e3 * median),
  ('"first_step_s": %.2f, "peak_mib": %s, '):format(firstStep, peak),
  ('"loss": %s}\n'):format(loss - loss == 0 and ("%.3f"):format(loss) or "NaN")
)
