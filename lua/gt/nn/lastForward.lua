-- A model's layers hold what its last forward left, so a backward with another input would give a
-- wrong gradient in silence. This remembers that input, and refuses any other.
--
-- Scripts fill one table, and one tensor, again and again. So a tensor of the script's is watched
-- (src/door/watch.h): it is copied only if it is written to, and compared only if it was copied.
-- The writes of a steady loop must copy nothing, so watching ends with the backward, and is not
-- begun where forward follows forward.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local given = require("nn.internal.given")
local torch = require("torch")

local isTensor, pairs, rawequal, type = torch.isTensor, pairs, rawequal, type

local lastForward = {}

local FORWARDS_WATCHED = 3 -- in a row

---@class gt.nn.LastForward
---@field input any a snapshot
---@field watches table<torch.Tensor, userdata>
---@field forwards integer since the last backward
---@field first boolean the model's first forward, which stays watched for any number of backwards

-- Not in the models, which would then save and convert the script's data with themselves.
---@type table<nn.Module, gt.nn.LastForward>
local records = setmetatable({}, { __mode = "k" })

-- Ids on the CPU are small enough to copy, which also shows what C code and other threads write.
local IDS = { ["torch.LongTensor"] = true, ["torch.IntTensor"] = true, ["torch.ByteTensor"] = true }

---@param last gt.nn.LastForward
---@param input any
---@return any
local function snapshot(last, input)
  if type(input) == "table" then
    local entries = {}
    for key, entry in pairs(input) do
      entries[key] = isTensor(entry) and snapshot(last, entry) or entry
    end
    return entries
  elseif not isTensor(input) then
    return input
  elseif IDS[input.__typename] then
    return input:clone()
  elseif last.forwards <= FORWARDS_WATCHED and not last.watches[input] then
    last.watches[input] = core.watch(input, given.input)
  end
  return input
end

---@param model nn.Module
---@param input any
function lastForward.note(model, input)
  local last = records[model]
  if last then
    for tensor, watch in pairs(last.watches) do
      core.unwatch(watch)
      last.watches[tensor] = nil
    end
    last.forwards, last.first = last.forwards + 1, false
  else
    last = { watches = {}, forwards = 1, first = true }
    records[model] = last
  end
  last.input = snapshot(last, input)
end

---Only tensors that lie in different memory have their elements compared, which waits for them.
---@param a torch.Tensor
---@param b torch.Tensor
---@return boolean
local function hasSameElements(a, b)
  if not a:isSameSizeAs(b) then
    return false
  elseif a:type() == b:type() and a:isSetTo(b) then
    return true
  end
  a, b = a:double(), b:double()
  return a:equal(b) or a:eq(b):add(a:ne(a):cmul(b:ne(b))):all() -- NaN matches NaN
end

---@param a any of a snapshot
---@param b any
---@param watches table<torch.Tensor, userdata>
---@return boolean
local function isSame(a, b, watches)
  a = watches[a] and core.watched(watches[a]) or a
  if rawequal(a, b) then
    return true
  elseif isTensor(a) and isTensor(b) then
    return hasSameElements(a, b)
  elseif type(a) ~= "table" or type(b) ~= "table" then
    return false
  end
  for key, entry in pairs(a) do
    if not isSame(entry, b[key], watches) then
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
  local last = records[model]
  if not last or last.input == nil then
    return
  elseif not isSame(last.input, input, last.watches) then
    errors.raise(
      "backward was given another input than the last forward, or one that was filled again since; "
        .. "call forward with it first"
    )
  end
  last.forwards = 0
  if not last.first then
    for _, watch in pairs(last.watches) do
      core.unwatch(watch)
    end
  end
end

return lastForward
