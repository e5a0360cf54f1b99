---@meta
-- Editor definitions of the tensor and storage methods that are written in C and are not also
-- functions of `torch`: see docs/reference/tensors.md.
-- luacheck: no unused

---@class torch.Tensor: torch.Maths
local Tensor = {}

---@return integer
function Tensor:dim() end

---@return integer
function Tensor:nDimension() end

---@return integer
function Tensor:nElement() end

---@param dim? number
---@return any size of that dimension, or a LongStorage of all
function Tensor:size(dim) end

---@param dim? number
---@return any stride of that dimension, or a LongStorage of all
function Tensor:stride(dim) end

---@return any storage nil until the tensor has had elements
function Tensor:storage() end

---@return integer offset from 1
function Tensor:storageOffset() end

---@return integer bytes
function Tensor:elementSize() end

---@return integer device 0 on the CPU, and while there is no memory
function Tensor:getDevice() end

---@return boolean
function Tensor:isContiguous() end

---@param sizes torch.Storage
---@return boolean
function Tensor:isSize(sizes) end

---@param other torch.Tensor
---@return boolean
function Tensor:isSameSizeAs(other) end

---Whether both are the same view of one storage.
---@param other torch.Tensor
---@return boolean
function Tensor:isSetTo(other) end

---Views what a tensor views, or `(storage [, offset [, sizes [, strides]]])`, or nothing.
---@param source? torch.Tensor|torch.Storage
---@param ... torch.Sizes
---@return torch.Tensor self
function Tensor:set(source, ...) end

---The storage only grows, and new elements are not initialised.
---@param ... torch.Sizes
---@return torch.Tensor self
function Tensor:resize(...) end

---@param other torch.Tensor
---@return torch.Tensor self
function Tensor:resizeAs(other) end

---@return torch.Tensor copy contiguous, on the same device
function Tensor:clone() end

---@return torch.Tensor tensor itself if it is contiguous, otherwise a copy
function Tensor:contiguous() end

---From any class or device; the counts must agree.
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:copy(source) end

---As `copy`, without waiting if the host tensor is pinned.
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:copyAsync(source) end

---@param dim number
---@param first number
---@param size number
---@return torch.Tensor view
function Tensor:narrow(dim, first, size) end

---@param ... number first and last index for each leading dimension; -1 is the end
---@return torch.Tensor view
function Tensor:sub(...) end

---@param dim number
---@param index number
---@return any slice a view, or the element of a vector
function Tensor:select(dim, index) end

---@param first number
---@param second number
---@return torch.Tensor view
function Tensor:transpose(first, second) end

---@return torch.Tensor view
function Tensor:t() end

---Adds a last dimension that runs through windows along `dim`.
---@param dim number
---@param size number
---@param step number
---@return torch.Tensor view
function Tensor:unfold(dim, size, step) end

---@param dim number
---@param indices torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:indexCopy(dim, indices, source) end

---@param dim number
---@param indices torch.Tensor
---@param source torch.Tensor
---@param factor? number
---@return torch.Tensor self
function Tensor:indexAdd(dim, indices, source, factor) end

---@param dim number
---@param indices torch.Tensor
---@param value number
---@return torch.Tensor self
function Tensor:indexFill(dim, indices, value) end

---`x:maskedSelect(mask)` or `result:maskedSelect(x, mask)`.
---@param ... torch.Tensor
---@return torch.Tensor vector
function Tensor:maskedSelect(...) end

---@param mask torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:maskedCopy(mask, source) end

---@param mask torch.Tensor
---@param value number
---@return torch.Tensor self
function Tensor:maskedFill(mask, value) end

---Replaces each element for which the function gives a number.
---@param f fun(x: number): number?
---@return torch.Tensor self
function Tensor:apply(f) end

---@param other torch.Tensor
---@param f fun(x: number, y: number): number?
---@return torch.Tensor self
function Tensor:map(other, f) end

---@param second torch.Tensor
---@param third torch.Tensor
---@param f fun(x: number, y: number, z: number): number?
---@return torch.Tensor self
function Tensor:map2(second, third, f) end

---@class torch.Storage
local Storage = {}

---@return integer
function Storage:size() end

---@return integer bytes
function Storage:elementSize() end

---@return integer device 0 on the CPU
function Storage:getDevice() end

---Keeps the elements that fit.
---@param size number
---@return torch.Storage self
function Storage:resize(size) end

---@param value number
---@return torch.Storage self
function Storage:fill(value) end

---@param source torch.Storage of any class, with the same size
---@return torch.Storage self
function Storage:copy(source) end

---@return any[] elements
function Storage:totable() end

---For Char and Byte storages: gives their bytes, or takes those of `text`.
---@param text? string
---@return any
function Storage:string(text) end
