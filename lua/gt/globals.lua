-- Globals that load their module when first read, so that start-up pays for none of them.

local getmetatable, pairs, rawset, require = getmetatable, pairs, rawset, require
local setmetatable, type = setmetatable, type
local globals = _G

local M = {}

---Assigning to one of the names replaces it, like any other global.
---@param modules table<string, string> global name -> module name
function M.defer(modules)
  local meta = {}
  for key, value in pairs(getmetatable(globals) or {}) do
    meta[key] = value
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

return M
