-- The optim package. Each method has a file of its own, which is loaded when it is first named.

require("torch")

local next, rawset, require, setmetatable = next, rawset, require, setmetatable

---Gives the loss at x, and its gradient.
---@alias optim.Objective fun(x: torch.Tensor): number, torch.Tensor

---@class optim
---@field [string] any
local optim = {}

---@type table<string, boolean> fields that are what the module "optim.FIELD" returns
local LAZY = {}
for name in
  ([[
    sgd adam adamw rmsprop
    adadelta adagrad adamax asgd nag rprop
    cg lbfgs lswolfe polyinterp FistaLS cmaes de checkgrad
    ConfusionMatrix Logger
  ]]):gmatch("%S+")
do
  LAZY[name] = true
end

_G.optim = optim
return setmetatable(optim, {
  __index = function(_, name)
    return LAZY[name] and rawset(optim, name, (require("optim." .. name)))[name]
  end,
  __pairs = function()
    for name in next, LAZY do
      local _ = optim[name]
    end
    return next, optim, nil
  end,
})
