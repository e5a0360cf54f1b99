-- The entries of a container that threads share. They lie on a board, outside every Lua state, and
-- each state's container holds a table that reads and writes them there.

local errors = require("gtrun.base.errors")
local native = require("threads.native")
local shapes = require("threads.shapes")
local shared = require("tds.shared")
local torch = require("torch")

local next, rawget, rawset, setmetatable, type = next, rawget, rawset, setmetatable, type
local pack, sub, tointeger, unpack = string.pack, string.sub, math.tointeger, string.unpack
local ITEMS, COUNT, MUTEX = shared.ITEMS, shared.COUNT, shared.MUTEX

local M = {}

---@type table<table, threads.Board> by the table that stands for it
local boards = setmetatable({}, { __mode = "k" })

---@type table<integer, table> a container of this state for each board, by its id
local containers = setmetatable({}, { __mode = "v" })

---@param key any
---@return string? text starts with the key's kind; nil if a board cannot have such a key
local function keyText(key)
  local kind = type(key)
  if kind == "string" then
    return "s" .. key
  elseif kind == "number" then
    return tointeger(key) and "j" .. pack(">j", key) or "n" .. pack(">n", key)
  end
  return key == COUNT and "#" or key == true and "t" or key == false and "f" or nil
end

---@param text string
---@return any key
local function keyOf(text)
  local kind = sub(text, 1, 1)
  if kind == "j" or kind == "n" then
    return (unpack(">" .. kind, text, 2))
  end
  return kind == "s" and sub(text, 2) or kind == "#" and COUNT or kind == "t"
end

---@param value any
---@return any[]? list the value alone, or its class and what it is made of
local function listOf(value)
  if torch.isTensor(value) then
    return { "tensor", shapes.boardOf(value) }
  elseif torch.type(value) == "tds.AtomicCounter" then
    return { "tds.AtomicCounter", rawget(value, "cell"), rawget(value, "mutex") }
  elseif type(value) == "table" then
    return { torch.type(value), M.share(value) }
  end
  return value ~= nil and { value } or nil
end

---@param list any[]
---@return any value
local function valueOf(list)
  if #list == 1 then
    return list[1]
  elseif list[1] == "tensor" then
    return shapes.view(list[2])
  end
  require("tds")
  local object = torch.factory(list[1])()
  if list[1] == "tds.AtomicCounter" then
    object.cell, object.mutex = list[2], list[3]
    return object
  end
  return containers[list[2]:id()] or M.join(object, list[2], list[3])
end

local Items = {}

function Items:__index(key)
  local text = keyText(key)
  local list = text and boards[self]:get(text)
  return list and valueOf(list)
end

function Items:__newindex(key, value)
  local text = keyText(key)
    or errors.raise(
      "tds.Hash: one that threads share has numbers, strings and booleans as keys, not %s",
      errors.describe(key)
    )
  boards[self]:put(text --[[@as string]], listOf(value))
end

---Goes through the keys that are there at the start, less those that are removed meanwhile.
function Items:__pairs()
  local keys, at = boards[self]:keys(), 1
  return function()
    while at <= #keys do
      local text
      text, at = unpack("s", keys, at)
      local list = boards[self]:get(text)
      if list then
        return keyOf(text), valueOf(list)
      end
    end
  end
end

local Lock = {}

function Lock:__close()
  self.mutex:unlock()
end

---Makes a container one with those of other threads.
---@param container table
---@param board threads.Board
---@param mutex threads.Mutex
---@return table container
function M.join(container, board, mutex)
  local items = setmetatable({}, Items)
  boards[items], containers[board:id()] = board, container
  rawset(container, MUTEX, setmetatable({ mutex = mutex }, Lock))
  return rawset(container, ITEMS, items)
end

---Moves a container's entries to a board, unless they are on one.
---@param container table
---@return threads.Board board
---@return threads.Mutex mutex
function M.share(container)
  local own = container[ITEMS]
  if not boards[own] then
    M.join(container, native.new_board(), native.Mutex()) -- first, since it may hold itself
    local items, moved = container[ITEMS], false
    local _ <close> = setmetatable({}, {
      __close = function()
        if not moved then
          rawset(rawset(container, MUTEX, nil), ITEMS, own)
        end
      end,
    })
    for key, value in next, own do
      items[key] = value
    end
    moved = true
  end
  return boards[container[ITEMS]], container[MUTEX].mutex
end

return M
