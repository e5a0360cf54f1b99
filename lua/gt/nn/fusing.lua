-- Running a child module and a residual addition as one. A class that can do so names itself in its
-- field `fuses`. Any other module, and one whose methods a script has replaced, is run as usual.

local scratch = require("nn.internal.scratch")

local fusing = {}

---@alias gt.nn.Pass "updateGradInput"|"backward"|"accGradParameters"|"accUpdateGradParameters"

---@type table<string, boolean> the passes that work out gradInput; the others find it in place
fusing.PROPAGATES = { updateGradInput = true, backward = true }

---@param module nn.Module
---@param class? table
---@return boolean
function fusing.runsAs(module, class)
  return class ~= nil
    and module.updateOutput == class.updateOutput
    and module.updateGradInput == class.updateGradInput
    and module.backward == class.backward
    and module.accGradParameters == class.accGradParameters
end

---@param module nn.Module
---@param input torch.Tensor
---@param residual? torch.Tensor
---@return torch.Tensor output plus the residual
function fusing.forward(module, input, residual)
  if not residual then
    return module:updateOutput(input)
  elseif module.forwardAdding and fusing.runsAs(module, module.fuses) then
    return module:forwardAdding(input, residual)
  end
  return scratch.like(module, "sum", residual):add(module:updateOutput(input), residual)
end

---@param module nn.Module
---@param pass gt.nn.Pass
---@param input any
---@param gradOutput any
---@param factor? number the pass's scale or rate
---@param addend? torch.Tensor
---@return torch.Tensor gradInput plus the addend
function fusing.retrace(module, pass, input, gradOutput, factor, addend)
  local propagates = fusing.PROPAGATES[pass]
  local fused = addend and module.backwardAdding and fusing.runsAs(module, module.fuses)
  if fused and propagates then
    return module:backwardAdding(input, gradOutput, pass == "backward" and factor or nil, addend)
  end
  local result = module[pass](module, input, gradOutput, factor)
  if fused or not addend then
    return propagates and result or module.gradInput
  end
  local total = scratch.like(module, "total", addend)
  return propagates and total:add(result, addend) or total
end

---Runs modules[first], and those after it, one after another.
---@param modules nn.Module[]
---@param first integer
---@param input torch.Tensor
---@param residual? torch.Tensor is added at the end
---@return torch.Tensor output
function fusing.forwardChain(modules, first, input, residual)
  for i = first, #modules do
    input = fusing.forward(modules[i], input, i == #modules and residual or nil)
  end
  return input
end

---@param modules nn.Module[]
---@param first integer
---@param pass gt.nn.Pass
---@param input any that of modules[first]
---@param gradOutput torch.Tensor
---@param factor? number
---@return torch.Tensor gradInput
function fusing.retraceChain(modules, first, pass, input, gradOutput, factor)
  for i = #modules, first, -1 do
    local own = i == first and input or modules[i - 1].output
    gradOutput = fusing.retrace(modules[i], pass, own, gradOutput, factor)
  end
  return gradOutput
end

return fusing
