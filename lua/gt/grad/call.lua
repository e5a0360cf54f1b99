-- One call of a function under gt.grad or gt.trace: its arguments in, its sweep, its results out.
-- The outermost call has a tape. One inside it goes on recording there, at a level of its own.
--
-- Trees are walked outside the stages (trail.lua), which take and give only their tensors. So the
-- other values in them may change from call to call.

local Sweep = require("gt.grad.sweep")
local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local gathering = require("gt.grad.gathering")
local lifetime = require("gt.grad.lifetime")
local modules = require("gt.grad.modules")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local parts = require("gtrun.base.parts")
local precision = require("gtrun.base.precision")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")
local trail = require("gt.grad.trail")
local tree = require("gt.grad.tree")
require("gt.grad.dispatch")
require("gt.grad.operators")

local isTensor, pack, unpack = torch.isTensor, table.pack, table.unpack
local stage = trail.stage

local call = {}

---@param tensor torch.Tensor
---@return torch.Tensor traced
local function constantArgument(tensor)
  return tensor:dim() > 0 and (tape.argument(tensor, 0)) or tensor
end

---@param tensor torch.Tensor
---@return torch.Tensor traced
local function nestedArgument(tensor)
  return (tape.isTraced(tensor) or tensor:dim() == 0) and tensor or record.import(tensor)
end

---@param enter fun(tensor: torch.Tensor): torch.Tensor
---@param ... any
---@return any ... with each tensor in them replaced
local function mapEach(enter, ...)
  return unpack(tree.map({ ... }, enter), 1, select("#", ...))
end

---@param through function takes the tensors of the values, and gives one for each
---@param values table with `n`
---@return any ... the values with those in their places
local function staged(through, values)
  return unpack(tree.fill(values, { stage(through, unpack(tree.tensors(values))) }), 1, values.n)
end

---@param ... torch.Tensor
---@return torch.Tensor ...
local function enterConstants(...)
  return mapEach(constantArgument, ...)
end

---@param ... torch.Tensor
---@return torch.Tensor ...
local function enterNestedConstants(...)
  return mapEach(nestedArgument, ...)
end

---@param tensor torch.Tensor
---@return torch.Tensor plain which is the caller's
local function exported(tensor)
  local key = native.key(tensor)
  if not tape.read(tensor) and tape.isLabel(key) then -- no tape holds its memory
    return native.alias(tensor, 0)
  end
  return tensor:clone()
end

---@param f function
---@param ... any
---@return any ...
local function traceOutermost(f, ...)
  return mapEach(exported, native.traced(f, mapEach(constantArgument, ...)))
end

---@param f function
---@param ... any
---@return any ... its results
function call.trace(f, ...)
  if native.is_on() then
    return f(staged(enterNestedConstants, pack(...)))
  end
  local own <close> = tape.new()
  tape.open(own, 0)
  return tape.run(own, traceOutermost, f, ...)
end

---@class gt.grad.Leaves the tensors that a gradient is taken for, each once
---@field [integer] torch.Tensor
---@field traced table<torch.Tensor, torch.Tensor>
---@field versions table<torch.Tensor, gt.grad.Node>

---@param parameters any a tree
---@param level integer
---@param nested? boolean
---@return any traced the same tree
---@return gt.grad.Leaves
function call.enter(parameters, level, nested)
  local expected = nested and 0 or tape.running.givenCount
  local traced, versions = native.table(0, expected), native.table(0, expected)
  local leaves = native.table(expected, 2)
  leaves.traced, leaves.versions = traced, versions
  return tree.mapParameters(parameters, function(tensor)
    if traced[tensor] then
      return traced[tensor]
    elseif tensor:dim() == 0 or not ops.isFloating(tensor) then
      return (nested and nestedArgument or constantArgument)(tensor)
    elseif nested then -- a copy, so that the same tensor is a constant where f has it from outside
      traced[tensor] = record.import(tensor)
      local version = tape.read(traced[tensor]) --[[@as gt.grad.Node]]
      version.levels, version.memory.readOnly, versions[tensor] =
        version.levels | level, true, version
    else
      traced[tensor], versions[tensor] = tape.argument(tensor, level)
    end
    leaves[#leaves + 1] = tensor
    return traced[tensor]
  end),
    leaves
end

-- ---- The stages of gt.grad ----

---Gives the running frame its leaves.
---@param nested boolean
---@param _setting string on which the stages after this one may depend
---@param ... torch.Tensor those of the first argument
---@return torch.Tensor ... traced
local function enterParameters(nested, _setting, ...)
  local running = tape.running --[[@as gt.grad.Tape]]
  if nested then
    running.level, running.pairsByCount = math.max(1, 2 * running.level), nil
  end
  local traced, leaves = call.enter({ ... }, running.level, nested)
  local frame = running.frame or {} -- a nested call has descended to its own
  running.frame, frame.leaves = frame, leaves
  frame.parameters, frame.first = { ... }, #running.nodes + 1
  return unpack(traced)
end

---@param value any the function's first result, which is no tensor of one element
---@return torch.Tensor loss
local function asLoss(value)
  if type(value) ~= "number" then
    local message = "gt.grad: expected the function's first result to have one element, got %s"
    errors.raise(message, errors.describe(value))
  end
  return (tape.running.frame.leaves[1] or torch.Tensor()).new(1):fill(value)
end

---@param sweep gt.grad.Sweep
---@param loss torch.Tensor
---@param seed fun(loss: torch.Tensor): torch.Tensor gives its gradient
---@param first integer the first node of the call
local function differentiate(sweep, loss, seed, first)
  local version = tape.read(loss) --[[@as gt.grad.Node]]
  if version.levels & sweep.level ~= 0 then
    sweep:add(version, loss, seed(loss))
    sweep:run(first)
  end
  if sweep.level == 1 then
    modules.accumulate(sweep, 1)
  end
end

---@param loss torch.Tensor
---@return torch.Tensor one
local function recordedOne(loss)
  tape.running.one = record.force(ops.rules.fill, loss, 1)
  return tape.running.one
end

---Nothing writes to a sweep's first gradient, so one tensor serves every call.
---@param loss torch.Tensor
---@return torch.Tensor one
local function lastingOne(loss)
  local running = tape.running --[[@as gt.grad.Tape]]
  local one = running.lastingOne
  if not (one and one.new == loss.new and one:getDevice() == loss:getDevice()) then
    trail.leave() -- the next call will find it made
    one = loss.new():resizeAs(loss):fill(1)
  end
  running.lastingOne, running.one = one, one
  return native.part(one, 0, loss)
end

---@param frame gt.grad.Frame
---@param gradients table<torch.Tensor, torch.Tensor> by leaf
---@return torch.Tensor? ... one for each of the frame's parameters
local function inOrder(frame, gradients)
  local listed = {}
  for i, parameter in ipairs(frame.parameters) do
    listed[i] = gradients[parameter]
  end
  return unpack(listed, 1, #frame.parameters)
end

---@param halves boolean the forward pass used some
---@param loss torch.Tensor
---@param ... torch.Tensor the other results
local function sweepOutermost(halves, loss, ...)
  local running = tape.running --[[@as gt.grad.Tape]]
  local frame = running.frame --[[@as gt.grad.Frame]]
  frame.results = { loss, ... }
  for i, result in ipairs(frame.results) do
    tape.read(result)
    if not tape.isLabel(native.key(result)) then -- a module's backward may change it
      frame.results[i] = result:clone()
    end
  end
  if running.calls then
    modules.checkLeaves(running, frame.leaves)
  end
  lifetime.learn(running)
  if not running.onTrail then
    core.flush() -- the device starts while Lua goes on
  end
  local _ <close> = precision.sweep(halves)
  local sweep = Sweep.new(1, true)
  frame.layout = gathering.attach(sweep, frame.leaves)
  differentiate(sweep, loss, lastingOne, 1)
  for _, leaf in ipairs(frame.leaves) do
    sweep.finish(frame.leaves.versions[leaf])
  end
end

---@return torch.Tensor ... the results, which are the caller's
local function exportResults()
  local results = tape.running.frame.results
  for i, result in ipairs(results) do
    results[i] = tape.isLabel(native.key(result)) and result:clone() or result
  end
  return unpack(results)
end

---@param halves boolean
---@return torch.Tensor? ... the gradients, which are the caller's
local function exportGradients(halves)
  local frame = tape.running.frame --[[@as gt.grad.Frame]]
  local _ <close> = precision.sweep(halves)
  return inOrder(frame, gathering.export(frame.layout, frame.leaves))
end

---@param halves boolean
---@param loss torch.Tensor
---@return torch.Tensor? ... the gradients, traced
local function sweepNested(halves, loss)
  local running = tape.running --[[@as gt.grad.Tape]]
  local frame, sweep, gradients = running.frame, Sweep.new(running.level, false), {}
  ---@cast frame -nil
  do
    local _ <close> = precision.sweep(halves)
    differentiate(sweep, loss, recordedOne, frame.first)
  end
  for _, leaf in ipairs(frame.leaves) do
    local shadow = sweep.shadows[frame.leaves.versions[leaf]]
    gradients[leaf] = shadow and ops.reshape(record.import(shadow), leaf)
      or record.force(ops.rules.fill, leaf, 0)
    gradients[leaf] = native.is_number(leaf) and ops.asNumber(gradients[leaf]) or gradients[leaf]
  end
  return inOrder(frame, gradients)
end

-- ---- Around the stages ----

---Runs the function.
---@param nested boolean
---@param f function
---@param parameters any
---@param ... any
---@return table results with `n`, of which the first is a tensor of one element
---@return torch.Tensor[] tensors of the parameters
---@return boolean halves whether the tape has seen some
local function forward(nested, f, parameters, ...)
  local tensors = tree.tensors(parameters, true)
  local setting = parts.weigh and "ranks" or torch.getdefaulttensortype()
  local traced =
    tree.fillParameters(parameters, { stage(enterParameters, nested, setting, unpack(tensors)) })
  local results = pack(
    native.traced(f, traced, staged(nested and enterNestedConstants or enterConstants, pack(...)))
  )
  if not (isTensor(results[1]) and results[1]:nElement() == 1) then
    results[1] = stage(asLoss, results[1])
  end
  return results, tensors, precision.halfOps() ~= tape.running.halfOps
end

---@param parameters any
---@param tensors torch.Tensor[] that they had before the function ran
---@param ... torch.Tensor? the gradient of each
---@return any tree of the gradients
local function arranged(parameters, tensors, ...)
  local listed, gradients = { ... }, native.table(0, #tensors)
  for i = 1, #tensors do
    gradients[tensors[i]] = listed[i]
  end
  return tree.mapParameters(parameters, function(tensor)
    return gradients[tensor]
  end, true)
end

---The caller's tensors lie at new addresses each time. So they are written after the launch, which
---then repeats as it is, and which the device works on meanwhile.
---@param f function
---@param parameters any
---@param ... any
---@return any gradients
---@return any ... f's results
local function gradOutermost(f, parameters, ...)
  local results, tensors, halves = forward(false, f, parameters, ...)
  stage(sweepOutermost, halves, unpack(tree.tensors(results)))
  core.flush()
  results = tree.fill(results, { stage(exportResults) })
  local gradients = arranged(parameters, tensors, stage(exportGradients, halves))
  if tape.running.onTrail then
    tape.running.trail.finished = true
  end
  return gradients, unpack(results, 1, results.n)
end

---@param f function
---@param parameters any
---@param ... any
---@return any gradients
---@return any ... f's results
local function gradNested(f, parameters, ...)
  local _ <close> = tape.descend()
  local results, tensors, halves = forward(true, f, parameters, ...)
  local gradients = arranged(parameters, tensors, stage(sweepNested, halves, results[1]))
  return gradients, unpack(results, 1, results.n)
end

---@param own gt.grad.Tape for the outermost call
---@param f function
---@param parameters any
---@param ... any
---@return any gradients
---@return any ... f's results
function call.grad(own, f, parameters, ...)
  if not (parameters == nil or isTensor(parameters) or type(parameters) == "table") then
    local message = "gt.grad: expected a tensor or a table of them as the first argument, got %s"
    errors.raise(message, errors.describe(parameters))
  elseif native.is_on() then
    return gradNested(f, parameters, ...)
  end
  local free <close> = own.nodes and tape.new() or own
  if not free.history[1] then
    modules.watch()
  end
  tape.open(free, 1)
  return tape.run(free, gradOutermost, f, parameters, ...)
end

return call
