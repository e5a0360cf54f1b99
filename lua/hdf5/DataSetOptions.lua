-- How a new dataset is laid out.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local hdf5, torch = require("hdf5"), require("torch")

local concat = table.concat

---@class hdf5.DataSetOptions
---@field chunk? integer[]
---@field level? integer
local DataSetOptions = torch.class("hdf5.DataSetOptions", nil, hdf5)

---Stores the data in blocks of this size, which lets it be compressed and appended to.
---@param ... integer one for each dimension
---@return self
function DataSetOptions:setChunked(...)
  self.chunk = check.sizes(...):totable()
  return self
end

---@param level? integer from 0 to 9; 6 by default
---@return self
function DataSetOptions:setDeflate(level)
  self.level = math.min(check.size("the level of deflation", level or 6, 0), 9)
  if not self.chunk then
    errors.raise("setDeflate: only chunks are compressed; call setChunked first")
  end
  return self
end

---Has nothing to release.
function DataSetOptions:close() end

---@return string
function DataSetOptions:__tostring__()
  local chunk = self.chunk and concat(self.chunk, "x") or "none"
  return ("[DataSetOptions: chunks %s, deflation %d]"):format(chunk, self.level or 0)
end

return DataSetOptions
