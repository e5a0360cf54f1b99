-- A model's weights by name, from one safetensors file or from shards. An architecture takes each
-- that it needs, so what is missing, misshapen or left over can be named.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local readSafetensors = require("gt.io.safetensors").readSafetensors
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
---@field tensors table<string, torch.Tensor> those not yet taken
---@field place string starts a message
local Weights = {}
Weights.__index = Weights

---@param name string
---@param shape integer[]
---@return torch.Tensor
function Weights:take(name, shape)
  local tensor, expected = self.tensors[name], table.concat(shape, "x")
  if not tensor then
    errors.raise("%s lacks the weight '%s', of size %s", self.place, name, expected)
  elseif
    table.concat(tensor:size():totable(), "x") ~= expected or not FLOATING[torch.type(tensor)]
  then
    local message = "%s: expected the weight '%s' to be %s floating-point numbers, got %s"
    errors.raise(message, self.place, name, expected, errors.describe(tensor))
  end
  self.tensors[name] = nil
  return tensor
end

---Raises if a weight is left, since the model would then not be the one that was saved.
---@param ... string patterns of the names that hold nothing learnt
function Weights:finish(...)
  local left = {}
  for name in pairs(self.tensors) do
    local idle = false
    for _, pattern in ipairs({ ... }) do
      idle = idle or name:find(pattern) ~= nil
    end
    left[#left + 1] = not idle and name or nil
  end
  table.sort(left)
  if left[1] then
    local more = left[2] and (" and %d more"):format(#left - 1) or ""
    local message = "%s has the weight '%s'%s, for which config.json has no place"
    errors.raise(message, self.place, left[1], more)
  end
end

---@param from gt.pretrained.Source
---@param index string
---@return table<string, torch.Tensor>
local function readShards(from, index)
  local place, tensors, read = from.op .. ": " .. index, {}, {}
  local map = text.readJson(from.op, index).weight_map
  for name, shard in pairs(fields.one(place, "weight_map", fields.table, map)) do
    fields.one(place, ("the file of '%s'"):format(name), source.RELATIVE, shard)
    read[shard] = read[shard] or readSafetensors(source.need(from, shard))
    tensors[name] = read[shard][name]
      or errors.raise("%s puts the weight '%s' in %s, which lacks it", place, name, shard)
  end
  return tensors
end

---@param from gt.pretrained.Source
---@return gt.pretrained.Weights
return function(from)
  local path, name = source.first(from, "model.safetensors", "model.safetensors.index.json")
  local tensors = name == "model.safetensors" and readSafetensors(path) or readShards(from, path)
  return setmetatable({ tensors = tensors, place = from.op .. ": " .. path }, Weights)
end
