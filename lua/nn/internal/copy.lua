-- Copying and converting objects that hold tensors. Tensors that shared a storage still do.

local core = require("gtrun.core")
local isInstance = require("gtrun.base.isInstance")
local stock = require("gtrun.base.stock")
local errors = require("gtrun.base.errors")
local flat = require("gtrun.base.flat")
local precision = require("gtrun.base.precision")
local torch = require("torch")

local next, rawget, rawset, tostring, type = next, rawget, rawset, tostring, type
local classes = core.classes
local classOf, setClass = debug.getmetatable, debug.setmetatable
local isTensor, isStorage = torch.isTensor, torch.isStorage

local copy = {}

---@param storage torch.Storage
---@param class table of tensors
---@param beside? boolean keep Cuda memory on its device, rather than use the current one
---@param zeros? boolean it is known to hold nothing else
---@return torch.Storage
local function copyStorage(storage, class, beside, zeros)
  core.complete(storage)
  if #storage == 0 or core.is_taken(storage) then
    return classes[class.__typename:gsub("Tensor$", "Storage")].new()
  end
  local whole = classes[storage.__typename:gsub("Storage$", "Tensor")].new():set(storage)
  local result = beside and class.new():resizeAs(whole) or class.new(#storage)
  return (zeros and result:zero() or result:copy(whole)):storage()
end

---@param tensor torch.Tensor
---@param class table
---@param seen table original -> its copy
---@param beside? boolean
---@return torch.Tensor
local function copyTensor(tensor, class, seen, beside)
  local result, storage = class.new(), tensor:storage()
  if storage and not core.is_taken(storage) then -- else it starts empty, as after clearState
    seen[storage] = seen[storage] or copyStorage(storage, class, beside)
    if tensor:dim() > 0 then
      result:set(seen[storage], tensor:storageOffset(), tensor:size(), tensor:stride())
    else
      result:set(seen[storage], 1, 0)
    end
  end
  return result
end

---@param class any
---@return function? write nil unless a script has changed how this class is saved or loaded
---@return function? read
local function ownHooks(class)
  if class and rawget(class, "__typename") and rawget(class, "__factory") then
    local write, read = class.__write or class.write, class.__read or class.read
    if type(write) == "function" and type(read) == "function" then
      -- Bundled hooks only upgrade old files and place tensors, which a copy does not need; but
      -- the fields of a tds container may only stand for entries that threads share.
      local bundled = stock.functions[write] and stock.functions[read]
      return (not bundled or class.__clonesThroughHooks) and write or nil, read
    end
  end
end

---Torch7 clones by saving and loading, so a class's hooks decide what its copy holds. The objects
---that they write pass beside the file, and are copied like any others.
---@param value table
---@param write function
---@param read function
---@param seen table
---@param beside? boolean
local function copyThroughHooks(value, write, read, seen, beside)
  local open, sessions = require("torch.serial.open"), require("torch.serial.sessions")
  local class, bytes = classOf(value), torch.CharStorage()
  seen[value] = class.__factory()
  local out <close> = open.inMemory("clone", bytes, "w")
  local written = sessions.of(out, "clone")
  function written.carries(item)
    return type(item) == "table" or type(item) == "userdata" or type(item) == "function"
  end
  write(value, out)
  local back <close> = open.inMemory("clone", bytes, "r")
  local objects = sessions.of(back, "clone").objects
  for index, item in next, written.objects do
    objects[index] = copy.deep(item, seen, beside)
  end
  read(seen[value], back, rawget(class, "__version") or 1)
end

---Functions, classes and userdata other than tensors and storages are kept as they are.
---@param value any
---@param seen table original -> its copy
---@param beside? boolean keep Cuda memory on its device, rather than use the current one
---@return any
function copy.deep(value, seen, beside)
  if seen[value] then
    return seen[value]
  elseif isTensor(value) then
    seen[value] = copyTensor(value, classOf(value), seen, beside)
  elseif isStorage(value) then
    seen[value] = copyStorage(value, classes[value.__typename:gsub("Storage$", "Tensor")], beside)
  elseif type(value) == "table" and classes[rawget(value, "__typename")] ~= value then
    local write, read = ownHooks(classOf(value))
    if write and read then
      copyThroughHooks(value, write, read, seen, beside)
      return seen[value]
    end
    local result = {}
    seen[value] = result
    for key, item in next, value do
      result[copy.deep(key, seen, beside)] = copy.deep(item, seen, beside)
    end
    setClass(result, classOf(value))
  end
  return seen[value] or value
end

---@param name any
---@return table class
function copy.tensorClass(name)
  if not precision.wide[classes[name]] then
    errors.raise("type: expected the name of a tensor class, got %s", tostring(name))
  end
  return classes[name]
end

local WHOLE = { Short = true, Int = true, Long = true }

---@param tensor torch.Tensor
---@param name string
---@return table class the one named, unless that has too few bits for a tensor of indices
function copy.classFor(tensor, name)
  local class = copy.tensorClass(name)
  local kind = tensor.__typename:gsub("Cuda", ""):match("^torch%.(.*)Tensor$")
  if WHOLE[kind] and precision.exactUpTo[class] then
    return classes["torch." .. (name:find("Cuda") and "Cuda" or "") .. kind .. "Tensor"]
  end
  return class
end

---Converts a tensor, or in place all that a plain table, a module or a criterion holds.
---@param value any
---@param name string of a tensor class
---@param seen? table original -> what it became
---@return any
function copy.convert(value, name, seen)
  seen = seen or {}
  if seen[value] then
    return seen[value]
  elseif isTensor(value) then
    local class = copy.classFor(value, name)
    seen[value] = classOf(value) == class and value or copyTensor(value, class, seen, true)
  elseif torch.type(value) == "table" then
    copy.convertFields(value, name, seen)
  elseif isInstance(value, "nn.Module") or isInstance(value, "nn.Criterion") then
    seen[value] = value
    value:type(name, seen)
  end
  return seen[value] or value
end

---A gradient that is still all zeros goes to a GPU as a note to that effect, and gets its memory
---when it is first used. A model that only runs forward thus never pays for it.
---@param gradient any
---@param name string
---@param seen table
local function convertBlank(gradient, name, seen)
  local storage = isTensor(gradient) and not gradient.__typename:find("Cuda") and gradient:storage()
  if storage and not seen[storage] and #storage > 0 and name:find("Cuda") then
    local whole = gradient.new():set(storage)
    if whole:min() == 0 and whole:max() == 0 then
      seen[storage] = copyStorage(storage, copy.classFor(gradient, name), true, true)
    end
  end
end

---@param object table
---@param name string
---@param seen? table
function copy.convertFields(object, name, seen)
  copy.tensorClass(name)
  flat.doubtAll()
  seen = seen or {}
  seen[object] = object
  for key, value in next, object do
    if type(key) == "string" and key:find("^grad%u") and key ~= "gradInput" then
      convertBlank(value, name, seen)
    end
    rawset(object, key, copy.convert(value, name, seen))
  end
end

---Gives a class `float`, `cuda` and the other short forms of `type`.
---@param class table
function copy.addConversions(class)
  for method, kind in
    next,
    {
      float = "Float",
      double = "Double",
      half = "Half",
      bfloat16 = "BFloat16",
      cuda = "Cuda",
      cudaDouble = "CudaDouble",
      cudaHalf = "CudaHalf",
      cudaBFloat16 = "CudaBFloat16",
    }
  do
    class[method] = function(self, ...)
      return self:type("torch." .. kind .. "Tensor", ...)
    end
  end
end

return copy
