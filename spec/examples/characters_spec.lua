local scratch = require("spec.lua.scratch")
local support = require("spec.support")

local EXAMPLE = paths.concat(paths.dirname(paths.thisfile()), "../../examples/characters.lua")
local VERSE = "añd so añ eñd\n" -- what follows ñ depends on more than the character before it

describe("examples/characters.lua", function()
  local function run(text, options)
    local folder = scratch.directory({ ["book.txt"] = text })
    local command = "--seed 1 --device %s %s %s/book.txt --size 32 %s"
    local device = support.onGpu and "gpu" or "host"
    local output, status =
      support.gtrun(command:format(device, support.quote(EXAMPLE), folder, options))
    assert(paths.rmall(folder, "yes"))
    return output, status
  end

  for options, place in pairs({ ["--cpu"] = "the CPU", [""] = "device 1" }) do
    it("learns a verse on " .. place, function()
      local output, status =
        run(VERSE:rep(20), options .. " --steps 60 --prompt 'añd s' --length 23 --heat 0.05")
      assert.matches("^Using " .. place .. "\n280 characters of 8 kinds", output)
      assert.matches("step 60: 0%.%d+ bits[^\n]*\n" .. VERSE:rep(2) .. "\n$", output)
      assert.equal(0, status)
    end)
  end

  it("says what is wrong with the text or the options", function()
    for problem, case in pairs({
      ["must have more than 48 characters"] = { VERSE, "" },
      ["book.txt is not UTF-8 at byte 2"] = { "a\241d", "" },
      ["the prompt has 'z'"] = { VERSE:rep(9), "--prompt z" },
      ["--steps takes a whole number"] = { VERSE, "--steps 0" },
    }) do
      local output, status = run(case[1], case[2])
      assert.matches(problem, output, 1, true)
      assert.not_equal(0, status)
    end
  end)
end)
