require("nn")
require("libsample")

local Shift, parent = torch.class("nn.Shift", "nn.Module")

function Shift:__init(by, cycles)
  parent.__init(self)
  self.by, self.cycles = by, cycles or 0
end

function Shift:updateOutput(input)
  input.nn.Shift_forward(self, input)
  return self.output
end

function Shift:updateGradInput(_, gradOutput)
  self.gradInput = gradOutput
  return gradOutput
end
