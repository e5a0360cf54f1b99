local scratch = require("spec.lua.scratch")
local support = require("spec.support")

describe("the script in", function()
  for page, printed in pairs({
    threads = "^30%S*\t30",
    data = "^12\n",
    transformers = "^3 4 5 6\n$",
    tuning = "^2 3 4\n$",
  }) do
    it("docs/reference/" .. page .. ".md prints what it says, twice", function()
      local file <close> = assert(io.open("docs/reference/" .. page .. ".md"))
      local script, folder = file:read("a"):match("```lua\n(.-)```"), scratch.directory()
      for _ = 1, 2 do
        assert.matches(
          printed,
          (support.gtrun("-e " .. support.quote(script), "cd " .. folder .. ";"))
        )
      end
      assert(paths.rmall(folder, "yes"))
    end)
  end
end)
