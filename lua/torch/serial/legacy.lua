-- Brings layers that older releases of nn, or cudnn, have saved up to the fields used today.

local classes = require("torch.serial.classes")
local core = require("gtrun.core")
local torch = require("torch")

local ipairs, next, pcall, rawget, type = ipairs, next, pcall, rawget, type

local legacy = {}

---@param defaults table<string, any>
---@return fun(layer: table)
local function lacking(defaults)
  return function(layer)
    for key, value in next, defaults do
      if rawget(layer, key) == nil then
        layer[key] = value
      end
    end
  end
end

---One `padding` once stood for both directions.
---@param layer table
local function upgradePadding(layer)
  local padding = rawget(layer, "padding")
  if type(padding) == "number" then
    layer.padW, layer.padH, layer.padding = padding, padding, nil
  end
  layer.padW, layer.padH = layer.padW or 0, layer.padH or 0
end

---Each applies to the class and to those derived from it.
---@type table<string, fun(layer: table)[]>
local UPGRADES = {
  ["nn.SpatialConvolution"] = { upgradePadding },
  ["nn.SpatialConvolutionMM"] = { upgradePadding },
  ["nn.SpatialMaxPooling"] = { lacking({ padW = 0, padH = 0, ceil_mode = false }) },
  ["nn.SpatialAveragePooling"] = {
    lacking({ padW = 0, padH = 0, ceil_mode = false, count_include_pad = true, divide = true }),
  },
  ["nn.ReLU"] = { lacking({ threshold = 0, val = 0, inplace = false }) },
}

---A layer remembers the name of its tensors' class, which is a host class where there is no GPU.
---@param layer table
local function upgradeTypeName(layer)
  local name = rawget(layer, "_type")
  if type(name) == "string" and name:find("^torch%.Cuda") and not pcall(core.cuda.count) then
    layer._type = classes.hostName(name)
  end
end

---gt.shareBuffers used to lay the layers' gradInputs over a few storages. Each gets its own again.
---@param layer table
local function upgradeSharing(layer)
  if rawget(layer, "sharesBuffers") ~= "root" then
    return
  end
  local function emptied(value)
    if type(value) == "table" and not torch.isTensor(value) then
      for key, part in next, value do
        value[key] = emptied(part)
      end
    end
    return torch.isTensor(value) and value.new() or value
  end
  layer:apply(function(module)
    module.gradInput, module.sharesBuffers = emptied(module.gradInput), module.modules and true
    for name, buffer in next, module._scratch or {} do
      module._scratch[name] = name:find("^grad") and emptied(buffer) or buffer
    end
  end)
end

---@param class table the one that the object gets
---@param savedName string
---@return fun(layer: table)
function legacy.upgradeFor(class, savedName)
  local steps, twin = { upgradeTypeName, upgradeSharing }, classes.hostName(savedName)
  local blank = class.__factory()
  for name, upgrades in next, UPGRADES do
    if name == twin or torch.isTypeOf(blank, name) then
      table.move(upgrades, 1, #upgrades, #steps + 1, steps)
    end
  end
  if savedName == "cudnn.SoftMax" or savedName == "cudnn.LogSoftMax" then -- nn's may stand in
    steps[#steps + 1] = lacking({ mode = "CUDNN_SOFTMAX_MODE_INSTANCE" })
  end
  return function(layer)
    for _, step in ipairs(steps) do
      step(layer)
    end
  end
end

return legacy
