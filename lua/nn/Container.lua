-- The base class of modules that hold others.

local liveness = require("nn.internal.liveness")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local repeats = require("nn.internal.repeats")

local ipairs, move, select, type = ipairs, table.move, select, type

---Conversions, `training`, `evaluate`, `parameters` and the like reach every module inside.
---`#container` is their number.
---@class nn.Container : nn.Module
---@field modules nn.Module[] the modules that it holds
---@nodoc
---@field sharesBuffers? boolean set by gt.shareBuffers
---@field sharesOutputs? boolean set by optnet
---@field callsChildrenOnce? function a `backward` that does so, and writes no gradient itself
---@field hidesLayers? boolean no script is to read the gradInput of its modules
local Container, parent = torch.class("nn.Container", "nn.Module", nn)

function Container:__init()
  parent.__init(self)
  self.modules = {}
end

---Raises if a newcomer is not a module.
---@param ... any the newcomer, if there is one
---@nodoc
function Container:checkChange(...)
  local module = ...
  repeats.doubtAll()
  if select("#", ...) > 0 and not (type(module) == "table" and module.updateOutput) then
    errors.raise("expected a module to add, got %s", errors.describe(module))
  elseif module and module == torch.getconstructortable(module.__typename or "") then
    errors.raise("expected a module to add, got the class %s; call it", module.__typename)
  end
end

---Raises if `add` was given a second module, which it would drop.
---@param surplus any
---@nodoc
function Container:checkAlone(surplus)
  if type(surplus) == "table" and surplus.updateOutput then
    errors.raise("add takes one module, and also got %s; add each in turn", torch.type(surplus))
  end
end

---Appends a module, and returns the container, so that calls chain.
---@param module nn.Module? nil adds nothing, as in Torch7, where subclasses count on it
---@return self
function Container:add(module, ...)
  Container.checkAlone(self, ...)
  if module == nil then
    if self.__typename:find("^nn%.") then
      errors.warnOnce("add nil", "add was given nil, and adds nothing")
    end
    return self
  end
  self:checkChange(module)
  self.modules[#self.modules + 1] = module
  return self
end

---The module at that place, counting from 1.
---@param index integer
---@return nn.Module?
function Container:get(index)
  return self.modules[index]
end

---How many modules it holds.
---@return integer
function Container:size()
  return #self.modules
end

Container.__len__ = Container.size

---Calls a child's method. Errors name the child's place without any help from here.
---@param module nn.Module
---@param _index integer
---@param method string
---@param ... any
---@return any
function Container:rethrowErrors(module, _index, method, ...)
  return (module[method](module, ...))
end

---As `nn.Module:forward`. A module that stands in several places of the model keeps the first, and
---from now on each other place holds a copy with the same parameters and gradients, which follows
---its settings.
---@param input any
---@return any output
function Container:forward(input)
  repeats.separate(self)
  return parent.forward(self, input)
end

---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Container:backward(input, gradOutput, scale)
  local _ <close> = liveness.enter(self, gradOutput)
  return parent.backward(self, input, gradOutput, scale)
end

---Calls `visit` on each module that it holds directly.
---@param visit fun(module: nn.Module) called on each direct child
function Container:applyToModules(visit)
  for _, module in ipairs(self.modules) do
    visit(module)
  end
end

---@param method string
---@return fun(self: nn.Container) forwarder calls that method of each child
local function forEachChild(method)
  local function call(module)
    module[method](module)
  end
  return function(self)
    self:applyToModules(call)
  end
end

Container.zeroGradParameters = forEachChild("zeroGradParameters")

---@param deviation? number
function Container:reset(deviation)
  self:applyToModules(function(module)
    module:reset(deviation)
  end)
end

---@param container nn.Container
---@param rate number
---@param applied table<torch.Tensor, boolean> gradients
local function step(container, rate, applied)
  container:applyToModules(function(module)
    if module.updateParameters == Container.updateParameters then
      return step(module --[[@as nn.Container]], rate, applied)
    end
    local _, gradients = module:parameters()
    local repeated = gradients and gradients[1] ~= nil
    for _, gradient in ipairs(gradients or {}) do
      repeated, applied[gradient] = repeated and applied[gradient], true
    end
    if not repeated then
      module:updateParameters(rate)
    end
  end)
end

---A step of gradient descent. The gradient of a module that stands in several places already holds
---their sum, so it is applied once.
---@param rate number
function Container:updateParameters(rate)
  step(self, rate, {})
end

local trainChildren, evaluateChildren = forEachChild("training"), forEachChild("evaluate")

function Container:training()
  trainChildren(self)
  parent.training(self)
end

function Container:evaluate()
  evaluateChildren(self)
  parent.evaluate(self)
end

---@param other nn.Container
---@param ... string
---@return self
function Container:share(other, ...)
  for i, module in ipairs(self.modules) do
    module:share(other.modules[i], ...)
  end
  return self
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradParameters
function Container:parameters()
  local parameters, gradients = {}, {}
  for _, module in ipairs(self.modules) do
    local own, ownGradients = module:parameters()
    if own then
      move(own, 1, #own, #parameters + 1, parameters)
    end
    if ownGradients then
      move(ownGradients, 1, #ownGradients, #gradients + 1, gradients)
    end
  end
  return parameters, gradients
end

---@return self
function Container:clearState()
  parent.clearState(self)
  for _, module in ipairs(self.modules) do
    module:clearState()
  end
  return self
end

return Container
