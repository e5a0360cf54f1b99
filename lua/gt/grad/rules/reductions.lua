-- Reductions, scans and rankings. Over all elements they give a stand-in for a number, which is of
-- float for a 16-bit tensor.

local kernels = require("gtrun.base.kernels")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")

local apply, calls, rules = record.apply, ops.calls, ops.rules
local asNumber, deliver = ops.asNumber, ops.deliver

ops.define("sum", {
  forward = torch.sum,
  function(g, _, likeX)
    return ops.expand(g, likeX)
  end,
})

ops.define("mean", {
  forward = torch.mean,
  function(g, _, likeX, dim)
    return ops.expand(ops.divide(g, likeX:size(dim)), likeX)
  end,
})

-- total(x, factor)
ops.define("total", {
  class = ops.wideClass,
  forward = kernels.total_sum,
  function(g, _, likeX, factor)
    return ops.expand(ops.convert(factor == 1 and g or ops.scale(g, factor), likeX), likeX)
  end,
})

-- Of a batch of images, for each channel.
ops.define("channelSum", {
  forward = function(out, images)
    kernels.resize_beside(out, images, images:size(2)):zero()
    kernels.bias_grad(out, images, 1)
  end,
  function(g, _, likeImages)
    return ops.expand(ops.reshape(g, g:nElement(), 1, 1), likeImages)
  end,
})

---Elements that tie share the gradient.
local function extremeGradient(g, y, x)
  local winners = ops.equal(x, ops.expand(ops.convert(y, x), x))
  local share = ops.convert(ops.cdiv(g, ops.total(winners, 1)), x)
  return ops.unlessZero(ops.expand(share, x), winners)
end
ops.define("largest", { class = ops.wideClass, forward = kernels.total_max, extremeGradient })
ops.define("smallest", { class = ops.wideClass, forward = kernels.total_min, extremeGradient })

-- pick(x, {rank, dim, indices}, ...): the values of `rank(values, indices, x, ...)`.
ops.define("pick", {
  forward = function(out, x, picking, ...)
    picking.rank(out, picking.indices, x, ...)
  end,
  function(g, _, likeX, picking)
    local zeros = ops.zeros(g, likeX:size())
    return apply(rules.scatterAdd, zeros, zeros, picking.dim, picking.indices, g)
  end,
})

---@param x torch.Tensor
---@param dim integer
---@return torch.Tensor
function ops.flip(x, dim)
  return ops.index(x, dim, ops.range(x, x:size(dim), 1))
end

ops.define("cumsum", {
  forward = torch.cumsum,
  function(g, _, _x, dim)
    return ops.flip(ops.cumsum(ops.flip(g, dim), dim), dim)
  end,
})

-- ---- Calls ----

---@param x torch.Tensor
---@param dim? integer nil for all the elements
---@return torch.Tensor
local function sumOf(x, dim)
  return dim and ops.sum(x, dim) or ops.total(x, 1)
end

---Declares a reduction, whose call is (x, ...) for a number or (result, x, ..., dim, ...).
---@param name string
---@param whole fun(x: torch.Tensor, ...: any): torch.Tensor
---@param along fun(out: torch.Tensor?, x: torch.Tensor, ...: any): torch.Tensor
local function reduction(name, whole, along)
  calls[name] = function(first, second, ...)
    if torch.isTensor(second) then
      return along(first, second, ...)
    end
    return asNumber(whole(first, second))
  end
end

reduction("sum", function(x)
  return ops.total(x, 1)
end, function(out, x, dim)
  return apply(rules.sum, out, x, dim)
end)

reduction("mean", function(x)
  return ops.total(x, 1 / x:nElement())
end, function(out, x, dim)
  return apply(rules.mean, out, x, dim)
end)

---Multiplies halves together, and so divides by nothing: a zero needs no special case.
---@param x torch.Tensor
---@param dim integer
---@return torch.Tensor
local function product(x, dim)
  local length = x:size(dim)
  if length == 1 then
    return ops.copy(x)
  end
  local half = length // 2
  local pairs = product(ops.cmul(x:narrow(dim, 1, half), x:narrow(dim, half + 1, half)), dim)
  return length % 2 == 0 and pairs or ops.cmul(pairs, x:narrow(dim, length, 1))
end

reduction("prod", function(x)
  return product(ops.reshape(ops.widen(x), x:nElement()), 1)
end, function(out, x, dim)
  local wide = ops.isFloating(x) and ops.widen(x) or x
  return deliver(out, ops.convert(product(wide, dim), x))
end)

---@param x torch.Tensor
---@param dim? integer
---@param biased? boolean
---@return torch.Tensor wide
local function variance(x, dim, biased)
  local wide, count = ops.widen(x), dim and x:size(dim) or x:nElement()
  local centred = ops.sub(wide, ops.expand(ops.divide(sumOf(wide, dim), count), wide))
  return ops.divide(sumOf(ops.pow(centred, 2), dim), biased and count or count - 1)
end

reduction("var", function(x, biased)
  return variance(x, nil, biased)
end, function(out, x, dim, biased)
  return deliver(out, ops.convert(variance(x, dim, biased), x))
end)

reduction("std", function(x, biased)
  return ops.root(variance(x, nil, biased), 2)
end, function(out, x, dim, biased)
  return deliver(out, ops.convert(ops.root(variance(x, dim, biased), 2), x))
end)

---@param rank function such as torch.sort
---@param x torch.Tensor
---@param dim? integer the last by default
---@param ... any the arguments of `rank` after x
---@return torch.Tensor values
---@return torch.Tensor indices which last only as long as the call
function ops.rank(rank, x, dim, ...)
  local indices = tape.scratch(x, ops.ofKind(x, "Long"))
  return ops.pick(x, { rank = rank, dim = dim or x:dim(), indices = indices }, ...), indices
end

---@param x torch.Tensor
---@param p number
---@param dim? integer
---@return torch.Tensor wide
local function norm(x, p, dim)
  local wide = ops.widen(x)
  if p == math.huge then
    return dim and (ops.rank(torch.max, ops.abs(wide), dim, dim)) or ops.largest(ops.abs(wide))
  elseif p == 0 or p == 1 then
    return sumOf(ops.abs(p == 0 and ops.sign(wide) or wide), dim)
  elseif p < 1 then -- a zero's slope is infinite, and it gets none
    wide = ops.unlessZero(wide, wide)
  end
  return ops.root(sumOf(ops.pow(p == 2 and wide or ops.abs(wide), p), dim), p)
end

reduction("norm", norm, function(out, x, p, dim)
  return deliver(out, ops.convert(norm(x, p, dim), x))
end)

function calls.dist(a, b, p)
  return asNumber(norm(calls.csub(nil, ops.widen(a), ops.widen(b)), p))
end

function calls.dot(a, b)
  return asNumber(ops.total(ops.cmul(ops.widen(a), ops.widen(b)), 1))
end

calls["nn.squared_distance"] = function(a, b)
  return asNumber(ops.total(ops.pow(ops.sub(ops.widen(a), ops.widen(b)), 2), 1))
end

function calls.renorm(out, x, p, dim, limit)
  local rows = ops.reshape(x:transpose(1, dim), x:size(dim), x:nElement() // x:size(dim))
  local norms, sizes = norm(rows, p, 2), x:size():fill(1)
  local shrunk = ops.scale(ops.cinv(ops.shift(norms, 1e-7)), limit)
  local factors = ops.where(shrunk, ops.fill(norms, 1), ops.relu(ops.shift(norms, -limit)))
  sizes[dim] = x:size(dim)
  return calls.mul(out, x, ops.convert(ops.reshape(factors, sizes), x))
end

---Declares a call that gives values and indices.
---@param name string
---@param dimAt integer the place of the dimension among the arguments after x
---@param whole? fun(x: torch.Tensor): torch.Tensor
local function ranking(name, dimAt, whole)
  local rank = torch[name]
  calls[name] = function(outValues, outIndices, x, ...)
    if whole and not x then
      return asNumber(whole(outValues))
    end
    local values, indices = ops.rank(rank, x, select(dimAt, ...), ...)
    return deliver(outValues, values), deliver(outIndices, record.force(record.COPY, indices))
  end
end

ranking("max", 1, ops.largest)
ranking("min", 1, ops.smallest)
ranking("sort", 1)
ranking("median", 1)
ranking("mode", 1)
ranking("topk", 2)
ranking("kthvalue", 2)

function calls.cumsum(out, x, dim)
  return apply(rules.cumsum, out, x, dim)
end

---Each round doubles the stretch that a product covers. As for prod, zeros are no special case.
function calls.cumprod(out, x, dim)
  local products, length, reach = ops.copy(ops.isFloating(x) and ops.widen(x) or x), x:size(dim), 1
  while reach < length do
    local later = products:narrow(dim, reach + 1, length - reach)
    later = ops.cmul(later, products:narrow(dim, 1, length - reach))
    products, reach = ops.cat(products:narrow(dim, 1, reach), later, dim), 2 * reach
  end
  return deliver(out, ops.convert(products, x))
end
