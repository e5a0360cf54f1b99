-- Counts how often each class was taken for each other.

local errors = require("gtrun.base.errors")
local precision = require("gtrun.base.precision")
local torch = require("torch")
local written = require("gtrun.base.written")

local concat, format, ipairs, tostring, type = table.concat, written.format, ipairs, tostring, type

---`print` shows the counts and the accuracies. Labels count from 1.
---@class optim.ConfusionMatrix
---@field mat torch.Tensor a row for each true class, a column for each predicted one
---@field nclasses integer
---@field classes any[] their names
---@field valids torch.Tensor each row's share of right answers; this and the rest are set by updateValids
---@field unionvalids torch.Tensor each class's intersection over union
---@field totalValid number the accuracy, from 0 to 1
---@field averageValid number the mean of `valids`
---@field averageUnionValid number the mean of `unionvalids`
local ConfusionMatrix = torch.class("optim.ConfusionMatrix", nil, require("optim"))

---@param nclasses any the count, or the names
---@param classes? any[] their names, if the first argument is the count
function ConfusionMatrix:__init(nclasses, classes)
  if type(nclasses) == "table" then
    self:__init(#nclasses, nclasses)
    return
  elseif type(nclasses) ~= "number" or nclasses < 1 then
    errors.raise("ConfusionMatrix: expected classes or their count, got %s", tostring(nclasses))
  end
  self.nclasses, self.classes = nclasses, classes or {}
  self.mat = torch.LongTensor(nclasses, nclasses)
  self.valids, self.unionvalids = torch.FloatTensor(nclasses), torch.FloatTensor(nclasses)
  self:zero()
end

---Clears the counts.
function ConfusionMatrix:zero()
  self.mat:zero()
  self.valids:zero()
  self.unionvalids:zero()
  self.totalValid, self.averageValid, self.averageUnionValid = 0, 0, 0
end

---@param self optim.ConfusionMatrix
---@param values any labels, or a row of scores for each sample
---@param least integer
---@return integer[] labels
local function labelsOf(self, values, least)
  if not torch.isTensor(values) or values:dim() < 1 or values:dim() > 2 then
    errors.raise("ConfusionMatrix: expected labels or scores, got %s", errors.describe(values))
  elseif values:dim() == 2 and values:size(2) > 1 then
    local _, best = values:max(2)
    values = best
  end
  precision.checkIds("labels", values, self.nclasses)
  local labels = values:long():contiguous():view(-1):totable()
  for _, label in ipairs(labels) do
    if label < least or label > self.nclasses then
      errors.raise("ConfusionMatrix: class %d is out of range 1 to %d", label, self.nclasses)
    end
  end
  return labels
end

---Counts a batch.
---@param predictions torch.Tensor labels, or a row of scores for each sample
---@param targets torch.Tensor the same; a sample labelled 0 is not counted
function ConfusionMatrix:batchAdd(predictions, targets)
  local predicted, actual = labelsOf(self, predictions, 1), labelsOf(self, targets, 0)
  if #predicted ~= #actual then
    errors.raise("ConfusionMatrix: got %d predictions and %d targets", #predicted, #actual)
  end
  local counts = self.mat:view(-1)
  for i, label in ipairs(actual) do
    local place = (label - 1) * self.nclasses + predicted[i]
    if label > 0 then
      counts[place] = counts[place] + 1
    end
  end
end

---@param value any
---@return any batch of that one sample
local function asBatch(value)
  if type(value) == "number" then
    return torch.LongTensor({ value })
  end
  return torch.isTensor(value) and value:contiguous():view(1, -1) or value
end

---Counts one sample.
---@param prediction integer|torch.Tensor a label or scores
---@param target integer|torch.Tensor the same
function ConfusionMatrix:add(prediction, target)
  self:batchAdd(asBatch(prediction), asBatch(target))
end

---@param shares torch.Tensor
---@return number mean of those that are defined
local function meanOfDefined(shares)
  local total, count = 0, 0
  for _, share in ipairs(shares:totable()) do
    if share == share then
      total, count = total + share, count + 1
    end
  end
  return total / count
end

---Computes the accuracies from the counts.
function ConfusionMatrix:updateValids()
  local counts = self.mat:double()
  local right, rows, columns = counts:diag(), counts:sum(2):view(-1), counts:sum(1):view(-1)
  self.valids:copy(torch.cdiv(right, rows))
  self.unionvalids:copy(torch.cdiv(right, rows + columns - right))
  self.totalValid = right:sum() / rows:sum()
  self.averageValid = meanOfDefined(self.valids)
  self.averageUnionValid = meanOfDefined(self.unionvalids + self.valids * 0) -- of the same classes
end

---Each class's rate of false rejections and of false acceptances; 0 where it is undefined.
---@return torch.Tensor rejections
---@return torch.Tensor acceptances
---@return torch.Tensor rejectionsOfSeen the same two, of only the classes that occurred
---@return torch.Tensor acceptancesOfSeen
function ConfusionMatrix:farFrr()
  local counts = self.mat:double()
  local right, rows, columns = counts:diag(), counts:sum(2):view(-1), counts:sum(1):view(-1)
  local rejections = (rows - right):cdiv(torch.cmax(rows, 1))
  local acceptances = (columns - right):cdiv((rows:sum() - rows):cmax(1))
  return rejections, acceptances, rejections[rows:gt(0)], acceptances[rows:gt(0)]
end

---@return string
function ConfusionMatrix:__tostring__()
  self:updateValids()
  local lines = { "ConfusionMatrix:" }
  local cell = "%" .. math.max(8, #tostring(self.mat:max()) + 1) .. "d"
  for i, row in ipairs(self.mat:totable()) do
    for j, count in ipairs(row) do
      row[j] = format(cell, count)
    end
    lines[i + 1] = format(
      "%s%s%s  %.3f%% %s",
      i == 1 and "[[" or " [",
      concat(row),
      i == self.nclasses and "]]" or "] ",
      math.abs(100 * self.valids[i]), -- so that 0/0 shows as nan, without a sign
      self.classes[i] and "\t[class: " .. tostring(self.classes[i]) .. "]" or ""
    )
  end
  return format(
    "%s\n + average row correct: %s%% \n + average rowUcol correct (VOC measure): %s%% \n"
      .. " + global correct: %s%%",
    concat(lines, "\n"),
    format("%.14g", 100 * self.averageValid),
    format("%.14g", 100 * self.averageUnionValid),
    format("%.14g", 100 * self.totalValid)
  )
end

return torch.getconstructortable("optim.ConfusionMatrix")
