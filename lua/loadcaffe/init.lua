-- The loadcaffe package: a Caffe network whose layers form one chain, as an nn.Sequential.

local array = require("gtrun.base.array")
local builders = require("loadcaffe.layers")
local errors = require("gtrun.base.errors")
local nn, torch = require("nn"), require("torch")
local readBinary = require("loadcaffe.caffemodel")
local readText = require("loadcaffe.prototxt")

local ipairs, pcall, tostring, type = ipairs, pcall, tostring, type

---@class loadcaffe
---@field [string] any
local loadcaffe = {}
_G.loadcaffe = loadcaffe

---Stands where the chain cannot go on. The layers before it stay usable, and many scripts want
---only those.
---@class loadcaffe.Unsupported : nn.Module
---@field reason string
local Unsupported, parent = torch.class("loadcaffe.Unsupported", "nn.Module", loadcaffe)

---@param reason string
function Unsupported:__init(reason)
  parent.__init(self)
  self.reason = reason
end

function Unsupported:updateOutput()
  errors.raise("%s", self.reason)
end

---@param message any
---@param key string
---@return any[] values
local function list(message, key)
  return type(message) == "table" and message[key] or {}
end

---Whether a rule of `include` or `exclude` holds for testing, at the net's level and stages.
---@param rule loadcaffe.Message
---@param state? loadcaffe.Message
---@return boolean
local function holds(rule, state)
  local level, stages = tonumber(list(state, "level")[1]) or 0, {}
  for _, stage in ipairs(list(state, "stage")) do
    stages[stage] = true
  end
  local met = (list(rule, "phase")[1] or "TEST") == "TEST"
    and level >= (tonumber(list(rule, "min_level")[1]) or level)
    and level <= (tonumber(list(rule, "max_level")[1]) or level)
  for key, wanted in pairs({ stage = true, not_stage = false }) do
    for _, stage in ipairs(list(rule, key)) do
      met = met and (stages[stage] or false) == wanted
    end
  end
  return met
end

---@param message loadcaffe.Message
---@param state? loadcaffe.Message
---@return boolean
local function isForTesting(message, state)
  local included = not message.include
  for _, rule in ipairs(list(message, "include")) do
    included = included or holds(rule, state)
  end
  for _, rule in ipairs(list(message, "exclude")) do
    included = included and not holds(rule, state)
  end
  return included
end

---@param net loadcaffe.Message
---@param source string
---@return loadcaffe.Layer[]
local function listLayers(net, source)
  local layers = {}
  for i, message in ipairs(net.layer or net.layers or {}) do
    local name, kind = list(message, "name")[1], tostring(list(message, "type")[1] or "")
    if list(message, "layer")[1] then
      array.fail("loadcaffe", source, "is in the format of 2013; upgrade it with Caffe's tools")
    elseif not name then
      array.fail("loadcaffe", source, "has no name for layer number %d", i)
    elseif isForTesting(message, list(net, "state")[1]) then
      layers[#layers + 1] = {
        name = tostring(name),
        type = kind,
        kind = kind:lower():gsub("_", ""),
        message = message,
        source = source,
        read = {},
      }
    end
  end
  return layers[1] and layers or array.fail("loadcaffe", source, "has no layers") or {}
end

---Torch7's loadcaffe took the layers from the caffemodel alone, so scripts pass prototxts of other
---networks. Such a caffemodel is followed, if it describes its layers.
---@param described loadcaffe.Layer[]
---@param saved loadcaffe.Layer[]
---@return loadcaffe.Layer[]
local function chooseLayers(described, saved)
  local kinds, weighted, stray, complete = {}, {}, nil, true
  for _, layer in ipairs(described) do
    kinds[layer.name] = layer.kind
  end
  for _, layer in ipairs(saved) do
    weighted[layer.name] = layer.message.blobs
    stray = stray or layer.message.blobs and not kinds[layer.name] and layer
    complete = complete and layer.type ~= "" and (layer.message.top or layer.message.bottom) ~= nil
  end
  for _, layer in ipairs(described) do
    local needs = layer.kind == "convolution" or layer.kind == "innerproduct"
    stray = stray or needs and not weighted[layer.name] and layer
  end
  local layers = stray and complete and saved or described
  if layers == saved then
    local message =
      "loadcaffe: '%s' and '%s' differ over the layer '%s'; using the layers of the latter"
    errors.warnOnce(saved[1].source, message, described[1].source, saved[1].source, stray.name)
  end
  for _, layer in ipairs(layers) do
    layer.blobs, layer.weightsFile = weighted[layer.name] or {}, saved[1].source
  end
  return layers
end

---Data, losses and measurements, which compute nothing that a later layer reads.
---@param kind string
---@return boolean
local function isAside(kind)
  return not builders[kind] and (kind:find("data$") or kind:find("loss$")) ~= nil
    or kind == "input"
    or kind == "accuracy"
    or kind == "silence"
    or kind == "hdf5output"
end

-- Fields that say how a layer is joined, initialised, trained or run, and not what it computes.
local INERT = {}
for key in
  ([[name type bottom top blobs include exclude phase param blobs_lr weight_decay blob_share_mode
  loss_weight loss_param propagate_down weight_filler bias_filler engine force_nd_im2col]]):gmatch(
    "%S+"
  )
do
  INERT[key] = true
end

---Forks of Caffe add settings freely, so any that the layer's builder did not ask for is unknown.
---@param layer loadcaffe.Layer
---@return string? obstacle
local function unreadSetting(layer)
  local unread = {}
  for block, values in pairs(layer.message) do
    if not INERT[block] then
      local read = layer.read[block] or {}
      for key in pairs(type(values[1]) == "table" and values[1] or { [block] = true }) do
        unread[#unread + 1] = not (INERT[key] or read[key]) and key or nil
      end
    end
  end
  table.sort(unread)
  return unread[1] and "the setting " .. table.concat(unread, " and ")
end

---@param layer loadcaffe.Layer
---@param backend table
---@param flat boolean whether its input is a row for each sample
---@return nn.Module? module
---@return string? obstacle
local function build(layer, backend, flat)
  if layer.type == "" then
    array.fail("loadcaffe", layer.source, "has no type for the layer '%s'", layer.name)
  elseif not builders[layer.kind] then
    return nil, "the type " .. layer.type
  elseif list(layer.message, "bottom")[2] and not layer.kind:find("loss$") then
    return nil, "several inputs"
  end
  local built, module, obstacle = pcall(builders[layer.kind], layer, backend, flat)
  if built then
    obstacle = obstacle or unreadSetting(layer)
    return not obstacle and module or nil, obstacle
  elseif tostring(module):find("loadcaffe: ", 1, true) then
    error(module, 0)
  end
  local cause = tostring(module):gsub("^.-:%d+: ", "")
  array.fail(
    "loadcaffe",
    layer.source,
    "has a wrong setting in the layer '%s': %s",
    layer.name,
    cause
  )
end

---@param layers loadcaffe.Layer[]
---@param backend table nn or cudnn
---@return nn.Sequential
local function chain(layers, backend)
  local model, flat = nn.Sequential(), false
  ---@type table<any, boolean>? the names that the output so far goes by
  local current
  local function add(name, module)
    module.name = name
    model:add(module)
  end
  for _, layer in ipairs(layers) do
    local bottom, tops = list(layer.message, "bottom")[1], list(layer.message, "top")
    local follows = not (current and bottom) or current[bottom]
    local isRepeat = layer.kind:find("^softmax") and not follows -- a loss beside the prediction
    if layer.kind == "split" then
      for _, top in ipairs(current and current[bottom] and tops or {}) do
        current[top] = true
      end
    elseif not isAside(layer.kind) and not isRepeat then
      ---@type nn.Module?, string?
      local module, obstacle = nil, "an input that is not the output of the layer before"
      if follows then
        module, obstacle = build(layer, backend, flat)
      end
      if not module then
        local reason = ("the layer '%s' of '%s' has %s, which is not supported"):format(
          layer.name,
          layer.source,
          obstacle
        )
        errors.warnOnce(reason, "loadcaffe: %s; only the layers before it can run", reason)
        add(layer.name, loadcaffe.Unsupported(reason))
        break
      elseif layer.kind == "innerproduct" and not flat then
        add("torch_view", nn.View(-1):setNumInputDims(3))
      end
      if layer.kind ~= "flatten" or not flat then
        add(layer.name, module)
      end
      flat = flat or layer.kind == "innerproduct" or layer.kind == "flatten"
      current = tops[1] and { [tops[1]] = true }
    end
  end
  return model
end

---@param prototxt string
---@param caffemodel string
---@param backend? "nn"|"cudnn" with cudnn the model is on the GPU
---@return nn.Sequential model each module has its layer's `name`
function loadcaffe.load(prototxt, caffemodel, backend)
  backend = backend or "nn"
  if type(prototxt) ~= "string" or type(caffemodel) ~= "string" then
    errors.raise("loadcaffe: expected the names of a prototxt and a caffemodel")
  elseif backend ~= "nn" and backend ~= "cudnn" then
    errors.raise("loadcaffe: expected the back end nn or cudnn, got %s", tostring(backend))
  end
  local described = listLayers(readText(prototxt), prototxt)
  local saved = listLayers(readBinary(caffemodel), caffemodel)
  local model = chain(chooseLayers(described, saved), (require(backend)))
  return backend == "cudnn" and model:cuda() or model
end

return loadcaffe
