-- A model's weights by name, from one safetensors file or from shards. Each is read only when an
-- architecture takes it, so loading needs room for one, and what is missing, misshapen or left over
-- can be named.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local index = require("gt.io.safetensors").index
local json = require("gtrun.base.json")
local source = require("gt.pretrained.source")
local text = require("gt.pretrained.text")
local torch = require("torch")

local FLOATING = {
  ["torch.HalfTensor"] = true,
  ["torch.BFloat16Tensor"] = true,
  ["torch.FloatTensor"] = true,
  ["torch.DoubleTensor"] = true,
}

---@class gt.pretrained.Weights
---@field readers table<string, fun(): torch.Tensor> of those not yet taken
---@field place string starts a message
local Weights = {}
Weights.__index = Weights

---@param op string
---@param path string of a safetensors file
---@return gt.pretrained.Weights
function Weights.ofFile(op, path)
  return setmetatable({ readers = index(path), place = op .. ": " .. path }, Weights)
end

---@param from gt.pretrained.Source
---@return gt.pretrained.Weights
function Weights.of(from)
  local path, file = source.first(from, "model.safetensors", "model.safetensors.index.json")
  if file == "model.safetensors" then
    return Weights.ofFile(from.op, path)
  end
  local place, readers, shards = from.op .. ": " .. path, {}, {}
  local map = text.readJson(from.op, path).weight_map
  for name, shard in pairs(fields.one(place, "weight_map", fields.table, map)) do
    fields.one(place, ("the file of '%s'"):format(name), source.RELATIVE, shard)
    shards[shard] = shards[shard] or index(source.need(from, shard))
    readers[name] = shards[shard][name]
      or errors.raise("%s puts the weight '%s' in %s, which lacks it", place, name, shard)
  end
  return setmetatable({ readers = readers, place = place }, Weights)
end

---@param change fun(name: string): string
function Weights:rename(change)
  local renamed = {}
  for _, name in ipairs(json.keys(self.readers)) do
    local new = change(name)
    renamed[new] = renamed[new] or self.readers[name]
  end
  self.readers = renamed
end

---@param name string
---@param shape integer[]
---@return torch.Tensor
function Weights:take(name, shape)
  local reader, expected = self.readers[name], table.concat(shape, "x")
  if not reader then
    errors.raise("%s lacks the weight '%s', of size %s", self.place, name, expected)
  end
  local tensor = reader()
  if table.concat(tensor:size():totable(), "x") ~= expected or not FLOATING[torch.type(tensor)] then
    local message = "%s: expected the weight '%s' to be %s floating-point numbers, got %s"
    errors.raise(message, self.place, name, expected, errors.describe(tensor))
  end
  self.readers[name] = nil
  return tensor
end

---@param name string
---@param place torch.Tensor of any type, on any device
function Weights:copy(name, place)
  local tensor = self:take(name, place:size():totable())
  place:copy(tensor)
  tensor:storage():resize(0) -- now, and not when the collector gets to it
end

---Raises if a weight is left, since the model would then not be the one that was saved.
---@param ... string patterns of the names that may be left
function Weights:finish(...)
  local left = {}
  for _, name in ipairs(json.keys(self.readers)) do
    local idle = false
    for _, pattern in ipairs({ ... }) do
      idle = idle or name:find(pattern) ~= nil
    end
    left[#left + 1] = not idle and name or nil
  end
  if left[1] then
    local more = left[2] and (" and %d more"):format(#left - 1) or ""
    local message = "%s has the weight '%s'%s, for which config.json has no place"
    errors.raise(message, self.place, left[1], more)
  end
end

return Weights
