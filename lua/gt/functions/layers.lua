-- Layers as functions, for plain and traced tensors alike. They hold no state: parameters are
-- arguments, with the shapes that the modules of `nn` give them.

local common = require("gt.functions.common")
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local gt, torch = require("gt"), require("torch")
local kernels = require("gtrun.base.kernels")
local layers = require("gt.grad.rules.layers")
local ops = require("gt.grad.ops")
local parts = require("gtrun.base.parts")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local trail = require("gt.grad.trail")

local checkTensor, unpack = common.checkTensor, table.unpack

local NONE, EPSILON, NO_LABEL = {}, 1e-5, -100

---@param op string
---@param x any
---@param weight any
---@param bias any
---@param optional? boolean the weight is, as the bias always is
local function checkLayer(op, x, weight, bias, optional)
  checkTensor(op, "the input", x)
  checkTensor(op, "the weight", weight, optional)
  checkTensor(op, "the bias", bias, true)
end

---As fields.options, which would cost more than a small layer does, but without the defaults.
---@param op string
---@param given any
---@param rules table<string, gt.fields.Rule>
---@return table options
local function checkOptions(op, given, rules)
  if not given then
    return NONE
  end
  for name, value in pairs(type(given) == "table" and given or { given }) do
    if not (rules[name] and rules[name][1].accept(value) ~= nil) then
      fields.options("gt." .. op, given, rules)
    end
  end
  return given
end

---@param kind gt.fields.Kind
---@return gt.fields.Rule
local function optional(kind)
  return { kind, optional = true }
end

---@param least integer
---@return gt.fields.Rule rule for one number, or a height and a width
local function sides(least)
  return optional(fields.either(fields.whole(least), fields.list(fields.whole(least), 2)))
end

---@param value integer|integer[]
---@return integer height
---@return integer width
local function pair(value)
  if type(value) == "table" then
    return value[1], value[2]
  end
  return value, value
end

---@param height integer
---@param width integer
---@param options table
---@param stride integer|integer[]
---@param last integer the groups of a convolution, or the mode of a pooling
---@return any[] window as gtrun/base/kernels.lua describes it
local function windowOf(height, width, options, stride, last)
  local window = { height, width, 0, 0, 0, 0, 0, 0, last }
  window[3], window[4] = pair(options.stride or stride)
  window[5], window[6] = pair(options.padding or 0)
  window[7], window[8] = pair(options.dilation or 1)
  return window
end

-- ---- Products ----

---x weight' + bias, over the last dimension, as nn.Linear.
---@param x torch.Tensor ... x inputs
---@param weight torch.Tensor outputs x inputs
---@param bias? torch.Tensor outputs
---@return torch.Tensor output ... x outputs
function gt.linear(x, weight, bias)
  checkLayer("linear", x, weight, bias)
  return layers.linear(x, weight, bias)
end

---@class gt.ConvOptions each size is one number, or a height and a width
---@field stride? integer|integer[] 1 by default
---@field padding? integer|integer[] zeros on each side; 0 by default
---@field dilation? integer|integer[] 1 by default
---@field groups? integer 1 by default
---@field outputPadding? integer|integer[] only transposed: more rows and columns, below the stride

local CONV =
  { stride = sides(1), padding = sides(0), dilation = sides(1), groups = optional(fields.whole(1)) }
local TRANSPOSED = { outputPadding = sides(0) }
for name, rule in pairs(CONV) do
  TRANSPOSED[name] = rule
end

---@param op string
---@param x any
---@param weight any
---@param bias any
---@param options gt.ConvOptions
---@return integer[] window
local function convWindow(op, x, weight, bias, options)
  checkLayer(op, x, weight, bias)
  if weight:dim() ~= 4 or x:dim() < 3 or x:dim() > 4 then
    local message =
      "gt.%s: expected an image or a batch of them, and weights of four dimensions, got %s and %s"
    errors.raise(message, op, errors.describe(x), errors.describe(weight))
  end
  return windowOf(weight:size(3), weight:size(4), options, 1, options.groups or 1)
end

---A convolution over images, as nn.SpatialConvolution.
---@param x torch.Tensor [batch x] inputs x height x width
---@param weight torch.Tensor outputs x (inputs / groups) x height x width
---@param bias? torch.Tensor outputs
---@param options? gt.ConvOptions
---@return torch.Tensor output
function gt.conv2d(x, weight, bias, options)
  local window = convWindow("conv2d", x, weight, bias, checkOptions("conv2d", options, CONV))
  return ops.calls["nn.conv"](nil, x, weight, bias, unpack(window))
end

---A convolution over sequences. Each option is one number.
---@param x torch.Tensor [batch x] inputs x length
---@param weight torch.Tensor outputs x (inputs / groups) x width
---@param bias? torch.Tensor outputs
---@param options? gt.ConvOptions
---@return torch.Tensor output
function gt.conv1d(x, weight, bias, options)
  checkLayer("conv1d", x, weight, bias)
  options = checkOptions("conv1d", options, CONV)
  if weight:dim() ~= 3 or x:dim() < 2 or x:dim() > 3 then
    local message =
      "gt.conv1d: expected a sequence or a batch of them, and weights of three dimensions, got %s and %s"
    errors.raise(message, errors.describe(x), errors.describe(weight))
  end
  local window, dim = windowOf(1, weight:size(3), options, 1, options.groups or 1), x:dim()
  window[5] = 0
  return ops.calls
    ["nn.conv"](nil, ops.unsqueeze(x, dim), ops.unsqueeze(weight, 3), bias, unpack(window))
    :select(dim, 1)
end

---A transposed convolution, as nn.SpatialFullConvolution. Each side of the output has
---(size - 1) stride - 2 padding + dilation (kernel - 1) + outputPadding + 1 pixels.
---@param x torch.Tensor [batch x] inputs x height x width
---@param weight torch.Tensor inputs x (outputs / groups) x height x width
---@param bias? torch.Tensor outputs
---@param options? gt.ConvOptions
---@return torch.Tensor output
function gt.convTranspose2d(x, weight, bias, options)
  options = checkOptions("convTranspose2d", options, TRANSPOSED)
  local window = convWindow("convTranspose2d", x, weight, bias, options)
  return layers.batched(x, function(batch)
    local sizes, extra = batch:size(), { pair(options.outputPadding or 0) }
    local fits = sizes[2] == weight:size(1)
    sizes[2] = weight:size(2) * window[9]
    for axis = 1, 2 do
      local reach = window[6 + axis] * (window[axis] - 1) + 1 + extra[axis] - 2 * window[4 + axis]
      sizes[2 + axis] = (sizes[2 + axis] - 1) * window[2 + axis] + reach
      fits = fits and sizes[2 + axis] > 0 and extra[axis] < window[2 + axis]
    end
    if not fits then
      local message = "gt.convTranspose2d: %s and weights of %s give no output with these options"
      errors.raise(message, errors.describe(x), errors.describe(weight))
    end
    local output = ops.convInput(batch, weight, sizes, unpack(window))
    return layers.affine(output, nil, layers.byChannel(bias, output))
  end)
end

-- ---- Pooling ----

---@class gt.PoolOptions each size is one number, or a height and a width
---@field stride? integer|integer[] the window's size by default
---@field padding? integer|integer[] 0 by default
---@field dilation? integer|integer[] only for the largest; 1 by default
---@field ceil? boolean round the output's size up
---@field countPadding? boolean only for the mean: false leaves the padding out of it

local POOL = {
  stride = sides(1),
  padding = sides(0),
  dilation = sides(1),
  ceil = optional(fields.flag),
  countPadding = optional(fields.flag),
}
local SIZE = sides(1)[1]

---@param op string
---@param x any
---@param size any
---@param options any
---@return torch.Tensor
local function pool(op, x, size, options)
  checkTensor(op, "the input", x)
  options = checkOptions(op, options, POOL)
  local height, width = pair(fields.one("gt." .. op, "the size", SIZE, size))
  local mode = op == "maxPool2d" and 0 or options.countPadding == false and 2 or 1
  local window = windowOf(height, width, options, size, mode)
  window[10] = options.ceil or false
  return layers.pool(x, unpack(window))
end

---The largest of each window, as nn.SpatialMaxPooling.
---@param x torch.Tensor [batch x] channels x height x width
---@param size integer|integer[] of the window
---@param options? gt.PoolOptions
---@return torch.Tensor output
function gt.maxPool2d(x, size, options)
  return pool("maxPool2d", x, size, options)
end

---The mean of each window, as nn.SpatialAveragePooling.
---@param x torch.Tensor [batch x] channels x height x width
---@param size integer|integer[] of the window
---@param options? gt.PoolOptions
---@return torch.Tensor output
function gt.avgPool2d(x, size, options)
  return pool("avgPool2d", x, size, options)
end

---Repeats each pixel, as nn.SpatialUpSamplingNearest.
---@param x torch.Tensor [batch x] channels x height x width
---@param scale integer|integer[] one factor, or one for the height and one for the width
---@return torch.Tensor output
function gt.upsample2d(x, scale)
  checkTensor("upsample2d", "the input", x)
  if x:dim() < 3 or x:dim() > 4 then
    errors.raise("gt.upsample2d: expected an image or a batch of them, got %s", errors.describe(x))
  end
  local down, along = pair(fields.one("gt.upsample2d", "the scale", SIZE, scale))
  local size = x:size()
  local height, width = size[#size - 1], size[#size]
  local planes = x:nElement() // (height * width)
  size[#size - 1], size[#size] = height * down, width * along
  local pixels = ops.reshape(x, planes, height, 1, width, 1)
  return ops.copy(pixels:expand(planes, height, down, width, along)):view(size)
end

-- ---- Normalisation ----

---@param op string
---@param x any
---@param weight any
---@param bias any
---@param centred boolean
---@param epsilon any
---@return torch.Tensor
local function normalized(op, x, weight, bias, centred, epsilon)
  checkLayer(op, x, weight, bias, true)
  epsilon = fields.one("gt." .. op, "epsilon", fields.amount, epsilon or EPSILON)
  local like, columns = weight or bias, 1
  for back = 0, like and like:dim() - 1 or 0 do
    if like and (back >= x:dim() or like:size(like:dim() - back) ~= x:size(x:dim() - back)) then
      local message = "gt.%s: expected parameters with the last sizes of %s, got %s"
      errors.raise(message, op, errors.describe(x), errors.describe(like))
    end
    columns = columns * x:size(x:dim() - back)
  end
  weight, bias = weight and ops.reshape(weight, columns), bias and ops.reshape(bias, columns)
  return layers.layerNorm(x, weight, bias, columns, centred, epsilon)
end

---(x - mean) / sqrt(variance + epsilon) * weight + bias, over as many last dimensions as the weight
---has, or else over the last.
---@param x torch.Tensor
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param epsilon? number 1e-5 by default
---@return torch.Tensor output
function gt.layerNorm(x, weight, bias, epsilon)
  return normalized("layerNorm", x, weight, bias, true, epsilon)
end

---x / sqrt(mean(x^2) + epsilon) * weight, over the same dimensions as `gt.layerNorm`.
---@param x torch.Tensor
---@param weight? torch.Tensor
---@param epsilon? number 1e-5 by default
---@return torch.Tensor output
function gt.rmsNorm(x, weight, epsilon)
  return normalized("rmsNorm", x, weight, nil, false, epsilon)
end

---Normalises each group of a sample's channels, and then scales and shifts each channel.
---@param x torch.Tensor batch x channels x ...
---@param groups integer
---@param weight? torch.Tensor channels
---@param bias? torch.Tensor channels
---@param epsilon? number 1e-5 by default
---@return torch.Tensor output
function gt.groupNorm(x, groups, weight, bias, epsilon)
  checkLayer("groupNorm", x, weight, bias, true)
  groups = fields.one("gt.groupNorm", "the count of groups", fields.whole(1), groups)
  epsilon = fields.one("gt.groupNorm", "epsilon", fields.amount, epsilon or EPSILON)
  if x:dim() < 2 or x:size(2) % groups ~= 0 then
    errors.raise(
      "gt.groupNorm: the channels of %s do not make %d groups",
      errors.describe(x),
      groups
    )
  end
  return layers.groupNorm(x, weight, bias, groups, epsilon)
end

---@class gt.BatchNormOptions
---@field mean? torch.Tensor the running mean of each channel, which training updates in place
---@field variance? torch.Tensor likewise
---@field training? boolean true by default; false normalises by the running statistics
---@field momentum? number the share of the batch in them; 0.1 by default
---@field epsilon? number 1e-5 by default

local TENSOR = optional(fields.kind("a tensor", torch.isTensor))
local BATCH_NORM = {
  mean = TENSOR,
  variance = TENSOR,
  training = optional(fields.flag),
  momentum = optional(fields.amount),
  epsilon = optional(fields.amount),
}

---Normalises each channel over the batch and all further dimensions, as nn.BatchNormalization.
---@param x torch.Tensor batch x channels x ...
---@param weight? torch.Tensor channels
---@param bias? torch.Tensor channels
---@param options? gt.BatchNormOptions
---@return torch.Tensor output
function gt.batchNorm(x, weight, bias, options)
  checkLayer("batchNorm", x, weight, bias, true)
  options = checkOptions("batchNorm", options, BATCH_NORM)
  return layers.batchNorm(x, weight, bias, {
    mean = options.mean,
    variance = options.variance,
    training = options.training ~= false,
    momentum = options.momentum or 0.1,
    epsilon = options.epsilon or EPSILON,
  })
end

-- ---- Activations and dropout ----

---@param op string
---@param rule string
---@param x any
---@param ... any
---@return torch.Tensor
local function activated(op, rule, x, ...)
  checkTensor(op, "the input", x)
  return ops.unary(ops.rules[rule], nil, x, ...)
end

---max(x, 0).
---@param x torch.Tensor
---@return torch.Tensor output
function gt.relu(x)
  return activated("relu", "relu", x)
end

---x where it is positive, and slope * x elsewhere.
---@param x torch.Tensor
---@param slope? number 0.01 by default
---@return torch.Tensor output
function gt.leakyRelu(x, slope)
  return activated(
    "leakyRelu",
    "leaky",
    x,
    x,
    fields.one("gt.leakyRelu", "the slope", fields.finite, slope or 0.01)
  )
end

local APPROXIMATION = fields.oneOf(true, false, "tanh")

---x times the normal distribution's probability of being below x.
---@param x torch.Tensor
---@param approximate? boolean|"tanh" use the tanh form, as GPT-2 does
---@return torch.Tensor output
function gt.gelu(x, approximate)
  fields.one("gt.gelu", "the approximation", APPROXIMATION, approximate or false)
  return activated("gelu", approximate and "geluTanh" or "gelu", x)
end

---x sigmoid(x).
---@param x torch.Tensor
---@return torch.Tensor output
function gt.silu(x)
  return activated("silu", "silu", x)
end

---log(1 + exp(x)), without overflow.
---@param x torch.Tensor
---@return torch.Tensor output
function gt.softplus(x)
  return activated("softplus", "softplus", x, 1, 40)
end

local PROBABILITY = fields.kind("a number from 0 to 1", function(value)
  return type(value) == "number" and value >= 0 and value <= 1
end)

---Zeroes each element with probability p, and scales the others by 1 / (1 - p).
---@param x torch.Tensor
---@param p? number 0.5 by default
---@param training? boolean true by default; false only copies
---@return torch.Tensor output
function gt.dropout(x, p, training)
  checkTensor("dropout", "the input", x)
  p = fields.one("gt.dropout", "the probability", PROBABILITY, p or 0.5)
  if
    not fields.one("gt.dropout", "training", fields.flag, training == nil or training) or p == 0
  then
    return ops.copy(x)
  end
  local dropped = kernels.resize_beside(tape.scratch(x, ops.ofKind(x, "Byte")), x, x:size())
  return ops.scale(ops.maskedFill(x, dropped:bernoulli(p), 0), p < 1 and 1 / (1 - p) or 0)
end

-- ---- Attention ----

ops.define("attention", {
  inputs = 4,
  forward = function(out, query, key, value, bias, mask, call)
    local options = setmetatable({ bias = bias, mask = mask }, { __index = call.options })
    call.saved = require("gt.nn.attending").forward(out, query, key, value, options, call.saved)
  end,
  all = function(wanted, g, y, query, key, value, bias, _mask, call)
    if ops.twice() then
      error(
        call.place
          .. "gt.attention has no second derivative; write it with gt.matmul and gt.softmax",
        0
      )
    end
    local gradients = { tape.temporary(query), tape.temporary(key), tape.temporary(value) }
    gradients[4] = wanted[4] and tape.temporary(bias):resizeAs(bias) or nil
    local dQuery, dKey, dValue, dBias = unpack(gradients, 1, 4)
    require("gt.nn.attending").backward(
      call.saved,
      dQuery,
      dKey,
      dValue,
      query,
      key,
      value,
      y,
      g,
      dBias
    )
    return gradients
  end,
})

---dropout(softmax(scale * query key' + bias)) value for each head, in one pass that never holds the
---scores. Neighbouring query heads share a head of the keys, if these have fewer.
---@param query torch.Tensor batch x queries x heads x features, with any strides
---@param key torch.Tensor batch x keys x heads x features
---@param value torch.Tensor as the key
---@param options? gt.nn.AttendingOptions
---@return torch.Tensor output shaped like the query
function gt.attention(query, key, value, options)
  checkTensor("attention", "the query", query)
  checkTensor("attention", "the key", key)
  checkTensor("attention", "the value", value)
  options = checkOptions("attention", options, require("gt.nn.attending").rules)
  local form = ("%s %s %s"):format(query:type(), torch.type(options.bias), not options.mask)
  local call = {
    place = ops.twice() and errors.locate(""),
    saved = tape.isTraced(query) and tape.notebook(form) or nil,
  }
  call.options = {
    causal = options.causal,
    window = options.window,
    scale = options.scale,
    dropout = options.dropout,
  }
  local output = ops.attention(query, key, value, options.bias or nil, options.mask or nil, call)
  if (options.dropout or 0) > 0 then -- it would draw anew if it ran again
    tape.read(output)
  end
  return output
end

-- ---- Losses ----

---@class gt.CrossEntropyOptions
---@field smoothing? number the share of each target that is spread evenly over the classes
---@field weights? torch.Tensor one for each class
---@field ignore? integer a label whose rows do not count; -100 by default
---@field reduction? "mean"|"sum"|"none" "mean" by default, which for labels divides by their weights

local CROSS_ENTROPY = {
  smoothing = optional(PROBABILITY),
  weights = TENSOR,
  ignore = optional(fields.whole()),
  reduction = optional(fields.oneOf("mean", "sum", "none")),
}

---@param rows torch.Tensor
---@param targets torch.Tensor
---@param options gt.CrossEntropyOptions
---@return torch.Tensor
local function softLoss(rows, targets, options)
  -- A class that is ruled out, and has no share of the target, costs nothing.
  local costs, smoothing =
    ops.atMost(layers.costs(rows, options.weights, true), 1e30), options.smoothing or 0
  targets = ops.convert(ops.reshape(targets, rows), costs)
  if smoothing > 0 then
    targets = ops.shift(ops.scale(targets, 1 - smoothing), smoothing / rows:size(2))
  end
  local terms = ops.cmul(costs, targets)
  return options.reduction == "none" and ops.sum(terms, 2)
    or ops.total(terms, options.reduction == "sum" and 1 or 1 / rows:size(1))
end

---@type gt.grad.Rule a copy, whose gradient is multiplied by a number
local WEIGHED = {
  needs = {},
  forward = record.COPY.forward,
  function(g, _, _, factor)
    return ops.scale(g, factor)
  end,
}

---Where ranks share a batch, weighs the loss's gradient as a criterion's backward does.
---@param loss torch.Tensor
---@param rows torch.Tensor
---@param labels torch.Tensor? nil for probabilities
---@param options gt.CrossEntropyOptions
---@return torch.Tensor loss of the same value
local function weighedBetweenRanks(loss, rows, labels, options)
  local function counted()
    if not labels then
      return rows:size(1)
    end
    local weights, total = options.weights and tape.lend(options.weights):double(), 0
    for _, label in ipairs(tape.lend(labels):long():contiguous():view(-1):totable()) do
      if label ~= (options.ignore or NO_LABEL) then
        total = total + (weights and weights[label] or 1)
      end
    end
    return total
  end
  trail.leave()
  local factor = parts.weigh(tape.lend(rows), options.reduction ~= "sum" and counted or nil)
  return record.apply(WEIGHED, nil, loss, factor)
end

----log(softmax(logits)) at each row's label, or its mean under each row's probabilities. It does not
---wait for the device.
---@param logits torch.Tensor ... x classes
---@param targets torch.Tensor a label from 1 for each row; or probabilities, shaped like the logits
---@param options? gt.CrossEntropyOptions
---@return torch.Tensor loss one element, which is a float for 16-bit logits; or one for each row
function gt.crossEntropy(logits, targets, options)
  checkTensor("crossEntropy", "the logits", logits)
  checkTensor("crossEntropy", "the targets", targets)
  options = checkOptions("crossEntropy", options, CROSS_ENTROPY)
  local classes, each = logits:size(logits:dim()), options.reduction == "none"
  local rows = ops.reshape(logits, logits:nElement() // classes, classes)
  local loss
  local soft = targets:isSameSizeAs(logits) and ops.isFloating(targets)
  if soft then
    if options.ignore then
      errors.raise("gt.crossEntropy: the option ignore takes labels, and got probabilities")
    end
    loss = softLoss(rows, targets, options)
  elseif targets:nElement() == rows:size(1) then
    loss = layers.classLoss(rows, targets, options.weights, {
      logits = true,
      average = options.reduction ~= "sum",
      each = each,
      ignored = options.ignore or NO_LABEL,
      smoothing = options.smoothing,
    })
  else
    local message = "gt.crossEntropy: expected %d labels, or probabilities shaped like %s, got %s"
    errors.raise(message, rows:size(1), errors.describe(logits), errors.describe(targets))
  end
  if parts.weigh and not each and tape.hasGradient(loss) and not tape.running.owned then
    loss = weighedBetweenRanks(loss, rows, not soft and targets or nil, options)
  end
  if each and logits:dim() > 1 then
    return ops.reshape(ops.convert(loss, logits), logits:select(logits:dim(), 1))
  end
  return ops.asNumber(ops.reshape(loss, 1))
end

common.publish(
  [[ linear conv1d conv2d convTranspose2d maxPool2d avgPool2d upsample2d layerNorm rmsNorm
  groupNorm batchNorm relu leakyRelu gelu silu softplus dropout attention crossEntropy ]]
)
