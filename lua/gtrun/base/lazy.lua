-- Packages whose fields load when they are first named, so that start-up pays for none of them.

local next, rawget, rawset, require, setmetatable, type =
  next, rawget, rawset, require, setmetatable, type
local getmetatable, globals, gmatch, match = getmetatable, _G, string.gmatch, string.match

local lazy = {}

---Where a field comes from. A module, given by name, either sets the field while it loads (as
---`torch.class` does) or is named after it and returns its value. A function gets the field's name,
---and likewise sets it or returns it.
---@alias gtrun.Home string|fun(name: string): any

---@param prefix string such as "nn."
---@param names string separated by white space
---@param homes? table<string, gtrun.Home> is added to
---@return table<string, gtrun.Home> homes in which each name has the module `prefix .. name`
function lazy.each(prefix, names, homes)
  homes = homes or {}
  for name in gmatch(names, "%S+") do
    homes[name] = prefix .. name
  end
  return homes
end

---@param home gtrun.Home
---@param names string separated by white space
---@param homes? table<string, gtrun.Home> is added to
---@return table<string, gtrun.Home> homes in which all the names have that one home
function lazy.all(home, names, homes)
  homes = homes or {}
  for name in gmatch(names, "%S+") do
    homes[name] = home
  end
  return homes
end

---@type table<table, table<string, gtrun.Home>>
local installed = setmetatable({}, { __mode = "k" })

---@param package table
---@return table<string, gtrun.Home> homes of its lazy fields, loaded or not; for reading only
function lazy.homes(package)
  return installed[package] or {}
end

---Gives a package a metatable that loads its fields. `pairs` loads them all.
---@generic T: table
---@param package T
---@param homes table<string, gtrun.Home>
---@param fallback? fun(name: any): any for fields that are computed each time
---@return T package
function lazy.install(package, homes, fallback)
  installed[package] = homes
  -- `torch.class` reads a field before it sets it, and that read must find nothing.
  local loading = {}
  local release = setmetatable({}, {
    __close = function()
      local home = loading[#loading]
      loading[#loading], loading[home] = nil, nil
    end,
  })
  return setmetatable(package, {
    __index = function(_, name)
      local home = homes[name]
      if not home then
        return fallback and fallback(name)
      elseif type(home) == "function" then
        local value = home(name)
        return value ~= nil and rawset(package, name, value)[name] or rawget(package, name)
      elseif loading[home] then
        return nil
      end
      loading[#loading + 1], loading[home] = home, true
      local _ <close> = release
      local value = require(home)
      if rawget(package, name) == nil and match(home, "[^.]*$") == name then
        rawset(package, name, value)
      end
      return rawget(package, name)
    end,
    __pairs = function()
      for name in next, homes do
        local _ = package[name]
      end
      return next, package, nil
    end,
  })
end

---Makes globals load their modules when first read.
---Assigning to one of the names replaces it, like any other global.
---@param modules table<string, string> global name -> module name
function lazy.globals(modules)
  local meta = {}
  for key, value in next, getmetatable(globals) or {} do
    meta[key] = value
  end
  installed[globals] = installed[globals] or {}
  for name, module in next, modules do
    installed[globals][name] = module
  end
  local fallback = meta.__index
  function meta.__index(_, name)
    if modules[name] then
      local value = require(modules[name])
      rawset(globals, name, value)
      return value
    elseif type(fallback) == "function" then
      return fallback(globals, name)
    end
    return fallback and fallback[name]
  end
  setmetatable(globals, meta)
end

return lazy
