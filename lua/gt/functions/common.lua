-- What gt's tensor functions share. Each is written once, with the ops of gt/grad, which record
-- themselves if a tape is running and otherwise just run.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local gt = require("gt")
local native = require("gt.grad.native")
local torch = require("torch")
local trail = require("gt.grad.trail")
require("gt.grad.dispatch")

local isOn, stage = native.is_on, trail.stage

local dimOf, isTensor = torch.FloatTensor.dim, torch.isTensor

local common = {}

---Lets functions of `gt` be called while tracing is on. Ops need it paused.
---@param names string
function common.publish(names)
  for name in names:gmatch("%S+") do
    local body, shape = gt[name], debug.getinfo(gt[name], "u")
    local count = shape.isvararg and math.huge or shape.nparams
    gt[name] = function(...)
      if select("#", ...) > count then
        fields.atMost("gt." .. name, count, ...)
      end
      if isOn() then
        return stage(body, ...)
      end
      return body(...)
    end
  end
end

---@param op string
---@param what string
---@param value any
---@param optional? boolean
function common.checkTensor(op, what, value, optional)
  if not (optional and value == nil or isTensor(value) and dimOf(value) > 0) then
    errors.raise(
      "gt.%s: expected a tensor with elements as %s, got %s",
      op,
      what,
      errors.describe(value)
    )
  end
end

---@param op string
---@param x any
---@param dim any from 1, or from -1 for the last
---@param extra? integer how many dimensions the result has that x lacks
---@return integer dim from 1
function common.dimension(op, x, dim, extra)
  common.checkTensor(op, "the input", x)
  local count, whole = x:dim() + (extra or 0), type(dim) == "number" and math.tointeger(dim)
  if not whole or whole == 0 or math.abs(whole) > count then
    local message = "gt.%s: expected a dimension from 1 to %d or from -1 to -%d for %s, got %s"
    errors.raise(message, op, count, count, errors.describe(x), tostring(dim))
  end
  return whole < 0 and whole + count + 1 or whole --[[@as integer]]
end

return common
