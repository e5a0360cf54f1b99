-- A group of threads that its owner can wait for, and that is wound up when it is collected or the
-- Lua state closes. Its work is never dropped in silence: a script that ends well waits for it, and if
-- it fails or has to be stopped, the status of the process says so.

local core = require("gtrun.core")
local ending = require("gtrun.base.ending")
local native = require("threads.native")
local sessions = require("torch.serial.sessions")

local collectgarbage, error, ipairs, next, pcall, rawget, setmetatable =
  collectgarbage, error, ipairs, next, pcall, rawget, setmetatable
local now, stderr, unpack = core.now, io.stderr, table.unpack

-- Seconds that unfinished work gets while the state closes, and then that a stopped thread gets to notice.
local GRACE, STOPPING = 3, 1

local THREAD_KILOBYTES = 1024

---@class threads.Handle
---@field join fun(self: threads.Handle, seconds?: number): boolean, string?
---@field stop fun(self: threads.Handle)
---@field id fun(self: threads.Handle): integer

---@class threads.Crew
---@field [integer] threads.Handle
---@field jobs? threads.Queue
---@field replies? threads.Queue
---@field expendable? boolean its unfinished work is of no use to anyone
local Crew = {}
Crew.__index = Crew

---Seconds for which the end of a script waits for one job. It may be one that never ends.
Crew.patience = 30

---@class threads.Owner
---@field conclude fun(self: threads.Owner, seconds: number): boolean waits for the work in hand

---@type table<threads.Crew, threads.Owner> those with work in hand, which the script may have dropped
local working = {}

---@param ... string
local function warn(...)
  stderr:write("gtrun: warning: ", ...):write("\n")
end

---Threads take over the search paths, and the launcher's globals if this state has them.
---@param count integer
---@param arguments fun(index: integer): any[] for threads.worker, after the settings
---@param fields table
---@return threads.Crew
function Crew.start(count, arguments, fields)
  local crew, launched = fields, rawget(_G, "include") ~= nil
  if collectgarbage("isrunning") then -- or pools that were dropped would look too small to collect
    collectgarbage("step", count * THREAD_KILOBYTES)
  end
  local ok, problem = pcall(function()
    for index = 1, count do
      local list = {
        launched,
        core.embedded or false,
        sessions.loadFunctions,
        core.next_seed() or false,
        unpack(arguments(index)),
      }
      crew[index] = native.start(package.path, package.cpath, "threads.worker", list)
    end
  end)
  setmetatable(crew, Crew) -- after the handles were made, so that it is finalised before them
  if not ok then
    crew:stop()
    error(problem, 0)
  end
  return crew
end

---The exit status of a host that embeds gtrun is not ours to change.
---@param change 1|-1 in the count of crews that keep the process from succeeding
local function owe(change)
  native.owe(core.embedded and 0 or change)
end

---@param owner threads.Owner|false who can wait for the work in hand, if there is any
function Crew:setWorking(owner)
  local waiter = not self.expendable and owner or nil
  if (waiter == nil) ~= (working[self] == nil) then
    owe(waiter and 1 or -1)
  end
  working[self] = waiter
end

---@param seconds? number for all of them together; no limit by default
---@return boolean ended
function Crew:join(seconds)
  local deadline = seconds and now() + seconds
  if self.jobs then
    self.jobs:close()
  end
  for _, handle in ipairs(self) do
    if not handle:join(deadline and deadline - now()) then
      return false
    end
  end
  return true
end

function Crew:stop()
  self:setWorking(false)
  for _, handle in ipairs(self) do
    handle:stop()
  end
  self:join(STOPPING)
end

---@return string? error that ended one of the threads
function Crew:failure()
  for _, handle in ipairs(self) do
    local _, problem = handle:join(0)
    if problem then
      return problem
    end
  end
end

function Crew:giveUp()
  local remedy = self.jobs and "synchronize()" or "free()"
  warn("stopped threads that were still at work when the script ended; ", remedy, " waits for them")
  self:stop()
  owe(1)
end

---Errors that the owner never collected are still told.
function Crew:__gc()
  if self.expendable then
    return self:stop()
  elseif not working[self] then
    return self:join(GRACE)
  elseif not self:join(GRACE) then
    self:giveUp()
  end
  local problems = self.replies and self.replies:drain() or {}
  for _, problem in ipairs(problems) do
    warn(problem)
  end
  if not (problems[1] or self:failure()) then
    self:setWorking(false)
  end
end

ending.add(function(succeeded)
  local crews = {}
  for crew in next, succeeded and working or crews do
    crews[#crews + 1] = crew
  end
  for _, crew in ipairs(crews) do
    if working[crew] and not working[crew]:conclude(Crew.patience) then
      crew:giveUp()
    end
  end
end)

return Crew
