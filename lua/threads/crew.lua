-- A group of threads that its owner can wait for, and that is wound up when it is collected or the
-- Lua state closes.

local core = require("gtrun.core")
local native = require("threads.native")
local sessions = require("torch.serial.sessions")

local collectgarbage, error, ipairs, pcall, rawget, setmetatable =
  collectgarbage, error, ipairs, pcall, rawget, setmetatable
local now, stderr, unpack = core.now, io.stderr, table.unpack

-- Seconds that unfinished work gets, and then that a stopped thread gets to notice.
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

---@type table<threads.Crew, true> those with work in hand, which must outlive their owner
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
      local list =
        { launched, core.embedded or false, sessions.loadFunctions, unpack(arguments(index)) }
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

---@param busy boolean
function Crew:setWorking(busy)
  working[self] = busy and not self.expendable or nil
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

---Errors that the owner never collected are still told.
function Crew:__gc()
  if self.expendable then
    return self:stop()
  elseif not working[self] then
    return self:join(GRACE)
  elseif not self:join(GRACE) then
    local remedy = self.jobs and "synchronize()" or "free()"
    warn(
      "stopped threads that were still at work when the script ended; ",
      remedy,
      " waits for them"
    )
    self:stop()
  end
  for _, problem in ipairs(self.replies and self.replies:drain() or {}) do
    warn(problem)
  end
end

return Crew
