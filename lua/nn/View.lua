-- Gives each sample other sizes, without a copy. It is the usual way to flatten before `nn.Linear`.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")

local concat, ipairs = table.concat, ipairs

---If the input has a multiple of the elements that the sizes ask for, that multiple becomes the
---batch: `nn.View(784)` turns N x 1 x 28 x 28 into N x 784. A batch of one looks like a single
---sample, unless `setNumInputDims` is called.
---
---```lua
---local flatten = nn.View(-1):setNumInputDims(3)
---assert(flatten:forward(torch.randn(1, 3, 4, 4)):size(2) == 48)
---```
---@class nn.View : nn.Module
---@field size torch.Storage one of the sizes may be -1
---@field numElements integer the product of the others
---@field numInputDims? integer
local View, parent = torch.class("nn.View", "nn.Module", nn)

---@param ... any sizes, or a LongStorage of them. One may be -1, for whatever is left
function View:__init(...)
  parent.__init(self)
  self:resetSize(...)
end

---Changes the sizes, and returns the layer.
---@param ... any sizes, or a torch.LongStorage of them
---@return self
function View:resetSize(...)
  local size = torch.isStorage((...)) and (...) or torch.LongStorage({ ... })
  local count, free = 1, false
  for _, length in ipairs(size:totable()) do
    if length < 1 and (free or length ~= -1) then
      errors.raise(
        "expected positive sizes and at most one -1, got %s",
        concat(size:totable(), ", ")
      )
    end
    count, free = length > 0 and count * length or count, free or length == -1
  end
  self.size, self.numElements = size, count
  return self
end

---Says how many dimensions one sample has, so that any before them are a batch, even of one.
---@param count integer
---@return self
function View:setNumInputDims(count)
  self.numInputDims = count
  return self
end

---@param size torch.Storage
---@param first integer
---@param last integer
---@return integer ...
local function spread(size, first, last)
  if first >= last then
    return size[first]
  end
  return size[first], spread(size, first + 1, last)
end

---@param input torch.Tensor
---@return torch.Tensor output
function View:updateOutput(input)
  check.tensor("input", input)
  local size, batch = self.size, 1
  local leading = self.numInputDims and input:dim() - self.numInputDims or 0
  for d = 1, leading do
    batch = batch * input:size(d)
  end
  local sample, dims = input:nElement() // batch, #size
  if sample == 0 or sample % self.numElements ~= 0 then
    errors.raise(
      "expected a multiple of %d elements in each sample, got %s",
      self.numElements,
      errors.describe(input)
    )
  end
  local repeats = sample // self.numElements
  for d = 1, dims do
    repeats = size[d] == -1 and 1 or repeats
  end
  self.output = self.output or input.new()
  if leading > 0 or repeats > 1 then
    self.output:view(input:contiguous(), batch * repeats, spread(size, 1, dims))
  else
    self.output:view(input:contiguous(), size)
  end
  return self.output
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function View:updateGradInput(input, gradOutput)
  check.tensor("gradOutput", gradOutput)
  self.gradInput = self.gradInput or gradOutput.new()
  self.gradInput:viewAs(gradOutput:contiguous(), input)
  return self.gradInput
end

---@return string
function View:__tostring__()
  return torch.type(self) .. "(" .. concat(self.size:totable(), ", ") .. ")"
end

return View
