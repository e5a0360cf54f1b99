-- Runs a graph from flat lists of steps, which are worked out once and never saved.
--
-- A step knows only how its node is wired. The module and the lists of inputs and gradients stay in
-- the node's data, where scripts read and replace them. After the first call nothing is allocated.

local errors = require("gt.errors")
local torch = require("torch")

local ipairs, next, setmetatable, type = ipairs, next, setmetatable, type
local isTensor = torch.isTensor

local schedule = {}

---@class nngraph.Step
---@field data nngraph.Data
---@field sources nngraph.Step[] the steps that feed it
---@field arity integer how many values it is fed
---@field readers nngraph.Step[] the steps that read its whole output, in the order of backward
---@field slots (integer|false)[] for each reader, which input this is; false if the only one
---@field pickers? nngraph.Step[] the steps that read one element of its output
---@field picked? any[] their gradients
---@field output any
---@field gradInput any

---@class nngraph.Schedule
---@field forward nngraph.Step[] from the graph's input to its output
---@field backward nngraph.Step[]
---@field running? nngraph.Step

---@type table<table, nngraph.Schedule> by a model's list of nodes
local schedules = setmetatable({}, { __mode = "k" })

---@param list any[]
---@param item any
local function append(list, item)
  list[#list + 1] = item
end

---@param model nn.gModule
---@return nngraph.Schedule
local function build(model)
  local forward, backward, steps = {}, {}, {}
  for i, node in ipairs(model.forwardnodes) do
    local data, sources = node.data, {}
    for slot, source in ipairs(data.mapindex) do
      sources[slot] = steps[source]
    end
    local arity = i == 1 and model.nInputs or #sources
    forward[i] = { data = data, sources = sources, arity = arity, readers = {}, slots = {} }
    steps[data] = forward[i]
  end
  for i, node in ipairs(model.backwardnodes) do
    local step = steps[node.data]
    backward[i] = step
    for slot, source in ipairs(step.sources) do
      if step.data.selectindex then
        source.pickers, source.picked = source.pickers or {}, {}
        append(source.pickers, step)
      else
        append(source.readers, step)
        append(source.slots, step.arity > 1 and slot)
      end
    end
  end
  schedules[model.forwardnodes] = { forward = forward, backward = backward }
  return schedules[model.forwardnodes]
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
  return plan and plan.running and plan.running.data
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

---@param step nngraph.Step
---@param input any
---@return any output
local function enterGraph(step, input)
  local data, count = step.data, step.arity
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

---@param model nn.gModule
---@param input any
---@param method string|fun(module: nn.Module, input: any): any
---@return any output
function schedule.forward(model, input, method)
  local plan = schedules[model.forwardnodes] or build(model)
  local steps, named = plan.forward, type(method) == "string"
  plan.running = steps[1]
  local value = enterGraph(steps[1], input)
  steps[1].output = value
  for i = 2, #steps do
    local step = steps[i]
    local data, sources, arity = step.data, step.sources, step.arity
    local list, module = data.input, data.module
    plan.running = step
    if not list then
      list = {}
      data.input = list
    end
    if arity == 1 then
      value = sources[1].output
      list[1] = value
    else
      for slot = 1, arity do
        list[slot] = sources[slot].output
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
    elseif data.selectindex then
      value = value[data.selectindex]
    end
    local count = data.nSplitOutputs
    if count and (type(value) ~= "table" or #value ~= count) then
      errors.raise(
        "expected a list of %d for %s, got %s",
        count,
        data.annotations._debugLabel,
        describeList(value)
      )
    end
    step.output = value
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
      return total:add(a, b)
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
---@param step nngraph.Step
---@param list any[]
---@return any total nil if none of them gave a gradient
local function gather(step, list)
  local readers, slots, pickers, count = step.readers, step.slots, step.pickers, 0
  for i = 1, #readers do
    local gradient = readers[i].gradInput
    if gradient and slots[i] then
      gradient = gradient[slots[i]]
    end
    if gradient then
      count = count + 1
      list[count] = gradient
    end
  end
  if pickers then
    local picked, any = step.picked or {}, nil
    truncate(picked, #pickers)
    for i = 1, #pickers do
      local picker = pickers[i]
      picked[picker.data.selectindex], any = picker.gradInput, any or picker.gradInput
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
  local data = step.data
  local total = sum(data.gradOutputBuffer, list[1], list[2])
  for i = 3, count do
    total = sum(total, total, list[i])
  end
  data.gradOutputBuffer = total
  return total
end

---@param step nngraph.Step
---@param gradOutput any
local function checkGradOutput(step, gradOutput)
  local count = step.arity
  if not step.data.input then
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

---@param model nn.gModule
---@param gradOutput any
---@return any gradInput
function schedule.backward(model, gradOutput)
  local plan = schedules[model.forwardnodes] or build(model)
  local steps, gradient = plan.backward, gradOutput
  plan.running = steps[1]
  checkGradOutput(steps[1], gradOutput)
  for i = 1, #steps do
    local step = steps[i]
    local data, arity = step.data, step.arity
    local list, module = data.gradOutput, data.module
    plan.running = step
    if not list then
      list = {}
      data.gradOutput = list
    end
    if i == 1 then
      list[1] = gradOutput
    else
      gradient = gather(step, list)
    end
    if module and gradient then
      gradient = module:updateGradInput(arity == 1 and data.input[1] or data.input, gradient)
    end
    -- An inner graph leaves holes for the inputs whose gradient is turned off.
    local isList = arity > 1 and gradient and i < #steps and not (module and module.forwardnodes)
    if isList and (type(gradient) ~= "table" or #gradient ~= arity) then
      errors.raise(
        "expected a list of %d gradients from the %s declared on %s, got %s",
        arity,
        torch.type(module),
        data.annotations._debugLabel,
        describeList(gradient)
      )
    end
    step.gradInput = gradient
  end
  return gradient
end

---Calls a method of each module with the input and the gradient that it last had.
---@param model nn.gModule
---@param method string
---@param factor number
function schedule.accumulate(model, method, factor)
  local plan = schedules[model.forwardnodes] or build(model)
  local steps = plan.backward
  if not steps[1].data.gradOutput then
    errors.raise("%s needs the gradients of an updateGradInput; call that first", method)
  end
  for i = 2, #steps do
    local step = steps[i]
    local data = step.data
    local module, list = data.module, data.gradOutput
    if module and list and list[1] then
      local input = step.arity == 1 and data.input[1] or data.input
      plan.running = step
      module[method](module, input, list[2] and data.gradOutputBuffer or list[1], factor)
    end
  end
end

return schedule
