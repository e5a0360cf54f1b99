-- gt.nn.GELU and gt.nn.SiLU.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local layers, torch = require("gt.nn"), require("torch")

---@param name string
---@param kernelOf fun(layer: table): string
---@return any class
---@return any parent
local function define(name, kernelOf)
  local class, parent = torch.class("gt.nn." .. name, "nn.Module", layers)

  class.kernel = kernelOf

  function class:updateOutput(input)
    check.tensor("input", input)
    kernels[kernelOf(self)](self.output, input)
    return self.output
  end

  function class:updateGradInput(input, gradOutput)
    if self.gradInput then
      check.sameSize("gradOutput", gradOutput, input)
      kernels[kernelOf(self) .. "_grad"](self.gradInput, gradOutput, input)
    end
    return self.gradInput
  end

  return class, parent
end

---The SiLU, or swish, activation: `x * sigmoid(x)`.
---@class gt.nn.SiLU : nn.Module
---@nodoc
---@field kernel function

define("SiLU", function()
  return "silu"
end)

---The GELU activation: `x` times the probability that a standard normal number is below `x`.
---@class gt.nn.GELU : nn.Module
---@field approximation? "tanh"
---@nodoc
---@field kernel function
local GELU, parent = define("GELU", function(layer)
  return layer.approximation and "gelu_tanh" or "gelu"
end)

---@param approximation? "tanh" the form that GPT-2 has; by default it is exact
function GELU:__init(approximation)
  parent.__init(self)
  if approximation ~= nil and approximation ~= "tanh" then
    errors.raise("expected 'tanh' or nothing, got %s", tostring(approximation))
  end
  self.approximation = approximation
end

return GELU
