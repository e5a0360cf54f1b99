-- Gives one input to each of its modules, and returns the table of their outputs.

local branches = require("nn.internal.branches")
local liveness = require("nn.internal.liveness")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local repeats = require("nn.internal.repeats")
local scratch = require("nn.internal.scratch")
local utils = require("nn.utils")

local ipairs, type = ipairs, type

---    output = { module1(input), module2(input), ... }
---
---Follow it with a layer that combines a table, such as `nn.CAddTable` or `nn.JoinTable`.
---@class nn.ConcatTable : nn.Container
local ConcatTable, parent = torch.class("nn.ConcatTable", "nn.Container", nn)

function ConcatTable:__init()
  parent.__init(self)
  self.output = {}
end

---@param input any
---@return any[] output
function ConcatTable:updateOutput(input)
  repeats.beforeForward(self)
  local modules, output = self.modules, self.output
  for i = 1, #modules do
    output[i] = modules[i]:updateOutput(input)
  end
  return scratch.trim(output, #modules)
end

---@param self nn.ConcatTable
---@param gradOutput any
local function checkGradOutput(self, gradOutput)
  if type(gradOutput) ~= "table" or #gradOutput < #self.modules then
    local got = type(gradOutput) == "table" and #gradOutput or errors.describe(gradOutput)
    errors.raise(
      "expected a table of %d gradients, one for each module, got %s",
      #self.modules,
      got
    )
  end
end

---A table of gradients has the classes of the first branch's, whatever was there before.
---@param total any
---@param part any
---@return any total without the tensors that cannot hold their part
local function reusable(total, part)
  if torch.type(total) ~= torch.type(part) then
    return nil
  elseif type(total) == "table" then
    for key, item in pairs(total) do
      total[key] = reusable(item, part[key])
    end
  end
  return total
end

---Adds up the branches' gradients, each as soon as it is there, since branches may share buffers.
---@param self nn.ConcatTable
---@param input any
---@param gradOutput any[]
---@param scale? number nil leaves the gradients of the parameters alone
---@return any gradInput
local function gather(self, input, gradOutput, scale)
  checkGradOutput(self, gradOutput)
  local modules, total, started = self.modules, self.gradInput, false
  for i = 1, #modules do
    local module = modules[i]
    local part
    if scale then
      part = liveness.keep(liveness.backward(module, input, gradOutput[i], scale))
    else
      part = module:updateGradInput(input, gradOutput[i])
    end
    if total and part then
      total = started and utils.recursiveAdd(total, part)
        or utils.recursiveCopy(reusable(total, part), part)
      started = true
    end
  end
  self.gradInput = total
  return total
end

---@param input any
---@param gradOutput any[]
---@return any gradInput
function ConcatTable:updateGradInput(input, gradOutput)
  return gather(self, input, gradOutput)
end

---@param input any
---@param gradOutput any[]
---@param scale? number
---@return any gradInput
function ConcatTable:backward(input, gradOutput, scale)
  local _ <close> = liveness.enter(self, gradOutput)
  return gather(self, input, gradOutput, scale or 1)
end

ConcatTable.callsChildrenOnce = ConcatTable.backward

---@param input any
---@param gradOutput any[]
---@param scale? number
function ConcatTable:accGradParameters(input, gradOutput, scale)
  checkGradOutput(self, gradOutput)
  for i, module in ipairs(self.modules) do
    module:accGradParameters(input, gradOutput[i], scale or 1)
  end
end

---@param input any
---@param gradOutput any[]
---@param rate number
function ConcatTable:accUpdateGradParameters(input, gradOutput, rate)
  checkGradOutput(self, gradOutput)
  for i, module in ipairs(self.modules) do
    module:accUpdateGradParameters(input, gradOutput[i], rate)
  end
end

ConcatTable.__tostring__ = branches.describe

return ConcatTable
