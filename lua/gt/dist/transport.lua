-- Hands a collective to NCCL or MPI, through a copy where that library cannot take the tensor.

local errors = require("gtrun.base.errors")
local placement = require("nn.internal.placement")
local torch = require("torch")
local world = require("gt.dist.world")

local transport = {}

local MOST_FOR_MPI = 2 ^ 31 - 1

-- Elements that a library cannot reduce, and those in which they are reduced.
local WIDER_FOR_NCCL = { Short = "Int" }
local WIDER_FOR_MPI =
  { Byte = "Int", Char = "Int", Short = "Int", Half = "Float", BFloat16 = "Float" }

---@param tensor torch.Tensor
---@return string element such as "Float"
function transport.elementOf(tensor)
  local element = tensor:type():gsub("Cuda", ""):match("^torch%.(.*)Tensor$")
  return element == "" and "Float" or element
end

---@param element string
---@param cuda? boolean
---@return string class
function transport.className(element, cuda)
  return ("torch.%s%sTensor"):format(
    cuda and "Cuda" or "",
    cuda and element == "Float" and "" or element
  )
end

---@param tensor torch.Tensor
---@param class string
---@param device integer|false
---@param filled boolean whether a stand-in needs the elements
---@return torch.Tensor carrier the tensor itself if it will do
local function carrierFor(tensor, class, device, filled)
  local fits = tensor:type() == class and tensor:isContiguous()
  if fits and (not device or tensor:getDevice() == device) then
    return tensor
  end
  local carrier = placement.on(device, function()
    return torch.getmetatable(class).new():resize(tensor:size())
  end)
  return filled and carrier:copy(tensor) or carrier
end

local function nothing() end

---Starts a collective for which the ranks have met. All but reduceScatter work in place.
---@param kind "allReduce"|"broadcast"|"allGather"|"reduceScatter"
---@param result torch.Tensor not to be touched until `finish`
---@param argument? string|integer the op or the root
---@param source? torch.Tensor for reduceScatter
---@return fun() finish must be called; later ops then see the result
function transport.start(kind, result, argument, source)
  local nccl = placement.isCuda(result:type()) and world.nccl
  if result:dim() == 0 or not (nccl or world.mpi) then
    if source and result:dim() > 0 then
      result:copy(source)
    end
    return nothing
  elseif
    not nccl and result:nElement() / (kind == "allGather" and world.size or 1) > MOST_FOR_MPI
  then
    errors.raise("%s: MPI takes under 2^31 elements from a rank; send the tensor in parts", kind)
  end
  local element = transport.elementOf(result)
  if kind == "allReduce" or kind == "reduceScatter" then
    element = (nccl and WIDER_FOR_NCCL or WIDER_FOR_MPI)[element] or element
  end
  local class, device = transport.className(element, nccl and true), nccl and world.device or false
  local carrier = carrierFor(result, class, device, not source)
  source = source and carrierFor(source, class, device, true)
  local divides = argument == "mean" and not nccl
  local request = (nccl or world.mpi).start(kind, carrier, divides and "sum" or argument, source)
  local held = { carrier, source } -- NCCL uses their memory until the join
  return function()
    if nccl then
      nccl.join(held[1])
    else
      world.mpi.wait(request)
    end
    if divides then
      carrier:div(world.size)
    end
    if carrier ~= result then
      result:copy(carrier)
    end
  end
end

return transport
