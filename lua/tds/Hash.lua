-- tds.Hash: a table whose length is its number of keys. It has no methods, so any key is free.

local errors = require("gtrun.base.errors")
local shared = require("tds.shared")

local next = next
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
  shared.admit(self, value)
  local items = self[ITEMS]
  self[COUNT] = self[COUNT] + (items[key] == nil and 1 or 0) - (value == nil and 1 or 0)
  items[key] = value
end

function Hash:__pairs()
  local items = self[ITEMS]
  return function(_, key)
    return next(items, key)
  end
end

---@param file torch.File
function Hash:__write(file)
  file:writeLong(#self)
  for key, value in next, self[ITEMS] do
    file:writeObject(key)
    file:writeObject(value)
  end
end

---@param file torch.File
function Hash:__read(file)
  for _ = 1, file:readLong() do
    local key = file:readObject()
    self[key] = file:readObject()
  end
  shared.noteArrival(self, file)
end

return Hash
