-- tds.Vec: a list that knows its length, and so may hold nil.

local errors = require("gtrun.base.errors")
local shared = require("tds.shared")
local torch = require("torch")

local next, pairs, select, tostring, type = next, pairs, select, tostring, type
local move, tointeger = table.move, math.tointeger
local COUNT, ITEMS = shared.COUNT, shared.ITEMS

-- A stretch that is longer may well be nearly all nil, and is not gone through place by place.
local LONG_RUN = 1 << 16

local Vec = shared.define("tds.Vec", function(vec, ...)
  local several = select("#", ...) ~= 1 or not shared.isPlainTable((...))
  for index, value in next, several and { ... } or (...) do
    vec[index] = shared.converted(value)
  end
  if several then
    vec:resize(select("#", ...))
  end
end)

Vec.__tostring = shared.show

---@param value any
---@param least integer
---@return integer
local function whole(value, least)
  local number = type(value) == "number" and value >= least and tointeger(value // 1)
  return number
    or errors.raise("tds.Vec: expected a number from %d up, got %s", least, tostring(value)) --[[@as integer]]
end

function Vec:__index(key)
  if type(key) == "string" then
    return Vec[key]
  end
  return self[ITEMS][whole(key, 1)]
end

function Vec:__newindex(key, value)
  local index = whole(key, 1)
  local _ <close> = shared.admit(self, value)
  self[ITEMS][index] = value
  if index > self[ITEMS][COUNT] then
    self[ITEMS][COUNT] = index
  end
end

function Vec:__pairs()
  local index = 0
  return function()
    index = index + 1
    if index <= self[ITEMS][COUNT] then
      return index, self[ITEMS][index]
    end
  end
end

---@param size integer
---@return table self
function Vec:resize(size)
  size = whole(size, 0)
  local _ <close> = shared.admit(self)
  local items = self[ITEMS]
  if items[COUNT] - size <= LONG_RUN then
    for index = size + 1, items[COUNT] do
      items[index] = nil
    end
  else
    for index in pairs(items) do
      if index ~= COUNT and index > size then
        items[index] = nil
      end
    end
  end
  items[COUNT] = size
  return self
end

---`([index,] value)`, at the end by default.
---@param ... any
function Vec:insert(...)
  local given = select("#", ...)
  if given < 1 or given > 2 then
    errors.raise("tds.Vec: insert expects ([index,] value), got %d arguments", given)
  end
  local value = select(given, ...)
  local _ <close> = shared.admit(self, value)
  local items = self[ITEMS]
  local count = items[COUNT]
  local index = given == 2 and whole((...), 1) or count + 1
  move(items, index, count, index + 1)[index] = value
  items[COUNT] = math.max(count + 1, index)
end

---@param index? integer the last by default
---@return any removed
function Vec:remove(index)
  local _ <close> = shared.admit(self)
  local items = self[ITEMS]
  local count = items[COUNT]
  index = index and whole(index, 1) or count
  if index >= 1 and index <= count then
    local removed = items[index]
    move(items, index + 1, count + 1, index)
    items[COUNT] = count - 1
    return removed
  end
end

---@param before fun(a: any, b: any): boolean
function Vec:sort(before)
  table.sort(self, before)
end

---@param separator? string
---@param first? integer
---@param last? integer
---@return string
function Vec:concat(separator, first, last)
  local texts = {}
  for index = first or 1, last or #self do
    texts[#texts + 1] = _G.tostring(self[index]) -- the launcher's, which writes 2.0 as 2
  end
  return table.concat(texts, separator)
end

---@param ... any as for concat
---@return torch.Storage
function Vec:concatstorage(...)
  return torch.CharStorage():string(self:concat(...))
end

---@param file torch.File
function Vec:__write(file)
  if shared.writeIfSharing(self, file) then
    return
  end
  local count = #self
  file:writeLong(count)
  for index = 1, count do
    file:writeObject(self[index])
  end
end

---@param file torch.File
function Vec:__read(file)
  for index = 1, shared.readIfSharing(self, file) and 0 or file:readLong() do
    self[index] = file:readObject()
  end
end

return Vec
