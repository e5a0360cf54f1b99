-- Loads the C half of a package, which a build lacks if its library was not found.

local errors = require("gtrun.base.errors")

local require, searchpath = require, package.searchpath

local MODULES = require("gtrun.core").locations.modules .. "/?.so"

---@param name string a folder of src/modules
---@param needs string what to install, for the message
---@return table module
return function(name, needs)
  local module = "gtrun.native." .. name
  if not (package.loaded[module] or searchpath(module, MODULES)) then
    errors.raise("this gtrun was built without %s; install %s and build it again", name, needs)
  end
  return (require(module))
end
