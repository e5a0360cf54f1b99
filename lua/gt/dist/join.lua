-- gt.dist.init: starts MPI and NCCL, and gives each rank its GPU.

local collectives = require("gt.dist.collectives")
local cuda = require("gtrun.core").cuda
local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local native = require("gtrun.base.native")
local torch = require("torch")
local world = require("gt.dist.world")

local getenv, ipairs, pcall, tostring, type = os.getenv, ipairs, pcall, tostring, type

local DEFAULT_TIMEOUT = 300
local SECONDS = fields.kind("a number of seconds above 0", function(value)
  return type(value) == "number" and value > 0
end)
local OPTIONS = {
  cpu = { fields.flag, false },
  nccl = { fields.flag, optional = true },
  timeout = { SECONDS, optional = true },
}

---@class gt.dist.Options
---@field cpu? boolean take no GPU
---@field nccl? boolean true insists on NCCL; false sends Cuda tensors through the host and MPI
---@field timeout? number seconds for which a rank waits for the others

---@class gt.dist.Seat what a rank tells the others about itself
---@field machine string
---@field localRank integer
---@field localSize integer
---@field device? integer
---@field visible? integer devices
---@field card? string tells GPUs apart; nil for a host-backed device
---@field why? string it has no device
---@field noNccl? string why it cannot load NCCL

---@param launched integer
---@param timeout number
---@return gt.dist.Seat
local function startMpi(launched, timeout)
  local mpi = native("mpi", "libopenmpi-dev")
  local place, problem = mpi.init(timeout)
  if not place then
    errors.raise("init: %s", problem)
  elseif launched > 1 and place.size == 1 then
    errors.raise(
      "init: the launcher started %d ranks, but MPI sees only this one; use the mpirun of the MPI "
        .. "that gtrun was built with, or srun --mpi=pmix",
      launched
    )
  end
  world.mpi, world.rank, world.size = mpi, place.rank, place.size
  if not getenv("OMP_NUM_THREADS") then -- or each rank would take every core
    torch.setnumthreads(
      math.max(1, math.min(torch.getnumthreads(), torch.getnumcores() // place.sharers))
    )
  end
  return { machine = place.machine, localRank = place.localRank, localSize = place.localSize }
end

---@return table
local function loadNccl()
  return native("nccl", "libnccl-dev")
end

---@param seat gt.dist.Seat is filled in
---@param options gt.dist.Options
local function chooseDevice(seat, options)
  if options.cpu then
    seat.why = "it gave cpu = true"
    return
  end
  local usable, count, hostBacked = pcall(cuda.count)
  if not usable then
    seat.why = tostring(count):match("no usable GPU[^\n]*") or tostring(count)
    return
  end
  seat.visible, seat.device = count, (seat.localRank - 1) % count + 1
  seat.card = not hostBacked and cuda.properties(seat.device).uuid or nil
  if seat.card and options.nccl ~= false then
    local loaded, problem = pcall(loadNccl)
    seat.noNccl = not loaded and tostring(problem) or nil
  end
end

---A rank that sees a single GPU may have been given its own, as by srun --gpus-per-task=1.
---@param seats gt.dist.Seat[]
local function checkEnoughDevices(seats)
  local remedy = "start one rank for each GPU, or give init cpu = true to use none, or nccl = false "
    .. "to share them"
  local holders = {}
  for rank, seat in ipairs(seats) do
    local key = seat.card and seat.machine .. seat.card
    if seat.visible > 1 and seat.localRank > seat.visible then
      errors.raise(
        "init: more ranks than GPUs: %s has %d ranks and %d %s, which leaves none for rank %d; %s",
        seat.machine,
        seat.localSize,
        seat.visible,
        seat.card and "GPUs" or "host-backed devices",
        rank,
        seat.card and remedy or "pass --device host, which gives each rank one"
      )
    elseif key and holders[key] then
      errors.raise(
        "init: more ranks than GPUs: %s has %d ranks, and ranks %d and %d would share %s; %s",
        seat.machine,
        seat.localSize,
        holders[key],
        rank,
        seat.card,
        remedy
      )
    end
    holders[key or rank] = rank
  end
end

---@param seats gt.dist.Seat[]
local function checkAlike(seats)
  local function has(seat)
    return seat.card and "a GPU" or seat.device and "a host-backed device" or "no GPU"
  end
  for rank, seat in ipairs(seats) do
    if has(seat) ~= has(seats[1]) then
      local why = seat.why or seats[1].why
      errors.raise(
        "init: rank 1 has %s and rank %d has %s%s",
        has(seats[1]),
        rank,
        has(seat),
        why and " (" .. why .. ")" or ""
      )
    end
  end
end

---@param seats gt.dist.Seat[]
---@param insist? boolean
local function startNccl(seats, insist)
  for rank, seat in ipairs(seats) do
    if insist and (seat.noNccl or not seat.card) then
      local why = seat.noNccl or seat.why or "its devices are host-backed"
      errors.raise("init: rank %d cannot use NCCL: %s", rank, why)
    elseif seat.noNccl and world.rank == rank then
      errors.warnOnce("no NCCL", "Cuda tensors will go through the host: %s", seat.noNccl)
    end
  end
  for _, seat in ipairs(seats) do
    if seat.noNccl or not seat.card then
      return
    end
  end
  local nccl = loadNccl()
  if world.mpi then
    world.mpi.watch(nccl.progress)
  end
  local place = require("gtrun.core").classes["torch.CudaTensor"].new(1)
  local id = collectives.exchange(world.rank == 1 and nccl.new_id())[1]
  local ok, problem = pcall(nccl.init, id, world.rank, world.size, place)
  for rank, failure in ipairs(collectives.exchange(not ok and tostring(problem))) do
    if failure then
      -- NCCL looks its peers' GPUs up, and fails if a control group hides them.
      local alone = seats[rank].visible == 1 and seats[rank].localSize > 1
      local why = failure
        .. (
          alone
            and "; it sees only its own GPU, so try srun's --gpus-per-node in place of --gpus-per-task"
          or ""
        )
      if insist then
        errors.raise("init: rank %d cannot use NCCL: %s", rank, why)
      elseif world.rank == rank then
        errors.warnOnce(
          "no NCCL",
          "Cuda tensors will go through the host, as rank %d cannot use NCCL: %s",
          rank,
          why
        )
      end
      return
    end
  end
  world.nccl, world.device = nccl, place:getDevice()
end

---@type gt.dist.Seat? kept, so that init can be called again after it has raised
local started

---Joins the job that mpirun or srun has started; without them, this is the only rank. Later calls
---only give the same results.
---@param given? gt.dist.Options
---@return integer rank from 1
---@return integer ranks
return function(given)
  local options = fields.options("init", given, OPTIONS)
  local timeout = options.timeout
    or fields.environment("init", "GTRUN_DIST_TIMEOUT", SECONDS, DEFAULT_TIMEOUT)
  local launched = world.launched()
  if not world.joined and (launched or options.nccl) then
    started = started or launched and startMpi(launched, timeout) or nil
    local base = started or { machine = "", localRank = cuda.get_device(), localSize = 1 }
    local seat = { machine = base.machine, localRank = base.localRank, localSize = base.localSize }
    world.meet("init", options.nccl ~= nil and "nccl = " .. tostring(options.nccl) or nil)
    chooseDevice(seat, options)
    local seats = collectives.exchange(seat)
    checkAlike(seats)
    if seat.device then
      if options.nccl ~= false then
        checkEnoughDevices(seats)
      end
      cuda.set_device(seat.device)
    end
    if options.nccl ~= false then
      startNccl(seats, options.nccl)
    end
  end
  world.joined = true
  return world.rank, world.size
end
