-- Modules and criteria inside a traced function: catches their `forward`, and chooses how it runs.

local classes = require("gtrun.core").classes
local common = require("gt.grad.modules.common")
local errors = require("gtrun.base.errors")
local isInstance = require("gtrun.base.isInstance")
local native = require("gt.grad.native")
local node = require("gt.grad.modules.node")
local ops = require("gt.grad.ops")
local runCriterion = require("gt.grad.modules.criteria")
local tape = require("gt.grad.tape")
local through = require("gt.grad.modules.through")
local torch = require("torch")
local tree = require("gt.grad.tree")
require("nn.Container")
require("nn.Criterion")

local modules = {}

local NONE = {}
local WEAK_KEYS = { __mode = "k" }

modules.forget, modules.checkLeaves = node.forget, node.checkLeaves
modules.accumulate, modules.broadcasting = through.accumulate, through.broadcasting

---@param running gt.grad.Tape
function modules.endForward(running)
  common.restoreOutputs(running)
end
tape.endCalls = modules.endForward

---@param forward function
---@param module nn.Module
---@param input any
---@return any output
local function runModule(forward, module, input)
  local running = tape.running --[[@as gt.grad.Tape]]
  local twice = running.level > 1
    and common.levelsOf(tree.tensors(input)) & (2 * running.level - 1) > 1
  local output = (twice and through or node).run(running, forward, module, input)
  if rawget(module, "inplace") and tape.isTraced(input) and not tape.isArgument(input) then
    return ops.calls[":copy"](input, output)
  end
  return output
end

---@param ... any as for runModule
---@return any output
local function pausedModule(...)
  return native.paused(runModule, ...)
end

---@type table<function, true>
local watchers = setmetatable({}, WEAK_KEYS)

---Makes `forward` a traced call, in every class of module or criterion that defines it.
function modules.watch()
  for _, class in pairs(classes) do
    local forward = rawget(class, "forward")
    local run = class.accGradParameters and pausedModule or class.updateGradInput and runCriterion
    if type(forward) == "function" and run and not watchers[forward] then
      function class.forward(object, ...)
        if native.is_on() and not tape.running.pairsByCount then
          return run(forward, object, ...)
        end
        return forward(object, ...)
      end
      watchers[class.forward] = true
    end
  end
end

---Refuses the two ways in which a module could lose a gradient unseen. This looks at the stack, so
---it runs once for each storage.
function tape.vet(running, key)
  for _, call in ipairs(running.calls or NONE) do
    for _, part in ipairs(call.parts) do
      local output = rawget(part, "output")
      if torch.isTensor(output) and native.key(output) == key then
        local advice = "call that layer's forward, or use gt.detach() of it"
        errors.raise("the output of %s inside a module is not traced; %s", torch.type(part), advice)
      end
    end
  end
  for level = 3, 40 do
    local frame = debug.getinfo(level, "f")
    if not frame or frame.func == tape.run then
      return
    end
    local _, object = debug.getlocal(level, 1)
    if type(object) == "table" and isInstance(object, "nn.Module") then
      local direct = frame.func == object.updateOutput or frame.func == rawget(object, "forward")
      if direct and (object:parameters() or NONE)[1] then
        errors.raise(
          "inside gt.grad, run a module by its class's forward, or its parameters get no gradient"
        )
      end
    end
  end
end

return modules
