-- Holds a module's derivatives against finite differences, for nn.Jacobian and nn.SparseJacobian. A
-- Jacobian has a row for each variable and a column for each output.

local torch = require("torch")
local utils = require("nn.utils")

local ipairs, pairs = ipairs, pairs

local derivatives = {}

---@param a torch.Tensor
---@param b torch.Tensor
---@return number
local function distance(a, b)
  return (a:double() - b:double()):abs():max()
end

---@param tensor torch.Tensor
---@param low? number -2 by default
---@param high? number 2 by default
local function randomize(tensor, low, high)
  low, high = low or -2, high or 2
  tensor:copy(torch.rand(torch.DoubleTensor(), tensor:nElement()):mul(high - low):add(low))
end

---@param module nn.Module
---@param input any
---@param variables torch.Tensor
---@param step? number 1e-6 by default
---@return torch.Tensor jacobian
local function differences(module, input, variables, step)
  step = step or 1e-6
  local flat = variables:clone():view(-1)
  local jacobian = torch.DoubleTensor(flat:size(1), module:forward(input):nElement())
  local below = torch.DoubleTensor(jacobian:size(2))
  for i = 1, flat:size(1) do
    local value = flat[i]
    flat[i] = value - step
    variables:copy(flat)
    below:copy(module:forward(input))
    flat[i] = value + step
    variables:copy(flat)
    jacobian[i]:copy(module:forward(input)):csub(below)
    flat[i] = value
  end
  variables:copy(flat)
  return jacobian:div(2 * step)
end

---@param module nn.Module
---@param input any
---@param count integer of variables
---@param gradient function gives theirs from a gradOutput
---@return torch.Tensor jacobian
local function columns(module, input, count, gradient)
  local gradOutput = module:forward(input):clone()
  local flat = gradOutput:view(-1)
  local transposed = torch.DoubleTensor(flat:size(1), count)
  for j = 1, flat:size(1) do
    flat:zero()[j] = 1
    transposed[j]:copy(gradient(gradOutput))
  end
  return transposed:t()
end

---@param module nn.Module
---@param input any
---@param parameter torch.Tensor
---@return torch.Tensor jacobian from what accUpdateGradParameters subtracts
local function updates(module, input, parameter)
  local all = module:parameters() or {}
  local saved, before = utils.recursiveCopy({}, all), parameter:clone()
  return columns(module, input, parameter:nElement(), function(gradOutput)
    module:updateGradInput(input, gradOutput)
    module:accUpdateGradParameters(input, gradOutput, 1)
    local change = before - parameter
    for i, tensor in ipairs(all) do
      tensor:copy(saved[i])
    end
    return change
  end)
end

---The ways to take a step of gradient descent. Each returns how many steps it took.
---@type table<string, fun(module: nn.Module, input: any, gradOutput: any, rate: number): integer>
local STEPS = {}

---@param module nn.Module
---@param input any
---@param gradOutput any
---@param rate number
---@return integer
local function stepSeparately(module, input, gradOutput, rate)
  module:zeroGradParameters()
  module:backward(input, gradOutput)
  module:updateParameters(rate)
  return 1
end

---@param module nn.Module
---@param input any
---@param gradOutput any
---@param rate number
---@return integer
local function stepAtOnce(module, input, gradOutput, rate)
  module:backwardUpdate(input, gradOutput, rate)
  return 1
end

---@param module nn.Module
---@param input any
---@param gradOutput any
---@param rate number
---@return integer
local function stepShared(module, input, gradOutput, rate)
  local twin = module:clone("weight", "bias")
  module:updateGradInput(input, gradOutput)
  twin:updateGradInput(input, gradOutput)
  module:accUpdateGradParameters(input, gradOutput, rate)
  twin:accUpdateGradParameters(input, gradOutput, rate)
  return 2
end

STEPS.updateParameters, STEPS.backwardUpdate, STEPS.shared = stepSeparately, stepAtOnce, stepShared

---@param module nn.Module
---@param input any
---@param name string of a parameter
---@param gradName string
---@return table<string,number> errors of each way to update it
local function testAllUpdate(module, input, name, gradName)
  local rate, found = torch.uniform(0.1, 1), {}
  local gradOutput = module:forward(input):clone():uniform(-1, 1)
  local reference = module:clone()
  reference:zeroGradParameters()
  reference:backward(input, gradOutput:clone())
  for way, step in pairs(STEPS) do
    local trial = module:clone()
    local steps = step(trial, input, gradOutput:clone(), rate)
    found[way] = distance(trial[name], module[name] - reference[gradName] * (steps * rate))
  end
  return found
end

---@param module nn.Module
---@param input torch.Tensor
---@param low? number
---@param high? number
---@return number error of the output after saving and loading
---@return number error of gradInput
local function testIO(module, input, low, high)
  randomize(input, low, high)
  local output = module:forward(input:clone()):clone()
  local gradOutput = output:clone():uniform(-1, 1)
  local function run(subject)
    local own = input:clone()
    local result = subject:forward(own):clone()
    return result, subject:backward(own, gradOutput:clone())
  end
  local _, gradInput = run(module)
  local loadedOutput, loadedGradInput = run(torch.deserialize(torch.serialize(module)))
  return distance(output, loadedOutput),
    gradInput and gradInput:dim() > 0 and distance(gradInput, loadedGradInput) or 0
end

---For half the sum of the squared outputs of a layer that is linear in the variables.
---@param field? string of the parameter; none for the input
---@param result string the field to check
---@return function
local function hessianTest(field, result)
  return function(module, input, low, high, step)
    randomize(input, low, high)
    module:initDiagHessianParameters()
    local expected =
      differences(module, input, field and module[field] or input, step):pow(2):sum(2)
    local ones = module:forward(input):clone():fill(1)
    module[result]:zero()
    module:updateDiagHessianInput(input, ones)
    module:accDiagHessianParameters(input, ones)
    return distance(expected, module[result])
  end
end

---@param variablesOf function gives the part of an input or its gradient that may vary
---@return table<string,function>
function derivatives.suite(variablesOf)
  local suite = { testAllUpdate = testAllUpdate, testIO = testIO }
  suite.testDiagHessianInput = hessianTest(nil, "diagHessianInput")
  suite.testDiagHessianWeight = hessianTest("weight", "diagHessianWeight")
  suite.testDiagHessianBias = hessianTest("bias", "diagHessianBias")

  function suite.forward(module, input, parameter, step)
    return differences(module, input, parameter or variablesOf(input), step)
  end

  function suite.backward(module, input, parameter, gradParameter)
    return columns(module, input, (parameter or variablesOf(input)):nElement(), function(gradOutput)
      if not parameter then
        return variablesOf(module:updateGradInput(input, gradOutput))
      end
      gradParameter:zero()
      module:updateGradInput(input, gradOutput)
      module:accGradParameters(input, gradOutput, 1)
      return gradParameter
    end)
  end

  ---What one step of rate 1 leaves in each parameter, for each output, by finite differences.
  function suite.forwardUpdate(module, input, parameter, step)
    local slopes = differences(module, input, parameter, step)
    return slopes:neg():add(parameter:double():contiguous():view(-1, 1):expandAs(slopes))
  end

  ---The same, from accUpdateGradParameters.
  function suite.backwardUpdate(module, input, parameter)
    local slopes = updates(module, input, parameter)
    return slopes:neg():add(parameter:double():contiguous():view(-1, 1):expandAs(slopes))
  end

  function suite.testJacobian(module, input, low, high, step)
    randomize(variablesOf(input), low, high)
    return distance(suite.forward(module, input, nil, step), suite.backward(module, input))
  end

  function suite.testJacobianParameters(module, input, parameter, gradParameter, low, high, step)
    randomize(variablesOf(input), low, high)
    randomize(parameter, low, high)
    return distance(
      differences(module, input, parameter, step),
      suite.backward(module, input, parameter, gradParameter)
    )
  end

  function suite.testJacobianUpdateParameters(module, input, parameter, low, high, step)
    randomize(variablesOf(input), low, high)
    randomize(parameter, low, high)
    return distance(differences(module, input, parameter, step), updates(module, input, parameter))
  end

  return suite
end

return derivatives
