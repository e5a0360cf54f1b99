-- What packages must still do when the gtrun command's script ends, while its objects are all alive.
-- A host or a stock Lua never gets here, so each package also winds up in a finaliser.

local remove = table.remove

local ending = {}

---@type fun(succeeded: boolean)[]
local duties = {}

---@param duty fun(succeeded: boolean) may raise, which fails the script
---@param last? boolean it comes after the others, which may still run the script's code
function ending.add(duty, last)
  table.insert(duties, last and 1 or #duties + 1, duty)
end

---Runs each duty once. After one has raised, another call goes on with the rest.
---@param succeeded boolean
function ending.run(succeeded)
  while duties[1] do
    remove(duties)(succeeded)
  end
end

return ending
