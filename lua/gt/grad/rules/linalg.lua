-- Linear algebra. The gradients are ordinary traced code, as a user of gt.withGradient would write.
-- A routine that reads one triangle of a symmetric matrix gives the other triangle no gradient.

local custom = require("gt.grad.custom")
local errors = require("gtrun.base.errors")
local native = require("gt.grad.native")
local ops = require("gt.grad.ops")
local torch = require("torch")

local pack, unpack = table.pack, table.unpack

---@param name string
---@param results integer how many the call has
---@param routine function runs with tracing on
local function declare(name, results, routine)
  ops.calls[name] = function(...)
    local targets, values = pack(...), pack(native.traced(routine, select(results + 1, ...)))
    for i = 1, results do
      values[i] = ops.deliver(targets[i], values[i])
    end
    return unpack(values, 1, results)
  end
end

---@param name string
---@param results integer
---@param backward function gets nil for the gradient of a result that is not used
local function differentiate(name, results, backward)
  declare(name, results, custom(torch[name], backward, true))
end

---@param name string
---@param gradient? torch.Tensor
---@param what string
local function refuse(name, gradient, what)
  if gradient then
    errors.raise("'%s' has no gradient for %s", name, what)
  end
end

---@param x torch.Tensor
---@return torch.Tensor matrix a vector as a column
local function columns(x)
  return x:dim() == 1 and x:contiguous():view(-1, 1) or x
end

---@param like torch.Tensor
---@return torch.Tensor identity with as many rows
local function identity(like)
  return like.new():resizeAs(like):eye(like:size(1))
end

---@param matrix torch.Tensor
---@param side? "U"|"L"
---@param strictly? boolean without the diagonal
---@return torch.Tensor
local function triangle(matrix, side, strictly)
  if side == "L" then
    return torch.tril(matrix, strictly and -1 or 0)
  end
  return torch.triu(matrix, strictly and 1 or 0)
end

---The gradient of a triangle, from that of the symmetric matrix that it stands for.
---@param gradient torch.Tensor
---@param side? "U"|"L"
---@return torch.Tensor
local function folded(gradient, side)
  return triangle(gradient, side) + triangle(gradient:t(), side, true)
end

---@param values torch.Tensor
---@return torch.Tensor matrix of 1 / (values[j] - values[i]), with zeros on its diagonal
local function inverseGaps(values)
  local gaps = values:view(1, -1) - values:view(-1, 1)
  local ones = identity(gaps)
  return torch.cinv(gaps + ones) - ones
end

differentiate("inverse", 1, function(g, inverse)
  return -(inverse:t() * g * inverse:t())
end)

differentiate("gesv", 2, function(g, y, _b, a)
  refuse("gesv", g[2], "its LU factors")
  local db = torch.gesv(g[1], a:t())
  return db, -(columns(db) * columns(y[1]):t())
end)

differentiate("trtrs", 2, function(g, y, _b, a, side, transposed, unit)
  refuse("trtrs", g[2], "its copy of the matrix")
  local db = torch.trtrs(g[1], a, side or "U", transposed == "T" and "N" or "T", unit or "N")
  local da = columns(db) * columns(y[1]):t()
  return db, -triangle(transposed == "T" and da:t() or da, side, unit == "U")
end)

differentiate("gels", 2, function(g, y, b, a)
  refuse("gels", g[2], "its factors")
  local x, dx = columns(y[1]), columns(g[1])
  if a:size(1) >= a:size(2) then
    local z = torch.gesv(dx, a:t() * a)
    return a * z, (columns(b) - a * x) * z:t() - a * z * x:t()
  end
  local gram = a * a:t()
  local db = torch.gesv(a * dx, gram)
  return db, torch.gesv(columns(b), gram) * (dx - a:t() * db):t() - db * x:t()
end)

differentiate("potrf", 1, function(g, factor, _a, side)
  local upper, dUpper = side == "L" and factor:t() or factor, side == "L" and g:t() or g
  local inner = torch.triu(dUpper) * upper:t()
  inner = torch.triu(inner) - torch.diag(torch.diag(inner)) / 2
  return folded(torch.trtrs(torch.trtrs(inner, upper):t(), upper), side)
end)

local function potrs(b, factor, side)
  side = side or "U"
  local halfway = torch.trtrs(b, factor, side, side == "U" and "T" or "N")
  return (torch.trtrs(halfway, factor, side, side == "U" and "N" or "T"))
end
declare("potrs", 1, potrs)

declare("potri", 1, function(factor, side)
  return potrs(identity(factor), factor, side)
end)

local symeig = custom(torch.symeig, function(g, y, _a, _job, side)
  local vectors = y[2]
  local inner = g[2] and torch.cmul(vectors:t() * g[2], inverseGaps(y[1]))
  if g[1] then
    inner = inner and inner + torch.diag(g[1]) or torch.diag(g[1])
  end
  return folded(vectors * inner * vectors:t(), side)
end, true)

declare("symeig", 2, function(a, job, side)
  local values, vectors = symeig(a, job == "N" and "V" or job or "V", side)
  return values, job == "V" and vectors or a.new()
end)

differentiate("svd", 3, function(g, y, a, job)
  local s, rank = y[2], y[2]:size(1)
  local u, v = y[1]:narrow(2, 1, rank), y[3]:narrow(2, 1, rank)
  if job == "A" and a:size(1) ~= a:size(2) then
    refuse("svd", g[1] or g[3], "the full u and v of a matrix that is not square")
  end
  local da = g[2] and torch.cmul(u, g[2]) * v:t() or a:clone():zero()
  -- The part that turns the vectors among themselves, and the part that moves them out of their span.
  local function through(vectors, gradient)
    local turn = vectors:t() * gradient
    local among = torch.cmul(turn - turn:t(), inverseGaps(torch.pow(s, 2))):cmul(s)
    return vectors * among + torch.cdiv(gradient - vectors * turn, s)
  end
  da = g[1] and da + through(u, g[1]) * v:t() or da
  return g[3] and da + u * through(v, g[3]):t() or da
end)

differentiate("qr", 2, function(g, y, a)
  local q, r, rank = y[1], y[2], y[1]:size(2)
  local dq, dr, rest = g[1] or q:clone():zero(), g[2] and torch.triu(g[2]) or r:clone():zero(), nil
  if a:size(2) > rank then -- the further columns of r are q' times those of a
    local more = a:size(2) - rank
    dq = dq + a:narrow(2, rank + 1, more) * dr:narrow(2, rank + 1, more):t()
    rest = q * dr:narrow(2, rank + 1, more)
    r, dr = r:narrow(2, 1, rank), dr:narrow(2, 1, rank)
  end
  local inner = r * dr:t() - dq:t() * q
  local da = torch.trtrs((dq + q * (torch.tril(inner) + torch.tril(inner, -1):t())):t(), r):t()
  return rest and torch.cat(da, rest, 2) or da
end)
