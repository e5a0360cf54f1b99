-- Chooses and describes GPUs, waits for them, and seeds them. Loading it opens no device, and
-- raises an error where none is usable.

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
---@field hasHalf boolean Always true: half tensors work on every device.
local cutorch = { hasHalf = true }

---How many devices are visible.
---@return integer count
function cutorch.getDeviceCount()
  return deviceCount
end

---The current device, on which new tensors are made, counting from 1.
---@type fun(): integer
cutorch.getDevice = cuda.get_device

---Chooses where new tensors are made, counting from 1. An operation runs where its operands are.
---@type fun(device: integer)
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
---@param device? integer the current one by default
---@return table<string, any>
function cutorch.getDeviceProperties(device)
  device = device or cuda.get_device()
  return setmetatable(cuda.properties(device), {
    __index = function(_, key)
      return key == "freeGlobalMem" and (cuda.memory(device)) or nil
    end,
  })
end

---A device's free and total bytes. Those that this process keeps for reuse do not count as free.
---@param device? integer the current one by default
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

---Waits for every device in use, as `cutorch.synchronize` does for one.
---@type fun()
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

---Whether the card has half arithmetic of its own. Half tensors work on every device.
---@param device? integer the current one by default
---@return boolean
function cutorch.hasHalfInstructions(device)
  return capability(device) >= 53
end

---Whether the card's half arithmetic is at least as fast as float.
---@param device? integer the current one by default
---@return boolean fast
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

---The version of CUDA that the driver supports: 13000 for 13.0.
---@return integer version
function cutorch.getDriverVersion()
  return versionOf("driver")
end

---The version of the CUDA runtime: 13000 for 13.0.
---@return integer version
function cutorch.getRuntimeVersion()
  return versionOf("runtime")
end

---True on a GPU: freed memory is always kept for reuse.
---@return boolean enabled
function cutorch.isCachingAllocatorEnabled()
  return not hostBacked
end

---Does nothing: tensor memory always drives the collector.
function cutorch.setHeapTracking() end

---A token for old scripts to pass on. Torch7's was a pointer for its own C libraries.
---@return lightuserdata state the `THCState *` that C modules and the FFI pass to THC
function cutorch.getState()
  return require("gtrun.native.th").state
end

---Whether copies from `peer` reach `device` without passing through the host.
---@param device integer
---@param peer integer
---@return boolean enabled
function cutorch.getPeerToPeerAccess(device, peer)
  return cuda.peer_access(device, peer)
end

---Turns direct copies from `peer` to `device` on or off.
---@param device integer
---@param peer integer
---@param enable boolean
function cutorch.setPeerToPeerAccess(device, peer, enable)
  if type(enable) ~= "boolean" then
    errors.raise("setPeerToPeerAccess: expected true or false, got %s", errors.describe(enable))
  end
  cuda.peer_access(device, peer, enable)
end

---Always false: the operands of an operation must share a device.
---@return boolean allowed
function cutorch.getKernelPeerToPeerAccess()
  return false
end

---Has no effect, and warns of that. `copy` crosses between devices.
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
