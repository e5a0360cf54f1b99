-- The base class of every layer and model.

local copy = require("nn.internal.copy")
local errors = require("gtrun.base.errors")
local flat = require("gtrun.base.flat")
local given = require("nn.internal.given")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local repeats = require("nn.internal.repeats")

local placed = repeats.placed
local ipairs, pairs, select, type = ipairs, pairs, select, type
local classOf = debug.getmetatable

---A module turns an input into an output with `forward`. `backward` then takes the gradient of the
---loss with respect to that output, returns the gradient with respect to the input, and *adds* the
---gradients of the parameters to `gradWeight` and `gradBias`. Inputs are tensors, or nested tables
---of them.
---
---To write a layer, subclass this with `torch.class`, and define `updateOutput`, `updateGradInput`
---and, if it has parameters, `accGradParameters`. Parameters are found by name: call them `weight`
---and `bias`, and their gradients `gradWeight` and `gradBias`, or else override `parameters`.
---
---```lua
---local Scale, parent = torch.class("nn.Scale", "nn.Module")
---function Scale:__init()
---  parent.__init(self)
---  self.weight, self.gradWeight = torch.ones(1), torch.zeros(1)
---end
---function Scale:updateOutput(input)
---  return self.output:mul(input, self.weight[1])
---end
---function Scale:updateGradInput(input, gradOutput)
---  return self.gradInput:mul(gradOutput, self.weight[1])
---end
---function Scale:accGradParameters(input, gradOutput, scale)
---  self.gradWeight:add(scale * gradOutput:dot(input))
---end
---assert(nn.Jacobian.testJacobian(nn.Scale(), torch.randn(5)) < 1e-6)
---```
---@class nn.Module
---@field output any the result of the last `forward`, which the next one overwrites
---@field gradInput any the result of the last `backward`. Set a first layer's to nil to skip it
---@field [string] any
local Module = torch.class("nn.Module", nil, nn)

function Module:__init()
  self.gradInput = torch.Tensor()
  self.output = torch.Tensor()
  self._type = self.output:type()
end

---For subclasses to define: computes the output, stores it in `self.output` and returns it. Scripts
---call `forward`.
---@param _input any
---@return any output
function Module:updateOutput(_input)
  return self.output
end

---For subclasses to define: computes the gradient of the loss with respect to the input, stores it
---in `self.gradInput` and returns it. It follows `updateOutput` on the same input, so it may read
---`self.output`.
---@param _input any
---@param _gradOutput any
---@return any gradInput
function Module:updateGradInput(_input, _gradOutput)
  return self.gradInput
end

---For subclasses with parameters to define: adds `scale` times their gradients to `gradWeight` and
---`gradBias`. It follows `updateGradInput`.
---@param _input any
---@param _gradOutput any
---@param _scale? number 1 by default
function Module:accGradParameters(_input, _gradOutput, _scale) end

---Computes the output for an input. The result is the module's own buffer, `self.output`, which the
---next call overwrites: `clone` it to keep it.
---@param input any a tensor of the module's type and device, or a table of them
---@return torch.Tensor|any output
function Module:forward(input)
  given.input = input
  if not placed[self] then
    repeats.placeNamed(self)
  end
  return self:updateOutput(input)
end

---Backpropagation. Returns the gradient of the loss with respect to the input, and adds those of
---the parameters to `gradWeight` and `gradBias`. They keep adding up over calls, so clear them
---before each step, with `zeroGradParameters`.
---@param input any the one that the last `forward` was given
---@param gradOutput any the gradient of the loss with respect to the output, as a criterion's
---`backward` gives it
---@param scale? number multiplies the parameters' gradients; 1 by default
---@return torch.Tensor|any gradInput
function Module:backward(input, gradOutput, scale)
  self:updateGradInput(input, gradOutput)
  self:accGradParameters(input, gradOutput, scale or 1)
  return self.gradInput
end

---`backward` and a step of gradient descent in one, which leaves `gradWeight` and `gradBias` alone.
---@param input any
---@param gradOutput any
---@param rate number the learning rate
---@return any gradInput
function Module:backwardUpdate(input, gradOutput, rate)
  self:updateGradInput(input, gradOutput)
  self:accUpdateGradParameters(input, gradOutput, rate)
  return self.gradInput
end

---`accUpdateGradParameters` for a module whose parameters are its own: the step goes straight into
---them.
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

---`accUpdateGradParameters` for a module that shares parameters: it goes through `gradWeight` and
---`gradBias`, and overwrites them.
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

---The second half of `backwardUpdate`: subtracts `rate` times their gradients from the parameters.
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

---Lists the tensors that learn, which leaves out frozen ones, and their gradients in the same
---order. A layer without parameters returns nothing.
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

---Sets the gradients of all parameters to zero.
function Module:zeroGradParameters()
  local parameters, gradients = self:parameters()
  if gradients then
    for i, gradient in pairs(gradients) do
      precision.markParameters(parameters and parameters[i])
      precision.keepTrue(gradient):zero()
    end
  end
end

---A step of plain gradient descent: `parameter = parameter - rate * gradient`.
---@param rate number
function Module:updateParameters(rate)
  local parameters, gradients = self:parameters()
  if parameters and gradients then
    for i, gradient in pairs(gradients) do
      precision.descend(parameters[i], gradient, rate)
    end
  end
end

---`nn.Module.flatten(tensors): torch.Tensor` Moves a list of tensors into one vector, which it
---returns. They become views of it.
Module.flatten = flat.flatten

---All parameters as one vector and their gradients as another, which is what `optim` takes. The
---layers' tensors become views of these, and a second call on an unchanged model gives the same
---memory. Call it after the last conversion, such as `:cuda()`: optimising a vector that a
---conversion has detached from its model is an error.
---@return torch.Tensor parameters
---@return torch.Tensor gradParameters
function Module:getParameters()
  return flat.flattenModel(self)
end

---Puts the module, and all inside it, in training mode, in which a new module starts. Dropout then
---drops, and batch normalisation uses the batch's statistics.
function Module:training()
  self.train = true
end

---Puts the module, and all inside it, in evaluation mode. Call it before testing or inference.
function Module:evaluate()
  self.train = false
end

---Initialises the parameters again, at random.
---@param _deviation? number their standard deviation; by default as the constructor chose it
function Module:reset(_deviation) end

---Ties parameters: makes the named tensors views of those of `other`, which has the same structure.
---@param other nn.Module
---@param ... string names, usually "weight", "bias", "gradWeight" and "gradBias"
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

---A deep copy. Cuda tensors land on the current device, unless the copy shares fields.
---@param ... string names of fields to share with the original, as for `share`
---@return self
function Module:clone(...)
  local sharing = select("#", ...) > 0
  local clone = copy.deep(self, {}, sharing)
  if sharing then
    clone:share(self, ...)
  end
  return clone
end

---Converts every tensor in the module, in place, and returns the module. Tensors that shared a
---storage still do. With no name, returns the name of its tensors' class.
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

---`nn.Module:cuda(): self`, `cudaHalf`, `cudaBFloat16`, `cudaDouble`, `float`, `double`, `half`,
---`bfloat16`
---Converts the module in place, as `type` does. The first four move it to the current GPU, where
---`cuda` means 32-bit floats, and the others to the CPU.

copy.addConversions(Module)

---Drops the activations and other buffers, which makes a saved model much smaller.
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

---Calls `visit` on this module and then on every module inside it.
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

---Lists this module and every module inside it, depth first.
---@return nn.Module[] modules
function Module:listModules()
  local list = { self }
  for _, child in ipairs(self.modules or {}) do
    local inner = child:listModules()
    table.move(inner, 1, #inner, #list + 1, list)
  end
  return list
end

---Finds the modules of one class at any depth, and the container of each.
---@param name string such as "nn.Linear"; subclasses do not match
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

---Saves the module's fields, for `torch.save`. Its first parameter is not called `self`, here or in
---`read`, so that a file's errors are not blamed on the layer.
---@param module nn.Module
---@param file table
---@nodoc
function Module.write(module, file)
  local fields = {}
  for key, value in pairs(module) do
    fields[key] = value
  end
  file:writeObject(fields)
end

---Sets the fields that `write` saved, for `torch.load`.
---@param module nn.Module
---@param file table
---@nodoc
function Module.read(module, file)
  for key, value in pairs(file:readObject()) do
    module[key] = value
  end
end

return Module
