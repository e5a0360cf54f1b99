-- A module's forward as one node, whose gradient is the module's backward. The module gets copies of
-- its input and gradOutput, since it may keep or overwrite them.

local common = require("gt.grad.modules.common")
local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local record = require("gt.grad.record")
local stock = require("gtrun.base.stock")
local tape = require("gt.grad.tape")
local tied = require("nn.internal.tied")
local torch = require("torch")
local tree = require("gt.grad.tree")

local node = {}

local NONE = {}
local WEAK_KEYS = { __mode = "k" }

---@class gt.grad.ModuleCall one forward, kept for its backward, and then for the next step's forward
---@field runner nn.Module the module, or a tied copy of it
---@field forward function
---@field parts nn.Module[] the runner and all inside it
---@field inputs torch.Tensor[] buffers
---@field gradOutputs torch.Tensor[] buffers
---@field input any the tree of `inputs`
---@field output any the runner's
---@field among? table the `calls` of the tape that holds it
---@field tape? gt.grad.Tape
---@field draws? function puts the generators back as they were before a forward that is to run again
---@field place? fun(): string the user's line, for messages
---@field forgotten? boolean the runner has dropped its activations

---@type table<nn.Module, gt.grad.ModuleCall[]>
local callsOf = setmetatable({}, WEAK_KEYS)
---@type table<nn.Module, gt.grad.ModuleCall> the call whose activations a module has
local holderOf = setmetatable({}, WEAK_KEYS)

---@param call gt.grad.ModuleCall?
---@return boolean
local function isWaiting(call)
  return call ~= nil and call.among ~= nil and call.among == call.tape.calls
end

---Finds who runs a forward. Activations that an earlier one still needs must survive it.
---@param running gt.grad.Tape
---@param module nn.Module
---@return gt.grad.ModuleCall
local function chooseCall(running, module)
  local parts = common.partsOf(module)
  common.restoreOutputs(running, parts)
  local taken = running.owned ~= nil and not running.owned[module]
  for _, part in ipairs(parts) do
    taken = taken or isWaiting(holderOf[part])
  end
  if taken and common.firstScripted(parts, "updateOutput") then
    -- It may count its calls or keep a state, so it runs itself, and the earlier ones get copies.
    for _, part in ipairs(parts) do
      local earlier = holderOf[part]
      if isWaiting(earlier) then
        common.restoreOutputs(running, earlier.parts)
        for _, other in ipairs(earlier.parts) do
          holderOf[other] = nil
        end
        earlier.runner = tied.copy(earlier.runner)
        earlier.parts = common.partsOf(earlier.runner)
      end
    end
    taken = false
  end
  local calls, i = callsOf[module] or {}, taken and 2 or 1
  while isWaiting(calls[i]) do
    i = i + 1
  end
  callsOf[module], calls[i] = calls, calls[i] or { inputs = {}, gradOutputs = {} }
  local call = calls[i]
  if not taken then
    call.runner, call.parts = module, parts
    return call
  end
  call.runner = call.runner and tied.isCopy(call.runner) and call.runner ~= module and call.runner
    or tied.copy(module)
  tied.follow(call.runner)
  call.parts = common.partsOf(call.runner)
  return call
end

---@param buffers torch.Tensor[]
---@param i integer
---@param like torch.Tensor
---@return torch.Tensor buffer of that class, device and size
local function buffer(buffers, i, like)
  buffers[i] = native.claim(buffers[i], like, 0):resizeAs(like)
  return buffers[i]
end

---@return function restore puts the generators back as they are now
local function generators()
  local cutorch = package.loaded.cutorch
  local onHost, onDevice = torch.getRNGState(), cutorch and cutorch.getRNGState()
  return function()
    torch.setRNGState(onHost)
    if onDevice then
      cutorch.setRNGState(onDevice)
    end
  end
end

---Runs a forward again, with the same draws and no second effect on running statistics.
---@param call gt.grad.ModuleCall
---@param inputs torch.Tensor[]
local function rerun(call, inputs)
  local now, statistics = generators(), {}
  for _, part in ipairs(call.parts) do
    for _, statistic in ipairs({ rawget(part, "running_mean"), rawget(part, "running_var") }) do
      statistics[statistic] = statistic:clone()
    end
  end
  for i, input in ipairs(inputs) do
    call.inputs[i]:resizeAs(input):copy(input)
  end
  call.draws()
  call.output = call.forward(call.runner, call.input)
  now()
  for statistic, before in pairs(statistics) do
    statistic:copy(before)
  end
end

---@param calls gt.grad.ModuleCall[]
local function dropActivations(calls)
  for _, call in ipairs(calls) do
    call.runner:clearState()
    call.forgotten, call.output = true, nil
    for _, buffers in ipairs({ call.inputs, call.gradOutputs }) do
      for _, tensor in pairs(buffers) do
        tensor:set()
      end
    end
  end
  if calls[1] then
    collectgarbage()
  end
end

---For gt.recompute: the modules that have run since that call drop their activations.
---@param running gt.grad.Tape
---@param first integer
function node.forget(running, first)
  local calls = { table.unpack(running.calls or NONE, first) }
  for _, call in ipairs(calls) do
    common.restoreOutputs(running, call.parts)
  end
  tape.run(nil, dropActivations, calls)
end

---The node's operands are the call's inputs, and the call.
---@param wanted table<integer, true>
---@param gradients torch.Tensor[]
---@param ... any
---@return torch.Tensor[]
local function backward(wanted, gradients, ...)
  local running = tape.running --[[@as gt.grad.Tape]]
  local operands = { ... }
  local call, count, floating = table.remove(operands), 0, 0
  local runner, forgotten = call.runner, call.forgotten
  common.restoreOutputs(running)
  if forgotten then
    tape.run(nil, rerun, call, tree.map(operands, tape.lend))
  end
  local gradOutput = tree.map(call.output, function(output)
    count, floating = count + 1, floating + (ops.isFloating(output) and 1 or 0)
    local gradient, target =
      ops.isFloating(output) and gradients[floating], buffer(call.gradOutputs, count, output)
    return gradient and target:copy(tape.lend(gradient)) or target:zero()
  end)
  local gradInput
  if running.deferred and not forgotten then
    gradInput = tape.run(nil, runner.updateGradInput, runner, call.input, gradOutput)
    table.insert(running.deferred, function(scale)
      runner:accGradParameters(call.input, gradOutput, scale)
    end)
  else
    gradInput = tape.run(nil, runner.backward, runner, call.input, gradOutput, running.scale or 1)
  end
  local gradInputs = tree.twins(call.input, gradInput)
  for i, operand in ipairs(operands) do
    if not wanted[i] then
      gradInputs[i] = nil
    elseif
      not (torch.isTensor(gradInputs[i]) and gradInputs[i]:nElement() == operand:nElement())
    then
      local message = "%s%s must give the gradient of its input, %s, but its gradInput has %s"
      error(
        message:format(
          call.place(),
          torch.type(runner),
          errors.describe(operand),
          errors.describe(gradInputs[i])
        ),
        0
      )
    else
      gradInputs[i] = ops.convert(forgotten and ops.copy(gradInputs[i]) or gradInputs[i], operand)
    end
  end
  tape.run(nil, dropActivations, forgotten and { call } or NONE)
  return gradInputs
end

---@type gt.grad.Rule
local KEPT = { inputs = math.huge, needs = {}, joint = backward }
---@type gt.grad.Rule
local RECOMPUTED = { inputs = math.huge, needs = { all = -1 }, joint = backward }

---The tape does not see a module read its parameters, so they must be constants until its backward.
---@param running gt.grad.Tape
---@param module nn.Module
---@return boolean any whether it has some
local function borrowParameters(running, module)
  local parameters = module:parameters() or NONE
  for _, parameter in ipairs(parameters) do
    local key = native.key(parameter) or 0
    local version = running.memories[key] and running.memories[key].newest
    if version and version.id > 0 and version.levels ~= 0 then
      local advice = "compute the layer with gt's functions, such as gt.linear"
      errors.raise(
        "a traced value was written to a parameter of %s; %s",
        torch.type(module),
        advice
      )
    end
    running.calls.borrowed[key] = true
  end
  return parameters[1] ~= nil
end

---A module gives its parameters' gradient to its own gradWeight, so theirs as an argument would be 0.
---@param running gt.grad.Tape that has `calls`
---@param leaves torch.Tensor[]
function node.checkLeaves(running, leaves)
  for _, leaf in ipairs(leaves) do
    for _, call in ipairs(running.calls.borrowed[native.key(leaf)] and running.calls or NONE) do
      for _, parameter in ipairs(call.runner:parameters() or NONE) do
        if native.overlaps(parameter, leaf) then
          errors.raise(
            "gt.grad: the first argument holds parameters of %s, which adds up their gradient itself; "
              .. "leave them out, and read the second result of its getParameters",
            torch.type(call.runner)
          )
        end
      end
    end
  end
end

---@param running gt.grad.Tape
---@param forward function
---@param module nn.Module
---@param input any
---@return any output traced
function node.run(running, forward, module, input)
  local call, operands = chooseCall(running, module), tree.tensors(input) --[[@as table]]
  for i, operand in ipairs(operands) do
    buffer(call.inputs, i, operand):copy(tape.lend(operand))
  end
  call.forward, call.input = forward, tree.fill(input, call.inputs)
  call.draws, call.forgotten = running.recomputing and generators() or nil, false
  call.output = tape.run(nil, forward, call.runner, call.input)
  if type(call.output) == "number" and running.level > 0 then
    errors.raise("%s gave a number, which cannot carry a gradient", torch.type(module))
  end
  local outputs = {}
  local output = tree.map(call.output, function(tensor)
    local traced = record.import(tensor)
    outputs[#outputs + 1] = ops.isFloating(tensor) and traced or nil
    return traced
  end)
  common.showOutput(running, module, output)
  if running.level > 0 then
    local learns, frame =
      borrowParameters(running, module), not running.steady and stock.scriptFrame()
    call.tape, call.among, running.calls[#running.calls + 1] = running, running.calls, call
    function call.place()
      return frame and ("%s:%d: "):format(frame.short_src, frame.currentline) or errors.locate("")
    end
    for _, part in ipairs(call.parts) do
      holderOf[part] = call
    end
    operands[#operands + 1] = call
    operands.n = #operands
    record.join(call.draws and RECOMPUTED or KEPT, operands, outputs, learns and 1 or 0)
  end
  return output
end

return node
