-- Writes launches as they come in Chrome's trace format, with a track for each device.

local errors = require("gtrun.base.errors")
local json = require("gtrun.base.json")
local written = require("gtrun.base.written")

local setmetatable, tostring, type = setmetatable, tostring, type
local format, open = written.format, io.open

local MOST_EVENTS = 200000 -- about 35 MB, which a viewer still opens at once

local TRACK = ',\n{"ph":"M","pid":1,"tid":%d,"name":"thread_name","args":{"name":"%s"}}'
local EVENT = ',\n{"ph":"X","pid":1,"tid":%d,"name":%s,"ts":%.3f,"dur":%.3f,'
  .. '"args":{"module":%s,"class":%s,"backward":%s,"bytes":%d,"replayed":%s}}'

---@type table<string, string> names as JSON strings; the same few come over and over
local quoted = setmetatable({}, {
  __index = function(known, text)
    known[text] = json.encode(written.text(text))
    return known[text]
  end,
})

---@class gt.profile.Trace
---@field name string
---@field file file*
---@field origin number the clock at the start
---@field count integer launches given, written or not
---@field tracks table<integer, boolean>
---@field problem? string the first failure to write
local Trace = {}
Trace.__index = Trace

---@param name string
---@param origin number
---@return gt.profile.Trace
function Trace.open(name, origin)
  if type(name) ~= "string" then
    errors.raise("profile: expected a file name for the trace, got %s", errors.describe(name))
  end
  local file, problem = open(name, "w")
  if not file then
    errors.raise("profile: cannot write the trace to %s", problem)
  end
  local self = setmetatable({ name = name, file = file, origin = origin, count = 0 }, Trace)
  self.tracks = {}
  self:write('{"traceEvents":[\n{"ph":"M","pid":1,"name":"process_name","args":{"name":"gtrun"}}')
  return self
end

---@param text string
function Trace:write(text)
  local _, problem = self.file:write(text)
  self.problem = self.problem or problem
end

---@param launch table an entry of core.profile_take
---@param layer gt.profile.Layer
---@param backward boolean
function Trace:add(launch, layer, backward)
  self.count = self.count + 1
  if self.count > MOST_EVENTS then
    return
  end
  local device = launch.device
  if not self.tracks[device] then
    self.tracks[device] = true
    self:write(format(TRACK, device, device == 0 and "CPU" or "device " .. device))
  end
  self:write(
    format(
      EVENT,
      device,
      quoted[launch.name],
      (launch.start - self.origin) * 1e6,
      launch.seconds * 1e6,
      quoted[layer.path],
      quoted[layer.class],
      tostring(backward),
      launch.bytes,
      tostring(launch.replayed)
    )
  )
end

---@return string note for the end of the report
function Trace:close()
  self:write("\n]}\n")
  local _, problem = self.file:close()
  problem = self.problem or problem
  if problem then
    return format("\nThe trace %s is incomplete: %s", self.name, problem)
  end
  local part = self.count > MOST_EVENTS and format(" of the first %d launches", MOST_EVENTS) or ""
  return format("\nTrace%s: %s (open it in Perfetto or chrome://tracing)", part, self.name)
end

return Trace
