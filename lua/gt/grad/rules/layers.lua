-- The ops behind layers. A fused one has only a first derivative, so inside a nested gt.grad it is
-- composed of others instead. The "nn." calls let a bundled module be traced through (modules.lua).

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local precision = require("gtrun.base.precision")
local tape = require("gt.grad.tape")
local torch = require("torch")

local calls, deliver, temporary, unpack = ops.calls, ops.deliver, tape.temporary, table.unpack

---Whole layers, for gt's functions and for the calls below.
local layers = {}

-- ---- Products. A window is the nine integers of gtrun/base/kernels.lua. ----

ops.define("linear", {
  heavy = true,
  forward = kernels.linear,
  function(g, _, _x, weight)
    return ops.product(g, weight, 1)
  end,
  function(g, _, x, likeWeight)
    return ops.gradientFor(likeWeight, "product", g:t(), x, 1)
  end,
  function(g, _, _x, _weight, likeBias)
    return ops.gradientFor(likeBias, "sum", g, 1)
  end,
})

---@param x torch.Tensor of any rank
---@param weight torch.Tensor outputs x inputs
---@param bias? torch.Tensor
---@return torch.Tensor
function layers.linear(x, weight, bias)
  local dim = x:dim()
  if dim == 2 then
    return ops.linear(x, weight, bias)
  end
  local sizes = x:size()
  local rows = ops.linear(ops.reshape(x, x:nElement() // sizes[dim], sizes[dim]), weight, bias)
  sizes[dim] = rows:size(2)
  return ops.reshape(rows, sizes)
end

ops.define("conv", {
  heavy = true,
  forward = kernels.conv,
  function(g, _, likeX, weight, _bias, ...)
    return ops.convInput(g, weight, likeX:size(), ...)
  end,
  function(g, _, x, likeWeight, _bias, ...)
    return ops.gradientFor(likeWeight, "convWeight", g, x, likeWeight:size(), ...)
  end,
  function(g, _, _x, _weight, likeBias)
    return ops.gradientFor(likeBias, "channelSum", g)
  end,
})

ops.define("convInput", {
  forward = function(out, dy, weight, sizes, ...)
    kernels.conv_grad_input(out, kernels.resize_beside(out, dy, sizes), dy, weight, ...)
  end,
  function(g, _, _dy, weight, _sizes, ...)
    return ops.conv(g, weight, nil, ...)
  end,
  function(g, _, dy, likeWeight, _sizes, ...)
    return ops.gradientFor(likeWeight, "convWeight", dy, g, likeWeight:size(), ...)
  end,
})

ops.define("convWeight", {
  forward = function(out, dy, x, sizes, ...)
    kernels.conv_grad_weight(kernels.resize_beside(out, dy, sizes):zero(), x, dy, nil, 1, ...)
  end,
  function(g, _, _dy, x, _sizes, ...)
    return ops.conv(x, g, nil, ...)
  end,
  function(g, _, dy, likeX, _sizes, ...)
    return ops.convInput(dy, g, likeX:size(), ...)
  end,
})

-- ---- Pooling and padding. A pooling is a window, then whether to round up, and `choice`. ----

ops.define("pool", {
  forward = function(out, x, pooling)
    kernels.pool(out, pooling.choice, x, unpack(pooling))
  end,
  function(g, _, likeX, pooling)
    return ops.unpool(g, likeX:size(), pooling)
  end,
})

ops.define("unpool", {
  forward = function(out, dy, sizes, pooling)
    kernels.pool_grad(
      out,
      kernels.resize_beside(out, dy, sizes),
      dy,
      pooling.choice,
      unpack(pooling)
    )
  end,
  function(g, _, _dy, _sizes, pooling) -- only of means: see layers.pool
    return ops.pool(g, pooling)
  end,
})

---Max pooling as the largest of each window's view, one axis after the other.
---@param x torch.Tensor
---@param pooling table
---@return torch.Tensor
local function composedMaxPool(x, pooling)
  local sizes = ops.pool(x, pooling):size()
  for axis = 2, 1, -1 do
    local dim, side, stride = x:dim() - 2 + axis, pooling[axis], pooling[2 + axis]
    local before, dilation = pooling[4 + axis], pooling[6 + axis]
    local span, room = (side - 1) * dilation + 1, x:size()
    room[dim] = math.max(before + room[dim], (sizes[dim] - 1) * stride + span)
    local padded = ops.filled(x, room, -math.huge)
    calls[":copy"](padded:narrow(dim, before + 1, x:size(dim)), x)
    local last = x:dim() + 1
    local windows = padded:unfold(dim, span, stride):narrow(dim, 1, sizes[dim])
    windows = windows:unfold(last, 1, dilation):select(last + 1, 1)
    x = ops.rank(torch.max, windows, last, last):select(last, 1)
  end
  return ops.copy(x)
end

---@param x torch.Tensor
---@param ... any a window, and whether to round the output's size up
---@return torch.Tensor
function layers.pool(x, ...)
  ---@type table<integer|string, any>
  local pooling = { ... }
  if pooling[9] ~= 0 then
    return ops.pool(x, pooling)
  end
  pooling.choice =
    tape.scratch(x, ops.ofKind(x, pooling[1] * pooling[2] <= 256 and "Byte" or "Int"))
  return ops.twice() and composedMaxPool(x, pooling) or ops.pool(x, pooling)
end

ops.define("pad", {
  forward = kernels.pad,
  function(g, _, likeX, ...)
    return ops.unpad(g, likeX:size(), ...)
  end,
})

ops.define("unpad", {
  forward = function(out, dy, sizes, ...)
    kernels.pad_grad(out, kernels.resize_beside(out, dy, sizes), dy, ...)
  end,
  function(g, _, _dy, _sizes, ...)
    return ops.pad(g, ...)
  end,
})

-- ---- Normalisation ----

---@param wanted? boolean
---@param parameter any a tensor, if it is wanted
---@return torch.Tensor? zeros to accumulate its gradient in
local function accumulator(wanted, parameter)
  local sum = wanted and (tape.placeOf(parameter, parameter) or temporary(parameter))
  return sum and sum:resizeAs(parameter):zero() or nil
end

---@param standard torch.Tensor
---@param weight? torch.Tensor which broadcasts to it, as the bias does
---@param bias? torch.Tensor
---@return torch.Tensor
function layers.affine(standard, weight, bias)
  for rule, term in ipairs({ weight or false, bias or false }) do
    if term then
      term = ops.expand(ops.convert(term, standard), standard)
      standard = (rule == 1 and ops.cmul or ops.add)(standard, term)
    end
  end
  return standard
end

---@param vector? torch.Tensor
---@param x torch.Tensor whose second dimension it runs along
---@return any view that broadcasts to x; nil for no vector
function layers.byChannel(vector, x)
  local sizes = x:size():fill(1)
  sizes[2] = x:size(2)
  return vector and ops.reshape(vector, sizes)
end

ops.define("layerNorm", {
  inputs = 3,
  forward = kernels.layer_norm,
  all = function(wanted, g, _, x, weight, likeBias, columns, centred, epsilon)
    local dx = wanted[1] and temporary(x) or nil
    local dWeight, dBias = accumulator(wanted[2], weight), accumulator(wanted[3], likeBias)
    kernels.layer_norm_grad(dx, x, g, weight, dWeight, dBias, columns, centred, epsilon, 1)
    return { dx, dWeight, dBias }
  end,
})

---@param x torch.Tensor
---@param weight? torch.Tensor a vector, as the bias is
---@param bias? torch.Tensor
---@param columns integer how many elements in a row are normalised together
---@param centred boolean
---@param epsilon number
---@return torch.Tensor
function layers.layerNorm(x, weight, bias, columns, centred, epsilon)
  if not ops.twice() then
    return ops.layerNorm(x, weight, bias, columns, centred, epsilon)
  end
  local rows = ops.widen(ops.reshape(x, x:nElement() // columns, columns))
  rows = centred and ops.sub(rows, ops.expand(ops.mean(rows, 2), rows)) or rows
  local scale = ops.rsqrt(ops.shift(ops.mean(ops.pow(rows, 2), 2), epsilon))
  local result = layers.affine(ops.cmul(rows, ops.expand(scale, rows)), weight, bias)
  return ops.reshape(ops.convert(result, x), x)
end

-- groupNorm(x, weight, bias, {groups, epsilon, rows}), where `rows` is the kernel's table.
ops.define("groupNorm", {
  inputs = 3,
  forward = function(out, x, weight, bias, norm)
    kernels.group_norm(out, norm.rows, x, weight, bias, norm.groups, norm.epsilon)
  end,
  all = function(wanted, g, _, x, weight, likeBias, norm)
    local dx = wanted[1] and temporary(x) or nil
    local dWeight, dBias = accumulator(wanted[2], weight), accumulator(wanted[3], likeBias)
    kernels.group_norm_grad(dx, norm.rows, x, g, weight, dWeight, dBias, norm.groups, 1)
    return { dx, dWeight, dBias }
  end,
})

---@param x torch.Tensor
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param groups integer
---@param epsilon number
---@return torch.Tensor
function layers.groupNorm(x, weight, bias, groups, epsilon)
  if not ops.twice() then
    local rows = tape.scratch(x, ops.wideClass(x))
    return ops.groupNorm(x, weight, bias, { groups = groups, epsilon = epsilon, rows = rows })
  end
  local standard =
    layers.layerNorm(x, nil, nil, x:nElement() // x:size(1) // groups, true, epsilon)
  return layers.affine(standard, layers.byChannel(weight, x), layers.byChannel(bias, x))
end

---@class gt.grad.BatchNorm
---@field mean? torch.Tensor the running ones
---@field variance? torch.Tensor
---@field training boolean
---@field epsilon number
---@field momentum number
---@field rows torch.Tensor the kernel's table

ops.define("batchNorm", {
  inputs = 3,
  forward = function(out, x, weight, bias, norm)
    local mean, variance, training = norm.mean, norm.variance, norm.training
    kernels.batch_norm(
      out,
      norm.rows,
      x,
      weight,
      bias,
      mean,
      variance,
      training,
      norm.epsilon,
      norm.momentum
    )
    if training then -- the op may run again, and the batch must count once
      norm.mean, norm.variance = nil, nil
    end
  end,
  all = function(wanted, g, _, x, weight, likeBias, norm)
    local dx = wanted[1] and temporary(x) or nil
    local dWeight, dBias = accumulator(wanted[2], weight), accumulator(wanted[3], likeBias)
    kernels.batch_norm_grad(dx, norm.rows, x, g, weight, dWeight, dBias, norm.training, 1)
    return { dx, dWeight, dBias }
  end,
})

---@param x torch.Tensor
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param norm table a gt.grad.BatchNorm, without `rows`
---@return torch.Tensor
function layers.batchNorm(x, weight, bias, norm)
  local mean, variance = norm.mean, norm.variance
  local learntStatistics = not norm.training
    and (tape.hasGradient(mean) or tape.hasGradient(variance))
  norm.rows = tape.scratch(x, ops.wideClass(x))
  for _, statistic in ipairs({ mean, variance }) do
    tape.read(statistic)
  end
  local fused = ops.batchNorm(x, weight, bias, norm) -- which also checks, and keeps the running ones
  if not (ops.twice() or learntStatistics) then
    return fused
  end
  local wide = ops.widen(x)
  local function byChannel(vector)
    return ops.expand(layers.byChannel(ops.convert(vector, wide), x), x)
  end
  local function average(values)
    local rest = x:nElement() // x:size(1) // x:size(2)
    local sums = ops.channelSum(ops.reshape(values, x:size(1), x:size(2), rest, 1))
    return ops.divide(sums, rest * x:size(1))
  end
  local centred = ops.sub(wide, byChannel(norm.training and average(wide) or mean))
  variance = norm.training and average(ops.pow(centred, 2)) or variance
  local standard = ops.cmul(centred, byChannel(ops.rsqrt(ops.shift(variance, norm.epsilon))))
  return ops.convert(
    layers.affine(standard, layers.byChannel(weight, x), layers.byChannel(bias, x)),
    x
  )
end

-- ---- Softmax and the loss over classes ----

ops.define("softmax", {
  inputs = 1,
  forward = kernels.softmax,
  all = function(_, g, y, _x, logarithm)
    return { kernels.softmax_grad(temporary(g), g, y, logarithm) }
  end,
})

---@param x torch.Tensor
---@param dim integer
---@return torch.Tensor largest along that dimension, with no gradient; 0 where it is infinite
function layers.largest(x, dim)
  local largest = ops.detach((ops.rank(torch.max, ops.detach(x), dim, dim)))
  return ops.between(largest, largest, -math.huge, math.huge)
end

---@param x torch.Tensor
---@param dim integer
---@param logarithm boolean
---@return torch.Tensor
function layers.softmax(x, dim, logarithm)
  if ops.twice() then
    local wide = ops.widen(x)
    local shifted = ops.sub(wide, ops.expand(layers.largest(wide, dim), x))
    local logs = ops.sub(shifted, ops.expand(ops.log(ops.sum(ops.exp(shifted), dim)), x))
    return ops.convert(logarithm and logs or ops.exp(logs), x)
  end
  local inner = 1
  for d = dim + 1, x:dim() do
    inner = inner * x:size(d)
  end
  local classes = x:size(dim)
  local lines = ops.reshape(x, x:nElement() // inner // classes, classes, inner, 1)
  return ops.reshape(ops.softmax(lines, logarithm), x)
end

-- classLoss(x, labels, weights, loss), where `loss` is a gt.grad.ClassLoss with two buffers.
ops.define("classLoss", {
  inputs = 1,
  class = ops.wideClass,
  forward = function(out, x, labels, weights, loss)
    kernels.class_loss_into(
      loss.exact,
      loss.total,
      x,
      labels,
      weights,
      loss.logits,
      loss.average,
      loss.ignored
    )
    out:resizeAs(loss.exact):copy(loss.exact)
  end,
  all = function(_, g, _y, x, labels, weights, loss)
    local dx, exponent =
      temporary(x), ops.exponentFor(x, loss.average and 1 / labels:nElement() or 1)
    kernels.class_loss_grad(
      dx,
      loss.total,
      x,
      labels,
      weights,
      loss.logits,
      loss.average,
      loss.ignored,
      2 ^ exponent
    )
    precision.declare(dx, exponent)
    return {
      native.key(tape.running.one) == native.key(g) and dx
        or ops.cmul(dx, ops.expand(ops.convert(g, dx), dx)),
    }
  end,
})

---@class gt.grad.ClassLoss
---@field logits boolean x still needs its log-softmax
---@field average? boolean
---@field each? boolean give each row's loss, in a column
---@field ignored integer
---@field smoothing? number
---@field exact? torch.Tensor the kernel's two buffers
---@field total? torch.Tensor

---@param x torch.Tensor rows x classes
---@param weights? torch.Tensor
---@param logits boolean
---@return torch.Tensor wide what each class would cost each row
function layers.costs(x, weights, logits)
  local costs = ops.neg(logits and layers.softmax(ops.widen(x), 2, true) or ops.widen(x))
  return layers.affine(costs, weights)
end

---@param x torch.Tensor rows x classes, or one row as a vector
---@param labels torch.Tensor
---@param weights? torch.Tensor
---@param loss gt.grad.ClassLoss
---@return torch.Tensor wide
function layers.classLoss(x, labels, weights, loss)
  local smoothing = loss.smoothing or 0
  if not (ops.twice() or loss.each or smoothing > 0 or tape.hasGradient(weights)) then
    loss.exact, loss.total =
      tape.scratch(x, ops.ofKind(x, "Double")), tape.scratch(x, ops.wideClass(x))
    return ops.classLoss(x, labels, weights, loss)
  end
  local costs = layers.costs(x:dim() == 1 and ops.unsqueeze(x, 1) or x, weights, loss.logits)
  precision.checkIds("labels", labels, costs:size(2))
  labels = ops.convert(ops.reshape(labels, costs:size(1), 1), ops.ofKind(x, "Long"))
  local ignored = ops.eq(labels, loss.ignored)
  labels = ops.maskedFill(labels, ignored, 1)
  local losses = ops.gather(costs, 2, labels)
  if smoothing > 0 then
    losses = ops.addScaled(ops.scale(losses, 1 - smoothing), ops.mean(costs, 2), smoothing)
  end
  losses = ops.maskedFill(losses, ignored, 0)
  if loss.each or not loss.average then
    return loss.each and losses or ops.total(losses, 1)
  end
  local shares = weights and ops.gather(ops.expand(ops.convert(weights, costs), costs), 2, labels)
  shares = ops.maskedFill(shares or ops.fill(losses, 1), ignored, 0)
  return ops.guardedQuotient(ops.total(losses, 1), ops.total(shares, 1), 1)
end

-- ---- The calls that bundled modules make in their forward pass ----

calls["nn.linear"] = function(out, x, weight, bias)
  return deliver(out, layers.linear(x, weight, bias))
end
calls["nn.dense"] = calls["nn.linear"]

---Lets an op on batches take one image.
---@param x torch.Tensor
---@param run fun(batch: torch.Tensor): torch.Tensor
---@return torch.Tensor
function layers.batched(x, run)
  return x:dim() == 3 and run(ops.unsqueeze(x, 1)):select(1, 1) or run(x)
end

calls["nn.conv"] = function(out, x, weight, bias, ...)
  local window = { ... }
  return deliver(
    out,
    layers.batched(x, function(batch)
      return ops.conv(batch, weight, bias, unpack(window))
    end)
  )
end

calls["nn.conv_grad_input"] = function(out, like, dy, weight, ...)
  return deliver(out, ops.convInput(dy, weight, like:size(), ...))
end

calls["nn.pool"] = function(out, _choice, x, ...)
  return deliver(out, layers.pool(x, ...))
end

calls["nn.pool_grad"] = function(out, like, dy, choice, ...)
  if choice then
    errors.raise("max unpooling has no second derivative")
  end
  return deliver(out, ops.unpool(dy, like:size(), { ... }))
end

calls["nn.pad"] = function(out, x, ...)
  return deliver(out, ops.pad(x, ...))
end

calls["nn.layer_norm"] = function(out, ...)
  return deliver(out, layers.layerNorm(...))
end

calls["nn.group_norm"] = function(out, _rows, ...)
  return deliver(out, layers.groupNorm(...))
end

calls["nn.batch_norm"] = function(
  out,
  _rows,
  x,
  weight,
  bias,
  mean,
  variance,
  training,
  epsilon,
  momentum
)
  local norm = {
    mean = mean,
    variance = variance,
    training = training,
    epsilon = epsilon,
    momentum = momentum,
  }
  return deliver(out, layers.batchNorm(x, weight, bias, norm))
end

calls["nn.softmax"] = function(out, x, logarithm)
  return deliver(out, layers.softmax(x, 2 - x:dim() % 2, logarithm))
end

calls["nn.class_loss"] = function(_total, x, labels, weights, logits, average, ignored)
  local loss = { logits = logits, average = average, ignored = ignored }
  return ops.asNumber(layers.classLoss(x, labels, weights, loss))
end

return layers
