-- Optimisers, which step a flat vector of parameters, and tools that report on training.

require("torch")
local lazy = require("gtrun.base.lazy")

---Gives the loss at x, and its gradient.
---@alias optim.Objective fun(x: torch.Tensor): number, torch.Tensor

---@class optim
---@field [string] any
local optim = {}

local METHODS = [[
  sgd adam adamw muon rmsprop
  adadelta adagrad adamax asgd nag rprop
  cg lbfgs lswolfe polyinterp FistaLS cmaes de checkgrad
  ConfusionMatrix Logger
]]

_G.optim = optim
return lazy.install(optim, lazy.each("optim.", METHODS))
