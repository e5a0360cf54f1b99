-- The backward passes of containers whose modules each get a part of gradOutput.

local liveness = require("nn.internal.liveness")
local torch = require("torch")

local ipairs, tostring = ipairs, tostring
local concat = table.concat

local branches = {}

---Gives the input and gradOutput of module i; it is called with i = 1, 2, ... in turn.
---@alias nn.Share fun(i: integer): any, any

---Gives a container its four backward methods. `collect` receives each module's gradInput as soon
---as it is there, since modules may share buffers.
---@param class table
---@param split function takes the container with its input and gradOutput, and whether this pass
---makes gradInput; gives an nn.Share and a count
---@param collect function takes the container with its input; then i and the gradInput of module i
function branches.install(class, split, collect)
  local function pass(method, collecting)
    return function(self, input, gradOutput, factor)
      local _ <close> = liveness.enter(self, gradOutput)
      local share, count = split(self, input, gradOutput, collecting)
      for i = 1, count do
        local module = self.modules[i]
        local own, gradOwn = share(i)
        local part
        if method == "backward" then
          part = liveness.keep(liveness.backward(module, own, gradOwn, factor or 1))
        else
          part = module[method](module, own, gradOwn, factor or 1)
        end
        if collecting and self.gradInput then
          collect(self, input, i, part)
        end
      end
      return collecting and self.gradInput or nil
    end
  end
  class.updateGradInput, class.backward = pass("updateGradInput", true), pass("backward", true)
  class.callsChildrenOnce = class.backward
  class.accGradParameters = pass("accGradParameters", false)
  class.accUpdateGradParameters = pass("accUpdateGradParameters", false)
end

---@param container nn.Container
---@return string
function branches.describe(container)
  local lines = { torch.type(container) .. " {", "input" }
  for i, module in ipairs(container.modules) do
    local rail = i < #container.modules and "  |" or "   "
    lines[i + 2] = rail
      .. "`-> ("
      .. i
      .. "): "
      .. tostring(module):gsub("\n", "\n  " .. rail .. "    ")
  end
  return concat(lines, "\n  ") .. "\n     ... -> output\n}"
end

return branches
