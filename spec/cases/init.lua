-- The one case list: every op, on every device and type, against a reference in plain Lua.
--
-- Each family (pointwise, reduce, ...) is a list of cases, which spec/ops shares out. A case has:
--   name    what the report calls it
--   types   "floating" (the default), "integer" or "all"
--   run     function(fixture): see spec/cases/fixture.lua
--   large   true if it is slow: it gets one layout, and float and one other type on each device
--   only    the one tensor class that it is for
--   planned true if a GPU library makes a plan for it: there it gets float and one other type
--   rows    the rows of kernels/*.def that it covers
--
-- A GPU compiles a kernel for each formula, type and layout. There a case gets one layout for each
-- type, and the layouts take turns; elsewhere it gets them all. fixture.first marks that one run,
-- which takes the larger sizes.

local Fixture = require("spec.cases.fixture")
local busted = require("busted")
local support = require("spec.support")

local cases = {}

local OTHER_KINDS = {
  floating = { "Half", "Double", "BFloat16" },
  integer = { "Byte", "Long", "Short", "Int", "Char" },
  all = { "Half", "Byte", "Double", "Long", "BFloat16" },
}

local function applies(case, number, target)
  local types = case.types or "floating"
  if case.only then
    return target.type == case.only
  elseif types ~= "all" and target.floating ~= (types == "floating") then
    return false
  end
  local few = case.large or case.planned and target.cuda and support.onGpu
  local others = OTHER_KINDS[types]
  return not few or target.kind == "Float" or target.kind == others[number % #others + 1]
end

local function layoutsFor(case, turn, target)
  local layouts = {}
  for i = 1, (case.large or target.cuda and support.onGpu) and 1 or #Fixture.LAYOUTS do
    layouts[i] = Fixture.LAYOUTS[(turn + i) % #Fixture.LAYOUTS + 1]
  end
  if #layouts == 1 and target.kind == "Float" and layouts[1] ~= "contiguous" then
    layouts[case.large and 1 or 2] = "contiguous"
  end
  return layouts
end

-- Declares a spec for every `parts`-th case of a family, from number `part` on.
function cases.describe(family, part, parts)
  busted.describe(family, function()
    local list, targets = require("spec.cases." .. family), support.targets("all")
    for number = part or 1, #list, parts or 1 do
      local case = list[number]
      for index, target in ipairs(targets) do
        if applies(case, number, target) then
          busted.it(case.name .. " on " .. target.name, function()
            for i, layout in ipairs(layoutsFor(case, number + index, target)) do
              local fixture = Fixture.new(target, layout, number * 1000 + index * 10 + i)
              fixture.first, fixture.turn = i == 1, number + index // 2 + i
              case.run(fixture)
              fixture:finish()
            end
          end)
        end
      end
    end
  end)
end

return cases
