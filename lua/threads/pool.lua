-- A pool of threads that run jobs, and hand their results to callbacks in the calling thread.

local Crew = require("threads.crew")
local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
local native = require("threads.native")
local parcel = require("threads.parcel")
local shapes = require("threads.shapes")

local error, getmetatable, pcall, require, select, setmetatable, tonumber, tostring, type =
  error, getmetatable, pcall, require, select, setmetatable, tonumber, tostring, type
local pack, tointeger, unpack = table.pack, math.tointeger, table.unpack

local MOST_THREADS = 4096

-- Seconds between checks that the threads are still there.
local PATIENCE = 0.5

---@class threads.Pool : threads.Owner
---@field N integer how many threads it has
---@field private crew? threads.Crew until it is terminated
---@field private serializer threads.Serializer
---@field private isSpecific boolean
---@field private tickets integer jobs added so far
---@field private unfinished table<integer, { thread: integer, finish: function? }> by ticket
---@field private load table<integer, integer> unfinished jobs for each thread, and at 0 in all
local Pool = { __name = "threads.Threads" }
Pool.__index = Pool

---@param op string
---@param what string
---@param value any
---@param high integer
---@return integer
local function checkNumber(op, what, value, high)
  local number = tonumber(value) and tointeger(tonumber(value) // 1)
  if not number or number < 1 or number > high then
    local got = tonumber(value) or errors.describe(value)
    errors.raise("%s: expected %s from 1 to %d, got %s", op, what, high, tostring(got))
  end
  return number --[[@as integer]]
end

---@param op string
---@param what string
---@param value any
local function checkCallable(op, what, value)
  if
    type(value) ~= "function"
    and not (type(value) == "table" and (getmetatable(value) or {}).__call)
  then
    errors.raise("%s: expected a function as %s, got %s", op, what, errors.describe(value))
  end
end

---@param count integer
---@param serializerName string a module with `save` and `load`
---@param expendable? boolean only the jobs' results matter: unfinished ones are dropped when the pool
---is collected, and what they do to the shapes of their tensors stays with them
---@return threads.Pool
function Pool.new(count, serializerName, expendable)
  count = checkNumber("Threads", "a number of threads", count, MOST_THREADS)
  local pool = { N = count, isSpecific = false, tickets = 0, unfinished = {}, load = {} }
  for thread = 0, count do
    pool.load[thread] = 0
  end
  pool.serializer = require(serializerName)
  local jobs, replies = native.new_queue(serializerName), native.new_queue(serializerName)
  pool.crew = Crew.start(count, function(index)
    return { index, jobs, replies }
  end, { jobs = jobs, replies = replies, expendable = expendable })
  return setmetatable(pool, Pool)
end

---Runs each function in every thread, with the thread's number. The pool ends if one fails.
---@param ... function
---@return any[][] results of the last function, by thread
function Pool:prepare(...)
  local functions, results = pack(...), {}
  local ok, problem = pcall(function()
    self:specific(true)
    for i = 1, functions.n do
      for thread = 1, self.N do
        self:addjob(thread, functions[i], function(...)
          results[thread] = { ... }
        end, thread)
      end
    end
    self:specific(false)
  end)
  if not ok then
    self:abandon()
    error(problem, 0)
  end
  return results
end

---@private
---@param op string
---@return threads.Crew
function Pool:running(op)
  return self.crew or errors.raise("%s: the pool has been terminated", op) --[[@as threads.Crew]]
end

---@return boolean running false once it has been terminated
function Pool:isrunning()
  return self.crew ~= nil
end

---Chooses whether each job names its thread. A change first waits for all jobs.
---@param specific? boolean
---@return boolean specific
function Pool:specific(specific)
  self:running("specific")
  if specific ~= nil and type(specific) ~= "boolean" then
    errors.raise("specific: expected true or false, got %s", errors.describe(specific))
  elseif specific ~= nil and specific ~= self.isSpecific then
    self:synchronize()
    self.isSpecific = specific
  end
  return self.isSpecific
end

---There is room for as many jobs as Torch7 could hold waiting, running and finished.
---@param thread? integer in specific mode
---@return boolean accepts whether `addjob` would return without finishing another job first
function Pool:acceptsjob(thread)
  self:running("acceptsjob")
  if self.isSpecific then
    return self.load[checkNumber("acceptsjob", "a thread", thread, self.N)] < self.N + 2
  end
  return self.load[0] < 3 * self.N
end

---@return boolean pending whether any job's end callback has yet to run
function Pool:hasjob()
  return self.load[0] > 0
end

---@return boolean failed never: `dojob` raises an error as soon as it meets one
function Pool:haserror()
  return false
end

---@private
---@param thread integer 0 for any
---@param callback function
---@param finish? function
---@param ... any
function Pool:submit(thread, callback, finish, ...)
  checkCallable("addjob", "the job", callback)
  if finish then
    checkCallable("addjob", "the end callback", finish)
  end
  self:running("addjob")
  while not self:acceptsjob(thread) do
    self:dojob()
  end
  local crew, ticket = self:running("addjob"), self.tickets + 1
  -- Under --seed a job that any thread may take has a seed of its own, so that it is no matter which.
  local header = { ticket, thread == 0 and core.next_seed() or false }
  crew.jobs:push(
    parcel.pack(self.serializer, pack(callback, ...), header, not crew.expendable),
    thread
  )
  self.tickets, self.unfinished[ticket] = ticket, { thread = thread, finish = finish }
  self:count(thread, 1)
end

---@private
---@param thread integer
---@param change integer
function Pool:count(thread, change)
  self.load[0] = self.load[0] + change
  if thread > 0 then
    self.load[thread] = self.load[thread] + change
  end
  self.crew:setWorking(self.load[0] > 0 and self)
end

---`addjob([thread,] callback [, endCallback [, ...]])`. The callback, its upvalues and the
---arguments are sent to a thread; what it returns goes to the end callback, within `dojob`.
---@param ... any
function Pool:addjob(...)
  if self.isSpecific then
    self:submit(checkNumber("addjob", "a thread", (...), self.N), select(2, ...))
  else
    self:submit(0, ...)
  end
end

---@return boolean ready whether `dojob` would not have to wait
function Pool:hasresult()
  return self:running("hasresult").replies:count() > 0
end

---@private
---@param seconds number
---@return any[]? reply nil if none came in that time
function Pool:awaitReply(seconds)
  local crew, deadline = self:running("dojob"), core.now() + seconds
  repeat
    local reply = crew.replies:pop(0, PATIENCE)
    local failure = not reply and crew:failure()
    if reply then
      return reply
    elseif failure then
      self:abandon()
      errors.raise("dojob: a thread of the pool has died: %s", failure)
    end
  until core.now() > deadline
end

---Waits for a job to finish, and runs its end callback or raises its error.
function Pool:dojob()
  self:running("dojob")
  if not self:hasjob() then
    errors.raise("dojob: there is no job to wait for; hasjob() tells")
  end
  self:accept(self:awaitReply(math.huge) --[[@as any[] ]])
end

---For threads.crew, at the end of the script. Jobs that end callbacks add are not waited for here,
---as they might never stop coming.
---@param seconds number how long to wait for each job
---@return boolean finished
function Pool:conclude(seconds)
  for _ = 1, self.load[0] do
    local reply = self:hasjob() and self:awaitReply(seconds)
    if reply == nil then
      return false
    elseif reply then
      self:accept(reply)
    end
  end
  return true
end

---@private
---@param reply any[]
function Pool:accept(reply)
  local job = self.unfinished[reply[1]]
  self.unfinished[reply[1]] = nil
  self:count(job.thread, -1)
  if job.finish and not reply[2] then
    local results = parcel.unpack(self.serializer, reply, 3)
    job.finish(unpack(results, 1, results.n))
    return
  end
  shapes.settle(true)
  if reply[2] then
    error(reply[2], 0)
  end
end

---Finishes every job.
function Pool:synchronize()
  while self:hasjob() do
    self:dojob()
  end
end

---Finishes every job, then ends the threads.
function Pool:terminate()
  self:synchronize()
  if self.crew then
    self.crew:join()
    self.crew = nil
  end
end

---Ends the threads now, and drops the jobs that are unfinished.
function Pool:abandon()
  local crew = self.crew
  self.crew, self.unfinished, self.load[0] = nil, {}, 0
  if crew then
    crew:stop()
  end
end

return Pool
