-- Matrix products, cross products, and Torch7's plain convolutions.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")

local apply, calls, deliver, rules = record.apply, ops.calls, ops.deliver, ops.rules

---@param x torch.Tensor a matrix, or a batch of them
---@return torch.Tensor
local function turned(x)
  local dim = x:dim()
  return x:transpose(dim - 1, dim)
end

---A gradient that lies in memory as its operand does needs no copy to join that operand's base.
---@param like torch.Tensor
---@param a torch.Tensor
---@param b torch.Tensor
---@param factor number
---@return torch.Tensor product
local function laidOutAs(like, a, b, factor)
  local dim = like:dim()
  if like:stride(dim - 1) == 1 and like:stride(dim) > 1 then
    return turned(ops.gradientFor(turned(like), "product", turned(b), turned(a), factor))
  end
  return ops.gradientFor(like, "product", a, b, factor)
end

-- product(a, b, factor), of two matrices or two batches of them.
ops.define("product", {
  heavy = true,
  forward = kernels.product,
  function(g, _, likeA, b, factor)
    return laidOutAs(likeA, g, turned(b), factor)
  end,
  function(g, _, a, likeB, factor)
    return laidOutAs(likeB, turned(a), g, factor)
  end,
})

ops.define("cross", {
  forward = torch.cross,
  function(g, _, _a, b, dim)
    return ops.cross(b, g, dim)
  end,
  function(g, _, a, _b, dim)
    return ops.cross(g, a, dim)
  end,
})

function calls.cross(out, a, b, dim)
  a, b = ops.conform(a, b)
  return apply(rules.cross, out, a, b, dim)
end

---@class gt.grad.Product
---@field adding string the name of the form that adds the product to a tensor
---@field dims integer[] of the two operands
---@field run fun(a: torch.Tensor, b: torch.Tensor, factor: number): torch.Tensor

---@type table<string, gt.grad.Product>
local PRODUCTS = {
  mm = { adding = "addmm", dims = { 2, 2 }, run = ops.product },
  bmm = { adding = "baddbmm", dims = { 3, 3 }, run = ops.product },
  mv = {
    adding = "addmv",
    dims = { 2, 1 },
    run = function(a, b, factor)
      return ops.product(a, ops.unsqueeze(b, 2), factor):select(2, 1)
    end,
  },
  ger = {
    adding = "addr",
    dims = { 1, 1 },
    run = function(a, b, factor)
      return ops.product(ops.unsqueeze(a, 2), ops.unsqueeze(b, 1), factor)
    end,
  },
  addbmm = {
    adding = "addbmm",
    dims = { 3, 3 },
    run = function(a, b, factor)
      return ops.sum(ops.product(a, b, factor), 1):select(1, 1)
    end,
  },
}

for name, product in pairs(PRODUCTS) do
  local function multiply(a, b, factor)
    if a:dim() ~= product.dims[1] or b:dim() ~= product.dims[2] then
      errors.raise(
        "%s: expected tensors of %d and %d dimensions, got %s and %s",
        name,
        product.dims[1],
        product.dims[2],
        errors.describe(a),
        errors.describe(b)
      )
    end
    return product.run(a, b, factor)
  end

  ---beta c + alpha a b, where c broadcasts.
  local function add(out, beta, c, alpha, a, b)
    local term = multiply(a, b, torch.isTensor(alpha) and 1 or alpha)
    term = torch.isTensor(alpha) and calls.mul(nil, term, alpha) or term
    if beta == 0 then
      return deliver(out, term)
    end
    return calls.add(out, beta == 1 and c or calls.mul(nil, c, beta), term)
  end

  calls[name] = function(out, a, b)
    return deliver(out, multiply(a, b, 1))
  end
  calls["torch." .. product.adding] = add
  calls[":" .. product.adding] = function(out, ...)
    if select("#", ...) == 4 then
      return add(out, 1, ...)
    end
    return add(out, ...)
  end
  ops.takesTensors["torch." .. product.adding] = true
  ops.takesTensors[":" .. product.adding] = true
end

---@param x torch.Tensor
---@param dim integer
---@param width integer
---@return torch.Tensor padded with that many zeros at each end
local function padded(x, dim, width)
  local sizes = x:size()
  sizes[dim] = width
  local zeros = width > 0 and ops.zeros(x, sizes)
  return zeros and ops.cat(zeros, x, zeros, dim) or x
end

---Every window of the input as a view, times the kernel, summed.
---@param rank 2|3
---@param flipped boolean
---@param check function the plain call, which refuses what does not fit
---@return function call
local function correlation(rank, flipped, check)
  return function(out, x, kernel, mode)
    tape.read(x)
    tape.read(kernel)
    local sizes = check(x, kernel, mode):size()
    local planes, filters = x:dim() - rank, kernel:dim() - rank
    for d = 1, rank do
      local side = kernel:size(filters + d)
      kernel = flipped and ops.flip(kernel, filters + d) or kernel
      x = (mode == "F" and padded(x, planes + d, side - 1) or x):unfold(planes + d, side, 1)
    end
    for _ = 1, rank do
      kernel = ops.unsqueeze(kernel, filters + 1)
    end
    local terms = calls.mul(nil, x, kernel)
    for _ = 1, rank do
      terms = ops.sum(terms, terms:dim()):select(terms:dim(), 1)
    end
    return deliver(out, ops.reshape(filters == 2 and ops.sum(terms, 2) or terms, sizes))
  end
end

for rank = 2, 3 do
  calls["conv" .. rank] = correlation(rank, true, torch["conv" .. rank])
  calls["xcorr" .. rank] = correlation(rank, false, torch["xcorr" .. rank])
end
