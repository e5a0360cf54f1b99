-- A stack of recurrent layers over a whole sequence: the base of `cudnn.LSTM` and `cudnn.GRU`. By
-- itself it is `cudnn.RNNReLU`.

local cudnn = require("cudnn")
local errors = require("gtrun.base.errors")
local kernels = require("gtrun.base.kernels")
local torch = require("torch")

local ipairs, pairs, tostring, type = ipairs, pairs, tostring, type
local floor, sqrt = math.floor, math.sqrt

-- `id` is the gt_cell of kernels/cell.h.
local CELLS = {
  CUDNN_RNN_RELU = { id = 0, gates = 1 },
  CUDNN_RNN_TANH = { id = 1, gates = 1 },
  CUDNN_LSTM = { id = 2, gates = 4 },
  CUDNN_GRU = { id = 3, gates = 3 },
}
local DIRECTIONS = { CUDNN_UNIDIRECTIONAL = 1, CUDNN_BIDIRECTIONAL = 2 }
local ARITHMETIC = {
  ["torch.HalfTensor"] = "FloatTensor",
  ["torch.BFloat16Tensor"] = "FloatTensor",
  ["torch.CudaHalfTensor"] = "CudaTensor",
  ["torch.CudaBFloat16Tensor"] = "CudaTensor",
}
local BUFFERS = {
  "output",
  "hiddenOutput",
  "cellOutput",
  "gradHiddenInput",
  "gradCellInput",
  "reserve",
  "gradGates",
}

---Sequences of different lengths: a matrix of their rows, and the batch size of each step.
---@alias cudnn.PackedSequence [torch.Tensor, integer[]]

---The input is steps x N x `inputSize`, and the output is steps x N x (`hiddenSize` * directions).
---A state is (`numLayers` * directions) x N x `hiddenSize`. A new layer holds CudaTensors, and
---`:float()` moves it to the CPU.
---@class cudnn.RNN : nn.Module
---@field inputSize integer
---@field hiddenSize integer
---@field numLayers integer
---@field numDirections integer
---@field mode string CUDNN_RNN_RELU, CUDNN_RNN_TANH, CUDNN_LSTM or CUDNN_GRU
---@field bidirectional string CUDNN_UNIDIRECTIONAL or CUDNN_BIDIRECTIONAL
---@field batchFirst boolean
---@field dropout number
---@field rememberStates boolean
---@field weight torch.Tensor all the matrices, then all the biases
---@field gradWeight torch.Tensor
---@field hiddenInput? torch.Tensor the first hidden state, for a script to set; nil means zeros
---@field cellInput? torch.Tensor likewise for an LSTM's cell
---@field hiddenOutput torch.Tensor the last hidden state, which `forward` writes
---@field cellOutput torch.Tensor likewise for an LSTM's cell
---@field gradHiddenOutput? torch.Tensor the gradient of the last hidden state, for a script to set
---@field gradCellOutput? torch.Tensor
---The gradient of the first hidden state, which `backward` writes.
---@field gradHiddenInput torch.Tensor
---@field gradCellInput torch.Tensor
local RNN, parent = torch.class("cudnn.RNN", "nn.Module", cudnn)

---@param name string
---@param value any
---@return integer
local function checkSize(name, value)
  if type(value) ~= "number" or not (value >= 1 and value < 2 ^ 31) then
    errors.raise("expected a positive number as %s, got %s", name, tostring(value))
  end
  return floor(value)
end

---@param self cudnn.RNN
---@return { id: integer, gates: integer }
local function cellOf(self)
  if not CELLS[self.mode] then
    errors.raise(
      "expected CUDNN_LSTM, CUDNN_GRU, CUDNN_RNN_TANH or CUDNN_RNN_RELU as mode, got %s",
      tostring(self.mode)
    )
  elseif DIRECTIONS[self.bidirectional] ~= self.numDirections then
    errors.raise(
      "expected numDirections to agree with bidirectional, got %s and %s",
      tostring(self.numDirections),
      tostring(self.bidirectional)
    )
  elseif self.inputMode ~= "CUDNN_LINEAR_INPUT" then
    errors.raise("expected CUDNN_LINEAR_INPUT as inputMode, got %s", tostring(self.inputMode))
  end
  return CELLS[self.mode]
end

---Makes the buffers that are missing, as in a model saved by cudnn.torch.
---@param self cudnn.RNN
local function provideBuffers(self)
  for _, name in ipairs(BUFFERS) do
    self[name] = self[name] or self.weight.new()
  end
  local class = torch[ARITHMETIC[torch.type(self.weight)] or ""] or self.weight
  if torch.type(self.savedCells) ~= class.__typename then
    self.savedCells = class.new()
  end
end

---@param self cudnn.RNN
---@param mode string
---@param directions integer
---@param inputSize integer
---@param hiddenSize integer
---@param numLayers? integer
---@param batchFirst? boolean
---@param dropout? number|false
---@param rememberStates? boolean
local function construct(
  self,
  mode,
  directions,
  inputSize,
  hiddenSize,
  numLayers,
  batchFirst,
  dropout,
  rememberStates
)
  parent.__init(self)
  self.inputSize = checkSize("inputSize", inputSize)
  self.hiddenSize = checkSize("hiddenSize", hiddenSize)
  self.numLayers = checkSize("numLayers", numLayers or 1)
  if dropout and not (type(dropout) == "number" and dropout >= 0 and dropout < 1) then
    errors.raise("expected a dropout in [0, 1), got %s", tostring(dropout))
  end
  self.mode, self.inputMode = mode, "CUDNN_LINEAR_INPUT"
  self.numDirections = directions
  self.bidirectional = directions == 2 and "CUDNN_BIDIRECTIONAL" or "CUDNN_UNIDIRECTIONAL"
  self.batchFirst, self.rememberStates = batchFirst or false, rememberStates or false
  self.dropout = dropout or 0
  self.seqLength, self.miniBatch = 1, 1
  self.train = true
  -- Unlike other layers, these have always started on the GPU.
  local Tensor = torch.CudaTensor
  self.weight, self.gradWeight = Tensor(), Tensor()
  self.output, self.gradInput = Tensor(), Tensor()
  self._type = torch.type(self.weight)
  provideBuffers(self)
  self:reset()
end

---@param inputSize integer features of each step
---@param hiddenSize integer units of each layer and direction
---@param numLayers? integer 1 by default
---@param batchFirst? boolean true makes input and output N x steps x features; false by default
---@param dropout? number on the output of each layer but the last; 0 by default
---@param rememberStates? boolean true starts each `forward` from the states that the previous one
---left; false by default
function RNN:__init(inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
  local mode = "CUDNN_RNN_RELU"
  construct(self, mode, 1, inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
end

function RNN:__tostring__()
  local layers = self.numLayers == 1 and "" or (", %s layers"):format(self.numLayers)
  return ("%s(%s -> %s%s)"):format(torch.type(self), self.inputSize, self.hiddenSize, layers)
end

---The elements of one gate's input matrix.
---@param self cudnn.RNN
---@param layer integer
---@return integer
local function inputMatrixSize(self, layer)
  return self.hiddenSize * (layer == 1 and self.inputSize or self.numDirections * self.hiddenSize)
end

---@param self cudnn.RNN
---@return integer matrices their elements in all
---@return integer biases
local function countParameters(self)
  local units, gates, matrices = self.hiddenSize, cellOf(self).gates * self.numDirections, 0
  for layer = 1, self.numLayers do
    matrices = matrices + gates * (inputMatrixSize(self, layer) + units * units)
  end
  return matrices, self.numLayers * gates * 2 * units
end

---Sizes the weights for the present mode, sizes and directions, and initialises them again.
---@param stdv? number the bound, 1 / sqrt(hiddenSize) by default
---@return cudnn.RNN self
function RNN:reset(stdv)
  local bound, matrices, biases = stdv or (1 / sqrt(self.hiddenSize)), countParameters(self)
  self.weight:resize(matrices + biases):uniform(-bound, bound)
  if self.gradWeight then
    self.gradWeight:resize(matrices + biases):zero()
  end
  return self
end

---@param self cudnn.RNN
---@param biases boolean
---@return torch.Tensor[][]
local function parameterViews(self, biases)
  local gates, units, views = cellOf(self).gates, self.hiddenSize, {}
  local first = 1 + (biases and countParameters(self) or 0)
  for layer = 1, self.numLayers do
    for _ = 1, self.numDirections do
      local own = {}
      for i = 1, 2 * gates do
        local size = biases and units or i > gates and units * units or inputMatrixSize(self, layer)
        own[i], first = self.weight:narrow(1, first, size), first + size
      end
      views[#views + 1] = own
    end
  end
  return views
end

---Flat views of `weight`, by layer and direction: each gate's input matrix, then its recurrent one.
---@return torch.Tensor[][]
function RNN:weights()
  return parameterViews(self, false)
end

---Views of the biases, ordered like those of `weights`.
---@return torch.Tensor[][] views
function RNN:biases()
  return parameterViews(self, true)
end

---Forgets the given and the remembered states, and the states' given gradients.
function RNN:resetStates()
  self.hiddenInput, self.cellInput, self.gradHiddenOutput, self.gradCellOutput = nil, nil, nil, nil
  self.statesForgotten = true
end

---@param self cudnn.RNN
---@param input any
---@return torch.Tensor data
---@return integer steps
---@return integer batch
---@return integer[]? batchSizes
local function measure(self, input)
  if torch.isTensor(input) and input:dim() == 3 and input:size(3) == self.inputSize then
    return input, input:size(self.batchFirst and 2 or 1), input:size(self.batchFirst and 1 or 2)
  elseif
    type(input) ~= "table"
    or not torch.isTensor(input[1])
    or type(input[2]) ~= "table"
    or type(input[2][1]) ~= "number"
  then
    errors.raise(
      "expected a %s x %s input or a packed sequence, got %s",
      self.batchFirst and "batch x steps" or "steps x batch",
      self.inputSize,
      errors.describe(input)
    )
  end
  return input[1], #input[2], input[2][1], input[2]
end

---The arguments that all three kernels end with.
---@param self cudnn.RNN
---@param steps integer
---@param batch integer
---@param batchSizes? integer[]
---@param dropout number
---@return any ...
local function description(self, steps, batch, batchSizes, dropout)
  return cellOf(self).id,
    self.inputSize,
    self.hiddenSize,
    self.numLayers,
    self.numDirections,
    steps,
    batch,
    self.batchFirst and true or false,
    dropout,
    batchSizes
end

---@param self cudnn.RNN
---@param name string
---@return torch.Tensor?
local function optional(self, name)
  local value = self[name]
  if value and not torch.isTensor(value) then
    errors.raise("expected a tensor as %s, got %s", name, errors.describe(value))
  end
  return value and value:dim() > 0 and value or nil
end

---@param self cudnn.RNN
---@param batch integer
---@return torch.Tensor? hidden
---@return torch.Tensor? cell
local function firstStates(self, batch)
  local last = self.hiddenOutput
  if not self.rememberStates or self.statesForgotten or last:dim() ~= 3 then
    return optional(self, "hiddenInput"), optional(self, "cellInput")
  elseif last:size(2) == batch then
    return last, optional(self, "cellOutput")
  end
end

---@param input torch.Tensor|cudnn.PackedSequence
---@return torch.Tensor output the last layer's hidden states, both directions side by side
function RNN:updateOutput(input)
  local data, steps, batch, batchSizes = measure(self, input)
  local dropout = self.train ~= false and self.dropout or 0
  provideBuffers(self)
  local hidden, cell = firstStates(self, batch)
  kernels.rnn(
    self.output,
    self.hiddenOutput,
    self.cellOutput,
    self.reserve,
    self.savedCells,
    data,
    self.weight,
    hidden,
    cell,
    description(self, steps, batch, batchSizes, dropout)
  )
  self.seqLength, self.miniBatch, self.appliedDropout = steps, batch, dropout
  self.statesForgotten, self.gradGatesReady = false, false
  return self.output
end

---@param self cudnn.RNN
---@param input any
---@return torch.Tensor data
---@return integer[]? batchSizes
local function measureAgain(self, input)
  local data, steps, batch, batchSizes = measure(self, input)
  if not self.appliedDropout then
    errors.raise("backward was called before forward")
  elseif steps ~= self.seqLength or batch ~= self.miniBatch then
    errors.raise(
      "expected the input of the last forward, %d steps of %d samples, got %d of %d",
      self.seqLength,
      self.miniBatch,
      steps,
      batch
    )
  end
  return data, batchSizes
end

---@param self cudnn.RNN
---@param gradInput? torch.Tensor
---@param gradOutput any
---@param batchSizes? integer[]
local function propagate(self, gradInput, gradOutput, batchSizes)
  if not torch.isTensor(gradOutput) then
    errors.raise("expected a tensor as gradOutput, got %s", errors.describe(gradOutput))
  end
  provideBuffers(self)
  kernels.rnn_grad_input(
    gradInput,
    self.gradHiddenInput,
    self.gradCellInput,
    self.gradGates,
    self.reserve,
    self.savedCells,
    gradOutput,
    self.weight,
    optional(self, "gradHiddenOutput"),
    optional(self, "gradCellOutput"),
    description(self, self.seqLength, self.miniBatch, batchSizes, self.appliedDropout)
  )
  self.gradGatesReady = true
end

---@param input torch.Tensor|cudnn.PackedSequence
---@param gradOutput torch.Tensor
---@return torch.Tensor? gradInput
function RNN:updateGradInput(input, gradOutput)
  local _, batchSizes = measureAgain(self, input)
  propagate(self, self.gradInput, gradOutput, batchSizes)
  return self.gradInput
end

---Uses the gates' gradients that `updateGradInput` left, if it has run since `forward`.
---@param input torch.Tensor|cudnn.PackedSequence
---@param gradOutput torch.Tensor
---@param scale? number
function RNN:accGradParameters(input, gradOutput, scale)
  if not self.gradWeight then
    return
  end
  local data, batchSizes = measureAgain(self, input)
  if not self.gradGatesReady then
    propagate(self, nil, gradOutput, batchSizes)
  end
  kernels.rnn_grad_weight(
    self.gradWeight,
    self.gradGates,
    self.reserve,
    data,
    scale or 1,
    description(self, self.seqLength, self.miniBatch, batchSizes, self.appliedDropout)
  )
end

---@return cudnn.RNN self
function RNN:clearState()
  self:resetStates()
  self.savedCells, self.appliedDropout, self.gradGatesReady = nil, nil, nil
  for _, name in ipairs(BUFFERS) do
    self[name] = self.weight.new()
  end
  return parent.clearState(self)
end

---Packs sequences of different lengths for `forward`, so that each stops at its own last step. The
---output then has a row for each row of the packed input.
---@param input torch.Tensor padded sequences, the longest first
---@param lengths integer[]
---@param batchFirst? boolean false by default
---@return cudnn.PackedSequence
function RNN.packPaddedSequence(_, input, lengths, batchFirst)
  return require("cudnn.packing").pack(input, lengths, batchFirst)
end

---The reverse of `packPaddedSequence`.
---@param sequence cudnn.PackedSequence
---@param batchFirst? boolean false by default
---@return torch.Tensor padded with zeros
---@return integer[] lengths
function RNN.padPackedSequence(_, sequence, batchFirst)
  return require("cudnn.packing").pad(sequence, batchFirst)
end

-- Scripts call these after changing a field. Here every call reads the fields afresh.
---`cudnn.RNN:clearDesc()`, `resetCellDescriptors`, `resetDropoutDescriptor`,
---`resetHiddenDescriptors`, `resetIODescriptors`, `resetInputDescriptor`, `resetOutputDescriptor`,
---`resetRNNDescriptor`, `resetWeightDescriptor`, `setSync`
---These have no effect: every call reads the layer's fields afresh.

for _, name in ipairs({
  "clearDesc",
  "resetCellDescriptors",
  "resetDropoutDescriptor",
  "resetHiddenDescriptors",
  "resetIODescriptors",
  "resetInputDescriptor",
  "resetOutputDescriptor",
  "resetRNNDescriptor",
  "resetWeightDescriptor",
  "setSync",
}) do
  RNN[name] = function() end
end

for name, variant in pairs({
  RNNReLU = { "CUDNN_RNN_RELU", 1 },
  RNNTanh = { "CUDNN_RNN_TANH", 1 },
  LSTM = { "CUDNN_LSTM", 1 },
  GRU = { "CUDNN_GRU", 1 },
  BLSTM = { "CUDNN_LSTM", 2 },
  BGRU = { "CUDNN_GRU", 2 },
}) do
  torch.class("cudnn." .. name, "cudnn.RNN", cudnn).__init = function(self, ...)
    construct(self, variant[1], variant[2], ...)
  end
end

return RNN
