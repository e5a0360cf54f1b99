-- What a new thread runs: the code of a threads.Thread, or the jobs of a pool.

local core = require("gtrun.core")
local native = require("threads.native")
local parcel = require("threads.parcel")
local seedAll = require("gtrun.base.seed")
local shapes = require("threads.shapes")
require("threads.queue") -- a job may be sent one

local error, load, require, tostring, xpcall = error, load, require, tostring, xpcall
local pack, traceback, unpack = table.pack, debug.traceback, table.unpack
local stderr = io.stderr

---@param problem any
---@return string text with the frames of the job, and none of this file's
local function trace(problem)
  local text = traceback(tostring(problem), 2):gsub("\n\t[^\n]*/threads/worker%.lua:.*", "")
  return (text:gsub("\n\t[^\n]*xpcall'$", ""))
end

---Nobody may be waiting in `free`, so the error is printed as well.
---@param code string
local function runCode(code)
  local chunk, problem = load(code, "=(thread)", "t")
  local ok = false
  if chunk then
    ok, problem = xpcall(chunk, trace)
  end
  if not ok then
    stderr:write("gtrun: a thread failed: " .. problem .. "\n")
    error(problem, 0)
  end
end

---A job is its ticket, a seed or false, and a parcel. A reply is the ticket, an error or false, and a parcel.
---@param index integer
---@param jobs threads.Queue
---@param replies threads.Queue
local function serve(index, jobs, replies)
  local serializer = require(jobs:serializer())
  rawset(_G, "__threadid", index)

  local given = core.torch.initialSeed()

  ---@param job any[]
  local function perform(job)
    if job[2] and core.torch.initialSeed() == given then -- unless the script seeds this thread
      given = job[2]
      seedAll(given)
    end
    local call = parcel.unpack(serializer, job, 3)
    local callback = call[1]
    local results = pack(callback(unpack(call, 2, call.n)))
    replies:push(parcel.pack(serializer, results, { job[1], false }))
  end

  local function nextJob()
    return jobs:pop(index)
  end

  for job in nextJob do
    local ok, problem = xpcall(perform, trace, job)
    if not ok then
      native.unlock_held()
      shapes.settle()
      replies:push({ job[1], ("[thread %d callback] %s"):format(index, problem) })
    end
  end
end

---@param list any[] four settings of the parent; then code, or the arguments of `serve`
return function(list)
  if list[1] then
    require("gtrun.launcher")()
  end
  core.embedded = list[2] or nil
  require("torch.serial.sessions").loadFunctions = list[3]
  if list[4] then
    seedAll(list[4])
  end
  if #list == 5 then
    runCode(list[5])
  else
    serve(unpack(list, 5))
  end
end
