-- torchnet's running measurements. Each has `add`, `value` and `reset`.

local define = require("torchnet.define")
local errors = require("gtrun.base.errors")
local precision = require("gtrun.base.precision")

local ipairs, type = ipairs, type

---@param self any
local function reset(self)
  self:reset()
end

local Average = define.class("AverageValueMeter", nil, "", reset)

function Average:reset()
  self.n, self.sum, self.squares = 0, 0.0, 0.0
end

---@param value number
---@param count? number how many times it counts
function Average:add(value, count)
  count = count or 1
  self.n, self.sum = self.n + count, self.sum + count * value
  self.squares = self.squares + count * value * value
end

---@return number mean
---@return number deviation of a sample
function Average:value()
  local mean = self.sum / self.n
  local variance = math.max(self.squares - self.sum * mean, 0) / (self.n - 1)
  return mean, self.n > 1 and math.sqrt(variance) or math.huge
end

local ClassError = define.class("ClassErrorMeter", nil, "topk:table? accuracy:boolean?", reset)

function ClassError:reset()
  self.topk, self.n, self.wrong = self.topk or { 1 }, 0, {}
  for _, k in ipairs(self.topk) do
    self.wrong[k] = 0
  end
end

---@param output torch.Tensor a row of scores for each sample
---@param target torch.Tensor
function ClassError:add(output, target)
  local rows = target:nElement()
  local scores = output:double():contiguous():view(-1, output:size(output:dim()))
  if scores:size(1) ~= rows then
    errors.raise("tnt.ClassErrorMeter: %d rows of scores for %d targets", scores:size(1), rows)
  end
  precision.checkIds("labels", target, scores:size(2))
  local labels = target:long():contiguous():view(rows, 1)
  for _, k in ipairs(self.topk) do
    local _, best = scores:topk(math.min(k, scores:size(2)), 2, true)
    self.wrong[k] = self.wrong[k] + rows - best:eq(labels:expandAs(best)):sum()
  end
  self.n = self.n + rows
end

---@param k? integer|{ k: integer }
---@return any percent wrong, or with `accuracy` right; without k, a table by each of `topk`
function ClassError:value(k)
  local percents = {}
  for _, each in ipairs(self.topk) do
    local wrong = 100 * self.wrong[each] / self.n
    percents[each] = self.accuracy and 100 - wrong or wrong
  end
  k = type(k) == "table" and k.k or k
  if k and not percents[k] then
    errors.raise("tnt.ClassErrorMeter: %s is not in topk", k)
  end
  return k and percents[k] or percents
end
