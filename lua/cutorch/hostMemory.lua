-- CPU tensors in page-locked memory, which a GPU copies to and from at full speed, and
-- "UVA" tensors, which are such memory seen from both sides.

local cuda = require("gtrun.core").cuda
local errors = require("gtrun.base.errors")
local torch = require("torch")

local ipairs, select = ipairs, select

local KINDS = { "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double" }

---@param kind string
---@return fun(...: integer|torch.Storage): torch.Tensor create takes sizes, or none
local function pinnedConstructor(kind)
  return function(...)
    local storage = torch[kind .. "Storage"]()
    cuda.pin(storage) -- it stays pinned however it is resized
    local tensor = torch[kind .. "Tensor"]():set(storage)
    return select("#", ...) > 0 and tensor:resize(...) or tensor
  end
end

---@param value any
---@return boolean shared whether it is a tensor or storage that host and device can both address
local function isManaged(value)
  local storage = torch.isTensor(value) and value:storage() or value
  return torch.isStorage(storage) and cuda.is_pinned(storage)
end

---@param op string
---@param tensor torch.Tensor
---@param from string the class that it must have
---@param to string
---@return torch.Tensor view of the same memory; neither can grow afterwards
local function otherSide(op, tensor, from, to)
  if torch.type(tensor) ~= from or tensor:dim() == 0 or not isManaged(tensor) then
    errors.raise(
      "%s: expected a %s with elements, in memory from a cutorch.create function, got %s",
      op,
      from,
      errors.describe(tensor)
    )
  end
  local storage = cuda.other_side(tensor:storage())
  return torch.getmetatable(to).new(storage, tensor:storageOffset(), tensor:size(), tensor:stride())
end

---@param cutorch cutorch
return function(cutorch)
  ---`cutorch.createCudaHostTensor(sizes...): torch.Tensor`, `createCudaHostFloatTensor`,
  ---`createCudaHostDoubleTensor`, `createCudaHostHalfTensor`, `createCudaHostBFloat16Tensor`,
  ---`createCudaHostByteTensor`, `createCudaHostCharTensor`, `createCudaHostShortTensor`,
  ---`createCudaHostIntTensor`, `createCudaHostLongTensor`, `createFloatUVATensor`
  ---A CPU tensor in pinned (page-locked) memory, which a GPU copies at full speed. It is float
  ---unless the name says otherwise, and stays pinned when it is resized.

  for _, kind in ipairs(KINDS) do
    cutorch["createCudaHost" .. kind .. "Tensor"] = pinnedConstructor(kind)
  end
  cutorch.createCudaHostTensor = cutorch.createCudaHostFloatTensor
  cutorch.createFloatUVATensor = cutorch.createCudaHostFloatTensor

  ---`cutorch.isManaged(value): boolean`, `isManagedPtr`
  ---Whether a tensor or a storage lies in memory that both the CPU and a GPU can address.

  cutorch.isManaged, cutorch.isManagedPtr = isManaged, isManaged

  ---A CudaTensor that views the memory of a pinned FloatTensor.
  ---@param tensor torch.Tensor from `createFloatUVATensor`
  ---@return torch.Tensor
  function cutorch.toCudaUVATensor(tensor)
    return otherSide("toCudaUVATensor", tensor, "torch.FloatTensor", "torch.CudaTensor")
  end

  ---A FloatTensor that views the memory of such a CudaTensor. Call `cutorch.synchronize` before
  ---reading what the device has written.
  ---@param tensor torch.Tensor from `createCudaUVATensor`
  ---@return torch.Tensor
  function cutorch.toFloatUVATensor(tensor)
    return otherSide("toFloatUVATensor", tensor, "torch.CudaTensor", "torch.FloatTensor")
  end

  ---A CudaTensor in the CPU's pinned memory.
  ---@param ... integer|torch.Storage sizes
  ---@return torch.Tensor
  function cutorch.createCudaUVATensor(...)
    local host = cutorch.createFloatUVATensor(...)
    return otherSide("createCudaUVATensor", host, "torch.FloatTensor", "torch.CudaTensor")
  end
end
