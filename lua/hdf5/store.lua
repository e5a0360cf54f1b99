-- An open HDF5 file, whose objects are found by path. The classes of the package are views of it.
--
-- Each change is whole or absent (see src/modules/hdf5/driver.c). A file that replaces another is
-- written as a draft, which takes the name when it is closed or anyone asks for it by that name.

local array = require("gtrun.base.array")
local ending = require("gtrun.base.ending")
local files = require("gtrun.core").files
local native = require("gtrun.base.native")("hdf5", "libhdf5-dev")
local paths, torch = require("paths"), require("torch")

local concat, pairs, pcall, setmetatable = table.concat, pairs, pcall, setmetatable
local format = string.format

---@class hdf5.Store
---@field name string
---@field location string the absolute name
---@field draft? torch.DiskFile while the file is not yet under its name
---@field draftName? string
---@field spoilt? boolean a change to the draft has failed
---@field writable boolean
---@field root? userdata nil once closed
---@field handles table<string, userdata> by path; a dataset keeps its cache of chunks while open
---@field kinds table<string, string> by path
---@field opened integer how many handles there are
local Store = {}
Store.__index = Store

local MOST_HANDLES = 256

---@type table<hdf5.Store, true> those that have a draft
local drafting = setmetatable({}, { __mode = "k" })

---@param ... string
local function warn(...)
  io.stderr:write("gtrun: warning: ", ...):write("\n")
end

---@param message string a format
---@param ... any
function Store:fail(message, ...)
  array.fail("hdf5", self.name, message, ...)
end

---@private
---@param mode string
function Store:connect(mode)
  local root, reason = native.open(self.draft and self.draftName or self.location, mode)
  self.root = root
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
end

---@param name string
---@param mode string "r", "r+", "w" or "w-"
---@return hdf5.Store
function Store.open(name, mode)
  local self = { name = name, location = paths.concat(name), writable = mode ~= "r" }
  for other in pairs(drafting) do
    if other.location == self.location and not other.spoilt then
      other:publish()
    end
  end
  if mode == "w" and paths.filep(name) then
    local class = torch.getmetatable("torch.DiskFile")
    self.draft, self.draftName = files.open_replacement(class, "hdf5", self.location, "w")
  end
  setmetatable(self, Store) -- after the draft was made, so that it is finalised before that
  self:connect(mode)
  drafting[self] = self.draft and true
  return self
end

---Puts a draft in the place of the old file. It stays open.
function Store:publish()
  local draft <close> = self.draft
  self.draft, drafting[self] = nil, nil
  if draft and self.spoilt then
    self:disconnect()
    self:fail("was not replaced, as a write failed")
  elseif draft then
    files.commit(draft, "hdf5")
  end
end

---Closes the file. If it is a draft, the old one stays.
function Store:abandon()
  local _ <close> = self.draft
  self.draft, drafting[self] = nil, nil
  self:disconnect()
end

function Store:__gc()
  if drafting[self] then
    local ok, problem = pcall(self.publish, self)
    if not ok then
      warn(problem)
    end
  end
end

ending.add(function(succeeded)
  for store in pairs(drafting) do
    if succeeded then
      store:publish()
    else
      store:abandon()
      warn("'", store.name, "' was not replaced, as the script failed before closing it")
    end
  end
end, true)

---Passes on the results of a native call, unless it failed.
---@param action string as in "read"
---@param path string
---@param result any
---@param more any
---@return any result
---@return any more
function Store:checked(action, path, result, more)
  if result == nil then
    local filter = more:match("^missing filter (.*)")
    if filter then
      self:fail(
        "has %s compressed with filter %s, which libhdf5 lacks; "
          .. "name the folder of its plugin in HDF5_PLUGIN_PATH",
        path,
        filter
      )
    end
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

---Makes the changes of a function part of the file, or none of them if anything fails.
---@param path string for messages
---@param change function
function Store:commit(path, change)
  local done = false
  local _ <close> = setmetatable({}, {
    __close = function()
      if not done and self.root then
        self.spoilt = true
        native.roll_back(self.root)
        self:disconnect()
        self:connect("r+")
      end
    end,
  })
  change()
  self:checked("write", path, native.commit(self.root))
  done = true
end

---@private
function Store:disconnect()
  local root = self.root
  if root then
    self:closeHandles()
    self.root = nil
    self:checked("close", "it", native.close(root))
  end
end

function Store:close()
  self:disconnect()
  self:publish()
end

return Store
