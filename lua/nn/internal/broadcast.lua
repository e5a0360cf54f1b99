-- Repeats a parameter over an input, and sums a gradient back to the parameter's size.

local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local scratch = require("nn.internal.scratch")

local lineUp, unpack = require("gtrun.core").trace.broadcast, table.unpack

local broadcast = {}

---Lines the two up by their last dimensions, or else takes the input as a batch of flat samples.
---@param parameter torch.Tensor
---@param input torch.Tensor
---@return integer[] own sizes
---@return integer[] sizes to which those expand
local function align(parameter, input)
  local own, full, dims = {}, {}, input:dim()
  local count, total = parameter:nElement(), input:nElement()
  local missing = dims - parameter:dim()
  local fits = missing >= 0
  for d = 1, dims do
    own[d], full[d] = d > missing and parameter:size(d - missing) or 1, input:size(d)
    fits = fits and (own[d] == 1 or own[d] == full[d])
  end
  if fits then
    return own, full
  elseif total ~= count and (total == 0 or total ~= count * full[1]) then
    errors.raise("cannot repeat %s over %s", errors.describe(parameter), errors.describe(input))
  end
  return { 1, count }, { total // count, count }
end

---@param parameter torch.Tensor
---@param input torch.Tensor
---@return torch.Tensor view with as many elements as the input
function broadcast.expand(parameter, input)
  local view, same = lineUp(parameter, input)
  if view and same == input then
    return view
  end
  local own, full = align(parameter, input)
  return parameter:contiguous():view(unpack(own)):expand(unpack(full))
end

---@param owner table
---@param gradient torch.Tensor
---@param terms torch.Tensor one for each element of the input
---@param scale? number
function broadcast.accumulate(owner, gradient, terms, scale)
  local own, full = align(gradient, terms)
  local sum = terms:contiguous():view(unpack(full))
  if
    #own == 4
    and own[2] == full[2]
    and own[2] == gradient:nElement()
    and gradient:isContiguous()
  then
    kernels.bias_grad(gradient:view(-1), sum, scale or 1) -- one pass, in any layout
    return
  end
  local count = gradient:nElement()
  if own[#own] == count and count > 1 and gradient:getDevice() > 0 and gradient:isContiguous() then
    kernels.bias_grad(gradient:view(-1), sum:view(-1, count, 1, 1), scale or 1) -- adds as it sums
    return
  end
  for d = #own, 1, -1 do
    if own[d] ~= full[d] then
      sum = scratch.like(owner, "sum" .. d, terms):sum(sum, d)
    end
  end
  gradient:add(scale or 1, sum)
end

return broadcast
