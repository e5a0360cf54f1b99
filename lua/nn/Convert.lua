-- Converts its input to the layer's class, and from one layout to another. A layout has a letter
-- for each dimension: "b" is the batch, which an input may lack, and "bf" has flat samples.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local insert, remove, unpack = table.insert, table.remove, table.unpack

---`nn.Convert("bhwc", "bchw")` takes images with the channels last, and `nn.Convert()` only changes
---the type, for example from bytes.
---@class nn.Convert : nn.Module
---@field inputShape string
---@field outputShape string
local Convert, parent = torch.class("nn.Convert", "nn.Module", nn)

---@param inputShape? string any by default
---@param outputShape? string the same by default
function Convert:__init(inputShape, outputShape)
  parent.__init(self)
  local function batched(shape)
    return shape:find("b") and shape or "b" .. shape
  end
  self.inputShape = batched(inputShape or "b*")
  self.outputShape = batched(outputShape or self.inputShape)
  local from, to = self.inputShape, self.outputShape
  local fits = #from == #to
  for letter in from:gmatch(".") do
    fits = fits and to:find(letter, 1, true) ~= nil
  end
  if not (fits or to == "bf" or to == "fb" or to == "b" or from == "b" and #to == 2) then
    errors.raise("cannot convert the layout %s to %s", from, to)
  end
end

---@param self nn.Convert
---@param tensor torch.Tensor
---@return torch.Tensor view with the output's order of elements
---@return integer[] sizes of the output
local function arrange(self, tensor)
  local from, to = self.inputShape, self.outputShape
  if from == to then
    return tensor, tensor:size():totable()
  end
  local batch, single = from:find("b"), tensor:dim() == #from - 1
  if from == "b*" then
    from, single = "b" .. ("*"):rep(tensor:dim() - 1), false
  end
  local view = single and utils.addSingletonDimension(tensor, batch) or tensor
  if view:dim() ~= #from then
    errors.raise("expected the layout %s, got %s", from, errors.describe(tensor))
  end
  local order, count = {}, view:size(batch)
  local sizes = ({
    b = { count },
    bf = { count, view:nElement() // count },
    fb = { view:nElement() // count, count },
  })[to]
  if sizes or from == "b" then
    for d = 1, #from do
      order[#order + 1] = d ~= batch and d or nil
    end
    insert(order, to == "fb" and #from or 1, batch)
  else
    for d = 1, #to do
      order[d] = from:find(to:sub(d, d), 1, true)
    end
  end
  view = view:permute(unpack(order))
  sizes = sizes or view:size():totable()
  if single and #sizes > 1 then
    remove(sizes, (to:find("b")))
  end
  return view, sizes
end

---@param input torch.Tensor
---@return torch.Tensor output
function Convert:updateOutput(input)
  check.tensor("input", input)
  local view, sizes = arrange(self, input)
  return scratch.resize(self.output, sizes, input):copy(view)
end

---@param input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Convert:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  self.gradInput = self.gradInput:typeAs(input):resizeAs(input)
  arrange(self, self.gradInput):copy(precision.mayNarrow(gradOutput))
  return self.gradInput
end

return Convert
