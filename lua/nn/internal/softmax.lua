-- The passes of nn.SoftMax and nn.LogSoftMax, and so of cudnn's layers, whose two fields they obey:
-- `mode` may say that all of a sample is normalised together, and `algorithm` ask for logarithms.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")

local WHOLE_SAMPLE, LOGARITHM = "CUDNN_SOFTMAX_MODE_INSTANCE", "CUDNN_SOFTMAX_LOG"

local softmax = { WHOLE_SAMPLE = WHOLE_SAMPLE }

---@param tensor torch.Tensor a 3-D one is a single sample
---@return torch.Tensor matrix with a row for each sample
local function rows(tensor)
  return tensor:contiguous():view(tensor:dim() == 3 and 1 or tensor:size(1), -1)
end

---@param class table
---@param logarithm boolean
function softmax.define(class, logarithm)
  function class:updateOutput(input)
    check.tensor("input", input)
    local whole = self.mode == WHOLE_SAMPLE and input:dim() > 2
    local logs = logarithm or self.algorithm == LOGARITHM
    kernels.softmax(self.output, whole and rows(input) or input, logs)
    return whole and self.output:resizeAs(input) or self.output
  end

  function class:updateGradInput(_, gradOutput)
    local gradInput, output = self.gradInput, self.output
    local logs = logarithm or self.algorithm == LOGARITHM
    if gradInput and self.mode == WHOLE_SAMPLE and output:dim() > 2 then
      check.sameSize("gradOutput", gradOutput, output)
      kernels.softmax_grad(gradInput, rows(gradOutput), rows(output), logs)
      gradInput:resizeAs(output)
    elseif gradInput then
      kernels.softmax_grad(gradInput, gradOutput, output, logs)
    end
    return gradInput
  end
end

return softmax
