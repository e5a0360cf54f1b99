-- The classes that a file names: loading the built-in ones on demand, standing in for GPU classes
-- where there is no GPU, and the hooks of tensors, storages and generators.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local sessions = require("torch.serial.sessions")
local torch = require("torch")

local pairs, pcall, rawget, require, type = pairs, pcall, rawget, require, type
local files = core.files

local classes = {}

---@class torch.SavedClass
---@field factory fun(): any
---@field read? fun(object: any, file: torch.File, version: integer)
---@field upgrade? fun(object: table) fills in what older releases did not save

---@param tensor torch.Tensor
---@param file torch.File
local function readTensor(tensor, file)
  files.read_view(file)
  files.apply_view(file, tensor, (file:readObject()))
end

---@param tensor torch.Tensor
---@param file torch.File
local function writeTensor(tensor, file)
  local storage = files.write_view(file, tensor)
  file:writeObject(storage)
end

---@param storage torch.Storage
---@param file torch.File
local function readStorage(storage, file)
  files.read_storage(file, storage)
end

---@param storage torch.Storage
---@param file torch.File
local function writeStorage(storage, file)
  files.write_storage(file, storage)
end

for _, class in pairs(core.classes) do
  local kind = type(class.__typename) == "string" and class.__typename:match("^torch%.%w+(%u%l+)$")
  if kind == "Tensor" and rawget(class, "isContiguous") then
    class.read, class.write = class.read or readTensor, class.write or writeTensor
  elseif kind == "Storage" and rawget(class, "elementSize") then
    class.read, class.write = class.read or readStorage, class.write or writeStorage
  end
end

local Generator = core.classes["torch.Generator"]

---`torch.Generator:read(file)`, `write` Reads or writes its state, as `torch.load` and `torch.save`
---do.

---@param file torch.File
function Generator:read(file)
  torch.setRNGState(self, (file:readObject()))
end

---@param file torch.File
function Generator:write(file)
  file:writeObject(torch.getRNGState(self))
end

---Hooks belong to classes: a field of the object with that name is data.
---@param class table
---@param verb "read"|"write"
---@return function?
function classes.hook(class, verb)
  local hook = class[verb == "read" and "__read" or "__write"] or class[verb]
  return type(hook) == "function" and hook or nil
end

---The only packages that reading a file loads, by the first part of a class's name.
local PACKAGES = {
  nn = { "nn", "nngraph", "cunn" },
  nngraph = { "nngraph" },
  graph = { "nngraph" },
  optim = { "optim" },
  cudnn = { "cudnn" },
  tds = { "tds" },
  gt = { "gt", "gt.LossScaler", "gt.nn", "gt.dist", "gt.pretrained.Tokenizer" },
}

---@param name string
---@return table? class
function classes.onDemand(name)
  local class = torch.getmetatable(name)
  for _, package in pairs(PACKAGES[name:match("^(%l+)%.")] or {}) do
    if not class and pcall(require, package) then
      class = torch.getmetatable(name)
    end
  end
  return class
end

---@param name string
---@return string? name of the host class that stands in, if this is a GPU class
function classes.hostName(name)
  local element, kind = name:match("^torch%.Cuda(%w*)(Tensor)$")
  if not kind then
    element, kind = name:match("^torch%.Cuda(%w*)(Storage)$")
  end
  if kind then
    return "torch." .. (element == "" and "Float" or element) .. kind
  end
  return name:find("^cudnn%.") and "nn" .. name:sub(6) or nil
end

---@param session torch.Session
---@param name string as the file has it
---@return torch.SavedClass
function classes.find(session, name)
  local standIn = classes.hostName(name)
  standIn = standIn and not pcall(core.cuda.count) and standIn or nil
  -- A library may have replaced torch.factory, to define a class when a file first names it.
  local class = classes.onDemand(standIn or name)
    or not standIn and pcall(torch.factory, name) and torch.getmetatable(name)
  if not (class and rawget(class, "__factory")) then
    errors.raise(
      "readObject: %s of %s is a %s, which is not a known class; %s",
      sessions.place(session),
      sessions.source(session),
      (name:sub(1, 80):gsub("[^%g]", "?")),
      standIn and "nor has nn a layer of that name to stand in for it"
        or "require the file or package that defines it first"
    )
  elseif standIn then
    errors.warnOnce(
      "saved on a GPU",
      "%s was saved from a GPU and none is usable here, so Cuda tensors are read as host tensors"
        .. " and cudnn layers as nn layers",
      sessions.source(session)
    )
  end
  ---@cast class table
  local isLayer = class.updateOutput ~= nil
  session.classes[name] = {
    factory = class.__factory,
    read = classes.hook(class, "read"),
    upgrade = isLayer and require("torch.serial.legacy").upgradeFor(class, name) or nil,
  }
  return session.classes[name]
end

return classes
