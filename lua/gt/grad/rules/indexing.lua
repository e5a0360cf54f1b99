-- Ops that move elements: by index, by mask, joined together, and along diagonals.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")

local apply, calls, deliver, rules = record.apply, ops.calls, ops.deliver, ops.rules
local isTensor, unpack = torch.isTensor, table.unpack

local function same(g)
  return g
end

---@param method string changes a tensor in place
---@return fun(out: torch.Tensor, x: torch.Tensor, ...: any) forward
local function onCopy(method)
  return function(out, x, ...)
    out[method](out:resizeAs(x):copy(x), ...)
  end
end

ops.define("index", {
  forward = torch.index,
  function(g, _, likeX, dim, indices)
    local zeros = ops.zeros(g, likeX:size())
    return apply(rules.indexAdd, zeros, zeros, dim, indices, g, 1)
  end,
})

ops.define("indexAdd", {
  forward = onCopy("indexAdd"),
  [1] = same,
  [4] = function(g, _, _x, dim, indices, _source, factor)
    local picked = ops.index(g, dim, indices)
    return factor == 1 and picked or ops.scale(picked, factor)
  end,
})

ops.define("gather", {
  forward = torch.gather,
  function(g, _, likeX, dim, indices)
    local zeros = ops.zeros(g, likeX:size())
    return apply(rules.scatterAdd, zeros, zeros, dim, indices, g)
  end,
})

ops.define("scatterAdd", {
  forward = function(out, x, ...)
    kernels.scatter_add(out:resizeAs(x):copy(x), ...)
  end,
  [1] = same,
  [4] = function(g, _, _x, dim, indices)
    return ops.gather(g, dim, indices)
  end,
})

for name, method in pairs({ indexFill = "indexFill", scatterFill = "scatter" }) do
  ops.define(name, {
    forward = onCopy(method),
    function(g, _, _x, dim, indices)
      return ops[name](g, dim, indices, 0)
    end,
  })
end

ops.define("maskedFill", {
  elementwise = true,
  forward = onCopy("maskedFill"),
  function(g, _, _x, mask)
    return ops.maskedFill(g, mask, 0)
  end,
})

-- cat(parts..., dim), where each part has that dimension.
ops.define("cat", {
  inputs = math.huge,
  forward = function(out, ...)
    local parts = { ... }
    local dim = table.remove(parts)
    torch.cat(out, parts, dim)
  end,
  all = function(_, g, _y, ...)
    local parts, gradients, first = { ... }, {}, 1
    local dim = table.remove(parts)
    for i, part in ipairs(parts) do
      gradients[i] = g:narrow(dim, first, part:size(dim))
      first = first + part:size(dim)
      if dim == 2 and g:dim() == 4 then -- a copy keeps channels last, where a view would convert
        gradients[i] = ops.copy(gradients[i])
      end
    end
    return gradients
  end,
})

for _, name in ipairs({ "tril", "triu" }) do
  ops.define(name, {
    forward = torch[name],
    function(g, _, _x, diagonal)
      return ops[name](g, diagonal)
    end,
  })
  calls[name] = function(out, x, diagonal)
    return apply(rules[name], out, x, diagonal)
  end
end

-- ---- Calls ----

function calls.reshape(out, x, ...)
  local sizes = torch.isStorage((...)) and (...) or torch.LongStorage({ ... })
  return deliver(out, ops.reshape(ops.copy(x), sizes))
end

function calls.index(out, x, dim, indices)
  return apply(rules.index, out, x, dim, indices)
end

function calls.gather(out, x, dim, indices)
  return apply(rules.gather, out, x, dim, indices)
end

calls[":indexAdd"] = function(x, dim, indices, source, factor)
  return apply(rules.indexAdd, x, x, dim, indices, source, factor)
end

---x:scatter(dim, indices, source). Where an index repeats only one element arrives, and only that
---one may get a gradient. So the places of the source are scattered first, and the winners gathered.
---@param x torch.Tensor
---@param dim integer
---@param indices torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor x
local function scatter(x, dim, indices, source)
  local sizes = indices:size():fill(1)
  sizes[dim] = indices:size(dim)
  local places = ops.range(x, 1, sizes[dim]):view(sizes):expandAs(indices)
  tape.read(indices)
  local winners =
    kernels.resize_beside(places.new(), x, x:size()):zero():scatter(dim, indices, places)
  local arriving = ops.gather(source, dim, torch.cmax(winners, 1))
  return apply(rules.where, x, arriving, x, winners:gt(0):typeAs(x))
end

---@param x torch.Tensor
---@param dim integer
---@param indices torch.Tensor a vector
---@return torch.Tensor indices with one for each element of the slices that they name
local function forEachElement(x, dim, indices)
  if indices:dim() ~= 1 then
    errors.raise("expected a vector of indices, got %s", errors.describe(indices))
  end
  local sizes, expanded = x:size():fill(1), x:size()
  sizes[dim], expanded[dim] = indices:size(1), indices:size(1)
  return ops.reshape(indices, sizes):expand(expanded)
end

function calls.scatter(x, dim, indices, source)
  if not isTensor(source) then
    return apply(rules.scatterFill, x, x, dim, indices, source)
  elseif source:nElement() == 1 then
    source = ops.expand(ops.convert(ops.reshape(source, 1), x), indices)
  end
  return scatter(x, dim, indices, source)
end

calls[":indexCopy"] = function(x, dim, indices, source)
  local each = indices:dim() > 0 and forEachElement(x, dim, indices)
  return each and scatter(x, dim, each, ops.reshape(source, each)) or x
end

calls[":indexFill"] = function(x, dim, indices, value)
  if isTensor(value) then
    return indices:dim() > 0 and calls.scatter(x, dim, forEachElement(x, dim, indices), value) or x
  end
  return apply(rules.indexFill, x, x, dim, indices, value)
end

---@param mask torch.Tensor
---@param x torch.Tensor
---@return torch.Tensor mask broadcast to x if it can be; otherwise it pairs by count
local function fitted(mask, x)
  local view = native.broadcast(mask, x)
  return view and view:isSameSizeAs(x) and view or mask
end

calls[":maskedFill"] = function(x, mask, value)
  mask = fitted(mask, x)
  if not isTensor(value) then
    return apply(rules.maskedFill, x, x, mask, value)
  end
  local filling = ops.expand(ops.convert(ops.reshape(value, 1), x), x)
  return apply(rules.where, x, filling, x, ops.convert(mask, x))
end

---Waits for the device, as Torch7's masks do, to learn how many there are.
---@param mask torch.Tensor
---@param x torch.Tensor
---@return torch.Tensor places of the elements that the mask selects, counted through all of x
local function placesOf(mask, x)
  tape.read(mask)
  return ops.range(x, 1, x:nElement()):maskedSelect(fitted(mask, x):ne(0))
end

calls[":maskedSelect"] = function(out, x, mask)
  return apply(rules.index, out, ops.reshape(x, x:nElement()), 1, placesOf(mask, x))
end

calls[":maskedCopy"] = function(x, mask, source)
  local places, count = placesOf(mask, x), x:nElement()
  if places:nElement() > source:nElement() then
    local message = "maskedCopy: the mask selects %d elements, but the source has only %d"
    errors.raise(message, places:nElement(), source:nElement())
  elseif places:dim() == 0 then
    return x
  end
  local used = ops.reshape(source, source:nElement()):narrow(1, 1, places:size(1))
  local cleared = ops.indexFill(ops.reshape(x, count), 1, places, 0)
  return calls[":copy"](x, ops.indexAdd(cleared, 1, places, used, 1))
end

function calls.cat(out, first, second, dim)
  local given, parts, widest = isTensor(first) and { first, second } or first, {}, 1
  dim = isTensor(first) and dim or second
  for i, part in ipairs(given) do
    if not isTensor(part) then
      errors.raise(
        "cat: expected a tensor as item %d of the list, got %s",
        i,
        errors.describe(part)
      )
    end
    parts[#parts + 1], widest = part:dim() > 0 and part or nil, math.max(widest, part:dim())
  end
  dim = dim == -1 and widest or dim
  for i, part in ipairs(parts) do
    while part:dim() < dim do
      part = ops.unsqueeze(part, part:dim() + 1)
    end
    parts[i] = part
  end
  parts[#parts + 1] = dim
  return apply(rules.cat, out, unpack(parts))
end

---@param matrix torch.Tensor
---@param diagonal integer
---@return torch.Tensor? view of a contiguous matrix; nil if it has no such diagonal
function ops.diagonal(matrix, diagonal)
  if matrix:dim() ~= 2 then
    errors.raise("expected a matrix, got %s", errors.describe(matrix))
  end
  local rows, columns = matrix:size(1), matrix:size(2)
  local row, column = math.max(-diagonal, 0), math.max(diagonal, 0)
  local length, first = math.min(rows - row, columns - column), row * columns + column + 1
  if length > 0 then
    local line =
      ops.reshape(matrix, rows * columns):narrow(1, first, (length - 1) * (columns + 1) + 1)
    return line:unfold(1, 1, columns + 1):select(2, 1)
  end
end

function calls.diag(out, x, diagonal)
  if x:dim() ~= 1 then
    local line = ops.diagonal(x, diagonal)
    return deliver(out, line and ops.copy(line) or x.new())
  end
  local side = x:size(1) + math.abs(diagonal)
  local matrix = ops.zeros(x, torch.LongStorage({ side, side }))
  apply(record.COPY, ops.diagonal(matrix, diagonal), x)
  return deliver(out, matrix)
end

function calls.trace(x)
  return ops.asNumber(ops.total(ops.diagonal(x, 0), 1))
end

-- These take a tensor of one element for their value.
ops.takesTensors = { scatter = true, [":indexFill"] = true, [":maskedFill"] = true }
