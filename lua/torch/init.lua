-- The torch package: tensors, storages, maths and classes.

local core = require("gtrun.core")
local lazy = require("gtrun.base.lazy")
local errors = require("gtrun.base.errors")

local require, tostring = require, tostring

---@class torch
---@field [string] any
local torch = core.torch
_G.torch = torch
package.loaded.torch = torch

core.set_error_locator(errors.locate)
require("torch.class")(torch, core.classes)
require("torch.tensor")

---@type table<string, string> field of torch -> the module that defines it, loaded on first use
local LAZY = {
  CmdLine = "torch.CmdLine",
  DiskFile = "torch.File",
  File = "torch.File",
  MemoryFile = "torch.File",
  PipeFile = "torch.File",
  TestSuite = "torch.TestSuite",
  Tester = "torch.Tester",
  Timer = "torch.Timer",
  id = "torch.host",
  include = "torch.host",
  isatty = "torch.host",
  packageLuaPath = "torch.host",
  pushudata = "torch.host",
  setheaptracking = "torch.host",
  typename2id = "torch.host",
  updateerrorhandlers = "torch.host",
  updatethreadlocals = "torch.host",
  multinomialAlias = "torch.alias",
  multinomialAliasSetup = "torch.alias",
  deserialize = "torch.serial",
  deserializeFromStorage = "torch.serial",
  load = "torch.serial",
  loadobj = "torch.serial",
  save = "torch.serial",
  saveobj = "torch.serial",
  serialize = "torch.serial",
  serializeToStorage = "torch.serial",
  tic = "torch.Timer",
  toc = "torch.Timer",
}

lazy.install(torch, LAZY)

---Chooses the class behind `torch.Tensor`, `torch.Storage`, `torch.zeros` and the like, and so that
---of new layers. It is "torch.DoubleTensor" at first.
---@param name string such as "torch.FloatTensor"
function torch.setdefaulttensortype(name)
  local class = core.classes[name]
  if not (class and class.isContiguous) then
    errors.raise(
      "setdefaulttensortype: expected the name of a tensor class, got %s",
      tostring(name)
    )
  end
  core.trail.leave() -- gt.grad compares the default only when a call starts
  core.set_default_type(class.new())
  torch.Tensor = torch.getconstructortable(name)
  torch.Storage = torch.getconstructortable((name:gsub("Tensor$", "Storage")))
end

---The name of the class behind `torch.Tensor`.
---@return string name
function torch.getdefaulttensortype()
  return torch.Tensor.__typename
end

torch.setdefaulttensortype("torch.DoubleTensor")

return torch
