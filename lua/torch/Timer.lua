-- A stopwatch, which starts at once.

local core = require("gtrun.core")
local torch = require("torch")

---It does not wait for the GPU: call `cutorch.synchronize` before reading it.
---@class torch.Timer
---@nodoc
---@field started? number[] the clocks at the last start; nil while stopped
---@field banked number[] seconds from before that
local Timer = torch.class("torch.Timer")

function Timer:__init()
  self.banked, self.started = { 0, 0, 0 }, { core.times() }
end

---The seconds counted so far: on the clock, of the CPU in the process, and of the CPU in the
---kernel.
---@return { real: number, user: number, sys: number } seconds
function Timer:time()
  local now = { core.times() }
  local started = self.started or now
  for i, banked in ipairs(self.banked) do
    now[i] = banked + (now[i] - started[i])
  end
  return { real = now[1], user = now[2], sys = now[3] }
end

---Sets the time to zero.
---@return torch.Timer self
function Timer:reset()
  self.banked, self.started = { 0, 0, 0 }, self.started and { core.times() }
  return self
end

---Stops counting.
---@return torch.Timer self
function Timer:stop()
  local time = self:time()
  self.banked, self.started = { time.real, time.user, time.sys }, nil
  return self
end

---Counts again.
---@return torch.Timer self
function Timer:resume()
  self.started = self.started or { core.times() }
  return self
end

---@return string
function Timer:__tostring__()
  return ("torch.Timer [status: %s]"):format(self.started and "running" or "stopped")
end

---The time, in seconds since 1970. It does not wait for the GPU.
---@return number seconds
function torch.tic()
  core.flush()
  return core.now()
end

---The seconds since a `torch.tic`.
---@param start number from `torch.tic`
---@return number seconds
function torch.toc(start)
  return torch.tic() - start
end
