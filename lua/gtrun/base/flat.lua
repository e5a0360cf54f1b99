-- Flat parameters: packing a model's tensors into one storage, and noticing when the model has
-- since left it.

local errors = require("gtrun.base.errors")
local precision = require("gtrun.base.precision")

local ipairs, pairs, setmetatable, classOf = ipairs, pairs, setmetatable, debug.getmetatable
local max, sort = math.max, table.sort

local flat = {}

---@class gt.flat.Run a stretch of a storage that tensors cover without a gap
---@field storage torch.Storage
---@field first integer
---@field last integer
---@field at integer where it starts in the flat tensor

---@class gt.flat.Plan
---@field runs gt.flat.Run[]
---@field places table<torch.Tensor, integer> where each tensor starts in the flat one
---@field count integer

---@param tensor torch.Tensor
---@return integer last the highest place of its storage that it reaches
local function lastPlace(tensor)
  local last = tensor:storageOffset()
  for d = 1, tensor:dim() do
    last = last + (tensor:size(d) - 1) * tensor:stride(d)
  end
  return last
end

---@param tensor torch.Tensor
---@return boolean
local function hasGaps(tensor)
  return tensor:dim() > 0 and lastPlace(tensor) - tensor:storageOffset() >= tensor:nElement()
end

---@param tensors torch.Tensor[]
---@return torch.Tensor[][] groups by storage, in order of first appearance; no empty tensors
local function groupByStorage(tensors)
  local groups, groupOf = {}, {}
  for i, tensor in ipairs(tensors) do
    local model = groups[1] and groups[1][1] or tensor
    if classOf(tensor) ~= classOf(model) then
      errors.raise(
        "getParameters: expected parameters of one type, got a %s and, as number %d, a %s",
        model:type(),
        i,
        tensor:type()
      )
    elseif tensor:dim() > 0 then
      if tensor:getDevice() ~= model:getDevice() then
        errors.raise(
          "getParameters: the first parameter is on device %d and number %d on device %d; "
            .. "flatten each device's part of the model by itself",
          model:getDevice(),
          i,
          tensor:getDevice()
        )
      end
      local storage = tensor:storage()
      if not groupOf[storage] then
        groups[#groups + 1] = {}
        groupOf[storage] = groups[#groups]
      end
      local group = groupOf[storage]
      group[#group + 1] = tensor
    end
  end
  return groups
end

---Torch7's packing: storage after storage, each without the stretches that no tensor uses.
---@param tensors torch.Tensor[]
---@return gt.flat.Plan
local function plan(tensors)
  local runs, places, count = {}, {}, 0
  for _, group in ipairs(groupByStorage(tensors)) do
    sort(group, function(a, b)
      return a:storageOffset() < b:storageOffset()
    end)
    local run
    for _, tensor in ipairs(group) do
      local first = tensor:storageOffset()
      if not run or first > run.last + 1 then
        run = { storage = tensor:storage(), first = first, last = first, at = count + 1 }
        runs[#runs + 1] = run
      end
      run.last = max(run.last, lastPlace(tensor))
      places[tensor] = run.at + first - run.first
      count = run.at + run.last - run.first
    end
  end
  return { runs = runs, places = places, count = count }
end

---@type table<torch.Tensor, nn.Module[]> flat parameters -> a weak list holding their model
local owners = setmetatable({}, { __mode = "k" })
local WEAK_VALUES = { __mode = "v" }

---@type table<torch.Tensor, boolean> flat parameters that their model may have left
flat.doubtful = setmetatable({}, { __mode = "k" })

---To be called whenever any model's tensors move to other storages.
function flat.doubtAll()
  for tensor in pairs(owners) do
    flat.doubtful[tensor] = true
  end
end

---@type table<torch.Tensor, boolean> flat parameters whose model now learns other ones
local outdated = setmetatable({}, { __mode = "k" })

---To be called when layers gain or lose parameters that learn.
---@param changed table<nn.Module, any>
function flat.outdate(changed)
  for parameters, owner in pairs(owners) do
    for _, module in ipairs(owner[1] and owner[1]:listModules() or {}) do
      if changed[module] then
        outdated[parameters], flat.doubtful[parameters] = true, true
      end
    end
  end
end

---@param parameters torch.Tensor
---@return nn.Module? model whose getParameters gave them
function flat.modelOf(parameters)
  return owners[parameters] and owners[parameters][1]
end

---@param tensors torch.Tensor[]
---@param layout gt.flat.Plan
---@return torch.Tensor
local function pack(tensors, layout)
  local runs = layout.runs
  if #runs == 0 then
    return tensors[1] and tensors[1].new() or require("torch").Tensor()
  end
  local new = tensors[1].new
  if #runs == 1 then
    return new(runs[1].storage, runs[1].first, layout.count)
  end
  local packed = new():resizeAs(new(runs[1].storage, 1, 1):expand(layout.count)) -- on their device
  packed:zero() -- so that gradients which have no memory yet go on without any
  for _, run in ipairs(runs) do
    local length = run.last - run.first + 1
    packed:narrow(1, run.at, length):copy(new(run.storage, run.first, length))
  end
  for tensor, place in pairs(layout.places) do
    tensor:set(packed:storage(), place, tensor:size(), tensor:stride())
  end
  flat.doubtAll()
  return packed
end

---Makes the tensors views of one vector. Those that already lie side by side stay where they are.
---@param tensors? torch.Tensor[]
---@return torch.Tensor vector
function flat.flatten(tensors)
  tensors = tensors or {}
  return precision.keepTrue(pack(tensors, plan(tensors)))
end

---@param model nn.Module
---@return torch.Tensor parameters
---@return torch.Tensor gradParameters
function flat.flattenModel(model)
  local weights, gradients = model:parameters()
  weights, gradients = weights or {}, gradients or {}
  local weightPlan, gradientPlan = plan(weights), plan(gradients)
  for i, weight in ipairs(weights) do
    local gradient = gradients[i]
    if #weights ~= #gradients or not gradient then
      errors.raise("getParameters: %d parameters have %d gradients", #weights, #gradients)
    elseif weight:nElement() ~= gradient:nElement() then
      errors.raise(
        "getParameters: parameter %d is %s, and its gradient %s",
        i,
        errors.describe(weight),
        errors.describe(gradient)
      )
    elseif hasGaps(weight) or hasGaps(gradient) then
      errors.raise("getParameters: parameter %d or its gradient is a view with gaps; clone it", i)
    elseif weightPlan.places[weight] ~= gradientPlan.places[gradient] then
      errors.raise(
        "getParameters: parameter %d and its gradient are not shared alike; layers that share "
          .. "weight and bias must share gradWeight and gradBias too",
        i
      )
    end
  end
  local parameters = pack(weights, weightPlan)
  owners[parameters] = setmetatable({ model }, WEAK_VALUES)
  precision.markParameters(parameters)
  return parameters, precision.keepTrue(pack(gradients, gradientPlan))
end

---Raises if doubtful parameters are no longer their model's.
---@param op string
---@param parameters torch.Tensor
function flat.checkAttached(op, parameters)
  if outdated[parameters] then
    local message = "%s: since getParameters(), layers of this model were frozen, unfrozen, adapted "
      .. "or merged; call getParameters() again, and give the optimiser a new state"
    errors.raise(message, op)
  end
  local model, storage = owners[parameters][1], parameters:storage()
  local weights = model and model:parameters() or {}
  local attached = #weights == 0
  for _, weight in ipairs(weights) do
    attached = attached or weight:storage() == storage
  end
  if not attached then
    errors.raise(
      "%s: these parameters (%s) no longer belong to their model, which was converted or "
        .. "flattened anew after getParameters(), so training them would change nothing; "
        .. "call getParameters() after the last :cuda(), :float() or :type()",
      op,
      errors.describe(parameters)
    )
  end
  flat.doubtful[parameters] = nil
end

return flat
