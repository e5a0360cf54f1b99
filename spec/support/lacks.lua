-- lacks(name): whether the build left out this folder of src/modules. Then a case is pending.

return function(name)
  local missing = not package.searchpath("gtrun.native." .. name, package.cpath)
  if missing then
    require("busted").pending("with the module " .. name)
  end
  return missing
end
