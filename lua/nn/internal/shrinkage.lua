-- The layers that zero the elements within lambda of 0.

local check = require("nn.internal.check")
local kernels = require("gtrun.base.kernels")
local nn = require("nn")

---@param class table gets its constructor and both passes
---@param soft boolean whether the other elements move towards 0 by lambda
return function(class, soft)
  function class:__init(lambda)
    nn.Module.__init(self)
    self.lambda = check.number("lambda", lambda or 0.5)
  end

  function class:updateOutput(input)
    check.tensor("input", input)
    kernels.shrink(self.output, input, self.lambda, soft and self.lambda or 0)
    return self.output
  end

  function class:updateGradInput(input, gradOutput)
    if not self.gradInput then
      return nil
    end
    check.tensor("gradOutput", gradOutput)
    kernels.shrink_grad(self.gradInput, gradOutput, input, self.lambda)
    return self.gradInput
  end
end
