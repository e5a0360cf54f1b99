-- Splits each batch between copies of a module on several devices.
--
-- Only the first copy is part of the model. The others are made when needed and never saved; they
-- get its parameters before each forward, and hand it their gradients after each backward.

local copy = require("nn.internal.copy")
local errors = require("gtrun.base.errors")
local everyParameter = require("nn.internal.freezing").everyParameter
local flat = require("gtrun.base.flat")
local flush = require("gtrun.core").flush
local nn, torch = require("nn"), require("torch")
local parts = require("gtrun.base.parts")
local placement = require("nn.internal.placement")

local ipairs, min, pairs, setmetatable, tostring, type =
  ipairs, math.min, pairs, setmetatable, tostring, type
local isTensor = torch.isTensor

---The output is joined on the first device, and the gradients are summed there.
---`gt.dist.DataParallel` does the same with a process for each GPU.
---@class nn.DataParallelTable : nn.Container
---@field dimension integer of the batch
---@field gpuAssignments integer[]
local DataParallelTable, parent = torch.class("nn.DataParallelTable", "nn.Container", nn)

DataParallelTable.__version = 3

-- Torch7's files hold an object of one of these, which is dropped.
torch.class("nn.DataParallelTable.Basic", nil, {})
torch.class("nn.DataParallelTable.Threads", nil, {})

---@class nn.Replica
---@field module nn.Module
---@field device integer
---@field buffers table<string, table>
---@field input any its part of the last batch
---@field gradOutput any

---@class nn.Team
---@field [integer] nn.Replica
---@field active integer how many had a part of the last batch
---@field size? integer of the last output's batch
---@field shares? number[] if the module ends in its own loss, each replica's share of the labels
---@field scattered? boolean the replicas hold the gradOutput of an updateGradInput
---@field buffers table<string, any>

---@type table<nn.DataParallelTable, nn.Team>
local teams = setmetatable({}, { __mode = "k" })

---@param tensors? torch.Tensor[]
---@return boolean
local function areAlike(tensors)
  for _, tensor in ipairs(tensors or {}) do
    if tensors and tensor:type() ~= tensors[1]:type() then
      return false
    end
  end
  return true
end

---@param self nn.DataParallelTable
---@return nn.Team
local function teamOf(self)
  local first, team = self.modules[1], teams[self]
  if team and team[1].module == first then
    return team
  elseif not first then
    errors.raise("it holds no module; call add(module, devices) first")
  end
  local weight = (first:parameters() or {})[1]
  if weight and not placement.isCuda(weight:type()) then
    errors.raise("its module holds a %s; call cuda() first", weight:type())
  end
  team = { active = 0, buffers = { output = {}, gradInput = {} } }
  placement.settle(first, self.gpuAssignments[1])
  for i, device in ipairs(self.gpuAssignments) do
    local module = i == 1 and first
      or placement.on(device, function()
        local twin = first:clone() -- with its buffers, which the script may have made share memory
        local weights, gradients = twin:parameters()
        if areAlike(weights) then
          flat.flatten(weights)
          flat.flatten(gradients)
        end
        twin:zeroGradParameters()
        return twin
      end)
    team[i] = { module = module, device = device, buffers = { input = {}, gradOutput = {} } }
  end
  teams[self] = team
  return team
end

---@param run torch.Tensor
---@param tensor torch.Tensor
---@return boolean
local function continues(run, tensor)
  return run:isContiguous()
    and tensor:isContiguous()
    and tensor:storage() == run:storage()
    and tensor:storageOffset() == run:storageOffset() + run:nElement()
end

---@param run torch.Tensor
---@param tensor torch.Tensor
---@return torch.Tensor
local function extend(run, tensor)
  return run.new(run:storage(), run:storageOffset(), run:nElement() + tensor:nElement())
end

---Pairs two lists of tensors off. Neighbours in memory go as one, so flat parameters cross at once.
---@param ours? torch.Tensor[]
---@param theirs? torch.Tensor[]
---@param action fun(our: torch.Tensor, their: torch.Tensor)
local function eachPair(ours, theirs, action)
  local our, their
  for i, tensor in ipairs(ours or {}) do
    local twin = theirs and theirs[i]
    if not (twin and twin:nElement() == tensor:nElement()) then
      errors.raise(
        "the parameters have changed shape since the module was copied; call clearState() first"
      )
    elseif our and continues(our, tensor) and continues(their, twin) then
      our, their = extend(our, tensor), extend(their, twin)
    elseif tensor:dim() > 0 then
      if our then
        action(our, their)
      end
      our, their = tensor, twin
    end
  end
  if our then
    action(our, their)
  end
end

---@param module nn.Module
---@return torch.Tensor[] statistics those that evaluation reads
local function statisticsOf(module)
  local list = {}
  module:apply(function(layer)
    if layer.running_mean and layer.running_var and not layer.train then
      list[#list + 1], list[#list + 2] = layer.running_mean, layer.running_var
    end
  end)
  return list
end

---@param our torch.Tensor
---@param their torch.Tensor
local function send(our, their)
  their:copy(our)
end

---@param team nn.Team
local function collectGradients(team)
  local _, totals = team[1].module:parameters()
  for i = 2, team.active do
    local _, gradients = team[i].module:parameters()
    eachPair(totals, gradients, function(total, part)
      local staging =
        placement.buffer(team.buffers[total:type()], total:type(), total:size(), team[1].device)
      team.buffers[total:type()] = staging
      total:add(staging:copy(part))
      part:zero() -- which also keeps a tied gradient from counting twice
    end)
  end
end

---@param self nn.DataParallelTable
---@param value any
---@param size? integer found so far
---@return integer? size of the batch
local function batchSize(self, value, size)
  if isTensor(value) and value:dim() > 0 then
    if
      value:dim() < self.dimension
      or value:size(self.dimension) ~= (size or value:size(self.dimension))
    then
      errors.raise(
        "expected a batch%s along dimension %d, got %s",
        size and " of " .. size or "",
        self.dimension,
        errors.describe(value)
      )
    end
    return value:size(self.dimension)
  end
  for _, part in pairs(torch.type(value) == "table" and value or {}) do
    size = batchSize(self, part, size)
  end
  return size
end

---Gives each active replica its part of a value, under the name `role`.
---@param self nn.DataParallelTable
---@param team nn.Team
---@param role string
---@param value any
local function scatter(self, team, role, value)
  for i = 1, team.active do
    local replica = team[i]
    replica[role] = placement.map(replica.buffers[role], value, function(buffer, tensor)
      if tensor:dim() == 0 then
        return tensor
      end
      local size = tensor:size(self.dimension)
      local before, through = -(-(i - 1) * size // team.active), -(-i * size // team.active)
      local part = tensor:narrow(self.dimension, before + 1, through - before)
      local class = placement.isCuda(tensor:type()) and tensor:type()
        or copy.classFor(tensor, self._type).__typename
      buffer = placement.buffer(buffer, class, part:size(), replica.device):copy(part)
      return buffer, buffer
    end)
  end
end

---@param self nn.DataParallelTable
---@param buffers table
---@param values any[] one from each active replica
---@return any joined on the first device
local function join(self, buffers, values)
  local first, dimension = values[1], self.dimension
  if torch.type(first) == "table" then
    local joined = {}
    buffers.parts = buffers.parts or {}
    for key in pairs(first) do
      local column = {}
      for i, value in ipairs(values) do
        column[i] = value[key]
      end
      buffers.parts[key] = buffers.parts[key] or {}
      joined[key] = join(self, buffers.parts[key], column)
    end
    return joined
  elseif not isTensor(first) or first:dim() == 0 then
    return first
  end
  local size, at = first:size(), 1
  size[dimension] = 0
  for _, value in ipairs(values) do
    size[dimension] = size[dimension] + batchSize(self, value)
  end
  buffers.tensor = placement.buffer(buffers.tensor, first:type(), size, self.gpuAssignments[1])
  for _, value in ipairs(values) do
    buffers.tensor:narrow(dimension, at, value:size(dimension)):copy(value)
    at = at + value:size(dimension)
  end
  return buffers.tensor
end

---Each device's queue is launched without waiting, so they work at the same time.
---@param team nn.Team
---@param method string
---@param factor? number
---@return any[] results
local function runAll(team, method, factor)
  local results = {}
  for i = 1, team.active do
    local replica = team[i]
    results[i] = placement.on(replica.device, function()
      local _ <close> = parts.drawApartOn(i, replica.device)
      local result =
        replica.module[method](replica.module, replica.input, replica.gradOutput, factor)
      flush()
      return result
    end)
  end
  return results
end

---A module that ends in its own loss, as gt.nn.GPT does, gives the mean over its own labels.
---@param team nn.Team
---@param outputs any[]
---@return number[]? shares of the labels; nil if the outputs are no such losses
local function sharesOfLoss(team, outputs)
  if not (isTensor(outputs[1]) and outputs[1]:nElement() == 1) then
    return nil
  end
  local shares, total = {}, 0
  for i, output in ipairs(outputs) do
    for _, layer in ipairs(team[i].module:listModules()) do
      shares[i] = layer.countLabels and layer.output == output and layer:countLabels() or shares[i]
    end
    if not shares[i] then
      return nil
    end
    total = total + shares[i]
  end
  for i, count in ipairs(shares) do
    shares[i] = total > 0 and count / total or 0
  end
  return shares
end

---@param team nn.Team
---@param losses torch.Tensor[] one from each replica
---@return torch.Tensor loss of the whole batch, on the first device
local function meanLoss(team, losses)
  local mean = 0
  for i, share in ipairs(team.shares) do
    mean = mean + share * losses[i]:sum()
  end
  local first = losses[1]
  team.buffers.loss =
    placement.buffer(team.buffers.loss, first:type(), first:size(), team[1].device)
  return team.buffers.loss:fill(mean)
end

---@param team nn.Team
---@param gradOutput any
local function scatterLossGradient(team, gradOutput)
  local factor = isTensor(gradOutput) and gradOutput:nElement() == 1 and gradOutput:sum()
    or gradOutput
    or 1
  if type(factor) ~= "number" then
    errors.raise("expected one number as the gradient of the loss, got %s", errors.describe(factor))
  end
  for i, share in ipairs(team.shares) do
    team[i].gradOutput = factor * share
  end
end

---Torch7's further arguments, `flattenParams` and `useNCCL`, are accepted and not needed.
---@param dimension integer of the batch
function DataParallelTable:__init(dimension)
  if type(dimension) ~= "number" or dimension < 1 or dimension % 1 ~= 0 then
    errors.raise("expected the dimension of the batch, from 1, got %s", tostring(dimension))
  end
  parent.__init(self)
  self.dimension = dimension // 1 | 0
  self.gpuAssignments, self._type = {}, "torch.CudaTensor"
end

---Gives it its module, and the devices to run that on, counted from 1.
---@param module nn.Module after the first call, it only stands for a copy of the first
---@param devices integer|integer[]
---@return self
function DataParallelTable:add(module, devices)
  self:checkChange(module)
  devices = type(devices) == "table" and devices[1] and devices or { devices or false }
  for _, device in ipairs(devices) do
    if not placement.exists(placement.checkNumber(device or nil)) then
      errors.raise("there is no device %d", device)
    end
  end
  local first = self.modules[1] or module
  if
    #(first:parameters() or {}) ~= #(module:parameters() or {})
    or torch.type(first) ~= torch.type(module)
  then
    errors.raise("expected a copy of the %s that was added first", torch.type(first))
  end
  for _, device in ipairs(devices) do
    self.gpuAssignments[#self.gpuAssignments + 1] = placement.checkNumber(device)
  end
  placement.settle(first, self.gpuAssignments[1])
  self.modules[1], teams[self] = first, nil
  self._type = placement.isCuda(first:type()) and first:type() or self._type
  return self
end

---Does nothing: one thread keeps every device busy.
---@return self
function DataParallelTable:threads()
  return self
end

---Sends the first copy's parameters to the others. `forward` does this by itself.
function DataParallelTable:syncParameters()
  local team = placement.isCuda(self._type) and teamOf(self) or {}
  for i = 2, #team do
    eachPair(everyParameter(team[1].module), everyParameter(team[i].module), send)
    eachPair(statisticsOf(team[1].module), statisticsOf(team[i].module), send)
  end
end

---@param input any
---@return any output on the first device
function DataParallelTable:updateOutput(input)
  if not placement.isCuda(self._type) then -- read from a file where there is no GPU
    self.output = self.modules[1]:updateOutput(input)
    return self.output
  end
  local team, size = teamOf(self), batchSize(self, input)
  if not size then
    errors.raise("expected a batch, got %s", errors.describe(input))
  end
  self:syncParameters()
  team.active, team.size = min(#team, size or 0), nil
  scatter(self, team, "input", input)
  local outputs = runAll(team, "updateOutput")
  team.shares, team.scattered = sharesOfLoss(team, outputs), false
  self.output = team.shares and meanLoss(team, outputs) or join(self, team.buffers.output, outputs)
  team.size = team.shares and 1 or batchSize(self, self.output)
  return self.output
end

---@param self nn.DataParallelTable
---@param method string
---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
local function goBack(self, method, input, gradOutput, scale)
  local first, team = self.modules[1], teams[self]
  if not placement.isCuda(self._type) then
    return first[method](first, input, gradOutput, scale)
  elseif not (team and team.size) then
    errors.raise("backward needs the activations of a forward; call that first")
  end
  if team.shares then
    scatterLossGradient(team, gradOutput)
  elseif method ~= "accGradParameters" or not team.scattered then
    batchSize(self, gradOutput, team.size)
    scatter(self, team, "gradOutput", gradOutput)
  end
  team.scattered = method == "updateGradInput"
  local results = runAll(team, method, scale)
  if method ~= "updateGradInput" then
    collectGradients(team)
  end
  return self.gradInput
      and method ~= "accGradParameters"
      and join(self, team.buffers.gradInput, results)
    or nil
end

---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function DataParallelTable:backward(input, gradOutput, scale)
  self.gradInput = goBack(self, "backward", input, gradOutput, scale or 1)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@return any gradInput
function DataParallelTable:updateGradInput(input, gradOutput)
  self.gradInput = goBack(self, "updateGradInput", input, gradOutput)
  return self.gradInput
end

---@param input any
---@param gradOutput any
---@param scale? number
function DataParallelTable:accGradParameters(input, gradOutput, scale)
  goBack(self, "accGradParameters", input, gradOutput, scale or 1)
end

DataParallelTable.accUpdateGradParameters = parent.sharedAccUpdateGradParameters

---@param self nn.DataParallelTable
---@param action fun(module: nn.Module) called on each copy but the first
local function eachTwin(self, action)
  local team = teams[self] or {}
  for i = 2, #team do
    placement.on(team[i].device, function()
      action(team[i].module)
    end)
  end
end

for _, method in ipairs({ "training", "evaluate" }) do
  DataParallelTable[method] = function(self)
    parent[method](self)
    eachTwin(self, function(module)
      module[method](module)
    end)
  end
end

---@param visit fun(module: nn.Module) sees the layers of every copy that exists
function DataParallelTable:apply(visit)
  parent.apply(self, visit)
  eachTwin(self, function(module)
    module:apply(visit)
  end)
end

for _, method in ipairs({ "replace", "clearState" }) do
  DataParallelTable[method] = function(self, argument)
    teams[self] = nil
    return parent[method](self, argument)
  end
end

---@param name? string
---@param cache? table
---@return any
function DataParallelTable:type(name, cache)
  if not name then
    return self._type
  elseif not placement.isCuda(name) and placement.isCuda(self._type) then
    errors.raise("it holds only Cuda tensors, not a %s; convert its module, which is get(1)", name)
  end
  teams[self] = nil
  return placement.on(placement.isCuda(name) and self.gpuAssignments[1] or false, function()
    return parent.type(self, name, cache)
  end)
end

---@param module nn.DataParallelTable
---@param file table
function DataParallelTable.write(module, file)
  file:writeObject(module.gpuAssignments)
  parent.write(module, file)
end

---Devices that this machine lacks are left out.
---@param module nn.DataParallelTable
---@param file table
---@param version integer
function DataParallelTable.read(module, file, version)
  local saved = version >= 2 and file:readObject()
  placement.on(saved and saved[1] and placement.exists(saved[1]) and saved[1] or false, function()
    parent.read(module, file)
  end)
  local devices = {}
  for _, device in ipairs(saved or module.gpuAssignments) do
    devices[#devices + 1] = placement.exists(device) and device or nil
  end
  local first = module.modules[1]
  module.modules, module.gpuAssignments = { first }, (devices[1] or not first) and devices or { 1 }
  module.impl, module.flattenedParams = nil, nil
  module._type = first and first:type() or module._type
end

---@return string
function DataParallelTable:__tostring__()
  return ("DataParallelTable: %d x %s"):format(#self.gpuAssignments, tostring(self.modules[1]))
end

return DataParallelTable
