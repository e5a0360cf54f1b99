-- The reference for the tensor and storage methods that are written in C, and are not also
-- functions of `torch`.
---@meta
-- Editor definitions of the tensor and storage methods that are written in C and are not also
-- functions of `torch`: see docs/reference/tensors.md.
-- luacheck: no unused, read globals torch
-- luacheck: no unused

---`torch.Tensor(sizes...)`, `FloatTensor`, `DoubleTensor`, `HalfTensor`, `BFloat16Tensor`,
---`ByteTensor`, `CharTensor`, `ShortTensor`, `IntTensor`, `LongTensor`, `CudaTensor`,
---`CudaDoubleTensor`, `CudaHalfTensor`, `CudaBFloat16Tensor`, `CudaByteTensor`, `CudaCharTensor`,
---`CudaShortTensor`, `CudaIntTensor`, `CudaLongTensor`
---An array of up to 12 dimensions, indexed from 1. `torch.Tensor` is `DoubleTensor` until
---`torch.setdefaulttensortype` says otherwise, and `x.new` is the constructor of the class of `x`.
---Each takes:
---
---- sizes, as numbers or a LongStorage: a new tensor whose **elements are not initialised**;
---- nested tables of numbers: a copy of them;
---- a tensor of the same class: a second view of its elements;
---- `(storage [, offset [, sizes [, strides]]])`: a view of that storage;
---- nothing: an empty tensor, with no dimensions.
---
---`x[i]` is a slice along the first dimension, or an element of a vector.
---`x[{i, {first, last}, {}}]` takes a slice, a range or everything of each dimension. Both are
---views, and can be assigned a number or a tensor. `x[mask]` and `x[indices]` are copies.
---
---The maths of `torch` are methods too: `x:sum()` is `torch.sum(x)`.
---
---```lua
---local x = torch.Tensor({ { 1, 2, 3 }, { 4, 5, 6 } })
---x[{ {}, 2 }] = 0
---assert(x[2][3] == 6 and x:sum() == 14)
---```
---@class torch.Tensor: torch.Maths
local Tensor = {}

---`dim()`, `nDimension` The number of dimensions; 0 for an empty tensor.
---@return integer
function Tensor:dim() end

Tensor.nDimension = Tensor.dim

---The number of elements.
---@return integer
function Tensor:nElement() end

---The size of one dimension; or with no `dim`, a LongStorage of all of them, which is also `#x`.
---@param dim? number from 1
---@return any size
function Tensor:size(dim) end

---How many elements of the storage lie between neighbours along a dimension; or with no `dim`, a
---LongStorage of all those.
---@param dim? number from 1
---@return any stride
function Tensor:stride(dim) end

---The storage that it views; nil until the tensor has had elements.
---@return any storage
function Tensor:storage() end

---The place of its first element in the storage, from 1.
---@return integer offset
function Tensor:storageOffset() end

---The bytes that one element takes.
---@return integer bytes
function Tensor:elementSize() end

---The GPU that holds it, from 1; 0 on the CPU, and while it has no memory.
---@return integer device
function Tensor:getDevice() end

---Whether its elements lie side by side in memory, the last dimension running fastest.
---@return boolean
function Tensor:isContiguous() end

---Whether it has the sizes that a LongStorage lists.
---@param sizes torch.Storage
---@return boolean
function Tensor:isSize(sizes) end

---Whether two tensors have the same sizes.
---@param other torch.Tensor
---@return boolean
function Tensor:isSameSizeAs(other) end

---Whether both are the same view of one storage.
---@param other torch.Tensor
---@return boolean
function Tensor:isSetTo(other) end

---`set(other)`, `set(storage [, offset [, sizes [, strides]]])`, `set()` Makes it a view of another
---tensor's elements, or of a storage, or of nothing. Nothing is copied.
---@param source? torch.Tensor|torch.Storage
---@param ... torch.Sizes
---@return torch.Tensor self
function Tensor:set(source, ...) end

---`resize(sizes...)` Changes its sizes in place, to numbers or a LongStorage. It becomes contiguous
---if they differ from the old ones. The storage only grows, and new elements are not initialised.
---@param ... torch.Sizes
---@return torch.Tensor self
function Tensor:resize(...) end

---`resize` to the sizes of another tensor.
---@param other torch.Tensor
---@return torch.Tensor self
function Tensor:resizeAs(other) end

---A contiguous copy, on the same device.
---@return torch.Tensor copy
function Tensor:clone() end

---The tensor itself if it is contiguous, and otherwise a copy that is.
---@return torch.Tensor tensor
function Tensor:contiguous() end

---Overwrites its elements with those of a tensor of any class, on any device. The counts must
---agree, but the shapes need not. Storing a float in an integer truncates it, and wraps round.
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:copy(source) end

---As `copy`, but it does not wait if the CPU's tensor is pinned, as those of
---`cutorch.createCudaHostTensor` are.
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:copyAsync(source) end

---A view of `size` slices along a dimension, starting at `first`.
---@param dim number
---@param first number
---@param size number
---@return torch.Tensor view
function Tensor:narrow(dim, first, size) end

---`sub(first, last, ...)` A view of a range of each leading dimension. Both ends are included, and
----1 is the last.
---@param ... number first and last index for each leading dimension; -1 is the end
---@return torch.Tensor view
function Tensor:sub(...) end

---A view of one slice, with one dimension less. Of a vector, it is the element, as a number.
---@param dim number
---@param index number
---@return any slice
function Tensor:select(dim, index) end

---A view with two dimensions swapped.
---@param first number
---@param second number
---@return torch.Tensor view
function Tensor:transpose(first, second) end

---A view of a matrix, transposed.
---@return torch.Tensor view
function Tensor:t() end

---A view of the windows of `size` elements along `dim`, `step` apart. `dim` then counts the
---windows, and a new last dimension runs through each.
---@param dim number
---@param size number
---@param step number
---@return torch.Tensor view
function Tensor:unfold(dim, size, step) end

---Overwrites the slices along `dim` that a LongTensor lists, with the slices of `source` in turn.
---@param dim number
---@param indices torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:indexCopy(dim, indices, source) end

---Adds the slices of `source` to those along `dim` that a LongTensor lists. An index may repeat.
---@param dim number
---@param indices torch.Tensor
---@param source torch.Tensor
---@param factor? number multiplies `source`; 1 by default
---@return torch.Tensor self
function Tensor:indexAdd(dim, indices, source, factor) end

---Sets the slices along `dim` that a LongTensor lists to a number.
---@param dim number
---@param indices torch.Tensor
---@param value number
---@return torch.Tensor self
function Tensor:indexFill(dim, indices, value) end

---`maskedSelect(mask)`, `maskedSelect(source, mask)` The elements where a ByteTensor is 1, as a new
---vector, which is also `x[mask]`. The second form puts those of `source` into this tensor.
---@param ... torch.Tensor
---@return torch.Tensor vector
function Tensor:maskedSelect(...) end

---Overwrites the elements where a ByteTensor is 1, with those of `source` from its start. It is
---also `x[mask] = source`.
---@param mask torch.Tensor
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:maskedCopy(mask, source) end

---Sets the elements where a ByteTensor is 1 to a number. It is also `x[mask] = value`.
---@param mask torch.Tensor
---@param value number
---@return torch.Tensor self
function Tensor:maskedFill(mask, value) end

---Calls a Lua function on each element, and stores what it returns unless that is nil. It is slow,
---and runs on the CPU.
---@param f fun(x: number): number?
---@return torch.Tensor self
function Tensor:apply(f) end

---As `apply`, with the matching element of another tensor as the second argument.
---@param other torch.Tensor
---@param f fun(x: number, y: number): number?
---@return torch.Tensor self
function Tensor:map(other, f) end

---As `apply`, with the matching elements of two more tensors.
---@param second torch.Tensor
---@param third torch.Tensor
---@param f fun(x: number, y: number, z: number): number?
---@return torch.Tensor self
function Tensor:map2(second, third, f) end

---`torch.Tensor:read(file)`, `write`, `torch.Storage:read(file)`, `write`
---Reads or writes the object in a `torch.File`, as `torch.load` and `torch.save` do.

---`torch.Storage([size])`, `FloatStorage`, `DoubleStorage`, `HalfStorage`, `BFloat16Storage`,
---`ByteStorage`, `CharStorage`, `ShortStorage`, `IntStorage`, `LongStorage`, `CudaStorage`,
---`CudaDoubleStorage`, `CudaHalfStorage`, `CudaBFloat16Storage`, `CudaByteStorage`,
---`CudaCharStorage`, `CudaShortStorage`, `CudaIntStorage`, `CudaLongStorage`
---The flat array that tensors view. It has `s[i]` and `#s`. A LongStorage also serves as a list of
---sizes. Each constructor takes:
---
---- a size, or a table of numbers;
---- `(other [, offset [, size]])`: a window on another storage. Neither can be resized afterwards;
---- `(file [, shared [, size [, sharedMemory]]])`: that file mapped into memory, or its first
---  `size` elements; CPU classes only. With `shared`, writes reach the file, which is created or
---  lengthened as needed. With `sharedMemory`, the name is that of a POSIX shared memory object.
---  The storage cannot be resized, and the file must not be shortened while it is mapped.
---@class torch.Storage
local Storage = {}

Storage.data = torch.data
Storage.cdata = torch.cdata

---The number of elements.
---@return integer
function Storage:size() end

---The bytes that one element takes.
---@return integer bytes
function Storage:elementSize() end

---The GPU that holds it, from 1; 0 on the CPU.
---@return integer device
function Storage:getDevice() end

---Changes its size, and keeps the elements that fit.
---@param size number
---@return torch.Storage self
function Storage:resize(size) end

---Sets every element to a number.
---@param value number
---@return torch.Storage self
function Storage:fill(value) end

---Overwrites its elements with those of another storage.
---@param source torch.Storage of any class, with the same size
---@return torch.Storage self
function Storage:copy(source) end

---The elements as a Lua table.
---@return any[] elements
function Storage:totable() end

---For Char and Byte storages: returns their bytes as a string, or takes those of `text`.
---@param text? string replaces the contents
---@return any
function Storage:string(text) end
