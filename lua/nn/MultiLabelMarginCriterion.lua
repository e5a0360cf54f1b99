-- A hinge loss for samples that belong to several classes.

local check = require("nn.internal.check")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local max = math.max

---    loss[n] = sum over right i and wrong j of max(0, 1 - x[i] + x[j]) / classes
---
---The input is N x classes, and `x` is a row of it. The target has the same shape: each row lists
---its sample's labels, from 1, up to the first 0. The result is the mean over samples. Its
---`backward` waits for the device too.
---@class nn.MultiLabelMarginCriterion : nn.Criterion
---@field sizeAverage boolean true; set it to false for the sum
local MultiLabelMarginCriterion, parent =
  torch.class("nn.MultiLabelMarginCriterion", "nn.Criterion", nn)

function MultiLabelMarginCriterion:__init()
  parent.__init(self)
  self.sizeAverage = true
end

---@param self nn.MultiLabelMarginCriterion
---@param input torch.Tensor
---@param target any
---@return torch.Tensor hinges samples x labels x classes
---@return torch.Tensor places of the labels in the flat input
local function hinges(self, input, target)
  local x, y = loss.operands(self, rows.of("input", input), target)
  local samples, classes = x:size(1), x:size(2)
  precision.checkIds("labels", target, classes)
  local listed = scratch.like(self, "listed", x)
  listed:cumprod(scratch.like(self, "given", x):ne(y, 0), 2)
  local most = max(scratch.like(self, "counts", x):sum(listed, 2):max(), 1)
  listed = listed:narrow(2, 1, most):contiguous()
  y = y:narrow(2, 1, most):add(-1):cmul(listed):add(1)
  local labels = scratch.longs(self, "labels", x):resizeAs(y):copy(y)
  local right = scratch.like(self, "right", x):gather(x, 2, labels)
  local starts =
    scratch.longs(self, "starts", x):resizeAs(x:select(2, 1)):range(0, samples - 1):mul(classes)
  local places = labels:add(rows.spread(starts, labels)):view(-1)
  local others = scratch.like(self, "others", x):resizeAs(x):zero()
  others:view(-1):indexAdd(1, places, listed:view(-1))
  others:eq(others, 0)
  local function across(matrix, dim)
    return utils.addSingletonDimension(matrix, dim):expand(samples, most, classes)
  end
  local terms = scratch.like(self, "terms", x):csub(across(x, 2), across(right, 3)):add(1):cmax(0)
  return loss.weigh(loss.weigh(terms, across(listed, 3)), across(others, 2)), places
end

---@param input torch.Tensor
---@param target torch.Tensor
---@return number loss
function MultiLabelMarginCriterion:updateOutput(input, target)
  check.tensor("input", input)
  local terms = hinges(self, input, target)
  return loss.total(self, terms:div(terms:size(3)), terms:size(1))
end

---@param input torch.Tensor
---@param target torch.Tensor
---@param scale? number from a gt.LossScaler
---@return any gradInput
function MultiLabelMarginCriterion:updateGradInput(input, target, scale)
  local terms, places = hinges(self, input, target)
  terms:sign():div(terms:size(3))
  local slopes = scratch.like(self, "slopes", terms):sum(terms, 2)
  slopes
    :view(-1)
    :indexAdd(1, places, scratch.like(self, "pulls", terms):sum(terms, 3):neg():view(-1))
  return loss.gradient(self, input, slopes, scale, terms:size(1))
end
precision.takesScale[MultiLabelMarginCriterion.updateGradInput] = true

return MultiLabelMarginCriterion
