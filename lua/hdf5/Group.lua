-- A folder in an HDF5 file, which stands for a Lua table.

local Store = require("hdf5.store")
local array = require("gtrun.base.array")
local errors = require("gtrun.base.errors")
local hdf5, torch = require("hdf5"), require("torch")
local native = require("gtrun.base.native")("hdf5", "libhdf5-dev")

local concat, ipairs, pairs, tostring, type = table.concat, ipairs, pairs, tostring, type

---@class hdf5.HDF5Group
---@field file hdf5.HDF5File
---@field path string
local Group = torch.class("hdf5.HDF5Group", nil, hdf5)

-- Links can form a loop, as tables can.
local MOST_LEVELS = 64

---@param file hdf5.HDF5File
---@param path string
function Group:__init(file, path)
  self.file, self.path = file, path
end

---@param self hdf5.HDF5Group
---@param path any a string, or a list of names
---@return string path from the root
local function resolve(self, path)
  if type(path) ~= "string" and torch.type(path) ~= "table" then
    errors.raise("hdf5: expected a path such as '/data', got %s", errors.describe(path))
  end
  return Store.join(self.path, type(path) == "table" and concat(path, "/") or path)
end

---Reads no elements yet.
---@param path? string|string[] relative to this group
---@return any object an hdf5.HDF5DataSet or an hdf5.HDF5Group
function Group:read(path)
  local store, found = self.file.store, resolve(self, path or "")
  local kind = store:kindOf(found)
  if kind == "type" then
    store:fail("has a named type at %s; expected a dataset or a group", found)
  end
  return (kind == "group" and hdf5.HDF5Group or hdf5.HDF5DataSet)(self.file, found)
end

---@return table contents tensors and tables, by name
function Group:all()
  local store, contents = self.file.store, {}
  if #self.path:gsub("[^/]", "") > MOST_LEVELS then
    store:fail("has groups more than %d deep, or a link to a group's own parent", MOST_LEVELS)
  end
  for _, name in ipairs(store:members(self.path)) do
    if store:kindOf(Store.join(self.path, name)) ~= "type" then
      contents[name] = self:read(name):all()
    end
  end
  return contents
end

---Lists what is to be written, so that a mistake is found before the file changes.
---@param store hdf5.Store
---@param path string
---@param data any
---@param items { path: string, tensor?: torch.Tensor }[] groups have no tensor
---@param level integer
local function flatten(store, path, data, items, level)
  if torch.isTensor(data) and path ~= "/" then
    items[#items + 1] = { path = path, tensor = data }
  elseif type(data) ~= "table" then
    local wanted = path == "/" and "a table" or "a tensor or a table"
    store:fail("cannot take %s at %s; expected %s", errors.describe(data), path, wanted)
  elseif level > MOST_LEVELS then
    store:fail("cannot take tables more than %d deep, or one that holds itself", MOST_LEVELS)
  else
    items[#items + 1] = { path = path }
    for key, value in pairs(data) do
      flatten(store, Store.join(path, tostring(key)), value, items, level + 1)
    end
  end
end

---@param store hdf5.Store
---@param path string
---@param tensor torch.Tensor contiguous, on the CPU
---@param options hdf5.DataSetOptions
local function create(store, path, tensor, options)
  local chunk, start = {}, {}
  for d = 1, tensor:dim() do
    chunk[d], start[d] = options.chunk and math.min(options.chunk[d], tensor:size(d)), 0
  end
  local parent, name = Store.split(path)
  local level = chunk[1] and options.level or 0
  local dataset, reason = native.create_dataset(store:group(parent), name, tensor, chunk, level)
  native.close((store:checked("create", path, dataset, reason)))
  if tensor:dim() > 0 then
    store:checked("write", path, native.write(store:find(path), start, tensor))
  end
end

---@param self hdf5.HDF5Group
---@param appending boolean
---@param path string|string[]
---@param data any
---@param options any
local function put(self, appending, path, data, options)
  local store, items = self.file.store, {}
  if not store.writable then
    store:fail("was opened for reading only")
  elseif options and not torch.isTypeOf(options, "hdf5.DataSetOptions") then
    errors.raise("hdf5: expected an hdf5.DataSetOptions, got %s", errors.describe(options))
  end
  options = options or {}
  flatten(store, resolve(self, path), data, items, 0)
  for _, item in ipairs(items) do
    local _, kind = store:find(item.path)
    local dim = item.tensor and item.tensor:dim() or 0
    if
      kind and kind ~= (item.tensor and appending and "dataset" or not item.tensor and "group")
    then
      store:fail("already has a %s at %s", kind, item.path)
    elseif not kind and dim > 0 and options.chunk and #options.chunk ~= dim then
      local message = "cannot take %s at %s in chunks of %s"
      store:fail(message, errors.describe(item.tensor), item.path, concat(options.chunk, "x"))
    elseif kind and dim > 0 then
      hdf5.HDF5DataSet(self.file, item.path):checkRows(item.tensor)
    end
  end
  store:commit(items[1].path, function()
    for _, item in ipairs(items) do
      local tensor = item.tensor
      tensor = tensor and tensor:type("torch." .. array.describe(tensor).kind .. "Tensor")
      if not tensor then
        store:group(item.path)
      elseif not (appending and store:find(item.path)) then
        create(store, item.path, tensor:contiguous(), options)
      elseif tensor:dim() > 0 then
        hdf5.HDF5DataSet(self.file, item.path):extend(tensor:contiguous())
      end
    end
  end)
end

---Stores a tensor, or a table of tensors and tables, where there is nothing yet.
---@param path string|string[]
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
function Group:write(path, data, options)
  put(self, false, path, data, options)
end

---The same, but a dataset that is there gets more rows.
---@param path string|string[]
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
function Group:append(path, data, options)
  put(self, true, path, data, options)
end

---Has nothing to release: closing the file does that.
function Group:close() end

---Keeps `write` from being taken for the hook of torch.save.
---@param archive torch.File
function Group:__write(archive)
  archive:writeObject({ self.file, self.path })
end

---@param archive torch.File
function Group:__read(archive)
  local saved = archive:readObject()
  self.file, self.path = saved[1], saved[2]
end

---@return string
function Group:__tostring__()
  return ("[HDF5Group %s of %s]"):format(self.path, self.file:filename())
end

return Group
