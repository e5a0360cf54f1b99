-- Gives entry i of a table to module i, and returns the table of their outputs.

local branches = require("nn.internal.branches")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local repeats = require("nn.internal.repeats")
local scratch = require("nn.internal.scratch")

local type = type

---    output = { module1(input[1]), module2(input[2]), ... }
---@class nn.ParallelTable : nn.Container
local ParallelTable, parent = torch.class("nn.ParallelTable", "nn.Container", nn)

function ParallelTable:__init()
  parent.__init(self)
  self.output, self.gradInput = {}, {}
end

---A tensor will do for a table: its entries are its slices.
---@param what string
---@param list any
---@param count integer
local function checkEntries(what, list, count)
  local length = torch.isTensor(list) and list:dim() > 1 and list:size(1)
    or type(list) == "table" and #list
  if not length or length < count then
    errors.raise(
      "expected %d entries in %s, one for each module, got %s",
      count,
      what,
      length or errors.describe(list)
    )
  end
end

---@param _input any
---@return integer count of the modules that run
---@nodoc
function ParallelTable:branchCount(_input)
  return #self.modules
end

---@param input any
---@return any output
function ParallelTable:updateOutput(input)
  repeats.beforeForward(self)
  local count, output = self:branchCount(input), self.output
  checkEntries("the input", input, count)
  for i = 1, count do
    output[i] = self.modules[i]:updateOutput(input[i])
  end
  return scratch.trim(output, count)
end

---@param self nn.ParallelTable
---@param input any
---@param gradOutput any
---@return nn.Share
---@return integer count
local function split(self, input, gradOutput)
  local count = self:branchCount(input)
  checkEntries("the input", input, count)
  checkEntries("gradOutput", gradOutput, count)
  scratch.trim(self.gradInput or {}, count)
  return function(i)
    return input[i], gradOutput[i]
  end, count
end

---@param self nn.ParallelTable
---@param _input any
---@param i integer
---@param part any
local function collect(self, _input, i, part)
  self.gradInput[i] = part
end

branches.install(ParallelTable, split, collect)
ParallelTable.__tostring__ = branches.describe

return ParallelTable
