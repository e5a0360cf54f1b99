-- The steps of which seeded random functions are made.

local gt = require("gt")

local function pick(draw, list)
  return list[draw(1, #list)]
end

-- Every value is a matrix with sides from 1 to 3, so a fitting view of another can always be found.
local function fitting(draw, other, x, broadcasts)
  for dim = 1, 2 do
    local size = broadcasts and draw() < 0.3 and 1 or x:size(dim)
    size = size <= other:size(dim) and size or 1
    other = other:narrow(dim, draw(1, other:size(dim) - size + 1), size)
  end
  return broadcasts and other or other:expandAs(x)
end

-- Each step makes a value from x, which it may overwrite, and y. All are smooth, and stay small.
-- stylua: ignore
local STEPS = {
  function(_, x) return x:t() end,
  function(draw, x) local dim = draw(1, 2) return x:narrow(dim, draw(1, x:size(dim)), 1) end,
  function(_, x) return x:contiguous():view(x:size(2), x:size(1)) end,
  function(_, x) return x:clone() end,
  function(_, x) return x:tanh() end,
  function(_, x) return x:sin():mul(1.5) end,
  function(_, x) return torch.sigmoid(x) end,
  function(draw, x, y) return x:add(0.5, fitting(draw, y, x, true)) end,
  function(draw, x, y) return x:cmul(fitting(draw, y, x, true)):atan() end,
  function(draw, x, y) return torch.cmul(fitting(draw, y, x, true), x) end,
  function(draw, x, y) return x:copy(fitting(draw, y, x)) end,
  function(draw, x, y) return x:cdiv(torch.cosh(fitting(draw, y, x, true))) end,
  function(draw, x, y) return x:addcmul(fitting(draw, y, x), x):tanh() end,
  function(draw, x, y) return torch.exp(x, torch.sin(fitting(draw, y, x))) end,
  function(_, x, y) return x:mean(2) + y:mean(1) end,
  function(_, x, y) return x:mul(y:mean()) end,
  function(_, x, y) x[{ 1, 1 }] = y:sum() / 4 return x end,
  function(draw, x) x[draw(1, x:size(1))] = 0.25 return x end,
  function(draw, x, y) return (x * fitting(draw, y, x):t()):div(2):sin() end,
  function(_, x) return x:unfold(2, math.min(2, x:size(2)), 1):sum(3):select(3, 1) end,
  function(draw, x) return gt.softmax(x, draw(1, 2)) end,
  function(_, x, y) return x.new(x:size()):zero():add(y:mean()):cmul(x) end,
  function(_, x, y) return gt.recompute(function() return torch.cos(x):mul(y:mean()):exp() end)() end,
}

return { pick = pick, fitting = fitting, smooth = STEPS }
