-- Drawing many samples from one distribution, in constant time each (Walker's alias method).

local raise, describe = require("gtrun.base.errors").raise, require("gtrun.base.errors").describe
local torch = require("torch")

local huge, ipairs, type = math.huge, ipairs, type

---@param t torch.Tensor
---@return boolean
local function isCuda(t)
  return t.__typename:find("Cuda") ~= nil
end

---Cuts the weights into equal columns, each shared by its own class and at most one other.
---@param shares number[] with a mean of 1; each becomes the share of its column that a class keeps
---@return integer[] aliases the class that has the rest of each column
local function buildColumns(shares)
  local aliases, small, large = {}, {}, {}
  for class, share in ipairs(shares) do
    local list = share < 1 and small or large
    aliases[class], list[#list + 1] = class, class
  end
  while #small > 0 and #large > 0 do
    local taker, giver = small[#small], large[#large]
    aliases[taker], small[#small] = giver, nil
    shares[giver] = shares[giver] - (1 - shares[taker])
    if shares[giver] < 1 then
      small[#small + 1], large[#large] = giver, nil
    end
  end
  return aliases
end

---Prepares for many draws from one vector of weights, by `torch.multinomialAlias`. In the result
---the aliases count from 1 on the CPU, and from 0 in a Cuda tensor.
---@param weights torch.Tensor a vector, not negative, with a positive sum
---@param state? torch.Tensor[] an earlier result to reuse
---@return torch.Tensor[] state
function torch.multinomialAliasSetup(weights, state)
  if not (torch.isTensor(weights) and weights:dim() == 1) then
    raise("multinomialAliasSetup: expected a vector of weights, got %s", describe(weights))
  end
  local least, total = weights:min(), weights:sum()
  if not (least >= 0 and total > 0 and total < huge) then
    raise(
      "multinomialAliasSetup: expected finite weights, none negative and not all zero;"
        .. " the least is %g and the sum %g",
      least,
      total
    )
  end
  local count, cuda = weights:size(1), isCuda(weights)
  local shares = torch.DoubleTensor(count):copy(weights):div(total):mul(count):totable()
  local aliases = torch.LongTensor(buildColumns(shares)):add(cuda and -1 or 0)
  state = type(state) == "table" and state or {}
  state[1] = state[1] or (cuda and torch.CudaLongTensor or torch.LongTensor)()
  state[2] = state[2] or (cuda and torch.CudaDoubleTensor or torch.DoubleTensor)()
  state[1]:resizeAs(weights):copy(aliases)
  state[2]:resizeAs(weights):copy(torch.DoubleTensor(shares):cmin(1))
  return state
end

---Fills `output` with classes drawn with replacement.
---@param output torch.Tensor a LongTensor or CudaLongTensor
---@param state torch.Tensor[] from `torch.multinomialAliasSetup`
---@return torch.Tensor output
function torch.multinomialAlias(output, state)
  if not (type(state) == "table" and torch.isTensor(state[1]) and torch.isTensor(state[2])) then
    raise("multinomialAlias: expected what multinomialAliasSetup gives, got %s", describe(state))
  end
  local aliases, keeps = state[1], state[2]
  if torch.type(output) ~= torch.type(aliases) then
    raise("multinomialAlias: expected a %s to fill, got %s", torch.type(aliases), describe(output))
  end
  local count = output:nElement()
  if count == 0 then
    return output
  end
  local columns = aliases.new():resizeAs(output):view(count):random(aliases:size(1))
  local chances = keeps:index(1, columns)
  local kept = chances:clone():uniform():lt(chances)
  local others = aliases:index(1, columns):add(isCuda(aliases) and 1 or 0)
  return output:copy(others:maskedFill(kept, 0):add(columns:maskedFill(kept:eq(0), 0)))
end
