-- One call of a function under gt.grad or gt.trace: its arguments in, its sweep, its results out.
-- The outermost call has a tape. One inside it goes on recording there, at a level of its own.

local Sweep = require("gt.grad.sweep")
local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local gathering = require("gt.grad.gathering")
local lifetime = require("gt.grad.lifetime")
local modules = require("gt.grad.modules")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local playback = require("gt.grad.playback")
local precision = require("gtrun.base.precision")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")
local tree = require("gt.grad.tree")
require("gt.grad.dispatch")
require("gt.grad.operators")

local isTensor, pack, unpack = torch.isTensor, table.pack, table.unpack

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
---@param values table with `n`
---@return table values with each tensor in them replaced
local function mapAll(enter, values)
  for i = 1, values.n do
    values[i] = tree.map(values[i], enter)
  end
  return values
end

---@param enter fun(tensor: torch.Tensor): torch.Tensor
---@param ... any
---@return any ... with each tensor in them replaced
local function mapEach(enter, ...)
  return unpack(mapAll(enter, pack(...)), 1, select("#", ...))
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
    return f(native.paused(mapEach, nestedArgument, ...))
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

---@param results any[] f's, whose first becomes a tensor if it is a number
---@param leaves gt.grad.Leaves
---@return gt.grad.Node version of the first
local function checkLoss(results, leaves)
  local loss = results[1]
  if type(loss) == "number" then
    results[1] = (leaves[1] or torch.Tensor()).new(1):fill(loss)
  elseif not (isTensor(loss) and loss:nElement() == 1) then
    local message = "gt.grad: expected the function's first result to have one element, got %s"
    errors.raise(message, errors.describe(loss))
  end
  return tape.read(results[1]) --[[@as gt.grad.Node]]
end

---@param sweep gt.grad.Sweep
---@param loss torch.Tensor
---@param version gt.grad.Node
---@param first integer the first node of the call
local function differentiate(sweep, loss, version, first)
  if version.levels & sweep.level ~= 0 then
    sweep.tape.one = record.force(ops.rules.fill, loss, 1)
    sweep:add(version, loss, sweep.tape.one)
    sweep:run(first)
  end
  if sweep.level == 1 then
    modules.accumulate(sweep, 1)
  end
end

---@param loss torch.Tensor
---@param version gt.grad.Node
---@param leaves gt.grad.Leaves
---@return gt.grad.Layout filled
local function sweepIntoVectors(loss, version, leaves)
  local sweep, places = Sweep.new(1, true), {}
  local layout = gathering.layOut(sweep.tape, leaves)
  for i, leaf in ipairs(leaves) do
    places[leaves.versions[leaf]] = i
  end
  -- Each gradient is copied as soon as it is complete, which frees it and overlaps the rest.
  function sweep.finish(leaf)
    local i, shadow = places[leaf], sweep.shadows[leaf]
    if i then
      local part = native.part(layout.vectors[layout.which[i]], layout.starts[i], leaves[i])
      playback.call(shadow and part.copy or part.zero, part, shadow)
      places[leaf] = nil
      sweep:set(leaf, nil)
      sweep:settle()
    end
  end
  differentiate(sweep, loss, version, 1)
  for _, leaf in ipairs(leaves) do
    sweep.finish(leaves.versions[leaf])
  end
  return layout
end

---@param parameters any
---@param gradients table<torch.Tensor, torch.Tensor>
---@return any tree of the gradients
local function arranged(parameters, gradients)
  return tree.mapParameters(parameters, function(tensor)
    return gradients[tensor]
  end, true)
end

---@param f function
---@param parameters any
---@param ... any
---@return any gradients
---@return any ... f's results
local function gradOutermost(f, parameters, ...)
  local traced, leaves = call.enter(parameters, 1)
  local results = pack(native.traced(f, traced, mapEach(constantArgument, ...)))
  local version, loss = checkLoss(results, leaves), results[1]
  mapAll(exported, results)
  local running = tape.running --[[@as gt.grad.Tape]]
  if running.calls then
    modules.checkLeaves(running, leaves)
  end
  lifetime.learn(running)
  core.flush() -- the device starts while Lua goes on
  running.digest = running.digest
    and native.digest_view(running.digest, version.id, loss, version.memory.base)
  local _ <close> = precision.sweep(running.halfOps) -- as Sweep:run does, for a playback
  local layout = playback.sweep(running, sweepIntoVectors, loss, version, leaves)
  return arranged(parameters, gathering.export(layout, leaves)), unpack(results, 1, results.n)
end

---@param f function
---@param parameters any
---@param ... any
---@return any gradients
---@return any ... f's results
local function gradNested(f, parameters, ...)
  local running = tape.running --[[@as gt.grad.Tape]]
  local outer, pairsByCount = running.level, running.pairsByCount
  local _ <close> = setmetatable({}, {
    __close = function()
      running.level, running.pairsByCount = outer, pairsByCount
    end,
  })
  running.level, running.pairsByCount = math.max(1, 2 * outer), nil
  local traced, leaves = call.enter(parameters, running.level, true)
  local first = #running.nodes + 1
  local results = pack(native.traced(f, traced, mapEach(nestedArgument, ...)))
  local version = checkLoss(results, leaves)
  local sweep, gradients = Sweep.new(running.level, false), {}
  differentiate(sweep, results[1], version, first)
  for _, leaf in ipairs(leaves) do
    local shadow = sweep.shadows[leaves.versions[leaf]]
    gradients[leaf] = shadow and ops.reshape(record.import(shadow), leaf)
      or record.force(ops.rules.fill, leaf, 0)
    gradients[leaf] = native.is_number(leaf) and ops.asNumber(gradients[leaf]) or gradients[leaf]
  end
  return arranged(parameters, gradients), unpack(results, 1, results.n)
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
    return native.paused(gradNested, f, parameters, ...)
  end
  local free <close> = own.nodes and tape.new() or own
  if not free.history[1] then
    modules.watch()
  end
  tape.open(free, 1)
  return tape.run(free, gradOutermost, f, parameters, ...)
end

return call
