-- Runs a graph from flat lists of steps, which are worked out once and never saved.
--
-- The module and the lists of inputs and gradients stay in each node's data, where scripts read and
-- replace them. After the first call nothing is allocated.

local errors = require("gtrun.base.errors")
local precision = require("gtrun.base.precision")
local route = require("nngraph.route")
local liveness = require("nn.internal.liveness")
local stock = require("gtrun.base.stock")
local nn, torch = require("nn"), require("torch")

local next, setmetatable, type = next, setmetatable, type
local isTensor = torch.isTensor
local backward, done, hold = liveness.backward, liveness.done, liveness.hold

local NONE = {}

local schedule = {}

---The lists are by a node's place in the forward order, and hold false for "none".
---@class nngraph.Schedule
---@field route nngraph.Route
---@field data nngraph.Data[]
---@field outputs any[]
---@field gradients any[]
---@field picked table<integer, any[]> the gradients of the elements of a split output
---@field running integer

---@type table<table, nngraph.Schedule> by a model's list of nodes
local schedules = setmetatable({}, { __mode = "k" })

---@param model nn.gModule
---@return nngraph.Schedule
local function build(model)
  local plan =
    { route = route(model), data = {}, outputs = {}, gradients = {}, picked = {}, running = 0 }
  for at = 1, #model.forwardnodes do
    plan.data[at], plan.outputs[at], plan.gradients[at] = model.forwardnodes[at].data, false, false
  end
  schedules[model.forwardnodes] = plan
  return plan
end

---Lets go of the tensors of the last call.
---@param model nn.gModule
function schedule.forget(model)
  schedules[model.forwardnodes] = nil
end

---@param model nn.gModule
---@return nngraph.Data? data of the node at which the last call stopped
function schedule.stoppedAt(model)
  local plan = schedules[model.forwardnodes]
  return plan and plan.data[plan.running]
end

---@param value any
---@return string
local function describeList(value)
  return torch.type(value) == "table" and "a list of " .. #value or errors.describe(value)
end

---Scripts add to the lists that they are handed.
---@param list any[]
---@param length integer
local function truncate(list, length)
  for i = #list, length + 1, -1 do
    list[i] = nil
  end
end

---@param data nngraph.Data
---@param count integer
---@param input any
---@return any output
local function enterGraph(data, count, input)
  local list = data.input or {}
  data.input = list
  if count == 1 then
    if input == nil then
      errors.raise("expected an input, got nil")
    end
    list[1] = input
    return input
  elseif type(input) ~= "table" or #input ~= count then
    errors.raise("expected a list of %d inputs, got %s", count, describeList(input))
  end
  for i = 1, count do
    list[i] = input[i]
    if list[i] == nil then
      errors.raise("expected a list of %d inputs, but number %d is nil", count, i)
    end
  end
  return list
end

---Holds a node's output once for each node that reads it, and lets go of those that it has read.
---@param steps nngraph.Step[]
---@param at integer
---@param outputs any[]
---@param held boolean whether the output is held once already
local function passOn(steps, at, outputs, held)
  local step, value = steps[at], outputs[at]
  for _ = 1, #step.readers + (step.pickers and #step.pickers or 0) do
    liveness.hold(value)
  end
  if at == #steps then
    liveness.keep(liveness.hold(value))
  end
  if held then
    liveness.done(value)
  end
  for slot = 1, at > 1 and step.arity or 0 do
    liveness.done(outputs[step.sources[slot]])
  end
end

---@param model nn.gModule
---@param input any
---@param method string|fun(module: nn.Module, input: any): any
---@return any output
function schedule.forward(model, input, method)
  local plan = schedules[model.forwardnodes] or build(model)
  local steps, allData, outputs = plan.route.forward, plan.data, plan.outputs
  local named, followed = type(method) == "string", method == liveness.forward
  plan.running = 1
  local value = enterGraph(allData[1], steps[1].arity, input)
  outputs[1] = value
  if followed then
    passOn(steps, 1, outputs, false)
  end
  for at = 2, #steps do
    local step, data = steps[at], allData[at]
    local sources, arity = step.sources, step.arity
    local list, module = data.input, data.module
    plan.running = at
    if not list then
      list = {}
      data.input = list
    end
    if arity == 1 then
      value = outputs[sources[1]]
      list[1] = value
    else
      for slot = 1, arity do
        list[slot] = outputs[sources[slot]]
      end
      if list[arity + 1] ~= nil then
        truncate(list, arity)
      end
      value = list
    end
    if module then
      value = (named and module[method] or method)(module, value)
      if value == nil then
        errors.raise(
          "the %s declared on %s returned no output",
          torch.type(module),
          data.annotations._debugLabel
        )
      end
    elseif step.picks then
      value = value[step.picks]
    end
    local count = step.parts
    if count and (type(value) ~= "table" or #value ~= count) then
      errors.raise(
        "expected a list of %d for %s, got %s",
        count,
        data.annotations._debugLabel,
        describeList(value)
      )
    end
    outputs[at] = value
    if followed then
      passOn(steps, at, outputs, module ~= nil)
    end
  end
  return value
end

---A layer that has no gradient to give leaves nil or an empty tensor.
---@param value any
---@return boolean
local function isNone(value)
  return value == nil or isTensor(value) and value:dim() == 0
end

---@param total any a tensor or a table to reuse, or nil; may be `a`
---@param a any
---@param b any
---@return any total `a + b`, in buffers of its own
local function sum(total, a, b)
  if isNone(a) then
    a, b = b, a
  end
  if isTensor(a) then
    total = isTensor(total) and total.__typename == a.__typename and total or a.new()
    if isNone(b) then
      return total:resizeAs(a):copy(a)
    elseif isTensor(b) then
      return (total == a and precision.markSum(total) or total):add(a, b)
    end
  elseif type(a) == "table" and (type(b) == "table" or isNone(b)) then
    local other = type(b) == "table" and b
    total = type(total) == "table" and total or {}
    for key in next, total do
      if a[key] == nil and not (other and other[key]) then
        total[key] = nil
      end
    end
    for key, part in next, a do
      total[key] = sum(total[key], part, other and other[key] or nil)
    end
    if other then
      for key, part in next, other do
        if a[key] == nil then
          total[key] = sum(total[key], part, nil)
        end
      end
    end
    return total
  elseif type(a) == "number" or a == nil then
    return a and a + (b or 0)
  end
  errors.raise("cannot add the gradients %s and %s", describeList(a), describeList(b))
end

---Fills the node's list of gradients from those that it feeds.
---@param plan nngraph.Schedule
---@param step nngraph.Step
---@param list any[]
---@return any total nil if none of them gave a gradient
local function gather(plan, step, list)
  local gradients = plan.gradients
  local readers, slots, pickers, count = step.readers, step.slots, step.pickers, 0
  for i = 1, #readers do
    local gradient = gradients[readers[i]]
    if gradient and slots[i] then
      gradient = gradient[slots[i]]
    end
    if gradient then
      count = count + 1
      list[count] = gradient
    end
  end
  if pickers then
    local picked, any = plan.picked[step.at] or {}, nil
    plan.picked[step.at] = picked
    truncate(picked, #pickers)
    for i = 1, #pickers do
      local picker = pickers[i]
      local gradient = gradients[picker.at] or nil
      picked[picker.picks], any = gradient, any or gradient
    end
    if any then
      count = count + 1
      list[count] = picked
    end
  end
  if list[count + 1] ~= nil then
    truncate(list, count)
  end
  if count < 2 then
    return list[1]
  end
  local data = plan.data[step.at]
  local total = sum(data.gradOutputBuffer, list[1], list[2])
  for i = 3, count do
    total = sum(total, total, list[i])
  end
  data.gradOutputBuffer = total
  return total
end

---@param data nngraph.Data
---@param count integer
---@param gradOutput any
local function checkGradOutput(data, count, gradOutput)
  if not data.input then
    errors.raise("backward needs the activations of a forward; call that first")
  elseif gradOutput == nil then
    errors.raise("expected a gradOutput, got nil")
  elseif count > 1 then
    if type(gradOutput) ~= "table" or #gradOutput ~= count then
      errors.raise("expected a list of %d gradOutputs, got %s", count, describeList(gradOutput))
    end
    for i = 1, count do
      if gradOutput[i] == nil then
        errors.raise("expected a list of %d gradOutputs, but number %d is nil", count, i)
      end
    end
  end
end

---nngraph never calls a module's `backward`, so one that a script has given it does not run here.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param scale number
---@return any gradInput
local function bothPasses(module, input, gradOutput, scale)
  if
    module.backward ~= nn.Module.backward
    and stock.runs(module, "backward", "updateGradInput", "accGradParameters")
  then
    return module:backward(input, gradOutput, scale)
  end
  local gradInput = module:updateGradInput(input, gradOutput)
  module:accGradParameters(input, gradOutput, scale)
  return gradInput
end

---Runs a node in a whole backward that liveness follows. Its result is held, each part for the node
---that will take it.
---@param module nn.Module?
---@param input any
---@param gradient any
---@param parts any[]|false|nil what is held for this node, if that is not the gradient itself
---@param scale number
---@return any gradInput
local function retrace(module, input, gradient, parts, scale)
  if parts then
    hold(gradient)
    done(parts)
  end
  if not module then
    return gradient
  end
  local result = backward(module, input, gradient, scale, bothPasses)
  done(gradient)
  return result
end

---@param model nn.gModule
---@param gradOutput any
---@param scale? number with one, the gradients of the parameters too
---@return any gradInput
function schedule.backward(model, gradOutput, scale)
  local plan = schedules[model.forwardnodes] or build(model)
  local steps, allData, gradients = plan.route.backward, plan.data, plan.gradients
  local gradient, followed = gradOutput, liveness.isOn()
  plan.running = steps[1].at
  checkGradOutput(allData[steps[1].at], steps[1].arity, gradOutput)
  for i = 1, #steps do
    local step = steps[i]
    local at, arity = step.at, step.arity
    local data = allData[at]
    local list, module = data.gradOutput, data.module
    plan.running = at
    if not list then
      list = {}
      data.gradOutput = list
    end
    if i == 1 then
      list[1] = gradOutput
    elseif step.only and list[2] == nil then -- as most nodes have, and so worth doing without a call
      gradient = gradients[step.only] or nil
      if gradient and step.slots[1] then
        gradient = gradient[step.slots[1]] or nil
      end
      list[1] = gradient
    else
      gradient = gather(plan, step, list)
    end
    local input = arity == 1 and data.input[1] or data.input
    if scale and followed and gradient then
      gradient = retrace(module, input, gradient, i == 1 and NONE or list[2] and list, scale) or nil
    elseif module and gradient and scale then
      gradient = bothPasses(module, input, gradient, scale) or nil
    elseif module and gradient then
      gradient = module:updateGradInput(input, gradient)
    end
    local isList = arity > 1 and gradient and i < #steps
    -- The list may have holes, for inputs that have no gradient, and a surplus, as in Torch7.
    if isList and type(gradient) ~= "table" then
      errors.raise(
        "expected a list of %d gradients from the %s declared on %s, got %s",
        arity,
        torch.type(module),
        data.annotations._debugLabel,
        describeList(gradient)
      )
    end
    gradients[at] = gradient or false
  end
  return scale and liveness.keep(gradient) or gradient
end

---Calls a method of each module with the input and the gradient that it last had.
---@param model nn.gModule
---@param method string
---@param factor number
function schedule.accumulate(model, method, factor)
  local plan = schedules[model.forwardnodes] or build(model)
  local steps, allData = plan.route.backward, plan.data
  if not allData[steps[1].at].gradOutput then
    errors.raise("%s needs the gradients of an updateGradInput; call that first", method)
  end
  for i = 2, #steps do
    local step = steps[i]
    local data = allData[step.at]
    local module, list = data.module, data.gradOutput
    if module and list and list[1] then
      local input = step.arity == 1 and data.input[1] or data.input
      plan.running = step.at
      module[method](module, input, list[2] and data.gradOutputBuffer or list[1], factor)
    end
  end
end

return schedule
