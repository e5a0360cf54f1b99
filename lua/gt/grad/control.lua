-- The functions of `gt` that steer differentiation.

local call = require("gt.grad.call")
local custom = require("gt.grad.custom")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local gt = require("gt")
local lifetime = require("gt.grad.lifetime")
local modules = require("gt.grad.modules")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local tape = require("gt.grad.tape")
local torch = require("torch")
local trail = require("gt.grad.trail")
local tree = require("gt.grad.tree")

---@param first any
---@param ... any
---@return any first a tensor if it was a number, as the loss is that gt.grad gives
---@return any ...
local function firstAsTensor(first, ...)
  return type(first) == "number" and torch.DoubleTensor({ first }) or first, ...
end

---Makes a function that runs `f` by the rules of gt.grad, and takes no gradient: shapes broadcast,
---and a reduction gives a tensor of one element. Use it to evaluate what gt.grad trains.
---@param f function
---@return function traced takes the arguments of `f`, and gives its results, which are the caller's
function gt.trace(f)
  fields.one("gt.trace", "the argument", fields.callback, f)
  modules.watch()
  return function(...)
    return firstAsTensor(call.trace(f, ...))
  end
end

---@param tensor torch.Tensor
---@return torch.Tensor
local function detached(tensor)
  if not tape.isTraced(tensor) then
    return tensor:clone()
  end
  return ops.unary(ops.rules.detach, nil, tensor)
end

---Stops a gradient. Outside gt.grad it only copies.
---@generic T
---@param value T a tensor, or nested tables of them
---@return T copy that counts as a constant. Its elements can be read as numbers
function gt.detach(value)
  if not native.is_on() then
    return native.untraced(tree.map, value, detached)
  end
  return tree.map(value, function(tensor)
    return trail.stage(detached, tensor)
  end)
end

---Gives a function its own gradient. That is the way to use a gt.pointwise op, a gt.kernel or a C
---module's function inside gt.grad, and to replace a derived gradient.
---
---`forward` runs on plain tensors, which it must not change. `backward(gradOutput, output, ...)` gets
---the gradient of its result, that result, and its arguments; and it returns a gradient for each
---argument, or nil for one that has none. If `forward` has several results, the first two are lists.
---`backward` runs by the rules of gt.grad, so it has a derivative too if its own ops do.
---@param forward function
---@param backward fun(gradOutput: any, output: any, ...: any): ...: any
---@return function differentiable does what `forward` does
function gt.withGradient(forward, backward)
  fields.one("gt.withGradient", "the function", fields.callback, forward)
  fields.one("gt.withGradient", "its gradient", fields.callback, backward)
  return custom(forward, backward)
end

local function beginBlock()
  local running = tape.running --[[@as gt.grad.Tape]]
  running.frame.firstSlot, running.frame.firstCall = running.slots + 1, #(running.calls or {}) + 1
  running.recomputing = true
end

---@param ... torch.Tensor the block's results
local function endBlock(...)
  local running = tape.running --[[@as gt.grad.Tape]]
  for _, result in ipairs({ ... }) do
    tape.read(result) -- which pins it, so that no block's backward reaches into the one before
  end
  for slot = running.frame.firstSlot, running.slots do
    if running.results[slot] then
      lifetime.release(running.results[slot])
    end
  end
  if running.calls and running.calls[running.frame.firstCall] then
    modules.forget(running, running.frame.firstCall)
  end
end

---@param f function
---@param ... any
---@return any ... f's results
local function recomputed(f, ...)
  local _ <close> = tape.descend()
  trail.stage(beginBlock)
  local results = table.pack(native.traced(f, ...))
  trail.stage(endBlock, table.unpack(tree.tensors(results)))
  return table.unpack(results, 1, results.n)
end

---Makes a function that does what `f` does, but under gt.grad keeps only its results. Backward
---computes the values inside it again, with the same random draws. That trades time for memory.
---@param f function
---@return function
function gt.recompute(f)
  fields.one("gt.recompute", "the argument", fields.callback, f)
  return function(...)
    if native.is_on() and tape.running.level > 0 then
      return recomputed(f, ...)
    end
    return f(...)
  end
end

---@param list torch.Tensor[]
---@return torch.Tensor? vector if they lie in one already, each just after the one before
local function spanOf(list)
  local first, last = list[1], list[#list]
  for i = 2, #list do
    if not native.follows(list[i], list[i - 1]) then
      return nil
    end
  end
  if first and first:dim() > 0 and first:isContiguous() and ops.isFloating(first) then
    local start = first:storageOffset()
    return native.whole(first):narrow(1, start, last:storageOffset() + last:nElement() - start)
  end
end

---Gives nested tables of tensors as one vector, which `optim` can take. The tensors become views of
---it. The gradients that gt.grad gives for them lie in one vector already, in the same order, so
---flattening those copies nothing.
---@param tensors any a tensor, or nested tables of floating ones, of one class and on one device
---@return torch.Tensor vector
function gt.flatten(tensors)
  local all = tree.tensors(tensors, true)
  local span = spanOf(all) -- as in each step, for the gradients
  if span then
    return span
  end
  local list, seen, count = {}, {}, 0
  for _, tensor in ipairs(all) do
    if not seen[tensor] and tensor:dim() > 0 and ops.isFloating(tensor) then
      list[#list + 1], seen[tensor], count = tensor, true, count + tensor:nElement()
    end
  end
  if count == 0 then
    errors.raise("gt.flatten: expected floating tensors, got %s", errors.describe(tensors))
  end
  span = spanOf(list)
  if span then
    return span
  end
  for _, tensor in ipairs(list) do
    if tensor.new ~= list[1].new or tensor:getDevice() ~= list[1]:getDevice() then
      local message = "gt.flatten: expected tensors of one class and device, got %s and %s"
      errors.raise(message, errors.describe(list[1]), errors.describe(tensor))
    end
  end
  local vector, at = ops.vector(list[1], count), 0
  for _, tensor in ipairs(list) do
    tensor:set(native.part(vector, at, tensor):copy(tensor))
    at = at + tensor:nElement()
  end
  return vector
end

for name in ("detach flatten recompute trace withGradient"):gmatch("%a+") do
  gt[name] = fields.strict("gt." .. name, gt[name])
end
