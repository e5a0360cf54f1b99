-- The base class of containers that change how their one module behaves.

local liveness = require("nn.internal.liveness")
local nn, torch = require("nn"), require("torch")

local tostring = tostring

---@class nn.Decorator : nn.Container
local Decorator, parent = torch.class("nn.Decorator", "nn.Container", nn)

---@param module nn.Module
function Decorator:__init(module)
  parent.__init(self)
  self:add(module)
end

---@param input any
---@return any output
function Decorator:updateOutput(input)
  self.output = self.modules[1]:updateOutput(input)
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function Decorator:updateGradInput(input, gradOutput)
  self.gradInput = self.modules[1]:updateGradInput(input, gradOutput)
  return self.gradInput
end

---One pass through the module, unless a subclass has changed what either of the two does.
---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Decorator:backward(input, gradOutput, scale)
  if
    self.updateGradInput ~= Decorator.updateGradInput
    or self.accGradParameters ~= Decorator.accGradParameters
  then
    return parent.backward(self, input, gradOutput, scale)
  end
  local _ <close> = liveness.enter(self, gradOutput)
  self.gradInput = liveness.chain(self.modules, 1, 1, input, gradOutput, scale or 1)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function Decorator:accGradParameters(input, gradOutput, scale)
  self.modules[1]:accGradParameters(input, gradOutput, scale or 1)
end

---@param input any
---@param gradOutput any
---@param rate number
function Decorator:accUpdateGradParameters(input, gradOutput, rate)
  self.modules[1]:accUpdateGradParameters(input, gradOutput, rate)
end

---@return string
function Decorator:__tostring__()
  return torch.type(self) .. " @ " .. tostring(self.modules[1])
end

---@param input any
---@param gradOutput any
---@param rate number
function Decorator:sharedAccUpdateGradParameters(input, gradOutput, rate)
  self.modules[1]:sharedAccUpdateGradParameters(input, gradOutput, rate)
end

---Makes a class with another parent pass its work on to its first module too.
---@param class table
---@nodoc
function Decorator.decorate(class)
  for name in
    ([[
      updateOutput updateGradInput accGradParameters accUpdateGradParameters
      sharedAccUpdateGradParameters __tostring__
    ]]):gmatch("%S+")
  do
    class[name] = Decorator[name]
  end
end

return Decorator
