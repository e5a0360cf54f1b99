-- When each value that passes between layers has been used for the last time.
--
-- A container runs its children through this file, which *holds* each result until the container
-- is done with it (src/bind/liveness.c). Its memory is then spent: scripts may still read it, unless
-- memory runs short. Where nobody will look, under gt.shareBuffers and optnet and inside gt.nn's
-- layers, it is taken back at once, and the plan need not store the value at all.
--
-- A layer that runs a script's code may keep any tensor that it sees, so all those are left alone.
--
-- A container's backward starts with `local _ <close> = liveness.enter(self, gradOutput)`, which
-- errors close too. The outermost one also launches the queue, so that the GPU works while Lua goes on.

local core = require("gtrun.core")
local stock = require("gtrun.base.stock")

local beginPass, flush = core.begin_pass, core.flush
local hold, pin, handOn, letGo = core.hold, core.pin, core.hand_on, core.let_go
local ipairs, rawget, isStock = ipairs, rawget, stock.functions

local liveness = {}

-- Why memory is taken at once, as src/bind/liveness.c numbers the reasons.
local NOT_TAKEN, SHARED, INNER, INFERENCE = 0, 1, 2, 3

local NONE = {}

---@class nn.Frame a container whose pass is running
---@field container nn.Container
---@field given any its gradOutput, or in a forward pass its input
---@field field "gradInput"|"output" where it leaves its result
---@field reason integer|false false while nothing is large enough to be worth following
---@field lent any[] results of its children, held until it returns

---@type nn.Frame[] kept from pass to pass, so that a step allocates nothing
local frames, depth = {}, 0

---@type integer|false that of the innermost frame
local reason = false

local guard = setmetatable({}, {
  __close = function(_, problem)
    local frame, own = frames[depth], reason
    local container, given, lent = frame.container, frame.given, frame.lent
    frame.container, frame.given = nil, nil
    depth = depth - 1
    reason = depth > 0 and frames[depth].reason
    local result = own and hold(container[frame.field])
    for i = #lent, 1, -1 do
      local value = lent[i]
      lent[i] = nil
      letGo(problem == nil and value, own)
    end
    if own then
      handOn(result)
      handOn(given)
    end
    if depth == 0 and problem == nil then
      flush()
    end
  end,
})

---@param container nn.Container
---@param given any
---@param field "gradInput"|"output"
---@param own integer|false|nil a reason that the container brings
---@return table guard
local function enter(container, given, field, own)
  if depth == 0 then
    reason = beginPass() and NOT_TAKEN
  end
  depth, reason = depth + 1, own or reason
  local frame = frames[depth] or { lent = {} }
  frames[depth] = frame
  frame.container, frame.given, frame.field, frame.reason = container, given, field, reason
  if reason then
    hold(given)
  end
  return guard
end

---@param container nn.Container
---@param gradOutput any
---@return table guard
function liveness.enter(container, gradOutput)
  local own = container.sharesBuffers and SHARED or container.hidesLayers and INNER
  return enter(container, gradOutput, "gradInput", own)
end

---@return boolean followed whether the running container's values are
function liveness.isOn()
  return reason ~= false
end

---@generic T
---@param value T
---@return T value to be given to `done` after its last use
function liveness.hold(value)
  return reason and hold(value) or value
end

---@param value any what `hold` or `backward` returned
function liveness.done(value)
  if reason then
    letGo(value, reason)
  end
end

---Holds a value until the running container returns.
---@generic T
---@param value T that is held now
---@return T value
function liveness.keep(value)
  if reason and value then
    local lent = frames[depth].lent
    lent[#lent + 1] = value
  end
  return value
end

---@param module nn.Module
---@return boolean stock whether only gtrun's own code runs in its backward
local function isTrusted(module)
  return isStock[module.backward]
    and isStock[module.updateGradInput]
    and isStock[module.accGradParameters]
end

---@param module nn.Module
---@return boolean stock whether that holds for all inside it too
local function isWhollyTrusted(module)
  for _, child in ipairs(module.modules or NONE) do
    if not isWhollyTrusted(child) then
      return false
    end
  end
  return isTrusted(module)
end

---Some containers, such as nn.DontCast, call their children without coming through this file.
---@param module nn.Module a container
---@return boolean followed whether any script's code that it runs is noticed here
local function isFollowed(module)
  if module.hidesLayers or module.callsChildrenOnce == module.backward then
    return isTrusted(module)
  end
  return isWhollyTrusted(module)
end

---Runs a child's backward.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param scale number
---@param method? fun(module: nn.Module, input: any, gradOutput: any, scale: number): any in its place
---@return any gradInput held
function liveness.backward(module, input, gradOutput, scale, method)
  method = method or module.backward
  if not reason then
    return method(module, input, gradOutput, scale)
  elseif not (module.modules and isFollowed or isTrusted)(module) then
    return pin(method(module, input, pin(gradOutput), scale))
  end
  local result, buffers = hold(method(module, input, gradOutput, scale)), rawget(module, "_scratch")
  if buffers then -- those that this pass wrote have served it, unless it ran forward again
    local output = hold(module.output)
    hold(gradOutput)
    letGo(hold(buffers), reason)
    handOn(gradOutput)
    handOn(output)
  end
  return result
end

---Runs backward through modules that feed one another, each gradient going after its use.
---@param modules nn.Module[]
---@param first integer
---@param last integer
---@param input any that of the first
---@param gradOutput any which stays
---@param scale number
---@return any gradInput held until the running container returns
function liveness.chain(modules, first, last, input, gradOutput, scale)
  local given, backward = liveness.hold(gradOutput), liveness.backward
  for i = last, first, -1 do
    local module, used = modules[i], gradOutput
    gradOutput = backward(module, i == first and input or modules[i - 1].output, used, scale)
    if i > first then
      module.gradInput = gradOutput
    end
    if reason and i < last then
      letGo(used, reason)
    end
  end
  if reason and first <= last then
    handOn(given)
  end
  return liveness.keep(gradOutput)
end

---Whether a module's backward does without its output: it ends in a product, perhaps with dropout.
---@param module nn.Module
---@return boolean
local function ignoresOutput(module)
  local modules = module.hidesLayers and module.modules
  if not (isStock[module.updateOutput] and isTrusted(module)) then
    return false
  elseif not modules then
    return module.ignoresOutput or false
  end
  local last = module.outputLayer or #modules
  while modules[last] and modules[last].dropsOut do
    last = last - 1
  end
  return modules[last] ~= nil and ignoresOutput(modules[last])
end

---For a layer of gt.nn that has used a child's output, and will not again.
---@param module nn.Module
---@param output torch.Tensor
function liveness.dropOutput(module, output)
  if ignoresOutput(module) then
    core.spend(output, INNER)
  end
end

-- ---- Forward, in a model that optnet has given up backward for ----

---@param container nn.Container
---@param input any
---@return table guard
function liveness.enterForward(container, input)
  return enter(container, input, "output", INFERENCE)
end

---What the child's own children made goes too, so that no container need know of this.
---@param module nn.Module
---@param input any
---@return any output held
function liveness.forward(module, input)
  if not isStock[module.updateOutput] then
    return pin(module:updateOutput(pin(input)))
  end
  local output = hold(module:updateOutput(hold(input)))
  for _, child in ipairs(module.modules or NONE) do
    letGo(hold(child.output), isStock[child.updateOutput] and reason or NOT_TAKEN)
  end
  handOn(input)
  return output
end

return liveness
