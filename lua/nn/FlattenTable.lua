-- Flattens nested tables, depth first: `{a, {b, {c}}}` becomes `{a, b, c}`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

local ipairs, type = ipairs, type
local max = math.max

---@class nn.FlattenTable : nn.Module
---@field input_map any the input's nesting, with each tensor's place in the output
local FlattenTable, parent = torch.class("nn.FlattenTable", "nn.Module", nn)

function FlattenTable:__init()
  parent.__init(self)
  self.output, self.gradInput, self.input_map = {}, {}, {}
end

---@param value any
---@param list table receives the leaves
---@return any map
local function flatten(value, list)
  if type(value) ~= "table" then
    list[#list + 1] = value
    return #list
  end
  local map = {}
  for i, part in ipairs(value) do
    map[i] = flatten(part, list)
  end
  return map
end

---@param value any
---@param map any
---@param list table
---@return boolean
local function matches(value, map, list)
  if type(value) ~= "table" or type(map) ~= "table" then
    return list[map] == value
  end
  for i = 1, max(#value, #map) do
    if value[i] == nil or not matches(value[i], map[i], list) then
      return false
    end
  end
  return true
end

---@param map any
---@param list table
---@return any
local function nest(map, list)
  if type(map) ~= "table" then
    return list[map]
  end
  local result = {}
  for i, part in ipairs(map) do
    result[i] = nest(part, list)
  end
  return result
end

---@param input any
---@return any output
function FlattenTable:updateOutput(input)
  check.list("input", input)
  if not matches(input, self.input_map, self.output) then
    self.output = {}
    self.input_map = flatten(input, self.output)
  end
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function FlattenTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.list("gradOutput", gradOutput)
  self.gradInput = nest(flatten(input, {}), gradOutput)
  return self.gradInput
end

return FlattenTable
