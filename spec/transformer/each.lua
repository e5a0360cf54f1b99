local busted = require("busted")
local support = require("spec.support")

-- Runs `check` on each target with what `prepare` gives. Large cases are for a GPU's kernels,
-- and with "16 bits" only for those of such types.
return function(name, large, prepare, check)
  local case
  busted.describe(name, function()
    for _, target in ipairs(support.targets()) do
      local wanted = large ~= "16 bits" or target.kind == "Half" or target.kind == "BFloat16"
      if not large or support.onGpu and target.cuda and wanted then
        busted.it("on " .. target.name, function()
          case = case or prepare()
          local wide = target.kind == "Double" and target.type
            or target.cuda and "torch.CudaTensor"
            or "torch.FloatTensor"
          -- A target's tensors, at an address that is aligned and at one that is not.
          for offset = 0, large and 0 or 1 do
            check(case, target, torch.getmetatable(wide).new, function(values)
              local room = target.tensor(values:nElement() + offset)
              return room:narrow(1, 1 + offset, values:nElement()):viewAs(values):copy(values)
            end)
          end
        end)
      end
    end
  end)
end
