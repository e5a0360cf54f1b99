-- Loads the C half of a package, which a build lacks if its library was not found.

local errors = require("gtrun.base.errors")

local require, searchpath = require, package.searchpath

---@param name string a folder of src/modules
---@param needs string what to install, for the message
---@return table module
return function(name, needs)
  local module = "gtrun.native." .. name
  if not (package.loaded[module] or searchpath(module, package.cpath)) then
    errors.raise("this gtrun was built without %s; install %s and build it again", name, needs)
  end
  return (require(module))
end
