-- A model's layers hold what its last forward left, so a backward with another input would give a
-- wrong gradient in silence. This remembers that input, and refuses any other.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local isTensor, pairs, rawequal, type = torch.isTensor, pairs, rawequal, type

local lastForward = {}

-- Not in the models, which would then save and convert the script's data with themselves.
---@type table<nn.Module, any>
local inputs = setmetatable({}, { __mode = "k" })

local IDS = { ["torch.LongTensor"] = true, ["torch.IntTensor"] = true, ["torch.ByteTensor"] = true }

---Scripts fill one table, and one tensor of tokens, again and again. Activations are too large to
---copy, and comparing tokens on a GPU would wait for it, so those are known only by where they lie.
---@param input any
---@return any
local function snapshot(input)
  if type(input) ~= "table" then
    return isTensor(input) and IDS[input.__typename] and input:clone() or input
  end
  local entries = {}
  for key, entry in pairs(input) do
    entries[key] = isTensor(entry) and snapshot(entry) or entry
  end
  return entries
end

---@param model nn.Module
---@param input any
function lastForward.note(model, input)
  inputs[model] = snapshot(input)
end

---Only tensors that lie in different memory have their elements compared, which waits for them.
---@param a any
---@param b any
---@return boolean
local function isSame(a, b)
  if rawequal(a, b) then
    return true
  elseif isTensor(a) and isTensor(b) then
    if not a:isSameSizeAs(b) then
      return false
    end
    return a:type() == b:type() and a:isSetTo(b) or a:double():equal(b:double())
  elseif type(a) ~= "table" or type(b) ~= "table" then
    return false
  end
  for key, entry in pairs(a) do
    if not isSame(entry, b[key]) then
      return false
    end
  end
  for key in pairs(b) do
    if a[key] == nil then
      return false
    end
  end
  return true
end

---@param model nn.Module
---@param input any that of a backward pass
function lastForward.check(model, input)
  local last = inputs[model]
  if last ~= nil and not isSame(last, input) then
    errors.raise(
      "backward was given another input than the last forward; call forward with it first"
    )
  end
end

return lastForward
