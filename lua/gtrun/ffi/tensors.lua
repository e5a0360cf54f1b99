-- Tensors and storages for cffi-lua: TH's types, and the pointers that `data` and `cdata` give.

local cdata = require("gtrun.ffi.cdata")
local cffi = require("cffi")
local tensorOf = require("gtrun.ffi").tensorOf
local th = require("gtrun.native.th")
local torch = require("torch")

local cast, setmetatable = cffi.cast, setmetatable

local tensors = {}

local ELEMENTS = {
  Byte = "unsigned char",
  Char = "char",
  Short = "short",
  Int = "int",
  Long = "long",
  Half = "THHalf",
  BFloat16 = "THHalf",
  Float = "float",
  Double = "double",
}

-- The fields are those of src/th/include/TH/THCore.h.
local STRUCTS = [[
  typedef struct TH$CLASSStorage {
    $ELEMENT *data; ptrdiff_t size; int refcount; char flag;
    THAllocator *allocator; void *allocatorContext;
  } TH$CLASSStorage;
  typedef struct TH$CLASSTensor {
    long *size; long *stride; int nDimension;
    TH$CLASSStorage *storage; ptrdiff_t storageOffset; int refcount; char flag;
  } TH$CLASSTensor;
]]

cffi.cdef([[
  typedef struct THAllocator THAllocator;
  typedef struct THCState THCState;
  typedef struct CUstream_st *cudaStream_t;
  cudaStream_t THCState_getCurrentStream(THCState *state);
  typedef struct { unsigned short x; } THHalf;
]])

---@type table<string, {element: userdata, struct: userdata}> pointer types, by a tensor's class
local types = {}
for name, element in pairs(ELEMENTS) do
  for _, class in ipairs({ name, name == "Float" and "Cuda" or "Cuda" .. name }) do
    cffi.cdef((STRUCTS:gsub("%$CLASS", class):gsub("%$ELEMENT", element)))
    types["torch." .. class .. "Tensor"] =
      { element = cffi.typeof(element .. " *"), struct = cffi.typeof("TH" .. class .. "Tensor *") }

    -- Storage(size, address) lies over memory that stays C's.
    local storageName = "torch." .. class .. "Storage"
    local constructor = debug.getmetatable(torch.getconstructortable(storageName))
    local construct = constructor.__call
    function constructor.__call(self, size, address, ...)
      if type(size) == "number" and type(address) == "number" and not ... then
        return th.storage_over(storageName, size, address)
      end
      return construct(self, size, address, ...)
    end
  end
end

---@type table<userdata, torch.Storage> keeps memory alive for as long as the pointer to it is
local owners = setmetatable({}, { __mode = "k" })
---@type table<torch.Tensor, userdata>
local structs = setmetatable({}, { __mode = "k" })

---@param object any a tensor, or a storage
---@return torch.Tensor
local function asTensor(object)
  return torch.isTensor(object) and object
    or torch.getmetatable((torch.typename(object):gsub("Storage$", "Tensor"))).new(object)
end

---Nobody can tell for how long C keeps this pointer, so from now on the storage's ops are launched
---at once, and every call of C is put in order with its device's work.
---@param object torch.Tensor|torch.Storage
---@return userdata? pointer to the first element
function tensors.data(object)
  local tensor = asTensor(object)
  local pointer = cdata.plain(cast(types[tensor:type()].element, th.address(tensor)))
  if pointer then
    owners[pointer] = tensor:storage()
    local device = tensor:getDevice()
    if device > 0 and not cdata.devices[device] then
      cdata.devices[device] = require("cutorch").withDevice(device, function()
        return torch.CudaByteTensor(1)
      end)
    end
  end
  return pointer
end

---@param object torch.Tensor|torch.Storage
---@return userdata pointer to its struct, which is filled in for each call that it is passed to
function tensors.struct(object)
  local tensor = asTensor(object)
  ---@type any
  local pointer = structs[tensor] or cast(types[tensor:type()].struct, th.struct(tensor))
  structs[tensor], tensorOf[pointer] = pointer, tensor
  if tensor ~= object then
    pointer = pointer.storage
    tensorOf[pointer] = tensor
  end
  return pointer
end

---@param pointer userdata?
---@return integer
function tensors.address(pointer)
  return cdata.plain(cast("intptr_t", pointer)) or 0
end

local pushRetained = torch.pushudata

---Also takes the pointer of a struct, whose one reference passes to Lua.
---@param pointer userdata|integer
---@param name string its class
---@return any object
function torch.pushudata(pointer, name)
  if getmetatable(pointer) == "ffi" then
    return th.push(tensors.address(pointer --[[@as userdata]]), name)
  end
  return pushRetained(pointer, name)
end

return tensors
