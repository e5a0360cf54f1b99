-- What `gtrun --seed` does to a Lua state.

local core = require("gtrun.core")

local randomseed = math.randomseed

---Seeds torch's generators and Lua's, and all that would be seeded by the system from now on: new
---generators, and the threads that this state starts.
---@param seed integer
return function(seed)
  core.torch.manualSeed(seed)
  core.repeat_seeds(seed)
  randomseed(seed)
end
