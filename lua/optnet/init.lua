-- The optnet package: less memory for a model, by sharing buffers whose lifetimes do not meet.

local check = require("nn.internal.check")
local copy = require("nn.internal.copy")
local errors = require("gtrun.base.errors")
local torch = require("torch")

local isTaken = require("gtrun.core").is_taken
local ipairs, pairs, rawget, tostring, type = ipairs, pairs, rawget, tostring, type

local optnet = {}

local BACKWARD = { "backward", "updateGradInput", "accGradParameters" }
local GRADIENTS = { weight = "gradWeight", bias = "gradBias" }

---Stored in a model, and so saved with it: it must have no upvalues.
local function refuseBackward()
  require("gtrun.base.errors").raise(
    "optnet has optimised this model for inference, so its layers' outputs are gone;"
      .. " call optnet.removeOptimization(model) and run forward again"
  )
end

---@param model nn.Module
function optnet.removeOptimization(model)
  check.model("optnet.removeOptimization", model)
  if rawget(model, "sharesOutputs") or rawget(model, "backward") == refuseBackward then
    for _, method in ipairs(BACKWARD) do
      model[method] = nil
    end
  end
  local copies = {} -- gradients come back shared as their parameters are
  model:apply(function(module)
    for parameter, gradient in pairs(module.droppedGradients or {}) do
      module[gradient] = copy.deep(module[parameter], copies, true):zero()
    end
    module.droppedGradients, module.sharesBuffers, module.sharesOutputs = nil, nil, nil
  end)
end

---@param module nn.Module
local function dropGradients(module)
  for parameter, gradient in pairs(GRADIENTS) do
    if module[parameter] and module[gradient] then
      module.droppedGradients = module.droppedGradients or {}
      module.droppedGradients[parameter], module[gradient] = gradient, nil
    end
  end
end

---Works from the model's structure, so it runs nothing and holds for inputs of any size.
---@param model nn.Module
---@param _sample? any
---@param options? { mode: "inference"|"training"|nil, removeGradParams: boolean? }
function optnet.optimizeMemory(model, _sample, options)
  check.model("optnet.optimizeMemory", model)
  options = options or {}
  local mode = options.mode or "inference"
  if mode ~= "inference" and mode ~= "training" then
    errors.raise(
      "optnet.optimizeMemory: expected the mode 'inference' or 'training', got %s",
      tostring(mode)
    )
  end
  optnet.removeOptimization(model)
  if mode == "inference" and options.removeGradParams then
    model:apply(dropGradients)
  end
  model:apply(function(module) -- nn/internal/liveness.lua does the rest
    module[mode == "training" and "sharesBuffers" or "sharesOutputs"] = module.modules and true
  end)
  if mode == "inference" then
    for _, method in ipairs(BACKWARD) do
      model[method] = refuseBackward
    end
  end
end

local KINDS = {
  output = "outputs",
  gradInput = "gradInputs",
  weight = "params",
  bias = "params",
  gradWeight = "gradParams",
  gradBias = "gradParams",
}

---@param model nn.Module
---@return table<string, integer> bytes total_size, outputs, gradInputs, params, gradParams, buffers
function optnet.countUsedMemory(model)
  check.model("optnet.countUsedMemory", model)
  local bytes =
    { total_size = 0, outputs = 0, gradInputs = 0, params = 0, gradParams = 0, buffers = 0 }
  local seen = {}
  local function count(value, kind)
    local held = torch.isTensor(value) and value:storage() or torch.type(value) == "table" and value
    if held and not seen[held] and not isTaken(held) then
      seen[held] = true
      if type(held) == "table" then
        for _, item in pairs(held) do
          count(item, kind)
        end
      else
        local size = #held * held:elementSize()
        bytes[kind], bytes.total_size = bytes[kind] + size, bytes.total_size + size
      end
    end
  end
  model:apply(function(module)
    for field, value in pairs(module) do
      count(value, KINDS[field] or "buffers")
    end
  end)
  return bytes
end

return optnet
