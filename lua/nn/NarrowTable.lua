-- Picks a range of a table's entries.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local move = table.move

---@class nn.NarrowTable : nn.Module
---@field offset integer
---@field length integer if negative, where the range ends, counted from the last
local NarrowTable, parent = torch.class("nn.NarrowTable", "nn.Module", nn)

---@param offset integer the first entry
---@param length? integer 1 by default. If it is negative, the range ends that far from the end: -1
---is the last entry
function NarrowTable:__init(offset, length)
  parent.__init(self)
  self.offset, self.length =
    check.size("the offset", offset), check.number("the length", length or 1)
  self.output, self.gradInput = {}, {}
end

---@param self nn.NarrowTable
---@param input any
---@return integer
local function last(self, input)
  check.list("input", input)
  local index = self.length < 0 and #input + 1 + self.length or self.offset + self.length - 1
  if index > #input or index < self.offset then
    errors.raise("a table of length %d has no entries %d to %d", #input, self.offset, index)
  end
  return index
end

---@param input any
---@return any output
function NarrowTable:updateOutput(input)
  self.output = move(input, self.offset, last(self, input), 1, {})
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function NarrowTable:updateGradInput(input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.list("gradOutput", gradOutput)
  local given = move(gradOutput, 1, last(self, input) - self.offset + 1, self.offset, {})
  self.gradInput = scratch.gradients(self.gradInput, input, given)
  return self.gradInput
end

return NarrowTable
