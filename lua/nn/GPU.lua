-- Runs a module on one device, and carries what goes in and out to where it is needed.

local copy = require("nn.internal.copy")
local isInstance = require("gtrun.base.isInstance")
local nn, torch = require("nn"), require("torch")
local placement = require("nn.internal.placement")

local ipairs, pairs, require, setmetatable, tostring =
  ipairs, pairs, require, setmetatable, tostring
local unpack = table.unpack

---@class nn.GPU : nn.Container
---@field device integer
---@field outdevice integer
local GPU, parent = torch.class("nn.GPU", "nn.Container", nn)

---@type table<nn.GPU, table<string, table>> copies in transit, which are never saved or cloned
local transit = setmetatable({}, { __mode = "k" })

---@param self nn.GPU
---@return integer|false device false while it holds host tensors
local function deviceOf(self)
  return placement.isCuda(self._type) and self.device
end

---@param self nn.GPU
---@param role string
---@param value any
---@param where any
---@return any
local function carry(self, role, value, where)
  if not deviceOf(self) then
    return value
  end
  transit[self] = transit[self] or { input = {}, output = {}, gradOutput = {}, gradInput = {} }
  return placement.move(transit[self][role], value, where)
end

---@param self nn.GPU
---@param method string
---@param input any
---@param gradOutput? any
---@param factor? number
---@return any
local function run(self, method, input, gradOutput, factor)
  local module = self.modules[1]
  return placement.on(deviceOf(self), function()
    return module[method](module, input, gradOutput, factor)
  end)
end

---Replaces the Cuda tensors in a module that are on other devices, as conversion leaves them.
---@param holder table a module, or a plain table in one
---@param device integer the current one
---@param seen table
local function fetchStrays(holder, device, seen)
  if seen[holder] or holder.outdevice or holder.gpuAssignments then -- these place their own
    return
  end
  seen[holder] = holder
  for key, value in pairs(holder) do
    if torch.isTensor(value) and (placement.deviceOf(value) or device) ~= device then
      holder[key] = copy.deep(value, seen)
    elseif torch.type(value) == "table" or isInstance(value, "nn.Module") then
      fetchStrays(value, device, seen)
    end
  end
end

---@param module nn.Module
---@param device integer counted from 1
---@param outdevice? integer where the output goes; `device` by default
function GPU:__init(module, device, outdevice)
  parent.__init(self)
  self:add(module)
  self.outdevice = placement.checkNumber(outdevice or device)
  self._type = module:type() or self._type
  self:setDevice(device)
end

---Moves the module to a device.
---@param device? integer by default the one that it was given
---@return self
function GPU:setDevice(device)
  device = placement.checkNumber(device or self.device)
  placement.settle(self.modules[1], device)
  self.device = device
  return self
end

---@param input any
---@return any output
function GPU:updateOutput(input)
  if deviceOf(self) and not transit[self] then
    self:setDevice() -- cloning the model around it puts everything on one device
  end
  self._input, self._gradOutput = carry(self, "input", input, self.device), nil
  self.output = carry(self, "output", run(self, "updateOutput", self._input), self.outdevice)
  return self.output
end

for _, method in ipairs({ "updateGradInput", "backward" }) do
  GPU[method] = function(self, input, gradOutput, scale)
    self._gradOutput = carry(self, "gradOutput", gradOutput, self.device)
    local gradInput =
      run(self, method, deviceOf(self) and self._input or input, self._gradOutput, scale)
    self.gradInput = carry(self, "gradInput", gradInput, input)
    return self.gradInput
  end
end

for _, method in ipairs({ "accGradParameters", "accUpdateGradParameters" }) do
  GPU[method] = function(self, input, gradOutput, factor)
    -- An in-place layer has changed the copy that updateGradInput made, and that is the one to use.
    local moved = deviceOf(self) and self._gradOutput
      or carry(self, "gradOutput", gradOutput, self.device)
    run(self, method, deviceOf(self) and self._input or input, moved, factor)
  end
end

---@param name? string
---@param cache? table
---@return any
function GPU:type(name, cache)
  if not name then
    return self._type
  end
  transit[self], self._input, self._gradOutput = nil, nil, nil
  return placement.on(placement.isCuda(name) and self.device, function()
    parent.type(self, name, cache)
    if deviceOf(self) then
      placement.settle(self.modules[1], self.device)
      fetchStrays(self.modules[1], self.device, {})
    end
    return self
  end)
end

---@return self
function GPU:clearState()
  transit[self], self._input, self._gradOutput = nil, nil, nil
  return parent.clearState(self)
end

---@param ... string
---@return self
function GPU:clone(...)
  local fields = { ... }
  return placement.on(deviceOf(self), function()
    return parent.clone(self, unpack(fields))
  end)
end

---@param module nn.GPU
---@param file table
function GPU.write(module, file)
  file:writeObject({ module._type, module.device })
  parent.write(module, file)
end

---A device that this machine lacks gives way to the current one.
---@param module nn.GPU
---@param file table
function GPU.read(module, file)
  local header = file:readObject()
  local onGpu = placement.isCuda(header[1]) and placement.exists(1)
  placement.on(onGpu and placement.exists(header[2]) and header[2], function()
    parent.read(module, file)
  end)
  for _, field in ipairs(onGpu and { "device", "outdevice" } or {}) do
    module[field] = placement.exists(module[field]) and module[field]
      or require("cutorch").getDevice()
  end
end

---@return string
function GPU:__tostring__()
  return ("%s(%d) @ %s"):format(torch.type(self), self.device, tostring(self.modules[1]))
end

return GPU
