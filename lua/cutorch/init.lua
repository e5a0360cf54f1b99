-- The cutorch package: choosing and describing devices, waiting for them, and their memory.
-- Loading it opens no device, and raises where none is usable.

local core = require("gtrun.core")
local errors = require("gtrun.base.errors")
require("torch")

local collectgarbage, ipairs, pcall, require, setmetatable, type =
  collectgarbage, ipairs, pcall, require, setmetatable, type

local cuda = core.cuda
local deviceCount, hostBacked = cuda.count()
local wait = cuda.wait

---@class cutorch
---@field [string] any
local cutorch = { hasHalf = true }

---@return integer count of the visible devices
function cutorch.getDeviceCount()
  return deviceCount
end

---@type fun(): integer the device on which new tensors are made
cutorch.getDevice = cuda.get_device

---@type fun(device: integer) chooses where new tensors are made, counting from 1
cutorch.setDevice = cuda.set_device

---Calls `body` with another current device, and restores the old one even after an error.
---@param device integer
---@param body function
---@return any ... what `body` returns
function cutorch.withDevice(device, body)
  if type(body) ~= "function" then
    errors.raise("withDevice: expected a function as argument 2, got %s", errors.describe(body))
  end
  local previous = cuda.get_device()
  cuda.set_device(device)
  local _ <close> = setmetatable({}, {
    __close = function()
      cuda.set_device(previous)
    end,
  })
  return body()
end

---The usual fields of cudaDeviceProp, and `uuid` and `pciAddress` to find the card in nvidia-smi.
---Only reading `freeGlobalMem` opens the device.
---@param device? integer
---@return table<string, any>
function cutorch.getDeviceProperties(device)
  device = device or cuda.get_device()
  return setmetatable(cuda.properties(device), {
    __index = function(_, key)
      return key == "freeGlobalMem" and (cuda.memory(device)) or nil
    end,
  })
end

---@param device? integer
---@return integer free bytes, not counting those that this process keeps for reuse
---@return integer total
function cutorch.getMemoryUsage(device)
  local free, total = cuda.memory(device)
  return free, total
end

---Waits for every stream of the current device, and raises any fault that a kernel found.
function cutorch.synchronize()
  wait()
end

---@type fun() the same for every device in use
cutorch.synchronizeAll = cuda.wait_all

---Gives the current device's unused memory back to the driver. Live tensors stay valid.
function cutorch.deviceReset()
  wait()
  collectgarbage()
  cuda.trim()
end

---@param device? integer
---@return integer capability such as 90
local function capability(device)
  local properties = cuda.properties(device)
  return properties.major * 10 + properties.minor
end

---Half tensors work on every device; this tells whether the card has half arithmetic of its own.
---@param device? integer
---@return boolean
function cutorch.hasHalfInstructions(device)
  return capability(device) >= 53
end

---@param device? integer
---@return boolean fast whether that arithmetic is at least as fast as float
function cutorch.hasFastHalfInstructions(device)
  local level = capability(device)
  return level >= 53 and level ~= 61
end

---@param library string
---@return integer version as CUDA writes it, 13000 for 13.0; 0 if the library is absent
local function versionOf(library)
  local found, libraries = pcall(cuda.libraries)
  local major, minor = (found and libraries[library] or "0.0"):match("^(%d+)%.(%d+)")
  return major * 1000 + minor * 10
end

---@return integer version of CUDA that the driver supports
function cutorch.getDriverVersion()
  return versionOf("driver")
end

---@return integer version
function cutorch.getRuntimeVersion()
  return versionOf("runtime")
end

---@return boolean enabled always, on a GPU
function cutorch.isCachingAllocatorEnabled()
  return not hostBacked
end

---Does nothing: tensor memory always drives the collector.
function cutorch.setHeapTracking() end

---@return lightuserdata state the `THCState *` that C modules and the FFI pass to THC
function cutorch.getState()
  return require("gtrun.native.th").state
end

---@param device integer
---@param peer integer
---@return boolean enabled whether copies from `peer` reach `device` without passing the host
function cutorch.getPeerToPeerAccess(device, peer)
  return cuda.peer_access(device, peer)
end

---@param device integer
---@param peer integer
---@param enable boolean
function cutorch.setPeerToPeerAccess(device, peer, enable)
  if type(enable) ~= "boolean" then
    errors.raise("setPeerToPeerAccess: expected true or false, got %s", errors.describe(enable))
  end
  cuda.peer_access(device, peer, enable)
end

---@return boolean allowed never: the operands of an op must share a device
function cutorch.getKernelPeerToPeerAccess()
  return false
end

---@param allow boolean
function cutorch.setKernelPeerToPeerAccess(allow)
  if allow then
    errors.warnOnce(
      "kernel peer access",
      "setKernelPeerToPeerAccess has no effect: operands must share a device, and copy() crosses"
    )
  end
end

for _, part in ipairs({ "hostMemory", "random", "streams" }) do
  require("cutorch." .. part)(cutorch)
end

_G.cutorch = cutorch

return cutorch
