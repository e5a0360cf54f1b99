-- Groups of parameters with their own rate or decay, spread out to a number for each element.

local errors = require("gtrun.base.errors")
local precision = require("gtrun.base.precision")
local torch = require("torch")

local concat, ipairs, pairs, tostring, type = table.concat, ipairs, pairs, tostring, type
local move, rawequal = table.move, rawequal

---@class optim.Group
---@field parameters torch.Tensor[] views of the flat parameters
---@field weightDecay? number in place of the config's
---@field learningRateFactor? number

local FIELDS = { parameters = "table", weightDecay = "number", learningRateFactor = "number" }

---@class optim.Spread
---@field key string
---@field parts torch.Tensor[] the parameters of all the groups
---@field rates? torch.Tensor
---@field decays torch.Tensor

---@type table<optim.Group[], optim.Spread>
local made = setmetatable({}, { __mode = "k" })

---@param op string
---@param group any
---@param index integer
local function checkGroup(op, group, index)
  if type(group) ~= "table" or not group.parameters then
    errors.raise("%s: expected group %d to be a table with a list of parameters", op, index)
  end
  for name, value in pairs(group) do
    if type(value) ~= FIELDS[name] then
      errors.raise(
        "%s: a group has a list of parameters and the numbers weightDecay and "
          .. "learningRateFactor; group %d has %s as %s",
        op,
        index,
        errors.describe(value),
        tostring(name)
      )
    end
  end
end

---@param op string
---@param vector? torch.Tensor shaped like x
---@param x torch.Tensor may be a part of the flat parameters, as one rank's is
---@param group optim.Group
---@param value? number nil only checks the group
local function fill(op, vector, x, group, value)
  for i, part in ipairs(group.parameters) do
    if
      not (
        torch.isTensor(part)
        and part:storage() == x:storage()
        and part:isContiguous()
        and x:isContiguous()
      )
    then
      errors.raise(
        "%s: parameter %d of a group (%s) is no part of the flat parameters; list a "
          .. "model's own tensors, after getParameters()",
        op,
        i,
        errors.describe(part)
      )
    end
    local start = part:storageOffset() - x:storageOffset()
    local first, last = math.max(start, 0), math.min(start + part:nElement(), x:nElement())
    if vector and value and first < last then
      vector:view(-1):narrow(1, first + 1, last - first):fill(value)
    end
  end
end

---@param before torch.Tensor[]
---@param now torch.Tensor[] as long
---@return boolean
local function areSame(before, now)
  for i = 1, #now do
    if not rawequal(before[i], now[i]) then
      return false
    end
  end
  return true
end

---Where groups overlap, each setting comes from the last group that has it.
---@param op string
---@param groups optim.Group[]
---@param x torch.Tensor
---@param decay number of the elements that no group sets
---@return torch.Tensor? rates factors on the learning rate, if any group has one
---@return torch.Tensor? decays weight decay times that factor
return function(op, groups, x, decay)
  if type(groups) ~= "table" or groups[1] == nil and next(groups) then
    errors.raise("%s: expected a list of groups, got %s", op, errors.describe(groups))
  end
  local settings, rated =
    { x:type(), torch.pointer(x:storage()), x:storageOffset(), x:nElement(), decay }, false
  local parts = {}
  for i, group in ipairs(groups) do
    checkGroup(op, group, i)
    rated = rated or group.learningRateFactor ~= nil
    settings[#settings + 1] =
      concat({ #group.parameters, group.weightDecay or "", group.learningRateFactor or "" }, ",")
    move(group.parameters, 1, #group.parameters, #parts + 1, parts)
  end
  local key = concat(settings, " ")
  if not (made[groups] and made[groups].key == key and areSame(made[groups].parts, parts)) then
    local decays = precision.wideBuffer(nil, x):resizeAs(x):fill(decay)
    local rates = rated and decays:clone():fill(1) or nil
    for _, group in ipairs(groups) do
      fill(op, decays, x, group, group.weightDecay)
      fill(op, rates, x, group, group.learningRateFactor)
    end
    made[groups] =
      { key = key, parts = parts, rates = rates, decays = rates and decays:cmul(rates) or decays }
  end
  return made[groups].rates, made[groups].decays
end
