-- Runs any optimiser in float on 16-bit parameters, and takes a loss scale out of its gradients.

local flush = require("gt.core").flush
local precision = require("gt.precision")
local step = require("optim.step")

local classOf, pack, unpack = debug.getmetatable, table.pack, table.unpack

---The float copy of x. Elements that the script has changed since the last step are taken anew.
---@param state table
---@param x torch.Tensor
---@return torch.Tensor
local function freshMaster(state, x)
  local master = step.master(state, x) --[[@as torch.Tensor]]
  local same = step.widened(master:typeAs(x):eq(x), x)
  local changed = step.widened(x, x):cmul(1 - same)
  return master:cmul(same):add(changed)
end

---@param op string
---@param method function such as optim.adagrad
---@param objective optim.Objective
---@param x torch.Tensor
---@param config? table
---@param state? table
---@param lossScale? number
---@return any ... what the method returns
return function(op, method, objective, x, config, state, lossScale)
  step.checkParameters(op, x)
  local narrow = precision.exactUpTo[classOf(x)]
  if not (narrow or lossScale) then
    local results = pack(method(objective, x, config, state))
    flush()
    return unpack(results, 1, results.n)
  end
  local master = narrow and freshMaster(state or config or {}, x) or x
  local function wideObjective(point)
    local loss, gradient = objective(narrow and x:copy(point) or point)
    return loss, gradient and step.widened(gradient, x):div(lossScale or 1)
  end
  local results = pack(method(wideObjective, master, config, state))
  x:copy(results[1])
  flush()
  return x, unpack(results, 2, results.n)
end
