-- Makes an optimiser that is written for float work on 16-bit parameters and with a loss scale.

local flush = require("gtrun.core").flush
local precision = require("gtrun.base.precision")
local step = require("optim.step")

local classOf, pack, unpack = debug.getmetatable, table.pack, table.unpack

---@alias optim.Method fun(objective: optim.Objective, x: torch.Tensor, config: table, state: table): ...

---The float copy of x. Elements that the script has changed since the last step are taken anew.
---@param state table
---@param x torch.Tensor
---@return torch.Tensor
local function freshMaster(state, x)
  local master = step.master(state, x) --[[@as torch.Tensor]]
  local rounded = master:typeAs(x)
  return master:maskedFill(rounded:ne(x), 0):add(step.widened(x, x):maskedFill(rounded:eq(x), 0))
end

---@param op string
---@param method optim.Method is always given a config and a state, and a checked objective
---@param roams? boolean it evaluates elsewhere than at x, or more than once
---@return function method `(objective, x [, config [, state]])`
return function(op, method, roams)
  local function wrapped(objective, x, config, state, lossScale)
    step.checkParameters(op, x)
    config = config or {}
    state = state or config
    local narrow = precision.exactUpTo[classOf(x)]
    local function wideObjective(point)
      local loss, gradient = step.evaluate(op, objective, narrow and x:copy(point) or point)
      gradient = step.widened(gradient, x)
      return loss, lossScale and gradient:div(lossScale) or gradient
    end
    local master = narrow and freshMaster(state, x) or x
    local results = pack(method(wideObjective, master, config, state))
    x:copy(master)
    flush()
    return x, unpack(results, 2, results.n)
  end
  precision.takesScale[wrapped] = not roams
  return wrapped
end
