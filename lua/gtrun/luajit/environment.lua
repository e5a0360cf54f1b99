-- Lua 5.1's environments of functions and userdata, for getfenv, setfenv and torch.getenv.

local error, setmetatable, type = error, setmetatable, type
local getupvalue, upvaluejoin = debug.getupvalue, debug.upvaluejoin
local globals = _G

local environment = {}

---Environments of userdata, and of functions that name no global and so have no _ENV.
local attached = setmetatable({}, { __mode = "k" })

---@param object any
---@return integer? index of the _ENV upvalue
---@return any value
local function findUpvalue(object)
  if type(object) == "userdata" then
    return nil
  elseif type(object) ~= "function" then
    error("expected a function or a userdata, got " .. type(object), 0)
  end
  for index = 1, 255 do
    local name, value = getupvalue(object, index)
    if name == "_ENV" then
      return index, value
    elseif not name then
      break
    end
  end
  return nil
end

---@param object function|userdata
---@return table
function environment.get(object)
  local index, value = findUpvalue(object)
  return index and value or attached[object] or globals
end

---Other functions of the same file keep the environment that they had.
---@param object function|userdata
---@param new table
function environment.set(object, new)
  local index = findUpvalue(object)
  if not index then
    attached[object] = new
    return
  end
  ---@cast object function
  upvaluejoin(object, index, function()
    return new
  end, 1)
end

return environment
