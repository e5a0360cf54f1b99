-- Optimiser state of which each rank keeps a slice, and checkpoints that hold it whole.

local collectives = require("gt.dist.collectives")
local errors = require("gtrun.base.errors")
local inFloat = require("optim.inFloat")
local placement = require("nn.internal.placement")
local precision = require("gtrun.base.precision")
local step = require("optim.step")
local torch = require("torch")
local transport = require("gt.dist.transport")
local world = require("gt.dist.world")

local getmetatable, ipairs, pairs, pcall, setmetatable, tostring, type =
  getmetatable, ipairs, pairs, pcall, setmetatable, tostring, type
local isTensor = torch.isTensor

local sharding = {}

-- Slices start on multiples of this many elements, so that the optimisers' kernels load vectors.
local ALIGNMENT = 64

-- Options that hold a number for each parameter. They stay whole, also in a config that is the state.
local PER_PARAMETER = { learningRates = true, weightDecays = true }

---@class gt.dist.Shard the `shard` field of a state that holds slices
---@field rank integer
---@field ranks integer
---@field total integer parameters
---@field id integer puts the states of one script in the same order on every rank

local lastId = 0

---Equal slices, but that the last also takes what is left over.
---@param total integer
---@param rank integer
---@return integer first
---@return integer count
local function sliceOf(total, rank)
  local each = total // world.size
  each = each >= ALIGNMENT * world.size and each - each % ALIGNMENT or each
  local first = (rank - 1) * each + 1
  return first, rank == world.size and total - first + 1 or each
end

---@param tensor torch.Tensor
---@param first integer
---@param count integer
---@return torch.Tensor
local function slice(tensor, first, count)
  return tensor:contiguous():view(-1):narrow(1, first, count)
end

---@param shard gt.dist.Shard
local function checkOwn(shard)
  if shard.rank ~= world.rank or shard.ranks ~= world.size then
    errors.raise(
      "sharded: this state is the slice of rank %d of %d, and here is rank %d of %d; write "
        .. "checkpoints with gt.dist.save, which makes it whole",
      shard.rank,
      shard.ranks,
      world.rank,
      world.size
    )
  end
end

---Replaces the whole tensors of a state, as a checkpoint has them, with slices beside `part`.
---@param state table
---@param total integer
---@param part torch.Tensor
local function cutState(state, total, part)
  local first, count = sliceOf(total, world.rank)
  for name, value in pairs(state) do
    if isTensor(value) and value:nElement() == total and not PER_PARAMETER[name] then
      local class = transport.className(transport.elementOf(value), placement.isCuda(part:type()))
      state[name] = torch.getmetatable(class).new():resizeAs(part):copy(slice(value, first, count))
    end
  end
  local id = state.shard and state.shard.id or lastId + 1
  lastId = math.max(lastId, id)
  state.shard = { rank = world.rank, ranks = world.size, total = total, id = id }
end

---@param config table
---@param total integer
---@return table config for this rank's slice
local function cutConfig(config, total)
  local own = {}
  for name, value in pairs(config) do
    local isWhole = isTensor(value) and value:nElement() == total
    own[name] = isWhole and slice(value, sliceOf(total, world.rank)) or value
  end
  return setmetatable(own, { __index = config })
end

---@param vector torch.Tensor in which each rank has updated its slice
local function spread(vector)
  local total = vector:nElement()
  local even = select(2, sliceOf(total, 1)) * world.size
  world.meet("a sharded step", errors.describe(vector))
  transport.start("allGather", vector:narrow(1, 1, even))()
  if even < total then
    transport.start("broadcast", vector:narrow(1, even + 1, total - even), world.size)()
  end
end

---Makes an optimiser of which each rank keeps the state of, and updates, one slice of the
---parameters. Every rank's objective must give the same gradient, as DataParallel's does.
---@param method function one that treats each element by itself, such as optim.adam
---@return function method `(objective, x [, config [, state]])`, which all ranks must call
function sharding.sharded(method)
  if type(method) ~= "function" then
    errors.raise("sharded: expected a method such as optim.adam, got %s", errors.describe(method))
  elseif precision.takesScale[method] == false then
    errors.raise("sharded: this method chooses where to evaluate, so it needs all of its state")
  end
  local scaled = precision.takesScale[method] and method or inFloat("sharded", method)

  local function sharded(objective, x, config, state, lossScale)
    step.checkParameters("sharded", x)
    world.checkJoined("sharded")
    config = config or {}
    state = state or config
    local update, total = lossScale and scaled or method, x:nElement()
    if state.shard then
      checkOwn(state.shard)
    end
    if world.size == 1 or total < world.size then
      return update(objective, x, config, state, lossScale)
    elseif not x:isContiguous() then
      errors.raise("sharded: expected contiguous parameters, as getParameters gives")
    end
    local first, count = sliceOf(total, world.rank)
    local part, calls = slice(x, first, count), 0
    local loss, gradient = step.evaluate("sharded", objective, x)
    cutState(state, total, part)
    update(function()
      calls = calls + 1
      if calls > 1 then
        errors.raise("sharded: expected a method that evaluates once for each step")
      end
      return loss, slice(gradient, first, count)
    end, part, cutConfig(config, total), state, lossScale)
    spread(x:view(-1))
    return x, { loss }
  end
  precision.takesScale[sharded] = true
  return sharded
end

---@param value any
---@param copies table<table, table> of the plain tables met so far
---@param states table[] receives the copies that hold slices
---@return any
local function copyPlain(value, copies, states)
  if type(value) ~= "table" or getmetatable(value) then
    return value
  elseif not copies[value] then
    local copy = {}
    copies[value] = copy
    for key, field in pairs(value) do
      copy[key] = copyPlain(field, copies, states)
    end
    local shard = copy.shard
    states[#states + 1] = type(shard) == "table" and shard.ranks and shard.total and copy or nil
  end
  return copies[value]
end

---One slice travels at a time, so a rank that does not keep the result needs no room for it.
---@param own torch.Tensor
---@param total integer
---@param keep boolean
---@return torch.Tensor? whole on the CPU
local function gatherSlices(own, total, keep)
  local class = torch.getmetatable(transport.className(transport.elementOf(own)))
  local whole, piece = keep and class.new(total) or nil, class.new()
  for rank = 1, world.size do
    local first, count = sliceOf(total, rank)
    piece = whole and whole:narrow(1, first, count) or piece:resize(count)
    collectives.broadcast(rank == world.rank and piece:copy(own) or piece, rank)
  end
  return whole
end

---@param op string
---@param value any
---@param keep boolean
---@return any
local function makeWhole(op, value, keep)
  local states = {}
  local copy = copyPlain(value, {}, states)
  world.meet(op, #states .. " sharded states")
  table.sort(states, function(a, b)
    return a.shard.id < b.shard.id
  end)
  for _, state in ipairs(states) do
    checkOwn(state.shard)
    local total, names = state.shard.total, {}
    local _, count = sliceOf(total, world.rank)
    for name, field in pairs(state) do
      names[#names + 1] = isTensor(field) and field:nElement() == count and name or nil
    end
    table.sort(names, function(a, b)
      return tostring(a) < tostring(b)
    end)
    for _, name in ipairs(names) do
      state[name] = gatherSlices(state[name], total, keep)
    end
    state.shard = nil
  end
  return states[1] and copy or value
end

---The value with each sharded state in it, at any depth of plain tables, as the plain method would
---have it, but on the CPU. The value itself does not change. All ranks must call it.
---@param value any
---@return any
function sharding.whole(value)
  return makeWhole("whole", value, true)
end

---Rank 1 saves its value, made whole, as torch.save does. All ranks must call it; they return when
---the file is there, and all raise if it could not be written.
---@param file string
---@param value any
---@param format? torch.Format|torch.FileOptions
function sharding.save(file, value, format)
  local whole, saved, problem = makeWhole("save", value, world.rank == 1), true, nil
  if world.rank == 1 then
    saved, problem = pcall(torch.save, file, whole, format)
  end
  problem = collectives.exchange(not saved and tostring(problem))[1]
  if problem then
    error(world.rank == 1 and problem or "rank 1 could not save: " .. problem, 0)
  end
end

return sharding
