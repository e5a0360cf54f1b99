-- Copies one slice of the input. A negative dimension or index counts from the last.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

---    output = input:select(dimension, index)
---@class nn.Select : nn.Module
---@field dimension integer
---@field index integer
local Select, parent = torch.class("nn.Select", "nn.Module", nn)

---@param dimension integer counts the batch's too
---@param index integer
function Select:__init(dimension, index)
  parent.__init(self)
  self.dimension, self.index =
    check.number("the dimension", dimension), check.number("the index", index)
end

---@param self nn.Select
---@param tensor torch.Tensor
---@return torch.Tensor view
local function slice(self, tensor)
  local dim = check.dimension(tensor, self.dimension)
  local index = self.index < 0 and tensor:size(dim) + 1 + self.index or self.index
  return tensor:dim() == 1 and tensor:narrow(1, index, 1) or tensor:select(dim, index)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Select:updateOutput(input)
  check.tensor("input", input)
  local part = slice(self, input)
  return self.output:resizeAs(part):copy(part)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Select:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  slice(self, self.gradInput:resizeAs(input):zero()):copy(gradOutput)
  return self.gradInput
end

return Select
