-- xlua.Profiler: named stopwatches for the parts of a script.

local core = require("gtrun.core")

local error, ipairs, setmetatable, tostring = error, ipairs, setmetatable, tostring
local clock, concat, format = os.clock, table.concat, string.format

---@class xlua.Profiler
---@field off boolean
---@field verbose boolean
---@field names string[] in the order of first use
---@field events table<string, { cpuStart: number, realStart: number, cpu: number, real: number }>
local Profiler = {}
Profiler.__index = Profiler

---@param self xlua.Profiler
---@param name string
local function eventOf(self, name)
  return self.events[name] or error(format("Profiler: '%s' was never started", tostring(name)), 3)
end

---@param name string
function Profiler:start(name)
  if not self.events[name] then
    self.names[#self.names + 1] = name
  end
  self.events[name] = { cpuStart = clock(), realStart = core.now(), cpu = 0, real = 0 }
  if self.verbose and not self.off then
    io.write("<", name, ">\n")
  end
end

---@param name string
---@param divider? number such as a count of repetitions
---@return number seconds of processor time since `start`
function Profiler:cpu(name, divider)
  local event = eventOf(self, name)
  event.cpu = (clock() - event.cpuStart) / (divider or 1)
  return event.cpu
end

---@param name string
---@param divider? number
---@return number seconds of wall-clock time since `start`
function Profiler:real(name, divider)
  local event = eventOf(self, name)
  event.real = (core.now() - event.realStart) / (divider or 1)
  return event.real
end

---Records both times, for `printAll`.
---@param name string
---@param divider? number
---@return number real
---@return number cpu
function Profiler:lap(name, divider)
  eventOf(self, name)
  return self:real(name, divider), self:cpu(name, divider)
end

---@return string report a line for each name
function Profiler:formatAll()
  local lines = {}
  for i, name in ipairs(self.names) do
    local event = self.events[name]
    lines[i] = format("%12.6f s real %12.6f s cpu  %s", event.real, event.cpu, name)
  end
  return concat(lines, "\n")
end

---Prints the report, unless the profiler is off.
function Profiler:printAll()
  if not self.off then
    io.write(self:formatAll(), "\n")
  end
end

---@param mode? string|boolean "off" or false silences it
---@param verbose? boolean announces each `start`
---@return xlua.Profiler
return function(mode, verbose)
  local off = mode == "off" or mode == false
  return setmetatable({ off = off, verbose = verbose or false, names = {}, events = {} }, Profiler)
end
