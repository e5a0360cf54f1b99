-- A criterion's forward inside a traced function.

local common = require("gt.grad.modules.common")
local errors = require("gtrun.base.errors")
local ops = require("gt.grad.ops")
local parts = require("gtrun.base.parts")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local through = require("gt.grad.modules.through")
local torch = require("torch")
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
  local operands = tree.list(input)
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
  local _, slopes = tree.list(input, tape.run(nil, criterion.backward, criterion, input, target))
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
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return torch.Tensor loss a stand-in for a number
return function(forward, criterion, input, target)
  local running = tape.running --[[@as gt.grad.Tape]]
  local levels, learnsTarget =
    common.levelsOf(tree.list(input)), common.levelsOf(tree.list(target)) ~= 0
  local needsOps = learnsTarget or running.level > 1 and levels > 1
  local scripted = common.firstScripted({ criterion }, "updateOutput", "updateGradInput")
  if scripted and needsOps then
    local lack = learnsTarget and "gradient for its target; pass gt.detach() of that"
      or "second derivative"
    errors.raise("%s has no %s", torch.type(criterion), lack)
  end
  common.restoreOutputs(running, { criterion })
  local loss
  local weighed = parts.weigh and not running.owned -- between ranks, which its backward does
  if needsOps or not (scripted or weighed) and TRACED_CRITERIA[criterion.__typename] then
    input = levels == 0 and tree.map(input, record.import) or input
    loss = through.call(true, forward, tape.run(nil, criterion.clone, criterion), input, target)
  else
    loss = runAsNode(forward, criterion, input, target)
  end
  common.showOutput(running, criterion, loss)
  return loss
end
