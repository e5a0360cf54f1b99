-- Runs a backward pass, and reports each bucket as soon as its layers are done.
--
-- The layers are hooked only while it runs, so a model that is saved or cloned holds no trace.

local errors = require("gtrun.base.errors")

local ipairs, rawget, setmetatable = ipairs, rawget, setmetatable

---@class gt.dist.Overlap
---@field plan gt.dist.Plan
---@field ready fun(bucket: gt.dist.Bucket)
---@field sent integer buckets so far
---@field inside boolean a unit is running, so calls of units are its own business
local Overlap = {}
Overlap.__index = Overlap

---Every rank must send in the same order, so a bucket waits for those before it.
---@param all? boolean also those whose layers were never called
function Overlap:sendReady(all)
  local list = self.plan.buckets
  while list[self.sent + 1] and (all or list[self.sent + 1].left == 0) do
    self.sent = self.sent + 1
    self.ready(list[self.sent])
  end
end

---@param overlap gt.dist.Overlap
---@param unit gt.dist.Unit
---@param method string the field of the unit that holds the module's own method
---@return function
local function hook(overlap, unit, method)
  return function(module, ...)
    if overlap.inside then
      return unit[method](module, ...)
    elseif unit.left == 0 then
      errors.raise("a %s ran backward more often than it occurs in the model", module.__typename)
    end
    overlap.inside = true
    local result = unit[method](module, ...)
    overlap.inside, unit.left = false, unit.left - 1
    if unit.left == 0 then
      for _, bucket in ipairs(unit.buckets) do
        bucket.left = bucket.left - 1
      end
      overlap:sendReady()
    end
    return result
  end
end

---@param plan gt.dist.Plan
---@return gt.dist.Overlap
function Overlap.new(plan)
  local overlap = setmetatable({ plan = plan }, Overlap)
  for _, unit in ipairs(plan.units) do
    unit.backwardHook, unit.accHook = hook(overlap, unit, "backward"), hook(overlap, unit, "acc")
  end
  return overlap
end

---@param ready fun(bucket: gt.dist.Bucket)
---@return gt.dist.Overlap self closing it takes the hooks away
function Overlap:begin(ready)
  self.ready, self.sent, self.inside = ready, 0, false
  for _, bucket in ipairs(self.plan.buckets) do
    bucket.left = bucket.writers
  end
  for _, unit in ipairs(self.plan.units) do
    local module = unit.module
    unit.left, unit.backward, unit.acc = unit.calls, module.backward, module.accGradParameters
    unit.ownBackward, unit.ownAcc = rawget(module, "backward"), rawget(module, "accGradParameters")
    module.backward, module.accGradParameters = unit.backwardHook, unit.accHook
  end
  return self
end

function Overlap:__close()
  for _, unit in ipairs(self.plan.units) do
    unit.module.backward, unit.module.accGradParameters = unit.ownBackward, unit.ownAcc
  end
end

return Overlap
