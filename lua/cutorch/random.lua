-- Seeds and saved state of each device's generator, which is a seed and a count of calls.

local cuda = require("gtrun.core").cuda
local errors = require("gtrun.base.errors")
local torch = require("torch")

local tonumber = tonumber
local pack, unpack = string.pack, string.unpack

local STATE_FORMAT, STATE_BYTES = "<i8i8", 16

---@return integer seed from the operating system
local function freshSeed()
  return torch.initialSeed(torch.Generator())
end

---@param cutorch cutorch
return function(cutorch)
  ---Seeds one device's generator. `torch.manualSeed` seeds them all, and the CPU's.
  ---@param seed integer
  ---@param device? integer the current one by default
  function cutorch.manualSeed(seed, device)
    if not tonumber(seed) then
      errors.raise("manualSeed: expected a number as the seed, got %s", errors.describe(seed))
    end
    cuda.counter(device, seed, 0)
  end

  ---Seeds every device's generator.
  ---@param seed integer
  function cutorch.manualSeedAll(seed)
    for device = 1, cuda.count() do
      cutorch.manualSeed(seed, device)
    end
  end

  ---The seed that a device was last given.
  ---@param device? integer the current one by default
  ---@return integer seed
  function cutorch.initialSeed(device)
    return (cuda.counter(device))
  end

  ---Seeds a device from the operating system, and returns the seed.
  ---@param device? integer the current one by default
  ---@return integer seed the new, unpredictable one
  function cutorch.seed(device)
    local seed = freshSeed()
    cuda.counter(device, seed, 0)
    return seed
  end

  ---Seeds every device from the operating system, and returns the seed.
  ---@return integer seed
  function cutorch.seedAll()
    local seed = freshSeed()
    cutorch.manualSeedAll(seed)
    return seed
  end

  ---The state of a device's generator, as a ByteTensor.
  ---@param device? integer the current one by default
  ---@return torch.Tensor state
  function cutorch.getRNGState(device)
    return torch.ByteTensor(torch.ByteStorage():string(pack(STATE_FORMAT, cuda.counter(device))))
  end

  ---Restores the state of a device's generator.
  ---@param state torch.Tensor from `getRNGState`, of any device
  ---@param device? integer the current one by default
  function cutorch.setRNGState(state, device)
    if torch.type(state) ~= "torch.ByteTensor" or state:nElement() ~= STATE_BYTES then
      errors.raise(
        "setRNGState: expected the ByteTensor of %d elements that cutorch.getRNGState gives, got %s",
        STATE_BYTES,
        errors.describe(state)
      )
    end
    local seed, calls = unpack(STATE_FORMAT, state:clone():storage():string())
    cuda.counter(device, seed, calls)
  end
end
