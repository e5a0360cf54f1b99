-- An open HDF5 file, whose objects are found by path. The classes of the package are views of it.

local array = require("gtrun.base.array")
local native = require("gtrun.base.native")("hdf5", "libhdf5-dev")

local concat, pairs, setmetatable = table.concat, pairs, setmetatable
local format = string.format

---@class hdf5.Store
---@field name string
---@field writable boolean
---@field root? userdata nil once closed
---@field handles table<string, userdata> by path; a dataset keeps its cache of chunks while open
---@field kinds table<string, string> by path
---@field opened integer how many handles there are
local Store = {}
Store.__index = Store

local MOST_HANDLES = 256

---@param message string a format
---@param ... any
function Store:fail(message, ...)
  array.fail("hdf5", self.name, message, ...)
end

---@param name string
---@param mode string "r", "r+", "w" or "w-"
---@return hdf5.Store
function Store.open(name, mode)
  local root, reason = native.open(name, mode)
  local self = setmetatable({ name = name, writable = mode ~= "r", root = root }, Store)
  if root then
    self.handles, self.kinds, self.opened = {}, {}, 0
  elseif reason:find("signature not found") then
    self:fail("is not an HDF5 file: it lacks the signature")
  elseif reason:find("^truncated file") then
    self:fail("is cut short: it has %s of %s bytes", reason:match("eof = (%d+).*_eof = (%d+)"))
  elseif reason:find("unable to lock") then
    self:fail("is locked by another program")
  else
    self:fail("cannot be opened: %s", reason:match("error message = '(.-)'") or reason)
  end
  return self
end

---Passes on the results of a native call, unless it failed.
---@param action string as in "read"
---@param path string
---@param result any
---@param more any
---@return any result
---@return any more
function Store:checked(action, path, result, more)
  if result == nil then
    local system = more:match("error message = '(.-)'")
    local verdict = action == "read" and not system and "may be damaged" or "gave an error"
    self:fail("%s: cannot %s %s: %s", verdict, action, path, system or more)
  end
  return result, more
end

---@param base string "/" or as in "/a/b"
---@param relative string
---@return string path in the same form
function Store.join(base, relative)
  local parts = {}
  for part in (base .. "/" .. relative):gmatch("[^/]+") do
    parts[#parts + 1] = part ~= "." and part or nil
  end
  return "/" .. concat(parts, "/")
end

---@param path string not the root
---@return string parent
---@return string name
function Store.split(path)
  local parent, name = path:match("^(.*)/([^/]*)$")
  return parent == "" and "/" or parent, name
end

function Store:closeHandles()
  for _, handle in pairs(self.handles) do
    native.close(handle)
  end
  self.handles, self.kinds, self.opened = {}, {}, 0
end

---@param path string
---@return userdata? handle good until the next call; nil if there is no such object
---@return string? kind "group", "dataset" or "type"
function Store:find(path)
  if not self.root then
    self:fail("is closed")
  elseif path == "/" then
    return self.root, "group"
  elseif not self.handles[path] then
    local parent, name = Store.split(path)
    local group, parentKind = self:find(parent)
    if parentKind ~= "group" then
      return nil
    end
    local handle, kind = self:checked("read", path, native.child(group, name))
    if not handle then
      return nil
    elseif self.opened == MOST_HANDLES then
      self:closeHandles()
    end
    self.handles[path], self.kinds[path], self.opened = handle, kind, self.opened + 1
  end
  return self.handles[path], self.kinds[path]
end

---@param path string of a group
---@return string[] names in order
function Store:members(path)
  local names = {}
  for name in self:checked("read", path, native.members((self:find(path)))):gmatch("[^/]+") do
    names[#names + 1] = name
  end
  return names
end

---Like `find`, but says what there is in the place of a missing object.
---@param path string
---@return string kind
function Store:kindOf(path)
  local _, kind = self:find(path)
  if kind then
    return kind
  end
  local parent = Store.split(path)
  if self:kindOf(parent) ~= "group" then
    self:fail("has no %s: %s is not a group", path, parent)
  end
  local names = self:members(parent)
  local listed = concat(names, ", ", 1, math.min(#names, 12))
  local rest = #names > 12 and format(" and %d more", #names - 12) or ""
  self:fail("has no %s; %s holds %s%s", path, parent, #names > 0 and listed or "nothing", rest)
  return ""
end

---Makes a group, and those above it, where they are missing.
---@param path string
---@return userdata handle
function Store:group(path)
  local handle, kind = self:find(path)
  if not handle then
    local parent, name = Store.split(path)
    native.close((self:checked("create", path, native.create_group(self:group(parent), name))))
    handle, kind = self:find(path)
  end
  if kind ~= "group" then
    self:fail("already has a %s at %s", kind, path)
  end
  return handle --[[@as userdata]]
end

function Store:flush()
  self:checked("write", "its last changes", native.flush(self.root))
end

function Store:close()
  local root = self.root
  if root then
    self:closeHandles()
    self.root = nil
    self:checked("close", "it", native.close(root))
  end
end

return Store
