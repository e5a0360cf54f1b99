-- Streams, events and barriers. Stream numbers mean the same on every device; 0 is the default one.

local cuda = require("gtrun.core").cuda
local errors = require("gtrun.base.errors")
local torch = require("torch")

local ipairs, pairs, tonumber, tostring, type = ipairs, pairs, tonumber, tostring, type
local max, tointeger = math.max, math.tointeger

local MOST_RESERVED = 1023

---@alias cutorch.StreamsByDevice table<integer, integer[]>

---@param op string
---@param what string
---@param value any
---@param low integer
---@param high integer
---@param remedy? string
---@return integer
local function checkRange(op, what, value, low, high, remedy)
  local number = tonumber(value) and tointeger(tonumber(value) // 1)
  if not number or number < low or number > high then
    errors.raise(
      "%s: expected %s from %d to %d, got %s%s",
      op,
      what,
      low,
      high,
      tostring(value),
      remedy or ""
    )
  end
  return number --[[@as integer]]
end

local reservedStreams = 0

---@param op string
---@param stream any
---@return integer
local function checkStream(op, stream)
  return checkRange(op, "a stream", stream, 0, reservedStreams, "; reserveStreams(n) makes more")
end

---Checks the whole request before any of it takes effect.
---@param op string
---@param byDevice cutorch.StreamsByDevice
---@return { device: integer, stream: integer }[]
local function listStreams(op, byDevice)
  if type(byDevice) ~= "table" then
    errors.raise("%s: expected a table of streams by device, got %s", op, errors.describe(byDevice))
  end
  local list = {}
  for device, streams in pairs(byDevice) do
    cuda.is_open(device) -- raises if there is no such device
    if type(streams) ~= "table" then
      errors.raise("%s: expected a list of streams, got %s", op, errors.describe(streams))
    end
    for _, stream in pairs(streams) do
      list[#list + 1] = { device = device, stream = checkStream(op, stream) }
    end
  end
  return list
end

---Makes the later work of each waiting stream follow all that the awaited ones have been given.
---@param op string
---@param waiting cutorch.StreamsByDevice
---@param awaited cutorch.StreamsByDevice
local function order(op, waiting, awaited)
  local waiters, events = listStreams(op, waiting), {}
  for _, source in ipairs(listStreams(op, awaited)) do
    if cuda.is_open(source.device) then -- an unused device has no work to wait for
      events[#events + 1] = cuda.record(source.device, source.stream)
    end
  end
  for _, waiter in ipairs(waiters) do
    for _, event in ipairs(events) do
      cuda.await(event, waiter.device, waiter.stream)
    end
  end
end

---@param cutorch cutorch
local function addStreams(cutorch)
  ---Makes streams 1 to `count` usable on every device. Each is created on first use.
  ---@param count integer
  function cutorch.reserveStreams(count)
    count = checkRange("reserveStreams", "a count", count, 0, MOST_RESERVED)
    reservedStreams = max(reservedStreams, count)
  end

  ---How many streams are reserved.
  ---@return integer count
  function cutorch.getNumStreams()
    return reservedStreams
  end

  ---The current stream; 0 is the default one.
  ---@type fun(): integer
  cutorch.getStream = cuda.get_stream

  ---Sends all later operations to a reserved stream, on every device.
  ---@param stream integer takes all later ops, on every device
  function cutorch.setStream(stream)
    cuda.set_stream(checkStream("setStream", stream))
  end

  ---Goes back to stream 0.
  function cutorch.setDefaultStream()
    cuda.set_stream(0)
  end

  ---Makes the host wait for one stream of the current device.
  ---@param stream integer
  function cutorch.streamSynchronize(stream)
    cuda.wait(nil, checkStream("streamSynchronize", stream))
  end

  ---Makes a stream's later work follow all that some others have been given.
  ---@param stream integer waits, on the current device
  ---@param awaited integer[]
  function cutorch.streamWaitFor(stream, awaited)
    local op, device = "streamWaitFor", cuda.get_device()
    order(op, { [device] = { checkStream(op, stream) } }, { [device] = awaited or false })
  end

  ---As `cutorch.streamWaitFor`, with lists of streams by device.
  ---@param device integer
  ---@param stream integer
  ---@param awaited cutorch.StreamsByDevice
  function cutorch.streamWaitForMultiDevice(device, stream, awaited)
    local op = "streamWaitForMultiDevice"
    order(op, { [device or false] = { checkStream(op, stream) } }, awaited)
  end

  ---Makes each of the streams wait for all the others.
  ---@param streams integer[] each waits for all the others, on the current device
  function cutorch.streamBarrier(streams)
    local all = { [cuda.get_device()] = streams or false }
    order("streamBarrier", all, all)
  end

  ---As `cutorch.streamBarrier`, with lists of streams by device.
  ---@param streams cutorch.StreamsByDevice
  function cutorch.streamBarrierMultiDevice(streams)
    order("streamBarrierMultiDevice", streams, streams)
  end
end

---@param cutorch cutorch
local function addEvents(cutorch)
  ---The point that the current stream had reached when the event was made.
  ---@class cutorch.Event
  ---@field handle userdata
  local Event = torch.class("cutorch.Event", cutorch)

  function Event:__init()
    self.handle = cuda.record(nil, cuda.get_stream())
  end

  ---Makes the current stream of the current device wait for the event. The host goes on.
  function Event:waitOn()
    cuda.await(self.handle, nil, cuda.get_stream())
  end
end

---Torch7 needed a BLAS handle for each concurrent stream. Here streams never share a workspace,
---so the numbers are only kept for the scripts that ask.
---@param cutorch cutorch
local function addBlasHandles(cutorch)
  local reserved, current = 1, 1

  ---`reserveBlasHandles(count)`, `getNumBlasHandles()`, `setBlasHandle(handle)`, `getBlasHandle()`
  ---These only keep their numbers, for the scripts that ask. Streams need no handles of their own.
  ---@param count integer
  function cutorch.reserveBlasHandles(count)
    reserved = max(reserved, checkRange("reserveBlasHandles", "a count", count, 0, MOST_RESERVED))
  end

  ---@return integer
  function cutorch.getNumBlasHandles()
    return reserved
  end

  ---@param handle integer
  function cutorch.setBlasHandle(handle)
    current = checkRange("setBlasHandle", "a handle", handle, 1, reserved)
  end

  ---@return integer
  function cutorch.getBlasHandle()
    return current
  end
end

---@param cutorch cutorch
return function(cutorch)
  addStreams(cutorch)
  addEvents(cutorch)
  addBlasHandles(cutorch)
end
