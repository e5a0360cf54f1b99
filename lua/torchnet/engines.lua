-- torchnet's training loops, which call a script's hooks between their stages.

local define = require("torchnet.define")
local errors = require("gtrun.base.errors")
require("nn")

local rawset, setmetatable = rawset, setmetatable

local HOOKS = [[ onStart onStartEpoch onSample onForward onForwardCriterion onBackwardCriterion
  onBackward onUpdate onEndEpoch onEnd ]]

---@param self any
local function addHooks(self)
  self.hooks = setmetatable({}, {
    __call = function(hooks, name, ...)
      return hooks[name] and hooks[name](...)
    end,
    __newindex = function(hooks, name, hook)
      if not HOOKS:find(" " .. name .. "%s") then
        errors.raise("torchnet: there is no hook %s, only%s", name, HOOKS:gsub("%s+", " "))
      end
      rawset(hooks, name, hook)
    end,
  })
end

local SGDEngine = define.class("SGDEngine", nil, "", addHooks)
local OptimEngine = define.class("OptimEngine", "SGDEngine", "", addHooks)

---@param object table a network or a criterion
---@param method string
---@param ... any
local function callIfThere(object, method, ...)
  if object[method] then
    object[method](object, ...)
  end
end

---@param hooks function
---@param state table
---@param update fun()
local function train(hooks, state, update)
  state.sample, state.epoch, state.t, state.training = {}, 0, 0, true
  state.maxepoch = state.maxepoch or 1000
  hooks("onStart", state)
  while state.epoch < state.maxepoch do
    state.network:training()
    hooks("onStartEpoch", state)
    for sample in state.iterator() do
      state.sample = sample
      hooks("onSample", state)
      local network, criterion, input, target =
        state.network, state.criterion, sample.input, sample.target
      network:forward(input)
      hooks("onForward", state)
      criterion:forward(network.output, target)
      hooks("onForwardCriterion", state)
      network:zeroGradParameters()
      callIfThere(criterion, "zeroGradParameters")
      criterion:backward(network.output, target)
      hooks("onBackwardCriterion", state)
      network:backward(input, criterion.gradInput)
      hooks("onBackward", state)
      update()
      state.t = state.t + 1
      hooks("onUpdate", state)
    end
    state.epoch = state.epoch + 1
    hooks("onEndEpoch", state)
  end
  hooks("onEnd", state)
end

local COMMON = "network:nn.Module criterion:nn.Criterion iterator:tnt.DatasetIterator "
local checkSgd = define.arguments(COMMON .. "lr:number lrcriterion:number? maxepoch:number?")
local checkOptim = define.arguments(
  COMMON
    .. "maxepoch:number? optimMethod:function config:table? optimState:table? paramFun:function?"
)
local checkTest =
  define.arguments("network:nn.Module iterator:tnt.DatasetIterator criterion:nn.Criterion?")

---@param ... any network, criterion, iterator, lr, lrcriterion and maxepoch
function SGDEngine:train(...)
  local state = checkSgd(...)
  state.lrcriterion = state.lrcriterion or state.lr
  train(self.hooks, state, function()
    callIfThere(state.criterion, "updateParameters", state.lrcriterion)
    state.network:updateParameters(state.lr)
  end)
end

---@param ... any network, criterion, iterator, maxepoch, optimMethod, config, optimState, paramFun
function OptimEngine:train(...)
  local state = checkOptim(...)
  state.config, state.optim = state.config or {}, state.optimState or {}
  state.params, state.gradParams = (state.paramFun or state.network.getParameters)(state.network)
  local function evaluate()
    return state.criterion.output, state.gradParams
  end
  train(self.hooks, state, function()
    state.optimMethod(evaluate, state.params, state.config, state.optim)
  end)
end

---@param ... any network, iterator and optionally criterion
function SGDEngine:test(...)
  local state, hooks = checkTest(...), self.hooks
  state.sample, state.t, state.training = {}, 0, false
  hooks("onStart", state)
  state.network:evaluate()
  for sample in state.iterator() do
    state.sample = sample
    hooks("onSample", state)
    state.network:forward(sample.input)
    state.t = state.t + 1
    hooks("onForward", state)
    if state.criterion then
      state.criterion:forward(state.network.output, sample.target)
      hooks("onForwardCriterion", state)
    end
  end
  hooks("onEnd", state)
end
