-- Prints the time that its module takes. It waits for the device, which `gt.profile` does not.

local check = require("nn.internal.check")
local nn, torch = require("nn"), require("torch")

local format = string.format

---@class nn.Profile : nn.Decorator
---@field print_interval integer
---@field name string
local Profile, parent = torch.class("nn.Profile", "nn.Decorator", nn)

---@param module nn.Module
---@param interval? integer passes to a report; 100 by default
---@param name? string the module's class by default
function Profile:__init(module, interval, name)
  parent.__init(self, module)
  self.print_interval, self.name =
    check.size("the interval", interval or 100), name or torch.type(module)
  self.numFwds, self.numBwds, self.summedFwdTime, self.summedBwdTime = 0, 0, 0, 0
end

---@return number seconds once the device is idle
local function now()
  if package.loaded.cutorch then
    package.loaded.cutorch.synchronize()
  end
  return torch.tic()
end

---@param self nn.Profile
---@param count string a field
---@param sum string a field
---@param pass string
---@param start number
local function record(self, count, sum, pass, start)
  self[count], self[sum] = self[count] + 1, self[sum] + now() - start
  if self[count] >= self.print_interval then
    print(format("%s took %.3f seconds for %d %s passes", self.name, self[sum], self[count], pass))
    self[count], self[sum] = 0, 0
  end
end

---@param input any
---@return any output
function Profile:updateOutput(input)
  local start = now()
  parent.updateOutput(self, input)
  record(self, "numFwds", "summedFwdTime", "forward", start)
  return self.output
end

---@param input any
---@param gradOutput any
---@return any gradInput
function Profile:updateGradInput(input, gradOutput)
  local start = now()
  parent.updateGradInput(self, input, gradOutput)
  record(self, "numBwds", "summedBwdTime", "backward", start)
  return self.gradInput
end

return Profile
