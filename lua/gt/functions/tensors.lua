-- Tensor functions that Torch7 lacked. They take plain and traced tensors alike, broadcast as in
-- NumPy, and count a negative dimension from the end.

local common = require("gt.functions.common")
local errors = require("gtrun.base.errors")
local gt, torch = require("gt"), require("torch")
local layers = require("gt.grad.rules.layers")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")

local checkTensor, dimension, isTensor = common.checkTensor, common.dimension, torch.isTensor

---@param x torch.Tensor matrices, whose leading dimensions broadcast to those of `sizes`
---@param sizes integer[] ends with two that are overwritten
---@return torch.Tensor batch of three dimensions
local function asBatch(x, sizes)
  local dim = x:dim()
  if x:stride(dim - 1) == 1 and x:stride(dim) > 1 then -- a copy need not transpose each matrix
    return asBatch(x:transpose(dim - 1, dim), sizes):transpose(2, 3)
  end
  sizes[#sizes - 1], sizes[#sizes] = x:size(dim - 1), x:size(dim)
  while x:dim() < #sizes do
    x = ops.unsqueeze(x, 1)
  end
  x = x:expand(table.unpack(sizes))
  local rows, columns = sizes[#sizes - 1], sizes[#sizes]
  return ops.reshape(x, x:nElement() // rows // columns, rows, columns)
end

---@param x torch.Tensor
---@return torch.Tensor view with one element of each matrix
local function corners(x)
  return x:narrow(x:dim(), 1, 1):narrow(x:dim() - 1, 1, 1)
end

---The matrix product over the last two dimensions; the dimensions before them broadcast. A vector
---counts as a row on the left and as a column on the right, and the result lacks that dimension.
---@param a torch.Tensor ... x N x K
---@param b torch.Tensor ... x K x M
---@return torch.Tensor product ... x N x M; one element for two vectors
function gt.matmul(a, b)
  checkTensor("matmul", "the first operand", a)
  checkTensor("matmul", "the second operand", b)
  local left, right =
    a:dim() == 1 and ops.unsqueeze(a, 1) or a, b:dim() == 1 and ops.unsqueeze(b, 2) or b
  local inner, batch = left:size(left:dim()), native.broadcast(corners(left), corners(right))
  if not batch or inner ~= right:size(right:dim() - 1) then
    local message =
      "gt.matmul: expected ...xNxK and ...xKxM, with leading sizes that broadcast, got %s and %s"
    errors.raise(message, errors.describe(a), errors.describe(b))
  end
  local sizes = batch:size():totable()
  local product
  if right:dim() == 2 then
    product = ops.product(ops.reshape(left, left:nElement() // inner, inner), right, 1)
  else
    product = ops.product(asBatch(left, sizes), asBatch(right, sizes), 1)
  end
  sizes[#sizes], sizes[#sizes - 1] = nil, nil
  sizes[#sizes + 1] = a:dim() > 1 and left:size(left:dim() - 1) or nil
  sizes[#sizes + 1] = b:dim() > 1 and right:size(right:dim()) or nil
  return sizes[1] and ops.reshape(product, table.unpack(sizes))
    or ops.asNumber(ops.reshape(product, 1))
end

---`a` where the condition is not 0, and `b` elsewhere. The side that is not chosen gets no gradient.
---@param condition torch.Tensor of any class
---@param a torch.Tensor|number
---@param b torch.Tensor|number
---@return torch.Tensor chosen of the class of `a` or `b`; for two numbers, of the default class, or a
---CudaTensor for a Cuda condition
function gt.where(condition, a, b)
  checkTensor("where", "the condition", condition)
  if isTensor(a) and isTensor(b) then
    a, b = ops.conform(a, b)
  end
  ---@type any
  local like = isTensor(a) and a or isTensor(b) and b
  like = like or condition:getDevice() > 0 and torch.CudaTensor() or torch.Tensor()
  local exact = condition.new == like.new or condition:elementSize() == 1
  local flags, sides = ops.convert(exact and condition or ops.ne(condition, 0), like), { a, b }
  for i = 1, 2 do
    if type(sides[i]) == "number" then
      sides[i] = ops.filled(flags, torch.LongStorage({ 1 }), sides[i])
    end
    checkTensor("where", i == 1 and "the second argument" or "the third argument", sides[i])
  end
  local first, second, each = native.broadcast(sides[1], sides[2], flags)
  if not first then
    local message = "gt.where: %s, %s and %s do not broadcast"
    errors.raise(message, errors.describe(condition), errors.describe(a), errors.describe(b))
  end
  local chosen = ops.where(first, second, each)
  return native.is_number(like) and chosen:nElement() == 1 and ops.asNumber(chosen) or chosen
end

---A view with one more dimension, of size 1.
---@param x torch.Tensor
---@param dim integer where it goes; -1 puts it last
---@return torch.Tensor view
function gt.unsqueeze(x, dim)
  return ops.unsqueeze(x, dimension("unsqueeze", x, dim, 1))
end

---Joins tensors of one shape along a new dimension.
---@param tensors torch.Tensor[]
---@param dim? integer where it goes; 1 by default
---@return torch.Tensor stacked a vector, if each tensor is a reduction's one element
function gt.stack(tensors, dim)
  if type(tensors) ~= "table" or #tensors == 0 then
    errors.raise("gt.stack: expected a list of tensors, got %s", errors.describe(tensors))
  end
  dim = dimension("stack", tensors[1], dim or 1, 1)
  local parts, numbers = {}, true
  for i, tensor in ipairs(tensors) do
    if not (isTensor(tensor) and tensor:isSameSizeAs(tensors[1])) then
      local message = "gt.stack: expected item %d to be %s, as the first is, got %s"
      errors.raise(message, i, errors.describe(tensors[1]), errors.describe(tensor))
    end
    parts[i], numbers = ops.unsqueeze(tensor, dim), numbers and native.is_number(tensor)
  end
  local stacked = ops.calls.cat(nil, parts, dim)
  return numbers and stacked:view(-1) or stacked
end

---@param op string
---@param rank function
---@param x torch.Tensor
---@param dim? integer
---@return torch.Tensor
local function placeOf(op, rank, x, dim)
  if dim == nil then
    checkTensor(op, "the input", x)
    x, dim = ops.reshape(x, x:nElement()), 1
  end
  dim = dimension(op, x, dim)
  local _, indices = ops.rank(rank, x, dim, dim)
  indices = tape.isTraced(x) and record.force(record.COPY, indices) or indices:clone()
  return x:dim() == 1 and ops.asNumber(indices) or indices:select(dim, 1)
end

---The place of the largest element, from 1. The first of equal ones wins, and NaN is the largest.
---@param x torch.Tensor
---@param dim? integer by default the place among all the elements
---@return torch.Tensor places longs, without that dimension, as labels are; at least one element
function gt.argmax(x, dim)
  return placeOf("argmax", torch.max, x, dim)
end

---As `gt.argmax`, of the smallest element.
---@param x torch.Tensor
---@param dim? integer
---@return torch.Tensor places
function gt.argmin(x, dim)
  return placeOf("argmin", torch.min, x, dim)
end

---exp(x) / sum(exp(x)) along a dimension, without overflow.
---@param x torch.Tensor
---@param dim? integer the last by default
---@return torch.Tensor probabilities
function gt.softmax(x, dim)
  return layers.softmax(x, dimension("softmax", x, dim or -1), false)
end

---The logarithm of `gt.softmax`, without underflow.
---@param x torch.Tensor
---@param dim? integer the last by default
---@return torch.Tensor logarithms
function gt.logSoftmax(x, dim)
  return layers.softmax(x, dimension("logSoftmax", x, dim or -1), true)
end

---log(sum(exp(x))), without overflow.
---@param x torch.Tensor
---@param dim? integer by default all the elements, which gives a tensor of one
---@return torch.Tensor logarithms with size 1 in that dimension, as from `torch.sum`
function gt.logsumexp(x, dim)
  checkTensor("logsumexp", "the input", x)
  local wide = ops.widen(dim and x or ops.reshape(x, x:nElement()))
  local along = dimension("logsumexp", wide, dim or 1)
  local largest = layers.largest(wide, along)
  local sums = ops.sum(ops.exp(ops.sub(wide, ops.expand(largest, wide))), along)
  local result = ops.add(ops.log(sums), largest)
  return dim and (ops.isFloating(x) and ops.convert(result, x) or result) or ops.asNumber(result)
end

---@param x torch.Tensor
---@return torch.Tensor mask bytes: 1 where x is NaN
function gt.isnan(x)
  checkTensor("isnan", "the input", x)
  return ops.ne(x, x)
end

common.publish("matmul where unsqueeze stack argmax argmin softmax logSoftmax logsumexp isnan")
