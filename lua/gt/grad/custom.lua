-- Functions with a gradient of their own: gt.withGradient, and the rules of linear algebra.

local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local tape = require("gt.grad.tape")
local torch = require("torch")
local tree = require("gt.grad.tree")

local pack, unpack = table.pack, table.unpack

---@class gt.grad.CustomCall
---@field backward function
---@field sparse? boolean a result that the loss does not depend on gets nil, rather than zeros
---@field args any[] with `n`
---@field inputs integer how many tensors are in them
---@field output any
---@field place string the user's line

---@param call gt.grad.CustomCall
---@param operand torch.Tensor
---@param gradient any
---@return torch.Tensor gradient shaped like the operand
local function fitted(call, operand, gradient)
  if torch.isTensor(gradient) and gradient.new == operand.new then
    local view = native.broadcast(operand, gradient)
    if gradient:nElement() == operand:nElement() then
      return gradient
    elseif view and view:isSameSizeAs(gradient) then -- the operand was broadcast
      for d = 1, view:dim() do
        gradient = view:stride(d) == 0 and ops.sum(gradient, d) or gradient
      end
      return gradient
    end
  end
  local message = "%sgt.withGradient: expected the gradient of %s, got %s"
  error(message:format(call.place, errors.describe(operand), errors.describe(gradient)), 0)
end

---@type gt.grad.Rule the node's operands are the call's inputs, its outputs, and the call
local RULE = { inputs = math.huge, needs = { all = -1 } }

function RULE.joint(wanted, gradients, ...)
  local operands, recorded = pack(...), not tape.running.temporaries
  local call, gradOutputs, floating = operands[operands.n], {}, 0
  for i = 1, operands.n - 1 - call.inputs do
    local output = operands[call.inputs + i]
    if ops.isFloating(output) then
      floating = floating + 1
      gradOutputs[i] = gradients[floating] or not call.sparse and ops.fill(output, 0) or nil
    end
    gradOutputs[i] = gradOutputs[i] and (recorded and record.import or tape.lend)(gradOutputs[i])
  end
  for i = 1, operands.n - 1 do
    operands[i] = (recorded and native.alias or tape.lend)(operands[i])
  end
  local gradOutput = tree.fill(call.output, gradOutputs)
  local output, args =
    tree.fill(call.output, operands, call.inputs + 1), tree.fill(call.args, operands)
  local results
  if recorded then
    results = { native.traced(call.backward, gradOutput, output, unpack(args, 1, args.n)) }
  else
    local trace = require("gt.grad.call").trace
    results = { tape.run(nil, trace, call.backward, gradOutput, output, unpack(args, 1, args.n)) }
  end
  local given = tree.twins(call.args, results)
  for i = 1, call.inputs do
    given[i] = wanted[i] and given[i] and fitted(call, operands[i], given[i]) or nil
  end
  return given
end

---@param forward function
---@param backward function
---@param sparse? boolean
---@param ... any
---@return any ... the results of `forward`, traced
local function run(forward, backward, sparse, ...)
  local args = pack(...)
  local operands = tree.tensors(args) --[[@as table]]
  local results = pack(tape.run(nil, forward, unpack(tree.map(args, tape.lend), 1, args.n)))
  for i = 1, results.n do
    if type(results[i]) == "number" and operands[1] then -- it could not carry the gradient
      results[i] = ops.wideClass(operands[1]).new(1):fill(results[i])
      results[i] = ops.asNumber(record.import(results[i]))
    else
      results[i] = tree.map(results[i], record.import)
    end
  end
  local output = results.n == 1 and results[1] or { unpack(results, 1, results.n) }
  local call =
    { backward = backward, sparse = sparse, args = args, inputs = #operands, output = output }
  local floating = {}
  for _, tensor in ipairs(tree.tensors(output)) do
    operands[#operands + 1], floating[#floating + 1] =
      tensor, ops.isFloating(tensor) and tensor or nil
  end
  call.place = errors.locate("")
  operands[#operands + 1] = call
  operands.n = #operands
  record.join(RULE, operands, floating)
  return unpack(results, 1, results.n)
end

---@param forward function
---@param backward function
---@param sparse? boolean
---@return function differentiable
return function(forward, backward, sparse)
  return function(...)
    if native.is_on() then
      return native.paused(run, forward, backward, sparse, ...)
    end
    return forward(...)
  end
end
