-- The parts of `torch` that dealt with its host: reference counts, class ids, source paths and
-- per-thread settings.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local torch = require("torch")

local searchpath, type = package.searchpath, type

---@type table<integer, {object: any, count: integer}> by `torch.pointer`
local retained = {}

local host = {}

---Keeps a tensor or storage alive until a matching `free`.
---@param object torch.Tensor|torch.Storage
function host.retain(object)
  local pointer = torch.pointer(object)
  retained[pointer] = retained[pointer] or { object = object, count = 0 }
  retained[pointer].count = retained[pointer].count + 1
end

---Undoes one `retain`. The memory goes when nothing else refers to it.
---@param object torch.Tensor|torch.Storage
function host.free(object)
  local pointer = torch.pointer(object)
  local entry = retained[pointer]
  if not entry then
    errors.raise("free: expected an object that was retained; the collector frees all others")
  end
  entry.count = entry.count - 1
  retained[pointer] = entry.count > 0 and entry or nil
end

---The object behind a `torch.pointer`, taking over one `retain`. No other number is an address.
---@param pointer integer
---@param name string its class
---@return any object
function torch.pushudata(pointer, name)
  local entry = retained[pointer]
  if not entry or torch.typename(entry.object) ~= name then
    errors.raise("pushudata: expected the pointer of a %s that this thread has retained", name)
  end
  host.free(entry.object)
  return entry.object
end

---A value that identifies a class, given its name.
---@param name string
---@return table? id the same for all objects of the class
function torch.typename2id(name)
  return torch.getmetatable(name)
end

---A value that identifies an object's class; nil for any other value.
---@param object any
---@return table? id nil unless the object belongs to a Torch class
function torch.id(object)
  local name = torch.typename(object)
  return name and torch.getmetatable(name)
end

---Only notes the choice: tensor memory always drives the collector.
---@param enabled boolean
function torch.setheaptracking(enabled)
  torch._heaptracking = enabled
end

---`updatethreadlocals()`, `updateerrorhandlers` Does nothing. Torch7 needed it in each new thread.
function torch.updatethreadlocals() end

torch.updateerrorhandlers = torch.updatethreadlocals

---Whether `io.stdin`, `io.stdout` or `io.stderr` is a terminal.
---@param file file*
---@return boolean
function torch.isatty(file)
  local descriptor = file == io.stdin and 0 or file == io.stdout and 1 or file == io.stderr and 2
  return descriptor and core.isatty(descriptor) or false
end

---The folder that holds a package's Lua source.
---@param name? string a package; by default `torch`
---@return string? folder where its Lua source is
function torch.packageLuaPath(name)
  local file = searchpath(name or "torch", package.path)
  return file and file:match("^(.*)/")
end

---Runs a source file from a package's folder. A file that `require` has loaded is not run again.
---@param name string
---@param file string such as "Linear.lua"
---@return any
function torch.include(name, file)
  if type(name) ~= "string" or type(file) ~= "string" then
    errors.raise("include: expected the names of a package and of a file in it")
  end
  local module, folder = name .. "." .. file:gsub("%.lua$", ""), torch.packageLuaPath(name)
  if folder and not searchpath(module, package.path) then
    return dofile(folder .. "/" .. file)
  end
  return (require(module))
end

return host
