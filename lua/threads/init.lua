-- The threads package: pools of threads with a Lua state each, and the locks that go with them.

local Crew = require("threads.crew")
local Pool = require("threads.pool")
local errors = require("gtrun.base.errors")
local native = require("threads.native")
require("threads.queue")

local error, require, setmetatable, type = error, require, setmetatable, type

---@class threads.Mutex
---@field lock fun(self: threads.Mutex)
---@field unlock fun(self: threads.Mutex)
---@field id fun(self: threads.Mutex): integer
---@field free fun(self: threads.Mutex)

---@class threads.Condition
---@field wait fun(self: threads.Condition, mutex: threads.Mutex)
---@field signal fun(self: threads.Condition)
---@field broadcast fun(self: threads.Condition)
---@field id fun(self: threads.Condition): integer
---@field free fun(self: threads.Condition)

---@class threads
---@field Mutex fun(id?: integer): threads.Mutex a new one, or the one with that id
---@field Condition fun(id?: integer): threads.Condition
---@overload fun(count: integer, ...: function): threads.Pool, any[][]
local threads = { Mutex = native.Mutex, Condition = native.Condition }

threads.safe = require("threads.safe")

local serializer = "threads.serialize"

---Chooses how the pools made from now on send values.
---@param name? string "threads.serialize", "threads.sharedserialize", or a module like them
---@return string name
function threads.serialization(name)
  if name ~= nil then
    local module = type(name) == "string" and require(name)
    if type(module) ~= "table" or not (module.save and module.load) then
      errors.raise("serialization: expected the name of a module with save and load")
    end
    serializer = name
  end
  return serializer
end

---@param count integer
---@param ... function run in each thread, in order, with its number
---@return threads.Pool pool
---@return any[][] results of the last function, by thread
local function newPool(_, count, ...)
  local pool = Pool.new(count, serializer)
  return pool, pool:prepare(...)
end

threads.Threads = setmetatable(
  { serialization = threads.serialization },
  { __call = newPool, __index = Pool }
)

---@class threads.Thread : threads.Owner
---@field private crew threads.Crew
local Thread = { __name = "threads.Thread" }
Thread.__index = Thread

---Runs Lua source in a new thread.
---@param code string
---@return threads.Thread
function threads.Thread(code)
  if type(code) ~= "string" then
    errors.raise("Thread: expected Lua source as a string, got %s", errors.describe(code))
  end
  local crew = Crew.start(1, function()
    return { code }
  end, {})
  local thread = setmetatable({ crew = crew }, Thread)
  crew:setWorking(thread)
  return thread
end

---@return integer
function Thread:id()
  return self.crew[1]:id()
end

---Waits for the thread to end, and raises the error that ended it.
function Thread:free()
  self:conclude()
end

---For threads.crew too, at the end of the script.
---@param seconds? number no limit by default
---@return boolean finished
function Thread:conclude(seconds)
  if not self.crew:join(seconds) then
    return false
  end
  self.crew:setWorking(false)
  local failure = self.crew:failure()
  if failure then
    error("[thread] " .. failure, 0)
  end
  return true
end

return setmetatable(threads --[[@as table]], { __call = newPool })
