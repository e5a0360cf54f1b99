-- Maths on the rows of a matrix, for the layers that measure lengths and angles.

local check = require("nn.internal.check")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local scratch = require("nn.internal.scratch")
local torch = require("torch")
local utils = require("nn.utils")

local huge = math.huge

local rows = {}

---@param what string
---@param value any a vector or a matrix
---@param width? integer that it must have
---@return torch.Tensor matrix
function rows.of(what, value, width)
  local dims = torch.isTensor(value) and value:dim()
  if dims ~= 1 and dims ~= 2 then
    errors.raise("expected a vector or a matrix as %s, got %s", what, errors.describe(value))
  elseif width and value:size(dims) ~= width then
    errors.raise("expected %d features per row of %s, got %s", width, what, errors.describe(value))
  end
  return dims == 1 and utils.addSingletonDimension(value) or value
end

---@param input any two vectors or two matrices of one size
---@return torch.Tensor first
---@return torch.Tensor second
function rows.pair(input)
  check.pair("input", input)
  check.sameSize("the second input", input[2], input[1])
  return rows.of("each input", input[1]), rows.of("each input", input[2])
end

---@param values torch.Tensor one for each row
---@param matrix torch.Tensor
---@return torch.Tensor view of the matrix's size
function rows.spread(values, matrix)
  if values:nElement() ~= matrix:size(1) then
    errors.raise(
      "expected %d values, one for each row, got %s",
      matrix:size(1),
      errors.describe(values)
    )
  end
  return values:contiguous():view(-1, 1):expandAs(matrix)
end

---Gives a result with a row for each sample the dimensions of the input.
---@param result torch.Tensor
---@param input torch.Tensor
---@return torch.Tensor result
function rows.shape(result, input)
  return input:dim() == 1 and result:resize(result:nElement()) or result
end

---Divides each row by its p-norm, with `eps` under the root. The results are at least floats.
---@param owner table
---@param key string names the buffers
---@param matrix torch.Tensor
---@param p number
---@param eps number
---@return torch.Tensor unit
---@return torch.Tensor norms expanded
---@return torch.Tensor copy of the matrix
function rows.unit(owner, key, matrix, p, eps)
  local wide = scratch.widen(owner, key, matrix)
  local norms = scratch.like(owner, key .. "Norms", wide):norm(wide, p, 2)
  if p == huge then
    norms:cmax(eps)
  else
    norms:pow(p):add(eps):pow(1 / p)
  end
  norms = norms:expandAs(wide)
  return scratch.like(owner, key .. "Unit", wide):cdiv(wide, norms), norms, wide
end

---@param owner table
---@param key string
---@param matrix torch.Tensor
---@param gradUnit torch.Tensor
---@param p number
---@param eps number
---@return torch.Tensor gradient of the matrix
function rows.unitGrad(owner, key, matrix, gradUnit, p, eps)
  local unit, norms, wide = rows.unit(owner, key, matrix, p, eps)
  local gradient = scratch.like(owner, key .. "Grad", wide):resizeAs(wide):copy(gradUnit)
  local along = scratch.like(owner, key .. "Along", wide):sum(unit:cmul(gradient), 2)
  kernels.p_norm_grad(unit, along:expandAs(wide), wide, norms, p)
  return gradient:csub(unit):cdiv(norms)
end

local COSINE_EPS = 1e-12

---@param owner table
---@param first torch.Tensor
---@param second torch.Tensor
---@return torch.Tensor column at least of floats
function rows.cosines(owner, first, second)
  local a = rows.unit(owner, "first", first, 2, COSINE_EPS)
  local b = rows.unit(owner, "second", second, 2, COSINE_EPS)
  return (scratch.like(owner, "cosines", a):sum(a:cmul(b), 2))
end

---@param owner table
---@param gradInput any
---@param input torch.Tensor[]
---@param gradCosines torch.Tensor
---@return torch.Tensor[] gradInput
function rows.cosinesGrad(owner, gradInput, input, gradCosines)
  local pair = { rows.pair(input) }
  local factors = rows.spread(scratch.widen(owner, "factors", gradCosines), pair[1])
  gradInput = scratch.list(gradInput, input)
  for i = 1, 2 do
    local other = rows.unit(owner, "second", pair[3 - i], 2, COSINE_EPS):cmul(factors)
    gradInput[i]
      :resizeAs(input[i])
      :copy(rows.unitGrad(owner, "first", pair[i], other, 2, COSINE_EPS))
  end
  return gradInput
end

return rows
