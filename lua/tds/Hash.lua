-- tds.Hash: a table whose length is its number of keys. It has no methods, so any key is free.

local errors = require("gtrun.base.errors")
local shared = require("tds.shared")

local next, pairs = next, pairs
local COUNT, ITEMS = shared.COUNT, shared.ITEMS

local Hash = shared.define("tds.Hash", function(hash, entries)
  if entries ~= nil and not shared.isPlainTable(entries) then
    errors.raise("tds.Hash: expected a table or nothing, got %s", errors.describe(entries))
  end
  for key, value in next, entries or {} do
    hash[key] = shared.converted(value)
  end
end)

Hash.__tostring = shared.show

function Hash:__index(key)
  return self[ITEMS][key]
end

function Hash:__newindex(key, value)
  if key == nil or key ~= key then
    errors.raise("tds.Hash: a key cannot be nil or NaN")
  end
  local _ <close> = shared.admit(self, value)
  local items = self[ITEMS]
  local change = (items[key] == nil and 1 or 0) - (value == nil and 1 or 0)
  items[key] = value
  if change ~= 0 then
    items[COUNT] = items[COUNT] + change
  end
end

function Hash:__pairs()
  local step, items, key = pairs(self[ITEMS])
  return function()
    local value
    repeat
      key, value = step(items, key)
    until key ~= COUNT
    return key, value
  end
end

---@param file torch.File
function Hash:__write(file)
  if shared.writeIfSharing(self, file) then
    return
  end
  local entries = {} -- all at once, as another thread may be adding to them
  for key, value in pairs(self) do
    entries[#entries + 1], entries[#entries + 2] = key, value
  end
  file:writeLong(#entries // 2)
  for i = 1, #entries do
    file:writeObject(entries[i])
  end
end

---@param file torch.File
function Hash:__read(file)
  for _ = 1, shared.readIfSharing(self, file) and 0 or file:readLong() do
    local key = file:readObject()
    self[key] = file:readObject()
  end
end

return Hash
