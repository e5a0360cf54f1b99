-- The base class of layers.

local copy = require("nn.internal.copy")
local errors = require("gtrun.base.errors")
local flat = require("gtrun.base.flat")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")

local ipairs, pairs, select, type = ipairs, pairs, select, type
local classOf = debug.getmetatable

---@class nn.Module
---@field output any overwritten by the next forward
---@field gradInput any set it to nil to skip that gradient
---@field [string] any
local Module = torch.class("nn.Module", nil, nn)

function Module:__init()
  self.gradInput = torch.Tensor()
  self.output = torch.Tensor()
  self._type = self.output:type()
end

---@param _input any
---@return any output
function Module:updateOutput(_input)
  return self.output
end

---@param _input any
---@param _gradOutput any
---@return any gradInput
function Module:updateGradInput(_input, _gradOutput)
  return self.gradInput
end

---Adds `scale` times the gradient of the parameters to gradWeight and gradBias.
---@param _input any
---@param _gradOutput any
---@param _scale? number
function Module:accGradParameters(_input, _gradOutput, _scale) end

---@param input any
---@return any output
function Module:forward(input)
  return self:updateOutput(input)
end

---@param input any the one that forward was given
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Module:backward(input, gradOutput, scale)
  self:updateGradInput(input, gradOutput)
  self:accGradParameters(input, gradOutput, scale or 1)
  return self.gradInput
end

---Backward and a step of gradient descent, without using gradWeight and gradBias.
---@param input any
---@param gradOutput any
---@param rate number
---@return any gradInput
function Module:backwardUpdate(input, gradOutput, rate)
  self:updateGradInput(input, gradOutput)
  self:accUpdateGradParameters(input, gradOutput, rate)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param rate number
function Module:defaultAccUpdateGradParameters(input, gradOutput, rate)
  local gradWeight, gradBias = self.gradWeight, self.gradBias
  local _ <close> = setmetatable({}, {
    __close = function()
      self.gradWeight, self.gradBias = gradWeight, gradBias
    end,
  })
  if not precision.exactUpTo[classOf(self.weight or self.bias)] then
    self.gradWeight, self.gradBias = self.weight, self.bias
    self:accGradParameters(input, gradOutput, -rate)
    return
  end
  -- Added straight to 16-bit parameters, a small step would be rounded away.
  local function zeros(name)
    local like, scratch = self[name], require("nn.internal.scratch")
    return like
      and precision.keepTrue(scratch.like(self, name .. "Step", like):resizeAs(like)):zero()
  end
  self.gradWeight, self.gradBias = zeros("weight"), zeros("bias")
  self:accGradParameters(input, gradOutput, 1)
  for parameters, gradient in pairs({ weight = self.gradWeight, bias = self.gradBias }) do
    precision.descend(self[parameters], gradient, rate)
  end
end

---@param input any
---@param gradOutput any
---@param rate number
function Module:sharedAccUpdateGradParameters(input, gradOutput, rate)
  if self:parameters() then
    self:zeroGradParameters()
    self:accGradParameters(input, gradOutput, 1)
    self:updateParameters(rate)
  end
end

---@param input any
---@param gradOutput any
---@param rate number
function Module:accUpdateGradParameters(input, gradOutput, rate)
  if self.shared or self.frozen then
    self:sharedAccUpdateGradParameters(input, gradOutput, rate)
  else
    self:defaultAccUpdateGradParameters(input, gradOutput, rate)
  end
end

local LEARNT = { "weight", "gradWeight", "bias", "gradBias" }

---The parameters that learn, which leaves out frozen ones.
---@return torch.Tensor[]? parameters
---@return torch.Tensor[]? gradParameters
function Module:parameters()
  if self.frozen then
    return require("nn.internal.freezing").learning(self, LEARNT)
  elseif self.weight and self.bias then
    return { self.weight, self.bias }, { self.gradWeight, self.gradBias }
  elseif self.weight then
    return { self.weight }, { self.gradWeight }
  elseif self.bias then
    return { self.bias }, { self.gradBias }
  end
end

---All parameters by name, frozen ones too. A pretrained model has the names and shapes of its file.
---Other layers go by their `name` if they have one, or else by their place: "2.1.weight" is the
---weight of the first module of the second. A tied parameter has only its first name. The tensors
---are views, so take them after `getParameters`.
---@return table<string, torch.Tensor> parameters
---@return table<string, torch.Tensor> gradients of those that are not frozen
---@return string[] names in the model's order
function Module:namedParameters()
  local parameters, gradients, names = {}, {}, {}
  for i, entry in ipairs((require("nn.internal.naming").distinct(self))) do
    names[i], parameters[entry.name], gradients[entry.name] =
      entry.name, entry.tensor, entry.gradient
  end
  return parameters, gradients, names
end

---Stops parameters from learning. `parameters` and `getParameters` then leave them out, and their
---gradients take no memory and no time. Call it before `getParameters`.
---@param ... string Lua patterns of names, as `namedParameters` gives them; with none, all
---@return self
function Module:freeze(...)
  require("nn.internal.freezing").set("freeze", self, true, table.pack(...))
  return self
end

---Lets frozen parameters learn again. Call `getParameters` after it.
---@param ... string Lua patterns of names; with none, all
---@return self
function Module:unfreeze(...)
  require("nn.internal.freezing").set("unfreeze", self, false, table.pack(...))
  return self
end

function Module:zeroGradParameters()
  local parameters, gradients = self:parameters()
  if gradients then
    for i, gradient in pairs(gradients) do
      precision.markParameters(parameters and parameters[i])
      precision.keepTrue(gradient):zero()
    end
  end
end

---@param rate number
function Module:updateParameters(rate)
  local parameters, gradients = self:parameters()
  if parameters and gradients then
    for i, gradient in pairs(gradients) do
      precision.descend(parameters[i], gradient, rate)
    end
  end
end

Module.flatten = flat.flatten

---All parameters as one vector, and their gradients as another. The layers' tensors become views
---of these. A second call on an unchanged model gives the same memory.
---@return torch.Tensor parameters
---@return torch.Tensor gradParameters
function Module:getParameters()
  return flat.flattenModel(self)
end

function Module:training()
  self.train = true
end

function Module:evaluate()
  self.train = false
end

---Draws new parameters.
---@param _deviation? number
function Module:reset(_deviation) end

---Makes the named tensors views of those of `other`.
---@param other nn.Module
---@param ... string
---@return self
function Module:share(other, ...)
  for _, name in ipairs({ ... }) do
    if self[name] ~= nil then
      if not torch.isTensor(other[name]) then
        errors.raise(
          "cannot share %s, which in the other is %s",
          name,
          errors.describe(other[name])
        )
      end
      self[name]:set(other[name])
      self.shared, other.shared = true, true
    end
  end
  return self
end

---A deep copy. As in Torch7, Cuda tensors land on the current device; but a copy that shares
---fields stays beside them.
---@param ... string fields to share with the original
---@return self
function Module:clone(...)
  local sharing = select("#", ...) > 0
  local clone = copy.deep(self, {}, sharing)
  if sharing then
    clone:share(self, ...)
  end
  return clone
end

---Converts every tensor in the module; with no name, tells its type.
---@param name? string such as "torch.FloatTensor"
---@param cache? table give the same one to keep sharing between modules
---@return any
function Module:type(name, cache)
  if not name then
    return self._type
  end
  copy.convertFields(self, name, cache)
  self._type = name
  return self
end

copy.addConversions(Module)

---Drops the activations. Tensors are replaced rather than emptied, as they may be the caller's.
---@return self
function Module:clearState()
  self._scratch = nil
  for _, name in ipairs({ "output", "gradInput" }) do
    local value = self[name]
    self[name] = torch.isTensor(value) and value.new() or type(value) == "table" and {} or nil
  end
  return self
end

---@param input any
---@param gradOutput? any
---@return any output
---@return any gradInput if gradOutput was given
function Module:__call__(input, gradOutput)
  self:forward(input)
  if not gradOutput then
    return self.output
  end
  self:backward(input, gradOutput)
  return self.output, self.gradInput
end

---Calls `visit` on this module and then on all inside it.
---@param visit fun(module: nn.Module)
function Module:apply(visit)
  visit(self)
  for _, child in ipairs(self.modules or {}) do
    child:apply(visit)
  end
end

---Puts what `substitute` returns in the place of each module, from the outside in.
---@param substitute fun(module: nn.Module): nn.Module
---@return nn.Module
function Module:replace(substitute)
  local result = substitute(self)
  for i, child in ipairs(self.modules or {}) do
    local replacement = child:replace(substitute)
    if replacement ~= child and self.checkChange then
      self:checkChange(replacement)
    end
    self.modules[i] = replacement
  end
  return result
end

---@return nn.Module[] modules this one and all inside it
function Module:listModules()
  local list = { self }
  for _, child in ipairs(self.modules or {}) do
    local inner = child:listModules()
    table.move(inner, 1, #inner, #list + 1, list)
  end
  return list
end

---@param name string of a class, matched exactly
---@param container? nn.Module the one that holds this module
---@return nn.Module[] found
---@return nn.Module[] containers of each
function Module:findModules(name, container)
  local found, containers = {}, {}
  if torch.typename(self) == name then
    found[1], containers[1] = self, container or self
  end
  for _, child in ipairs(self.modules or {}) do
    local inner, around = child:findModules(name, self)
    table.move(inner, 1, #inner, #found + 1, found)
    table.move(around, 1, #around, #containers + 1, containers)
  end
  return found, containers
end

---Not `self` here or in read: a file's errors are not the layer's.
---@param module nn.Module
---@param file table
function Module.write(module, file)
  local fields = {}
  for key, value in pairs(module) do
    fields[key] = value
  end
  file:writeObject(fields)
end

---@param module nn.Module
---@param file table
function Module.read(module, file)
  for key, value in pairs(file:readObject()) do
    module[key] = value
  end
end

return Module
