-- The optim package. Each method has a file of its own, which is loaded when it is first named.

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
