-- Takes {tensor, indices}, and copies those slices along a dimension.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

---    output = x:index(dimension, indices)
---@class nn.Index : nn.Module
---@field dimension integer
local Index, parent = torch.class("nn.Index", "nn.Module", nn)

---@param dimension integer
function Index:__init(dimension)
  parent.__init(self)
  self.dimension, self.gradInput = check.size("the dimension", dimension), {}
end

---@param input any
---@return torch.Tensor output
function Index:updateOutput(input)
  check.pair("input", input)
  return self.output:index(input[1], self.dimension, input[2])
end

---@param input any
---@param gradOutput torch.Tensor
---@return any gradInput
function Index:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  local gradInput = scratch.list(self.gradInput, input)
  gradInput[1]:resizeAs(input[1]):zero():indexAdd(self.dimension, input[2], gradOutput)
  gradInput[2]:resizeAs(input[2]):zero()
  return gradInput
end

return Index
