-- An open HDF5 file, which is also its root group.

local Store = require("hdf5.store")
local errors = require("gtrun.base.errors")
local hdf5, paths, torch = require("hdf5"), require("paths"), require("torch")
local expandUser = require("pl.path").expanduser

local tostring, type = tostring, type

---@class hdf5.HDF5File : hdf5.HDF5Group
---@field store hdf5.Store
---@field location string the absolute name
local File = torch.class("hdf5.HDF5File", "hdf5.HDF5Group", hdf5)

local MODES = { a = true, r = true, ["r+"] = true, w = true, ["w-"] = true }

---@param name string
---@param mode? string
function File:__init(name, mode)
  mode = mode or "a"
  if type(name) ~= "string" then
    errors.raise("hdf5.open: expected a file name, got %s", errors.describe(name))
  elseif not MODES[mode] then
    errors.raise("hdf5.open: expected the mode r, r+, a, w or w-, got %s", tostring(mode))
  end
  name = name:sub(1, 2) == "~/" and expandUser(name) or name
  if mode == "a" then
    mode = paths.filep(name) and "r+" or "w-"
  end
  self.file, self.path, self.location = self, "/", paths.concat(name)
  self.store = Store.open(name, mode)
end

---@param name string
---@param mode? "r"|"r+"|"a"|"w"|"w-" as in h5py; "a" by default
---@return hdf5.HDF5File
function File.open(name, mode)
  return hdf5.HDF5File(name, mode)
end

---@return string name absolute
function File:filename()
  return self.location
end

---Closes the file. One that was opened with "w" replaces the old file now, unless a write has failed.
function File:close()
  self.store:close()
end

---Replaces the old file now, as closing would, and stays open. Later writes go straight to it.
function File:flush()
  self.store:publish()
end

---@param problem any the error that ends the variable's scope
function File:__close(problem)
  if problem == nil then
    self.store:close()
  else
    self.store:abandon()
  end
end

---A file travels to another thread by name, and is opened again there.
---@param archive torch.File
function File:__write(archive)
  self.store:publish()
  archive:writeObject({ self.location, self.store.writable and "r+" or "r" })
end

---@param archive torch.File
function File:__read(archive)
  local saved = archive:readObject()
  self:__init(saved[1], saved[2] == "r+" and "r+" or "r")
end

---@return string
function File:__tostring__()
  return ("[HDF5File %s]"):format(self.location)
end

return File
