-- Tracing through a bundled module: its own updateOutput runs as ops, on a tied copy whose buffers
-- the trace may have. That gives it a second derivative.

local common = require("gt.grad.modules.common")
local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local record = require("gt.grad.record")
local repeats = require("nn.internal.repeats")
local tape = require("gt.grad.tape")
local tied = require("nn.internal.tied")
local torch = require("torch")
local tree = require("gt.grad.tree")

local through = {}

local NONE = {}
local WEAK_KEYS = { __mode = "k" }

---@type table<nn.Module, nn.Module> the copy that is traced through
local traceableOf = setmetatable({}, WEAK_KEYS)

-- Their backward is not the derivative of their forward.
local CONTRARY = { ["nn.GradientReversal"] = true, ["nn.L1Penalty"] = true, ["nn.ZeroGrad"] = true }

---@param pairsByCount? boolean as the code of layers expects; false for a script's code inside one
---@param f function
---@param ... any
---@return any result
function through.call(pairsByCount, f, ...)
  local running = tape.running --[[@as gt.grad.Tape]]
  local before = running.pairsByCount
  local _ <close> = setmetatable({}, {
    __close = function()
      running.pairsByCount = before
    end,
  })
  running.pairsByCount = pairsByCount
  return (native.traced(f, ...))
end

---Runs a script's function from inside a module that is being traced through.
---@param f function
---@param ... any
---@return any result
function through.broadcasting(f, ...)
  return through.call(tape.running.pairsByCount and false, f, ...)
end

---@param running gt.grad.Tape
---@param module nn.Module
---@return nn.Module copy that holds no tensor of an earlier trace
local function traceable(running, module)
  local parts = common.partsOf(module)
  local refused =
    common.firstScripted(parts, "updateOutput", "updateGradInput", "accGradParameters")
  for _, part in ipairs(parts) do
    local skewed = (rawget(part, "paddingValue") or 0) > 0 or rawget(part, "shouldScaleGradByFreq")
    local unpools = part.partnerField -- by choices that a trace does not keep
    refused = refused or (CONTRARY[part.__typename] or skewed or unpools) and part
  end
  if refused then
    local message =
      "%s has no second derivative; write it as a gt.nn.Function, or with gt's functions"
    errors.raise(message, torch.type(refused))
  end
  common.restoreOutputs(running, parts)
  local copy = traceableOf[module] or tape.run(nil, tied.copy, module)
  traceableOf[module] = copy
  for _, part in ipairs(common.partsOf(copy)) do
    for _, field in pairs(part) do
      tree.map(field, function(tensor)
        return tape.isLabel(native.key(tensor)) and tensor:set() or tensor
      end)
    end
    if tied.isCopy(part) then
      tape.run(nil, tied.follow, part)
    end
  end
  tape.run(nil, repeats.separate, copy) -- a trace could not follow the copying
  return copy
end

---@class gt.grad.Learnable a parameter of a module that was traced through
---@field version gt.grad.Node of its storage
---@field parameter torch.Tensor
---@field gradient torch.Tensor

---@param running gt.grad.Tape
---@param parameter torch.Tensor
---@param gradient torch.Tensor
local function learn(running, parameter, gradient)
  local key, version = native.key(parameter), nil
  running.learnables = running.learnables or {}
  for _, known in ipairs(running.learnables) do
    if known.gradient:isSetTo(gradient) then
      return
    end
    version = version or native.key(known.parameter) == key and known.version
  end
  version = version or tape.learnable(parameter)
  table.insert(
    running.learnables,
    { version = version, parameter = parameter, gradient = gradient }
  )
end

---@param running gt.grad.Tape
---@param forward function
---@param module nn.Module
---@param input any
---@return any output traced
function through.run(running, forward, module, input)
  local copy = traceable(running, module)
  local parameters, gradients = copy:parameters()
  for i, gradient in pairs(gradients or NONE) do
    if gradient:dim() > 0 then
      learn(running, (parameters or NONE)[i], gradient)
    end
  end
  local output =
    tree.map(through.call(true, forward, copy, tree.map(input, record.import)), record.import)
  common.showOutput(running, module, output)
  return output
end

---After the outermost sweep: adds to the gradients of the modules that were traced through.
---@param sweep gt.grad.Sweep
---@param scale number
function through.accumulate(sweep, scale)
  for _, learnable in ipairs(sweep.tape.learnables or NONE) do
    local gradient = sweep:gradientOf(learnable.version, learnable.parameter)
    if gradient then
      learnable.gradient:add(scale, tape.lend(gradient))
    end
  end
end

return through
