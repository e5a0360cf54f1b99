-- Late loading: globals that load their module when first read, so that start-up pays for none
-- of them, and standard globals that such a module still sees after a script has reused the name.

local getmetatable, pairs, rawset, require = getmetatable, pairs, rawset, require
local rawget, setmetatable, type = rawget, setmetatable, type
local find, match = string.find, string.match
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

local STANDARD = [[
  assert collectgarbage debug dofile error getmetatable io ipairs load loadfile math next os pairs
  pcall rawequal rawget rawset select setmetatable string table tonumber tostring type utf8 xpcall
]]

---Sets globals for as long as the result stays in a to-be-closed variable.
---@param values table<string, any>
---@return table restorer
local function borrow(values)
  local displaced = {}
  for name, value in pairs(values) do
    if rawget(globals, name) ~= value then
      displaced[name] = { rawget(globals, name) }
      rawset(globals, name, value)
    end
  end
  return setmetatable({}, {
    __close = function()
      for name, held in pairs(displaced) do
        rawset(globals, name, held[1])
      end
    end,
  })
end

---Scripts reuse names such as `next` and `load`. From now on a bundled or Penlight module sees the
---present values while it loads, so its `local next = next` holds however late that is.
function M.shieldLibraries()
  local standard = {}
  for name in STANDARD:gmatch("%S+") do
    standard[name] = rawget(globals, name)
  end
  local bundled = match(debug.getinfo(1, "S").source, "^@(.*)gtrun/launcher/globals%.lua$")
  for index, searcher in ipairs(package.searchers) do
    package.searchers[index] = function(name)
      local loader, file = searcher(name)
      local ours = bundled and type(file) == "string" and find(file, bundled, 1, true) == 1
      if type(loader) ~= "function" or not (ours or find(name, "^pl%.")) then
        return loader, file
      end
      return function(...)
        local _ <close> = borrow(standard)
        return (loader(...))
      end,
        file
    end
  end
end

return M
