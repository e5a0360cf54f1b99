-- Converts its input to another class, and the gradient back.

local check = require("nn.internal.check")
local copy = require("nn.internal.copy")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

---As a model's first layer, `nn.Copy("torch.FloatTensor", "torch.CudaTensor")` moves each batch to
---the GPU.
---@class nn.Copy : nn.Module
---@field forceCopy? boolean copy even between tensors of one class
---@field dontCast? boolean keep both classes when `type` is called
local Copy, parent = torch.class("nn.Copy", "nn.Module", nn)

---@param inputType? string a class's name; that of `torch.Tensor` by default
---@param outputType? string likewise
---@param forceCopy? boolean true copies even between tensors of one class; false by default
---@param dontCast? boolean true keeps both classes when the model is converted; false by default
function Copy:__init(inputType, outputType, forceCopy, dontCast)
  parent.__init(self)
  self.gradInput = copy.tensorClass(inputType or self._type).new()
  self.output = copy.tensorClass(outputType or self._type).new()
  self.forceCopy, self.dontCast = forceCopy, dontCast
  self.passes = not forceCopy and self.output:type() == self.gradInput:type()
end

---@param self nn.Copy
---@param result torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor result or, if it passes through, the source itself, which callers may keep
local function transfer(self, result, source)
  if self.passes then
    result:set(source)
    return source
  end
  return result:resizeAs(source):copy(source)
end

---@param input torch.Tensor
---@return torch.Tensor output
function Copy:updateOutput(input)
  check.tensor("input", input)
  return transfer(self, self.output, input)
end

---@param _input torch.Tensor
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function Copy:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.tensor("gradOutput", gradOutput)
  return transfer(self, self.gradInput, precision.mayNarrow(gradOutput))
end

---@param name? string
---@param cache? table
---@return any
function Copy:type(name, cache)
  return name and self.dontCast and self or parent.type(self, name, cache)
end

return Copy
