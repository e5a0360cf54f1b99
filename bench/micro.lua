-- Small benchmarks of the runtime itself. Each prints one JSON line; pytorch_micro.py is the peer.
--
--   gtrun bench/micro.lua [add] [startup] [bandwidth] [chain] [misaligned] [memory]
--
-- The last four need Cuda tensors. On host-backed devices they shrink, and say to what.

require("nn")
require("optim")
local core = require("gtrun.core")
local gt = require("gt")
local json = require("gtrun.base.json")
local workloads = require("./workloads")

local MIB = 1 << 20

---@param value number
---@return number
local function rounded(value)
  return tonumber(("%.4g"):format(value)) --[[@as number]]
end

---@param run function
---@param seconds number to keep measuring for
---@return number seconds the median of a run, after three to warm up
local function median(run, seconds)
  for _ = 1, 3 do
    run()
  end
  local times, deadline = {}, torch.tic() + seconds
  while #times < 5 or torch.tic() < deadline do
    local before = torch.tic()
    run()
    times[#times + 1] = torch.toc(before)
  end
  table.sort(times)
  return times[(#times + 1) // 2]
end

---@param launch function
---@return number seconds from the call until the device is done
local function onDevice(launch)
  return median(function()
    launch()
    cutorch.synchronize()
  end, 0.3)
end

---@return boolean
local function onGpu()
  return not select(2, core.cuda.count())
end

---@return torch.Tensor x of 1 GiB, on a GPU
---@return torch.Tensor y
---@return integer bytes of each
local function largeOperands()
  local bytes = (onGpu() and 1024 or 32) * MIB
  return torch.CudaTensor(bytes // 4):uniform(), torch.CudaTensor(bytes // 4):uniform(), bytes
end

---@return table
local function add()
  local a, b, calls = torch.FloatTensor(16):zero(), torch.FloatTensor(16):fill(1e-3), 10000
  local seconds = median(function()
    for _ = 1, calls do
      a:add(b)
    end
  end, 0.5)
  return { call_ns = rounded(seconds / calls * 1e9) }
end

---@return table
local function startup()
  local gtrun = require("lfs").symlinkattributes("/proc/self/exe", "target")
  local command = "exec " .. require("pl.utils").quote_arg({ gtrun, "-e", "require 'nn'" })
  local seconds = median(function()
    assert(os.execute(command))
  end, 1)
  return { start_ms = rounded(seconds * 1e3) }
end

---@return table rates that count each byte read or written
local function bandwidth()
  local x, y, bytes = largeOperands()
  local function rate(passes, launch)
    return rounded(passes * bytes / onDevice(launch) / 1e9)
  end
  return {
    mib = bytes // MIB,
    copy_gb_s = rate(2, function()
      x:copy(y)
    end),
    add_gb_s = rate(3, function()
      x:add(y)
    end),
    sum_gb_s = rate(1, function()
      x:sum()
    end),
  }
end

---@return table
local function chain()
  local x, y, bytes = largeOperands()
  local onePass = onDevice(function()
    x:add(y)
  end)
  local sixCalls = onDevice(function()
    x:mul(0.5):add(y):cmul(y):add(-0.25):abs():clamp(0, 1)
  end)
  return {
    mib = bytes // MIB,
    one_pass_ms = rounded(onePass * 1e3),
    six_calls_ms = rounded(sixCalls * 1e3),
    ratio = rounded(sixCalls / onePass),
  }
end

---@param lead integer elements that come before the layers in the flat parameters
---@param side integer
---@param batch integer
---@return number training seconds for a step of four square half layers, with momentum
---@return number inference seconds for their forward pass
local function linearTimes(lead, side, batch)
  local model, default = nn.Sequential(), torch.getdefaulttensortype()
  torch.setdefaulttensortype("torch.CudaHalfTensor")
  for _ = 1, 4 do
    model:add(nn.Linear(side, side))
  end
  local parameters, gradients = nn.Sequential():add(nn.Add(lead)):add(model):getParameters()
  local input, gradOutput = torch.randn(batch, side), torch.randn(batch, side)
  torch.setdefaulttensortype(default)
  local state = { learningRate = 1e-6, momentum = 0.9 }
  local training = onDevice(function()
    optim.sgd(function()
      gradients:zero()
      model:forward(input)
      model:backward(input, gradOutput)
      return 0, gradients
    end, parameters, state)
  end)
  return training, onDevice(function()
    model:forward(input)
  end)
end

---@return table ms with the layers aligned, and then three elements off
local function misaligned()
  local side = onGpu() and 4096 or 64
  local result = { side = side } ---@type table<string, any>
  for _, batch in ipairs({ side // 2, side // 16 }) do
    local training, inference = {}, {}
    for i, lead in ipairs({ 64, 3 }) do
      local step, forward = linearTimes(lead, side, batch)
      training[i], inference[i] = rounded(step * 1e3), rounded(forward * 1e3)
    end
    result["step_ms_" .. batch], result["forward_ms_" .. batch] = training, inference
  end
  return result
end

---@return fun(size: integer) step trains the convnet of steps.lua on a new batch of that size
local function convnetStep()
  local _, model = workloads.build("convnet", { batch = 2 })
  local criterion = nn.CrossEntropyCriterion():cuda()
  local parameters, gradients = model:getParameters()
  local state = { learningRate = 1e-3, momentum = 0.9 }
  return function(size)
    local inputs = torch.CudaTensor(size, 1, 28, 28):normal()
    local targets = torch.CudaLongTensor(size):random(1, 10)
    optim.sgd(function()
      gradients:zero()
      local loss = criterion:forward(model:forward(inputs), targets)
      model:backward(inputs, criterion:backward(model.output, targets))
      return loss, gradients
    end, parameters, state)
  end
end

---@return number bytes of host memory that the process occupies
local function residentBytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmRSS:%s*(%d+) kB") * 1024
end

---@return table mib after each quarter of the steps; the peak is that of the quarter
local function memory()
  local step = convnetStep()
  local steps, unit = onGpu() and 10000 or 160, onGpu() and 8 or 2
  local result = { steps = steps, peak_mib = {}, reserved_mib = {}, host_mib = {} }
  for done = 1, steps do
    step((done * 7 % 20 + 1) * unit)
    if done % (steps // 4) == 0 then
      local held, peak = gt.memory(nil, true)
      local _, _, cached = core.cuda.memory()
      table.insert(result.peak_mib, rounded(peak / MIB))
      table.insert(result.reserved_mib, rounded((held + cached) / MIB))
      table.insert(result.host_mib, rounded(residentBytes() / MIB))
    end
  end
  return result
end

local ORDER = { "add", "startup", "bandwidth", "chain", "misaligned", "memory" }
local PARTS = {
  add = add,
  startup = startup,
  bandwidth = bandwidth,
  chain = chain,
  misaligned = misaligned,
  memory = memory,
}
local NEEDS_CUDA = { bandwidth = true, chain = true, misaligned = true, memory = true }

local chosen = #arg > 0 and arg or ORDER
for _, name in ipairs(chosen) do
  if not PARTS[name] then
    io.stderr:write(("expected one of %s, got '%s'\n"):format(table.concat(ORDER, ", "), name))
    os.exit(2)
  end
end
for _, name in ipairs(chosen) do
  local usable, problem = true, nil
  if NEEDS_CUDA[name] then
    usable, problem = pcall(require, "cunn")
  end
  local result = usable and PARTS[name]() or { skipped = problem }
  local keys = require("pl.tablex").keys(result)
  table.sort(keys)
  result.part, result.mode = name, "gtrun"
  print(json.encode(result, { order = { "part", "mode", table.unpack(keys) } }))
  collectgarbage()
end
