-- A hinge loss for several classes.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local loss = require("nn.internal.loss")
local nn, torch = require("nn"), require("torch")
local precision = require("gtrun.base.precision")
local rows = require("nn.internal.rows")
local scratch = require("nn.internal.scratch")

local tostring = tostring

---    loss[n] = w[label] * sum over wrong j of max(0, margin - x[label] + x[j])^p / classes
---
---The input is N x classes, `x` is a row of it, and the target is N labels, from 1. The result is
---the mean over samples.
---@class nn.MultiMarginCriterion : nn.Criterion
---@field p integer
---@field weights? torch.Tensor one for each class
---@field margin number
---@field sizeAverage boolean true; set it to false for the sum
local MultiMarginCriterion, parent = torch.class("nn.MultiMarginCriterion", "nn.Criterion", nn)

---@param p? integer 1 or 2; 1 by default
---@param weights? torch.Tensor w, one for each class; 1 by default
---@param margin? number 1 by default
function MultiMarginCriterion:__init(p, weights, margin)
  parent.__init(self)
  self.p, self.margin, self.sizeAverage = p or 1, check.number("the margin", margin or 1), true
  if self.p ~= 1 and self.p ~= 2 then
    errors.raise("expected p to be 1 or 2, got %s", tostring(p))
  end
  if weights then
    check.tensor("weights", weights)
  end
  self.weights = weights
end

---The right class has a hinge too, which the caller removes last: all else is then one pass.
---@param self nn.MultiMarginCriterion
---@param input torch.Tensor
---@param target any
---@return torch.Tensor hinges a row for each sample
---@return torch.Tensor labels a column
local function hinges(self, input, target)
  local given = rows.of("input", input, self.weights and self.weights:nElement())
  local labels = loss.labels(self, target, given)
  local right =
    scratch.widen(self, "right", scratch.like(self, "given", given):gather(given, 2, labels))
  local x = loss.input(self, given)
  return x:csub(right:expandAs(x)):add(self.margin or 1):cmax(0), labels
end

---@param self nn.MultiMarginCriterion
---@param terms torch.Tensor
---@param labels torch.Tensor
---@return torch.Tensor terms weighted and averaged over the classes, with none for the right one
local function weigh(self, terms, labels)
  if self.weights then
    local chosen =
      scratch.like(self, "weights", terms):index(self.weights:typeAs(terms), 1, labels:view(-1))
    terms:cmul(rows.spread(chosen, terms))
  end
  -- Unlike a scatter, a mask joins the pass before it and the sum after it.
  local classes = scratch.longs(self, "classes", terms):resizeAs(terms[1])
  classes = classes:range(1, terms:size(2)):view(1, -1)
  local isRight =
    scratch.mask(self, "isRight", terms):eq(classes:expandAs(terms), labels:expandAs(terms))
  return terms:div(terms:size(2)):maskedFill(isRight, 0)
end

---@param input torch.Tensor
---@param target any
---@return number loss
function MultiMarginCriterion:updateOutput(input, target)
  check.tensor("input", input)
  local terms, labels = hinges(self, input, target)
  terms = weigh(self, self.p == 2 and terms:cmul(terms) or terms, labels)
  return loss.total(self, scratch.like(self, "sums", terms):sum(terms, 2), terms:size(1))
end

---@param input torch.Tensor
---@param target any
---@param scale? number from a gt.LossScaler
---@return any gradInput
function MultiMarginCriterion:updateGradInput(input, target, scale)
  local terms, labels = hinges(self, input, target)
  local slopes = weigh(self, self.p == 1 and terms:sign() or terms:mul(2), labels)
  slopes:scatter(2, labels, scratch.like(self, "right", slopes):sum(slopes, 2):neg())
  return loss.gradient(self, input, slopes, scale, slopes:size(1))
end
precision.takesScale[MultiMarginCriterion.updateGradInput] = true

return MultiMarginCriterion
