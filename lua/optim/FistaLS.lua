-- Proximal gradient steps with backtracking (Beck and Teboulle, 2009), for a smooth loss plus a
-- simple penalty.

local abs, sqrt = math.abs, math.sqrt

---@class optim.FistaRecord
---@field L number
---@field nline integer steps tried
---@field Q number the bound that the last of them had to meet
---@field Fply number the smooth loss after the iteration
---@field Gply number the penalty
---@field F number their sum

---@param smooth function
---@param shrink function
---@param x torch.Tensor
---@param options table its L grows
---@return torch.Tensor? reached nil if no step was short enough
---@return table record
local function backtrack(smooth, shrink, x, options)
  local loss, gradient = smooth(x, "dx")
  local slope, trial, record = gradient:clone(), x.new(), { nline = 0 }
  while true do
    local L = options.L
    shrink(trial:add(x, -1 / L, slope), L)
    local move = trial - x
    record.L, record.nline = L, record.nline + 1
    record.Q = loss + slope:dot(move) + L / 2 * move:dot(move)
    if smooth(trial) <= record.Q then
      return trial, record
    elseif record.nline > (options.maxline or 20) then
      return nil, record
    end
    options.L = L * (options.Lstep or 1.5)
  end
end

---The search starts from zero, whatever `x` holds. The options are `L` (0.1), the inverse of the
---step, which grows by `Lstep` (1.5) up to `maxline` (20) times in each of `maxiter` (50)
---iterations; `errthres` (1e-4), a change in the loss at which to stop; and `doFistaUpdate`, which
---adds momentum. The result includes the last momentum step.
---@param smooth fun(x: torch.Tensor, mode: string?): number, torch.Tensor with "dx", the gradient too
---@param penalty fun(x: torch.Tensor): number
---@param shrink fun(x: torch.Tensor, L: number) the penalty's proximal step, in place
---@param x torch.Tensor gets the result
---@param options? table gets the last L
---@return torch.Tensor x
---@return optim.FistaRecord[] history
return function(smooth, penalty, shrink, x, options)
  options = options or {}
  options.L = options.L or 0.1
  local previous, pace, history = x:zero():clone(), 1.0, {}
  for i = 1, options.maxiter or 50 do
    local reached, record = backtrack(smooth, shrink, x, options)
    reached = reached or previous
    local faster = options.doFistaUpdate and (1 + sqrt(1 + 4 * pace * pace)) / 2 or 1.0
    x:lerp(reached, previous, (1 - pace) / faster)
    previous, pace = reached, faster
    record.Fply, record.Gply = smooth(x), penalty(x)
    record.F, history[i] = record.Fply + record.Gply, record
    if i > 1 and abs(record.F - history[i - 1].F) <= (options.errthres or 1e-4) then
      break
    end
  end
  return x, history
end
