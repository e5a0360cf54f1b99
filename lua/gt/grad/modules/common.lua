-- What the ways of running a module in a traced function share.

local stock = require("gtrun.base.stock")
local tape = require("gt.grad.tape")

local common = {}

local NONE = {}

---@param module nn.Module
---@param parts? nn.Module[]
---@return nn.Module[] parts
function common.partsOf(module, parts)
  parts = parts or {}
  parts[#parts + 1] = module
  for _, child in ipairs(rawget(module, "modules") or NONE) do
    common.partsOf(child, parts)
  end
  return parts
end

---@param parts table[] modules or criteria
---@param ... string methods
---@return table? part the first in which a script has written one of them
function common.firstScripted(parts, ...)
  for _, part in ipairs(parts) do
    if not stock.runs(part, ...) then
      return part
    end
  end
end

---@param tensors torch.Tensor[]
---@return integer levels
function common.levelsOf(tensors)
  local levels = 0
  for _, tensor in ipairs(tensors) do
    levels = levels | select(2, tape.isTraced(tensor))
  end
  return levels
end

-- ---- `module.output` is the traced result while the function runs ----

---@param running gt.grad.Tape
---@param object table
---@param result any
function common.showOutput(running, object, result)
  running.calls = running.calls or { outputs = {}, borrowed = {} }
  running.calls.outputs[object] = running.calls.outputs[object] or { object.output }
  object.output = result
end

---@param running gt.grad.Tape
---@param objects? table[] by default all
function common.restoreOutputs(running, objects)
  local outputs = running.calls and running.calls.outputs or NONE
  for key, value in pairs(objects or outputs) do
    local object = objects and value or key
    if outputs[object] then
      object.output, outputs[object] = outputs[object][1], nil
    end
  end
end

return common
