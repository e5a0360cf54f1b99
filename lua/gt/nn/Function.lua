-- A module that is only a forward pass, whose backward is derived.

local isInstance = require("gtrun.base.isInstance")
local Sweep = require("gt.grad.sweep")
local call = require("gt.grad.call")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local lastForward = require("gt.nn.lastForward")
local layers, torch = require("gt.nn"), require("torch")
local lifetime = require("gt.grad.lifetime")
local modules = require("gt.grad.modules")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local precision = require("gtrun.base.precision")
local tape = require("gt.grad.tape")
local tree = require("gt.grad.tree")

local isTensor = torch.isTensor

---A module whose forward is `f(input, parameters)`, run by the rules of gt.grad.
---@class gt.nn.Function : nn.Container
---@field f fun(input: any, parameters: any): any
---@field weights any the parameters as they were given, with each module's place holding its index
---@field gradWeights any their gradients, in the same form
---@field paths string[] of the tensors in those
---@field modules nn.Module[] those among the parameters
local Function, parent = torch.class("gt.nn.Function", "nn.Container", layers)

---@class gt.nn.Function.Pass what the last forward recorded. No copy or saved file has it.
---@field tape gt.grad.Tape
---@field inputs any[] the versions, by their place in the input; false for one that has no gradient
---@field leaves gt.grad.Leaves
---@field outputs torch.Tensor[] traced
---@field versions gt.grad.Node[] of those
---@field pending? { sweep: gt.grad.Sweep, gradOutput: any } for accGradParameters

---@type table<gt.nn.Function, gt.nn.Function.Pass>
local passes = setmetatable({}, { __mode = "k" })

---@param value any
---@param swap fun(value: table): any gives nil for a table that is only to be entered
---@return any copy
local function withModulesSwapped(value, swap)
  if type(value) ~= "table" then
    return value
  end
  local copy = swap(value)
  if not copy and not torch.typename(value) then
    copy = setmetatable({}, getmetatable(value))
    for key, item in require("pl.tablex").sort(value, tree.precedes) do
      copy[key] = withModulesSwapped(item, swap)
    end
  end
  return copy or value
end

---Makes each tensor a field too, named by its path, as `namedParameters` and `freeze` expect.
---@param self gt.nn.Function
---@param path string such as ".layers.1.w"
---@param weight any
---@param gradient any
local function addFields(self, path, weight, gradient)
  if isTensor(gradient) then
    self["weights" .. path], self["gradWeights" .. path] = weight, gradient
    table.insert(self.paths, path)
  elseif gradient then
    for key, item in require("pl.tablex").sort(gradient, tree.precedes) do
      addFields(self, path .. "." .. tostring(key), weight[key], item)
    end
  end
end

Function.optionalGradients = true

---@param f fun(input: any, parameters: any): any gives a tensor, or nested tables of them
---@param parameters? any a tensor, or nested tables of tensors and modules, which are not copied
function Function:__init(f, parameters)
  parent.__init(self)
  self.f = fields.one("gt.nn.Function", "the first argument", fields.callback, f)
  self.weights = withModulesSwapped(parameters, function(value)
    return isInstance(value, "nn.Module") and { childAt = #self:add(value).modules } or nil
  end)
  local made = {}
  self.gradWeights = tree.mapParameters(self.weights, function(weight)
    made[weight] = made[weight] or ops.isFloating(weight) and weight.new():resizeAs(weight):zero()
    return made[weight] or nil
  end, true)
  self.paths = {}
  addFields(self, "", self.weights, self.gradWeights)
  local first = self:parameters()[1]
  self._type = first and first:type() or self._type
end

---@param self gt.nn.Function
---@param weights any
---@return any parameters as `f` gets them
local function withChildren(self, weights)
  return self.modules[1]
      and withModulesSwapped(weights, function(value)
        return self.modules[rawget(value, "childAt")]
      end)
    or weights
end

---@param self gt.nn.Function
---@return torch.Tensor[] weights its own that are learnt, each once
---@return torch.Tensor[] gradients
local function ownParameters(self)
  local weights, gradients, seen = {}, {}, {}
  for _, path in ipairs(self.paths) do
    local weight = self["weights" .. path]
    if not (seen[weight] or self.frozen and self.frozen["weights" .. path]) then
      weights[#weights + 1], gradients[#weights + 1] = weight, self["gradWeights" .. path]
      seen[weight] = true
    end
  end
  return weights, gradients
end

---@return torch.Tensor[] parameters its own in the order of their keys, and then its modules'
---@return torch.Tensor[] gradParameters
function Function:parameters()
  local weights, gradients = ownParameters(self)
  local inner, innerGradients = parent.parameters(self)
  table.move(inner, 1, #inner, #weights + 1, weights)
  return weights, table.move(innerGradients, 1, #innerGradients, #gradients + 1, gradients)
end

for _, method in ipairs({ "zeroGradParameters", "updateParameters" }) do
  Function[method] = require("nn").Module[method]
end

---"weight" and "gradWeight" stand for all its own parameters and for their gradients.
---@param other gt.nn.Function
---@param ... string
---@return self
function Function:share(other, ...)
  for _, name in ipairs({ ... }) do
    local which = (name == "weight" or name == "weights") and 1 or name:find("^gradWeights?$") and 2
    local theirs = which and select(which, ownParameters(other))
    for i, tensor in ipairs(which and select(which, ownParameters(self)) or {}) do
      tensor:set(theirs[i])
      self.shared, other.shared = true, true
    end
  end
  return parent.share(self, other, ...)
end

---@param old any
---@param like torch.Tensor
---@return torch.Tensor buffer with its class, device and size
local function buffer(old, like)
  local fits = isTensor(old) and old.new == like.new
  local device = fits and old:getDevice()
  return ((device == 0 or device == like:getDevice()) and old or like.new()):resizeAs(like)
end

---@param self gt.nn.Function
---@param pass gt.nn.Function.Pass
---@param input any
local function trace(self, pass, input)
  local weights
  weights, pass.leaves = call.enter(self.weights, 1)
  pass.inputs, pass.outputs, pass.versions, pass.pending = {}, {}, {}, nil
  local traced = tree.map(input, function(tensor)
    local wanted = self.gradInput ~= nil and ops.isFloating(tensor)
    local argument, version = tensor, nil
    if tensor:dim() > 0 then
      argument, version = tape.argument(tensor, wanted and 1 or 0)
    end
    pass.inputs[#pass.inputs + 1] = version or false
    return argument
  end)
  local output = native.traced(self.f, traced, withChildren(self, weights))
  self.output = tree.map(output, function(tensor, old)
    table.insert(pass.outputs, native.alias(tensor))
    table.insert(pass.versions, tape.read(tensor) or false)
    return buffer(old, tensor):copy(tensor)
  end, self.output)
  if not pass.outputs[1] then
    errors.raise("expected the function to give tensors, got %s", errors.describe(output))
  end
  lifetime.learn(pass.tape)
  modules.endForward(pass.tape)
end

---@param input any
---@return any output
function Function:updateOutput(input)
  if not self.f then
    errors.raise("torch.load left its function out; pass {functions = true}, or set the field f")
  elseif native.is_on() then -- traced through, for a second derivative
    self.output = modules.broadcasting(self.f, input, withChildren(self, self.weights))
    return self.output
  end
  local pass = passes[self] or { tape = tape.new() }
  if not pass.tape.history[1] then
    modules.watch()
  end
  passes[self], pass.tape.owned = nil, {}
  for _, child in ipairs(self.modules) do
    pass.tape.owned[child] = true
  end
  tape.open(pass.tape, 1)
  tape.run(pass.tape, trace, self, pass, input)
  passes[self] = pass
  lastForward.note(self, input)
  return self.output
end

---@param pass gt.nn.Function.Pass
---@param gradOutputs any[]
---@return gt.grad.Sweep
local function sweepBack(pass, gradOutputs)
  local sweep = Sweep.new(1, true)
  for i, output in ipairs(pass.outputs) do
    local version, gradient = pass.versions[i], gradOutputs[i]
    if version and version.levels & 1 == 1 then
      if
        not (
          isTensor(gradient)
          and gradient.new == output.new
          and gradient:nElement() == output:nElement()
        )
      then
        errors.raise(
          "expected gradOutput to be %s, got %s",
          errors.describe(output),
          errors.describe(gradient)
        )
      end
      sweep:add(version, output, ops.reshape(gradient, output))
    end
  end
  local _ <close> = precision.sweep(precision.halfOps() ~= pass.tape.halfOps)
  sweep:run(1)
  return sweep
end

---@param self gt.nn.Function
---@param input any
---@param gradOutput any
---@param scale? number for the modules inside it; nil leaves theirs to accGradParameters
---@return gt.nn.Function.Pass
local function differentiate(self, input, gradOutput, scale)
  local pass = passes[self] or self:updateOutput(input) and passes[self]
  lastForward.check(self, input)
  pass.tape.slots = pass.tape.forwardSlots
  pass.tape.scale, pass.tape.deferred = scale, not scale and {} or nil
  local sweep = tape.run(pass.tape, sweepBack, pass, tree.twins(self.output, gradOutput))
  pass.pending = { sweep = sweep, gradOutput = gradOutput }
  return pass
end

---@param self gt.nn.Function
---@param pass gt.nn.Function.Pass
---@param input any
local function writeGradInput(self, pass, input)
  local sweep, i = pass.pending.sweep, 0
  self.gradInput = self.gradInput
    and tree.map(input, function(tensor, old)
      i = i + 1
      local shadow, gradient = sweep.shadows[pass.inputs[i]], buffer(old, tensor)
      return shadow and gradient:copy(shadow) or gradient:zero()
    end, self.gradInput)
  for _, version in ipairs(pass.inputs) do
    sweep:set(version)
  end
  sweep:settle()
end

---@param self gt.nn.Function
---@param pass gt.nn.Function.Pass
---@param scale number
local function accumulate(self, pass, scale)
  local sweep, weights, gradients = pass.pending.sweep, ownParameters(self)
  for i, weight in ipairs(weights) do
    local version = pass.leaves.versions[weight]
    if sweep.shadows[version] then
      precision.keepTrue(gradients[i]):add(scale, sweep.shadows[version])
      sweep:set(version)
    end
  end
  modules.accumulate(sweep, scale)
  sweep:settle()
  for _, deferred in ipairs(pass.tape.deferred or {}) do
    tape.run(nil, deferred, scale)
  end
  pass.pending = nil
end

---@param input any
---@param gradOutput any
---@return any gradInput
function Function:updateGradInput(input, gradOutput)
  local pass = differentiate(self, input, gradOutput)
  tape.run(pass.tape, writeGradInput, self, pass, input)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function Function:accGradParameters(input, gradOutput, scale)
  local pass = passes[self]
  if not (pass and pass.pending and pass.pending.gradOutput == gradOutput) then
    pass = differentiate(self, input, gradOutput, scale or 1)
  end
  tape.run(pass.tape, accumulate, self, pass, scale or 1)
end

---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Function:backward(input, gradOutput, scale)
  if not require("gtrun.base.stock").runs(self, "updateGradInput", "accGradParameters") then
    return parent.backward(self, input, gradOutput, scale)
  end
  local _ <close> = require("nn.internal.liveness").enter(self, gradOutput)
  local pass = differentiate(self, input, gradOutput, scale or 1)
  tape.run(pass.tape, writeGradInput, self, pass, input)
  self:accGradParameters(input, gradOutput, scale)
  return self.gradInput
end

Function.accUpdateGradParameters = require("nn").Module.sharedAccUpdateGradParameters

---@return self
function Function:clearState()
  if passes[self] then
    tape.close(passes[self].tape)
    passes[self] = nil
  end
  return parent.clearState(self)
end

---@param name? string
---@param cache? table
---@return any
function Function:type(name, cache)
  passes[self] = not name and passes[self] or nil
  return parent.type(self, name, cache)
end

---@return string
function Function:__tostring__()
  local source = self.f and debug.getinfo(self.f, "S")
  return not source and torch.type(self)
    or ("%s(%s:%d)"):format(torch.type(self), source.short_src, source.linedefined)
end

return Function
