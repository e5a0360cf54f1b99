-- The collectives. Every rank must make the same calls in the same order.

local errors = require("gtrun.base.errors")
local torch = require("torch")
local transport = require("gt.dist.transport")
local world = require("gt.dist.world")

local ipairs, tostring, type = ipairs, tostring, type
local pack, unpack = string.pack, string.unpack
local describe, isTensor = errors.describe, torch.isTensor

---@alias gt.dist.Op "sum"|"mean"|"prod"|"min"|"max"

---@class gt.dist.collectives
local collectives = {}

local FLOATING = { Half = true, BFloat16 = true, Float = true, Double = true }

local function add(a, b)
  return a + b
end

---@type table<string, fun(a: number, b: number): number>
local COMBINE = {
  sum = add,
  mean = add,
  min = math.min,
  max = math.max,
  prod = function(a, b)
    return a * b
  end,
}

---@param name string
---@param value any
local function checkTensor(name, value)
  if not isTensor(value) then
    errors.raise("%s: expected a tensor, got %s", name, describe(value))
  end
end

---@param name string
---@param op any
---@param value any
---@return gt.dist.Op
local function checkOp(name, op, value)
  if op ~= nil and not COMBINE[op] then
    errors.raise("%s: the ops are sum, mean, prod, min and max, got %s", name, tostring(op))
  elseif op == "mean" and isTensor(value) and not FLOATING[transport.elementOf(value)] then
    errors.raise("%s: a mean needs a floating type, got %s", name, describe(value))
  end
  return op or "sum"
end

---@param number number
---@param op gt.dist.Op
---@return number
local function reduceNumber(number, op)
  local own, total = math.type(number) == "integer" and "j" or "n", nil
  for _, bytes in ipairs(world.meet("allReduce", "a number, " .. op, own .. pack(own, number))) do
    local theirs = unpack(bytes:sub(1, 1), bytes, 2)
    total = total and COMBINE[op](total, theirs) or theirs
  end
  return op == "mean" and total / world.size or total
end

---Combines the ranks' tensors element by element, in place; or their numbers.
---@generic T: torch.Tensor|number
---@param value T
---@param op? gt.dist.Op "sum" by default
---@return T
function collectives.allReduce(value, op)
  op = checkOp("allReduce", op, value)
  if type(value) == "number" then
    return reduceNumber(value, op)
  end
  checkTensor("allReduce", value)
  world.meet("allReduce", describe(value) .. ", " .. op)
  transport.start("allReduce", value, op)()
  return value
end

---The mean of one number from each rank.
---@param value number
---@param weight? number such as the count of samples behind the value; 1 by default
---@return number
function collectives.mean(value, weight)
  weight = weight or 1
  if type(value) ~= "number" or type(weight) ~= "number" or weight < 0 or weight ~= weight then
    errors.raise(
      "mean: expected a number and a weight of 0 or more, got %s and %s",
      describe(value),
      type(weight) == "number" and weight or describe(weight)
    )
  end
  local total, weights = 0, 0
  for _, bytes in ipairs(world.meet("mean", nil, pack("nn", value, weight))) do
    local theirs, theirWeight = unpack("nn", bytes)
    total, weights = total + (theirWeight > 0 and theirs * theirWeight or 0), weights + theirWeight
  end
  return total / weights
end

---Gives every rank's tensor the elements of one rank's.
---@param tensor torch.Tensor
---@param root? integer 1 by default
---@return torch.Tensor tensor
function collectives.broadcast(tensor, root)
  checkTensor("broadcast", tensor)
  world.checkJoined("broadcast")
  local from = root == nil and 1 or type(root) == "number" and math.tointeger(root) or 0
  if from < 1 or from > world.size then
    errors.raise("broadcast: expected a root from 1 to %d, got %s", world.size, tostring(root))
  end
  world.meet("broadcast", ("%s, from rank %d"):format(describe(tensor), from))
  transport.start("broadcast", tensor, from)()
  return tensor
end

---@param name string
---@param result any
---@param tensor any
local function checkResult(name, result, tensor)
  checkTensor(name, tensor)
  if result and torch.type(result) ~= tensor:type() then
    errors.raise("%s: expected a %s as the result, got %s", name, tensor:type(), describe(result))
  end
end

---@param result? torch.Tensor
---@param tensor torch.Tensor
---@param rows integer
---@return torch.Tensor result like the tensor, with that many rows
---@return torch.Tensor tensor which shares no memory with the result
local function prepare(result, tensor, rows)
  if tensor:dim() == 0 then
    return result and result:resizeAs(tensor) or tensor.new(), tensor
  elseif result and result:storage() == tensor:storage() then
    tensor = tensor.new():resizeAs(tensor):copy(tensor)
  end
  local size = tensor:size()
  size[1] = rows
  return (result or tensor.new():resizeAs(tensor:narrow(1, 1, 1))):resize(size), tensor
end

---`([result,] tensor)` Joins the ranks' tensors along dimension 1, in the order of ranks.
---@param first torch.Tensor
---@param second? torch.Tensor
---@return torch.Tensor result
function collectives.allGather(first, second)
  local given, own = second and first, second or first
  checkResult("allGather", given, own)
  world.meet("allGather", describe(own))
  local rows = own:dim() > 0 and own:size(1) or 0
  local result, tensor = prepare(given, own, rows * world.size)
  if rows > 0 then
    result:narrow(1, (world.rank - 1) * rows + 1, rows):copy(tensor)
    transport.start("allGather", result)()
  end
  return result
end

---`([result,] tensor [, op])` Combines the ranks' tensors as `gt.dist.allReduce` does, cuts that
---into equal parts along dimension 1, and gives each rank its part.
---@param first torch.Tensor
---@param second? torch.Tensor|gt.dist.Op
---@param third? gt.dist.Op
---@return torch.Tensor result
function collectives.reduceScatter(first, second, third)
  local given = isTensor(second) and first or nil
  local own, op = first, second --[[@as any]]
  if given then
    own, op = op, third
  end
  checkResult("reduceScatter", given, own)
  op = checkOp("reduceScatter", op, own)
  world.meet("reduceScatter", describe(own) .. ", " .. op)
  local rows = own:dim() > 0 and own:size(1) or 0
  if rows % world.size ~= 0 then
    errors.raise(
      "reduceScatter: dimension 1 of %s does not divide among %d ranks",
      describe(own),
      world.size
    )
  end
  local result, tensor = prepare(given, own, rows // world.size)
  transport.start("reduceScatter", result, op, tensor)()
  return result
end

---Returns when every rank has called it and its devices have finished their work.
function collectives.barrier()
  require("gtrun.core").cuda.wait_all()
  world.meet("barrier")
end

---Sends any value that `torch.serialize` takes to every rank.
---@param value any what torch.serialize takes
---@return any[] values a copy of each rank's
function collectives.exchange(value)
  local own, lengths, longest = torch.serializeToStorage(value), {}, 0
  for rank, bytes in ipairs(world.meet("exchange", nil, pack("j", own:size()))) do
    lengths[rank] = unpack("j", bytes)
    longest = math.max(longest, lengths[rank])
  end
  local all, values = torch.CharTensor(world.size, longest):zero(), {}
  all[world.rank]:narrow(1, 1, own:size()):copy(torch.CharTensor(own))
  transport.start("allGather", all)()
  for rank, length in ipairs(lengths) do
    values[rank] = torch.deserializeFromStorage(all[rank]:narrow(1, 1, length):clone():storage())
  end
  return values
end

return collectives
