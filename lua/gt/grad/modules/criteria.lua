-- A criterion's forward inside a traced function.

local classes = require("gtrun.core").classes
local common = require("gt.grad.modules.common")
local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local parts = require("gtrun.base.parts")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local through = require("gt.grad.modules.through")
local torch = require("torch")
local trail = require("gt.grad.trail")
local tree = require("gt.grad.tree")

-- These are single ops, and so need not wait for the device.
local TRACED_CRITERIA = {
  ["nn.MSECriterion"] = true,
  ["nn.ClassNLLCriterion"] = true,
  ["nn.CrossEntropyCriterion"] = true,
}

---@type gt.grad.Rule the node's operands are the inputs, and then the criterion's gradient of each
local SLOPES = { inputs = math.huge, needs = {} }

function SLOPES.joint(wanted, gradients, ...)
  local operands, gradInputs = { ... }, {}
  for i = 1, #operands // 2 do
    gradInputs[i] = wanted[i] and ops.calls.mul(nil, operands[#operands // 2 + i], gradients[1])
      or nil
  end
  return gradInputs
end

---@param forward function
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return torch.Tensor loss a stand-in for a number
local function runAsNode(forward, criterion, input, target)
  local operands = tree.tensors(input)
  input, target = tree.map(input, tape.lend), tree.map(target, tape.lend)
  local loss = tape.run(nil, forward, criterion, input, target)
  if not torch.isTensor(loss) then
    loss = ops.wideClass(operands[1] or torch.Tensor()).new(1):fill(loss)
  end
  loss = ops.asNumber(record.import(loss))
  if common.levelsOf(operands) == 0 then
    return loss
  end
  -- At once, since the criterion's next forward may change what it has kept.
  local slopes = tree.twins(input, tape.run(nil, criterion.backward, criterion, input, target))
  local args = { n = 2 * #operands }
  for i, operand in ipairs(operands) do
    local wanted = tape.hasGradient(operand)
    if
      wanted and not (torch.isTensor(slopes[i]) and slopes[i]:nElement() == operand:nElement())
    then
      errors.raise("%s gives no gradient for %s", torch.type(criterion), errors.describe(operand))
    end
    args[i], args[#operands + i] = operand, wanted and record.import(slopes[i])
  end
  record.join(SLOPES, args, { loss })
  return loss
end

---@param forward function
---@param copy nn.Criterion whose buffers the trace may have
---@param input any
---@param target any
---@return torch.Tensor loss
local function runAsOps(forward, copy, input, target)
  input = common.levelsOf(tree.tensors(input)) == 0 and tree.map(input, record.import) or input
  return through.call(true, forward, copy, input, target)
end

---@param forward function
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return torch.Tensor loss
local function runAny(forward, criterion, input, target)
  local learnsTarget = common.levelsOf(tree.tensors(target)) ~= 0
  if not (learnsTarget or tape.running.level > 1 and common.levelsOf(tree.tensors(input)) > 1) then
    return runAsNode(forward, criterion, input, target)
  elseif common.firstScripted({ criterion }, "updateOutput", "updateGradInput") then
    local lack = learnsTarget and "gradient for its target; pass gt.detach() of that"
      or "second derivative"
    errors.raise("%s has no %s", torch.type(criterion), lack)
  end
  return runAsOps(forward, tape.run(nil, criterion.clone, criterion), input, target)
end

---@param criterion table one of TRACED_CRITERIA
---@return table settings all that its forward reads, in a form that a trail can compare
local function settingsOf(criterion)
  return {
    sizeAverage = criterion.sizeAverage,
    oldSizeAverage = criterion.oldSizeAverage,
    ignoreIndex = criterion.ignoreIndex,
    weights = criterion.weights,
    nll = criterion.nll and settingsOf(criterion.nll),
  }
end

---@param forward function
---@param class string
---@param settings table
---@param input any
---@param target any
---@return torch.Tensor loss
local function runFromSettings(forward, class, settings, input, target)
  return runAsOps(forward, setmetatable(settings, classes[class]), input, target)
end

---Is called with tracing on.
---@param forward function
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return torch.Tensor loss a stand-in for a number
return function(forward, criterion, input, target)
  local running = tape.running --[[@as gt.grad.Tape]]
  local class = criterion.__typename
  local weighed = parts.weigh and not running.owned -- between ranks, which its backward does
  local single = TRACED_CRITERIA[class]
    and not (weighed or common.firstScripted({ criterion }, "updateOutput", "updateGradInput"))
  common.restoreOutputs(running, { criterion })
  local loss = single
      and trail.stage(runFromSettings, forward, class, settingsOf(criterion), input, target)
    or native.paused(runAny, forward, criterion, input, target)
  common.showOutput(running, criterion, loss)
  return loss
end
