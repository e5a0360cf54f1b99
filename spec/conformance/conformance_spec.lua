-- scripts/NAME.out is what scripts/NAME.lua printed under the real Torch7 (torch7 814ea4a,
-- nn 8726825, optim a5ceed7, nngraph 3ed3b9b, image 5aa1881; LuaJIT 2.1, OpenBLAS, x86-64).
-- Never edit one by hand.

local lfs = require("lfs")
local support = require("spec.support")

local folder = debug.getinfo(1, "S").source:match("^@(.*/)") .. "scripts/"

-- Lines on which gtrun differs on purpose (docs/torch7.md).
local BY_LONGS = "a LongTensor or an unknown name as index gives nil: "
local INSTEAD = {
  [BY_LONGS .. "nil | nil"] = BY_LONGS .. "Double[2x5] 1 2 3 4 5 6 7 8 9 10 | nil",
  ["a second call detaches the first: false | true"] = "a second call detaches the first: true | true",
}

local function all(text, pattern)
  local found = {}
  for item in text:gmatch(pattern) do
    found[#found + 1] = item
  end
  return found
end

-- Text and whole numbers must be equal. Other numbers may differ as they do between BLAS kernels.
local function sameToken(want, got)
  if want == got or want:find("^%-?%d+$") and got:find("^%-?%d+$") then
    return want == got
  end
  local expected, actual = tonumber(want), tonumber(got)
  return expected and actual and math.abs(actual - expected) <= 1e-5 + 1e-4 * math.abs(expected)
end

local function sameLine(want, got)
  local wanted, given = all(want, "%S+"), all(got, "%S+")
  for i = 1, math.max(#wanted, #given) do
    if not sameToken(wanted[i] or "", given[i] or "") then
      return false
    end
  end
  return true
end

describe("the comparison with Torch7", function()
  it("allows rounding and nothing else", function()
    assert.is_true(sameLine("a 1.00001 2", "a  1 2.0"))
    for _, other in ipairs({
      "b 1.5 100000",
      "a 1.501 100000",
      "a 1.5 100001",
      "a 1.5",
      "a nan 100000",
    }) do
      assert.is_false(sameLine("a 1.5 100000", other))
    end
  end)
end)

describe("gtrun prints what Torch7 printed", function()
  for entry in lfs.dir(folder) do
    local name = entry:match("^(.*)%.lua$")
    if name and not (name:find("^image_") and require("spec.support.lacks")("image")) then
      it("for " .. name, function()
        local file <close> = assert(io.open(folder .. name .. ".out"))
        local output, status = support.gtrun(support.quote(folder .. entry))
        assert.equal(0, status, output)
        local want, got = all(file:read("a") .. "\n", "(.-)\n"), all(output .. "\n", "(.-)\n")
        for i = 1, math.max(#want, #got) do
          want[i] = INSTEAD[want[i]] or want[i]
          if name == "tensor_print" or not sameLine(want[i] or "?", got[i] or "?") then
            assert.equal(want[i], got[i], "line " .. i)
          end
        end
      end)
    end
  end
end)
