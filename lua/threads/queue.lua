-- threads.queue: a bounded queue of calls, which any thread may add to or run.

local errors = require("gtrun.base.errors")
local native = require("threads.native")
local parcel = require("threads.parcel")
local shapes = require("threads.shapes")

local require, tonumber, tostring, type = require, tonumber, tostring, type
local pack, tointeger, unpack = table.pack, math.tointeger, table.unpack

---@class threads.Queue
---@field push fun(self: threads.Queue, list: any[], address?: integer)
---@field pop fun(self: threads.Queue, address?: integer, seconds?: number): any[]?
---@field close fun(self: threads.Queue)
---@field drain fun(self: threads.Queue): string[]
---@field count fun(self: threads.Queue): integer
---@field serializer fun(self: threads.Queue): string
---@field id fun(self: threads.Queue): integer
local Queue = native.queue_class

---Waits while the queue is full.
---@param callback function
---@param ... any its arguments
function Queue:addjob(callback, ...)
  if type(callback) ~= "function" then
    errors.raise("addjob: expected a function as the job, got %s", errors.describe(callback))
  end
  self:push(parcel.pack(require(self:serializer()), pack(callback, ...), {}, true))
end

---Waits for a job, and runs it in this thread.
---@return any ... what it returns
function Queue:dojob()
  local job = self:pop() or errors.raise("dojob: the queue has been closed")
  ---@cast job any[]
  local call = parcel.unpack(require(self:serializer()), job, 1)
  local results = pack(call[1](unpack(call, 2, call.n)))
  shapes.settle()
  return unpack(results, 1, results.n)
end

---@param size integer how many jobs it holds
---@param serializer? string "threads.serialize" by default
---@return threads.Queue
return function(size, serializer)
  local capacity = tonumber(size) and tointeger(tonumber(size) // 1)
  if not capacity or capacity < 1 then
    errors.raise("Queue: expected a size of at least 1, got %s", tostring(size))
  end
  return native.new_queue(serializer or "threads.serialize", capacity)
end
