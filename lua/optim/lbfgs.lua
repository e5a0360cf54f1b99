-- Limited-memory BFGS (Nocedal, 1980), for objectives without noise.

local inFloat = require("optim.inFloat")
local step = require("optim.step")

local abs, min, remove = math.abs, math.min, table.remove

---Adds the last move, and the change in gradient over it, to the history if they show curvature.
---@param state table
---@param gradient torch.Tensor
---@param limit integer
local function remember(state, gradient, limit)
  local move, change = state.d * state.t, gradient - state.g_old
  local curvature = move:dot(change)
  if curvature > 1e-10 then
    local history = state.history
    history[#history + 1] = { move = move, change = change, curvature = curvature }
    state.Hdiag = curvature / change:dot(change)
    if #history > limit then
      remove(history, 1)
    end
  end
end

---Minus the gradient times the estimated inverse Hessian, by the two-loop recursion.
---@param state table
---@param gradient torch.Tensor
---@return torch.Tensor
local function descent(state, gradient)
  local history, shares, direction = state.history, {}, -gradient
  for i = #history, 1, -1 do
    shares[i] = history[i].move:dot(direction) / history[i].curvature
    direction:add(-shares[i], history[i].change)
  end
  direction:mul(state.Hdiag or 1)
  for i = 1, #history do
    local pair = history[i]
    direction:add(shares[i] - pair.change:dot(direction) / pair.curvature, pair.move)
  end
  return direction
end

---Sets state.d, the direction, and state.t, how far to go along it.
---@param state table
---@param config table
---@param gradient torch.Tensor
local function plan(state, config, gradient)
  state.nIter, state.history = (state.nIter or 0) + 1, state.history or {}
  local first = not state.g_old
  if not first then
    remember(state, gradient, config.nCorrection or 100)
  end
  state.d, state.g_old = descent(state, gradient), gradient:clone()
  state.t = step.learningRate(config, 1) * (first and min(1, 1 / gradient:norm(1)) or 1)
end

---`(objective, x [, config [, state]])`
---A call takes several steps, and returns `x`, the losses, and the count of evaluations. Its
---options are:
---
---- `maxIter` (20) steps and `maxEval` (1.25 `maxIter`) evaluations at most;
---- `tolFun` (1e-5) and `tolX` (1e-9): it stops when the gradient, or the progress, is smaller;
---- `nCorrection` (100): the steps that it remembers;
---- `learningRate` (1), or a `lineSearch` such as `optim.lswolfe` with its `lineSearchOptions`;
---- `verbose` (false): prints why it stopped.
return inFloat("lbfgs", function(objective, x, config, state)
  local iterations, tolFun, tolX = config.maxIter or 20, config.tolFun or 1e-5, config.tolX or 1e-9
  local loss, gradient = objective(x)
  local losses, evaluations = { loss }, 1
  local stop = gradient:norm(1) <= tolFun and "the gradient is below tolFun"
  for iteration = 1, stop and 0 or iterations do
    plan(state, config, gradient)
    local before, slope = loss, gradient:dot(state.d)
    if slope > -tolX then
      state.t, stop = 0, "the slope is below tolX"
      break
    elseif config.lineSearch then
      local search, options = config.lineSearch, config.lineSearchOptions
      local used
      loss, gradient, x, state.t, used =
        search(objective, x, state.t, state.d, loss, gradient, slope, options)
      losses[#losses + 1], evaluations = loss, evaluations + used
    else
      x:add(state.t, state.d)
      if iteration < iterations then -- the next call evaluates after the last move
        loss, gradient = objective(x)
        losses[#losses + 1], evaluations = loss, evaluations + 1
      end
    end
    stop = iteration == iterations and "reached maxIter"
      or evaluations >= (config.maxEval or (1.25 * iterations)) and "reached maxEval"
      or gradient:norm(1) <= tolFun and "the gradient is below tolFun"
      or abs(state.t) * state.d:norm(1) <= tolX and "the step is below tolX"
      or abs(loss - before) < tolX and "the loss changes by less than tolX"
    if stop then
      break
    end
  end
  if config.verbose and stop then
    io.write("<optim.lbfgs> ", stop, "\n")
  end
  state.funcEval = (state.funcEval or 0) + evaluations
  return x, losses, evaluations
end, true)
