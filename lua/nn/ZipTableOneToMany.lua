-- Pairs one value with each of several: `{x, {a, b, ...}}` becomes `{{x, a}, {x, b}, ...}`.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")
local utils = require("nn.utils")

local ipairs = ipairs

---@class nn.ZipTableOneToMany : nn.Module
local ZipTableOneToMany, parent = torch.class("nn.ZipTableOneToMany", "nn.Module", nn)

function ZipTableOneToMany:__init()
  parent.__init(self)
  self.output, self.gradInput = {}, {}
end

---@param input any
---@return any output
function ZipTableOneToMany:updateOutput(input)
  check.list("input", input)
  check.list("the second input", input[2])
  self.output = {}
  for i, entry in ipairs(input[2]) do
    self.output[i] = { input[1], entry }
  end
  return self.output
end

---@param _input any
---@param gradOutput any
---@return any gradInput
function ZipTableOneToMany:updateGradInput(_input, gradOutput)
  if not self.gradInput then
    return nil
  end
  check.list("gradOutput", gradOutput)
  local one, many = self.gradInput[1], {}
  for i, pair in ipairs(gradOutput) do
    one = i == 1 and utils.recursiveCopy(one, pair[1]) or utils.recursiveAdd(one, pair[1])
    many[i] = pair[2]
  end
  self.gradInput = { one, many }
  return self.gradInput
end

return ZipTableOneToMany
