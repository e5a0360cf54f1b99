-- Turns each index into a vector with a 1 at that place.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")

local type = type

---The output has one more dimension than the input, at the end. Indices count from 1, and a plain
---number gives a vector.
---@class nn.OneHot : nn.Module
---@field outputSize integer
local OneHot, parent = torch.class("nn.OneHot", "nn.Module", nn)

---@param outputSize integer how many classes
function OneHot:__init(outputSize)
  parent.__init(self)
  self.outputSize = check.size("outputSize", outputSize)
end

---@param input any
---@return any output
function OneHot:updateOutput(input)
  local indices, sizes = scratch.longs(self, "indices", self.output), {}
  if type(input) == "number" then
    indices:resize(1):fill(input)
  else
    check.tensor("input", input)
    precision.checkIds("indices", input, self.outputSize)
    sizes = indices:resizeAs(input):copy(input):size():totable()
  end
  sizes[#sizes + 1] = self.outputSize
  scratch
    .resize(self.output, sizes, indices)
    :zero()
    :view(-1, self.outputSize)
    :scatter(2, indices:view(-1, 1), 1)
  return self.output
end

---@param input any
---@param _gradOutput any
---@return any gradInput
function OneHot:updateGradInput(input, _gradOutput)
  if not self.gradInput then
    return nil
  end
  return type(input) == "number" and 0 or self.gradInput:resizeAs(input):zero()
end

return OneHot
