-- What Tab offers at the prompt. It loads nothing but the packages that the word itself names.

local lazy = require("gtrun.base.lazy")

local next, pcall, rawget, type = next, pcall, rawget, type
local find, gmatch, match, sub = string.find, string.gmatch, string.match, string.sub
local metatableOf, sort = debug.getmetatable, table.sort
local globals = _G

local MAX_ANCESTORS = 32

---@param holder table
---@param names table<string, boolean>
local function addKeys(holder, names)
  for key in next, holder do
    names[key] = type(key) == "string" and find(key, "^[%a_][%w_]*$") ~= nil or nil
  end
end

---Adds the names that can be read from a value: its own keys, loaded or not, then its class's and
---its parents'.
---@param value any
---@param names table<string, boolean>
local function addFields(value, names)
  for _ = 1, MAX_ANCESTORS do
    if type(value) == "table" then
      addKeys(value, names)
      addKeys(lazy.homes(value), names)
    end
    local meta = metatableOf(value)
    if not meta then
      return
    end
    local index = rawget(meta, "__index")
    -- A tensor finds its methods through a function, but they are kept in its metatable.
    value = type(index) == "table" and index or rawget(meta, "__typename") and meta
  end
end

---@param owner any
---@param key string
---@return any
local function field(owner, key)
  return owner[key]
end

local completion = {}

---@param path string such as "model.modules." or "nn"
---@return any value nil if a part is missing
function completion.valueAt(path)
  ---@type any
  local owner = globals
  for key in gmatch(path, "[^.:]+") do
    local ok, value = pcall(field, owner, key)
    owner = ok and value or nil
  end
  return owner
end

---@param word string such as "torch.Flo", "model:for" or "?nn.Lin"
---@return string[] completions whole words, sorted
function completion.complete(word)
  local head, start = match(word, "^(.-)([%w_]*)$")
  local names, completions = {}, {}
  addFields(completion.valueAt(match(head, "^%??(.*)")), names)
  for name in next, names do
    if sub(name, 1, #start) == start and (start ~= "" or not find(name, "^_")) then
      completions[#completions + 1] = head .. name
    end
  end
  sort(completions)
  return completions
end

return completion
