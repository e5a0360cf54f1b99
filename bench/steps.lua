-- Times one training step of workloads.lua, and prints the JSON line that pytorch_steps.py does.

local core = require("gtrun.core")
local gt = require("gt")
local lapp = require("pl.lapp")
local report = require("./report")
local utils = require("pl.utils")
local workloads = require("./workloads")

local opt = lapp(([[
Times a training step.
  --cpu                      run in float on the CPU
  --share                    call gt.shareBuffers on the model
  --batch (optional number)  instead of the workload's own
  --brief                    time only the second step, to see that it works
  --trace (optional string)  then profile one more step, into this file
  <workload> (%s)
]]):format(table.concat(workloads.names, "|")))

local WARM_UP, FEWEST, SECONDS = table.unpack(opt.brief and { 0, 1, 0 } or { 10, 20, 1.5 })

---@return number seconds since the kernel started this process
local function processAge()
  local afterName = assert(utils.readfile("/proc/self/stat")):match("^.*%) (.*)")
  local startTicks = afterName:match(("%S+ "):rep(19) .. "(%d+)")
  return assert(utils.readfile("/proc/uptime")):match("%S+") - startTicks / 100
end

---@param value number
---@return number
local function rounded(value)
  return (1e3 * value + 0.5) // 1 / 1e3
end

if opt.cpu then
  pcall(core.cuda.use_host, 1) -- so that cudnn's layers load without a GPU
end
torch.manualSeed(1)
gt.setPrecision(workloads.precision(opt.workload))
local train, model = workloads.build(opt.workload, { cpu = opt.cpu, batch = opt.batch })
if opt.share then
  gt.shareBuffers(model)
end

---@return number loss
local function step()
  local loss = train()
  if not opt.cpu then
    cutorch.synchronize()
  end
  return loss
end

local loss = step()
local firstStep = processAge()
for _ = 1, WARM_UP do
  step()
end
if not opt.cpu then
  collectgarbage() -- the tensors that getParameters replaced
  gt.memory(nil, true)
end

local times, deadline = {}, core.now() + SECONDS
while #times < FEWEST or core.now() < deadline do
  local before = core.now()
  loss = step()
  times[#times + 1] = core.now() - before
end
table.sort(times)
local median = (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2

local result = {
  workload = opt.workload,
  mode = opt.share and "shared" or "gtrun",
  step_ms = rounded(1e3 * median),
  first_step_s = rounded(firstStep),
  peak_mib = not opt.cpu and select(2, gt.memory()) >> 20 or nil,
  loss = rounded(loss),
  parameters = model:getParameters():nElement(),
  batch = opt.batch,
  device = opt.cpu and "CPU" or cutorch.getDeviceProperties().name,
}
print(report.line(result))
report.trace(opt.trace, step)
