-- Shows that the training steps of workloads.lua follow eager PyTorch's losses, from the same weights
-- and batch and with dropout off. Fails if a loss is further from PyTorch's than its type's tolerance.

require("nn")
local core = require("gtrun.core")
local gt = require("gt")
local lapp = require("pl.lapp")
local tablex = require("pl.tablex")
local utils = require("pl.utils")
local workloads = require("./workloads")

local opt = lapp([[
Compares the losses of gtrun's training steps with PyTorch's.
  --python (default python3)  a Python that has torch, safetensors and torchvision
  --steps (default 50)
  --batch (optional number)   instead of each workload's own
  --cpu                       train in float on the CPU
  --curves                    also print every loss
  <workloads...> (optional string)  by default all of them
]])

-- The largest difference allowed, as a share of PyTorch's loss. Cuda floats are multiplied as TF32.
local TOLERANCES = {
  ["torch.FloatTensor"] = 0.01,
  ["torch.CudaTensor"] = 0.02,
  ["torch.CudaHalfTensor"] = 0.05,
  ["torch.CudaBFloat16Tensor"] = 0.05,
}
-- A model that learns its batch by heart takes the loss towards zero, where a ratio means little.
-- Below this share of the first loss, differences are measured against that share.
local FLOOR = 0.1

local scratch <close> = setmetatable({ name = paths.tmpname() .. ".losses" }, {
  __close = function(folder)
    paths.rmall(folder.name, "yes")
  end,
})
assert(paths.mkdir(scratch.name))

-- A graph lists its modules in an order of its own, so the order of their making is noted here.
local births, made, construct = setmetatable({}, { __mode = "k" }), 0, nn.Module.__init
---@diagnostic disable-next-line: duplicate-set-field
function nn.Module.__init(module, ...) -- luacheck: ignore 122
  made = made + 1
  births[module] = made
  return construct(module, ...)
end

---@param model nn.Module
---@return torch.Tensor[] parameters in the order in which PyTorch's model lists them
local function parametersOf(model)
  if not torch.isTypeOf(model, "nn.gModule") then
    return (assert(model:parameters()))
  end
  local modules, parameters = tablex.copy(model.modules), {}
  table.sort(modules, function(a, b)
    return births[a] < births[b]
  end)
  for _, module in ipairs(modules) do
    tablex.insertvalues(parameters, module:parameters() or {})
  end
  return parameters
end

---Leaves the first weights and the batch in the scratch folder, and trains.
---@param name string
---@return { losses: torch.Tensor, class: string }
local function train(name)
  torch.manualSeed(1)
  gt.setPrecision(workloads.precision(name))
  local step, model, workload = workloads.build(name, { cpu = opt.cpu, batch = opt.batch })
  for _, dropout in ipairs(model:findModules("nn.Dropout")) do
    dropout:setp(0)
  end
  local start, parameters =
    { inputs = workload.inputs, targets = workload.targets }, parametersOf(model)
  for i, parameter in ipairs(parameters) do
    start["parameter " .. i] = parameter
  end
  gt.io.writeSafetensors(("%s/%s.start"):format(scratch.name, name), start)
  local losses = torch.DoubleTensor(opt.steps)
  for i = 1, opt.steps do
    losses[i] = step()
  end
  return { losses = losses, class = parameters[1]:type() }
end

---@param losses torch.Tensor
---@param reference torch.Tensor
---@return number share of the reference; infinite if a loss is not finite
---@return integer step
local function widestGap(losses, reference)
  local gaps = (losses - reference):abs():cdiv(torch.cmax(reference, FLOOR * reference[1]))
  local gap, step = gaps:maskedFill(gaps:ne(gaps), math.huge):max(1)
  return gap[1], step[1]
end

---@param name string
---@param ours { losses: torch.Tensor, class: string }
---@return boolean follows
local function report(name, ours)
  local theirs = gt.io.readSafetensors(("%s/%s.losses"):format(scratch.name, name))
  local gap, step = widestGap(ours.losses, theirs.usual)
  local follows, last = gap <= TOLERANCES[ours.class], opt.steps
  local line = "%s  %s: the losses differ by at most %.3f%%, at step %d; %g%% is allowed"
  print(
    line:format(follows and "ok  " or "FAIL", name, 100 * gap, step, 100 * TOLERANCES[ours.class])
  )
  line = "      the loss goes from %.4f to %.4f, and in PyTorch from %.4f to %.4f"
  print(line:format(ours.losses[1], ours.losses[last], theirs.usual[1], theirs.usual[last]))
  if theirs.exact then -- what rounding alone does to this training
    line = "      from PyTorch in exact float, gtrun differs by %.3f%% and PyTorch itself by %.3f%%"
    local own = widestGap(theirs.usual, theirs.exact)
    print(line:format(100 * widestGap(ours.losses, theirs.exact), 100 * own))
  end
  for i = 1, opt.curves and last or 0 do
    local exact = theirs.exact and (" %9.5f"):format(theirs.exact[i]) or ""
    print(("      %3d %9.5f %9.5f%s"):format(i, ours.losses[i], theirs.usual[i], exact))
  end
  return follows
end

local chosen, results = opt.workloads[1] and opt.workloads or workloads.names, {}
for _, name in ipairs(chosen) do
  local message = ("expected one of %s, got '%s'"):format(table.concat(workloads.names, ", "), name)
  lapp.assert(tablex.find(workloads.names, name), message)
end
if opt.cpu then
  pcall(core.cuda.use_host, 1) -- so that cudnn's layers load without a GPU
end
for _, name in ipairs(chosen) do
  results[name] = train(name)
  if not opt.cpu then
    cutorch.deviceReset() -- which leaves the card's memory to PyTorch
  end
end

-- One Python takes all the workloads, as it is slow to start, and names each when it is done.
local script, device = paths.dirname(arg[0]) .. "/pytorch_losses.py", opt.cpu and "cpu" or "cuda"
local command =
  { opt.python, script, scratch.name, device, tostring(opt.steps), table.unpack(chosen) }
local pipe, failures = assert(io.popen(utils.quote_arg(command))), 0
for name in pipe:lines() do
  failures = failures + (report(name, results[name]) and 0 or 1)
  io.flush()
end
assert(pipe:close(), "Python failed")
os.exit(failures == 0, true)
