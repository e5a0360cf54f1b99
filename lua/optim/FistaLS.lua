-- FISTA with backtracking (Beck and Teboulle, 2009), for a smooth loss plus a simple penalty.
-- Options: L (0.1), 1 / the step, which grows by Lstep (1.5) up to maxline (20) times for each of
-- maxiter (50) iterations; errthres (1e-4); doFistaUpdate (true), without which this is ISTA.

local abs, sqrt = math.abs, math.sqrt

---@param smooth fun(x: torch.Tensor, mode: string?): number, torch.Tensor with "dx", the gradient too
---@param penalty fun(x: torch.Tensor): number
---@param shrink fun(x: torch.Tensor, L: number) the penalty's proximal step, in place
---@param x torch.Tensor updated in place
---@param options? table gets the last L
---@return torch.Tensor x
---@return { F: number, L: number, nline: integer }[] history
return function(smooth, penalty, shrink, x, options)
  options = options or {}
  local L, pace, history = options.L or 0.1, 1, {}
  local ahead, previous = x:clone(), x:clone()
  for i = 1, options.maxiter or 50 do
    local loss, gradient = smooth(ahead, "dx")
    gradient = gradient:clone()
    for tries = 1, options.maxline or 20 do
      shrink(x:add(ahead, -1 / L, gradient), L)
      local move, reached = x - ahead, smooth(x)
      history[i] = { F = reached + penalty(x), L = L, nline = tries }
      if reached <= loss + gradient:dot(move) + L / 2 * move:dot(move) then
        break
      end
      L = L * (options.Lstep or 1.5)
    end
    if i > 1 and abs(history[i].F - history[i - 1].F) <= (options.errthres or 1e-4) then
      break
    end
    local faster = options.doFistaUpdate == false and 1 or (1 + sqrt(1 + 4 * pace * pace)) / 2
    ahead:lerp(x, previous, (1 - pace) / faster)
    previous:copy(x)
    pace = faster
  end
  options.L = L
  return x, history
end
