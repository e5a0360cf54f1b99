-- Scaled dot-product attention as a pair of functions, for the layers and for gt.grad. Queries,
-- keys, values and outputs are batch x positions x heads x features, with any strides.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local kernels = require("gtrun.base.kernels")
local rules = require("gt.nn.options")
local scratch = require("nn.internal.scratch")
local spend = require("gtrun.core").spend
local torch = require("torch")

local attending = {}

---@class gt.nn.AttendingOptions
---@field causal? boolean no query sees a later key; the last query stands at the last key
---@field window? integer|false nor one this far from it or farther
---@field scale? number|false multiplies the products; 1 / sqrt(features) by default
---@field dropout? number the probability that a weight is dropped
---@field mask? torch.Tensor|false batch x keys, of any type; 0 hides a key
---@field bias? torch.Tensor|false added to the scores; it expands to batch x heads x queries x keys

local TENSOR = fields.orFalse(fields.kind("a tensor", torch.isTensor))

---@type table<string, gt.fields.Rule> for gt.nn.AttendingOptions
attending.rules = {
  causal = rules.attention.causal,
  window = rules.attention.window,
  scale = rules.attention.scale,
  dropout = rules.attention.dropout,
  mask = TENSOR,
  bias = TENSOR,
}

---@param mask any
---@param batch integer
---@param length integer
function attending.checkMask(mask, batch, length)
  if
    not (torch.isTensor(mask) and mask:dim() == 2)
    or mask:size(1) ~= batch
    or mask:size(2) ~= length
  then
    errors.raise("expected a %dx%d mask, got %s", batch, length, errors.describe(mask))
  end
end

---Makes a mask into what is added to the scores: 0, and minus infinity where it is 0.
---@param bias torch.Tensor gets it; it has the mask's count of elements
---@param mask torch.Tensor
---@return torch.Tensor bias
function attending.hide(bias, mask)
  bias:copy(mask)
  return torch.ne(bias, bias, 0):log()
end

---@param bias torch.Tensor
---@return torch.Tensor view with four dimensions
local function withLeadingDims(bias)
  if bias:dim() == 0 or bias:dim() > 4 then
    local message = "expected a bias that expands to batch x heads x queries x keys, got %s"
    errors.raise(message, errors.describe(bias))
  end
  local sizes = bias:size():totable()
  while #sizes < 4 do
    table.insert(sizes, 1, 1)
  end
  return bias:dim() == 4 and bias or bias:contiguous():view(torch.LongStorage(sizes))
end

---The op takes one bias, of at least a float's precision.
---@param saved table
---@param query torch.Tensor
---@param key torch.Tensor
---@param options gt.nn.AttendingOptions
---@return torch.Tensor? bias
local function joinBiases(saved, query, key, options)
  local bias, mask = options.bias or nil, options.mask
  if bias then
    local wide = scratch.wide(saved, "widened", query)
    bias = bias:type() == wide:type() and bias
      or scratch.resize(wide, bias:size():totable(), query):copy(bias)
    bias = withLeadingDims(bias)
  end
  if not mask then
    return bias
  end
  local batch, keys = query:size(1), key:size(2)
  attending.checkMask(mask, batch, keys)
  local hidden = scratch.resize(scratch.wide(saved, "hidden", query), { batch, 1, 1, keys }, query)
  attending.hide(hidden, mask)
  if not bias then
    return hidden
  end
  local sizes = torch.LongStorage({ batch, bias:size(2), bias:size(3), keys })
  return scratch.wide(saved, "joined", query):add(hidden:expand(sizes), bias:expand(sizes))
end

---output = dropout(softmax(scale * query key' + bias)) value, for each head. Neighbouring query heads
---share a head of the keys if these have fewer. A query that sees no key gets zeros.
---@param output torch.Tensor is resized to the query's shape
---@param query torch.Tensor
---@param key torch.Tensor
---@param value torch.Tensor
---@param options gt.nn.AttendingOptions
---@param saved? table that of an earlier call, whose buffers are used again
---@return table saved what `backward` needs
function attending.forward(output, query, key, value, options, saved)
  saved = saved or {}
  saved.seed = nil
  if query:dim() ~= 4 or key:dim() ~= 4 then
    local message = "expected queries and keys of four dimensions, got %s and %s"
    errors.raise(message, errors.describe(query), errors.describe(key))
  end
  saved.causal, saved.window = options.causal or false, options.window or 0
  saved.scale, saved.dropout = options.scale or query:size(4) ^ -0.5, options.dropout or 0
  saved.biasSize = options.bias and options.bias:size():totable()
  saved.bias = joinBiases(saved, query, key, options)
  saved.seed = kernels.attention(
    output,
    scratch.wide(saved, "logSums", query),
    query,
    key,
    value,
    saved.bias,
    saved.causal,
    saved.window,
    saved.scale,
    saved.dropout
  )
  return saved
end

---@param kernel function
---@param saved table
---@param query torch.Tensor
---@param key torch.Tensor
---@param value torch.Tensor
---@param output torch.Tensor
---@param ... torch.Tensor gradOutput and the results
local function retrace(kernel, saved, query, key, value, output, ...)
  kernel(
    output,
    scratch.wide(saved, "logSums", query),
    query,
    key,
    value,
    saved.bias,
    saved.causal,
    saved.window,
    saved.scale,
    saved.dropout,
    saved.seed,
    ...
  )
end

---Overwrites the gradients, which are resized to the shapes of what they belong to.
---@param saved table from `forward`
---@param gradQuery torch.Tensor
---@param gradKey torch.Tensor
---@param gradValue torch.Tensor
---@param query torch.Tensor
---@param key torch.Tensor
---@param value torch.Tensor
---@param output torch.Tensor
---@param gradOutput torch.Tensor
---@param gradBias? torch.Tensor costs a number for every score while it is worked out
function attending.backward(
  saved,
  gradQuery,
  gradKey,
  gradValue,
  query,
  key,
  value,
  output,
  gradOutput,
  gradBias
)
  local kernel = kernels.attention_grad
  retrace(kernel, saved, query, key, value, output, gradOutput, gradQuery, gradKey, gradValue)
  if not gradBias then
    return
  end
  local sizes, total = saved.biasSize, scratch.wide({}, "slopes", query)
  retrace(kernels.attention_bias_grad, saved, query, key, value, output, gradOutput, total)
  -- These are large, and a trail of gt.grad would keep them from the collector until its call ends.
  for dim = 1, 4 do
    if (sizes[dim - 4 + #sizes] or 1) < total:size(dim) then
      local terms = total
      total = terms:sum(dim)
      spend(terms)
    end
  end
  gradBias:resize(torch.LongStorage(sizes)):copy(total)
  spend(total)
end

return attending
