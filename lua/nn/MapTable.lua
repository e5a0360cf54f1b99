-- Applies one module to each entry of a table, through as many clones as that takes.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local scratch = require("nn.internal.scratch")

local unpack = table.unpack

---    output = { module(input[1]), module(input[2]), ... }
---@class nn.MapTable : nn.ParallelTable
---@field module? nn.Module
---@field shared boolean whether the clones share parameters and their gradients
---@field sharedparams string[]
local MapTable, parent = torch.class("nn.MapTable", "nn.ParallelTable", nn)
require("nn.internal.passFor")(MapTable, "nn.Container")

---@param module? nn.Module or give it later, with `add`
---@param shared? boolean false gives each clone parameters of its own; true by default
function MapTable:__init(module, shared)
  parent.__init(self)
  self.shared, self.sharedparams = shared ~= false, { "weight", "bias", "gradWeight", "gradBias" }
  if module then
    self:add(module)
  end
end

---@param module nn.Module
---@return self
function MapTable:add(module)
  if self.modules[1] then
    errors.raise("already has its one module")
  end
  parent.add(self, module)
  self.module = module
  return self
end

---@param self nn.MapTable
---@param count integer
local function extend(self, count)
  local modules = self.modules
  if not modules[1] then
    errors.raise("has no module to apply; add one")
  end
  for i = #modules + 1, count do
    modules[i] = modules[1]:clone(unpack(self.shared ~= false and self.sharedparams or {}))
  end
end

---Makes or drops clones, so that there are `count` modules in all.
---@param count integer of modules with the original
function MapTable:resize(count)
  extend(self, check.size("the count", count))
  scratch.trim(self.modules, count)
end

---@param input any
---@return integer count of the modules that run
---@nodoc
function MapTable:branchCount(input)
  check.list("input", input)
  extend(self, #input)
  return #input
end

---A shared gradient already holds the sum over the clones, so it is applied once.
---@param rate number
function MapTable:updateParameters(rate)
  if self.shared ~= false and self.modules[1] then
    self.modules[1]:updateParameters(rate)
  else
    parent.updateParameters(self, rate)
  end
end

---@return self
function MapTable:clearState()
  self.modules = { self.modules[1] }
  return parent.clearState(self)
end

return MapTable
