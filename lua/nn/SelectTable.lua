-- Picks one entry of a table.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local type = type
local format = string.format

---@class nn.SelectTable : nn.Module
---@field index integer|string a negative one counts from the last
local SelectTable, parent = torch.class("nn.SelectTable", "nn.Module", nn)

---@param index integer|string a place, of which -1 is the last; or a key
function SelectTable:__init(index)
  parent.__init(self)
  self.index, self.gradInput =
    type(index) == "string" and index or check.number("the index", index), {}
end

---@param self nn.SelectTable
---@param input any
---@return any
local function keyIn(self, input)
  if type(input) ~= "table" then
    errors.raise("expected a table as input, got %s", errors.describe(input))
  end
  local key = self.index
  key = type(key) == "number" and key < 0 and #input + 1 + key or key
  if input[key] == nil then
    errors.raise("a table of length %d has no entry %s", #input, self.index)
  end
  return key
end

---@param input any
---@return any output
function SelectTable:updateOutput(input)
  self.output = input[keyIn(self, input)]
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function SelectTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  self.gradInput = scratch.gradients(self.gradInput, input, { [keyIn(self, input)] = gradOutput })
  return self.gradInput
end

---@param name? string
---@param cache? table
---@return any
function SelectTable:type(name, cache)
  if name then
    self.output, self.gradInput = {}, self.gradInput and {}
  end
  return parent.type(self, name, cache)
end

---@return string
function SelectTable:__tostring__()
  return format("%s(%s)", torch.type(self), self.index)
end

return SelectTable
